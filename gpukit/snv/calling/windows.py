"""Windows of candidates that lie close together, and the reads that touch each.

A chain of close candidates is cut at its widest gaps until reads can span its pieces. First, it is cut once in each
fixed tile that it crosses. So a window depends only on candidates a few tiles away, wherever a region ends.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.device.twin.language import dtype_of
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s, Ragged
from gpukit.snv.calling.candidates import Candidates, Changes
from gpukit.snv.calling.haplotypes import Layout, make_haplotypes
from gpukit.snv.calling.order import count_below
from gpukit.snv.calling.regions import Differences, Pileup
from gpukit.snv.kernels.model import Window
from gpukit.snv.model.thresholds import LIMITS

MOST_CANDIDATES = 62  # of a window, since a haplotype has a bit for each
_TILE = 256
_LONGEST_FLANK = 80
_SNV_FLANK, _INDEL_FLANK, _FLANK_DIFFERENCES = LIMITS.snv_flank, LIMITS.indel_flank, LIMITS.flank_differences
_WIDEST = LIMITS.widest_window


class Windows(NamedTuple):
    table: NDArray[Any]  # of `Window`
    candidates: Int64s  # window w has the candidates [candidates[w], candidates[w + 1])
    changes: Changes
    bits: Int64s  # for each candidate, its bit in a haplotype
    inner: tuple[Int64s, Int64s]  # without flanks: each window's start, and the farthest end so far
    masks: Int64s  # the candidates on each haplotype
    shown: Int64s  # how many reads the mapper gave each haplotype
    haplotypes: Ragged


def make_windows(pileup: Pileup, found: Differences, candidates: Candidates) -> Windows:
    changes, size, origin = Changes.of(candidates, pileup.reference), len(candidates.keys), pileup.origin
    (lefts, rights, gaps), borders = np.empty((3, size), np.int64), np.empty(size + 1, np.int64)
    is_first = np.empty(size + 1, bool)
    _find_chains(changes, pileup.reference, lefts, rights, gaps, is_first)
    count = _cut(changes, origin, gaps, is_first, borders)
    layout = Layout(borders[: count + 1], *np.empty((3, size), np.int64))
    table, (starts, reach) = np.empty(count, dtype_of(Window)), np.empty((2, count), np.int64)
    _lay_out(changes, origin, lefts, rights, table, layout, starts, reach)
    haplotypes = make_haplotypes(table, layout, changes, found, pileup.reference, origin)
    return Windows(table, layout.borders, changes, layout.bits, (starts, reach), *haplotypes)


@inline
def _flank(reference: Bases, edge: int, step: int, size: int) -> int:
    """An indel's flank goes on through a neighbouring repeat, in which reads could follow the wrong diagonal."""
    length, differences = 0, 0
    while length < _LONGEST_FLANK and (length < _INDEL_FLANK or differences < _FLANK_DIFFERENCES):
        differences += int(reference[edge + length * step] != reference[edge + (length + size) * step])
        length += 1
    return length


@jit
def _find_chains(
    changes: Changes, reference: Bases, lefts: Int64s, rights: Int64s, gaps: Int64s, is_first: NDArray[np.bool_]
) -> None:
    """Each candidate's flanks, the gap before it, and whether no flank joins it to those before."""
    reach = flanked = 0
    for row, size in enumerate(changes.sizes):
        start, end = changes.starts[row], changes.ends[row]
        lefts[row] = start - (_flank(reference, start - 1, -1, size) if size else _SNV_FLANK)
        rights[row] = end + (_flank(reference, end, 1, size) if size else _SNV_FLANK)
        gaps[row], is_first[row] = start - reach, start >= flanked
        reach, flanked = max(reach, end), max(flanked, rights[row])
    for row in range(len(gaps) - 1, 0, -1):
        flanked = min(flanked, lefts[row])
        is_first[row] &= flanked >= changes.starts[row] - gaps[row]
    is_first[0] = is_first[-1] = True


@inline
def _widest(gaps: Int64s, first: int, after: int) -> int:
    for row in range(first + 1, after):
        if gaps[row] > gaps[first]:
            first = row
    return first


@inline
def _next_first(is_first: NDArray[np.bool_], row: int) -> int:
    row += 1
    while not is_first[row]:
        row += 1
    return row


