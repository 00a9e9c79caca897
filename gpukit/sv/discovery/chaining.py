"""Explaining an assembled contig as a chain of pieces of the reference."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.genome.bases import COMPLEMENT, UNKNOWN, Bases
from gpukit.genome.kmers import MISMATCH
from gpukit.genome.ragged import Int64s
from gpukit.genome.reference import Reference
from gpukit.sv.model.junction import Breakend
from gpukit.sv.model.thresholds import LIMITS


class Piece(NamedTuple):
    """The bases [start, end) of an assembly. Its boundary q lies at `origin + strand * q` of the contig."""

    start: int
    end: int
    contig: int
    strand: int
    origin: int

    def entry(self, at: int | None = None) -> Breakend:
        return Breakend(self.contig, self.origin + self.strand * (self.start if at is None else at), -self.strand)

    def exit(self) -> Breakend:
        return Breakend(self.contig, self.origin + self.strand * self.end, self.strand)

    def flipped(self, length: int) -> "Piece":
        """The same piece of the assembly's reverse complement."""
        return Piece(
            length - self.end, length - self.start, self.contig, -self.strand, self.origin + self.strand * length
        )

    def is_near(self, contig: int, position: int, distance: int) -> bool:
        low, high = sorted((self.entry().position, self.exit().position))
        return self.contig == contig and low - distance <= position <= high + distance


class Pieces(NamedTuple):
    """The pieces that an assembly might be made of."""

    table: Int64s  # a `Piece` in each row
    scores: NDArray[np.int8]  # of each base of the assembly in each piece; 0 outside it
    is_flipped: bool = False  # whether the two are to be read as of the assembly's reverse complement

    def flipped(self) -> "Pieces":
        return Pieces(self.table, self.scores, not self.is_flipped)

    def scores_of(self, piece: Piece) -> NDArray[np.int8]:
        """Of a part of one of the pieces."""
        scores: NDArray[np.int8] = self.scores[_row_of(*self.stored(piece), self.table)]
        return (scores[::-1] if self.is_flipped else scores)[piece.start : piece.end]

    def rivals(self, piece: Piece, most: int) -> list[list[int]]:
        """The best other places for a piece's bases, if nearly as good: the score that each lacks, and its `Piece`."""
        rows = np.empty((len(self.table), 6), np.int64)
        count = _find_rivals(*self.stored(piece), *self, LIMITS.late_start, rows)
        return sorted(rows[:count].tolist())[:most]

    def stored(self, piece: Piece) -> Piece:
        return piece.flipped(self.scores.shape[1]) if self.is_flipped else piece


def as_table(matches: Int64s, length: int) -> Int64s:
    """Rows of a `Piece` and its score, from the `match_rows` of both strands of an assembly of this length."""
    table = np.empty_like(matches)
    _as_table(matches, length, table)
    return table


def best_chain(
    bases: bytes, table: Int64s, home: Breakend, reach: int, reference: Reference
) -> tuple[list[Piece], Pieces]:
    """The pieces, trimmed and in order, whose matches less the cost of the jumps between them are highest.

    They are chosen from the best rows of `table` within `reach` of `home`, and the best of the others.
    """
    best = np.empty((2, LIMITS.chained_matches + 1, 6), np.int64)
    near_count, far_count = _choose(table, home.contig, home.position, reach, best)
    table = np.concatenate([best[0, :near_count, :5], best[1, :far_count, :5]])
    pieces = Pieces(table, np.zeros((len(table), len(bases)), np.int8))
    if not len(table):
        return [], pieces
    _score(np.frombuffer(bytearray(bases), np.uint8), table, pieces.scores, reference.bases, reference.offsets)
    jumps, openings = np.empty((len(table), len(table))), np.zeros(len(table))
    _measure_jumps(table, 2 * len(reference.bases), jumps)
    jumps = LIMITS.jump_cost + LIMITS.distance_cost * np.log2(jumps)
    jumps[near_count:, :near_count] -= LIMITS.away_cost
    openings[near_count:] = LIMITS.away_cost
    steps = np.empty((len(bases), 3), np.int64)
    count = _find_chain(pieces.scores, table[:, 0].copy(), table[:, 1].copy(), openings, jumps, steps)
    chain = [Piece(start, end, *table[row, 2:].tolist()) for row, start, end in steps[:count][::-1].tolist()]
    return chain, pieces


