"""Where the k-mers of many short sequences lie in a genome, from one pass over it on all threads."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.device.prefetch import prefetch
from gpukit.device.threads import map_threads, slices_of, thread_count
from gpukit.genome.bases import UNKNOWN, Bases
from gpukit.genome.kmers import AHEAD, SECTION, extend, push, scatter, slot_of
from gpukit.genome.ragged import Int64s, Ragged, offsets_of

_PLACE_BITS = 20  # a hit is a slot, and in these low bits a place in its region
REGION = 1 << _PLACE_BITS  # bases at most; the result does not depend on it
_DIAGONALS = 1 << 12  # that are remembered at a time
_BLOCK = 512  # k-mers whose slots are asked of the memory before the first is needed


class KmerPlaces:
    """The first `max_hits` places, at most 255, of every `stride`th k-mer of the queries on both strands."""

    def __init__(
        self, queries: Ragged, genome: Ragged, size: int, max_hits: int, stride: int, threads: int | None
    ) -> None:
        self._genome, self._rules = genome, (size, stride)
        both = queries.both_strands()
        self._keys = keys = np.empty(2 << (len(both.values) // stride + both.size).bit_length(), np.int64)
        sieve, counts = np.zeros((2, len(keys)), np.uint8)  # one bit of the sieve rules out most k-mers
        shares = slices_of(len(keys), -(-len(keys) // (SECTION * thread_count(threads))) * SECTION)

        def fill(slots: slice) -> None:
            keys[slots] = -1
            _fill_keys(*both, size, stride, slots.start, slots.stop, keys, sieve)

        def search(region: slice) -> Int64s:
            hits = np.empty(REGION, np.int64)
            return hits[: _find_hits(*genome, region.start, region.stop, size, sieve, keys, counts, max_hits, hits)]

        def file(share: tuple[slice, int]) -> None:
            slots, first = share
            _add_up(counts[slots], first, self._firsts[slots])
            for region, hits in zip(regions[::-1], kept[::-1], strict=True):
                _file_hits(hits, region.start, slots.start, slots.stop, self._firsts, counts, self._ends)

        deque(map_threads(fill, shares, threads), maxlen=0)
        # Threads read `counts` only to skip the k-mers that earlier regions have filled, so its age does not matter.
        regions = slices_of(len(genome.values), REGION) if queries.size else []
        kept = [hits[: _keep_hits(hits, counts, max_hits)].copy() for hits in map_threads(search, regions, threads)]
        *firsts, total = offsets_of([*map_threads(lambda slots: counts[slots].sum(), shares, threads)]).tolist()
        self._firsts, self._ends = np.empty(len(keys) + 1, np.int64), np.empty(total, np.int64)
        self._firsts[-1] = total
        deque(map_threads(file, zip(shares, firsts, strict=True), threads), maxlen=0)

    def match_rows(self, queries: Ragged) -> Int64s:
        """What `kmers.match_rows` gives for some of the queries, on either strand."""
        found, table = np.empty((1 << 14, 6), np.int64), (self._keys, self._firsts, self._ends)
        while (count := _follow(*queries, *table, *self._genome, *self._rules, found)) > len(found):
            found = np.empty((count, 6), np.int64)
        return found[:count]


@inline
def _bit_of(kmer: int) -> int:
    """In the sieve's byte for the first slot of a k-mer."""
    return (scatter(kmer) >> 37) & 7


@jit
def _fill_keys(
    bases: Bases, offsets: Int64s, size: int, stride: int, low: int, high: int, keys: Int64s, sieve: Bases
) -> None:
    """Those whose slots are in [low, high)."""
    kmers, mask = np.empty(_BLOCK, np.int64), len(keys) - 1
    for sequence in range(len(offsets) - 1):
        kmer, wait = 0, size
        for first in range(offsets[sequence], offsets[sequence + 1], _BLOCK):
            count = 0
            for at in range(first, min(first + _BLOCK, offsets[sequence + 1])):
                kmer = push(kmer, bases[np.uint64(at)], size)
                wait = size if bases[np.uint64(at)] == UNKNOWN else wait - 1
                if wait == 0:
                    kmers[np.uint64(count)], wait = kmer, stride
                    count += (low <= scatter(kmer) & mask) & (scatter(kmer) & mask < high)
            for number in range(count):
                prefetch(keys.ctypes.data + 8 * (scatter(kmers[number]) & mask))
                prefetch(sieve.ctypes.data + (scatter(kmers[number]) & mask))
            for number in range(count):
                keys[slot_of(keys, kmers[number])] = kmers[number]
                sieve[scatter(kmers[number]) & mask] |= 1 << _bit_of(kmers[number])


