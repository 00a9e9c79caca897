"""A sample's FASTQ to one sorted, marked and indexed file, in one stream or, with the same result, in chunks."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit import __version__
from gpukit._errors import InputError
from gpukit.device.clock import timed
from gpukit.formats.files.input import open_raw
from gpukit.mapper.index import Index
from gpukit.mapper.insert_sizes import HEAD_PAIRS
from gpukit.mapper.kernels.model import MAX_READ_LENGTH
from gpukit.mapper.mapping import MappedBatch, Mapper
from gpukit.reads.bam.records import Records
from gpukit.reads.batch import flags
from gpukit.reads.batch.fastq_batches import read_batches
from gpukit.reads.batch.read_batch import ReadBatch
from gpukit.reads.mapping.fastq_chunks import is_paired
from gpukit.reads.mapping.input_checks import check_files_differ
from gpukit.reads.sorting.budget import usable_memory
from gpukit.reads.sorting.sample_writer import DEFAULT_LEVEL, SampleWriter

_THREADS_A_LANE = 8  # with fewer, one lane's inflating outruns the rest of the work
_LANE_BYTES_A_BASE = 24  # the batches and records that a lane has under way, for each base of one batch
_READING_SHARE = {True: 0.55, False: 0.95}  # of the progress, with a GPU and without; merging is the rest
_BASES_A_BYTE = {True: 1.5, False: 0.4}  # of FASTQ, gzipped or not
_PIPE_BASES = 10**10  # unknown, and a GPU costs a small job less than the CPU costs a large one

log = logging.getLogger(__name__)


class Lane(NamedTuple):
    first: Path
    second: Path | None
    read_group: str
    library: str

    @property
    def files(self) -> list[Path]:
        return [self.first, self.second] if self.second else [self.first]


class ReadCounts(NamedTuple):
    reads: int
    mapped: int
    properly_paired: int
    duplicates: int


def map_sample(
    index: Index,
    lanes: Sequence[Lane],
    output: Path | None,
    *,
    sample: str,
    device: str,
    threads: int,
    level: int = DEFAULT_LEVEL,
    scratch: Path | None = None,
    reference: Path | None = None,
    watch: Callable[[Records], None] | None = None,
    memory: int | None = None,
    mark_duplicates: bool = True,
    progress: Callable[[float], None] = lambda share: None,
) -> ReadCounts:
    """`progress` is given shares of the work, which add up to 1. See `SampleWriter` for the other options."""
    check_lanes(lanes, sample)
    files = [path for lane in lanes for path in lane.files]
    size, records_added, limited = max(sum(path.stat().st_size for path in files if path.is_file()), 1), 0, 0
    by_flag = np.zeros(2 * flags.SUPPLEMENTARY, np.int64)

    def map_lane(lane: Lane) -> Generator[MappedBatch, None, None]:
        def advance(taken: int) -> None:
            progress(_READING_SHARE[mapper.on_gpu] * taken / size)

        share = max(threads // min(width, len(lanes)), 1)
        batches = read_batches(lane.first, lane.second, mapper.batch_bases, share, advance, longest=MAX_READ_LENGTH)
        with contextlib.closing(batches):
            yield from mapper.map_lane(batches, lane.read_group)

    def look(records: Records) -> None:
        by_flag[:] += np.bincount(records.flag, minlength=len(by_flag))
        progress((1 - _READING_SHARE[mapper.on_gpu]) * len(records) / records_added)
        if watch:
            watch(records)

    with SampleWriter(
        output,
        _header_text(lanes, sample),
        index.contigs,
        threads=threads,
        level=level,
        scratch=scratch,
        reference=reference,
        memory=memory,
        watch=look,
        mark_duplicates=mark_duplicates,
    ) as writer:
        mapper = Mapper(index, device, threads, _rough_bases(files))
        fitting = (memory or usable_memory()) // 4 // (_LANE_BYTES_A_BASE * mapper.batch_bases)
        width = max(min(threads // _THREADS_A_LANE, fitting), 1)
        with timed("mapping and sorting"), contextlib.closing(_side_by_side(map(map_lane, lanes), width)) as batches:
            for number, batch in batches:
                writer.add(batch.data, batch.offsets, batch.fragment_offsets, lane=number)
                records_added += len(batch.offsets) - 1
                limited += batch.limited
    _log_limited(limited, sample)
    return _report(_counts(by_flag), sample)


def map_chunk(
    index: Index,
    chunk: Path,
    head: Sequence[Path],
    bam: Path,
    *,
    sample: str,
    read_group: str,
    library: str,
    device: str,
    threads: int,
) -> None:
    """Map one chunk of `split_lane` into a file for `merge_chunks`.

    `head` has the lane's first chunks, which give the insert sizes: all, or enough to hold `HEAD_PAIRS` pairs.
    """
    lanes, paired = [Lane(chunk, None, read_group, library)], is_paired(chunk)
    check_lanes(lanes, sample)
    mapper = Mapper(index, device, threads, _rough_bases([chunk]))
    inserts, limited = mapper.measure_inserts(_first_pairs(head)) if paired else None, 0
    with (
        SampleWriter(bam, _header_text(lanes, sample), index.contigs, threads=threads, mark_duplicates=False) as writer,
        contextlib.closing(read_batches(chunk, None, mapper.batch_bases, threads, paired=paired)) as batches,
    ):
        for batch in mapper.map_lane(batches, read_group, inserts):
            writer.add(batch.data, batch.offsets, batch.fragment_offsets)
            limited += batch.limited
    _log_limited(limited, sample)


def check_lanes(lanes: Sequence[Lane], sample: str) -> None:
    """What can be told without reading: a pipe can be read only once."""
    for lane in lanes:
        for kind, name in (("sample", sample), ("read group", lane.read_group), ("library", lane.library)):
            if not name.strip() or not name.isprintable():
                raise InputError(f"A {kind} cannot be named {name!r}. Give a name without tab or line end.")
        for path in lane.files:
            if str(path) != "-" and not path.is_fifo():
                open_raw(path).close()
            if path.is_file() and not path.stat().st_size:
                raise InputError(f"{path}: is empty. Copy the file again.")
        check_files_differ(lane.first, lane.second)
    if len({lane.read_group for lane in lanes}) < len(lanes):
        raise InputError(f"Two lanes of the sample {sample!r} have one read group. Give each its own.")


def _header_text(lanes: Iterable[Lane], sample: str) -> str:
    groups = (f"@RG\tID:{lane.read_group}\tSM:{sample}\tLB:{lane.library}" for lane in lanes)
    return "\n".join([*groups, f"@PG\tID:gpukit\tPN:gpukit\tVN:{__version__}"])


def _rough_bases(files: Iterable[Path]) -> int:
    return sum(
        int(path.stat().st_size * _BASES_A_BYTE[path.suffix in (".gz", ".bgz")]) if path.is_file() else _PIPE_BASES
        for path in files
    )


def _side_by_side(
    lanes: Iterable[Generator[MappedBatch, None, None]], width: int
) -> Generator[tuple[int, MappedBatch], None, None]:
    """Batches with their lanes' numbers, from `width` lanes in turn, so that all their files are being inflated."""
    waiting = enumerate(lanes)
    turns = deque(islice(waiting, width))
    try:
        while turns:
            number, batches = turns[0]
            if batch := next(batches, None):
                yield number, batch
                turns.rotate(-1)
            else:
                turns.popleft()
                turns.extend(islice(waiting, 1))
    finally:
        for _, batches in turns:
            batches.close()


