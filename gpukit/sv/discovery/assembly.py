"""Growing a seed into a contig, base by base, by the vote of the reads that overlap it.

A read's vote grows with its overlap, so a repeat is crossed correctly wherever one read spans it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.genome.bases import BASE_OF_BITS, UNKNOWN, Bases
from gpukit.genome.kmers import index_kmers, push, slot_of
from gpukit.genome.ragged import Int64s, Ragged

FREE = -(1 << 40)  # the start of a read that is not placed

Depth = NDArray[np.int32]


class Grown(NamedTuple):
    bases: bytes
    depth: Depth  # how many reads agree with each base


class Pool(NamedTuple):
    """Reads on both strands, with the index of their k-mers, and room to place them."""

    bases: Bases
    offsets: Int64s
    keys: Int64s
    heads: Int64s
    places: Int64s
    kmer_size: int
    min_overlap: int  # 16 at least, or a read's vote could round to nothing
    # For each read:
    weights: Int64s
    starts: Int64s  # all FREE between calls
    wrong: Int64s
    placed: Int64s


class OverlapAssembler:
    """Reads to assemble from, in either orientation."""

    def __init__(self, reads: Ragged, min_overlap: int, kmer_size: int, stride: int) -> None:
        both = reads.both_strands()
        room = np.ones(both.size, np.int64), np.full(both.size, FREE), *np.empty((2, both.size), np.int64)
        self._pool = Pool(*both, *index_kmers(both, kmer_size, stride), kmer_size, min_overlap, *room)

    def grow(self, seed: bytes, bases: int) -> Grown:
        """The seed, corrected and made longer by up to `bases` at its end."""
        contig = np.frombuffer(bytearray(seed.ljust(len(seed) + bases, b"N")), np.uint8)
        depth = np.empty(len(contig), np.int32)
        length, _ = grow(contig, len(seed), self._pool, depth)
        return Grown(contig[:length].tobytes(), depth[:length])


@inline
def _allowed(overlap: int) -> int:
    return (overlap + 20) // 40


@inline
def _mismatches(contig: Bases, low: int, high: int, bases: Bases, shift: int) -> int:
    wrong = np.int32(0)
    for at in range(low, high):  # unsigned and without a branch, it runs on vectors
        ours, theirs = contig[np.uint64(at)], bases[np.uint64(at + shift)]
        wrong = np.int32(wrong + ((ours != theirs) & (ours != UNKNOWN) & (theirs != UNKNOWN)))
    return int(wrong)


@inline
def _count(votes: Depth, bases: Bases, first: int, last: int, start: int, change: int) -> None:
    """Adds the read [first, last), laid at `start`, to the reads that have each letter at each base."""
    for letter in range(4):
        wanted = BASE_OF_BITS[letter]
        for at in range(max(start, 0), min(start + last - first, votes.shape[1])):
            votes[letter, np.uint64(at)] += change if bases[np.uint64(first + at - start)] == wanted else 0


@jit
def grow(contig: Bases, length: int, pool: Pool, depth: Depth) -> tuple[int, int]:
    """Corrects `contig[:length]` and carries it on. Returns the new length, and the number of reads in `placed`."""
    bases, offsets, keys, heads, places, size, min_overlap, weights, starts, wrong, placed = pool
    votes, ballot = np.zeros((4, len(contig)), np.int32), np.empty(4, np.int64)
    count = done = word = known = 0  # placed[done:count] may still reach the contig's end
    for end in range(1, len(contig) + 1):
        if end > length:
            winner = letters = 0
            for letter in range(4):
                ballot[letter] = 0
                winner, letters = (letter, letters + 1) if votes[letter, length] else (winner, letters)
            contig[length] = BASE_OF_BITS[winner]
            if letters != 1:  # mostly the reads agree, and need not be weighed
                for index in range(done, count):
                    read = placed[index]
                    at, overlap = offsets[read] + length - starts[read], length - max(starts[read], 0)
                    if at >= offsets[read + 1]:
                        placed[index], placed[done] = placed[done], read
                        done += 1
                    elif bases[at] != UNKNOWN:
                        ballot[(bases[at] >> 1) & 3] += (weights[read] * overlap * overlap) >> min(wrong[read], 8)
                if done == count:
                    break
                winner = 0
                for letter in range(4):
                    winner = letter if ballot[letter] > ballot[winner] else winner
                contig[length] = BASE_OF_BITS[winner] if ballot[winner] else UNKNOWN
                for index in range(count - 1, done - 1, -1):
                    read = placed[index]
                    base = bases[offsets[read] + length - starts[read]]
                    wrong[read] += base != contig[length] and base != UNKNOWN
                    if wrong[read] > _allowed(length - max(starts[read], 0)) + 1:
                        _count(votes, bases, offsets[read], offsets[read + 1], starts[read], -1)
                        count -= 1
                        placed[index], starts[read] = placed[count], FREE
            length += 1
        word = push(word, contig[end - 1], size)
        known = 0 if contig[end - 1] == UNKNOWN else known + 1
        place = heads[slot_of(keys, word)] if known >= size else -1
        while place >= 0:
            read, word_end, place = places[place, 0], places[place, 1], places[place, 2]
            if starts[read] == FREE:
                first, last = offsets[read], offsets[read + 1]
                start = end - (word_end - first)
                low, high = max(start, 0), min(start + last - first, length)
                if high - low >= min_overlap:
                    wrong[read] = _mismatches(contig, low, high, bases, first - start)
                    if wrong[read] <= _allowed(high - low):
                        _count(votes, bases, first, last, start, 1)
                        placed[count], starts[read] = read, start
                        count += 1

    for index in range(count):
        starts[placed[index]] = FREE
    # The seed, and what one read alone led to, yield to the majority.
    for at in range(length):
        depth[at] = 0 if contig[at] == UNKNOWN else votes[(contig[at] >> 1) & 3, at]
        for letter in range(4):
            if votes[letter, at] > depth[at]:
                depth[at], contig[at] = votes[letter, at], BASE_OF_BITS[letter]
    return length, count
