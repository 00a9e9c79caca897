"""CUDA kernels. A group of threads fills one input, a diagonal at a time, with a thread for each cell.

A *block* keeps its tables in shared memory as far as they fit. A single *thread* takes an input whose diagonals have
one cell each. For few, long inputs the group is the whole *card*, and the kernel is launched once for each diagonal.
"""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gpukit.adp._backends import print_c
from gpukit.adp._backends.outside_schedule import OutsideSchedule
from gpukit.adp._backends.thread_group import BLOCK, BLOCKS, CAPACITIES, GRID_ROW, SHARED, THREAD, ThreadGroup
from gpukit.adp._backends.warp_schedule import Schedule
from gpukit.adp._backends.whole_card import partial_bytes, spread
from gpukit.adp._codegen.kernel import COUNT, Kernel
from gpukit.adp._codegen.outside import OutsidePass, outside_areas
from gpukit.adp._codegen.task import KernelSpec
from gpukit.adp._codegen.traceback import STACK_BYTES, trace
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import Array
from gpukit.adp._language.inputs import PADDING
from gpukit.adp._passes.share_windows import TILE
from gpukit.adp._passes.storage import Area, in_memory, in_shared
from gpukit.device.cuda import HOPPER, Program, Target

TRACE_THREADS = 64
_NEAR_BYTES = 4096  # of shared memory, for the small tables of the algebra
_THREADS_WITH_REGISTERS = 1152  # on one multiprocessor, at 56 registers each
_OUTSIDE_THREADS = 1024  # on one multiprocessor
_OUTSIDE_CREWS = 4  # more would leave too few registers to have a long loop's loads in flight
_OUTSIDE_NEAR_BYTES = 8192
_WORTH_SHARING = 256  # bytes of rings for each start
_DECLARE_SHARED = "  extern __shared__ i64 shared_words[];\n  u8* const shared = (u8*)shared_words;"


@dataclass(frozen=True)
class CudaKernel:
    kernel: Kernel
    program: Program
    threads: int  # of a block
    work: Area = field(default_factory=lambda: Area({}, ex.ZERO))
    shared_bytes: int = 0


def block_group(task: KernelSpec, longest: int, target: Target) -> ThreadGroup:
    """Choose a block's shape. Lengths are rounded up to a few bounds, since each kernel takes seconds to compile."""
    if task.plan.rules.tracks > 1:
        return ThreadGroup("block", 128 if longest < 512 else 512)
    if task.plan.windowed and CAPACITIES[-1] <= longest <= TILE:
        return ThreadGroup("block", TILE + 1, TILE + 1, target.shared_bytes)
    if longest >= CAPACITIES[-1]:
        return ThreadGroup("block", 512)
    capacity = min(capacity for capacity in CAPACITIES if capacity > longest)
    if task.plan.windowed:
        return ThreadGroup("block", capacity, capacity, target.shared_bytes)
    return ThreadGroup("block", capacity, capacity, target.shared_bytes, 3 + (capacity > 160), target.dpx)


@functools.lru_cache(maxsize=256)
def kept_area(task: KernelSpec) -> Area:
    return in_memory(task.kept_tables(), vectors=False)


def listing(task: KernelSpec) -> str:
    thread_group = (
        ThreadGroup("thread", 128)
        if task.plan.is_serial()
        else block_group(task, TILE if task.plan.windowed else 127, HOPPER)
    )
    kernels = [generate(task, thread_group), *([generate_trace(task)] if task.traces else [])]
    return print_c.HELPERS + "".join(each.program.source.removeprefix(print_c.HELPERS) for each in kernels)


