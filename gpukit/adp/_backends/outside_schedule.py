"""How a block divides the outside pass among its warps.

As in the fill, further crews work a diagonal ahead, on the loops that read only finished cells. A sum must keep its
order, so a crew takes only the uses that come first in it, and the first crew adds the rest.
"""

import itertools
from dataclasses import replace

from gpukit.adp._backends.thread_group import THREAD, Crews, ThreadGroup, balanced, loop_cost
from gpukit.adp._codegen.cells import diagonal_cells
from gpukit.adp._codegen.lower import Bindings
from gpukit.adp._codegen.outside import OutsidePass
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._passes.outside import Outside, OutsideTable


class OutsideSchedule:
    def __init__(self, outside: Outside, thread_group: ThreadGroup) -> None:
        self.thread_group = thread_group
        divided = thread_group.rows > 1 and not any(table.placed for table in outside.tables)
        self.early = {table.name: uses for table in outside.tables if divided and (uses := _early_uses(table))}
        tables = [
            replace(table, design=replace(table.design, back=table.design.back + (table.name in self.early)))
            for table in outside.tables
        ]
        self.outside = replace(outside, tables=tables)
        self.level = [table for table in tables if not self._is_whole(table)]
        self.ahead = balanced(
            [table for table in tables if table.name in self.early], self._cost, thread_group.rows - 1
        )
        self.threads = thread_group.threads * (1 + len(self.ahead))

    def fill(self, outside: OutsidePass) -> None:
        kernel, code, ranks = outside.kernel, outside.code, ex.const(self.thread_group.threads)
        if not self.ahead:
            share = (ex.ZERO, ex.ONE) if self.thread_group.kind == "thread" else (THREAD, ranks)
            with outside.diagonals(*share) as diagonal, diagonal_cells(kernel, diagonal, *share) as cell:
                outside.fill_cell(self.level, cell)
            return
        outside.begin(THREAD, ex.const(self.threads))
        code.barrier()
        crews = Crews(code, self.threads)
        with crews.take(self.thread_group.threads) as rank:
            code.meeting()  # lets the others get ahead
            with outside.descending() as diagonal:
                with diagonal_cells(kernel, diagonal, rank, ranks) as cell:
                    outside.fill_cell(self.level, cell, self.early)
                code.meeting()
        for tables in self.ahead:
            with crews.take(self.thread_group.threads) as rank:
                with outside.descending() as diagonal:
                    self._fill_ahead(outside, tables, diagonal, rank)
                    code.meeting()
                code.meeting()

    def _fill_ahead(self, outside: OutsidePass, tables: list[OutsideTable], diagonal: Expr, rank: Expr) -> None:
        """A table with one cell on a diagonal goes to the last thread, whose warp has the fewest others."""
        kernel, threads = outside.kernel, self.thread_group.threads

        def fill(table: OutsideTable, cell: Bindings) -> None:
            if self._is_whole(table):
                outside.fill_cell([table], cell)
            else:
                outside.start_cell(table, cell, self.early[table.name])

        anchored = [table for table in tables if any(table.design.anchors[0])]
        with diagonal_cells(kernel, diagonal, rank, ex.const(threads)) as cell:
            for table in (table for table in tables if table not in anchored):
                fill(table, cell)
        for table in anchored:
            with kernel.code.when(ex.compare("eq", rank, threads - 1)):
                start = ex.ZERO if table.design.anchors[0][0] else kernel.lengths[0] - diagonal
                fill(table, kernel.cell([(start, diagonal)]))

    def _is_whole(self, table: OutsideTable) -> bool:
        """Whether all of it is filled ahead."""
        return self.early.get(table.name) == len(table.gathered)

    def _cost(self, table: OutsideTable) -> int:
        return sum(loop_cost(use.production) for use in table.gathered[: self.early[table.name]])


def _early_uses(table: OutsideTable) -> int:
    """How many of its first uses are worth adding a diagonal ahead. A table that is all ahead may read itself."""
    backs = [use.production.least_back(use.read) for use in table.gathered]
    whole = all(back > 1 or use.parent == table.name for back, use in zip(backs, table.gathered, strict=True))
    count = len(backs) if whole else len(list(itertools.takewhile(lambda back: back > 1, backs)))
    return count if table.guard is ex.TRUE and any(use.production.loops() for use in table.gathered[:count]) else 0
