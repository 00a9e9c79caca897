"""CUDA kernels. A team of threads fills one input, a diagonal at a time, with a thread for each cell.

`fill` gives each input a block, with its tables in shared memory as far as they fit. `spread` is launched once for each
diagonal and covers few, long inputs with the whole card; the threads along y then divide the loops of each cell.
"""

import functools
from dataclasses import dataclass, field

from gpukit.adp import _cells as cells
from gpukit.adp import _expr as ex
from gpukit.adp import _print_c
from gpukit.adp._code import INT32, ITEM_BYTES, Array
from gpukit.adp._expr import Expr
from gpukit.adp._kernel import COUNT, Kernel
from gpukit.adp._lower import Bindings
from gpukit.adp._numbers import choose
from gpukit.adp._pieces import MAX_LENGTH
from gpukit.adp._plan import Group
from gpukit.adp._real import below
from gpukit.adp._rules import Rule
from gpukit.adp._storage import Area, in_memory, in_shared
from gpukit.adp._task import Task
from gpukit.adp._traceback import STACK_BYTES, trace
from gpukit.device._cuda import HOPPER, Program, Target

WARP = 32
TRACE_THREADS = 64
_SHARED = Array("shared", "u8")
_DECLARE_SHARED = "  extern __shared__ i64 shared_words[];\n  u8* const shared = (u8*)shared_words;"
_THREAD, _SLICE = ex.var("i32(threadIdx.x)", 0, 1023), ex.var("i32(threadIdx.y)", 0, 31)
_BLOCK, _BLOCKS = ex.var("i32(blockIdx.x)", 0, 1 << 20), ex.var("i32(gridDim.x)", 1, 1 << 20)
_JOB = ex.var("i32(blockIdx.y)", 0, 65535)
_DIAGONAL = ex.var("diagonal", 0, 2 * MAX_LENGTH)


@dataclass(frozen=True)
class Team:
    """The threads that fill one input."""

    kind: str  # thread, block or card
    threads: int  # of a block, along x
    capacity: int | None = None  # the inputs are shorter than this
    shared_bytes: int = 0  # that the tables may take
    slices: int = 1  # threads along y


@dataclass(frozen=True)
class CudaKernel:
    kernel: Kernel
    program: Program
    work: Area = field(default_factory=lambda: Area({}, ex.ZERO))
    shared_bytes: int = 0


