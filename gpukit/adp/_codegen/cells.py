"""Generates the code for one cell: the loops over its split points, and the choice among the candidates."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpukit.adp._check.rules import Production, Rule, Stencil
from gpukit.adp._codegen.kernel import SHORTEST, WIDTH, Kernel
from gpukit.adp._codegen.lower import Bindings
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import operation
from gpukit.adp._language.subwords import MAX_LENGTH, MEASURE_LIMIT, SIZE
from gpukit.adp._language.values import lookup
from gpukit.adp._passes.number_types import Integer, Linear, Number, choose
from gpukit.adp._passes.storage import SIZES
from gpukit.adp._passes.table_design import Design, Group

TERMS_PER_TEST = 32  # of an unrolled stencil, between two looks at the cell's size


@dataclass(frozen=True)
class CellStrategy:
    """How the cells of a diagonal are computed."""

    lanes: int = 1  # neighbouring cells at once, as a vector
    unroll: bool = False  # stencils become straight code, with their weights as constants
    share: tuple[Expr, Expr] = (ex.ZERO, ex.ONE)  # this thread's rank among those that divide a loop, and their number
    blank: tuple[str, ...] = ()  # rings that are cleared before each job
    go: Expr = ex.TRUE  # loops stop once this variable is false


def sized(size: Expr, low: int, high: float) -> Expr:
    return ex.within(low, size, min(high, 4 * MAX_LENGTH))


def narrowed(size: Expr, low: int, high: float) -> Expr:
    """A variable that has just been tested, with the range that it is now known to have."""
    return ex.var(size.data, max(size.low, low), min(size.high, high)) if size.op == "var" else size


def narrowed_cell(kernel: Kernel, cell: Bindings, sizes: Sequence[tuple[int, float]]) -> Bindings:
    place = zip(kernel.place(cell), sizes, strict=True)
    return kernel.cell([(start, narrowed(size, *limits)) for (start, size), limits in place])


def is_needed(kernel: Kernel, design: Design, cell: Bindings) -> Expr:
    tests = []
    for (start, size), limits, (left, right), length in zip(
        kernel.place(cell), design.sizes, design.anchors, kernel.lengths, strict=True
    ):
        tests.append(sized(size, *limits))
        if kernel.plan.windowed:
            tests += [ex.compare("le", SHORTEST, size)] * (left and right)
        else:
            tests += [ex.compare("eq", start, 0)] * left + [ex.compare("eq", start + size, length)] * right
    return ex.every(tests)


@contextlib.contextmanager
def sizings(
    kernel: Kernel, production: Production, cell: Bindings, strategy: CellStrategy, known: Sequence[Expr] = ()
) -> Iterator[Bindings]:
    """Emit loops over every way to size the parts that passes the guards, in the order that breaks ties."""
    code, tracks = kernel.code, range(len(production.parts))
    parts = {part.name: (track, part) for track in tracks for part in production.parts[track] if part.name}
    sizes = {name: ex.const(part.low) for name, (_, part) in parts.items() if part.low == part.high}
    pending = [guard for guard in production.guards if guard not in known]
    bindings, (rank, ranks) = dict(cell), strategy.share
    with contextlib.ExitStack() as scopes:

        def settle() -> None:
            bindings.update(sizes)
            for name, cut in production.positions({name: ex.var(name) for name in sizes}).items():
                bindings[name] = kernel.lower(cut, bindings)
            for guard in [guard for guard in pending if guard.free <= bindings.keys()]:
                pending.remove(guard)
                scopes.enter_context(code.when(kernel.lower(guard, bindings)))

        fits = (sized(cell[SIZE[track].data], production.low(track), production.high(track)) for track in tracks)
        mine = ex.TRUE if production.loops() else ex.compare("eq", rank, 0)
        scopes.enter_context(code.when(ex.every([*fits, mine])))
        settle()
        for name, longest_first in production.order:
            if name in sizes:
                continue
            track, part = parts[name]
            others = [other for other in production.parts[track] if other is not part]
            rest = cell[SIZE[track].data] - ex.total(sizes.get(other.name or "", other.low) for other in others)
            if spare := sum(other.high - other.low for other in others if other.name not in sizes):
                low = ex.const(part.low) if spare > MAX_LENGTH else ex.most(rest - spare, part.low)
                high = rest if part.high > MAX_LENGTH else ex.least(rest, part.high)
                step = scopes.enter_context(code.loop(name, low + rank, high + 1, ranks, strategy.go))
                sizes[name] = low + high - step if longest_first else step
                rank, ranks = ex.ZERO, ex.ONE
            else:
                sizes[name] = rest
            settle()
        yield bindings


def children(kernel: Kernel, production: Production, bindings: Bindings, lanes: int = 1) -> list[list[Expr]]:
    """The score of each read, by component."""
    diagonal = ex.total(size for _, size in kernel.place(bindings))
    found: list[list[Expr]] = []
    for read in production.reads:
        if read.table in kernel.registers and production.is_cell(read):
            found.append(kernel.registers[read.table])
            continue
        scores = kernel.read(read.table, kernel.locate(read.spans, bindings), diagonal, lanes)
        if read.rival:  # only the one that is picked is loaded
            picked, pairs = kernel.lower(read.when, bindings), zip(scores, found.pop(), strict=False)
            scores = [ex.node("branch", (picked, new, old), None, new.kind, new.low, new.high) for new, old in pairs]
        found.append(scores)
    return found


def weights_of(kernel: Kernel, weights: Sequence[Expr], bindings: Bindings) -> list[Expr]:
    return [kernel.lower(number.weight(w), bindings) for number, w in zip(kernel.numbers, weights, strict=True)]


def combine(kernel: Kernel, scores: list[list[Expr]], weights: list[Expr]) -> list[Expr]:
    return [
        functools.reduce(number.times, [*(score[at] for score in scores), weight])
        for at, (number, weight) in enumerate(zip(kernel.numbers, weights, strict=True))
    ]


def all_exist(kernel: Kernel, scores: list[list[Expr]]) -> Expr:
    return ex.every(kernel.numbers[0].exists(score[0]) for score in scores)


def components(kernel: Kernel, rule: Rule) -> tuple[Number, ...]:
    return kernel.numbers + (SIZES,) * (len(rule.productions[0].order) if rule.keeps_winner else 0)


def nothing(kernel: Kernel, rule: Rule, lanes: int = 1) -> list[Expr]:
    """The scores of a cell without a candidate."""
    blanks = [(ex.const(number.none), number.dtype) for number in components(kernel, rule)]
    if lanes == 1:
        return [blank for blank, _ in blanks]
    return [ex.node("splat", [blank], (dtype, lanes), blank.kind) for blank, dtype in blanks]


def accumulators(kernel: Kernel, rule: Rule, lanes: int = 1) -> list[Expr]:
    return [
        kernel.code.variable(f"best {rule.name}", blank, min(3 * number.low, 0), max(number.none, number.high))
        for blank, number in zip(nothing(kernel, rule, lanes), components(kernel, rule), strict=True)
    ]


def accumulate(
    kernel: Kernel, rule: Rule, cell: Bindings, best: list[Expr], strategy: CellStrategy, known: Sequence[Expr] = ()
) -> None:
    """Offer each candidate of the cell to the variables `best`."""
    for production in rule.productions:
        kernel.code.comment(f"{rule.name} <- {production.label}")
        if production.stencil:
            _stencil(kernel, production.reads[0].table, production.stencil, cell, best, strategy)
            continue
        with sizings(kernel, production, cell, strategy, known) as bindings:
            scores = children(kernel, production, bindings, strategy.lanes)
            winner = [bindings[name] for name, _ in production.order] if rule.keeps_winner else []
            # In a loop, a test that spares the look-ups of a weight pays for itself.
            costly = production.loops() and any(item.op == "letter" for item in ex.walk(*production.weights))
            _offer(kernel, best, scores, weights_of(kernel, production.weights, bindings), strategy, costly, winner)


def _offer(
    kernel: Kernel,
    best: list[Expr],
    scores: list[list[Expr]],
    weights: list[Expr],
    strategy: CellStrategy,
    costly: bool = False,
    winner: Sequence[Expr] = (),
) -> None:
    code, numbers = kernel.code, kernel.numbers
    candidate, tame = combine(kernel, scores, weights), numbers[0].tame(weights[0])
    if strategy.lanes > 1 or (tame is ex.TRUE and len(best) == 1 and len(scores) <= 2 and not costly):
        kernel.flag(ex.negate(tame))
        code.assign(best[0], numbers[0].plus(best[0], candidate[0]))
        return
    with code.when(all_exist(kernel, scores)):
        for at, number in enumerate(numbers):
            candidate[at], trouble = number.check(candidate[at])
            kernel.flag(trouble)
        candidate = [code.let("candidate", value) for value in candidate]
        chosen = choose(numbers, best[: len(numbers)], candidate)
        if winner:
            wins = ex.some(ex.node("ne", pair, None, "bool") for pair in zip(chosen, best, strict=False))
            chosen += [ex.select(wins, new, old) for new, old in zip(winner, best[len(numbers) :], strict=True)]
        update(kernel, best, chosen)


def update(kernel: Kernel, variables: list[Expr], values: list[Expr]) -> None:
    """Assign all at once."""
    values = [kernel.code.let("chosen", value) for value in values] if len(values) > 1 else values
    for variable, value in zip(variables, values, strict=True):
        kernel.code.assign(variable, value)


def _stencil(
    kernel: Kernel, table: str, stencil: Stencil, cell: Bindings, best: list[Expr], strategy: CellStrategy
) -> None:
    ((start, size),), (low, high), number = kernel.place(cell), stencil.sizes, kernel.numbers[0]
    tame = number.tame(lookup(stencil.weights[0], ex.ZERO)) is ex.TRUE
    if strategy.unroll and tame and len(best) == 1 and isinstance(number, Integer | Linear):
        _unrolled(kernel, table, stencil, cell, best[0], table in strategy.blank)
        return
    reached = functools.partial(shapes_below, kernel, stencil)
    first = ex.ZERO if high > MAX_LENGTH else reached(size - high)
    with kernel.code.loop("shape", first + strategy.share[0], reached(size - low + 1), strategy.share[1]) as shape:
        left, back = (kernel.constants.load(column, [shape]) for column in (stencil.left, stencil.back))
        weights = weights_of(
            kernel, [lookup(column, ex.var("shape")) for column in stencil.weights], cell | {"shape": shape}
        )
        _offer(
            kernel, best, [kernel.read(table, [(start + left, size - back)], None, strategy.lanes)], weights, strategy
        )


def shapes_below(kernel: Kernel, stencil: Stencil, back: Expr) -> Expr:
    """How many of a stencil's shapes reach less far back."""
    return kernel.constants.load(stencil.reached, [ex.least(ex.most(back, 0), stencil.reached.values.size - 1)])


