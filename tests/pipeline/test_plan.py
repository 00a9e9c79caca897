import pysam
import pytest

from gpukit import InputError
from gpukit.pipeline._config import resolve_config
from gpukit.pipeline._plan import make_plan


@pytest.mark.parametrize("bam", ["results/a/alignments.bam", "{}/results/a/alignments.bam", "link.bam"])
def test_an_earlier_result_is_no_input_to_a_run_that_would_replace_it(tmp_path, monkeypatch, bam):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results/a").mkdir(parents=True)
    pysam.AlignmentFile("results/a/alignments.bam", "wb", header={"SQ": [{"SN": "one", "LN": 4}]}).close()
    (tmp_path / "link.bam").symlink_to("results/a/alignments.bam")
    (tmp_path / "genome.fa").write_text(">one\nACGT\n")
    (tmp_path / "sheet.csv").write_text(f"sample,bam\na,{bam.format(tmp_path)}\n")
    config = resolve_config({"reference": "genome.fa", "samples": "sheet.csv"})
    with pytest.raises(InputError, match="bam: is an input, which this run would replace"):
        make_plan(config, tmp_path)
    assert list(make_plan(config | {"outdir": "again"}, tmp_path).samples) == ["a"]
