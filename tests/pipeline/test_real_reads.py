"""The whole workflow on real reads with known variants."""

import json
import subprocess
import sys

import pytest
from Bio import SeqIO

from tests.workflow import new_lab, passing_records, read_table, record_lines, snakemake


def run_lambda(shared, folder, device):
    reads = shared / "data/reads/lambda"
    lab = new_lab(folder, samples_csv=f"sample,fq1,fq2\nphage,{reads / 'R1.fastq.gz'},\n")
    snakemake(lab, reference=reads / "ref.fa", samples="samples.csv", device=device)
    return lab / "results"


def test_lambda_has_one_deletion_exact_to_the_base(shared, tmp_path):
    results = run_lambda(shared, tmp_path, "cpu")
    [deletion] = passing_records(results / "phage/variants.vcf.gz")
    # The published bases 21,738-27,733, left-aligned over their five bases of homology.
    assert (deletion.alts, deletion.pos, deletion.stop) == (("<DEL>",), 21732, 27728)
    genome = SeqIO.read(shared / "data/reads/lambda/ref.fa", "fasta").seq
    assert genome[: deletion.pos] + genome[deletion.stop :] == genome[:21737] + genome[27733:]
    folded = {int(row["start"]) for row in read_table(results / "phage/structures.tsv") if row["structure"]}
    assert set(range(21750, 27550, 50)) <= folded
    # Reads of 35 bases align a little way across the junction, with mismatches.
    small = [record.pos for record in passing_records(results / "phage/small_variants.vcf.gz")]
    assert [position for position in small if 21_700 < position < 27_800] == [21_714]
    assert len(small) >= 26


@pytest.mark.gpu
def test_lambda_on_the_gpu_equals_the_cpu(shared, tmp_path):
    on_gpu, on_cpu = (run_lambda(shared, tmp_path / device, device) for device in ("gpu", "cpu"))
    for stage in ("map_sample", "windows", "find_junctions", "fold.000000"):
        log = (on_gpu / f"_logs/samples/phage/{stage}.log").read_text()
        assert "on the GPU" in log
        assert "on the CPU" not in log
    assert len(passing_records(on_gpu / "phage/variants.vcf.gz")) == 1
    assert record_lines(on_gpu / "phage/variants.vcf.gz") == record_lines(on_cpu / "phage/variants.vcf.gz")
    for name in ("structures.tsv", "windows.tsv.gz"):
        assert (on_gpu / "phage" / name).read_bytes() == (on_cpu / "phage" / name).read_bytes()


def run_with_control(shared, folder, name, **config):
    """The results, and the score of the sample `case` against the set's truth."""
    reads = shared / "data/reads" / name
    sheet = (
        "sample,fq1,fq2,control\n"
        f"case,{reads}/R1.fastq.gz,{reads}/R2.fastq.gz,normal\n"
        f"normal,{reads}/normal_R1.fastq.gz,{reads}/normal_R2.fastq.gz,\n"
    )
    lab = new_lab(folder, samples_csv=sheet)
    snakemake(lab, "results/cohort.vcf.gz", reference=reads / "ref.fa", samples="samples.csv", **config)
    files = [reads / "ref.fa", reads / "truth.vcf", lab / "results/case/variants.vcf.gz"]
    scorer = [sys.executable, shared / "tools/sv/score.py", *files, "--ignore", reads / "ignore.bed", "--json"]
    return lab / "results", json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)


def test_hcc1954_has_both_junctions_in_the_tumour_alone(shared, tmp_path):
    results, score = run_with_control(shared, tmp_path, "hcc1954")
    assert [score["ALL"][key] for key in ("truth", "found", "exact", "false")] == [2, 2, 1.0, 0]
    assert passing_records(results / "normal/variants.vcf.gz") == []


def test_the_evolved_yeast_differs_from_its_ancestor_by_the_amplification(shared, tmp_path):
    results, score = run_with_control(shared, tmp_path, "yeast_gap1", ploidy=1)
    assert (score["CNV"]["found"], score["ALL"]["false"]) == (1, 0)
    assert [record.info["SVTYPE"] for record in passing_records(results / "normal/variants.vcf.gz")] == ["INS"]


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "ploidy"), [("hcc1954", 2), ("yeast_gap1", 1)])
def test_a_sample_and_its_control_on_the_gpu_equal_the_cpu(shared, tmp_path, name, ploidy):
    on_gpu, on_cpu = (
        run_with_control(shared, tmp_path / device, name, device=device, ploidy=ploidy)[0] for device in ("gpu", "cpu")
    )
    assert "mapping: on the GPU" in (on_gpu / "_logs/samples/case/map_sample.log").read_text()
    assert (on_gpu / "case/alignments.bam").read_bytes() == (on_cpu / "case/alignments.bam").read_bytes()
    assert record_lines(on_gpu / "cohort.vcf.gz") == record_lines(on_cpu / "cohort.vcf.gz") != []