def _unrolled(kernel: Kernel, table: str, stencil: Stencil, cell: Bindings, best: Expr, blank: bool) -> None:
    """Unroll a stencil with few branches, as each stalls the loads after it. Missing rows must read as `blank`."""
    code, number, ((start, size),), (low, high) = kernel.code, kernel.numbers[0], kernel.place(cell), stencil.sizes
    region, (array,) = kernel.stored[table][0].region, kernel.stored[table][0].arrays
    runs: list[list[tuple[int, int, float]]] = []
    ends = (number.low, number.none) if isinstance(number, Integer) else (0, number.high)
    for row in stencil.rows():
        if not (blank and runs and len(runs[-1]) < TERMS_PER_TEST):
            runs.append([])
        runs[-1] += row
    for run in runs:
        with code.when(sized(size - run[0][0], low, high)):
            places = ((region.index([(start, size - back)], size) + left, weight) for back, left, weight in run)
            terms = [best, *(number.times(array.load(at, *ends), ex.const(w)) for at, w in places)]
            if isinstance(number, Integer):  # a sum of floats must keep its order
                terms = [functools.reduce(number.plus, terms[half::2]) for half in (0, 1)]
            code.assign(best, functools.reduce(number.plus, terms))


def settle(kernel: Kernel, best: list[Expr], count: Expr | None = None) -> list[Expr]:
    """Turn the best candidate into the value that is stored. Of a vector, only the first `count` lanes are cells."""
    settled = list(best)
    for at, number in enumerate(kernel.numbers):
        settled[at], trouble = number.settle(best[at])
        if count is not None and trouble is not ex.FALSE:
            trouble = ex.node("any_of_first", (trouble, count), None, "bool")
        kernel.flag(trouble)
    return [kernel.code.let("score", value) for value in settled]