@functools.lru_cache(maxsize=256)
def generate(task: KernelSpec, thread_group: ThreadGroup) -> CudaKernel:
    kernel, kept, overruled = Kernel("fill", task.plan, task.numbers), kept_area(task), task.plan.choices
    schedule, tables = Schedule(task.plan, task.numbers, thread_group), task.all_tables()
    for name, back in schedule.paired_reads().items():
        tables[name] = replace(tables[name][0], back=back), tables[name][1]
    for name in schedule.outliving():
        tables[name] = replace(tables[name][0], back=tables[name][0].back + 1), tables[name][1]
    in_registers = [
        name
        for name, rule in task.plan.rules.rules.items()
        if not (
            tables[name][0].back
            or rule.keeps_winner
            or name in overruled
            or (thread_group.kind == "card" and thread_group.rows > 1)
        )
    ]
    tables = {key: table for key, table in tables.items() if key not in in_registers}
    shared = Area({}, ex.ZERO)
    staged = _staged_bytes(thread_group, _NEAR_BYTES)
    if thread_group.capacity:
        allowed = {key: table for key, table in tables.items() if overruled.get(str(key)) != "global"}
        shared = in_shared(
            allowed, thread_group.capacity, thread_group.shared_bytes - staged, triangles=not task.plan.windowed
        )
    if not shared.regions.keys() >= schedule.paired_reads().keys():
        return generate(task, replace(thread_group, dpx=False))
    threads = thread_group.threads * thread_group.rows if thread_group.kind == "card" else schedule.threads
    rest = {key: table for key, table in tables.items() if key not in shared.regions and key not in kept.regions}
    work = in_memory(rest, vectors=False, capacity=thread_group.capacity)
    kernel.open(shared, SHARED)
    if thread_group.kind == "card":
        kernel.open(work, kernel.workspace, GRID_ROW)
        kernel.open(kept, kernel.kept, GRID_ROW)
        spread(kernel, thread_group, in_registers)
        shared_bytes = partial_bytes(task, thread_group)
    else:
        alone = thread_group.kind == "thread"
        slot, slots = (
            (BLOCK * thread_group.threads + THREAD, BLOCKS * thread_group.threads) if alone else (BLOCK, BLOCKS)
        )
        kernel.open(work, kernel.workspace, slot)
        with _jobs(kernel, threads, (slot, slots), shared.size, _NEAR_BYTES if staged else 0) as job:
            kernel.open(kept, kernel.kept, job)
            schedule.fill(kernel, shared, in_registers)
        shared_bytes = shared.size.data + staged
    # As many blocks as shared memory admits should also find registers.
    blocks = (
        min(thread_group.shared_bytes // (shared_bytes + 1024), _THREADS_WITH_REGISTERS // threads)
        if thread_group.capacity
        else 1
    )
    return CudaKernel(kernel, _program(kernel, threads, max(blocks, 1)), threads, work, shared_bytes)


@functools.lru_cache(maxsize=256)
def generate_trace(task: KernelSpec) -> CudaKernel:
    """The traceback kernel, with a thread for each input. It is bound by memory latency, which many threads hide."""
    assert task.written
    kernel = Kernel("trace", task.plan, task.numbers)
    code, job = kernel.code, kernel.code.let("job", BLOCK * TRACE_THREADS + THREAD)
    with code.when(ex.compare("lt", job, COUNT)), code.when(ex.compare("eq", kernel.flags.load(job), 0)):
        kernel.open(kept_area(task), kernel.kept, job)
        with kernel.job_scope(job):
            trace(kernel, task.written, code.view("stack", kernel.workspace, job * STACK_BYTES, "i32"))
    return CudaKernel(kernel, _program(kernel, TRACE_THREADS), TRACE_THREADS, Area({}, STACK_BYTES))


def outside_group(task: KernelSpec, longest: int, target: Target) -> ThreadGroup:
    """Crews, if all the rings fit in shared memory; else small blocks, of which many hide the loads."""
    assert task.outside
    if task.plan.is_serial():
        return ThreadGroup("thread", 128)
    if longest >= CAPACITIES[-1]:
        return ThreadGroup("block", 512)
    capacity = min(capacity for capacity in CAPACITIES if capacity > longest)
    crews = min(_OUTSIDE_CREWS, _OUTSIDE_THREADS // capacity)
    divided = ThreadGroup("block", capacity, capacity, target.shared_bytes, crews)
    if task.plan.rules.tracks == 1 and (schedule := OutsideSchedule(task.outside, divided)).ahead:
        rings = outside_areas(schedule.outside, task.numbers, vectors=False, capacity=capacity)[0]
        room = target.shared_bytes - _staged_bytes(divided, _OUTSIDE_NEAR_BYTES)
        # Without a stencil the rings are few, and do not repay the room that crews take from other inputs.
        if _WORTH_SHARING * capacity <= rings.size.data <= room:
            return divided
    return ThreadGroup("block", 128)


@functools.lru_cache(maxsize=256)
def generate_outside(task: KernelSpec, thread_group: ThreadGroup) -> CudaKernel:
    """The outside pass, from the tables that the fill has kept. A block or a single thread takes each input."""
    assert task.outside
    kernel, alone = Kernel("outside_pass", task.plan, task.numbers), thread_group.kind == "thread"
    schedule = OutsideSchedule(task.outside, thread_group)
    outside, threads = OutsidePass(kernel, schedule.outside, vectors=False), schedule.threads
    slot, slots = (BLOCK * threads + THREAD, BLOCKS * threads) if alone else (BLOCK, BLOCKS)
    rings, work = outside_areas(schedule.outside, task.numbers, vectors=False, capacity=thread_group.capacity)
    kernel.open(rings, SHARED)
    kernel.open(work, kernel.workspace, slot)
    staged = _staged_bytes(thread_group, _OUTSIDE_NEAR_BYTES)
    with _jobs(kernel, threads, (slot, slots), rings.size, _OUTSIDE_NEAR_BYTES if staged else 0) as job:
        kernel.open(kept_area(task), kernel.kept, job)
        schedule.fill(outside)
    # Left to itself, the compiler spends so many registers that too few threads are there to hide the loads.
    blocks, shared_bytes = _OUTSIDE_THREADS // threads, rings.size.data + staged
    if shared_bytes:
        blocks = max(min(blocks, thread_group.shared_bytes // (shared_bytes + 1024)), 1)
    return CudaKernel(kernel, _program(kernel, threads, blocks), threads, work, shared_bytes)


def _staged_bytes(thread_group: ThreadGroup, near_bytes: int) -> int:
    return near_bytes + thread_group.capacity + 2 * PADDING if thread_group.capacity else 0


@contextlib.contextmanager
def _jobs(kernel: Kernel, threads: int, slots: tuple[Expr, Expr], offset: Expr, near_bytes: int) -> Iterator[Expr]:
    """Loop over jobs. With `near_bytes`, the small tables and the letters are in shared memory from `offset` on."""
    code = kernel.code
    if near_bytes:
        kernel.constants.reserve(near_bytes, SHARED, offset.data)
        _copy(kernel, threads, kernel.blob, code.view("near", SHARED, offset), near_bytes)
    with code.loop("job", slots[0], COUNT, slots[1]) as job, kernel.job_scope(job):
        if near_bytes:
            source = code.view("source", kernel.letters[0], -PADDING)
            copy = code.view("padded", SHARED, offset + near_bytes)
            _copy(kernel, threads, source, copy, kernel.lengths[0] + 2 * PADDING)
            kernel.letters = [code.view("letters", copy, PADDING)]
        yield job


def _copy(kernel: Kernel, threads: int, source: Array, target: Array, count: ex.Operand) -> None:
    with kernel.code.loop("byte", THREAD, count, threads) as at:
        kernel.code.store(target, at, source.load(at))
    kernel.code.barrier()


def _program(kernel: Kernel, threads: int, blocks: int = 1) -> Program:
    qualifiers = f'\nextern "C" __global__ __launch_bounds__({threads}, {blocks}) '
    return Program("grammar", print_c.HELPERS + print_c.function(kernel.code, qualifiers, _DECLARE_SHARED))
