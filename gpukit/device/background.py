"""A forked process that writes files while this one goes on."""

import contextlib
import multiprocessing
import signal
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

from gpukit.device.threads import thread_count


@contextlib.contextmanager
def meanwhile(task: Callable[[], None], threads: int | None) -> Iterator[None]:
    """Does the task by the end of the block, and raises its error there.

    The task must not log or use the GPU, and what it changes in memory may be lost.
    """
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
        error.add_note(traceback.format_exc())  # its own does not reach the parent
        report.send(error)
    else:
        report.send(None)
