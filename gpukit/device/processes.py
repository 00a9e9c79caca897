"""Forked processes, for work in Python that threads would take in turns."""

import ctypes
import gc
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from gpukit.device.clock import Progress
from gpukit.device.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

ALONE_SECONDS = 0.1  # of work before any process starts; a small job ends in that time
_SECONDS_A_PROCESS = 0.25  # of work, to repay its start
_PARTS_A_PROCESS = 16  # so that they end together
_SET_PARENT_DEATH_SIGNAL = 1

_inherited: tuple[Callable[[Any], Any], Sequence[Any]]  # in a worker


def map_processes(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int | None,
    meanwhile: Callable[[], None] | None = None,
) -> list[Result]:
    """`map`, in order. Workers inherit the function, the items and all that those refer to; only results are copied.

    The function must not log or use the GPU, and what it changes is lost. No other thread may be at work meanwhile.
    If there are workers, this process calls `meanwhile` while it waits for them.
    """
    count, started, progress = thread_count(threads), time.perf_counter(), Progress(len(items))
    results: list[Result] = []
    # Working alone at first also loads the compiled code once for all. That is mostly in the first item's time.
    for done, item in enumerate(items):
        if done == 1:
            started = time.perf_counter()
        spent = time.perf_counter() - started
        if count > 1 and done >= 2 and spent >= ALONE_SECONDS:
            left = spent / (done - 1) * (len(items) - done)
            if (workers := min(count, len(items) - done, int(left / max(_SECONDS_A_PROCESS, 1e-9)))) > 1:
                return results + _in_workers(function, items[done:], workers, progress, meanwhile)
        results.append(function(item))
        progress.advance(1)
    return results


def _in_workers(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int,
    progress: Progress,
    meanwhile: Callable[[], None] | None,
) -> list[Result]:
    size = -(-len(items) // (workers * _PARTS_A_PROCESS))
    parts = [slice(start, start + size) for start in range(0, len(items), size)]
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (function, items, os.getpid()))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)  # idle ones hold no lock
            done = pool.map(_work, parts)
        if meanwhile:
            meanwhile()
        results: list[Result] = []
        for part in done:
            results += part
            progress.advance(len(part))
        return results
    except BrokenProcessPool as error:
        raise MemoryError("a worker was killed") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[Any], Any], items: Sequence[Any], parent: int) -> None:
    global _inherited
    _inherited = function, items
    gc.freeze()  # a collection would write to every inherited object, and so copy its page
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # and removes its own unfinished files
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _work(part: slice) -> list[Any]:
    function, items = _inherited
    return list(map(function, items[part]))
