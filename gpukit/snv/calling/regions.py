"""Cutting the stream of reads into regions, which are called apart from each other."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpukit.device.jit import jit
from gpukit.device.twin.launch import Array, Processor
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s
from gpukit.snv.calling.reads import CONTIG_GAP, Allocate, Axis, Reads, new_bytes
from gpukit.snv.kernels.model import NO_BASE, Pile
from gpukit.snv.kernels.pileup import count_differences, list_differences
from gpukit.snv.model.thresholds import LIMITS

REGION_CALLS = 3 << 24  # base calls: 1.7 Mb at 30x. Each region holds the GIL for some milliseconds.
MARGIN = 2048  # no read farther than this from a variant can change it: see `windows`
_WIDEST = 1 << 22


class Batch(NamedTuple):
    """Reads, with what it takes to find those of a region."""

    reads: Reads
    starts: Int64s
    reach: Int64s  # the farthest end so far

    @classmethod
    def of(cls, reads: Reads) -> "Batch":
        starts, reach = np.empty((2, len(reads.table)), np.int64)
        _list_edges(reads.table, starts, reach, as_reach=True)
        return cls(reads, starts, reach)

    def head(self, count: int) -> "Batch":
        return Batch(self.reads, self.starts[:count], self.reach[:count])


class RegionReads(NamedTuple):
    """It answers for the variants in [start, end)."""

    start: int
    end: int
    parts: list[tuple[Reads, int, int]]


def cut_regions(batches: Iterable[Batch], calls: int = REGION_CALLS) -> Iterator[RegionReads]:
    """Regions of about so many base calls. Stretches without reads are in none."""
    held: list[Batch] = []
    start = fresh = 0

    def regions_before(limit: int) -> Iterator[RegionReads]:
        nonlocal start, held
        while held := [batch for batch in held if batch.reach[-1] > start - MARGIN]:
            firsts = [int(batch.reach.searchsorted(start - MARGIN, "right")) for batch in held]
            start = max(start, int(held[0].starts[firsts[0]]) - MARGIN)
            if start >= limit:
                return
            end = min(start + _WIDEST, limit)
            afters = [int(batch.starts.searchsorted(end + MARGIN)) for batch in held]
            parts = zip((batch.reads for batch in held), firsts, afters, strict=True)
            yield RegionReads(start, end, [(reads, first, after) for reads, first, after in parts if first < after])
            start = end

    for batch in batches:
        if len(batch.starts):
            held.append(batch)
            fresh += len(batch.reads.calls)
            # However deep the reads are, a region is wider than its margins.
            if fresh >= calls and (limit := int(batch.starts[-1]) - MARGIN) >= start + 2 * MARGIN:
                yield from regions_before(limit)
                fresh = 0
    yield from regions_before(1 << 62)


class Differences(NamedTuple):
    """See `kernels.pileup`."""

    keys: Int64s
    sources: Int64s
    rows: Int64s  # of the reads


class Pileup:
    """A region's reads and reference, here and on a processor."""

    def __init__(self, region: RegionReads, axis: Axis, processor: Processor, allocate: Allocate = new_bytes) -> None:
        self.region, self.processor = region, processor
        self.reads = reads = Reads.joined(region.parts, allocate)
        self.starts, self.sorted_ends = np.empty((2, len(reads.table)), np.int64)
        _list_edges(reads.table, self.starts, self.sorted_ends, as_reach=False)
        self.sorted_ends.sort()
        self.origin = int(self.starts[0]) - CONTIG_GAP
        self.reference: Bases = axis.codes(self.origin, int(self.sorted_ends[-1]) + CONTIG_GAP)
        arrays: list[Array] = [*map(processor.upload, (reads.words, reads.calls, reads.cigars, self.reference))]
        self.pile = Pile(arrays[0], arrays[1], arrays[2], arrays[3], self.origin)

    def differences(self, least_quality: int) -> Differences:
        processor, count = self.processor, len(self.starts)
        counts = processor.xp.empty(count, np.int32)
        processor.run(count_differences, count, self.pile, least_quality, counts)
        offsets = processor.offsets_of(counts)
        found = processor.xp.empty((2, int(offsets[-1])), np.int64)
        processor.run(list_differences, count, self.pile, least_quality, offsets, found[0], found[1])
        keys, sources = processor.download(found)
        usable = np.empty((3, len(keys)), np.int64)
        size = _keep_usable(keys, sources, processor.download(offsets), usable)
        return Differences(*usable[:, :size])

    def covered_unknown(self) -> int:
        """The region's bases that reads cross, but that the reference has as N or another code."""
        first = max(self.region.start - self.origin, 0)
        own = self.reference[first : max(self.region.end - self.origin, 0)]
        if own.max(initial=0) < NO_BASE:
            return 0
        places = np.flatnonzero(own == NO_BASE) + first
        is_crossed = self.spanning(places - LIMITS.read_end, places + LIMITS.read_end) >= LIMITS.least_support
        return int(np.count_nonzero(is_crossed))

    def spanning(self, starts: Int64s, ends: Int64s) -> Int64s:
        """How many reads cover each [start, end), counted from the origin. Reads that lie inside one count against."""
        begun = self.starts.searchsorted(starts + self.origin, "right")
        return begun - self.sorted_ends.searchsorted(ends + self.origin)


@jit
def _list_edges(table: Any, starts: Int64s, ends: Int64s, as_reach: bool) -> None:
    """With `as_reach`, each end is the farthest so far."""
    end = 0
    for row in range(len(table)):
        end = max(end * as_reach, table[row].end)
        starts[row], ends[row] = table[row].start, end


@jit
def _keep_usable(keys: Int64s, sources: Int64s, offsets: Int64s, usable: Int64s) -> int:
    """Fills the columns of `Differences`, and returns their length."""
    rows, count, row = usable[2], 0, 0
    for at in range(len(keys)):
        while offsets[row + 1] <= at:
            row += 1
        usable[0, count], usable[1, count], rows[count] = keys[at], sources[at], row
        count += keys[at] >= 0
    return count
