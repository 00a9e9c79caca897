"""Where each table lies: in a register, in shared memory, in a block's workspace, or among those kept for traceback.

A table has a row for each size (over both tracks), and in it an entry for each start. A row is thus one diagonal of the
usual matrix, and neighbouring lanes read neighbouring entries.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import ITEM_BYTES, operation, remainder, stride
from gpukit.adp._language.subwords import MAX_LENGTH, MEASURE_LIMIT, Measure
from gpukit.adp._passes.number_types import Number, Numbers
from gpukit.adp._passes.table_design import Design, Plan

# Of one launch: the longest input on each track, and the largest size of a cell.
LONGEST = (ex.var("longest", 0, MAX_LENGTH), ex.var("longest2", 0, MAX_LENGTH))
BAND = ex.var("band", 0, 2 * MAX_LENGTH)
OVERRUN = 32  # entries that a vector may touch past the end of a row
SIZES = Number("i32", 0, -MEASURE_LIMIT, MEASURE_LIMIT)  # of measures and winners

Key = str | Measure
Place = Sequence[tuple[Expr, Expr]]  # start and size, by track


@dataclass(frozen=True)
class Region:
    """One table in one memory, with an array for each component."""

    design: Design
    numbers: Numbers
    pitch: Expr  # entries in a row
    offsets: tuple[Expr, ...] = ()  # in bytes
    depth: int | None = None  # the rows of a ring
    folded: int | None = None  # it fills the free half of another triangle, which has this many rows

    def rows(self) -> Expr:
        if self.depth:
            return ex.const(self.depth)
        return ex.most(ex.least(BAND, min(self.design.high, BAND.high)) - self.design.low + 1, 1)

    def index(self, place: Place, diagonal: Expr | None = None) -> Expr:
        """`diagonal`, the size of the cell that is being computed, saves a ring a division for each row."""
        size = ex.total(size for _, size in place)
        column, extent = (place[0][1], LONGEST[0] + 1) if len(place) > 1 else (ex.ZERO, ex.ONE)
        for (start, _), anchors, longest in zip(place, self.design.anchors, LONGEST, strict=False):
            if not any(anchors):
                column, extent = column + stride(start, extent), stride(extent, longest + 1)
        if self.folded:
            # A product for each term, which the compiler turns into constant offsets as it unrolls a loop.
            (constant, terms), step = ex.terms(size), int(self.pitch.data) - 1
            steps = ex.linear((operation("mul", term, step, low=0, high=2**20), scale) for term, scale in terms)
            return (self.folded - 1) * self.pitch + 1 + column - steps - constant * step
        if not self.depth:
            return stride(size - self.design.low, self.pitch) + column
        if diagonal is None or (back := diagonal - size).op != "const" or self.depth & (self.depth - 1) == 0:
            return stride(remainder(size + self.depth, self.depth), self.pitch) + column
        slot = remainder(diagonal, self.depth)
        base = stride(slot, self.pitch) + column
        return ex.select(ex.compare("lt", slot, back), base + stride(self.depth, self.pitch), base) - stride(
            back, self.pitch
        )


@dataclass(frozen=True)
class Area:
    """The tables in one memory."""

    regions: dict[Key, Region]
    size: Expr  # in bytes


def tables(plan: Plan, numbers: Numbers) -> Iterator[tuple[Key, Design, Numbers]]:
    """What is tabulated: each measure and each rule, with the sizes of its winner's parts as further components."""
    longest = max(design.high for design in plan.designs.values())
    for measure in plan.rules.measures:
        yield measure, Design(((0, longest),), ((False, False),), math.inf), (SIZES,)
    for name, design in plan.designs.items():
        rule = plan.rules.rules[name]
        winners = (SIZES,) * len(rule.productions[0].order) if rule.keeps_winner else ()
        yield name, replace(design, anchors=((False, False),)) if plan.windowed else design, numbers + winners


def in_memory(
    wanted: Mapping[Key, tuple[Design, Numbers]],
    vectors: bool,
    capacity: int | None = None,
    margins: Mapping[Key, int] | None = None,
) -> Area:
    """Tables one after another. `capacity`, a bound on the inputs' length plus one, makes the pitch a constant.

    `margins` has, for some tables, a number of spare entries before each row.
    """
    regions, size = {}, ex.ZERO
    for key, (design, numbers) in wanted.items():
        depth = int(design.back) + 1 if design.is_ring else None
        if depth and vectors:
            depth = 1 << (depth - 1).bit_length()  # one `and` then finds a row
        margin = (margins or {}).get(key, 0)
        region = Region(design, numbers, _pitch(design, vectors, capacity) + margin, depth=depth)
        offsets = []
        for number in numbers:
            offsets.append(size + margin * ITEM_BYTES[number.dtype])
            size += _round_up((region.rows() * region.pitch + 2 * OVERRUN) * ITEM_BYTES[number.dtype], 64)
        regions[key] = replace(region, offsets=tuple(offsets))
    return Area(regions, size)


def in_shared(wanted: Mapping[Key, tuple[Design, Numbers]], capacity: int, budget: int, triangles: bool) -> Area:
    """As many of the tables as fit `budget` bytes, rings first; `triangles` lets in those that keep every size."""
    regions: dict[Key, Region] = {}
    size, half_empty = 0, dict[Numbers, Region]()
    for key, (design, numbers) in sorted(wanted.items(), key=lambda item: not item[1][0].is_ring):
        region = Region(design, numbers, _pitch(design, False, capacity))
        rows = design.back + 1 if design.is_ring else design.high - design.low + 1
        triangle = rows > capacity // 2 and not design.is_ring and region.pitch is not ex.ONE
        if rows > capacity and not triangles and not design.is_ring:
            continue
        if triangle and triangles and (host := half_empty.pop(numbers, None)):
            regions[key] = replace(region, offsets=host.offsets, folded=capacity)
            continue
        if design.is_ring:
            region = replace(region, depth=int(rows))
        elif triangles and (triangle or rows > capacity):
            region, rows = replace(region, design=replace(design, sizes=((0, design.high),))), capacity
        lengths = [-(-int(rows) * region.pitch.data * ITEM_BYTES[number.dtype] // 8) * 8 for number in numbers]
        if size + sum(lengths) + 8 * OVERRUN <= budget:
            offsets = tuple(ex.const(size + sum(lengths[:at])) for at in range(len(numbers)))
            regions[key], size = replace(region, offsets=offsets), size + sum(lengths)
            if triangle and triangles:
                half_empty[numbers] = regions[key]
    return Area(regions, ex.const(size + 8 * OVERRUN if regions else 0))


def _pitch(design: Design, vectors: bool, capacity: int | None) -> Expr:
    free = [longest + 1 for anchors, longest in zip(design.anchors, LONGEST, strict=False) if not any(anchors)]
    if len(design.anchors) > 1:
        return ex.product([LONGEST[0] + 1, *free])
    if not free:
        return ex.ONE
    # An odd number of 32-byte lines, so that a column does not crowd a few of the cache's sets.
    return ex.const(capacity + 2) if capacity else _round_up(free[0], OVERRUN) + (OVERRUN // 2 * 3 if vectors else 0)


def _round_up(value: Expr, unit: int) -> Expr:
    if value.op == "const":
        return ex.const(-(-value.data // unit) * unit)
    return operation("quotient", value + (unit - 1), unit, low=0, high=value.high / unit + 1) * unit
