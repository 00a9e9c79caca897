"""On one machine, jobs are forked from a process that has already loaded NumPy, Numba and gpukit.

That saves each job about a second, which is most of a bacterial sample's time between BAM and VCF. Snakemake still
starts a script for each job. The script hands its job over and waits for it, and the job ends if the script does.
"""

import atexit
import contextlib
import importlib
import multiprocessing
import os
import pickle
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpukit.pipeline.job_context import INTERRUPTED, memory_remedy

_ADDRESS = "GPUKIT_JOB_SERVER"
_SERVE = f"from {__name__} import serve; serve()"
_PRELOADED = ("snakemake.iocontainers", "gpukit.pipeline.jobs", "gpukit.mapper.sample", "gpukit.sv.cohort.stages")


def start() -> None:
    """For the scripts that this process starts from now on. The server ends with this process."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")  # Linux gives it a name, and there is no file for a killed run to leave behind
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # a process that forks should have no threads
        )
        os.environ[_ADDRESS] = listener.getsockname().hex()
    atexit.register(server.communicate)


def hand_over(job: Callable[[Any], None], snakemake: Any) -> None:
    """If there is a server, it runs `job(snakemake)`, and this process exits as that does."""
    address = os.environ.pop(_ADDRESS, None)
    if address is None or "numpy" in sys.modules:
        return  # a lab's edited script may have loaded and changed more of gpukit, so it does the job itself
    problem = (
        f"error: the job was killed, as happens when the machine runs out of memory. {memory_remedy(snakemake.rule)}"
    )
    try:
        with contextlib.suppress(ConnectionError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(bytes.fromhex(address))
            connection.sendall(pickle.dumps((job, snakemake, dict(os.environ), Path.cwd())))
            if status := connection.recv(1):
                sys.exit(status[0])
    except KeyboardInterrupt:
        problem = INTERRUPTED
    sys.exit(f"gpukit [{' '.join([snakemake.rule, *snakemake.wildcards])}] {problem}")


def serve() -> None:
    signal.signal(signal.SIGINT, lambda number, frame: None)  # Ctrl-C ends each script, and so its job
    listener = socket.socket(fileno=int(sys.argv[1]))
    for module in _PRELOADED:
        importlib.import_module(module)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user == os.getuid():
                multiprocessing.get_context("fork").Process(target=_run, args=(listener, connection)).start()


def _run(listener: socket.socket, connection: socket.socket) -> None:
    listener.close()
    job, snakemake, environment, folder = pickle.load(connection.makefile("rb"))
    environment.setdefault("CUPY_CACHE_DIR", os.environ["CUPY_CACHE_DIR"])  # set when gpukit was loaded here
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    threading.Thread(target=_end_with_script, args=(connection,), daemon=True).start()
    status = 0
    try:
        job(snakemake)
    except SystemExit as ending:
        status = int(ending.code or 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # nothing is left to clean up when the script now ends
    with contextlib.suppress(ConnectionError):
        connection.sendall(bytes([status]))


def _end_with_script(connection: socket.socket) -> None:
    connection.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)
