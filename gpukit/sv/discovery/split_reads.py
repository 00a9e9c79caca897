"""Assembling the reads of each clip site, with their mates."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import types

from gpukit.device.jit import inline, jit
from gpukit.device.threads import map_threads, slices_of
from gpukit.formats.files.raw_memory import c_function
from gpukit.genome.bases import COMPLEMENT, UNKNOWN, Bases
from gpukit.genome.kmers import fill_index
from gpukit.genome.ragged import Int64s, offsets_of, unique_columns
from gpukit.genome.slices import take_many
from gpukit.reads.batch.flags import FIRST, REVERSE, SUPPLEMENTARY
from gpukit.sv.discovery.assembly import FREE, Depth, Pool, grow
from gpukit.sv.discovery.clip_sites import Site
from gpukit.sv.evidence.library import Library
from gpukit.sv.evidence.reads import ByName, Reads
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import LEFT, Genome
from gpukit.sv.model.thresholds import LIMITS

LOCI_AT_ONCE = 128  # for a thread; no result depends on it
_BEFORE_CLIP, _AFTER_CLIP = 12, 8
_KMER, _STRIDE = 12, 3
_TRUST = 16  # the weight of a read that belongs to the seed's side, and so leads the way out of a repeat
_ATTEMPTS, _ANCHOR = LIMITS.assemblies_per_site, LIMITS.fragment_anchor

_find_bytes = c_function(ctypes.CDLL(None), "memmem", types.intp, types.intp, types.intp, types.intp, types.intp)


class Assembly(NamedTuple):
    contig: int
    position: int  # near which the seed was mapped
    bases: bytes
    depth: Depth  # reads that agree with each base
    fragments: int


def min_overlap(library: Library) -> int:
    return min(max(library.read_length // 4, 18), 30)


class _Batch(NamedTuple):
    """Some loci. Those of each column that belong to one locus or site follow each other."""

    # For each locus, a start and an end:
    spans: Int64s  # in the reference, of its sites
    near: Int64s  # among the rows of the evidence, of the reads that are mapped there
    # For each locus, and one more:
    first_sites: Int64s
    first_names: Int64s
    first_reads: Int64s
    # For each site, those with most seeds first:
    offsets: Int64s
    sides: Int64s
    first_seeds: Int64s  # and one more
    seeds: Int64s  # rows of the evidence
    names: Int64s  # of the fragments, in order
    # For each whole read of these:
    fragments: Int64s  # an index into `names`
    rows: Int64s
    read_offsets: Int64s  # and one more
    bases: Bases


def assemble_sites(
    sites: list[Site], evidence: SampleEvidence, by_name: ByName, genome: Genome, threads: int | None
) -> list[Assembly]:
    reads, library, borders = evidence.abnormal, evidence.library, genome.reference.offsets

    def assemble(loci: list[list[Site]]) -> list[Assembly]:
        batch = _gather(loci, evidence, by_name)
        made = np.empty((_ATTEMPTS * len(batch.offsets), 4), np.int64)
        room = len(made) * (int(np.diff(batch.read_offsets).max(initial=0)) + 2 * library.reach)
        bases, depth = np.empty(room, np.uint8), np.empty(room, np.int32)
        made = made[: _assemble(batch, reads, library.reach, min_overlap(library), _STRIDE, made, bases, depth)]
        depth = depth[: made[:, 2].max(initial=0)].copy()
        contigs = borders.searchsorted(made[:, 0], "right") - 1
        made[:, 0] -= borders[contigs]
        return [
            Assembly(contig, position, bases[start:end].tobytes(), depth[start:end], fragments)
            for contig, (position, start, end, fragments) in zip(contigs.tolist(), made.tolist(), strict=True)
        ]

    loci = list(_loci(sites, borders))
    batches = (loci[part] for part in slices_of(len(loci), LOCI_AT_ONCE))
    return list(itertools.chain.from_iterable(map_threads(assemble, batches, threads)))


def _loci(sites: list[Site], borders: Int64s) -> Iterator[list[Site]]:
    """Sites that are near enough to share their reads."""
    sites = sorted(sites, key=lambda site: site.offset)
    contig_ends = borders[borders.searchsorted([site.offset for site in sites], "right")].tolist()
    locus: list[Site] = []
    limit = 0
    for site, contig_end in zip(sites, contig_ends, strict=True):
        if site.offset >= limit:
            if locus:
                yield locus
            locus, limit = [], min(site.offset + LIMITS.locus_length, contig_end)
        locus.append(site)
    if locus:
        yield locus


def _gather(loci: list[list[Site]], evidence: SampleEvidence, by_name: ByName) -> _Batch:
    reads, reach, numbers = evidence.abnormal, evidence.library.reach, np.arange(len(loci) + 1)
    sites = [site for locus in loci for site in sorted(locus, key=lambda site: -len(site.rows))]
    first_sites, first_seeds = offsets_of([*map(len, loci)]), offsets_of([len(site.rows) for site in sites])
    seeds = np.concatenate([site.rows for site in sites])
    spans = np.array([(locus[0].offset, locus[-1].offset) for locus in loci])
    # Unsigned, the start of a read without a place is the greatest.
    near = reads.start.view(np.uint64).searchsorted(np.maximum(spans + np.array([-reach, reach]), 0).view(np.uint64))
    most = LIMITS.assembly_reads  # names are hashes, so any part of them is a fair sample
    sampled = [
        reads.name[low:high] if high - low <= most else np.sort(reads.name[low:high])[:most]
        for low, high in near.tolist()
    ]
    owners = np.tile(numbers[:-1], 2).repeat(np.append([*map(len, sampled)], np.diff(first_seeds[first_sites])))
    owners, names = map(np.copy, unique_columns(np.stack([owners, np.concatenate([*sampled, reads.name[seeds]])])))
    first_names, (fragments, rows) = owners.searchsorted(numbers), by_name.find(names)
    sequences = take_many(evidence.sequences, rows)
    return _Batch(
        spans=spans,
        near=near,
        first_sites=first_sites,
        first_names=first_names,
        first_reads=fragments.searchsorted(first_names),
        offsets=np.array([site.offset for site in sites]),
        sides=np.array([site.side for site in sites]),
        first_seeds=first_seeds,
        seeds=seeds,
        names=names,
        fragments=fragments,
        rows=rows,
        read_offsets=sequences.offsets,
        bases=sequences.values,
    )


@jit
def _assemble(
    batch: _Batch, reads: Reads, reach: int, overlap: int, stride: int, made: Int64s, contigs: Bases, depth: Depth
) -> int:
    """The number of rows in `made`: a site's offset, a start and an end in `contigs` and `depth`, and the fragments."""
    total = filled = 0
    for locus in range(len(batch.spans)):
        first, last = batch.first_reads[locus], batch.first_reads[locus + 1]
        rows, fragments, count = batch.rows[first:last], batch.fragments[first:last], last - first
        pool, is_indexed = _empty_pool(batch.bases, batch.read_offsets[first : last + 1], overlap, stride), False
        extents = _extents(batch, locus, reads)
        used, counted = np.zeros(count, np.int64), np.zeros(len(extents), np.int64)
        for site in range(batch.first_sites[locus], batch.first_sites[locus + 1]):
            offset = batch.offsets[site]
            seeds = _seeds(batch.seeds[batch.first_seeds[site] : batch.first_seeds[site + 1]], rows, reads)
            if batch.sides[site] and not _go_on_alike(seeds, batch.sides[site], pool, reads):
                continue
            if not is_indexed:
                pool.keys[:], pool.heads[:], is_indexed = -1, -1, True
                fill_index(pool.bases, pool.offsets, pool.kmer_size, stride, pool.keys, pool.heads, pool.places)
            for attempt in range(_ATTEMPTS):
                free = best = 0
                for seed in range(len(seeds) - 1, -1, -1):
                    if not used[seeds[seed, 0]]:
                        free, best = free + 1, seed
                if not free or (free < 2 <= len(seeds) and not attempt) or 4 * free < len(seeds):
                    break
                start = pool.offsets[seeds[best, 2]]
                length, members = pool.offsets[seeds[best, 2] + 1] - start, 0
                for at in range(length):
                    contigs[filled + at] = pool.bases[start + at]
                for way in range(2):
                    for read in range(count):
                        lowest, highest = extents[fragments[read] - batch.first_names[locus]]
                        trusted = highest > offset + _ANCHOR if way else lowest < offset - _ANCHOR
                        pool.weights[read] = pool.weights[2 * count - 1 - read] = _TRUST if trusted else 1
                    if way:
                        _turn(contigs[filled : filled + length])
                    length, members = grow(contigs[filled : filled + length + reach], length, pool, depth[filled:])
                used[seeds[best, 0]], different = 1, 0
                for member in pool.placed[:members]:
                    read = min(member, 2 * count - 1 - member)
                    fragment, mark = fragments[read] - batch.first_names[locus], site * _ATTEMPTS + attempt + 1
                    different += counted[fragment] != mark
                    used[read], counted[fragment] = 1, mark
                if different >= min(2, free):
                    made[total, 0], made[total, 1], made[total, 2] = offset, filled, filled + length
                    made[total, 3] = different
                    total, filled = total + 1, filled + length
    return total


