"""The one pass over a sample's alignments: depth, pair spans, counts and the reads that may tell of a junction."""

import contextlib
import functools
import itertools
import math
import os
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import Progress, timed
from gpukit.device.jit import inline, jit
from gpukit.device.threads import map_on_pool, map_threads, thread_count
from gpukit.formats.files.atomic import atomic_path, naming_full_disk
from gpukit.formats.files.stage_files import HEAD_ROOM, complete
from gpukit.formats.tracks.bigwig_writer import write_bigwig
from gpukit.genome.contigs import Chunk, Contigs
from gpukit.genome.ragged import Int64s, Ragged, offsets_of
from gpukit.genome.reference import Reference
from gpukit.reads.bam.bookmarks import Bookmarker, Bookmarks
from gpukit.reads.bam.header import match_reference
from gpukit.reads.bam.reader import open_alignments
from gpukit.reads.bam.records import Records
from gpukit.reads.batch.flags import DUPLICATE, REVERSE, SECONDARY, SUPPLEMENTARY, UNMAPPED
from gpukit.reads.coverage.depth import Depth, Found
from gpukit.reads.mapping.habits import LOWEST_MAPQ, Habit, are_unsure, habits_of, read_habits
from gpukit.sv.evidence.bins import BIN, Bins
from gpukit.sv.evidence.gaps import LongReads, select_long_reads
from gpukit.sv.evidence.library import LONGEST_FRAGMENT, Library, counts, measure_library, opens
from gpukit.sv.evidence.reads import COLUMN_TYPES, Reads, is_discordant, select_evidence
from gpukit.sv.model.homopolymers import sample_runs
from gpukit.sv.model.settings import Settings

_READ_COUNTS, _AMBIGUOUS, _SPAN, _ABERRANT, _EXCESS = range(5)  # the tracks
_CHUNK_BASES = 1 << 20  # with smaller ones, many threads wait for Python
_MANY_THREADS = 3

Counts = NDArray[np.int32]


@dataclass(frozen=True)
class SampleEvidence:
    VERSION: ClassVar[int] = 7

    library: Library
    reads: int
    mapped: int
    duplicates: int
    fragment_counts: Int64s  # by length
    fine_bin: int  # divides BIN and the windows' size and step
    fine_depth: NDArray[np.uint32]  # summed over each fine bin
    # For each BIN:
    depth: NDArray[np.float32]  # summed
    read_counts: Counts  # by their middles
    ambiguous: Counts  # those of them with a low mapping quality
    span: Counts  # concordant fragments that cover it
    span_excess: NDArray[np.float32]  # their sizes less the median size, summed
    aberrant: Counts  # discordant fragments that would cover it, were they of the usual length
    abnormal: Reads  # in the order of `start`, but for those without a place, which come last
    sequences: Ragged
    bookmarks: Bookmarks
    homopolymers: Int64s  # a sample of the reference's, as a row of starts and one of ends
    long_reads: LongReads | None = None


def contig_spans(contigs: NDArray[np.int32], reference: Reference) -> Int64s:
    """Offset and length of the reference's `contigs`, and a last row for the contig -1."""
    return np.append(np.stack([reference.offsets[contigs], reference.lengths[contigs]], axis=1), [[-1, 0]], axis=0)


def scan_alignments(
    path: Path, reference: Reference, settings: Settings, coverage: Path | None, kept: Path, threads: int | None
) -> SampleEvidence:
    """The evidence is saved as the file `kept`, or if that is a folder, lies in nameless files there."""
    with open_alignments(path, reference.path, threads) as alignments:
        contigs = match_reference(alignments.header, reference)
        library = measure_library(alignments.batches(), settings.technology)
    library = replace(library, habits=read_habits(path, reference.path))
    with open_alignments(path, reference.path, threads) as alignments, _files(kept) as files:
        tally = _Tally(reference, contigs, library, settings, files)
        return tally.run(alignments.scan(tally.look, wide_batches=6), alignments.header.contigs, coverage, threads)


