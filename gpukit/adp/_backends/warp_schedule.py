"""How a block divides the rules among its warps.

Shared memory admits only a few short inputs to a multiprocessor, which leaves it waiting on one warp's chain of loads.
So further crews of warps work a diagonal ahead, on the loops that read only older cells; and the rules of which a
diagonal has just one cell follow a diagonal behind, on a last warp, which is the first to run out of cells.
"""

import math

from gpukit.adp._backends.paired_stencils import PairedStencils, can_pair, registers
from gpukit.adp._backends.thread_group import THREAD, WARP, Crews, ThreadGroup, balanced, fill_cell, loop_cost
from gpukit.adp._codegen import cells
from gpukit.adp._codegen.kernel import Kernel
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._passes.number_types import NARROW, Integer, Numbers
from gpukit.adp._passes.storage import Area
from gpukit.adp._passes.table_design import Group, Plan

_PAIRED_CREWS = 3
_MOST_REGISTERS = 40  # of a thread, for paired stencils


class Schedule:
    def __init__(self, plan: Plan, numbers: Numbers, thread_group: ThreadGroup) -> None:
        self.plan, self.thread_group = plan, thread_group
        self.divided = thread_group.kind == "block" and thread_group.rows > 1
        self.behind = [group for group in plan.groups if self.divided and any(group.design.anchors[0])]
        free = [group for group in plan.groups if group not in self.behind]
        self.early = [group for group in free if self.divided and _reads_only_the_past(group)]
        self.level = [group for group in free if group not in self.early]

        pairable = [
            group for group in self.early if thread_group.dpx and numbers == (NARROW,) and can_pair(plan, group)
        ]
        self.paired = balanced(pairable, _cost, _PAIRED_CREWS)
        if any(sum(map(registers, crew)) > _MOST_REGISTERS for crew in self.paired):
            pairable, self.paired = [], []
        others = [group for group in self.early if group not in pairable]
        self.ahead = balanced(others, _cost, 1 if pairable else thread_group.rows - 1)
        # Beside paired stencils, other loops get a thread for two cells as well: long diagonals have short loops.
        self.crew_threads = -(-thread_group.threads // (2 * WARP)) * WARP if pairable else thread_group.threads
        self.threads = thread_group.threads + self.crew_threads * (len(self.ahead) + len(self.paired))

    def paired_reads(self) -> dict[str, float]:
        """The tables that paired stencils read, and how far back any rule then reads them."""
        paired = [each for crew in self.paired for group in crew for each in group.rules[0].productions]
        backs: dict[str, float] = {each.reads[0].table: 1 for each in paired}
        for production in self.plan.rules.productions():
            for read in production.reads:
                if read.table in backs and production not in paired:
                    backs[read.table] = max(backs[read.table], production.back(read))
        return backs

    def outliving(self) -> list[str]:
        """The tables whose cells this schedule needs for one more diagonal. A table is listed twice for two more."""
        early = [rule.name for group in self.early for rule in group.rules]
        followers = [rule for group in self.behind for rule in group.rules]
        late = [read.table for rule in followers for each in rule.productions for read in each.reads]
        return [*early, *dict.fromkeys([*late, *(rule.name for rule in followers)])]

    def fill(self, kernel: Kernel, shared: Area, in_registers: list[str]) -> None:
        code, in_block, threads = kernel.code, self.thread_group.kind == "block", self.thread_group.threads
        strategy = cells.CellStrategy(unroll=True, blank=self._clear_rings(kernel, shared))
        steps = cells.last_diagonal(kernel) + 1 + int(bool(self.behind))

        def fill_level(diagonal: Expr, rank: Expr, ranks: int) -> None:
            with cells.diagonal_cells(kernel, diagonal, rank, ex.const(ranks)) as cell:
                cells.fill_measures(kernel, cell)
                fill_cell(kernel, cell, self.level, in_registers, strategy)

        if not self.divided:
            with code.loop("d", 0, steps) as diagonal:
                fill_level(diagonal, *((THREAD, threads) if in_block else (ex.ZERO, 1)))
                if in_block:
                    code.barrier()
            return
        crews, last_follows = Crews(code, self.threads), bool(self.ahead and not self.paired)
        with crews.take(threads) as rank, code.loop("d", 0, steps) as diagonal:
            fill_level(diagonal, rank, threads)
            if not last_follows:
                self._follow(kernel, diagonal, rank)
            code.meeting()
        for groups in self.ahead:
            with crews.take(self.crew_threads) as rank, code.loop("d", 0, steps) as diagonal:
                ahead = code.let("ahead", diagonal + 1)
                with cells.diagonal_cells(kernel, ahead, rank, ex.const(self.crew_threads)) as cell:
                    fill_cell(kernel, cell, groups, [], strategy)
                if last_follows and groups is self.ahead[-1]:
                    self._follow(kernel, diagonal, rank)
                code.meeting()
        for groups in self.paired:
            with crews.take(self.crew_threads) as rank:
                stencils = PairedStencils(kernel, groups, rank)
                with code.loop("d", 0, steps) as diagonal:
                    stencils.advance(code.let("ahead", diagonal + 1))
                    code.meeting()
                stencils.flag_overflow()

    def _follow(self, kernel: Kernel, diagonal: Expr, rank: Expr) -> None:
        """A minimum of integers does not depend on its order, so the whole warp can divide its loops."""
        exact = len(kernel.numbers) == 1 and isinstance(kernel.numbers[0], Integer)
        lanes = WARP if exact and not any(rule.keeps_winner for group in self.behind for rule in group.rules) else 1
        lane = rank - (self.thread_group.threads - lanes)
        with kernel.code.when(ex.every([ex.compare("le", 0, lane), ex.compare("lt", 0, diagonal)])):
            size = kernel.code.let("behind", diagonal - 1)
            for group in self.behind:
                start = ex.ZERO if group.design.anchors[0][0] else kernel.lengths[0] - size
                fill_cell(
                    kernel, kernel.cell([(start, size)]), [group], [], cells.CellStrategy(share=(lane, ex.const(lanes)))
                )

    def _clear_rings(self, kernel: Kernel, shared: Area) -> tuple[str, ...]:
        """Stencils can then read rows that do not exist yet. What they read past such a row's end is blank too."""
        stencils = [(each.reads[0].table, each.stencil) for each in self.plan.rules.productions() if each.stencil]
        blank, paired = [], self.paired_reads()
        for name in dict.fromkeys(name for name, _ in stencils):
            region, asked = shared.regions.get(name), {stencil.sizes for table, stencil in stencils if table == name}
            whole = region is not None and asked == {(region.design.low, math.inf)}
            if region and region.depth and (name in paired or (whole and region.depth < region.pitch.data)):
                with kernel.code.loop("entry", THREAD, region.depth * region.pitch.data, self.threads) as entry:
                    kernel.code.store(kernel.stored[name][0].arrays[0], entry, kernel.numbers[0].none)
                blank += [name] * (name not in paired)
        if blank or paired:
            kernel.code.barrier()
        return tuple(blank)


def _reads_only_the_past(group: Group) -> bool:
    productions = [each for rule in group.rules for each in rule.productions]
    backs = (each.least_back(read) for each in productions for read in each.reads)
    return (
        group.uniform
        and group.design.low > 0
        and any(each.loops() for each in productions)
        and min(backs, default=0) > 1
    )


def _cost(group: Group) -> int:
    return sum(loop_cost(each) for rule in group.rules for each in rule.productions)
