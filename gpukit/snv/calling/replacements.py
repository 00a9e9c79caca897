"""Stretches whose bases differ so much that the mapper clips the reads on both sides, as at a short inversion.

    reference   GATTACAGGCTTAACCGGATAGCTCAGT
    reads       GATTACAGttgcatgcaatca
                          gcatgcaatcaGCTCAGT

Where the clipped bases of the two sides overlap, they spell what replaces the stretch. That is proposed as a deletion
and an insertion, and `spelling` may then find likelier variants for it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpukit.device.jit import jit
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s, Ragged, ranges
from gpukit.snv.calling.candidates import Candidates, searched
from gpukit.snv.calling.reads import LETTERS
from gpukit.snv.calling.regions import Differences, Pileup
from gpukit.snv.kernels.model import NO_BASE
from gpukit.snv.kernels.pileup import FARTHEST_SHIFT, SHIFT_BITS
from gpukit.snv.model.thresholds import LIMITS
from gpukit.snv.model.variants import LONGEST, OFFSET_SHIFT, Variants, deleted_by

_SHORTEST_CLIP = 8
_LEAST_SUPPORT = LIMITS.least_support
_FLANK = 24  # bases of the reference on each side, with which the clips are compared too
_MISMATCH = 3  # matches that it costs
_LEAST_WEIGHT = 20  # the sum of the qualities that spell a base
_VOTES = 2  # enough to be spelled anew, but fewer than those of a spelling that the mapper found
_FIRST_ROW = 1 << 31  # of the reads that are made up, beyond any that `spelling` makes up


class Replacement(NamedTuple):
    """Places count from the pile-up's origin."""

    start: int
    end: int
    new: Bases
    sides: tuple[Int64s, Int64s]  # the reads that are clipped at its start, and at its end


class _Clips(NamedTuple):
    """Site s has the reads `rows[firsts[s] : firsts[s] + counts[s]]`."""

    rows: Int64s
    places: Int64s
    firsts: Int64s
    counts: Int64s

    @classmethod
    def of(cls, rows: Int64s, places: Int64s) -> "_Clips":
        """Only sites of enough reads."""
        order = np.argsort(places, kind="stable")
        sites = np.empty((3, len(rows)), np.int64)
        return cls(rows[order], *sites[:, : _find_sites(places[order], sites)])

    def at(self, site: int) -> Int64s:
        return self.rows[self.firsts[site] :][: self.counts[site]]


def find_replacements(pileup: Pileup, least_fraction: float, min_size: int) -> Iterator[Replacement]:
    """Those whose old and new bases are both fewer than `min_size`."""
    table, longest = pileup.reads.table, min(min_size - 1, LIMITS.longest_replacement)
    clipped = np.empty((2, 2, len(table)), np.int64)
    before, behind = (
        _Clips.of(*own[:, :count]) for own, count in zip(clipped, _list_clips(table, clipped), strict=True)
    )
    firsts, afters = (behind.places.searchsorted(before.places + size, "right") for size in (0, longest))
    if np.array_equal(firsts, afters):
        return
    lefts, rights = np.repeat(np.arange(len(firsts)), afters - firsts), ranges(firsts, afters)
    starts, ends = before.places[lefts] - pileup.origin, behind.places[rights] - pileup.origin
    least = LIMITS.clipped_share * least_fraction * pileup.spanning(starts - 1, starts)
    low, high = searched(pileup)
    is_common = (np.minimum(before.counts[lefts], behind.counts[rights]) >= least) & (starts >= low) & (ends < high)
    for left, right, start, end in np.c_[lefts, rights, starts, ends][is_common].tolist():
        if found := _bridge(pileup, start, end, (before.at(left), behind.at(right)), longest):
            yield found


def proposed(
    pileup: Pileup, found: Differences, candidates: Candidates, replacements: list[Replacement]
) -> tuple[Differences, Candidates]:
    """Each is entered as reads, which also have the variants that the clipped ones show beside it."""
    parts, keys, inserted, row = [found], [], [], _FIRST_ROW
    for start, end, new, sides in replacements:
        shift = 0
        while shift < FARTHEST_SHIFT and pileup.reference[start - shift - 1] == pileup.reference[end - shift - 1]:
            shift += 1
        changes = Variants.of([(start - shift, end - start, b""), (end, 0, LETTERS[new].tobytes())])
        keys.append(own := (changes.keys << SHIFT_BITS) + [shift, 0])
        inserted += [b"", new.tobytes()]
        shown = np.concatenate([own, *(_beside(found, rows, start, end) for rows in sides)])
        rows = np.repeat(np.arange(row, row := row + _VOTES), len(shown))
        parts.append(Differences(np.tile(shown, _VOTES), np.zeros_like(rows), rows))
    all_found = Differences(*map(np.concatenate, zip(*parts, strict=True)))
    return all_found, candidates.including(np.concatenate(keys), Ragged.of(inserted))


