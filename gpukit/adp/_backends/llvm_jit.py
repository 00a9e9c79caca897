"""LLVM IR becomes a function of this process, through Numba's LLVM. Object code is cached on disk by content."""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from gpukit.adp._backends import print_llvm
from gpukit.adp._ir.statements import Array, Code
from gpukit.device.cache import cache_folder, fetch, store

_lock = threading.Lock()


def compile_native(code: Code) -> Callable[..., None]:
    """The kernel as a function of addresses and integers, which releases the GIL."""
    types = [ctypes.c_void_p if isinstance(item, Array) else ctypes.c_int64 for item in code.parameters]
    return compile_text(print_llvm.module(code), code.name, ctypes.CFUNCTYPE(None, *types))


def compile_text(text: str, name: str, prototype: Any) -> Callable[..., None]:
    with _lock:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(processor, features, opt=2, codemodel="jitdefault", jit=True)
        key = "\n".join(
            [
                Path(__file__).read_text(encoding="utf-8"),
                llvmlite.__version__,
                machine.triple,
                processor,
                features,
                text,
            ]
        )
        path = cache_folder("adp") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.o"
        if (compiled := fetch(path)) is None:
            store(path, compiled := _optimise(text, machine))
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(compiled))
        engine.finalize_object()
        function = prototype(engine.get_function_address(name))
    function.engine = engine  # it owns the machine code
    return function  # type: ignore[no-any-return]


def _optimise(text: str, machine: Any) -> bytes:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # The kernels come vectorised; LLVM's own attempts only lengthen them.
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    # On x86, LLVM turns some minima into branches, which no predictor can guess here. The switch is process-wide.
    switch = machine.triple.startswith("x86")
    if switch:
        llvm.set_option("gpukit", "-x86-cmov-converter=false")
    try:
        return bytes(machine.emit_object(module))
    finally:
        if switch:
            llvm.set_option("gpukit", "-x86-cmov-converter=true")
