"""Each kind of generated kernel builds with each NVRTC, for the oldest and the newest card."""

from dataclasses import replace

from gpukit import adp
from gpukit.adp._backends import cuda
from gpukit.adp._backends.thread_group import ThreadGroup
from gpukit.adp._codegen.task import KernelSpec
from gpukit.adp._passes.number_types import Modular, ladder
from gpukit.adp._passes.share_windows import TILE
from gpukit.rna._models import choose_model, program
from tests.adp.examples import Affine, Bonds, affine, complementary, motzkin
from tests.adp.test_annotations import Worth, segments
from tests.nvrtc import TARGETS, compile_program, every_compiler

SPREAD = ThreadGroup("card", 32, rows=32)


def task(compiled, rung=0, windows=False, traces=False):
    plan = compiled._window_plan if windows else compiled._plan
    return KernelSpec(plan, ladder(plan.rules, narrow=True)[rung], compiled._rules if traces else None, traces)


def with_outside(compiled, name):
    plan, outside = compiled._outside(name)
    return KernelSpec(plan, ladder(plan.rules, narrow=True)[0], outside=outside)


@every_compiler
def test_kernels_compile(version, capability):
    target = TARGETS[capability]
    rnafold, pknots = (program(choose_model(name)) for name in ("rnafold", "pknots"))
    trna = program(choose_model("trna", known=("trna",)))
    counting, summing = (
        adp.compile(motzkin(complementary), each) for each in (Bonds() * adp.Count(), adp.Boltzmann(Bonds()))
    )
    ensemble = with_outside(program(choose_model("rnafold"), "ensemble"), "stem")
    in_blocks = [
        (task(rnafold, traces=True), 127),
        (task(trna, windows=True), TILE),
        (task(program(choose_model("nussinov")), windows=True), TILE),
        (task(summing, rung=1), 63),
        (replace(task(counting), numbers=(task(counting).numbers[0], Modular())), 2000),
        (task(adp.compile(affine("AC", local=True), Affine([[1, 0], [0, 1]], 1, 1))), 100),
    ]
    kernels = [
        *(cuda.generate(each, cuda.block_group(each, longest, target)) for each, longest in in_blocks),
        cuda.generate_trace(task(rnafold, traces=True)),
        cuda.generate(task(pknots, windows=True), SPREAD),
        cuda.generate(task(summing), ThreadGroup("card", 64)),
        cuda.generate_outside(with_outside(summing, "S"), ThreadGroup("block", 128)),
        cuda.generate_outside(ensemble, cuda.outside_group(ensemble, 127, target)),
        cuda.generate(task(adp.compile(segments(), Worth())), ThreadGroup("thread", 128)),
    ]
    for kernel in kernels:
        assert kernel.shared_bytes <= target.shared_bytes
        assert compile_program(kernel.program, version, capability)
