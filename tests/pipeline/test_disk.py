import os
import shutil
from types import SimpleNamespace

import pytest

from gpukit._errors import InputError
from gpukit.pipeline.machines.disk import check_space
from gpukit.pipeline.samples import Lane, Sample


@pytest.mark.parametrize(
    ("streamed", "free_gb", "outcome"),
    [(("s",), 110, "quiet"), (("s",), 72, "warned"), (("s",), 45, "refused"), ((), 110, "warned"), ((), 72, "refused")],
)
def test_a_human_at_30x_whose_results_take_70_gb(tmp_path, monkeypatch, caplog, streamed, free_gb, outcome):
    reads = tmp_path / "reads.fastq.gz"
    reads.write_bytes(b"\x1f\x8b")
    os.truncate(reads, 58 * 10**9)  # sparse
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=free_gb * 10**9))
    samples = [Sample("s", None, (Lane(str(reads), None),), ())]
    plan = SimpleNamespace(streamed=streamed, genome_length=3_100_000_000)
    try:
        check_space(tmp_path, plan, samples, samples, 6.2e9)
    except InputError:
        assert outcome == "refused"
    else:
        assert outcome == ("warned" if "GB free" in caplog.text else "quiet")
