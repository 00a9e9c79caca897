"""The differences that enough reads show, and the variants that were asked for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s, Ragged, ranges
from gpukit.genome.slices import slices, take_many
from gpukit.snv.calling.order import count_below
from gpukit.snv.calling.reads import BASE_CODES, CONTIG_GAP, LETTERS
from gpukit.snv.calling.regions import MARGIN, Differences, Pileup
from gpukit.snv.kernels.pileup import FARTHEST_SHIFT, SHIFT_BITS
from gpukit.snv.model.thresholds import LIMITS
from gpukit.snv.model.variants import DIGEST_BITS, INSERTION, OFFSET_SHIFT, SNV, Variants, inserted_by

_ROOM = CONTIG_GAP - 256  # of the reference around a candidate, for its repeat, its flanks and its other spellings
_SHALLOW = 4  # reads; at this depth or less, one can show an SNV
_RARE_SPELLING = 4  # times rarer than a variant's most common one
_LONGEST_TRACT = 150  # bases beyond an indel; no short read spans more
_LONG_INDEL = LIMITS.long_indel


class Candidates(NamedTuple):
    """Variants as reads spell them, sorted by key. Places count from the pile-up's origin.

    One indel can be several candidates: beside an SNV in its repeat, it matters on which side the gap lies.
    """

    keys: Int64s  # as in `kernels.pileup`
    inserted: Ragged  # codes of the bases
    is_given: NDArray[np.bool_]

    @property
    def variant_keys(self) -> Int64s:
        return self.keys >> SHIFT_BITS

    def count_others(self, found: Differences, reads: int) -> Int64s:
        """For each read, its differences that are no spelling of a candidate."""
        counts = np.zeros(reads, np.int64)
        _count_others(self.variant_keys, found.keys, found.rows, counts)
        return counts

    def including(self, keys: Int64s, inserted: Ragged) -> "Candidates":
        keys, rows = np.unique(np.concatenate([self.keys, keys]), return_index=True)
        is_given = np.append(self.is_given, False)[np.minimum(rows, len(self.keys))]
        return Candidates(keys, take_many(Ragged.joined([self.inserted, inserted]), rows), is_given)


class Changes(NamedTuple):
    """The candidates as columns, for compiled code."""

    keys: Int64s
    is_given: NDArray[np.bool_]
    inserted: Bases
    offsets: Int64s  # into `inserted`
    deleted: Int64s
    sizes: Int64s  # of an indel; 0 for an SNV
    places: Int64s  # where the reads have them, which is not always leftmost
    starts: Int64s  # this and the next are of the repeat along which one can be moved
    ends: Int64s

    @classmethod
    def of(cls, candidates: Candidates, reference: Bases) -> "Changes":
        keys, (inserted, offsets), is_given = candidates
        changes = cls(keys, is_given, inserted, offsets, *np.empty((5, len(keys)), np.int64))
        _describe(changes, reference)
        return changes


def left_aligned(inserted: Ragged, shifts: Int64s) -> Ragged:
    """The letters of candidates' bases, once each has moved so far to the left along its repeat."""
    starts, sizes = inserted.offsets[:-1], np.diff(inserted.offsets)
    steps = ranges(np.zeros_like(sizes), sizes) - np.repeat(shifts, sizes)
    return Ragged(
        LETTERS[inserted.values[np.repeat(starts, sizes) + steps % np.repeat(sizes, sizes)]], inserted.offsets
    )


def searched(pileup: Pileup) -> tuple[int, int]:
    """Where candidates may lie, from the pile-up's origin."""
    start, end = pileup.region.start - MARGIN - pileup.origin, pileup.region.end + MARGIN - pileup.origin
    return max(start, _ROOM), min(end, len(pileup.reference) - _ROOM)


