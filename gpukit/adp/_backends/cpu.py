"""The CPU back end. Uniform rules run as vectors along a diagonal; the others, on lists of cells that pass a guard."""

import functools
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.adp._backends.llvm_jit import compile_native
from gpukit.adp._codegen import cells
from gpukit.adp._codegen.kernel import COUNT, Kernel
from gpukit.adp._codegen.outside import OutsidePass, outside_areas
from gpukit.adp._codegen.task import KernelSpec, Launch, Output, posterior_offsets, within_limit
from gpukit.adp._codegen.traceback import STACK_BYTES, trace
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import ITEM_BYTES, NUMPY_TYPES, Array
from gpukit.adp._language.subwords import MAX_LENGTH
from gpukit.adp._passes.number_types import Extended
from gpukit.adp._passes.storage import LONGEST, OVERRUN, Area, in_memory
from gpukit.adp._passes.table_design import Group, Plan

_VECTOR_BYTES = 64
_lock = threading.Lock()


@dataclass(frozen=True)
class CpuKernel:
    kernel: Kernel
    work_bytes: Expr
    kept: Area

    @functools.cached_property
    def function(self) -> Any:
        return compile_native(self.kernel.code)

    @functools.cached_property
    def constants(self) -> NDArray[np.uint8]:
        return self.kernel.constants.memory()


@functools.lru_cache(maxsize=256)
def generate(task: KernelSpec) -> CpuKernel:
    kernel, kept = Kernel("fill", task.plan, task.numbers), in_memory(task.kept_tables(), vectors=True)
    work = in_memory({key: table for key, table in task.all_tables().items() if key not in kept.regions}, vectors=True)
    code = kernel.code
    kernel.open(work, kernel.workspace)
    kernel.open(kept, kernel.kept)
    outside, used = task.outside and OutsidePass(kernel, task.outside, vectors=True), work.size
    if task.outside:
        area = outside_areas(task.outside, task.numbers, vectors=True)[1]
        kernel.open(area, code.view("outside", kernel.workspace, used))
        used += area.size
    scratch = code.view("scratch", kernel.workspace, used, "i32")  # lists of cells, and later the stack
    with code.loop("job", 0, COUNT) as job, kernel.job_scope(job):
        sound = code.variable("sound", ex.TRUE)
        with code.loop("d", 0, cells.last_diagonal(kernel) + 1, go=sound) as diagonal:
            _fill_diagonal(kernel, diagonal, scratch)
            code.assign(sound, ex.negate(kernel.trouble))
        if task.traces and task.written:
            with code.when(sound):
                trace(kernel, task.written, scratch)
        if outside:
            with code.when(sound), outside.diagonals() as diagonal:
                _fill_outside(outside, diagonal, scratch)
    return CpuKernel(kernel, used + STACK_BYTES + (LONGEST[0] + 1) * 4 * len(_guards(task.plan)), kept)


def run(task: KernelSpec, launch: Launch) -> Output:
    with _lock:
        built = generate(task)
        function = built.function
    shape = (launch.count, launch.width)
    flags, best_sizes = np.zeros(launch.count, np.uint8), np.zeros(shape, np.int32)
    scores = [np.full(shape, number.none, NUMPY_TYPES[number.dtype]) for number in task.numbers]
    marks = np.zeros(launch.tape.size if task.traces else 0, np.uint8)
    workspace, kept = _aligned(launch.value(built.work_bytes)), _aligned(launch.value(built.kept.size))
    required = best_sizes if launch.required is None else launch.required
    arrays: tuple[NDArray[Any], ...] = (
        launch.jobs,
        launch.tape,
        required,
        built.constants,
        best_sizes if launch.annotations is None else launch.annotations,
        workspace,
        kept,
        flags,
        marks,
        *scores,
        best_sizes,
    )
    arguments, posteriors = [*(array.ctypes.data for array in arrays), *launch.scalars().values()], None
    if task.outside:
        offsets = posterior_offsets(task.outside, launch, task.plan.rules.tracks)
        posteriors = np.zeros(offsets[-1])
        arguments += offsets.ctypes.data, posteriors.ctypes.data
    function(*arguments)
    return Output(flags, within_limit(task, launch, scores, best_sizes), marks, kept, built.kept, posteriors)


def _aligned(size: int) -> NDArray[np.uint8]:
    """With room for two vectors before it, which the outside pass may load and then mask."""
    memory = np.zeros(size + 3 * _VECTOR_BYTES, np.uint8)
    return memory[2 * _VECTOR_BYTES + -memory.ctypes.data % _VECTOR_BYTES :]


def _fill_diagonal(kernel: Kernel, diagonal: Expr, scratch: Array) -> None:
    code, plan = kernel.code, kernel.plan
    if plan.rules.tracks > 1:
        with cells.diagonal_cells(kernel, diagonal) as cell:
            for group in plan.groups:
                cells.fill_group(kernel, group, cell, cells.CellStrategy())
            cells.report(kernel, cell)
        return
    (length,) = kernel.lengths
    count = code.let("cells", length - diagonal + 1)
    if plan.rules.measures:
        with code.loop("i", 0, count) as start:
            cells.fill_measures(kernel, kernel.cell([(start, diagonal)]))
    lists = _list_cells(kernel, diagonal, count, scratch)
    for group in plan.groups:
        if _is_single(plan, group):
            cell = kernel.cell([(ex.ZERO if group.design.anchors[0][0] else length - diagonal, diagonal)])
            with code.apart():
                cells.fill_group(kernel, group, cell, cells.CellStrategy())
            continue
        with code.when(cells.is_needed(kernel, group.design, kernel.cell([(ex.ZERO, diagonal)]))), code.apart():
            size = cells.narrowed(diagonal, *group.design.sizes[0])
            if group.uniform and len(kernel.numbers) == 1 and kernel.numbers[0].dtype != "i64":
                _fill_vectors(kernel, group, size, count)
            else:
                _fill_listed(kernel, group, size, count, lists.get(group.guard))
    wanted = ex.least(count, kernel.windows) if plan.windowed else ex.ONE
    with code.when(ex.compare("le", kernel.scalars["shortest"], diagonal)), code.loop("i", 0, wanted) as start:
        cells.report(kernel, kernel.cell([(start, diagonal)]))


