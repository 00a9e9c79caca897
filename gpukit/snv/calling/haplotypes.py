"""The haplotypes of each window: the reference, and the combinations of candidates that reads show."""

from typing import Any, NamedTuple

import numpy as np

from gpukit.device.jit import inline, jit
from gpukit.device.twin.bits import trailing_zeros
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s, Ragged
from gpukit.snv.calling.candidates import Changes
from gpukit.snv.calling.order import count_below, sort_pairs
from gpukit.snv.calling.regions import Differences
from gpukit.snv.kernels.model import HAPLOTYPE_MARGIN
from gpukit.snv.model.thresholds import LIMITS

_MOST_HAPLOTYPES = LIMITS.most_haplotypes
_MIX = 0x2545F4914F6CDD1D


class Layout(NamedTuple):
    """How the candidates lie in the windows."""

    borders: Int64s  # window w has the candidates [borders[w], borders[w + 1])
    windows: Int64s  # of each candidate
    bits: Int64s  # of each candidate, in a haplotype's mask
    order: Int64s  # bit b of window w stands for the candidate `order[borders[w] + b]`


class Combinations(NamedTuple):
    """Window w has the rows [borders[w], borders[w + 1])."""

    borders: Int64s
    masks: Int64s  # of candidates
    shown: Int64s  # by so many reads


def make_haplotypes(
    table: Any, layout: Layout, changes: Changes, found: Differences, reference: Bases, origin: int
) -> tuple[Int64s, Int64s, Ragged]:
    """Their masks, numbers of reads and bases. Each window in the table is told which are its own."""
    count = len(table)
    seen = Combinations(np.zeros(count + 2, np.int64), *np.empty((2, len(found.keys)), np.int64))
    _count_combinations(changes.keys, layout, found, np.empty_like(found.keys), seen)
    most = count * (1 + _MOST_HAPLOTYPES) + 2 * len(changes.keys)
    chosen = Combinations(np.empty(count + 1, np.int64), *np.empty((2, most), np.int64))
    room = _choose(table, layout, changes, seen, chosen)
    bases, (offsets, digests) = np.empty(room, np.uint8), np.empty((2, most + 1), np.int64)
    kept = _spell_all(table, layout, changes, chosen, reference, origin, Ragged(bases, offsets), digests)
    return chosen.masks[:kept], chosen.shown[:kept], Ragged(bases[: offsets[kept]], offsets[: kept + 1])


@jit
def _count_combinations(keys: Int64s, layout: Layout, found: Differences, matches: Int64s, seen: Combinations) -> None:
    """Those of a window are ranked, the most common first."""
    (borders, masks, shown), row = seen, 0
    for at in range(len(matches)):
        row, matches[at] = count_below(keys, found.keys[at], row), -1
        if row < len(keys) and keys[row] == found.keys[at]:
            matches[at] = row
            borders[layout.windows[row] + 2] += 1
    for window in range(2, len(borders)):
        borders[window] += borders[window - 1]
    reads = shown  # until their masks are counted
    for at in range(len(matches)):
        if matches[at] >= 0:
            window = layout.windows[matches[at]] + 1
            reads[borders[window]], masks[borders[window]] = found.rows[at], layout.bits[matches[at]]
            borders[window] += 1

    end = count = 0
    for window in range(len(borders) - 2):
        start, end, first = end, borders[window + 1], count
        sort_pairs(reads, masks, start, end)
        last = start - 1
        for at in range(start, end):
            if at > start and reads[at] == reads[at - 1]:
                masks[last] |= masks[at]
            else:
                last += 1
                masks[last] = masks[at]
        sort_pairs(masks, reads, start, last + 1)
        for at in range(start, last + 1):
            if count == first or masks[at] != masks[count - 1]:
                masks[count], shown[count], count = masks[at], 0, count + 1
            shown[count - 1] -= 1  # so that the most common sorts first
        sort_pairs(shown, masks, first, count)
        for at in range(first, count):
            shown[at] = -shown[at]
        borders[window + 1] = count


@jit
def _choose(table: Any, layout: Layout, changes: Changes, seen: Combinations, chosen: Combinations) -> int:
    """Returns the room that their bases need."""
    borders, masks, shown = chosen
    count = room = borders[0] = 0
    for window in range(len(table)):
        masks[count], shown[count], count, covered = 0, 0, count + 1, 0
        first, after = seen.borders[window], seen.borders[window + 1]
        for row in range(first, after):
            if row - first < _MOST_HAPLOTYPES or seen.masks[row] & ~covered:
                masks[count], shown[count], count = seen.masks[row], seen.shown[row], count + 1
            covered |= seen.masks[row]
        # A given variant that no read shows is tried alone, and on the most common haplotype.
        start, end = layout.borders[window], layout.borders[window + 1]
        for is_beside in range(2 if after > first else 1):
            for row in range(start, end):
                if not covered & layout.bits[row]:
                    masks[count] = layout.bits[row] | (seen.masks[first] if is_beside else 0)
                    shown[count], count = 0, count + 1
        borders[window + 1] = count
        longest = table[window].end - table[window].start + changes.offsets[end] - changes.offsets[start]
        room += (count - borders[window]) * (longest + 2 * HAPLOTYPE_MARGIN)
    return room


@inline
def _copy(source: Bases, start: int, end: int, target: Bases, at: int) -> int:
    for step in range(end - start):
        target[np.uint64(at + step)] = source[np.uint64(start + step)]  # unsigned, so that it is vectorised
    return at + end - start


@jit
def _spell_all(
    table: Any,
    layout: Layout,
    changes: Changes,
    chosen: Combinations,
    reference: Bases,
    origin: int,
    spelled: Ragged,
    digests: Int64s,
) -> int:
    """Those that stay move to the front of `chosen`, and are counted."""
    (borders, masks, shown), (bases, offsets) = chosen, spelled
    count = offsets[0] = 0
    for window in range(len(table)):
        first, given = count, 0
        for row in range(layout.borders[window], layout.borders[window + 1]):
            given |= layout.bits[row] * changes.is_given[row]
        for row in range(borders[window], borders[window + 1]):
            mask = rest = masks[row]
            place, at = table[window].start - origin - HAPLOTYPE_MARGIN, offsets[count]
            while rest:
                bit = trailing_zeros(rest)
                change, rest = layout.order[layout.borders[window] + bit], rest ^ 1 << bit
                if changes.places[change] < place:  # it overlaps the one before
                    mask ^= 1 << bit
                    continue
                at = _copy(reference, place, changes.places[change], bases, at)
                at = _copy(changes.inserted, changes.offsets[change], changes.offsets[change + 1], bases, at)
                place = changes.places[change] + changes.deleted[change]
            at = _copy(reference, place, max(table[window].end - origin + HAPLOTYPE_MARGIN, place), bases, at)
            digest = at - offsets[count]
            for step in range(offsets[count] + HAPLOTYPE_MARGIN, at - HAPLOTYPE_MARGIN):
                digest = (digest ^ digest >> 29 ^ bases[step]) * _MIX

            # Two ways to spell one sequence would share its reads. The more common stays, and answers for given ones.
            same, digests[count] = first, digest
            while digests[same] != digest:
                same += 1
            if same < count:
                masks[same] |= mask & given if masks[same] else 0
                shown[same] += shown[row]
            else:
                masks[count], shown[count], offsets[count + 1], count = mask, shown[row], at, count + 1
        table[window].first_haplotype, table[window].haplotypes = first, count - first
    return count