def scan_batches(
    batches: Iterator[Records],
    reference: Reference,
    settings: Settings,
    coverage: Path | None,
    kept: Path,
    threads: int | None,
) -> SampleEvidence:
    """The same from sorted batches that are in memory, and have the reference's contigs in its order."""
    head: deque[Records] = deque()

    def held() -> Iterator[Records]:
        yield from list(head)
        for records in batches:
            head.append(records)
            yield records

    def again() -> Iterator[Records]:
        while head:
            yield head.popleft()
        yield from batches

    habits = habits_of(held(), "The sample")
    library = replace(measure_library(held(), settings.technology), habits=habits)
    with _files(kept) as files:
        tally = _Tally(reference, np.arange(len(reference.names), dtype=np.int32), library, settings, files)
        return tally.run(map_threads(tally.look, again(), threads), reference, coverage, threads)


class _Files(NamedTuple):
    """A human sample has gigabytes of evidence, so it waits on disk."""

    columns: list[IO[bytes]]  # the last has the reads' bases, and becomes the stage file if the evidence `is_saved`
    depth: IO[bytes]
    spare: IO[bytes]
    is_saved: bool


@contextlib.contextmanager
def _files(kept: Path) -> Iterator[_Files]:
    folder, is_saved = (kept, False) if kept.is_dir() else (kept.parent, True)
    with naming_full_disk(folder), contextlib.ExitStack() as stack:
        scratch = (stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in itertools.count())
        bases = stack.enter_context(stack.enter_context(atomic_path(kept)).open("w+b")) if is_saved else next(scratch)
        bases.seek(HEAD_ROOM)
        yield _Files([*itertools.islice(scratch, len(COLUMN_TYPES)), bases], next(scratch), next(scratch), is_saved)


class _Look(NamedTuple):
    """What any thread can tell of a batch."""

    depth: Found
    columns: list[NDArray[Any]]  # of the abnormal reads, and last their bases
    totals: Int64s  # reads; those that are mapped; duplicates; mapped ones of LOWEST_MAPQ or more
    fragments: Counts  # their sizes
    changes: Int64s  # rows of a place in the flattened tracks, and what to add there
    long_reads: list[LongReads]  # one, if the reads are long


