import os

import pytest

from gpukit import DeviceError
from gpukit.device import processes


@pytest.fixture(autouse=True)
def fork_at_once(monkeypatch):
    monkeypatch.setattr(processes, "ALONE_SECONDS", 0)
    monkeypatch.setattr(processes, "_SECONDS_A_PROCESS", 0)


def test_the_parent_does_other_work_only_while_it_has_workers():
    for threads, calls in ((1, []), (2, [os.getpid()])):
        called = []
        results = processes.map_processes(abs, range(-9, 0), threads, lambda own=called: own.append(os.getpid()))
        assert (results, called) == (list(range(9, 0, -1)), calls)


def test_an_error_in_that_work_reaches_the_caller():
    def fail():
        raise DeviceError("no card")

    with pytest.raises(DeviceError, match="no card"):
        processes.map_processes(abs, range(9), 2, fail)
