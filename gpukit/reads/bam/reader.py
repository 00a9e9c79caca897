"""A streaming, threaded scan of an alignment file, in batches of records.

pysam gives one Python object for each record: three times the CPU time, and all of it on one thread.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.buffers import Buffers
from gpukit.device.jit import jit
from gpukit.device.threads import map_threads, thread_count
from gpukit.formats.bgzf.blocks import damaged, truncated
from gpukit.formats.bgzf.libdeflate import alloc_decompressor, free_decompressor
from gpukit.formats.bgzf.reader import Blocks, inflate_block, read_blocks
from gpukit.reads.bam.record_layout import NAME_AT, find_records, first_unsorted
from gpukit.reads.bam.records import MalformedRecordError, Records
from gpukit.reads.bam.regions import Excerpt
from gpukit.reads.bam.sam_cram import open_bam_stream
from gpukit.reads.bam.source import BamStream, Source, open_source

BATCH_BYTES = 1 << 22
_MANY_THREADS = 6  # from here on the steps between batches limit the speed, so batches are larger
_HEADROOM = 1 << 12  # for the start of a record that the batch before leaves unfinished

Result = TypeVar("Result")


class UnsortedError(InputError):
    """The records are not in coordinate order."""


class _Handover(NamedTuple):
    """What a batch must know of the one before. Only this step is serial."""

    unfinished: NDArray[np.uint8]
    records: int
    last_place: bytes  # contig and position of the last record, as stored


class _Task(NamedTuple):
    blocks: Blocks
    before: Future[_Handover]
    after: Future[_Handover]


class AlignmentReader:
    """An open file, which can be scanned once."""

    def __init__(self, source: Source, stream: BamStream, threads: int, sorted_only: bool = True) -> None:
        self.header = stream.header
        self.source = source
        self._stream, self._threads, self._sorted_only = stream, threads, sorted_only
        self._is_wide, self._buffers = threads >= _MANY_THREADS, Buffers()

    def batches(self) -> Iterator[Records]:
        return self.scan(lambda records: records)

    def scan(self, function: Callable[[Records], Result], wide_batches: int = 2) -> Iterator[Result]:
        """`function` of each batch, in the file's order. It runs on the thread that has just inflated the batch.

        On many threads a batch is `wide_batches` times as large. A function with much Python needs more.
        """
        return self.ahead(self._scan(function, BATCH_BYTES * (wide_batches if self._is_wide else 1)))

    def ahead(self, items: Iterator[Result]) -> Iterator[Result]:
        """Gives a serial step a thread of its own, where many threads would otherwise wait for it.

        Not for a pipe, whose writer could keep that thread from ever ending.
        """
        return _on_own_thread(items) if self._is_wide and self.source.size else items

    def _scan(self, function: Callable[[Records], Result], batch_bytes: int) -> Iterator[Result]:
        def work(task: _Task) -> list[Result]:
            records = self._read(task)
            return [function(records)] if len(records) else []

        last: Future[_Handover] = Future()
        last.set_result(_Handover(np.frombuffer(self._stream.first, np.uint8), 0, bytes(4) + b"\xff" * 4))

        def tasks() -> Iterator[_Task]:
            nonlocal last
            for blocks in read_blocks(self._stream.blocks, self.header.path, batch_bytes):
                before, last = last, Future()
                yield _Task(blocks, before, last)

        for results in map_threads(work, tasks(), self._threads):
            yield from results
        if len(last.result().unfinished):
            raise truncated(self.header.path)

    def _read(self, task: _Task) -> Records:
        try:
            data = self._buffers.empty(_HEADROOM + task.blocks.inflated_size)
            # htslib starts each block with a record, so the walk need seldom wait for the batch before.
            offsets = self._room_for_offsets(data)
            is_whole, count = _inflate_and_walk(task.blocks.packed, task.blocks.borders, data, offsets)
            if not is_whole:
                raise damaged(self.header.path)
            before = task.before.result()
            if (start := _HEADROOM - len(before.unfinished)) < 0:
                data, start = np.concatenate([np.empty(-start, np.uint8), data]), 0
            if len(before.unfinished):
                data[start:][: len(before.unfinished)] = before.unfinished
                offsets = self._room_for_offsets(data)
                count = find_records(data, start, len(data), offsets)
            if count < 0:
                raise self._malformed(before.records - count)
            place = data[offsets[count - 1] + 4 :][:8].tobytes() if count else before.last_place
            task.after.set_result(_Handover(data[offsets[count] :].copy(), before.records + count, place))
        except BaseException as error:
            task.after.set_exception(error)  # or the next batch would wait for ever
            raise
        try:
            records = Records(data, offsets[: count + 1], len(self.header.contigs.names))
        except MalformedRecordError as error:
            raise self._malformed(before.records + error.row + 1) from error
        if self._sorted_only:
            self._check_order(records, before)
        return records

    def _room_for_offsets(self, data: NDArray[np.uint8]) -> NDArray[np.int64]:
        return self._buffers.empty(8 * (len(data) // NAME_AT + 1)).view(np.int64)

    def _check_order(self, records: Records, before: _Handover) -> None:
        contig, start = np.frombuffer(before.last_place, np.int32).tolist()
        if (row := first_unsorted(records.contig, records.start, contig, start)) < 0:
            return
        if row:
            contig, start = records.contig[row - 1], records.start[row - 1]
        raise UnsortedError(
            f"{self.header.path}: is not sorted by coordinate: record {before.records + row + 1:,} "
            f"({self._place(records.contig[row], records.start[row])}) follows one {self._place(contig, start)}. "
            "Sort it with `samtools sort`."
        )

    def _place(self, contig: int, start: int) -> str:
        return f"at {self.header.contigs.names[contig]}:{start + 1}" if contig >= 0 else "without a position"

    def _malformed(self, number: int) -> InputError:
        return InputError(f"{self.header.path}: record {number:,} is malformed. Write the file again.")


def _on_own_thread(items: Iterator[Result]) -> Iterator[Result]:
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(list, islice(items, 1)) for _ in range(4))
        while taken := coming.popleft().result():
            coming.append(thread.submit(list, islice(items, 1)))
            yield from taken


@jit
def _inflate_and_walk(
    packed: NDArray[np.uint8], borders: NDArray[np.int64], data: NDArray[np.uint8], offsets: NDArray[np.int64]
) -> tuple[bool, int]:
    """Whether no block is damaged, and the result of `find_records`. Each block is walked while it is in the cache."""
    decompressor, end, size, count = alloc_decompressor(), _HEADROOM, 0, 0
    offsets[0] = end
    for block in range(len(borders) - 1):
        size = inflate_block(decompressor, packed, borders[block], borders[block + 1], np.int64(data.ctypes.data) + end)
        if size < 0:
            break
        end += size
        if count >= 0:
            found = find_records(data, offsets[count], end, offsets[count:])
            count = found + count if found >= 0 else found - count
    free_decompressor(decompressor)
    return size >= 0, count


@contextlib.contextmanager
def open_alignments(
    path: Path,
    reference: Path | None = None,
    threads: int | None = None,
    *,
    sequences: bool = True,
    sorted_only: bool = True,
    only: Excerpt | None = None,
) -> Iterator[AlignmentReader]:
    """BAM, CRAM or SAM, told apart by content; `-` is standard input.

    Only a CRAM needs the reference, and is faster without `sequences`: then it gives no bases, qualities or tags.
    """
    count = thread_count(threads)
    with open_source(path) as source, open_bam_stream(source, reference, count, sequences, only) as stream:
        yield AlignmentReader(source, stream, count, sorted_only)