class _Tally:
    def __init__(
        self, reference: Reference, contigs: NDArray[np.int32], library: Library, settings: Settings, files: _Files
    ) -> None:
        self._library, self._min_mapq = library, settings.min_mapq
        self._bases, self._spans = reference.bases, contig_spans(contigs, reference)
        circles = {*settings.circular, *reference.circular}
        self._circles = np.array([*(reference.names[contig] in circles for contig in contigs), False])
        self._bins = Bins(reference.lengths)
        self._first_bins = self._bins.first[contigs]
        self._fine = Bins(reference.lengths, math.gcd(BIN, settings.window_size, settings.window_step))
        self._first_fine_bins = self._fine.first[contigs]
        self._files, depth_file = files, files.depth
        self._per_base = Depth(Contigs(map(str, contigs), reference.lengths[contigs]), chunk_bases=_CHUNK_BASES)
        # Writing to a mapped hole on a full disk would kill the process with SIGBUS.
        os.posix_fallocate(depth_file.fileno(), 0, 4 * self._fine.count)
        self._depth = np.asarray(np.memmap(depth_file, np.uint32, "r+", shape=self._fine.count))
        self._tracks = np.zeros((5, self._bins.count + 1), np.int32)  # the last three as differences
        self._totals, self._bookmarker = np.zeros(4, np.int64), Bookmarker()
        self._long_reads: list[LongReads] = []
        self._fragments = np.zeros(LONGEST_FRAGMENT, np.int64)

    def look(self, records: Records) -> _Look:
        if self._library.is_long:
            reads, *long_reads = select_long_reads(records, self._library, self._bases, self._spans)
            bases = np.empty(0, np.uint8)
        else:
            reads, bases = select_evidence(records, self._library, self._bases, self._spans, self._circles)
            long_reads = []
        kinds = (*COLUMN_TYPES, np.uint8)
        columns: list[NDArray[Any]] = [
            np.ascontiguousarray(column, kind) for column, kind in zip((*reads, bases), kinds, strict=True)
        ]
        library, totals = self._library, np.zeros(4, np.int64)
        changes, fragments = np.empty((6 * len(records), 2), np.int64), np.empty(len(records), np.int32)
        rules = self._min_mapq, library.fragment, library.longest, library.read_length
        layout = self._first_bins, self._spans, self._tracks.shape[1]
        count, pairs = _find_changes(records.columns, *rules, *layout, totals, changes, fragments)
        return _Look(self._per_base.find(records), columns, totals, fragments[:pairs], changes[:count], long_reads)

    def run(
        self, looks: Iterator[_Look], contigs: Contigs, coverage: Path | None, threads: int | None
    ) -> SampleEvidence:
        """`looks` are in the file's order, and `contigs` are the file's."""
        # Three steps must take the file in order, and with many threads each would hold up the rest.
        with ThreadPoolExecutor(1) as storing, ThreadPoolExecutor(1) as binning:
            is_wide = thread_count(threads) >= _MANY_THREADS
            found = map_on_pool(storing, self._store, looks, 2) if is_wide else map(self._store, looks)
            chunks, add = self._chunks(found, contigs), functools.partial(self._binned, contigs)
            chunks = map_on_pool(binning, add, chunks, 2) if is_wide else map(add, chunks)
            if coverage is None:
                deque(chunks, maxlen=0)
            else:
                write_bigwig(coverage, contigs, chunks, threads)
        with timed("putting the evidence together"):
            evidence = self._evidence()
            if self._files.is_saved:
                complete(evidence, self._files.columns[-1], evidence.sequences.values)
        return evidence

    def _store(self, look: _Look) -> Found:
        for file, column in zip(self._files.columns, look.columns, strict=True):
            file.write(column.data)
        self._totals += look.totals
        self._bookmarker.add(look.depth.records)
        self._long_reads += look.long_reads
        _apply(look.changes, self._tracks.reshape(-1), look.fragments, self._fragments)
        return look.depth

    def _chunks(self, found: Iterator[Found], contigs: Contigs) -> Iterator[Chunk]:
        progress = Progress(contigs.size, "depth and evidence")
        for own in found:
            for chunk in self._per_base.add(own):
                progress.advance(len(chunk.values))
                yield chunk
        yield from self._per_base.finish()

    def _binned(self, contigs: Contigs, chunk: Chunk) -> Chunk:
        contig = int(contigs.offsets.searchsorted(chunk.start, "right")) - 1
        fine = self._first_fine_bins, self._fine.size, self._depth
        _add_to_bins(chunk.values, chunk.start, contig, contigs.offsets, *fine)
        return chunk

    def _evidence(self) -> SampleEvidence:
        abnormal = Reads._make(map(_mapped, self._files.columns, COLUMN_TYPES))
        bases, starts = _mapped(self._files.columns[-1], np.uint8, HEAD_ROOM), abnormal.start.view(np.uint64)
        if (starts[1:] < starts[:-1]).any():  # the file has the contigs in another order than the reference
            order = np.argsort(starts, kind="stable")
            opens = np.diff(order, prepend=-2) != 1
            runs = np.stack([order[opens], order[np.roll(opens, -1)] + 1], axis=1)
            _rearrange(bases, offsets_of(abnormal.length)[runs], self._files.spare)
            for column in abnormal:
                _rearrange(column, runs, self._files.spare)
        sequences = Ragged(bases, offsets_of(abnormal.length))
        reads, mapped, duplicates, sure = self._totals.tolist()
        habits = self._library.habits + (Habit.UNSURE,) * are_unsure(sure, mapped)
        read_counts, ambiguous = self._tracks[:2, :-1]
        span, aberrant, excess = self._tracks[2:, :-1].cumsum(axis=1, dtype=np.int32)
        return SampleEvidence(
            library=replace(self._library, habits=habits),
            reads=reads,
            mapped=mapped,
            duplicates=duplicates,
            fragment_counts=self._fragments,
            fine_bin=self._fine.size,
            fine_depth=self._depth,
            depth=self._fine.sum_into(self._bins, self._depth).astype(np.float32),
            read_counts=read_counts,
            ambiguous=ambiguous,
            span=span,
            span_excess=excess.astype(np.float32),
            aberrant=aberrant,
            abnormal=abnormal,
            sequences=sequences,
            bookmarks=self._bookmarker.finish(),
            homopolymers=sample_runs(self._bases),
            long_reads=LongReads.joined(self._long_reads) if self._library.is_long else None,
        )


