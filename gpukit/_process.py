"""Settings for a process that gpukit owns: a command or a workflow job."""

import contextlib
import gc
import signal
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def own_process() -> Iterator[None]:
    # Unwinding removes unfinished output, which the default action of SIGTERM would leave behind.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Numba makes many objects and no garbage; scanning them, while it loads and at exit, takes half a second.
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.freeze()