def _lanes(kernel: Kernel) -> int:
    """An extended sum is a long chain of steps, so two vectors go through it side by side."""
    number = kernel.numbers[0]
    return _VECTOR_BYTES // ITEM_BYTES[number.dtype] * (2 if isinstance(number, Extended) else 1)


def _fill_vectors(kernel: Kernel, group: Group, diagonal: Expr, count: Expr) -> None:
    (rule,), lanes = group.rules, _lanes(kernel)
    with kernel.code.loop("i", 0, count, lanes) as start:
        best = cells.accumulators(kernel, rule, lanes)
        cells.accumulate(kernel, rule, kernel.cell([(start, diagonal)]), best, cells.CellStrategy(lanes))
        kernel.write(rule.name, [(start, diagonal)], cells.settle(kernel, best, ex.least(count - start, lanes)))


def _fill_outside(outside: OutsidePass, diagonal: Expr, scratch: Array) -> None:
    kernel, code, lanes = outside.kernel, outside.code, _lanes(outside.kernel)
    if kernel.plan.rules.tracks > 1:
        with cells.diagonal_cells(kernel, diagonal) as cell:
            outside.fill_cell(outside.outside.tables, cell)
        return
    (length,) = kernel.lengths
    count = code.let("cells", length - diagonal + 1)
    lists = _list_cells(kernel, diagonal, count, scratch)
    for table in outside.outside.tables:
        if any(table.design.anchors[0]):
            start = ex.ZERO if table.design.anchors[0][0] else length - diagonal
            outside.fill_cell([table], kernel.cell([(start, diagonal)]))
            continue
        with code.when(cells.sized(diagonal, *table.design.sizes[0])), code.apart():
            size, passed = cells.narrowed(diagonal, *table.design.sizes[0]), lists.get(table.guard)
            if not table.placed:
                with code.loop("i", 0, count, lanes) as start:
                    outside.fill_vector(table, [(start, size)], lanes)
            if outside.needs_finish(table):
                with code.loop("k", 0, passed[1] if passed else count) as rank:
                    start = code.let("i", passed[0].load(rank, 0, MAX_LENGTH)) if passed else rank
                    outside.finish(table, [(start, size)], table.others, resume=bool(table.uniform or table.placed))


def _guards(plan: Plan) -> dict[Expr, list[Group]]:
    guards: dict[Expr, list[Group]] = {}
    for group in plan.groups:
        if group.guard is not ex.TRUE and plan.rules.tracks == 1 and not _is_single(plan, group):
            guards.setdefault(group.guard, []).append(group)
    return guards


def _is_single(plan: Plan, group: Group) -> bool:
    """Whether only one cell of each diagonal is needed."""
    return any(group.design.anchors[0]) and not plan.windowed


def _list_cells(kernel: Kernel, diagonal: Expr, count: Expr, scratch: Array) -> dict[Expr, tuple[Array, Expr]]:
    """For each guard, the cells that pass it and their number.

    Listing them takes no branch; a test in the main loop would be mispredicted again and again.
    """
    code, lists = kernel.code, {}
    for number, (guard, groups) in enumerate(_guards(kernel.plan).items()):
        listed, total = (
            code.view("listed", scratch, (LONGEST[0] + 1) * number),
            code.variable("passed", 0, 0, MAX_LENGTH),
        )
        needed = ex.some(cells.is_needed(kernel, group.design, kernel.cell([(ex.ZERO, diagonal)])) for group in groups)
        size = cells.narrowed(diagonal, min(group.design.low for group in groups), MAX_LENGTH)
        with code.when(needed), code.loop("i", 0, count) as start:
            code.store(listed, total, start)
            code.assign(total, total + kernel.lower(guard, kernel.cell([(start, size)])))
        lists[guard] = listed, total
    return lists


def _fill_listed(kernel: Kernel, group: Group, diagonal: Expr, count: Expr, passed: tuple[Array, Expr] | None) -> None:
    code = kernel.code
    if passed:
        with code.loop("i", 0, count, OVERRUN) as start:
            for rule in group.rules:
                kernel.write(rule.name, [(start, diagonal)], cells.nothing(kernel, rule, OVERRUN))
    with code.loop("k", 0, passed[1] if passed else count) as rank:
        cell = kernel.cell([(code.let("i", passed[0].load(rank, 0, MAX_LENGTH)) if passed else rank, diagonal)])
        code.let("passes", kernel.lower(group.guard, cell))  # so that all productions share the guard's loads
        for rule in group.rules:
            cells.fill_rule(kernel, rule, cell, cells.CellStrategy(), ex.conjuncts(group.guard))