@jit
def _find_hits(
    bases: Bases,
    offsets: Int64s,
    start: int,
    stop: int,
    size: int,
    sieve: Bases,
    keys: Int64s,
    counts: NDArray[np.uint8],
    max_hits: int,
    hits: Int64s,
) -> int:
    """Those of the k-mers whose last base is in [start, stop)."""
    contig, last = 0, len(offsets) - 1
    while last - contig > 1:
        middle = (contig + last) // 2
        contig, last = (middle, last) if offsets[middle] <= start else (contig, middle)
    kmers, places, mask, count = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.int64), len(keys) - 1, 0
    while contig < len(offsets) - 1 and offsets[contig] < stop:
        kmer, known, last = 0, 0, min(stop, offsets[contig + 1])
        for first in range(max(start - size + 1, offsets[contig]), last, _BLOCK):
            whole = passed = 0
            for at in range(first, min(first + _BLOCK, last)):
                base = bases[np.uint64(at)]
                kmer = push(kmer, base, size)
                known = 0 if base == UNKNOWN else known + 1
                prefetch(sieve.ctypes.data + (scatter(kmer) & mask))
                kmers[np.uint64(whole)], places[np.uint64(whole)] = kmer, at - start
                whole += known >= size
            for number in range(whole):
                own = kmers[number]
                kmers[np.uint64(passed)], places[np.uint64(passed)] = own, places[number]
                passed += (sieve[np.uint64(scatter(own) & mask)] >> _bit_of(own)) & 1
            for number in range(passed):
                prefetch(keys.ctypes.data + 8 * (scatter(kmers[number]) & mask))
                prefetch(counts.ctypes.data + (scatter(kmers[number]) & mask))
            for number in range(passed):
                slot = slot_of(keys, kmers[number])
                hits[np.uint64(count)] = slot << _PLACE_BITS | places[number]
                count += (keys[np.uint64(slot)] >= 0) & (counts[np.uint64(slot)] < max_hits)
        contig += 1
    return count


@jit
def _add_up(counts: NDArray[np.uint8], first: int, firsts: Int64s) -> None:
    for slot in range(len(counts)):
        firsts[slot], first = first, first + counts[slot]


@jit
def _keep_hits(hits: Int64s, counts: NDArray[np.uint8], max_hits: int) -> int:
    kept = 0
    for row in range(len(hits)):
        prefetch(counts.ctypes.data + (hits[min(row + AHEAD, len(hits) - 1)] >> _PLACE_BITS))
        if counts[hits[row] >> _PLACE_BITS] < max_hits:
            counts[hits[row] >> _PLACE_BITS] += 1
            hits[kept] = hits[row]
            kept += 1
    return kept


@jit
def _file_hits(
    hits: Int64s, start: int, low: int, high: int, firsts: Int64s, counts: NDArray[np.uint8], ends: Int64s
) -> None:
    """Those of the slots [low, high), from the last to the first, so that each slot's places come out in order."""
    for row in range(len(hits) - 1, -1, -1):
        slot = hits[row] >> _PLACE_BITS
        if low <= slot < high:
            counts[slot] -= 1
            ends[firsts[slot] + counts[slot]] = start + (hits[row] & (1 << _PLACE_BITS) - 1) + 1


@jit
def _follow(
    queries: Bases,
    query_offsets: Int64s,
    keys: Int64s,
    firsts: Int64s,
    ends: Int64s,
    bases: Bases,
    offsets: Int64s,
    size: int,
    stride: int,
    found: Int64s,
) -> int:
    """The number of matches, which may be more than `found` can hold."""
    count, slots, query_ends = 0, np.empty(len(queries), np.int64), np.empty(len(queries), np.int64)
    covered = np.zeros((_DIAGONALS, 2), np.int64)  # a diagonal, and up to where its last match stands for its k-mers
    for query in range(len(query_offsets) - 1):
        low, high = query_offsets[query], query_offsets[query + 1]
        kmer, wait, kmers = 0, size, 0
        for query_end in range(low + 1, high + 1):
            kmer = push(kmer, queries[query_end - 1], size)
            wait = size if queries[query_end - 1] == UNKNOWN else wait - 1
            if wait == 0:
                prefetch(keys.ctypes.data + 8 * (scatter(kmer) & (len(keys) - 1)))
                slots[kmers], query_ends[kmers], kmers, wait = kmer, query_end, kmers + 1, stride
        # Each step misses the cache, so it is taken for all the k-mers before the next.
        for number in range(kmers):
            slots[number] = slot_of(keys, slots[number])
            prefetch(firsts.ctypes.data + 8 * slots[number])
        for number in range(kmers):
            prefetch(ends.ctypes.data + 8 * firsts[slots[number]])
        for number in range(kmers):
            if number + 1 < kmers:
                for place in range(firsts[slots[number + 1]], firsts[slots[number + 1] + 1]):
                    prefetch(bases.ctypes.data + ends[np.uint64(place)])
            query_end = query_ends[number]
            for place in range(firsts[slots[number]], firsts[slots[number] + 1]):
                end = ends[np.uint64(place)]
                entry = np.uint64(scatter(end - query_end) & (_DIAGONALS - 1))
                if covered[entry, 0] == end - query_end and query_end <= covered[entry, 1]:
                    continue
                contig, after = 0, len(offsets) - 1
                while after - contig > 1:
                    middle = (contig + after) // 2
                    contig, after = (middle, after) if offsets[middle] < end else (contig, middle)
                row, first, last = min(count, len(found) - 1), offsets[contig], offsets[after]
                covered[entry, 1] = extend(queries, low, high, query_end, bases, first, last, end, size, found, row)
                covered[entry, 0], found[row, 0], found[row, 3] = end - query_end, query, contig
                count += 1
    return count
