"""Pairs on one card, and spread over all of them."""

import functools
import queue
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import cupy
import numpy as np
from numpy.typing import NDArray

from gpukit.align._inputs.costs import Costs
from gpukit.align._inputs.late_jit import LateJit
from gpukit.align._inputs.sequences import Allocate
from gpukit.align._kernels.programs import PAIR_SHAPES, READ_SHAPES, READ_THREADS, Shape, pair_program, read_program
from gpukit.align._kernels.tasks import RUN_COUNT, TARGET_END, Engine, Pairs, PairTask, Results
from gpukit.device.cuda import has_watchdog, kernel, multiprocessor_count
from gpukit.device.mirror import Mirror
from gpukit.device.threads import map_threads
from gpukit.device.workers import Worker, gpu_workers
from gpukit.genome.ragged import batches, offsets_of, starts_of

Result = TypeVar("Result")

BATCH_LETTERS = 1 << 25
PART_LETTERS = 1 << 26  # of the short pairs that one worker reads
_BATCH_PAIRS, _MOST_LETTERS = 10_000, 1 << 27  # long pairs need more letters to fill a card
SCRATCH_BYTES = 1 << 30
FEW_PAIRS = 8  # per multiprocessor. With fewer pairs, each gets a whole block in place of a warp.
_WORKERS = 4  # for each card, as sorting and copying a batch takes longer than aligning it
_READING_WORKERS = 8  # the same, if they also read Python's strings
_WARPS = 16  # in flight on a multiprocessor
_ANY_WIDTH, _ROW_KEYS = 1 << 40, 4096
_WATCHED_CELLS = 1e9  # for each multiprocessor; the slowest kernel should fill them in well under a second


def most_cells() -> float | None:
    """For one launch on the current card, if a display's watchdog sets a limit."""
    return _WATCHED_CELLS * multiprocessor_count() if has_watchdog() else None


