"""Launches generated kernels: chooses the group of threads that fills an input, and how many inputs run at once."""

import functools
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from gpukit._errors import DeviceError
from gpukit.adp._backends import cuda
from gpukit.adp._backends.cuda import TRACE_THREADS, CudaKernel
from gpukit.adp._backends.thread_group import CAPACITIES, WARP, ThreadGroup
from gpukit.adp._backends.whole_card import partial_bytes
from gpukit.adp._codegen.kernel import Kernel
from gpukit.adp._codegen.task import KernelSpec, Launch, Output, footprint, posterior_offsets, within_limit
from gpukit.adp._ir.statements import NUMPY_TYPES
from gpukit.adp._passes.number_types import Sum
from gpukit.device.choice import gpu_ids
from gpukit.device.cuda import PORTABLE_SHARED_BYTES, current_target, kernel, multiprocessor_count
from gpukit.device.threads import slices_of, thread_count

_MOST_BYTES = 4 << 30  # of tables on one stream, unless one input needs more
_THREADS_PER_PROCESSOR = 2048
_COPIED_AT_ONCE = 1 << 20  # entries

_constants: weakref.WeakKeyDictionary[Kernel, dict[int, Any]] = weakref.WeakKeyDictionary()


def queues(threads: int | None) -> list[Callable[[KernelSpec, Launch], Callable[[], Output]]]:
    """Two streams on each card, so that one computes while the other copies."""
    return [functools.partial(_start, card, _stream(card, turn), threads) for turn in range(2) for card in gpu_ids()]


@functools.cache
def _stream(card: int, turn: int) -> Any:
    with cupy.cuda.Device(card):
        return cupy.cuda.Stream(non_blocking=True)


