"""A forked process that writes files while this one goes on."""

import contextlib
import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

from gpukit.device.threads import thread_count


@contextlib.contextmanager
def meanwhile(task: Callable[[], None], threads: int | None) -> Iterator[None]:
    """Does the task by the end of the block, and raises its error there. It is bound as by `map_processes`."""
    if thread_count(threads) == 1:
        yield
        task()
        return
    context = multiprocessing.get_context("fork")
    outcome, report = context.Pipe(duplex=False)
    worker = context.Process(target=_run, args=(task, report))
    with report, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)  # idle ones hold no lock
        worker.start()
    try:
        yield
        try:
            error = outcome.recv()
        except EOFError:
            error = MemoryError("a worker was killed")
    except BaseException:
        worker.terminate()
        raise
    finally:
        worker.join()
        outcome.close()
    if error:
        raise error


def _run(task: Callable[[], None], report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    try:
        task()
    except Exception as error:
        report.send(error)
    else:
        report.send(None)