def _beside(found: Differences, rows: Int64s, start: int, end: int) -> Int64s:
    """What most of these reads show outside [start, end)."""
    own = found.keys[ranges(found.rows.searchsorted(rows), found.rows.searchsorted(rows, "right"))]
    keys, counts = np.unique(own, return_counts=True)
    places = (keys >> SHIFT_BITS + OFFSET_SHIFT) + (keys & FARTHEST_SHIFT)
    is_outside = (places + deleted_by(keys >> SHIFT_BITS) < start) | (places > end)
    return np.asarray(keys[is_outside & (2 * counts > len(rows))])


def _bridge(pileup: Pileup, start: int, end: int, sides: tuple[Int64s, Int64s], longest: int) -> Replacement | None:
    reference, room = pileup.reference, longest + _FLANK
    before, behind = (pileup.reads.table[rows] for rows in sides)
    ahead = _weights(pileup, before["calls"] + before["length"] - before["right_clip"], before["right_clip"], 1, room)
    back = _weights(pileup, behind["calls"] + behind["left_clip"] - 1, behind["left_clip"], -1, room)[::-1]
    left = np.concatenate([reference[start - _FLANK : start], _consensus(ahead)])
    right = np.concatenate([_consensus(back), reference[end : end + _FLANK]])
    # Each side's bases, for each number of new ones, from a flank before these to a flank behind.
    sizes, steps = np.arange(1, longest + 1)[:, None], np.arange(len(left))
    others = np.append(right, NO_BASE)[np.minimum(steps + longest - sizes, len(right))]
    is_known = (left != NO_BASE) & (others != NO_BASE)
    scores = (is_known * np.where(left == others, 1, -_MISMATCH)).sum(axis=1)
    size = int(scores.argmax()) + 1
    new = _consensus(ahead[:size] + back[-size:])
    if scores.max() < LIMITS.replacement_overlap or NO_BASE in new or NO_BASE in reference[start - 1 : end + 1]:
        return None
    while len(new) and start < end and new[-1] == reference[end - 1]:
        new, end = new[:-1], end - 1
    return Replacement(start, end, new, sides) if len(new) and start < end else None


def _weights(pileup: Pileup, firsts: Int64s, lengths: Int64s, step: int, room: int) -> Int64s:
    """For each distance from the aligned part and each base, the sum of its qualities in the clips."""
    lengths = np.minimum(lengths, room).astype(np.int64)
    distances = ranges(np.zeros_like(lengths), lengths)
    calls = pileup.reads.calls[np.repeat(firsts, lengths) + step * distances]
    return np.bincount(4 * distances + (calls & 3), calls >> 2, 4 * room).astype(np.int64).reshape(-1, 4)


def _consensus(weights: Int64s) -> Bases:
    is_clear = 2 * weights.max(axis=1) - weights.sum(axis=1) >= _LEAST_WEIGHT
    return np.where(is_clear, weights.argmax(axis=1), NO_BASE).astype(np.uint8)


@jit
def _list_clips(table: Any, clipped: Int64s) -> tuple[int, int]:
    """The rows and places of those at the reads' ends, then of those at their starts; and how many each are."""
    ends = starts = 0
    for row in range(len(table)):
        if _SHORTEST_CLIP <= table[row].right_clip < LONGEST:
            clipped[0, 0, ends], clipped[0, 1, ends], ends = row, table[row].end, ends + 1
        if _SHORTEST_CLIP <= table[row].left_clip < LONGEST:
            clipped[1, 0, starts], clipped[1, 1, starts], starts = row, table[row].start, starts + 1
    return ends, starts


@jit
def _find_sites(places: Int64s, sites: Int64s) -> int:
    count = first = 0
    for after in range(1, len(places) + 1):
        if after == len(places) or places[after] != places[first]:
            sites[0, count], sites[1, count], sites[2, count] = places[first], first, after - first
            count, first = count + (after - first >= _LEAST_SUPPORT), after
    return count
