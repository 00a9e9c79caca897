"""Host arrays of any size through the GPUs.

Each card has several lanes: a thread with a stream of its own, which takes one piece after another through pinned
memory, the kernels and back. While one lane computes, the others copy.
"""

import functools
import threading
from collections.abc import Mapping
from concurrent.futures import wait
from typing import Any

import cupy
import numpy as np

from gpukit.device._choice import gpu_ids
from gpukit.device._workers import Worker
from gpukit.windows._budget import least_budget, piece_limits
from gpukit.windows._compute import Array, compute
from gpukit.windows._gpu import GpuBackend, free_memory
from gpukit.windows._layout import Layout, Piece
from gpukit.windows._request import RANKED, Request, Statistic

STRIDE = 1 << 21
RANKED_STRIDE = 1 << 23  # these make many launches for each piece
MOST_LANES = 16  # for each card

_MOST_RESULTS = 1 << 23  # numbers from one piece, which bounds the pinned memory


def run_streamed(
    values: Array,
    layout: Layout,
    request: Request,
    outputs: Mapping[Statistic, Array],
    threads: int,
    device_memory: int | None,
) -> None:
    if not layout.count:
        return
    cards = gpu_ids()
    budget = device_memory or min(_lane(card, 0).submit(free_memory).result() // cards.count(card) for card in cards)
    stride = RANKED_STRIDE if request.of_kind(*RANKED) else STRIDE
    lanes = min(max(threads // len(cards), 2), MOST_LANES, -(-len(values) // stride))
    lanes = max(min(lanes, budget // (2 * least_budget(layout, request, values.dtype))), 1)
    stride, windows = piece_limits(budget // lanes, stride, layout, request, values.dtype)
    windows = min(windows, max(_MOST_RESULTS // request.columns, layout.size // layout.step, 1))
    pieces, taking, stopped = layout.pieces(stride, windows), threading.Lock(), threading.Event()

    def work() -> None:
        try:
            while not stopped.is_set():
                with taking:
                    piece = next(pieces, None)
                if piece is None:
                    return
                _run_piece(values, piece, request, outputs)
        except BaseException:
            stopped.set()
            raise

    running = [_lane(card, number).submit(work) for number, card in enumerate(cards * lanes)]
    try:
        wait(running)
    finally:
        stopped.set()
    for lane in running:
        lane.result()


@functools.cache
def _lane(card: int, number: int) -> Worker:
    """Kept, since CuPy reuses freed device memory only within a stream."""
    return Worker(card)


def _run_piece(values: Array, piece: Piece, request: Request, outputs: Mapping[Statistic, Array]) -> None:
    stream = cupy.cuda.get_current_stream()
    part = values[piece.values]
    sent = _pinned(part.shape, part.dtype.newbyteorder("="))
    sent[:] = part
    on_device = cupy.empty(sent.shape, sent.dtype)
    try:
        on_device.set(sent, stream)
        results = request.allocate(cupy, piece.layout.count, sent.dtype)
        compute(GpuBackend(), on_device, piece.layout, request, results)
        for statistic, result in results.items():
            outputs[statistic][piece.windows] = result.get(stream, out=_pinned(result.shape, result.dtype))
    finally:
        stream.synchronize()  # the pinned buffer goes back to a pool that all lanes share


def _pinned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    count = int(np.prod(shape))
    return np.frombuffer(cupy.cuda.alloc_pinned_memory(count * dtype.itemsize), dtype, count).reshape(shape)
