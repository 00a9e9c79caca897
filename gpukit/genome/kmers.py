"""Finding where sequences match without gaps, from shared k-mers."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.device.prefetch import prefetch
from gpukit.genome.bases import UNKNOWN, Bases
from gpukit.genome.ragged import Int64s, Ragged

MISMATCH = 4  # against 1 for a match, as in bwa
SECTION = 1 << 20  # slots of a table within which a search stays, so that threads can each fill their own
AHEAD = 24  # slots that are asked of the memory before they are needed
_UNKNOWN_BITS = np.uint64(0x0808080808080808)  # in eight letters; of A, C, G, T and N, only N has this bit
_CACHED_SLOTS = 1 << 16
_DROP = 20  # an extension gives up this far below its best score


class KmerIndex(NamedTuple):
    """A hash table from a k-mer to a chain of the places that hold it."""

    keys: Int64s  # -1: a free slot
    heads: Int64s
    places: Int64s  # rows of: sequence, offset of the k-mer's end in all the bases, next row or -1


class Matches(NamedTuple):
    """Columns. If `reverse`, the query's interval is on its reverse complement."""

    query: Int64s
    reverse: NDArray[np.bool_]
    query_start: Int64s
    query_end: Int64s
    target: Int64s
    target_start: Int64s
    score: Int64s


