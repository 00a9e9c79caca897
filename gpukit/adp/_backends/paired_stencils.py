"""Stencils of 16-bit minima on cards with DPX: two cells in each register, and no ring to look back into.

A thread has two neighbouring starts, and a register for each coming diagonal. It loads only the newest row of a table,
and offers it to all the diagonals that will read it. The first of them is then complete, and the others move up.
"""

import functools

from gpukit.adp._check.rules import Rule, Stencil
from gpukit.adp._codegen import cells
from gpukit.adp._codegen.kernel import Kernel, Stored
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import INT32, Array, operation
from gpukit.adp._passes.number_types import NARROW
from gpukit.adp._passes.table_design import Group, Plan

_LEAD = 2  # diagonals from the row that is loaded to the one that it completes
_WRAP = 2**15 - NARROW.none  # added in 16 bits, it makes a blank the lowest of all scores
_LOW_TWICE, _BOTH, _MIDDLE = 0x1010, 0x3210, 0x5432  # choices of four bytes from two words


def can_pair(plan: Plan, group: Group) -> bool:
    """Rows that do not exist yet must read as blank, and no weight may lower a blank: it then needs no test."""
    (rule,) = group.rules

    def is_free_ring(name: str) -> bool:
        return plan.designs[name].is_ring and plan.designs[name].anchors == ((False, False),)

    def fits(table: str, stencil: Stencil) -> bool:
        weights, whole = stencil.weights[0].values, stencil.sizes == (plan.designs[table].low, ex.INF)
        return is_free_ring(table) and whole and bool(0 <= weights.min() <= weights.max() <= NARROW.weight_limit)

    return (
        rule.name != plan.rules.axiom
        and is_free_ring(rule.name)
        and all(each.stencil and fits(each.reads[0].table, each.stencil) for each in rule.productions)
    )


def registers(group: Group) -> int:
    return int(max(each.back(each.reads[0]) for each in group.rules[0].productions)) - _LEAD + 1


class PairedStencils:
    """Declares the registers, which must outlive the loop over the diagonals."""

    def __init__(self, kernel: Kernel, groups: list[Group], rank: Expr) -> None:
        self.kernel, self.start = kernel, 2 * rank
        blank = _twice(NARROW.none)
        self.coming = [
            (group, [kernel.code.variable("coming", blank) for _ in range(registers(group))]) for group in groups
        ]
        self.worst = kernel.code.variable("worst", _twice(0))  # of the stored scores, plus _WRAP

    def advance(self, size: Expr) -> None:
        """Fill the diagonal of this size. A second cell beyond its end is nonsense, and is stored as the first."""
        kernel, code = self.kernel, self.kernel.code
        spare = code.let("spare", kernel.lengths[0] - size - self.start)
        with code.when(ex.compare("le", 0, spare)):
            halves = code.let("halves", ex.select(ex.compare("eq", spare, 0), _LOW_TWICE, _BOTH))
            for group, coming in self.coming:
                (rule,) = group.rules
                code.comment(f"{rule.name}, two cells at a time")
                self._offer(rule, coming, size - _LEAD)
                with code.when(cells.sized(size, *group.design.sizes[0])):
                    scores = code.let("scores", _word("__byte_perm", coming[0], 0, halves))
                    code.assign(self.worst, _word("add_max_x2", scores, _twice(_WRAP), self.worst))
                    for stored in kernel.stored[rule.name]:
                        code.store(self._row(stored, size), 0, scores)

    def flag_overflow(self) -> None:
        highest = _twice(NARROW.high + _WRAP)
        self.kernel.flag(ex.compare("ne", _word("add_max_x2", self.worst, 0, highest), highest))

    def _row(self, stored: Stored, size: Expr) -> Array:
        """From this thread's cells on, as words. A ring's pitch is even."""
        return self.kernel.code.view("row", stored.arrays[0], stored.region.index([(self.start, size)]), "i32")

    def _offer(self, rule: Rule, coming: list[Expr], loaded: Expr) -> None:
        code, moved = self.kernel.code, [*coming[1:], _twice(NARROW.none)]
        for production in rule.productions:
            assert production.stencil
            row = self._row(self.kernel.stored[production.reads[0].table][0], loaded)
            for back, left, weight in (shape for shapes in production.stencil.rows() for shape in shapes):
                scores = row.load(left // 2)
                if left % 2:
                    scores = _word("__byte_perm", scores, row.load(left // 2 + 1), _MIDDLE)
                moved[back - _LEAD] = _word("add_min_x2", scores, _twice(weight), moved[back - _LEAD])
        for register, value in zip(coming, moved, strict=True):
            code.assign(register, value)


def _twice(value: float) -> Expr:
    return ex.const(int(value) << 16 | int(value) & 0xFFFF)


_word = functools.partial(operation, low=-INT32, high=INT32)
