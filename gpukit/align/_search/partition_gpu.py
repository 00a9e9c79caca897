"""A partition of a database on one card."""

from collections.abc import Iterable
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from gpukit.align._inputs.costs import NARROW_LIMIT, Costs, is_narrow
from gpukit.align._inputs.sequences import Sequences
from gpukit.align._kernels.programs import (
    SCAN_BLOCKS,
    SCAN_THREADS,
    SELECT_SLICE,
    SELECT_THREADS,
    scan_program,
    select_program,
)
from gpukit.align._kernels.tasks import Pairs, PairTask, Results
from gpukit.align._pairwise.gpu import most_cells, on_card
from gpukit.align._search.partition import Batch, Partition
from gpukit.align._search.ranking import Keys
from gpukit.align._search.scan_plan import Launch, narrow_launches, shortened, wide_launches
from gpukit.align._search.strands import Strands
from gpukit.device.cuda import kernel, multiprocessor_count
from gpukit.device.mirror import Mirror
from gpukit.device.workers import side_streams

_STREAMS = 4  # so that one launch's last blocks overlap with the next one's first
_USABLE = 0.85  # of free memory

Step = tuple[Launch, Mirror]  # with its table of subjects


class GpuPartition(Partition):
    CHUNK_CELLS = 2e13
    MOST_MARK_BYTES = 1 << 30

    def __init__(
        self, subjects: Sequences, indices: NDArray[np.int32], ranks: slice, memory: int | None, workers_on_card: int
    ) -> None:
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        usable = int(_USABLE * free) // workers_on_card
        super().__init__(subjects, indices, ranks, min(memory or usable, usable))

    def _prefetch(self, batch: Batch) -> None:
        with side_streams(_STREAMS + 1)[-1] as stream:
            for mirror in (batch.codes, batch.table, batch.indices):
                mirror.on_device()
            stream.synchronize()

    def _scan(self, batch: Batch, strands: Strands, costs: Costs) -> Mirror:
        cut, pieces = batch.cut(strands, costs)
        tables = [(batch.whole.lengths, cut, batch.table)]
        if cut:
            tables.append((pieces.lengths, 0, Mirror("pieces", pieces.table())))
        letters, blocks = len(batch.subjects.codes), SCAN_BLOCKS * multiprocessor_count()
        narrow, wide = list[Step](), list[Step]()
        for lengths, first, table in tables:
            if is_narrow(costs):
                narrow += _steps(narrow_launches(strands, lengths, first, letters, blocks), lengths, table)
            wide += _steps(wide_launches(strands, lengths, first, costs), lengths, table)
        marks = Mirror("scores", device=cupy.zeros((len(strands), len(batch.subjects)), np.int32))
        for steps in filter(None, (narrow, wide)):
            self._run(steps, batch, strands, costs, marks)
        return marks

    def _run(self, steps: list[Step], batch: Batch, strands: Strands, costs: Costs, marks: Mirror) -> None:
        """Launch side by side, those with the longest single path first, and make the current stream wait for all."""
        steps.sort(key=lambda step: -step[0].longest * step[0].tiles)
        streams = side_streams(_STREAMS + 1)[: min(_STREAMS, len(steps))]
        room = self.working_bytes // (2 * len(streams))
        layouts = [_layout(launch, room) for launch, _ in steps]
        sizes = [max(size for _, size in layouts[number :: len(streams)]) for number in range(len(streams))]
        edges, taken = [cupy.empty(size, np.int64) for size in sizes], cupy.zeros(len(steps), np.uint32)
        jobs = Mirror("queries", np.concatenate([launch.jobs.reshape(-1) for launch, _ in steps])).on_device()
        queries, subjects, scores = (
            strands.codes.on_device(),
            batch.codes.on_device(once=self.resident),
            marks.to_write(),
        )
        tables = [table.on_device()[launch.subjects] for launch, table in steps]
        matrix, redo_from = Mirror("matrix", costs.matrix).on_device(), np.uint32(NARROW_LIMIT * is_narrow(costs))

        # Loading a kernel waits for those that run, so all are loaded first.
        programs = (scan_program(launch.packing, launch.shape, launch.tiles > 1, costs) for launch, _ in steps)
        functions = [kernel(program, "scan") for program in programs]

        current = cupy.cuda.get_current_stream()
        ready = current.record()
        for number, ((launch, _), (blocks, _), table) in enumerate(zip(steps, layouts, tables, strict=True)):
            arguments = (
                *(queries, jobs, np.int32(len(launch.jobs)), subjects, table, np.int32(len(table))),
                *(matrix, redo_from, scores, np.int64(scores.shape[1])),
                *(edges[number % len(streams)], np.int64(launch.longest), taken[number:]),
            )
            with streams[number % len(streams)] as stream:
                stream.wait_event(ready)
                functions[number]((blocks,), (SCAN_THREADS,), arguments)
            jobs = jobs[launch.jobs.size :]
        for stream in streams:  # what is freed on return is reused only by the current stream, after this wait
            current.wait_event(stream.record())

    def _select(self, marks: Mirror, batch: Batch, top: int) -> Keys:
        if top > SELECT_SLICE // 4:
            return super()._select(marks, batch, top)
        kept = _keep_highest("select_scores", top, marks.on_device(), batch.indices.on_device())
        while kept.shape[1] > top:
            kept = _keep_highest("select_keys", top, kept)
        return Mirror("hits", device=kept).on_host()

    def _align(self, task: PairTask, pairs: Pairs, costs: Costs, mode: int) -> Results:
        return on_card(self.working_bytes // 2, task, pairs, costs, mode)


def card_name() -> str:
    return str(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"])


def _steps(launches: Iterable[Launch], lengths: NDArray[np.int64], table: Mirror) -> list[Step]:
    if limit := most_cells():
        launches = [part for launch in launches for part in shortened(launch, lengths, limit)]
    return [(launch, table) for launch in launches]


def _layout(launch: Launch, room: int) -> tuple[int, int]:
    """How many blocks to launch, and their scratch for tile edges: at most `room` bytes, but one block at least."""
    edges = launch.longest * launch.groups if launch.tiles > 1 else 0
    blocks = max(1, min(launch.items, SCAN_BLOCKS * multiprocessor_count(), room // max(8 * edges, 1)))
    return blocks, blocks * edges


def _keep_highest(name: str, top: int, values: Any, *more: Any) -> Any:
    rows, columns = values.shape
    slices = -(-columns // SELECT_SLICE)
    kept = cupy.empty((rows, slices * top), np.int64)
    arguments = values, *more, np.int32(columns), np.int32(top), kept
    kernel(select_program(), name)((rows * slices,), (SELECT_THREADS,), arguments)
    return kept