def on_gpus(task: PairTask, pairs: Pairs, costs: Costs, mode: int) -> Results:
    """Each batch goes to the first idle worker, so a quicker card does more. Several threads may call at once."""
    workers, letters = tuple(gpu_workers(_WORKERS)), pairs.spans[:, 1] + pairs.spans[:, 3]
    idle, cards = _idle_workers(workers), len(workers) // _WORKERS
    most = min(max(BATCH_LETTERS, _BATCH_PAIRS * letters.mean()), _MOST_LETTERS, letters.sum() // cards + 1)

    def run(batch: slice) -> Results:
        own, number = _cropped(pairs, batch), idle.get()
        try:
            return workers[number].submit(on_card, SCRATCH_BYTES, task, own, costs, mode).result()
        finally:
            idle.put(number)

    parts = batches(letters, most)
    return Results.join(list(map_threads(run, parts, min(len(parts), len(workers)))))


def map_on_workers(
    function: Callable[[slice, Engine, Allocate], Result], parts: list[slice], threads: int
) -> Iterator[Result]:
    """For many short pairs. A worker reads its part straight into pinned memory, and aligns it on its own stream."""
    workers = tuple(gpu_workers(min(max(threads // len(gpu_workers()), 2), _READING_WORKERS)))
    idle = _idle_workers(workers)

    def engine(task: PairTask, pairs: Pairs, costs: Costs, mode: int) -> Results:
        if pairs.queries.on_host().size + pairs.targets.on_host().size <= PART_LETTERS:
            return on_card(scratch, task, pairs, costs, mode)
        letters = pairs.spans[:, 1] + pairs.spans[:, 3]
        own = (_cropped(pairs, batch) for batch in batches(letters, BATCH_LETTERS))
        return Results.join([on_card(scratch, task, each, costs, mode) for each in own])

    def run(part: slice) -> Result:
        number = idle.get()
        try:
            return workers[number].submit(function, part, engine, _pinned).result()
        finally:
            idle.put(number)

    scratch = SCRATCH_BYTES * _WORKERS // _READING_WORKERS
    return map_threads(run, parts, len(workers))


def _pinned(size: int) -> NDArray[np.uint8]:
    """From CuPy's pool: it has no page faults, and goes to the card without another copy."""
    if size > PART_LETTERS:
        return np.empty(size, np.uint8)
    return np.frombuffer(cupy.cuda.alloc_pinned_memory(size), np.uint8, size)


@functools.cache
def _idle_workers(workers: tuple[Worker, ...]) -> queue.PriorityQueue[int]:
    idle = queue.PriorityQueue[int]()
    for number in range(len(workers)):
        idle.put(number)
    return idle


def on_card(scratch_bytes: int, task: PairTask, pairs: Pairs, costs: Costs, mode: int) -> Results:
    """On the current card and stream. Half of `scratch_bytes` is for the results."""
    parts, weights = [], 8 * np.minimum(pairs.spans[:, 1], pairs.spans[:, 3]) + 100
    if limit := most_cells():
        shares = pairs.spans[:, 1] / limit * pairs.spans[:, 3]
        weights = np.maximum(weights, (shares * (scratch_bytes // 2)).astype(np.int64))
    for batch in batches(weights, scratch_bytes // 2):
        job = Job(task, pairs.select(batch), costs, mode, scratch_bytes // 2)
        job.launch()
        parts.append(job.results())
    return Results.join(parts)


class Job:
    """Pairs sorted into the kernels' shapes, with room for their results."""

    def __init__(
        self, task: PairTask, pairs: Pairs, costs: Costs, mode: int, scratch_bytes: int = SCRATCH_BYTES
    ) -> None:
        self._task, self._pairs, self._costs, self._mode, self._scratch_bytes = task, pairs, costs, mode, scratch_bytes
        columns, rows, count = pairs.spans[:, 1], pairs.spans[:, 3], len(pairs.spans)
        order, self._classes = _classes(task, pairs.spans)
        self._spans, self._order = Mirror("pairs", pairs.spans), Mirror("pairs", order)
        self._matrix = Mirror("matrix", costs.matrix)
        width = {PairTask.READS: 1, PairTask.TRACE: RUN_COUNT + 1}.get(task, TARGET_END + 1)
        self._table = Mirror.empty("results", (count, width), np.int32)
        if task == PairTask.PREFIXES:
            self._details = Mirror.empty("details", (int(columns.sum()), 2), np.int32)
            self._starts = Mirror("pairs", starts_of(columns))
        else:
            traced = task == PairTask.TRACE
            room = 2 * int(np.minimum(columns, rows).sum() + count) if traced else 0
            self._details = Mirror.empty("details", room, np.uint32)
            self._starts = Mirror.empty("results", count * traced, np.int64)

    def launch(self) -> None:
        details_used = cupy.zeros(1, np.uint64)
        inputs = self._pairs.queries.on_device(), self._pairs.targets.on_device(), self._spans.on_device()
        for shape, members, columns, rows in self._classes:
            order = self._order.on_device()[members]
            if self._task == PairTask.READS:
                self._launch_reads(shape, (*inputs, order, np.int32(len(order))), len(order))
            else:
                self._launch_pairs(
                    shape, (*inputs, order, np.int32(len(order))), len(order), columns, rows, details_used
                )

    def results(self) -> Results:
        cupy.cuda.get_current_stream().synchronize()  # a copy that waited instead would hold up other threads' copies
        table = self._table.on_host()
        if self._task == PairTask.PREFIXES:
            return Results(table, self._details.on_host(), self._starts.on_host())
        if self._task == PairTask.TRACE:
            used = Mirror("details", device=self._details.on_device()[: int(table[:, RUN_COUNT].sum())])
            return Results(table, used.on_host(), self._starts.on_host())
        return Results.plain(table)

    def _launch_reads(self, shape: Shape, inputs: tuple[Any, ...], count: int) -> None:
        per_block = 2 * READ_THREADS // shape.lanes
        function = kernel(read_program(shape, self._costs), "score_reads")
        function((-(-count // per_block),), (READ_THREADS,), (*inputs, self._table.to_write()))

    def _launch_pairs(
        self, shape: Shape, inputs: tuple[Any, ...], count: int, columns: int, rows: int, details_used: Any
    ) -> None:
        threads, traced = max(shape.lanes, 32), self._task == PairTask.TRACE
        groups, inner_edges = threads // shape.lanes, max(columns - 1, 0) // shape.width
        edge_room = rows * (inner_edges if traced else min(inner_edges, 1))
        trace_room = traced * (rows + shape.lanes) * -(-shape.columns // 8) * threads
        run_room = traced * (2 * min(columns, rows) + 2)
        block_bytes = groups * (8 * edge_room + 4 * run_room) + 4 * trace_room
        resident = multiprocessor_count() * _WARPS * 32 // threads
        blocks = max(1, min(-(-count // groups), resident, self._scratch_bytes // max(block_bytes, 1)))
        scratch = (
            *(cupy.empty(blocks * groups * edge_room, np.int64), np.int64(edge_room)),
            *(cupy.empty(blocks * trace_room, np.uint32), np.int64(trace_room)),
            *(cupy.empty(blocks * groups * run_room, np.uint32), np.int64(run_room)),
        )
        costs = self._matrix.on_device(), np.int32(self._costs.first), np.int32(self._costs.extend)
        outputs = self._table.to_write(), self._details.to_write(), self._starts.on_device(), details_used
        function = kernel(pair_program(shape, self._task, self._mode), "align")
        function((blocks,), (threads,), (*inputs, *costs, *outputs, *scratch))


def _classes(task: PairTask, spans: NDArray[np.int64]) -> tuple[NDArray[np.int32], list[tuple[Shape, slice, int, int]]]:
    """Sort pairs by kernel shape, longest target first. Gives each shape's range, longest query and longest target."""
    shapes = READ_SHAPES if task == PairTask.READS else PAIR_SHAPES
    widths = np.array([*(shape.width for shape in shapes[:-1]), _ANY_WIDTH])  # the longest query that each shape gets
    if task != PairTask.READS:
        long, few = 2 * shapes[-2].width, FEW_PAIRS * multiprocessor_count()
        widths[-2] = long if np.count_nonzero(spans[:, 1] > long) < few / 2 else _ANY_WIDTH
        widths[-3] = widths[-2]
        if len(spans) < few:
            widths[:-2] = -1
    order, figures = _sort.suited_to(len(spans) * 5e-6)(np.ascontiguousarray(spans), widths)
    by_shape = zip(shapes, starts_of(figures[0]).tolist(), *figures.tolist(), strict=True)
    return order, [(shape, slice(at, at + size), columns, rows) for shape, at, size, columns, rows in by_shape if size]


@LateJit
def _sort(spans: NDArray[np.int64], widths: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A counting sort, in one call, as each of NumPy's would wait for the GIL. Also each shape's count and maxima."""
    keys, figures = np.empty(len(spans), np.int32), np.zeros((3, len(widths)), np.int64)
    counts = np.zeros(len(widths) * _ROW_KEYS, np.int64)
    for pair in range(len(spans)):
        columns, rows, shape = spans[pair, 1], spans[pair, 3], 0
        while columns > widths[shape]:
            shape += 1
        figures[0, shape] += 1
        figures[1, shape], figures[2, shape] = max(figures[1, shape], columns), max(figures[2, shape], rows)
        keys[pair] = (shape + 1) * _ROW_KEYS - 1 - min(rows // 4, _ROW_KEYS - 1)
        counts[keys[pair]] += 1
    places, order = np.cumsum(counts) - counts, np.empty(len(spans), np.int32)
    for pair in range(len(spans)):
        order[places[keys[pair]]] = pair
        places[keys[pair]] += 1
    return order, figures


def _cropped(pairs: Pairs, batch: slice) -> Pairs:
    """A copy of the batch without the letters that its pairs do not use."""
    from gpukit.align._inputs.encode import gather

    spans, sides = pairs.spans[batch].copy(), []
    for field, label, codes in ((0, "queries", pairs.queries), (2, "targets", pairs.targets)):
        starts, lengths = spans[:, field], spans[:, field + 1]
        start, end = starts.min(), (starts + lengths).max()
        if end - start <= lengths.sum():
            sides.append(Mirror(label, codes.on_host()[start:end]))
            starts -= start
        else:
            offsets = offsets_of(lengths)
            sides.append(Mirror(label, gather(codes.on_host(), starts, offsets)))
            starts[:] = offsets[:-1]
    return Pairs(sides[0], sides[1], spans)