def _first_pairs(chunks: Iterable[Path]) -> ReadBatch:
    parts, missing = [], HEAD_PAIRS
    for chunk in chunks:
        with contextlib.closing(read_batches(chunk, None, 1 << 20, 1, paired=True)) as batches:
            for batch in batches:
                parts.append(batch.part(0, missing))
                if not (missing := missing - parts[-1].fragments):
                    return ReadBatch.joined(parts)
    return ReadBatch.joined(parts)


def _counts(by_flag: NDArray[np.int64]) -> ReadCounts:
    flag = np.arange(len(by_flag))
    reads = by_flag * (flag & (flags.SECONDARY | flags.SUPPLEMENTARY) == 0)
    chosen = (flag >= 0, flag & flags.UNMAPPED == 0, flag & flags.PROPER_PAIR > 0, flag & flags.DUPLICATE > 0)
    return ReadCounts._make(int(reads[rows].sum()) for rows in chosen)


def _log_limited(reads: int, sample: str) -> None:
    log.info("%s: %s reads lie in repeats of so many copies that only some were compared", sample, f"{reads:,}")


def _report(counts: ReadCounts, sample: str) -> ReadCounts:
    log.info("%s: %s", sample, "{:,} reads, {:,} mapped, {:,} properly paired, {:,} duplicates".format(*counts))
    if not counts.reads:
        log.warning("%s: its FASTQ holds no reads", sample)
    return counts