def find_candidates(pileup: Pileup, found: Differences, least_fraction: float, given: Variants | None) -> Candidates:
    """`given` has keys on the axis."""
    (start, end), keys = searched(pileup), np.sort(found.keys)
    count = _keep_common(keys, pileup.starts, pileup.sorted_ends, pileup.origin, start, end, least_fraction)
    keys, sources = keys[:count].copy(), np.empty(count, np.int64)
    _find_sources(keys, found.keys, found.sources, sources)
    calls, offsets = slices(pileup.reads.calls, sources, inserted_by(keys >> SHIFT_BITS))
    seen = Ragged(calls & np.uint8(3), offsets)
    if given is None:
        return Candidates(keys, seen, np.zeros(count, bool))
    bounds = (np.array([start, end]) + pileup.origin) * (1 << OFFSET_SHIFT)
    given = given.take(np.arange(*given.keys.searchsorted(bounds)))
    given_keys = given.keys - pileup.origin * (1 << OFFSET_SHIFT) << SHIFT_BITS
    asked = Candidates(given_keys, Ragged(BASE_CODES[given.inserted.values], given.inserted.offsets), given_keys >= 0)
    return asked.including(keys, seen)


@jit
def _keep_common(
    keys: Int64s, starts: Int64s, ends: Int64s, origin: int, start: int, end: int, least_fraction: float
) -> int:
    """Moves the candidates among sorted differences to the front, and counts them. The reads' edges are sorted too."""
    count = after = begun = ended = 0
    while after < len(keys):
        first, variant = after, keys[after] >> SHIFT_BITS
        alike = most = 0
        while after < len(keys) and keys[after] >> SHIFT_BITS == variant:
            alike = alike + 1 if after > first and keys[after] == keys[after - 1] else 1
            most, after = max(most, alike), after + 1
        place, kind, support = variant >> OFFSET_SHIFT, variant >> DIGEST_BITS & 255, after - first
        begun, ended = count_below(starts, origin + place + 1, begun), count_below(ends, origin + place + 1, ended)
        depth = begun - ended
        share = least_fraction * (1.0 if kind == SNV else 0.75 if kind % INSERTION < _LONG_INDEL else 0.2)
        if support < share * depth or (support == 1 and kind == SNV and depth > _SHALLOW) or not start <= place < end:
            continue
        for at in range(first + 1, after + 1):
            if at == after or keys[at] != keys[first]:
                if (at - first) * _RARE_SPELLING > most:
                    keys[count], count = keys[first], count + 1
                first = at
    return count


@jit
def _find_sources(keys: Int64s, differences: Int64s, all_sources: Int64s, sources: Int64s) -> None:
    """Gives each candidate the source of its first read."""
    row = len(keys)
    for at in range(len(differences) - 1, -1, -1):
        row = count_below(keys, differences[at], row)
        if row < len(keys) and keys[row] == differences[at]:
            sources[row] = all_sources[at]


@jit
def _count_others(variants: Int64s, differences: Int64s, reads: Int64s, counts: Int64s) -> None:
    row = 0
    for at in range(len(differences)):
        row = count_below(variants, differences[at] >> SHIFT_BITS, row)
        counts[reads[at]] += row == len(variants) or variants[row] != differences[at] >> SHIFT_BITS


@jit
def _describe(changes: Changes, reference: Bases) -> None:
    for row, key in enumerate(changes.keys):
        start, kind = key >> SHIFT_BITS + OFFSET_SHIFT, key >> SHIFT_BITS + DIGEST_BITS & 255
        place, deleted = start + (key & FARTHEST_SHIFT), kind if kind < INSERTION else int(kind == SNV)
        first, size, steps = changes.offsets[row], changes.offsets[row + 1] - changes.offsets[row], 0
        while steps < _LONGEST_TRACT and kind != SNV:
            repeated = changes.inserted[first + steps % size] if size else reference[place + steps]
            if reference[place + deleted + steps] != repeated:
                break
            steps += 1
        changes.deleted[row], changes.sizes[row], changes.places[row] = deleted, abs(deleted - size), place
        changes.starts[row], changes.ends[row] = start, place + deleted + steps
