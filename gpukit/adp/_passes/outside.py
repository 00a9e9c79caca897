"""The design of the outside pass, which gives each cell the weight of all that can surround it in a candidate.

It is the inside pass transposed. A cell gathers from every cell that reads it: that cell's outside weight, times the
production's weight and the inside weights of its other reads. So each sum has one owner and one order, on any device.
The rules are those after `hoist`, whose uniform loops are uniform in this direction too.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.adp._check.rules import Production, Read, RuleSet
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._passes.hoist import is_uniform
from gpukit.adp._passes.table_design import Anchors, Design, Plan, anchors_of


@dataclass(frozen=True)
class Use:
    """One read of a table by a production of the rule `parent`."""

    parent: str
    production: Production
    read: Read
    siblings: tuple[Read, ...]

    @property
    def is_placed(self) -> bool:
        """A layout's arithmetic cannot be inverted, so the parent hands its weight down instead."""
        return self.read.parts is None and not self.production.stencil


@dataclass(frozen=True)
class OutsideTable:
    name: str  # of its rule
    design: Design
    uniform: tuple[Use, ...]  # the same for all cells of one size; they are added first
    others: tuple[Use, ...]
    placed: tuple[Use, ...]
    guard: Expr  # where it fails, the cell has no candidate and is skipped

    @property
    def key(self) -> str:
        return outside_key(self.name)

    @property
    def gathered(self) -> tuple[Use, ...]:
        """In the order in which they are added."""
        return self.uniform + self.others


@dataclass(frozen=True, eq=False)
class Outside:
    tables: list[OutsideTable]  # in the order in which a cell's are filled
    wanted: dict[str, Anchors]  # the rules whose posteriors are written out
    inside: set[str]  # the rules whose inside tables must be kept

    def extents(self, name: str, lengths: Iterable[Any]) -> list[Any]:
        """The shape of a rule's posteriors: an axis for each start and end that is not tied to an end of the input."""
        by_track = zip(lengths, self.wanted[name], strict=True)
        return [length + 1 for length, anchors in by_track for anchored in anchors if not anchored]

    def entries(self, lengths: NDArray[Any]) -> NDArray[np.float64]:
        """Of the posteriors of each input. `lengths` has a row for each."""
        columns = lengths.T.astype(float)
        return np.zeros(len(lengths)) + sum(math.prod(self.extents(name, columns)) for name in self.wanted)


def outside_key(name: str) -> str:
    return f"outside {name}"


def design_outside(plan: Plan, written: RuleSet, names: Iterable[str]) -> Outside:
    """`written` has the rules before any pass, which settle the shapes of the results."""
    anchors, uses = anchors_of(written), _uses(plan.rules)
    wanted = {name: anchors[name] for name in names}
    queue = [name for name in wanted if name in uses]
    needed = set(queue)
    for name in queue:
        queue += (parents := {use.parent for use in uses[name]} - needed)
        needed |= parents
    guards = {rule.name: group.guard for group in plan.groups for rule in group.rules}
    tables = [_table(plan, name, uses[name], guards[name]) for name in reversed(guards) if name in needed]
    siblings = {read.table for name in needed for use in uses[name] for read in use.siblings}
    return Outside(tables, wanted, siblings | wanted.keys())


def _uses(rules: RuleSet) -> dict[str, list[Use]]:
    uses: dict[str, list[Use]] = {name: [] for name in rules.rules}
    for name, rule in rules.rules.items():
        for production in rule.productions:
            slots = np.cumsum([not read.rival for read in production.reads]).tolist()  # rivals share one
            for read, own in zip(production.reads, slots, strict=True):
                siblings = tuple(other for other, slot in zip(production.reads, slots, strict=True) if slot != own)
                uses[read.table].append(Use(name, production, read, siblings))
    return uses


def _table(plan: Plan, name: str, uses: list[Use], guard: Expr) -> OutsideTable:
    placed = tuple(use for use in uses if use.is_placed)

    def in_vectors(use: Use) -> bool:
        free = all(plan.designs[rule].anchors == ((False, False),) for rule in (name, use.parent))
        return free and not placed and is_uniform(use.production)

    uniform = tuple(filter(in_vectors, uses))
    others = tuple(use for use in uses if not (use.is_placed or in_vectors(use)))
    backs = (each.back(read) for each in plan.rules.rules[name].productions for read in each.reads)
    design = replace(plan.designs[name], back=math.inf if placed else max(backs, default=0))
    return OutsideTable(name, design, uniform, others, placed, ex.TRUE if uniform or placed else guard)
