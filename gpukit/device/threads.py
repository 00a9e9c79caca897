"""CPU threads for compiled functions, which release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from gpukit._errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """The number asked for; None means every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}.")
    return threads


def map_threads(function: Callable[[Item], Result], items: Iterable[Item], threads: int | None) -> Iterator[Result]:
    """Lazy `map` on threads, in order. It reads only a few items ahead, so memory stays bounded."""
    count = thread_count(threads)
    if count == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count) as pool:
        yield from map_on_pool(pool, function, items, 2 * count)


def map_on_pool(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """The same for steps that share their threads. At most `ahead` items are taken beyond the one that is due."""
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(pool.submit(function, item))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def slices_of(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def batches_of(items: Iterable[Item], weight: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """A batch ends with the item by which its weight reaches the limit. No item is read ahead."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        if (total := total + weight(item)) >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
