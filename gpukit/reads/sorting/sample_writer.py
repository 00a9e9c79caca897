"""Unsorted records in, one sorted, marked and indexed BAM out. Start here.

While records come in, threads sort them in runs (`runs`), which wait in memory or on disk (`spill`), and note the ends
of each read or pair (`signatures`). Once all are in, the signatures tell the duplicates (`duplicates`), and the runs
are merged (`merge_runs`), marked (`marks`) and written.

The order is that of `samtools sort` on the lanes one after the other. The file's bytes do not depend on the batches,
the threads, the memory, or how the lanes are interleaved.
"""

import logging
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np

from gpukit._errors import InputError
from gpukit.device.buffers import Buffers
from gpukit.device.clock import timed
from gpukit.genome.contigs import Contigs
from gpukit.genome.ragged import Bytes, Int64s
from gpukit.reads.bam.output import AlignmentOutput
from gpukit.reads.bam.records import Records
from gpukit.reads.batch.flags import DUPLICATE
from gpukit.reads.sorting.budget import Budget
from gpukit.reads.sorting.duplicates import DuplicateFinder
from gpukit.reads.sorting.marks import Marks
from gpukit.reads.sorting.merge_runs import RunMerger
from gpukit.reads.sorting.runs import Pieces, key_origins, store_run
from gpukit.reads.sorting.signatures import find_signatures, number_libraries
from gpukit.reads.sorting.spill import Spill

DEFAULT_LEVEL = 1
_SMALL_TASK = 1 << 21  # bytes; a small sample is cut this fine, so that all threads have work

log = logging.getLogger(__name__)


