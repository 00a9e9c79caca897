"""A job that runs in the server, for a script that Snakemake has started."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from gpukit.device.cache import cache_folder

SERVER = """
import os
from gpukit.pipeline.machines import job_server

job_server.start()
print(os.environ["GPUKIT_JOB_SERVER"], flush=True)
input()
"""
SCRIPT = """
import signal
from types import SimpleNamespace as Named

from gpukit.pipeline import jobs

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
unused = dict.fromkeys(["params", "wildcards", "threads", "resources", "config"], {})
files = {"input": Named(hits=["pipe"]), "output": Named(hits="table"), "log": ["log"]}
jobs.gather_hits(Named(rule="gather", **files, **unused))
"""
SHOWING_CACHE = """
from gpukit.pipeline.machines.job_server import hand_over


class Job:
    def __reduce__(self):
        return eval, ("lambda snakemake: __import__('os').system('echo $CUPY_CACHE_DIR > folder')",)


hand_over(Job(), __import__("types").SimpleNamespace(rule="show"))
"""


@pytest.fixture(scope="module")
def server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SERVER], text=True, **pipes) as run:
        address = run.stdout.readline().strip()
        [process] = psutil.Process(run.pid).children()
        yield process, address
        run.communicate("\n")
    assert not process.is_running()


def open_once_read(pipe, script):
    """A plain `open` would wait for ever for a job that has failed."""
    while script.poll() is None:
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "w")
        time.sleep(0.01)
    pytest.fail(script.stderr.read())


@pytest.fixture
def waiting(server, tmp_path):
    """The script, the job, and the pipe that the job is copying."""
    os.mkfifo(tmp_path / "pipe")
    options = {"cwd": tmp_path, "env": os.environ | {"GPUKIT_JOB_SERVER": server[1]}, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", SCRIPT], text=True, **options) as script,
        open_once_read(tmp_path / "pipe", script) as pipe,
    ):
        [job] = [child for child in server[0].children() if child.status() != psutil.STATUS_ZOMBIE]
        wait_until(job, psutil.STATUS_SLEEPING)  # Python misses a signal that comes just before it starts to read
        yield script, job, pipe


def wait_until(job, status):
    for _ in range(6000):
        if job.status() == status:
            return
        time.sleep(0.01)
    pytest.fail(f"the job is not {status}")


def test_the_script_ends_with_its_job(waiting, tmp_path):
    script, job, pipe = waiting
    with pipe:
        pipe.write("header\n")
    assert script.wait() == 0
    assert (tmp_path / "table").read_text() == "header\n"
    wait_until(job, psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(("number", "said"), [(signal.SIGINT, "[gather] interrupted; run"), (signal.SIGKILL, "")])
def test_the_job_ends_with_its_script_and_leaves_no_output(waiting, tmp_path, number, said):
    script, job, _ = waiting
    script.send_signal(number)
    wait_until(job, psutil.STATUS_ZOMBIE)
    assert said in script.stderr.read()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "pipe"]


def test_a_killed_job_fails_its_script(waiting):
    script, job, _ = waiting
    job.kill()
    assert "error: the job was killed" in script.stderr.read()
    assert script.wait() == 1


def test_a_job_keeps_its_kernels_in_gpukits_cache(server, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "CUPY_CACHE_DIR"}
    environment["GPUKIT_JOB_SERVER"] = server[1]
    subprocess.run([sys.executable, "-c", SHOWING_CACHE], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "folder").read_text().strip() == os.environ.get("CUPY_CACHE_DIR", str(cache_folder("cuda")))