def block_team(task: Task, longest: int, target: Target) -> Team:
    """A kernel is specialised for few bounds on the length, since each takes seconds to compile."""
    if task.plan.rules.tracks > 1:
        return Team("block", 128 if longest < 512 else 512)
    if task.plan.windowed and 255 < longest < 1024:
        return Team("block", 512, 1024, 0)
    if longest > 255:
        return Team("block", 512)
    capacity = longest // 64 * 64 + 64
    return Team("block", capacity, capacity, min(target.shared_bytes, HOPPER.shared_bytes // 3))


def kept_area(task: Task) -> Area:
    return in_memory(task.kept_tables(), vectors=False)


def listing(task: Task) -> str:
    team = Team("thread", 128) if is_serial(task) else block_team(task, 1023 if task.plan.windowed else 127, HOPPER)
    kernels = [generate(task, team), *([generate_trace(task)] if task.traces else [])]
    return _print_c.HELPERS + "".join(each.program.source.removeprefix(_print_c.HELPERS) for each in kernels)


def is_serial(task: Task) -> bool:
    """Whether a diagonal has only one cell, so that nothing is parallel but the inputs."""
    return task.plan.rules.tracks == 1 and any(task.plan.anchors()[0])


@functools.lru_cache(maxsize=256)
def generate(task: Task, team: Team) -> CudaKernel:
    kernel, kept = Kernel("fill", task.plan, task.numbers), kept_area(task)
    code, tables, overruled = kernel.code, task.all_tables(), task.plan.choices
    in_registers = [
        name
        for name, design in task.plan.designs.items()
        if not design.back and team.slices == 1 and name not in overruled
    ]
    in_registers = [name for name in in_registers if not task.plan.rules.rules[name].keeps_winner]
    tables = {key: table for key, table in tables.items() if key not in in_registers}
    shared = Area({}, ex.ZERO)
    if team.capacity:
        allowed = {key: table for key, table in tables.items() if overruled.get(key) != "global"}  # type: ignore[arg-type]
        shared = in_shared(allowed, team.capacity, team.shared_bytes, triangles=not task.plan.windowed)
    rest = {key: table for key, table in tables.items() if key not in shared.regions and key not in kept.regions}
    work = in_memory(rest, vectors=False, capacity=team.capacity)
    kernel.open(shared, _SHARED)
    if team.kind == "card":
        kernel.open(work, kernel.workspace, _JOB)
        kernel.open(kept, kernel.kept, _JOB)
        _spread(kernel, team, in_registers)
    else:
        block = team.kind == "block"
        slot, slots = (_BLOCK, _BLOCKS) if block else (_BLOCK * team.threads + _THREAD, _BLOCKS * team.threads)
        kernel.open(work, kernel.workspace, slot)
        with code.loop("job", slot, COUNT, slots) as job, kernel.job_scope(job):
            kernel.open(kept, kernel.kept, job)
            with code.loop("d", 0, cells.last_diagonal(kernel) + 1) as diagonal:
                rank, ranks = (_THREAD, ex.const(team.threads)) if block else (ex.ZERO, ex.ONE)
                with cells.diagonal_cells(kernel, diagonal, rank, ranks) as cell:
                    _fill_cell(kernel, cell, in_registers)
                if block:
                    code.barrier()
    partials = team.threads * team.slices * 8 * max(len(numbers) for _, numbers in task.all_tables().values())
    shared_bytes = partials if team.slices > 1 else shared.size.data
    return CudaKernel(kernel, _program(kernel, team.threads * team.slices), work, shared_bytes)


@functools.lru_cache(maxsize=256)
def generate_trace(task: Task) -> CudaKernel:
    """A thread for each input. It waits on memory all the time, but so can very many at once."""
    assert task.written
    kernel = Kernel("trace", task.plan, task.numbers)
    code, job = kernel.code, kernel.code.let("job", _BLOCK * TRACE_THREADS + _THREAD)
    with code.when(ex.compare("lt", job, COUNT)), code.when(ex.compare("eq", kernel.flags.load(job), 0)):
        kernel.open(kept_area(task), kernel.kept, job)
        with kernel.job_scope(job):
            trace(kernel, task.written, code.view("stack", kernel.workspace, job * STACK_BYTES, "i32"))
    return CudaKernel(kernel, _program(kernel, TRACE_THREADS), Area({}, STACK_BYTES))


def _program(kernel: Kernel, threads: int) -> Program:
    qualifiers = f'\nextern "C" __global__ __launch_bounds__({threads}) '
    return Program("grammar", _print_c.HELPERS + _print_c.function(kernel.code, qualifiers, _DECLARE_SHARED))


def _fill_cell(kernel: Kernel, cell: Bindings, in_registers: list[str]) -> None:
    rules = kernel.plan.rules.rules
    kernel.registers = {name: cells.accumulators(kernel, rules[name]) for name in in_registers}
    cells.fill_measures(kernel, cell)
    for group in kernel.plan.groups:
        cells.fill_group(kernel, group, cell, cells.Manner(unroll=True))
    cells.report(kernel, cell)


def _spread(kernel: Kernel, team: Team, in_registers: list[str]) -> None:
    code, diagonal = kernel.code, kernel.code.scalar(_DIAGONAL)
    start = code.let("i", _BLOCK * team.threads + _THREAD)
    with kernel.job_scope(_JOB):
        if team.slices == 1:
            with cells.diagonal_cells(kernel, diagonal, start, _BLOCKS * team.threads) as cell:
                _fill_cell(kernel, cell, in_registers)
            return
        cell, inside = kernel.cell([(start, diagonal)]), ex.compare("le", start + diagonal, kernel.lengths[0])
        leads = ex.every([inside, ex.compare("eq", _SLICE, 0)])
        with code.when(leads):
            cells.fill_measures(kernel, cell)
        for group in kernel.plan.groups:
            for rule in group.rules:
                if any(production.loops() for production in rule.productions):
                    _fill_in_slices(kernel, team, group, rule, cell, inside)
                else:
                    with code.when(leads):
                        cells.fill_group(kernel, Group((rule,), group.design, group.guard, False), cell, cells.Manner())
        with code.when(leads):
            cells.report(kernel, cell)


def _fill_in_slices(kernel: Kernel, team: Team, group: Group, rule: Rule, cell: Bindings, inside: Expr) -> None:
    code, numbers = kernel.code, cells.components(kernel, rule)
    needed = code.let("needed", ex.every([inside, cells.is_needed(kernel, group.design, cell)]))
    best = cells.accumulators(kernel, rule)
    code.barrier()  # the first slice has stored this cell of earlier rules, and read their partial results
    with code.when(needed), code.when(kernel.lower(group.guard, cell)):
        manner = cells.Manner(share=(_SLICE, ex.const(team.slices)))
        cells.accumulate(kernel, rule, cell, best, manner, ex.conjuncts(group.guard))
    partials = []
    for at, (number, value) in enumerate(zip(numbers, best, strict=True)):
        dtype = "i32" if ITEM_BYTES[number.dtype] < 4 else number.dtype
        partials.append(code.view("partial", _SHARED, at * 8 * team.threads * team.slices, dtype))
        code.store(partials[-1], _SLICE * team.threads + _THREAD, value)
    code.barrier()
    with code.when(ex.every([needed, ex.compare("eq", _SLICE, 0)])):
        with code.loop("slice", 1, team.slices) as other:
            index = other * team.threads + _THREAD
            offered = [
                array.load(index, min(mine.low, -INT32), mine.high) for array, mine in zip(partials, best, strict=True)
            ]
            cells.update(kernel, best, _merge(kernel, rule, best, offered))
        kernel.write(rule.name, kernel.place(cell), cells.settle(kernel, best))


def _merge(kernel: Kernel, rule: Rule, best: list[Expr], offered: list[Expr]) -> list[Expr]:
    """Between equal scores, the winner is the one that a single thread would have met first."""
    count = len(kernel.numbers)
    if not rule.keeps_winner:
        return choose(kernel.numbers, best, offered)
    flipped = [False] * count + [longest for _, longest in rule.productions[0].order]
    wins = ex.FALSE
    for new, old, flip in reversed(list(zip(offered, best, flipped, strict=True))):
        ahead, behind = (below(old, new), below(new, old)) if flip else (below(new, old), below(old, new))
        wins = ex.some([ahead, ex.every([ex.negate(behind), wins])])
    return [ex.select(wins, new, old) for new, old in zip(offered, best, strict=True)]