def fill_rule(kernel: Kernel, rule: Rule, cell: Bindings, strategy: CellStrategy, known: Sequence[Expr] = ()) -> None:
    best = accumulators(kernel, rule)
    accumulate(kernel, rule, cell, best, strategy, known)
    if strategy.share[1] is not ex.ONE:  # the threads of one warp
        kernel.code.assign(best[0], operation("warp_minimum", best[0], low=best[0].low, high=best[0].high))
    scores = settle(kernel, best)
    kernel.write(rule.name, kernel.place(cell), scores)
    for register, score in zip(kernel.registers.get(rule.name, []), scores, strict=False):
        kernel.code.assign(register, score)


def fill_group(kernel: Kernel, group: Group, cell: Bindings, strategy: CellStrategy) -> None:
    with kernel.code.when(is_needed(kernel, group.design, cell)):
        cell = narrowed_cell(kernel, cell, group.design.sizes)
        guard = kernel.lower(group.guard, cell)
        with kernel.code.when(guard):
            for rule in group.rules:
                fill_rule(kernel, rule, cell, strategy, ex.conjuncts(group.guard))
        if guard is not ex.TRUE:
            with kernel.code.when(ex.TRUE) if guard is ex.FALSE else kernel.code.otherwise():
                for rule in group.rules:
                    kernel.write(rule.name, kernel.place(cell), nothing(kernel, rule))


