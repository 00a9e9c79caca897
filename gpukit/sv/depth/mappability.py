"""What the reference alone says about each bin: its GC content, and whether reads can be placed in it."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import timed
from gpukit.device.jit import jit
from gpukit.device.threads import map_threads, slices_of
from gpukit.genome.bases import UNKNOWN, Bases
from gpukit.genome.ragged import Int64s, offsets_of
from gpukit.genome.reference import Reference
from gpukit.sv.evidence.bins import BIN, Bins, by_parts, moving_sum
from gpukit.sv.model.thresholds import LIMITS

REGION = 1 << 17  # bins; the result does not depend on it
_SAMPLING = 16  # one k-mer in this many is compared with the rest of the genome
_GROUPS = 256  # of k-mers, by 8 bits of their hashes; each is sorted by itself

Samples = NDArray[np.uint64]  # the high bits of a k-mer's hash, and in the low bits its bin
Grouped = tuple[Samples, NDArray[np.uint8]]  # and the group of each


@timed("GC content and mappability")
def composition(
    reference: Reference,
    bins: Bins,
    read_length: int,
    fragment: int,
    alternate: set[int],
    rivals: Int64s,
    threads: int | None,
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """The GC percentage of a fragment around each bin, and whether the bin is free of N and of repeats.

    Of the `alternate` contigs only the bins `rivals` make their part of a chromosome a repeat.
    """
    known, strong, sampled, repeats = counts = np.zeros((4, bins.count), np.uint8)
    size, bin_mask = min(max(read_length, 20), 100), (1 << bins.count.bit_length()) - 1
    primary, low_bits = ~np.isin(range(len(bins.lengths)), list(alternate)), np.uint64(bin_mask)

    def sample(region: slice, compared: NDArray[np.bool_] = primary) -> Grouped:
        contig, most = int(bins.first.searchsorted(region.start, "right")) - 1, BIN * (region.stop - region.start)
        samples, groups = np.empty(most + 1, np.uint64), np.empty(most + 1, np.uint8)
        genome = reference.bases, reference.offsets, bins.first, compared
        found = _scan(*genome, contig, region.start, region.stop, size, bin_mask, counts, samples, groups)
        return samples[:found].copy(), groups[:found].copy()

    def of_rivals(run: Int64s) -> Grouped:
        samples, groups = sample(slice(int(run[0]), int(run[-1]) + 1), ~primary)
        kept = np.isin((samples & low_bits).view(np.int64), run)
        return samples[kept], groups[kept]

    def repeated(group: tuple[Samples, Samples]) -> tuple[Samples, Samples]:
        """The bins of the k-mers that recur, and of those that only a rival shares."""
        samples, theirs = group
        samples.sort()
        same = np.zeros(len(samples) + 1, np.bool_)
        same[1:-1] = samples[1:] ^ samples[:-1] <= bin_mask
        firsts, lasts = samples.searchsorted(theirs & ~low_bits), samples.searchsorted(theirs | low_bits, "right")
        return samples[same[1:] | same[:-1]] & low_bits, samples[firsts[lasts - firsts == 1]] & low_bits

    regions = list(slices_of(bins.count, REGION))
    runs = np.split(rivals, np.flatnonzero(np.diff(rivals // REGION)) + 1) if len(rivals) else []
    ours = _by_group(list(map_threads(sample, regions, threads)), threads)
    others = _by_group(list(map_threads(of_rivals, runs, threads)), threads)
    shared = np.zeros(bins.count, np.bool_)
    for rows, with_rival in map_threads(repeated, zip(ours, others, strict=True), threads):
        np.add.at(repeats, rows.view(np.int64), np.uint8(1))
        shared[with_rival.view(np.int64)] = True
    del ours, others
    radius, whole = max(fragment, read_length) // (2 * BIN), known == bins.widths()

    def percent(part: slice) -> NDArray[np.float32]:
        return np.rint(100 * moving_sum(strong, radius, part) / np.maximum(moving_sum(known, radius, part), 1))

    def unique(part: slice) -> NDArray[np.bool_]:
        is_unique: NDArray[np.bool_] = 3 * moving_sum(repeats, 1, part) <= moving_sum(sampled, 1, part)
        is_unique &= whole[part]
        if len(rivals):  # ALT contigs also take the reads between the k-mers that they share
            is_unique &= moving_sum(shared.view(np.uint8), LIMITS.alternate_reach // BIN, part) == 0
        return is_unique

    return by_parts(percent, bins.count, np.uint8, threads), by_parts(unique, bins.count, np.bool_, threads)


def _by_group(parts: list[Grouped], threads: int | None) -> list[Samples]:
    """Empties `parts` on the way, so that few samples are held twice."""
    counts = np.array(list(map_threads(lambda part: _count_groups(part[1]), parts, threads)), np.int64)
    counts = counts.reshape(-1, _GROUPS)
    borders = offsets_of(counts.sum(axis=0))
    places, dealt = borders[:-1] + counts.cumsum(axis=0) - counts, np.empty(borders[-1], np.uint64)
    taken = ((*parts.pop(), own) for own in places[::-1])
    deque(map_threads(lambda part: _deal(*part, dealt), taken, threads), maxlen=0)
    return np.split(dealt, borders[1:-1])


@jit
def _count_groups(groups: NDArray[np.uint8]) -> Int64s:
    counts = np.zeros(_GROUPS, np.int64)
    for group in groups:
        counts[group] += 1
    return counts


@jit
def _deal(samples: Samples, groups: NDArray[np.uint8], places: Int64s, dealt: Samples) -> None:
    for row in range(len(samples)):
        dealt[places[groups[row]]] = samples[row]
        places[groups[row]] += 1


@jit
def _scan(
    bases: Bases,
    offsets: Int64s,
    first_bins: Int64s,
    compared: NDArray[np.bool_],
    contig: int,
    first: int,
    last: int,
    size: int,
    bin_mask: int,
    counts: NDArray[np.uint8],
    samples: Samples,
    groups: NDArray[np.uint8],
) -> int:
    """For the bins [first, last), from `contig` on: count known bases, G or C, and sampled k-mers.

    A k-mer belongs to the bin of its middle. It is sampled by a rolling hash that is the same on both strands.
    """
    factor, inverse = 0x2545F4914F6CDD1D, 0x59071D96D81ECD35  # their product is 1 modulo 2^64
    power = 1
    for _ in range(size):
        power *= factor
    found = 0
    while first_bins[contig] < last:
        origin = offsets[contig] - BIN * first_bins[contig]  # bin i starts at origin + BIN * i
        start, stop = max(origin + BIN * first, offsets[contig]), min(origin + BIN * last, offsets[contig + 1])
        for edge in range(start, stop, BIN):
            known = strong = 0
            for at in range(edge, min(edge + BIN, stop)):
                base = bases[np.uint64(at)]
                known, strong = known + (base != UNKNOWN), strong + ((base >> 1) & (base != UNKNOWN))
            counts[0, (edge - origin) // BIN], counts[1, (edge - origin) // BIN] = known, strong
        forward = backward = run = 0
        before = found
        for at in range(max(start + size // 2 - size + 1, offsets[contig]), min(stop + size // 2, offsets[contig + 1])):
            if bases[np.uint64(at)] == UNKNOWN:
                forward = backward = run = 0
                continue
            code = (bases[np.uint64(at)] >> 1) & 3  # A, C, T, G; the complement differs in bit 1
            run += 1
            forward = forward * factor + code + 1
            backward += ((code ^ 2) + 1) * power
            if run > size:
                old = (bases[np.uint64(at - size)] >> 1) & 3
                forward -= (old + 1) * power
                backward -= (old ^ 2) + 1
            backward *= inverse
            both = (forward + backward) * factor
            if run >= size and (both >> 40) & (_SAMPLING - 1) == 0:
                mixed = (both ^ (both >> 32)) * factor
                samples[found] = (mixed & ~bin_mask) | (at - size // 2 - origin) // BIN
                groups[found] = (both >> 56) & (_GROUPS - 1)
                found += 1
        found = found if compared[contig] else before
        for row in range(before, found):
            counts[2, np.int64(samples[row]) & bin_mask] += 1
        contig += 1
    return found