def kmer_size(bases: int) -> int:
    """The shortest k-mer that a sequence of this length holds by chance about once in 200."""
    return max(11, (bases.bit_length() + 1) // 2 + 4)


def index_kmers(sequences: Ragged, size: int, stride: int = 1) -> KmerIndex:
    count = len(sequences.values) // stride + sequences.size
    slots = 2 << count.bit_length()
    index = KmerIndex(np.full(slots, -1), np.full(slots, -1), np.empty((count, 3), np.int64))
    fill_index(*sequences, size, stride, *index)
    return index


def find_matches(queries: Ragged, targets: Ragged, size: int, max_hits: int, stride: int = 1) -> Matches:
    """The best ungapped stretch around each shared k-mer, by query. A k-mer is followed at its first `max_hits` places.

    Only the queries are indexed, so a genome as the target costs one pass and no memory.
    """
    return as_matches(match_rows(queries.both_strands(), targets, size, max_hits, stride), queries.size)


def match_rows(queries: Ragged, targets: Ragged, size: int, max_hits: int, stride: int = 1) -> Int64s:
    """The same for the strands that are given, as `extend` fills them: in no order, and some more than once."""
    return KmerSearch(queries, size, stride).match_rows(targets, max_hits)


class KmerSearch:
    """Queries that are indexed once, for any number of targets and threads."""

    def __init__(self, queries: Ragged, size: int, stride: int = 1) -> None:
        self._queries, self._size, self._index = queries, size, index_kmers(queries, size, stride)
        self._sieve = _sieve_of(self._index.keys)

    def match_rows(self, targets: Ragged, max_hits: int) -> Int64s:
        queries, found = self._queries, np.empty((1024 + len(self._queries.values) // 2, 6), np.int64)
        while (count := _scan(*queries, *self._index, self._sieve, *targets, self._size, max_hits, found)) > len(found):
            found = np.empty((count, 6), np.int64)
        return found[:count]


def _sieve_of(keys: Int64s) -> Bases:
    """One bit in this smaller table rules out most k-mers without a miss of the processor's cache."""
    sieve = np.zeros(len(keys) * 2, np.uint8)
    _fill_sieve(keys, sieve)
    return sieve


def as_matches(found: Int64s, queries: int) -> Matches:
    """Sorted and without repetitions, from rows as `extend` fills them. Queries are numbered as by `both_strands`."""
    reverse = found[:, 0] >= queries
    query = np.where(reverse, 2 * queries - 1 - found[:, 0], found[:, 0])
    order = np.lexsort((*found.T[:0:-1], reverse, query))
    order = order[np.diff(found[order], axis=0, prepend=-1).any(axis=1)]
    return Matches(query[order], reverse[order], *found[order, 1:].T)


@inline
def push(kmer: int, base: int, size: int) -> int:
    return ((kmer << 2) | ((base >> 1) & 3)) & ((1 << (2 * size)) - 1)


@inline
def scatter(kmer: int) -> int:
    return (kmer * 0x2545F4914F6CDD1D) >> 24


@inline
def slot_of(keys: Int64s, kmer: int) -> int:
    slot, within = scatter(kmer) & (len(keys) - 1), min(len(keys), SECTION) - 1
    while keys[np.uint64(slot)] != kmer and keys[np.uint64(slot)] >= 0:
        slot = slot & ~within | (slot + 1) & within
    return slot


@jit
def fill_index(
    bases: Bases, offsets: Int64s, size: int, stride: int, keys: Int64s, heads: Int64s, places: Int64s
) -> None:
    count = 0
    for sequence in range(len(offsets) - 1):
        kmer, wait = 0, size
        for at in range(offsets[sequence], offsets[sequence + 1]):
            kmer = push(kmer, bases[np.uint64(at)], size)
            wait = size if bases[np.uint64(at)] == UNKNOWN else wait - 1
            if wait == 0:
                places[count, 0], places[count, 1], places[count, 2] = sequence, at + 1, kmer
                count, wait = count + 1, stride
    for row in range(count):
        if len(keys) > _CACHED_SLOTS:
            coming = 8 * (scatter(places[min(row + AHEAD, count - 1), 2]) & (len(keys) - 1))
            prefetch(keys.ctypes.data + coming)
            prefetch(heads.ctypes.data + coming)
        slot = np.uint64(slot_of(keys, places[row, 2]))
        keys[slot], places[row, 2], heads[slot] = places[row, 2], heads[slot], row


@jit
def _fill_sieve(keys: Int64s, sieve: Bases) -> None:
    for kmer in keys:
        if kmer >= 0:
            sieve[(scatter(kmer) >> 3) & (len(sieve) - 1)] |= 1 << (scatter(kmer) & 7)


@inline
def _same_bases(query: Bases, at: int, target: Bases, target_at: int, step: int) -> int:
    """How many of eight bases in one direction are equal and known, before one is not."""
    ours = theirs = np.uint64(0)
    for index in range(8):  # the compiler makes one load of each
        shift = np.uint64(8 * index)
        ours |= np.uint64(query[np.uint64(at + index - 7 * (step < 0))]) << shift
        theirs |= np.uint64(target[np.uint64(target_at + index - 7 * (step < 0))]) << shift
    differing = (ours ^ theirs) | (ours & _UNKNOWN_BITS)
    return int(np.int64(trailing_zeros(differing) if step > 0 else leading_zeros(differing)) >> 3)


@inline
def _reach(
    query: Bases, at: int, target: Bases, target_at: int, step: int, room: int, dip: int
) -> tuple[int, int, int]:
    """The length and score of the best extension in one direction, and how much of it stays above a score of -`dip`."""
    score = best = length = taken = 0
    sure = room
    while taken < room:
        same = _same_bases(query, at + step * taken, target, target_at + step * taken, step) if taken + 8 <= room else 0
        score, taken = score + same, taken + same
        if same < 8:
            length, best = (taken, score) if score > best else (length, best)
            base = query[np.uint64(at + step * taken)]
            if base != UNKNOWN:
                score += 1 if base == target[np.uint64(target_at + step * taken)] else -MISMATCH
            sure = min(sure, taken) if score <= -dip else sure
            if score < best - _DROP:
                break
            taken += 1
        length, best = (taken, score) if score > best else (length, best)
    return length, best, min(sure, length)


@inline
def extend(
    queries: Bases,
    low: int,
    high: int,
    at: int,
    targets: Bases,
    first: int,
    last: int,
    end: int,
    size: int,
    found: Int64s,
    row: int,
) -> int:
    """Extends the k-mer that ends at `at` of the query [low, high), and at `end` of the target [first, last).

    A row is: query, its start and end, target, its start, and score. The caller fills in the query and the target.
    Returns a place in `queries`. A later k-mer on this diagonal that ends no further on would give the same match.
    """
    room = min(at - low, end - first) - size
    back, back_score, _ = _reach(queries, at - size - 1, targets, end - size - 1, -1, room, size)
    on, on_score, sure = _reach(queries, at, targets, end, 1, min(high - at, last - end), size)
    found[row, 1], found[row, 2] = at - size - back - low, at + on - low
    found[row, 4], found[row, 5] = end - size - back - first, size + back_score + on_score
    return at + sure


@jit
def _scan(
    queries: Bases,
    query_offsets: Int64s,
    keys: Int64s,
    heads: Int64s,
    places: Int64s,
    sieve: Bases,
    targets: Bases,
    target_offsets: Int64s,
    size: int,
    max_hits: int,
    found: Int64s,
) -> int:
    """The number of matches, which may be more than `found` can hold."""
    hits = np.zeros(len(keys), np.int32)
    count = 0
    for target in range(len(target_offsets) - 1):
        first, last = target_offsets[target], target_offsets[target + 1]
        kmer, known = 0, 0
        for end in range(first + 1, last + 1):
            kmer = push(kmer, targets[end - 1], size)
            known = 0 if targets[end - 1] == UNKNOWN else known + 1
            if known < size or not sieve[(scatter(kmer) >> 3) & (len(sieve) - 1)] & (1 << (scatter(kmer) & 7)):
                continue
            slot = slot_of(keys, kmer)
            hits[slot] += 1
            place = heads[slot] if hits[slot] <= max_hits else -1
            while place >= 0:
                query, query_end = places[place, 0], places[place, 1]
                low, high = query_offsets[query], query_offsets[query + 1]
                room = min(query_end - low, end - first) - size
                # The k-mer before, if it was followed to this same match, has reported it.
                before = place > 0 and places[place - 1, 1] == query_end - 1 and room > 0
                if before and queries[query_end - size - 1] == targets[end - size - 1]:
                    earlier = (kmer >> 2) | (((targets[end - size - 1] >> 1) & 3) << (2 * size - 2))
                    before = hits[slot_of(keys, earlier)] <= max_hits
                else:
                    before = False
                place = places[place, 2]
                if before:
                    continue
                if count < len(found):
                    extend(queries, low, high, query_end, targets, first, last, end, size, found, count)
                    found[count, 0], found[count, 3] = query, target
                count += 1
    return count