def fill_measures(kernel: Kernel, cell: Bindings) -> None:
    for measure, body in kernel.plan.rules.measures.items():
        kernel.code.comment(f"measure {measure.name}")
        with kernel.code.when(sized(cell[SIZE[0].data], *kernel.stored[measure][0].region.design.sizes[0])):
            value = kernel.code.let("measured", kernel.lower(body, cell))
            kernel.flag(ex.negate(ex.within(-MEASURE_LIMIT, value, MEASURE_LIMIT)))
            kernel.write(measure, kernel.place(cell), [ex.most(ex.least(value, MEASURE_LIMIT), -MEASURE_LIMIT)])


def report(kernel: Kernel, cell: Bindings) -> None:
    """Write out the axiom's score: that of the whole input, or for each start the best over the window sizes."""
    code, plan, place = kernel.code, kernel.plan, kernel.place(cell)
    whole = Design(plan.designs[plan.rules.axiom].sizes, ((True, True),) * plan.rules.tracks, 0)
    with code.when(is_needed(kernel, whole, cell)):
        scores = kernel.registers.get(plan.rules.axiom) or kernel.read(plan.rules.axiom, place)
        index, wanted = kernel.job, ex.TRUE
        if plan.windowed:
            index, wanted = kernel.job * WIDTH + place[0][0], ex.compare("lt", place[0][0], kernel.windows)
        with code.when(wanted):
            first = ex.compare("eq", place[0][1], SHORTEST) if plan.windowed else ex.TRUE
            number = kernel.numbers[0]
            better = ex.node("lt", (scores[0], kernel.scores[0].load(index, number.low, number.none)), None, "bool")
            with code.when(ex.some([first, better])):
                for array, score in zip(kernel.scores, scores, strict=False):
                    code.store(array, index, score)
                if plan.windowed:
                    with code.when(ex.negate(first)):
                        code.store(kernel.best_sizes, index, place[0][1] - SHORTEST)


@contextlib.contextmanager
def diagonal_cells(kernel: Kernel, diagonal: Expr, rank: Expr = ex.ZERO, ranks: Expr = ex.ONE) -> Iterator[Bindings]:
    """Emit loops over the cells whose sizes add up to `diagonal`. `ranks` threads divide the outer loop."""
    code, lengths = kernel.code, kernel.lengths
    with contextlib.ExitStack() as scopes:
        sizes = [diagonal]
        if len(lengths) > 1:
            first, last = ex.most(diagonal - lengths[1], 0), ex.least(diagonal, lengths[0])
            size = scopes.enter_context(code.loop("d", first + rank, last + 1, ranks))
            sizes, rank, ranks = [size, diagonal - size], ex.ZERO, ex.ONE
        place = []
        for size, length, (left, right) in zip(sizes, lengths, kernel.plan.anchors(), strict=True):
            if left or right:
                scopes.enter_context(code.when(ex.compare("eq", rank, 0)))
                place.append((ex.ZERO if left else length - size, size))
            else:
                place.append((scopes.enter_context(code.loop("i", rank, length - size + 1, ranks)), size))
        yield kernel.cell(place)


def last_diagonal(kernel: Kernel) -> Expr:
    return ex.least(ex.total(kernel.lengths), kernel.scalars["band"])
