"""Generates the outside pass for one cell, or for a vector of neighbours. `_passes/outside.py` has the method."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpukit.adp._check.rules import Part, Stencil
from gpukit.adp._codegen import cells
from gpukit.adp._codegen.kernel import Kernel
from gpukit.adp._codegen.lower import Bindings
from gpukit.adp._ir import exp_log
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import operation, stride
from gpukit.adp._language.subwords import MAX_LENGTH
from gpukit.adp._language.values import lookup
from gpukit.adp._passes.number_types import Linear, Numbers, Sum
from gpukit.adp._passes.outside import Outside, OutsideTable, Use, outside_key
from gpukit.adp._passes.storage import Area, Key, Place, in_memory
from gpukit.adp._passes.table_design import Design


def _margins(outside: Outside, numbers: Numbers) -> dict[Key, int]:
    """For each ring that a stencil can be unrolled over: how far before a row's start it reads."""
    if not isinstance(numbers[0], Linear):
        return {}
    rings = {
        table.name
        for table in outside.tables
        if table.design.is_ring and table.design.anchors == ((False, False),) and not table.placed
    }
    margins: dict[Key, int] = {}
    for use in (use for table in outside.tables for use in table.gathered if use.parent in rings):
        if stencil := use.production.stencil:
            key = outside_key(use.parent)
            margins[key] = max(margins.get(key, 0), int(stencil.left.values.max()))
    return margins


def outside_areas(outside: Outside, numbers: Numbers, vectors: bool, capacity: int | None = None) -> tuple[Area, Area]:
    """The rings that get a fixed size from `capacity`, which are none without it; and all other tables."""
    margins = _margins(outside, numbers)
    tables: dict[Key, tuple[Design, Numbers]] = {table.key: (table.design, numbers) for table in outside.tables}
    rings = {key: table for key, table in tables.items() if capacity and table[0].is_ring}
    rest = {key: table for key, table in tables.items() if key not in rings}
    return in_memory(rings, vectors, capacity, margins), in_memory(rest, vectors, margins=margins)