@inline
def _put(table: Int64s, row: int, piece: tuple[int, int, int, int, int], flip: bool, length: int) -> None:
    start, end, contig, strand, origin = piece
    if flip:
        start, end, strand, origin = length - end, length - start, -strand, origin + strand * length
    table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4] = start, end, contig, strand, origin


@jit
def _as_table(matches: Int64s, length: int, table: Int64s) -> None:
    for row in range(len(matches)):
        piece = matches[row, 1], matches[row, 2], matches[row, 3], 1, matches[row, 4] - matches[row, 1]
        _put(table, row, piece, matches[row, 0] > 0, length)
        table[row, 5] = matches[row, 5]


@jit
def _measure_jumps(table: Int64s, elsewhere: int, jumps: NDArray[np.float64]) -> None:
    """One more than the distance from each piece to each other."""
    for one in range(len(table)):
        leaves = table[one, 4] + table[one, 3] * table[one, 1]
        for other in range(len(table)):
            distance = abs(leaves - table[other, 4] - table[other, 3] * table[other, 0])
            along = abs(table[one, 4] - table[other, 4]) if table[one, 3] == table[other, 3] else distance
            jumps[one, other] = 1 + (min(distance, along) if table[one, 2] == table[other, 2] else elsewhere)


@jit
def _row_of(start: int, end: int, contig: int, strand: int, origin: int, table: Int64s) -> int:
    for row in range(len(table)):
        on_diagonal = table[row, 2] == contig and table[row, 3] == strand and table[row, 4] == origin
        if on_diagonal and table[row, 0] <= start and table[row, 1] >= end:
            return row
    return 0


@jit
def _find_rivals(
    start: int,
    end: int,
    contig: int,
    strand: int,
    origin: int,
    table: Int64s,
    scores: NDArray[np.int8],
    flip: bool,
    late: int,
    rivals: Int64s,
) -> int:
    sums, count = np.zeros(len(table), np.int64), 0
    for row in range(len(table)):
        total = 0
        for at in range(max(start, table[row, 0]), min(end, table[row, 1])):
            total += scores[row, np.uint64(at)]
        sums[row] = total
    score = sums[_row_of(start, end, contig, strand, origin, table)]
    for row in range(len(table)):
        piece = table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4]
        in_time = piece[1] >= end - late if flip else piece[0] <= start + late
        is_other = piece[2] != contig or piece[3] != strand or piece[4] != origin
        if in_time and is_other and score - sums[row] <= min(0.2 * score + 5, score - 1):
            rivals[count, 0] = score - sums[row]
            _put(rivals[:, 1:], count, piece, flip, scores.shape[1])
            count += 1
    return count


@inline
def _compare(table: Int64s, row: int, best: Int64s, rank: int) -> int:
    """Negative if a row goes before one of the best: by a higher score, and then by its other columns."""
    difference = best[rank, 5] - table[row, 5]
    for column in range(5):
        difference = difference or table[row, column] - best[rank, column]
    return int(difference)


@jit
def _choose(table: Int64s, contig: int, position: int, reach: int, best: Int64s) -> tuple[int, int]:
    """Keeps the best different rows, in order: those near a place in `best[0]`, and the others in `best[1]`.

    Each has one spare row. Returns their numbers.
    """
    counts = np.zeros(2, np.int64)
    for row in range(len(table)):
        one, other = table[row, 4] + table[row, 3] * table[row, 0], table[row, 4] + table[row, 3] * table[row, 1]
        far = int(table[row, 2] != contig or not min(one, other) - reach <= position <= max(one, other) + reach)
        if counts[far] == best.shape[1] - 1 and table[row, 5] < best[far, counts[far] - 1, 5]:
            continue
        own, rank = best[far], counts[far]
        while rank and _compare(table, row, own, rank - 1) < 0:
            rank -= 1
        if rank and _compare(table, row, own, rank - 1) == 0:
            continue
        for later in range(counts[far], rank - 1, -1):
            for column in range(6):
                own[later, column] = own[later - 1, column] if later > rank else table[row, column]
        counts[far] = min(counts[far] + 1, len(own) - 1)
    return counts[0], counts[1]