@jit
def _cut(changes: Changes, origin: int, gaps: Int64s, is_first: NDArray[np.bool_], borders: Int64s) -> int:
    """Cuts the chains into windows, and counts these."""
    starts, after = changes.starts, 0
    while after < len(gaps):
        first, after = after, _next_first(is_first, after)
        in_tile = first
        for row in range(first + 1, after):
            if (starts[row] + origin) // _TILE > (starts[in_tile] + origin) // _TILE:
                if in_tile > first:
                    is_first[_widest(gaps, in_tile, row)] = True
                in_tile = row
    count = first = borders[0] = 0
    while first < len(gaps):
        after, end = _next_first(is_first, first), 0
        for row in range(first, after):
            end = max(end, changes.ends[row])
        widest = _widest(gaps, first + 1, after)
        # Candidates that overlap are parted only if there are too many.
        if after - first > MOST_CANDIDATES or (widest < after and gaps[widest] > 0 and end - starts[first] > _WIDEST):
            is_first[widest] = True
        else:
            count += 1
            borders[count] = first = after
    return count


@inline
def _rank(changes: Changes, row: int) -> int:
    """In the order in which a haplotype is spelled."""
    return int(2 * changes.places[row] + (changes.deleted[row] > 0))


@jit
def _lay_out(
    changes: Changes,
    origin: int,
    lefts: Int64s,
    rights: Int64s,
    table: Any,
    layout: Layout,
    starts: Int64s,
    reach: Int64s,
) -> None:
    before = 0
    for window in range(len(table)):
        first, after = layout.borders[window], layout.borders[window + 1]
        start, end, left, right, longest_insertion = changes.starts[first], 0, lefts[first], 0, 0
        for row in range(first, after):
            end, left, right = max(end, changes.ends[row]), min(left, lefts[row]), max(right, rights[row])
            longest_insertion = max(longest_insertion, 0 if changes.deleted[row] else changes.sizes[row])
            bit = 0
            for other in range(first, after):
                bit += _rank(changes, other) < _rank(changes, row) + (other < row)
            layout.windows[row], layout.bits[row], layout.order[first + bit] = window, 1 << bit, row
        # A flank stops short of the next window's candidates, which its haplotypes lack.
        left = max(left, min(before, start))
        right = min(right, max(changes.starts[after], end)) if after < len(lefts) else right
        before, own = max(before, end), table[window]
        own.start, own.end, own.longest_insertion = left + origin, right + origin, longest_insertion
        starts[window], reach[window] = start + origin, before + origin


class Touching(NamedTuple):
    """Window w is touched by the reads [offsets[w], offsets[w + 1]), if only with their clipped bases."""

    offsets: Int64s
    reads: NDArray[np.int32]


def touching_reads(pileup: Pileup, windows: Windows) -> Touching:
    table, offsets = pileup.reads.table, np.zeros(len(windows.table) + 2, np.int64)
    touched = np.empty((len(table), 3), np.int32)
    count = _find_touched(table, *windows.inner, touched, offsets)
    reads = np.empty(offsets[-1], np.int32)
    _list_touching(touched[:count], offsets, reads)
    return Touching(offsets[:-1], reads)


@jit
def _find_touched(table: Any, starts: Int64s, reach: Int64s, touched: NDArray[np.int32], offsets: Int64s) -> int:
    """Counts the reads that touch windows. Each gets a row of `touched`: itself and their range.

    `offsets[w + 1]` becomes the start of window w's reads.
    """
    count = first = after = 0
    for row in range(len(table)):
        first = count_below(reach, table[row].start - table[row].left_clip + 1, first)
        after = count_below(starts, table[row].end + table[row].right_clip, after)
        touched[count, 0], touched[count, 1], touched[count, 2] = row, first, after
        count += first < after
        for window in range(first, after):
            offsets[window + 2] += 1
    for window in range(2, len(offsets)):
        offsets[window] += offsets[window - 1]
    return count


@jit
def _list_touching(touched: NDArray[np.int32], offsets: Int64s, reads: NDArray[np.int32]) -> None:
    for row in range(len(touched)):
        for window in range(touched[row, 1], touched[row, 2]):
            reads[offsets[window + 1]] = touched[row, 0]
            offsets[window + 1] += 1