class OutsidePass:
    """Adds two parameters to a kernel: where each job's posteriors start, and the array of them, which holds zeros."""

    def __init__(self, kernel: Kernel, outside: Outside, vectors: bool) -> None:
        (number,) = kernel.numbers
        assert isinstance(number, Sum)
        self.kernel, self.code, self.outside, self.number = kernel, kernel.code, outside, number
        self._margins, self._vectors = _margins(outside, kernel.numbers), vectors
        self._starts, self._posteriors = self.code.array("firsts", "i64", True), self.code.array("posteriors", "f64")

    def begin(self, rank: Expr, ranks: Expr) -> None:
        """What a job needs before its first diagonal. The rings are cleared by `ranks` threads."""
        kernel, code = self.kernel, self.code
        self._seed = code.let("seed", self.number.inverse(kernel.scores[0].load(kernel.job, -ex.INF, ex.INF)))
        self._offsets, offset = {}, code.let("first", self._starts.load(kernel.job, 0, 2**40))
        for name in self.outside.wanted:
            self._offsets[name] = offset
            extents = self.outside.extents(name, kernel.lengths)
            offset = code.let("first", offset + functools.reduce(stride, extents, ex.ONE))
        for key, margin in self._margins.items():
            region, (array,) = kernel.stored[key][0].region, kernel.stored[key][0].arrays
            with code.loop("entry", rank - margin, stride(region.rows(), region.pitch) - margin, ranks) as entry:
                code.store(array, entry, self.number.none)

    @contextlib.contextmanager
    def descending(self) -> Iterator[Expr]:
        last = self.code.let("last", cells.last_diagonal(self.kernel))
        with self.code.loop("step", 0, last + 1) as step:
            yield self.code.let("d", operation("add", last, -step, low=0, high=last.high))

    @contextlib.contextmanager
    def diagonals(self, rank: Expr = ex.ZERO, ranks: Expr = ex.ONE) -> Iterator[Expr]:
        """Emit the loop over a job's diagonals, from the longest down. `ranks` threads of a block go through it."""
        kernel, code, last = self.kernel, self.code, cells.last_diagonal(self.kernel)
        self.begin(rank, ranks)
        barrier = code.barrier if ranks is not ex.ONE else lambda: None
        receivers = [table for table in self.outside.tables if table.placed]
        if receivers:
            with code.loop("d", 0, last + 1) as diagonal, cells.diagonal_cells(kernel, diagonal, rank, ranks) as cell:
                for table in receivers:
                    with code.when(cells.is_needed(kernel, table.design, cell)):
                        kernel.write(table.key, kernel.place(cell), [ex.const(self.number.none)])
        barrier()
        with self.descending() as diagonal:
            yield diagonal
            barrier()
            if receivers:
                with code.when(ex.compare("eq", rank, 0)), cells.diagonal_cells(kernel, diagonal) as cell:
                    for table in receivers:
                        self._hand_down(table, cell)
                barrier()

    def fill_cell(self, tables: Sequence[OutsideTable], cell: Bindings, added: Mapping[str, int] | None = None) -> None:
        """`added` has the tables that hold their first uses already, and how many."""
        for table in tables:
            done = (added or {}).get(table.name, 0)
            with self.code.when(cells.is_needed(self.kernel, table.design, cell)), self.code.apart():
                own = cells.narrowed_cell(self.kernel, cell, table.design.sizes)
                place, guard = self.kernel.place(own), self.kernel.lower(table.guard, own)
                if guard is not ex.TRUE:
                    self.kernel.write(table.key, place, [ex.const(self.number.none)])
                with self.code.when(guard):
                    self.finish(table, place, table.gathered[done:], resume=bool(table.placed or done))

    def start_cell(self, table: OutsideTable, cell: Bindings, uses: int) -> None:
        """Only the first uses, of a table without a guard."""
        with self.code.when(cells.is_needed(self.kernel, table.design, cell)):
            place = self.kernel.place(cells.narrowed_cell(self.kernel, cell, table.design.sizes))
            self.kernel.write(table.key, place, [self._gather(table.gathered[:uses], place, self.blank(1), 1)])

    def fill_vector(self, table: OutsideTable, place: Place, lanes: int) -> None:
        """Only the uniform uses."""
        self.kernel.write(table.key, place, [self._gather(table.uniform, place, self.blank(lanes), lanes)])

    def needs_finish(self, table: OutsideTable) -> bool:
        special = table.name in self.outside.wanted or table.name == self.kernel.plan.rules.axiom
        return special or bool(table.others or table.placed or not table.uniform)

    def finish(self, table: OutsideTable, place: Place, uses: Sequence[Use], resume: bool) -> None:
        """Add these uses, to what the table holds if `resume`, and write out the posterior."""
        kernel, number = self.kernel, self.number
        total = self._gather(uses, place, kernel.read(table.key, place)[0] if resume else self.blank(1), 1)
        if table.name == kernel.plan.rules.axiom:
            sizes = zip(place, kernel.lengths, strict=True)
            with self.code.when(ex.every(ex.compare("eq", size, length) for (_, size), length in sizes)):
                self.code.assign(total, self._seed)  # no rule can reach itself on the same cell
        kernel.write(table.key, place, [total])
        if anchors := self.outside.wanted.get(table.name):
            with self.code.when(cells.is_needed(kernel, Design(table.design.sizes, anchors, 0), kernel.cell(place))):
                (inside,) = kernel.read(table.name, place)
                share = ex.select(number.exists(inside), number.plain(number.times(total, inside)), 0.0)
                posterior, index = self.code.let("posterior", share), ex.ZERO
                kernel.flag(ex.negate(exp_log.below(posterior, math.inf)))
                for (start, size), length, sides in zip(place, kernel.lengths, anchors, strict=True):
                    for position, anchored in zip((start, start + size), sides, strict=True):
                        index = index if anchored else stride(index, length + 1) + position
                self.code.store(self._posteriors, self._offsets[table.name] + index, posterior)

    def blank(self, lanes: int) -> Expr:
        none = ex.const(self.number.none)
        return none if lanes == 1 else ex.node("splat", [none], (self.number.dtype, lanes), "float")

    def _gather(self, uses: Sequence[Use], place: Place, initial: Expr, lanes: int) -> Expr:
        total = self.code.variable("outside", initial, -ex.INF, ex.INF)
        for use in uses:
            self.code.comment(f"{use.read.table} in {use.parent} <- {use.production.label}")
            stencil = use.production.stencil
            if stencil and outside_key(use.parent) in self._margins:
                self._unrolled(use, stencil, place, total, lanes)
                continue
            with self._shapes(use, stencil, place, lanes) if stencil else self._sizings(use, place, lanes) as found:
                parent, weight = found
                term = self._term(use, parent, weight, lanes)
                if lanes > 1:  # the parents of some lanes lie beyond an end of the input
                    ((start, size),), (length,) = self.kernel.place(parent), self.kernel.lengths
                    starts = ex.node("ramp", [start], lanes, "int")
                    inside = ex.every([exp_log.below(-1, starts), exp_log.below(starts, length - size + 1)])
                    term = ex.select(inside, term, self.number.none)
                self.code.assign(total, self.number.plus(total, term))
        return total

    def _unrolled(self, use: Use, stencil: Stencil, place: Place, total: Expr, lanes: int) -> None:
        """A stencil as straight code. Parents beyond an end of the input need no test, since they read as zeros."""
        code, number, stored = self.code, self.number, self.kernel.stored[outside_key(use.parent)][0]
        ((start, size),), (length,), ((low, high),) = place, self.kernel.lengths, stored.region.design.sizes
        # On a GPU each test stalls the loads after it. Rows longer than the input are zeros too, and can share one.
        runs: list[list[list[tuple[int, int, float]]]] = []
        for row in stencil.rows():
            sharing = not self._vectors and high > MAX_LENGTH and runs and size.low + runs[-1][0][0][0] >= low
            if not (sharing and sum(map(len, runs[-1])) < cells.TERMS_PER_TEST):
                runs.append([])
            runs[-1].append(row)
        with code.when(cells.sized(size, *stencil.sizes)):
            for run in runs:
                shortest = size + run[0][0][0]
                with code.when(ex.every([cells.sized(shortest, low, high), ex.compare("le", shortest, length)])):
                    for row in run:
                        parents = code.view(
                            "parents", stored.arrays[0], stored.region.index([(start, size + row[0][0])])
                        )
                        terms = (
                            number.times(parents.load(-left, lanes=lanes), ex.const(weight)) for _, left, weight in row
                        )
                        code.assign(total, functools.reduce(number.plus, terms, total))

    def _term(self, use: Use, parent: Bindings, weight: Expr, lanes: int) -> Expr:
        kernel = self.kernel
        place = [(ex.most(start, -lanes) if lanes > 1 else start, size) for start, size in kernel.place(parent)]
        (outer,) = kernel.read(outside_key(use.parent), place, None, lanes)
        siblings = cells.children(kernel, replace(use.production, reads=use.siblings), parent, lanes)
        # In this order, what underflows is too small to matter: the inside pass has multiplied the rest.
        factors = [outer, *cells.weights_of(kernel, [weight], parent), *(score for (score,) in siblings)]
        return functools.reduce(self.number.times, factors)

    @contextlib.contextmanager
    def _sizings(self, use: Use, place: Place, lanes: int) -> Iterator[tuple[Bindings, Expr]]:
        """Emit loops over the sizes of the parts on both sides of the read. They give the parent's cell."""
        kernel, code, production = self.kernel, self.code, use.production
        design, parent = kernel.plan.designs[use.parent], list[tuple[Expr, Expr]]()
        sizes = {part.name: ex.const(part.low) for parts in production.parts for part in parts if part.name}
        with contextlib.ExitStack() as scopes:

            def margin(parts: Sequence[Part], room: Expr, is_filled: bool) -> Expr:
                taken, variable = ex.const(sum(part.low for part in parts)), [p for p in parts if p.low < p.high]
                for part in variable:
                    more, most = room - taken, int(min(part.high - part.low, 4 * MAX_LENGTH))
                    if is_filled and part is variable[-1]:
                        scopes.enter_context(code.when(ex.within(0, more, most)))
                    else:
                        more = scopes.enter_context(code.loop(str(part.name), 0, ex.least(more, most) + 1))
                    sizes[str(part.name)], taken = more + part.low, taken + more
                if not variable and (parts or is_filled or lanes > 1):  # a cell that exists has room for no parts
                    scopes.enter_context(code.when(ex.compare("eq" if is_filled else "le", taken, room)))
                return taken

            assert use.read.parts is not None
            for track, ((start, size), length) in enumerate(zip(place, kernel.lengths, strict=True)):
                own, (low, high) = production.parts[track][use.read.parts[track]], design.sizes[track]
                scopes.enter_context(code.when(cells.sized(size, own.low, own.high)))
                if own.name:
                    sizes[own.name] = cells.narrowed(size, own.low, own.high)
                longest = length if high > MAX_LENGTH else ex.least(length, int(high))
                rooms, margins = (start + (lanes - 1), length - start - size), list[Expr]()
                for parts, room, anchored in zip(
                    production.gaps(use.read, track), rooms, design.anchors[track], strict=True
                ):
                    if not anchored and (lanes > 1 or longest is not length):
                        room = ex.least(room, longest - size - ex.total(margins))
                    margins.append(margin(parts, room, anchored))
                parent.append((start - margins[0], size + ex.total(margins)))
                scopes.enter_context(code.when(cells.sized(parent[-1][1], low, high)))
            bindings = kernel.cell(parent) | sizes
            for name, cut in production.positions({name: ex.var(name) for name in sizes}).items():
                bindings[name] = kernel.lower(cut, bindings)
            for guard in production.guards:
                scopes.enter_context(code.when(kernel.lower(guard, bindings)))
            yield bindings, production.weights[0]

    @contextlib.contextmanager
    def _shapes(self, use: Use, stencil: Stencil, place: Place, lanes: int) -> Iterator[tuple[Bindings, Expr]]:
        kernel, code, design = self.kernel, self.code, self.kernel.plan.designs[use.parent]
        ((start, size),), (length,), ((low, high),) = place, kernel.lengths, design.sizes
        longest = length if high > MAX_LENGTH else ex.least(length, int(high))
        first, stop = (cells.shapes_below(kernel, stencil, back) for back in (low - size, longest - size + 1))
        with code.when(cells.sized(size, *stencil.sizes)), code.loop("shape", first, stop) as shape:
            left, back = (kernel.constants.load(column, [shape]) for column in (stencil.left, stencil.back))
            parent = kernel.cell([(start - left, size + back)]) | {"shape": shape}
            inside = ex.every(
                [ex.within(0, start - left, length - size - back), cells.is_needed(kernel, design, parent)]
            )
            with code.when(inside if lanes == 1 else ex.TRUE):
                yield parent, lookup(stencil.weights[0], ex.var("shape"))

    def _hand_down(self, table: OutsideTable, cell: Bindings) -> None:
        kernel, code = self.kernel, self.code
        for use in table.placed:
            with (
                code.when(cells.is_needed(kernel, kernel.plan.designs[use.parent], cell)),
                code.apart(),
                cells.sizings(kernel, use.production, cell, cells.CellStrategy()) as bindings,
                code.when(kernel.lower(use.read.when, bindings)),
            ):
                place, term = (
                    kernel.locate(use.read.spans, bindings),
                    self._term(use, bindings, use.production.weights[0], 1),
                )
                kernel.write(table.key, place, [self.number.plus(kernel.read(table.key, place)[0], term)])