def _mapped(file: IO[bytes], kind: type[np.generic], start: int = 0) -> NDArray[Any]:
    file.flush()
    return np.asarray(np.memmap(file, kind, "r+", start)) if file.tell() > start else np.empty(0, kind)


def _rearrange(values: NDArray[Any], runs: Int64s, spare: IO[bytes]) -> None:
    """In place, by way of a file. `runs` has rows of a start and an end."""
    spare.seek(0)
    spare.truncate()
    for start, end in runs.tolist():
        spare.write(values[start:end].data)
    values[:] = _mapped(spare, values.dtype.type)


@inline
def _bin(position: int, length: int) -> int:
    return min(max(position, 0), length - 1) // BIN


@inline
def _cover(changes: Int64s, count: int, first: int, length: int, start: int, size: int, weight: int) -> int:
    """Adds to each bin whose middle an interval covers, on a contig of that `length` and `first` bin."""
    changes[count, 0], changes[count, 1] = first + _bin(start + BIN // 2, length), weight
    changes[count + 1, 0], changes[count + 1, 1] = first + _bin(start - BIN // 2 + size, length) + 1, -weight
    return count + 2


@jit
def _find_changes(
    columns: Counts,
    min_mapq: int,
    fragment: int,
    longest: int,
    read_length: int,
    first_bins: Int64s,
    spans: Int64s,
    track: int,
    totals: Int64s,
    changes: Int64s,
    fragments: Counts,
) -> tuple[int, int]:
    """`track` is the length of one track. Returns the numbers of changes and of fragments."""
    count = pairs = 0
    for row in range(len(fragments)):
        contig, start, end, flag = columns[0, row], columns[1, row], columns[2, row], columns[3, row]
        if not flag & (SECONDARY | SUPPLEMENTARY):
            totals[0] += 1
            totals[1] += flag & UNMAPPED == 0
            totals[2] += flag & DUPLICATE != 0
            totals[3] += flag & UNMAPPED == 0 and columns[4, row] >= LOWEST_MAPQ
        if not counts(columns, row):
            continue
        first, length, sure, size = first_bins[contig], spans[contig, 1], columns[4, row] >= min_mapq, columns[7, row]
        middle = first + _bin(start + (end - start) // 2, length)
        changes[count, 0], changes[count, 1] = _READ_COUNTS * track + middle, 1
        changes[count + 1, 0], changes[count + 1, 1] = _AMBIGUOUS * track + middle, 1
        count += 1 if sure else 2
        is_first, discordant = fragment > 0 and opens(columns, row), is_discordant(columns, row, longest, read_length)
        fragments[pairs] = size
        pairs += is_first
        if is_first and not discordant:
            count = _cover(changes, count, _SPAN * track + first, length, start, size, 1)
            count = _cover(changes, count, _EXCESS * track + first, length, start, size, size - fragment)
        elif discordant and sure:
            left = end - fragment if flag & REVERSE else start
            count = _cover(changes, count, _ABERRANT * track + first, length, left, fragment, 1)
    return count, pairs


@jit
def _apply(changes: Int64s, tracks: Counts, sizes: Counts, size_counts: Int64s) -> None:
    for row in range(len(changes)):
        tracks[changes[row, 0]] += changes[row, 1]
    for row in range(len(sizes)):
        size_counts[sizes[row]] += 1


@jit
def _add_to_bins(
    values: Counts, start: int, contig: int, offsets: Int64s, first_bins: Int64s, size: int, sums: NDArray[np.uint32]
) -> None:
    at = 0
    while at < len(values):
        while start + at >= offsets[contig + 1]:
            contig += 1
        index = (start + at - offsets[contig]) // size
        stop = min(offsets[contig] + (index + 1) * size - start, offsets[contig + 1] - start, len(values))
        total = 0
        for base in range(at, stop):
            total += values[np.uint64(base)]
        sums[first_bins[contig] + index] += total
        at = stop