@jit
def _score(bases: Bases, table: Int64s, scores: NDArray[np.int8], genome: Bases, offsets: Int64s) -> None:
    for row in range(len(table)):
        strand, origin = table[row, 3], offsets[table[row, 2]] + table[row, 4]
        for at in range(table[row, 0], table[row, 1]):
            ours, theirs = bases[np.uint64(at)], genome[np.uint64(origin + at if strand > 0 else origin - at - 1)]
            same = ours == (theirs if strand > 0 else COMPLEMENT[theirs])
            scores[row, np.uint64(at)] = (same * (1 + MISMATCH) - MISMATCH) * (ours != UNKNOWN)


@jit
def _find_chain(
    scores: NDArray[np.int8],
    starts: Int64s,
    ends: Int64s,
    openings: NDArray[np.float64],
    jumps: NDArray[np.float64],
    steps: Int64s,
) -> int:
    """Viterbi, in which bases between pieces cost nothing. Fills `steps` with piece, start and end, the last first."""
    count, length = scores.shape
    running, closed = np.zeros(count), np.full(count, -np.inf)  # the best chain that is in a piece here, or has left it
    closed_at, entered = np.zeros(count, np.int64), np.zeros(count, np.int64)
    # A way into a piece is: where it was entered, from which piece, where that was left, and the way into that.
    ways, closed_way, way_count = np.empty((count * length, 4), np.int32), np.zeros(count, np.int64), 0
    into, cheapest = np.empty((count, count)), np.full(count, np.inf)  # jump into each piece from another
    for other in range(count):
        for piece in range(count):
            into[piece, other] = jumps[other, piece]
            cheapest[piece] = min(cheapest[piece], np.inf if other == piece else jumps[other, piece])
    active, active_count, change = np.empty(count, np.uint64), 0, 0
    leader, lead, second = np.uint64(0), -np.inf, -np.inf
    for at in range(length):
        if at == change:
            active_count, change = 0, length
            for piece in range(count):
                active[active_count] = piece
                active_count += starts[piece] <= at < ends[piece]
                change = min(
                    change, starts[piece] if at < starts[piece] else ends[piece] if at < ends[piece] else length
                )
        for index in range(active_count):
            own = active[index]
            staying = running[own] if at > starts[own] else -np.inf
            by_leader = lead - jumps[leader, own]
            rest = max(second - cheapest[own], closed[own] - into[own, own] if own != leader else -np.inf)
            if max(-openings[own], by_leader, rest) > staying:
                best, before = (by_leader, np.int64(leader)) if by_leader > -openings[own] else (-openings[own], -1)
                # Mostly one chain is so far ahead that no other can be the best way in.
                if rest >= best and rest > staying:
                    beaten = 0
                    for other in range(count):  # this runs on vectors, unlike the search for the best
                        beaten += closed[other] - into[own, other] > staying
                    best, before = -openings[own], -1
                    for other in range(count if beaten else 0):
                        if closed[other] - into[own, other] > best:
                            best, before = closed[other] - into[own, other], other
                if best > staying:
                    ways[way_count, 0], ways[way_count, 1] = at, before
                    ways[way_count, 2], ways[way_count, 3] = closed_at[before], closed_way[before]
                    staying, entered[own], way_count = best, way_count, way_count + 1
            running[own] = staying + scores[own, at]
        for index in range(active_count):
            own = active[index]
            score = running[own]
            if score > closed[own]:
                closed[own], closed_at[own], closed_way[own] = score, at + 1, entered[own]
                if own == leader:
                    lead = score
                elif score > second:
                    leader, lead, second = (own, score, lead) if score > lead else (leader, lead, score)
    piece = 0
    for other in range(count):
        piece = other if closed[other] > closed[piece] else piece
    end, way, found = closed_at[piece], closed_way[piece], 0
    while piece >= 0:
        steps[found, 0], steps[found, 1], steps[found, 2] = piece, ways[way, 0], end
        piece, end, way, found = ways[way, 1], ways[way, 2], ways[way, 3], found + 1
    return found
