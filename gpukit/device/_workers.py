"""One thread for each GPU, with its own context and stream."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from gpukit.device._choice import gpu_ids

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_thread_state = threading.local()


class Worker:
    """Runs tasks one after another on one card, or on the CPU if `card` is None."""

    def __init__(self, card: int | None) -> None:
        self.card = card
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="gpukit-worker", initializer=self._enter)

    def submit(
        self, task: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        """Queue a task. It must wait for its stream before it hands device memory to another thread."""
        return self._thread.submit(task, *args, **kwargs)

    def _enter(self) -> None:
        if self.card is not None:
            import cupy

            cupy.cuda.Device(self.card).use()
            self._stream = cupy.cuda.Stream(non_blocking=True)
            self._stream.use()


def side_streams(count: int) -> list[Any]:
    """More streams for the calling worker. They are kept, since CuPy reuses freed memory only within a stream."""
    import cupy

    streams: list[Any] = vars(_thread_state).setdefault("streams", [])
    streams += [cupy.cuda.Stream(non_blocking=True) for _ in range(count - len(streams))]
    return streams[:count]


def gpu_workers() -> tuple[Worker, ...]:
    """The process's workers, one for each entry of `gpu_ids`."""
    return _workers(tuple(gpu_ids()))


@functools.cache
def _workers(cards: tuple[int, ...]) -> tuple[Worker, ...]:
    return tuple(map(Worker, cards))
