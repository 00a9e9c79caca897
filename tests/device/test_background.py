import os
import time

import pytest

from gpukit import InputError
from gpukit.device.background import meanwhile


@pytest.mark.parametrize("threads", [1, 2])
def test_the_task_is_done_by_the_end_of_the_block(tmp_path, threads):
    with meanwhile(lambda: (tmp_path / "pid").write_text(str(os.getpid())), threads):
        pass
    assert ((tmp_path / "pid").read_text() == str(os.getpid())) == (threads == 1)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_error_of_the_task_is_raised(threads):
    def fail():
        raise InputError("no room")

    with pytest.raises(InputError, match="no room"), meanwhile(fail, threads):
        pass


def test_a_worker_that_dies_is_an_error():
    with pytest.raises(MemoryError), meanwhile(lambda: os._exit(1), 2):
        pass


def test_an_error_in_the_block_ends_the_task(tmp_path):
    with pytest.raises(KeyError), meanwhile(lambda: (time.sleep(20), (tmp_path / "late").touch()), 2):
        raise KeyError
    assert not (tmp_path / "late").exists()