class SampleWriter:
    """A context manager, which writes `output` and its index if the block ends well, and else nothing.

    output: BAM, or CRAM by its name, which needs the `reference` FASTA. None is BAM on standard output.
    header_text: the lines for read groups, programs and comments. `@HD` is replaced; `@SQ` is added if it is missing.
    level: of a BAM's compression, from 0 to 12.
    scratch: a folder for what does not fit in `memory` bytes; by default the output's.
    watch: is given each sorted and marked batch, in order, and must not change it.
    lane_headers: the read groups of each lane, where they are not those of `header_text`. They give the libraries.

    A lane in which duplicates are already marked keeps its marks, and gets no others.
    """

    def __init__(
        self,
        output: Path | None,
        header_text: str,
        contigs: Contigs,
        *,
        threads: int,
        level: int = DEFAULT_LEVEL,
        scratch: Path | None = None,
        reference: Path | None = None,
        memory: int | None = None,
        watch: Callable[[Records], None] | None = None,
        mark_duplicates: bool = True,
        lane_headers: Sequence[str] = (),
    ) -> None:
        self._name, self._contigs, self._threads, self._watch = output or "standard output", contigs, threads, watch
        self._output = AlignmentOutput(output, contigs, header_text, level, reference)
        self._budget, self._origins = Budget.of(memory, threads), key_origins(contigs)
        self._spill = Spill(scratch or self._output.folder, self._budget.kept)
        self._libraries = number_libraries(lane_headers or [header_text])
        highest = max((number for groups in self._libraries for number in groups.values()), default=0)
        self._finder = DuplicateFinder(self._spill, highest + 1) if mark_duplicates else None
        self._marked_lanes: set[int] = set()

        self._pool = ThreadPoolExecutor(threads, "gpukit-sort")
        self._waiting: dict[int, list[tuple[Bytes, Int64s]]] = defaultdict(list)  # by lane, for its next run
        self._waiting_bytes: Counter[int] = Counter()
        self._runs: dict[int, list[Future[Pieces]]] = defaultdict(list)  # by lane
        self._open_runs: deque[Future[Pieces]] = deque()
        self._buffers, self._bytes = Buffers(), 0

    def __enter__(self) -> Self:
        return self

    def add(self, data: Bytes, offsets: Int64s, fragment_offsets: Int64s | None = None, lane: int = 0) -> None:
        """Takes over the arrays, and waits only while the threads are behind. A lane's batches come in order.

        Record i is `data[offsets[i] : offsets[i + 1]]`, with its size. Where the records of each fragment are
        neighbours, `fragment_offsets` has the first record of each, and last the number of records.
        """
        run = self._budget.run
        marks = np.arange(offsets[0] + run - self._waiting_bytes[lane], offsets[-1], run)
        cuts = offsets.searchsorted(marks)
        if fragment_offsets is not None:  # mates in one run share a signature from the start
            cuts = fragment_offsets[fragment_offsets.searchsorted(cuts)]
        for first, last in pairwise([0, *cuts.tolist(), len(offsets) - 1]):
            if first < last:
                self._waiting[lane].append((data, offsets[first : last + 1]))
                self._waiting_bytes[lane] += int(offsets[last] - offsets[first])
                if last < len(offsets) - 1 or self._waiting_bytes[lane] >= run:
                    self._start_run(lane)
        while self._waiting_bytes.total() > 2 * run:
            self._start_run(self._waiting_bytes.most_common(1)[0][0])

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            if kind is None:
                with timed("marking, merging and writing"):
                    self._output.write(self._sorted_batches(), self._pool, self._threads)
        finally:
            self._pool.shutdown(cancel_futures=True)
            self._spill.close()

    def _start_run(self, lane: int) -> None:
        while self._open_runs and (len(self._open_runs) > self._budget.open_runs or self._open_runs[0].done()):
            self._open_runs.popleft().result()
        self._bytes += self._waiting_bytes.pop(lane)
        run = self._pool.submit(self._store_run, self._waiting.pop(lane), lane, self._bytes > self._budget.plain)
        self._runs[lane].append(run)
        self._open_runs.append(run)

    def _store_run(self, parts: list[tuple[Bytes, Int64s]], lane: int, pack: bool) -> Pieces:
        batches = [Records(data, offsets, len(self._contigs.names)) for data, offsets in parts]
        for records in batches:
            check_places(records, self._contigs, self._name)
            if (records.flag & DUPLICATE).any():
                self._marked_lanes.add(lane)
        if self._finder:
            libraries, origins = self._libraries[lane if len(self._libraries) > 1 else 0], self._contigs.offsets
            self._finder.add(np.concatenate([find_signatures(part, lane, origins, libraries) for part in batches]))
        return store_run(batches, lane, self._origins, self._spill, self._budget.piece, pack, self._buffers)

    def _sorted_batches(self) -> Iterator[Records]:
        for lane in list(self._waiting):
            self._start_run(lane)
        runs = [run.result() for lane in sorted(self._runs) for run in self._runs.pop(lane)]
        self._buffers = Buffers()  # frees those of the runs
        if not runs:
            return
        pool, threads = self._pool, self._threads
        task = min(self._budget.task, max(self._bytes // (8 * threads), _SMALL_TASK))
        with timed("finding duplicates"):
            copies = self._finder.finish(pool, threads, task) if self._finder else np.empty(0, np.int64)
        log.info("%s: %s reads or pairs are marked as duplicates", self._name, f"{len(copies):,}")
        if self._spill.written:
            log.info("%s: %.1f GB went through scratch files", self._name, self._spill.written / 1e9)
        merger = RunMerger(runs, self._origins, self._spill, task, threads)
        runs.clear()
        for records in merger.batches(pool, Marks(copies, self._marked_lanes).apply):
            if self._watch:
                self._watch(records)
            yield records


def check_places(records: Records, contigs: Contigs, path: Path | str) -> None:
    """A read may hang over its contig's end, but one that starts past it was mapped to something else."""
    if (outside := (records.contig >= 0) & (records.start > contigs.lengths[records.contig])).any():
        contig, start = records.contig[outside][0], records.start[outside][0]
        raise InputError(
            f"{path}: has a read at {contigs.names[contig]}:{start + 1}, past that contig's end at "
            f"{contigs.lengths[contig]:,}. Its header does not belong to its reads; map them again."
        )