@inline
def _turn(bases: Bases) -> None:
    for at in range((len(bases) + 1) // 2):
        bases[at], bases[-1 - at] = COMPLEMENT[bases[-1 - at]], COMPLEMENT[bases[at]]


@inline
def _empty_pool(bases: Bases, offsets: Int64s, overlap: int, stride: int) -> Pool:
    """The reads as by `both_strands`. Their index is not yet filled."""
    count, start, size = len(offsets) - 1, offsets[0], offsets[-1] - offsets[0]
    both, borders = np.empty(2 * size, np.uint8), np.empty(2 * count + 1, np.int64)
    for at in range(size):
        base = bases[np.uint64(start + at)]
        both[np.uint64(at)], both[np.uint64(2 * size - 1 - at)] = base, COMPLEMENT[base]
    for read in range(count + 1):
        borders[read], borders[2 * count - read] = offsets[read] - start, 2 * size - offsets[read] + start
    places, slots = np.empty((2 * size // stride + 2 * count, 3), np.int64), 2
    while slots < 2 * len(places):
        slots *= 2
    index, room = np.empty((2, slots), np.int64), np.empty((4, 2 * count), np.int64)
    room[1][:] = FREE
    return Pool(both, borders, index[0], index[1], places, _KMER, overlap, room[0], room[1], room[2], room[3])


@inline
def _extents(batch: _Batch, locus: int, reads: Reads) -> Int64s:
    """How far each fragment reaches to either side of the locus."""
    names = batch.names[batch.first_names[locus] : batch.first_names[locus + 1]]
    extents = np.empty((len(names), 2), np.int64)
    for name in range(len(names)):
        extents[name, 0], extents[name, 1] = batch.spans[locus, 1], batch.spans[locus, 0]
    for row in range(batch.near[locus, 0], batch.near[locus, 1]):
        name, after = 0, len(names)
        while after - name > 1:
            middle = (name + after) // 2
            name, after = (middle, after) if names[middle] <= reads.name[row] else (name, middle)
        if names[name] == reads.name[row] and reads.end[row] > reads.start[row]:
            extents[name, 0] = min(extents[name, 0], reads.start[row])
            extents[name, 1] = max(extents[name, 1], reads.end[row])
    return extents


@inline
def _seeds(rows: Int64s, wholes: Int64s, reads: Reads) -> Int64s:
    """Rows of: a seed's whole read among `wholes`, its own record, and that read in the pool on the record's strand.

    A supplementary record lacks its clipped bases, so each seed is looked up by its read.
    """
    seeds, count, names, flags = np.empty((len(rows), 3), np.int64), 0, reads.name, reads.flag
    for row in rows:
        read = len(wholes) - 1
        while read >= 0 and (names[wholes[read]] != names[row] or (flags[wholes[read]] ^ flags[row]) & FIRST):
            read -= 1
        if read >= 0:
            seed = 0
            while seed < count and seeds[seed, 0] != read:
                seed += 1
            seeds[seed, 0], seeds[seed, 1], count = read, row, max(count, seed + 1)
            seeds[seed, 2] = 2 * len(wholes) - 1 - read if (flags[wholes[read]] ^ flags[row]) & REVERSE else read
    return seeds[:count]


@inline
def _go_on_alike(seeds: Int64s, side: int, pool: Pool, reads: Reads) -> bool:
    """Clips that meet by chance lead to different sequence, so one read at least must go on as another does."""
    bases, offsets = pool.bases, pool.offsets
    for seed in range(len(seeds)):
        row, read = seeds[seed, 1], seeds[seed, 2] if side == LEFT else len(offsets) - 2 - seeds[seed, 2]
        first, last = offsets[read], offsets[read + 1]
        known = last
        while known > first and bases[known - 1] == UNKNOWN:
            known -= 1
        tail = reads.right_clip[row] if side == LEFT else reads.left_clip[row]
        start = max((last if reads.flag[row] & SUPPLEMENTARY else known) - tail - _BEFORE_CLIP, first)
        for at in range(start, known):
            if bases[at] == UNKNOWN:
                return True  # masked bases hide where the clip is
        size, text = min(last - start, _BEFORE_CLIP + _AFTER_CLIP), np.int64(bases.ctypes.data)
        after = _find_bytes(text, len(bases), text + start, size) + size
        if _find_bytes(after, text + len(bases) - after, text + start, size):
            return True
    return False
