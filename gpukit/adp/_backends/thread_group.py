"""The GPU threads that fill one input."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from gpukit.adp._check.rules import Production
from gpukit.adp._codegen import cells
from gpukit.adp._codegen.kernel import Kernel
from gpukit.adp._codegen.lower import Bindings
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import Array, Code, remainder
from gpukit.adp._passes.table_design import Group

Item = TypeVar("Item")

WARP = 32
CAPACITIES = (64, 128, 160, 192, 224, 256)  # a kernel is specialised for the inputs below each length
_SCHEDULERS = 4  # of a multiprocessor
_TYPICAL_SWEEP = 60  # candidates
SHARED = Array("shared", "u8")
THREAD, ROW = ex.var("i32(threadIdx.x)", 0, 1023), ex.var("i32(threadIdx.y)", 0, 31)
BLOCK, BLOCKS = ex.var("i32(blockIdx.x)", 0, 1 << 20), ex.var("i32(gridDim.x)", 1, 1 << 20)
GRID_ROW = ex.var("i32(blockIdx.y)", 0, 65535)


@dataclass(frozen=True)
class ThreadGroup:
    kind: str  # thread, block or card
    threads: int  # that share a diagonal
    capacity: int | None = None  # the inputs are shorter than this
    shared_bytes: int = 0  # that the tables may take
    rows: int = 1  # of so many threads: in a block they divide the rules, on the card each rule's loop
    dpx: bool = False


class Crews:
    """Deals out a block's warps. Each crew runs a loop of its own, and so keeps only its own values in registers.

    A crew's first warp has the most cells, and every fourth warp shares a scheduler. So each crew, and each block,
    starts to count its warps at another one.
    """

    def __init__(self, code: Code, threads: int) -> None:
        self._code, self._taken, self._crews = code, 0, 0
        self._thread = code.let("thread", remainder(THREAD + WARP * remainder(BLOCK, _SCHEDULERS), threads))

    @contextlib.contextmanager
    def take(self, threads: int) -> Iterator[Expr]:
        """The code of the next threads, with each one's rank among them. All crews must have as many meetings."""
        first, turn = self._taken, WARP * self._crews
        self._taken, self._crews = first + threads, self._crews + 1
        with self._code.when(ex.within(first, self._thread, first + threads - 1)):
            yield self._code.let("rank", remainder(self._thread + (turn - first) % threads, threads))


def balanced(items: Sequence[Item], cost: Callable[[Item], float], crews: int) -> list[list[Item]]:
    """Shares of about equal cost, none of them empty."""
    shares: list[list[Item]] = [[] for _ in range(min(crews, len(items)))]
    for item in sorted(items, key=cost, reverse=True):
        min(shares, key=lambda share: sum(map(cost, share))).append(item)
    return shares


def loop_cost(production: Production) -> int:
    return production.stencil.back.values.size if production.stencil else _TYPICAL_SWEEP * production.loops()


def fill_cell(
    kernel: Kernel, cell: Bindings, groups: list[Group], in_registers: list[str], strategy: cells.CellStrategy
) -> None:
    rules = {rule.name: rule for group in groups for rule in group.rules}
    kernel.registers = {name: cells.accumulators(kernel, rules[name]) for name in in_registers if name in rules}
    for group in groups:
        cells.fill_group(kernel, group, cell, strategy)
    if kernel.plan.rules.axiom in rules:
        cells.report(kernel, cell)
