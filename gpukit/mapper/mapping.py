"""Mapping a lane's batches on CPU threads or on all cards, in order."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.choice import use_gpu
from gpukit.device.threads import map_threads
from gpukit.device.twin.launch import Card, Processor
from gpukit.device.workers import Worker, gpu_workers
from gpukit.mapper.batch import Batch, LoadedIndex, TooManyHitsError
from gpukit.mapper.index import Index
from gpukit.mapper.insert_sizes import HEAD_PAIRS, InsertModel
from gpukit.mapper.kernels.model import MAX_READ_LENGTH, Limits
from gpukit.reads.batch.read_batch import ReadBatch

Result = TypeVar("Result")

_BASES_A_SECOND = 8e6  # on one core
_CPU_BATCH_BASES, _CPU_MEMORY = 1 << 21, 1 << 28
_GPU_BATCH_BASES = 1 << 26
WORKERS_A_CARD = 3  # so that one batch's copies and slowest threads overlap with another's work
_BYTES_A_BASE = 160  # of a card's memory, for a usual batch of human reads
_MOST_FRAGMENTS = 1 << 21  # a hit's key holds the read's number


class MappedBatch(NamedTuple):
    data: NDArray[np.uint8]  # BAM records, each with its size before it
    offsets: NDArray[np.int64]  # records + 1
    fragment_offsets: NDArray[np.int64]  # fragments + 1: the number of each one's first record
    limited: int  # reads that met one of the `Limits`


class Mapper:
    """`bases` is the rough size of the job, by which the device `auto` is settled."""

    def __init__(self, index: Index, device: str, threads: int, bases: int, limits: Limits | None = None) -> None:
        self._threads, self._limits = threads, limits or Limits()
        self._workers: list[Worker] = []
        self._loaded: dict[int | None, LoadedIndex] = {}
        if use_gpu(device, "mapping", bases / _BASES_A_SECOND / threads):
            self._workers = gpu_workers(WORKERS_A_CARD)
            cards = {worker.card: worker for worker in self._workers}
            loading = {card: worker.submit(_load_on_card, index) for card, worker in cards.items()}
            self._loaded = {card: future.result()[0] for card, future in loading.items()}
            least_free = min(future.result()[1] for future in loading.values())
            # A worker's freed tables are kept for it alone, in sizes that do not always fit the next batch.
            self._memory = least_free * len(cards) // len(self._workers) // 2
            self.batch_bases = max(min(_GPU_BATCH_BASES, self._memory // _BYTES_A_BASE), 1 << 16)
        else:
            self._loaded[None] = LoadedIndex.load(index, Processor())
            self._memory, self.batch_bases = _CPU_MEMORY, _CPU_BATCH_BASES

    @property
    def on_gpu(self) -> bool:
        return bool(self._workers)

    def measure_inserts(self, head: ReadBatch) -> InsertModel:
        if not head.paired:
            return InsertModel.unpaired()

        def measure(batch: Batch, processor: Processor) -> NDArray[np.int64]:
            return processor.download(batch.measure(batch.place()))

        layouts = self._each(measure, [head.part(0, HEAD_PAIRS)], InsertModel.unpaired())
        return InsertModel.fit(np.concatenate([np.empty(0, np.int64), *layouts]))

    def map_lane(
        self, batches: Iterable[ReadBatch], read_group: str, inserts: InsertModel | None = None
    ) -> Iterator[MappedBatch]:
        """Without `inserts`, they are measured on the first pairs. A large batch may come back in several parts."""
        batches = iter(batches)
        if inserts is None:
            head: list[ReadBatch] = []
            while sum(batch.fragments for batch in head) < HEAD_PAIRS and (batch := next(batches, None)):
                head.append(batch)
            if not head:
                return
            inserts = self.measure_inserts(ReadBatch.joined([batch.part(0, HEAD_PAIRS) for batch in head]))
            batches = itertools.chain(head, batches)
            del head

        def encode(batch: Batch, processor: Processor) -> MappedBatch:
            rows = batch.place()
            data, offsets, fragments = map(processor.download, batch.encode(rows, batch.trace(rows), read_group))
            return MappedBatch(data, offsets, fragments, batch.count_limited())

        yield from self._each(encode, batches, inserts)

    def _each(
        self, task: Callable[[Batch, Processor], Result], batches: Iterable[ReadBatch], inserts: InsertModel
    ) -> Iterator[Result]:
        run = functools.partial(self._run, task, inserts)
        parts = (part for batch in batches for part in self._parts(batch))
        if not self._workers:
            for results in map_threads(functools.partial(run, None), parts, self._threads):
                yield from results
            return
        running: deque[Future[list[Result]]] = deque()
        for worker, part in zip(itertools.cycle(self._workers), parts):
            running.append(worker.submit(run, worker.card, part))
            if len(running) > len(self._workers):
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()

    def _parts(self, reads: ReadBatch) -> Iterator[ReadBatch]:
        _check_lengths(reads)
        count = max(round(len(reads.bases) / self.batch_bases), -(-reads.fragments // _MOST_FRAGMENTS), 1)
        step = max(-(-reads.fragments // count), 1)
        return (reads.part(start, start + step) for start in range(0, reads.fragments, step))

    def _run(
        self, task: Callable[[Batch, Processor], Result], inserts: InsertModel, card: int | None, reads: ReadBatch
    ) -> list[Result]:
        processor = Processor() if card is None else Card()
        results, waiting = [], [reads]
        while waiting:
            part = waiting.pop()
            try:
                results.append(
                    task(Batch(part, self._loaded[card], inserts, self._limits, processor, self._memory), processor)
                )
            except TooManyHitsError:
                waiting += [part.part(part.fragments // 2, part.fragments), part.part(0, part.fragments // 2)]
        return results


def _load_on_card(index: Index) -> tuple[LoadedIndex, int]:
    """With the memory that the card has left."""
    card = Card()
    loaded = LoadedIndex.load(index, card)
    card.xp.cuda.get_current_stream().synchronize()
    return loaded, card.free_memory()


def _check_lengths(reads: ReadBatch) -> None:
    lengths = np.diff(reads.offsets)
    if (too_long := np.flatnonzero(lengths > MAX_READ_LENGTH)).size:
        name = reads.part(fragment := too_long[0] >> reads.paired, fragment + 1).names.tobytes().decode()
        raise InputError(
            f"The read {name!r} has {lengths[too_long[0]]:,} bases, and gpukit's mapper takes up to "
            f"{MAX_READ_LENGTH:,}. Map long reads with minimap2."
        )
