"""The CPU back end: uniform rules as vectors along a diagonal, the others on a list of the cells that pass their guard."""

import functools
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.adp import _cells as cells
from gpukit.adp import _expr as ex
from gpukit.adp._code import ITEM_BYTES, NUMPY_TYPES, Array
from gpukit.adp._expr import Expr
from gpukit.adp._kernel import COUNT, Kernel
from gpukit.adp._native import compile_native
from gpukit.adp._pieces import MAX_LENGTH
from gpukit.adp._plan import Group
from gpukit.adp._storage import LONGEST, OVERRUN, Area, in_memory
from gpukit.adp._task import Launch, Output, Task
from gpukit.adp._traceback import STACK_BYTES, trace

_VECTOR_BYTES = 64
_lock = threading.Lock()


@dataclass(frozen=True)
class CpuKernel:
    kernel: Kernel
    work: Area
    kept: Area

    @functools.cached_property
    def function(self) -> Any:
        return compile_native(self.kernel.code)

    @functools.cached_property
    def constants(self) -> NDArray[np.uint8]:
        return self.kernel.constants.memory()


@functools.lru_cache(maxsize=256)
def generate(task: Task) -> CpuKernel:
    kernel, kept = Kernel("fill", task.plan, task.numbers), in_memory(task.kept_tables(), vectors=True)
    work = in_memory({key: table for key, table in task.all_tables().items() if key not in kept.regions}, vectors=True)
    code = kernel.code
    kernel.open(work, kernel.workspace)
    kernel.open(kept, kernel.kept)
    scratch = code.view("scratch", kernel.workspace, work.size, "i32")  # the list of cells, and later the stack
    with code.loop("job", 0, COUNT) as job, kernel.job_scope(job):
        sound = code.variable("sound", ex.TRUE)
        with code.loop("d", 0, cells.last_diagonal(kernel) + 1, go=sound) as diagonal:
            _fill_diagonal(kernel, diagonal, scratch)
            code.assign(sound, ex.negate(kernel.trouble))
        if task.traces and task.written:
            with code.when(sound):
                trace(kernel, task.written, scratch)
    return CpuKernel(kernel, work, kept)


def run(task: Task, launch: Launch) -> Output:
    with _lock:
        built = generate(task)
        function = built.function
    shape = (launch.count, launch.width)
    flags, best_sizes = np.zeros(launch.count, np.uint8), np.zeros(shape, np.int32)
    scores = [np.full(shape, number.none, NUMPY_TYPES[number.dtype]) for number in task.numbers]
    marks = np.zeros(launch.tape.size if task.traces else 0, np.uint8)
    workspace, kept = _aligned(launch.value(built.work.size + STACK_BYTES)), _aligned(launch.value(built.kept.size))
    required = best_sizes if launch.required is None else launch.required
    arrays = (launch.jobs, launch.tape, required, built.constants, workspace, kept, flags, marks, *scores, best_sizes)
    function(*(array.ctypes.data for array in arrays), *launch.scalars().values())
    return Output(flags, scores, best_sizes, marks, kept, built.kept)


def _aligned(size: int) -> NDArray[np.uint8]:
    memory = np.zeros(size + _VECTOR_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _VECTOR_BYTES :]


def _fill_diagonal(kernel: Kernel, diagonal: Expr, scratch: Array) -> None:
    code, plan = kernel.code, kernel.plan
    if plan.rules.tracks > 1:
        with cells.diagonal_cells(kernel, diagonal) as cell:
            for group in plan.groups:
                cells.fill_group(kernel, group, cell, cells.Manner())
            cells.report(kernel, cell)
        return
    (length,) = kernel.lengths
    count = code.let("cells", length - diagonal + 1)
    if plan.rules.measures:
        with code.loop("i", 0, count) as start:
            cells.fill_measures(kernel, kernel.cell([(start, diagonal)]))
    for group in plan.groups:
        ((left, right),) = group.design.anchors
        if (left or right) and not plan.windowed:
            cell = kernel.cell([(ex.ZERO if left else length - diagonal, diagonal)])
            cells.fill_group(kernel, group, cell, cells.Manner())
            continue
        with code.when(cells.is_needed(kernel, group.design, kernel.cell([(ex.ZERO, diagonal)]))):
            if group.uniform and len(kernel.numbers) == 1 and kernel.numbers[0].dtype != "i64":
                _fill_vectors(kernel, group, diagonal, count)
            else:
                _fill_listed(kernel, group, diagonal, count, scratch)
    wanted = ex.least(count, kernel.windows) if plan.windowed else ex.ONE
    with code.when(ex.compare("le", kernel.scalars["shortest"], diagonal)), code.loop("i", 0, wanted) as start:
        cells.report(kernel, kernel.cell([(start, diagonal)]))


def _fill_vectors(kernel: Kernel, group: Group, diagonal: Expr, count: Expr) -> None:
    (rule,), lanes = group.rules, _VECTOR_BYTES // ITEM_BYTES[kernel.numbers[0].dtype]
    with kernel.code.loop("i", 0, count, lanes) as start:
        best = cells.accumulators(kernel, rule, lanes)
        cells.accumulate(kernel, rule, kernel.cell([(start, diagonal)]), best, cells.Manner(lanes))
        kernel.write(rule.name, [(start, diagonal)], cells.settle(kernel, best, ex.least(count - start, lanes)))


def _fill_listed(kernel: Kernel, group: Group, diagonal: Expr, count: Expr, listed: Array) -> None:
    """Listing the cells first takes no branch; a test in the main loop would be mispredicted again and again."""
    code, total = kernel.code, count
    if group.guard is not ex.TRUE:
        with code.loop("i", 0, count, OVERRUN) as start:
            for rule in group.rules:
                kernel.write(rule.name, [(start, diagonal)], cells.nothing(kernel, rule, OVERRUN))
        total = code.variable("passed", 0, 0, LONGEST[0].high + 1)
        with code.loop("i", 0, count) as start:
            code.store(listed, total, start)
            code.assign(total, total + kernel.lower(group.guard, kernel.cell([(start, diagonal)])))
    with code.loop("k", 0, total) as rank:
        cell = kernel.cell([(rank if total is count else code.let("i", listed.load(rank, 0, MAX_LENGTH)), diagonal)])
        for rule in group.rules:
            cells.fill_rule(kernel, rule, cell, cells.Manner(), ex.conjuncts(group.guard))