def choose_group(task: KernelSpec, launch: Launch) -> ThreadGroup:
    if task.plan.is_serial():
        return ThreadGroup("thread", 128)
    side_by_side = min(launch.count, _MOST_BYTES // launch.value(footprint(task).size))
    if launch.longest + launch.longest2 < CAPACITIES[-1] or side_by_side >= multiprocessor_count():
        return cuda.block_group(task, launch.longest, current_target())
    # A sum of floats depends on its order, so threads cannot divide it.
    ordered = any(isinstance(number, Sum) for number in task.numbers)
    divided = ThreadGroup("card", WARP, rows=32)
    if ordered or task.plan.rules.tracks > 1 or partial_bytes(task, divided) > PORTABLE_SHARED_BYTES:
        return ThreadGroup("card", 64)
    return divided


def _start(card: int, stream: Any, threads: int | None, task: KernelSpec, launch: Launch) -> Callable[[], Output]:
    with cupy.cuda.Device(card), stream:
        try:
            run = _Run(card, stream, task, launch)
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise DeviceError(
                f"The GPU has too little free memory for the tables of an input of {launch.longest:,} letters. "
                "Free some, or choose the device 'cpu'."
            ) from error
    return functools.partial(run.wait, threads)


@functools.cache
def _copiers(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="gpukit-copier")


def _unpinned(pinned: NDArray[np.float64], threads: int | None) -> tuple[NDArray[np.float64], list[Future[None]]]:
    """Starts a copy in ordinary memory. One thread clears and fills new pages more slowly than the card makes them."""
    if pinned.size <= _COPIED_AT_ONCE:
        return pinned.copy(), []
    copy, copiers = np.empty_like(pinned), _copiers(thread_count(threads))
    return copy, [copiers.submit(np.copyto, copy[at], pinned[at]) for at in slices_of(pinned.size, _COPIED_AT_ONCE)]


class _Run:
    def __init__(self, card: int, stream: Any, task: KernelSpec, launch: Launch) -> None:
        self.card, self.stream, self.task, self.launch = card, stream, task, launch
        thread_group, shape = choose_group(task, launch), (launch.count, launch.width)
        fill, self.kept_area = cuda.generate(task, thread_group), cuda.kept_area(task)
        self.jobs, self.tape = cupy.asarray(launch.jobs), cupy.asarray(launch.tape)
        self.required = self.jobs if launch.required is None else cupy.asarray(launch.required)
        self.annotations = self.jobs if launch.annotations is None else cupy.asarray(launch.annotations)
        self.flags, self.best_sizes = cupy.zeros(launch.count, np.uint8), cupy.zeros(shape, np.int32)
        self.scores = [cupy.full(shape, number.none, NUMPY_TYPES[number.dtype]) for number in task.numbers]
        self.marks = cupy.zeros(launch.tape.size if task.traces else 1, np.uint8)
        work_bytes, kept_bytes = launch.value(fill.work.size), launch.value(self.kept_area.size)
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        budget = min(_MOST_BYTES, free // 3)
        at_once = min(
            launch.count, max(budget // (kept_bytes + (work_bytes if thread_group.kind == "card" else 0) + 1), 1)
        )
        per_block = thread_group.threads if thread_group.kind == "thread" else 1
        blocks = -(-at_once // per_block)
        if thread_group.kind != "card" and work_bytes:
            resident = multiprocessor_count() * (_THREADS_PER_PROCESSOR // fill.threads)
            blocks = min(blocks, resident, max(budget // (work_bytes * per_block), 1))
        stacks = at_once * launch.value(cuda.generate_trace(task).work.size) if task.traces else 0
        self.workspace = cupy.empty(max(min(blocks * per_block, at_once) * work_bytes, stacks, 8), np.uint8)
        self.kept = cupy.empty(max(at_once * kept_bytes, 8), np.uint8)
        self.posteriors: Any = None
        if task.outside:
            offsets = posterior_offsets(task.outside, launch, task.plan.rules.tracks)
            self.offsets, self.posteriors = cupy.asarray(offsets), cupy.zeros(int(offsets[-1]), np.float64)
        for first in range(0, launch.count, at_once):
            rows = slice(first, min(first + at_once, launch.count))
            if thread_group.kind == "card":
                self._spread(fill, thread_group, rows)
            else:
                arguments = self._arguments(fill, rows)
                self._function(fill)((blocks,), (fill.threads,), arguments, shared_mem=fill.shared_bytes)
            if task.traces:
                trace = cuda.generate_trace(task)
                grid = -(-(rows.stop - first) // TRACE_THREADS)
                self._function(trace)((grid,), (TRACE_THREADS,), self._arguments(trace, rows))
            if task.outside:
                self._outside(rows, budget // 2)
        # The pool hands memory out again only to later work on the same stream.
        del self.workspace
        if task.outside:
            pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(self.posteriors.nbytes), float, self.posteriors.size)
            self.posteriors = self.posteriors.get(stream, out=pinned, blocking=False)
        if task.traces or not task.written:
            self.kept = self.kept[:0].copy()

    def _outside(self, rows: slice, budget: int) -> None:
        thread_group = cuda.outside_group(self.task, self.launch.longest, current_target())
        built, count = cuda.generate_outside(self.task, thread_group), rows.stop - rows.start
        work_bytes = max(self.launch.value(built.work.size), 8)
        per_block = thread_group.threads if thread_group.kind == "thread" else 1
        resident = multiprocessor_count() * (_THREADS_PER_PROCESSOR // built.threads)
        blocks = min(-(-count // per_block), resident, max(budget // (work_bytes * per_block), 1))
        if (needed := min(blocks * per_block, count) * work_bytes) > self.workspace.size:
            self.workspace = cupy.empty(needed, np.uint8)
        arguments = *self._arguments(built, rows), self.offsets[rows], self.posteriors
        self._function(built)((blocks,), (built.threads,), arguments, shared_mem=built.shared_bytes)

    def _spread(self, fill: CudaKernel, thread_group: ThreadGroup, rows: slice) -> None:
        function, arguments, launch = self._function(fill), self._arguments(fill, rows), self.launch
        for diagonal in range(launch.band + 1):
            cells = launch.longest + 1 - (diagonal if self.task.plan.rules.tracks == 1 else 0)
            grid = (-(-cells // thread_group.threads), rows.stop - rows.start)
            function(
                grid,
                (thread_group.threads, thread_group.rows),
                (*arguments, np.int32(diagonal)),
                shared_mem=fill.shared_bytes,
            )

    def _function(self, built: CudaKernel) -> Any:
        return kernel(built.program, built.kernel.code.name, built.shared_bytes)

    def _arguments(self, built: CudaKernel, rows: slice) -> tuple[Any, ...]:
        copies = _constants.setdefault(built.kernel, {})
        if self.card not in copies:
            copies[self.card] = cupy.asarray(built.kernel.constants.memory())
            self.stream.synchronize()  # other streams will read them too
        inputs = (
            self.jobs[rows],
            self.tape,
            self.required,
            copies[self.card],
            self.annotations,
            self.workspace,
            self.kept,
        )
        outputs = self.flags[rows], self.marks, *(scores[rows] for scores in self.scores), self.best_sizes[rows]
        scalars = self.launch.scalars() | {"count": rows.stop - rows.start}
        return *inputs, *outputs, *map(np.int32, scalars.values())

    def wait(self, threads: int | None) -> Output:
        with cupy.cuda.Device(self.card), self.stream:
            scores = [array.get() for array in within_limit(self.task, self.launch, self.scores, self.best_sizes)]
            output = Output(self.flags.get(), scores, self.marks.get(), self.kept.get(), self.kept_area)
        if self.posteriors is None:
            return output
        (posteriors, copies), self.posteriors = _unpinned(self.posteriors, threads), None
        return output._replace(posteriors=posteriors, copies=copies)
