"""The workflow's stages on a cohort: controls, genotypes, the window signals, and equality with the command."""

import json
import logging
import resource
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
import pytest

from gpukit.device import processes
from gpukit.formats.files.stage_files import load, save
from gpukit.genome import kmer_places
from gpukit.genome.contigs import Contigs
from gpukit.reads.bam import bookmarks, regions
from gpukit.sv import stages, steps
from gpukit.sv.cohort import stages as cohort
from gpukit.sv.depth import copy_number, mappability
from gpukit.sv.discovery import split_reads
from gpukit.sv.evidence import bins, revisit
from gpukit.sv.model.settings import Settings
from gpukit.sv.output.summary import load_summary
from tests.sv.simulate import (
    Called,
    bases,
    parse_vcf,
    placed_reads,
    reverse,
    sequence_reads,
    without_homology,
    write_fasta,
)

ONE = without_homology(bases(1, 60_000), 8_000, 10_000, 20_000, 23_000, 52_000, 54_000)
ANCESTOR = ONE[:8_000] + ONE[10_000:]
EVOLVED = ONE[:8_000] + ONE[10_000:20_000] + reverse(ONE[20_000:23_000]) + ONE[23_000:]
MOLECULES = {
    "007": [(ANCESTOR, 20)],
    "evolved": [(EVOLVED, 20), (ONE[30_000:42_000], 20)],
    "other": [(ONE, 12), (ONE[:52_000] + ONE[54_000:], 12)],
}
CONTROLS = {"007": None, "evolved": "007", "other": None}
SETTINGS = Settings(signals=("span", "ratio"))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    reference = write_fasta(folder / "reference.fa", {"one": ONE})
    return reference, {
        name: sequence_reads(folder, reference, MOLECULES[name], name, seed=len(name)) for name in CONTROLS
    }


def run_stages(folder, reference, bams, shards=1, device="cpu", settings=SETTINGS):
    def path(name, kind):
        return folder / f"{name}.{kind}"

    def paths(name, kind):
        return [path(name, f"{kind}{shard}") for shard in range(shards)]

    for name, bam in bams.items():
        stages.survey(bam, reference, settings, survey=path(name, "survey"), coverage=path(name, "bw"), threads=1)
    for name in bams:
        survey, copies, control = path(name, "survey"), path(name, "copies"), CONTROLS[name]
        files = {"control_survey": control and path(control, "survey"), "table": path(name, "tsv.gz")}
        stages.windows(survey, reference, settings, **files, copy_number=copies, device=device, threads=1)
        stages.cut_candidates(survey, copies, reference, settings, shards=paths(name, "candidates"), threads=1)
        for shard, junctions in zip(paths(name, "candidates"), paths(name, "junctions"), strict=True):
            stages.verify(shard, junctions=junctions, device=device, threads=1)
        cut = {"shards": paths(name, "alleles"), "own": path(name, "own_junctions"), "threads": 1}
        stages.cut_genotyping(bams[name], survey, reference, paths(name, "junctions"), settings, **cut)
        for shard, support in zip(paths(name, "alleles"), paths(name, "support"), strict=True):
            stages.genotype(shard, support=support, device=device, threads=1)
    files = {
        name: cohort.SampleFiles(name, bam, path(name, "survey"), path(name, "copies")) for name, bam in bams.items()
    }
    for name in bams:
        given = files[name], files.get(CONTROLS[name]), path(name, "own_junctions"), paths(name, "support")
        made = {kind: path(name, f"own_{kind}") for kind in ("calls", "summary", "seg", "multiqc")}
        cohort.call_sample(*given, reference, settings, annotation=None, **made, threads=1)
    sites, written = folder / "sites", {"annotation": None, "origin": None}
    cohort.merge_sites([path(name, "own_calls") for name in bams], reference, sites=sites)
    for name in bams:
        given = files[name], path(name, "own_calls"), path(name, "own_summary"), sites, reference, settings
        made = {kind: path(name, kind) for kind in ("bedpe", "summary", "genotypes")} | {"vcf": path(name, "vcf.gz")}
        cohort.genotype_sites(*given, **written, **made, device=device, threads=1)
    genotypes = [path(name, "genotypes") for name in bams]
    cohort.write_cohort(sites, genotypes, reference, settings, **written, vcf=folder / "cohort.vcf.gz")
    return folder


@pytest.fixture(scope="module")
def results(inputs, tmp_path_factory):
    return run_stages(tmp_path_factory.mktemp("results"), *inputs)


def text(path):
    with pysam.BGZFile(str(path)) as file:
        return file.read().decode()


def table(results, name):
    return pd.read_csv(results / f"{name}.tsv.gz", sep="\t")


def test_what_the_control_shares_is_filtered(results):
    lines = [line for line in parse_vcf(text(results / "evolved.vcf.gz")) if line.filter in ("PASS", "InControl")]
    assert [(line.info["SVTYPE"], round(line.position, -3), line.filter) for line in lines] == [
        ("DEL", 8_000, "InControl"),
        ("INV", 20_000, "PASS"),
        ("DUP", 30_000, "PASS"),
    ]


def test_the_cohort_has_every_event_genotyped_in_every_sample(results):
    with pysam.VariantFile(results / "cohort.vcf.gz") as file:
        assert list(file.header.samples) == ["007", "evolved", "other"]
        assert [record.id for record in file.fetch("one", 9_000, 9_001)] == ["DEL_one_8000"]
    lines = [line for line in parse_vcf(text(results / "cohort.vcf.gz")) if line.filter == "PASS"]
    assert [[(sample["GT"], sample["FT"]) for sample in line.samples] for line in lines] == [
        [("1/1", "PASS"), ("1/1", "InControl"), ("0/0", ".")],
        [("0/0", "."), ("1/1", "PASS"), ("0/0", ".")],
        [("0/0", "."), ("1/1", "PASS"), ("0/0", ".")],
        [("0/0", "."), ("0/0", "."), ("0/1", "PASS")],
    ]
    events = [event for name in CONTROLS for event in load_summary(results / f"{name}.summary").events]
    names = {event.name for event in events if event.filters in ([], ["InControl"])}
    assert names == {line.info["EVENT"] for line in parse_vcf(text(results / "cohort.vcf.gz"))}


def test_the_command_gives_the_same_calls(results, inputs):
    reference, bams = inputs
    assert Called(bams["evolved"], reference, control=bams["007"]).text == text(results / "evolved.vcf.gz")
    assert Called(bams["other"], reference).text == text(results / "other.vcf.gz")


def test_calls_depend_neither_on_the_size_of_regions_nor_on_forked_workers(results, inputs, monkeypatch):
    sizes = {(mappability, "REGION"): 37, (bins, "PART"): 101, (kmer_places, "REGION"): 999, (steps, "_BATCH"): 2}
    sizes |= {(copy_number, "_TABLE_ROWS"): 53, (bookmarks, "SPACING"): 700, (bookmarks, "BATCH_BYTES"): 5000}
    sizes |= {(processes, "ALONE_SECONDS"): 0, (processes, "_SECONDS_A_PROCESS"): 0, (split_reads, "LOCI_AT_ONCE"): 2}
    for (module, name), size in sizes.items():
        monkeypatch.setattr(module, name, size)
    forks, in_workers = [], processes._in_workers
    monkeypatch.setattr(processes, "_in_workers", lambda *given: forks.append(1) or in_workers(*given))
    reference, bams = inputs
    assert Called(bams["evolved"], reference, control=bams["007"], threads=3).text == text(results / "evolved.vcf.gz")
    assert forks


def test_results_depend_neither_on_shards_nor_on_the_device(results, inputs, tmp_path, device, caplog):
    caplog.set_level(logging.INFO, "gpukit")
    again = run_stages(tmp_path, *inputs, shards=7, device=device)
    for name in ("cohort.vcf.gz", "evolved.tsv.gz", "evolved.bedpe", "evolved.summary"):
        assert (again / name).read_bytes() == (results / name).read_bytes()
    assert f"windows: on the {device.upper()}" in caplog.text
    assert f"Smith-Waterman: on the {device.upper()}" in caplog.text


@pytest.mark.parametrize(("size", "step"), [(200, 50), (333, 77), (70_000, 10), (30, 1_000)])
def test_window_depth_equals_that_of_samtools(inputs, tmp_path, size, step):
    reference, bams = inputs
    run_stages(tmp_path, reference, {"other": bams["other"]}, settings=Settings(window_size=size, window_step=step))
    rows = table(tmp_path, "other")
    depth = np.array(pysam.depth("-a", "-s", str(bams["other"])).split()[2::3], int)
    starts = range(0, min(max(len(ONE) - size, 0) + step, len(ONE)), step)
    assert list(zip(rows.start, rows.end, strict=True)) == [(at, min(at + size, len(ONE))) for at in starts]
    assert np.abs(rows.depth - [depth[at : at + size].mean() for at in starts]).max() <= 0.0051


def test_each_signal_flags_its_events(results):
    flagged = load_summary(results / "evolved.summary").flagged

    def kinds(position):
        return {region.kind for region in flagged if region.start <= position < region.end}

    assert kinds(9_000) == {"loss", "span_gap"}
    assert kinds(20_000) == kinds(23_000) == {"span_gap", "aberrant"}
    assert kinds(36_000) == {"gain", "ratio_gain"}
    assert kinds(15_000) == kinds(48_000) == set()


def test_the_ratio_has_its_log2_and_p_value(results):
    rows = table(results, "evolved")
    assert np.isfinite(rows.drop(columns="contig")).all(axis=None)
    gained, normal = rows[rows.start.between(33_000, 39_000)], rows[rows.start.between(45_000, 57_000)]
    assert (gained.log2_ratio.mean(), normal.log2_ratio.mean()) == pytest.approx((1, 0), abs=0.2)
    assert gained.p_value.median() < 1e-4 < 0.1 < normal.p_value.median()
    assert "log2_ratio" not in table(results, "other")


def test_reading_through_the_index_gives_the_same(results, inputs, tmp_path, monkeypatch):
    excerpts, reader = [], revisit.open_alignments
    monkeypatch.setattr(
        revisit, "open_alignments", lambda *given, only: excerpts.append(only) or reader(*given, only=only)
    )
    monkeypatch.setattr(regions, "_SMALLEST_FILE", 0)
    monkeypatch.setattr(revisit, "_INDEXED_SHARE", 1)
    again = run_stages(tmp_path, *inputs)
    assert excerpts
    assert all(excerpts)
    for name in ("cohort.vcf.gz", "evolved.summary", "evolved.support0"):
        assert (again / name).read_bytes() == (results / name).read_bytes()


@pytest.mark.parametrize("seed", range(20))
def test_the_regions_of_offsets_cover_the_same_bases(seed):
    random = np.random.default_rng(seed)
    genome = Contigs("abcd", random.integers(1, 40, 4))
    starts = random.integers(-10, genome.size + 10, seed % 7)
    ends = starts + random.integers(1, 30, len(starts))
    contig, start, end, _ = regions.regions_of_offsets(starts, ends, genome)
    found = [genome.offsets[own] + at for own, *edges in zip(contig, start, end, strict=True) for at in range(*edges)]
    assert found == [at for at in range(genome.size) if ((starts <= at) & (at < ends)).any()]


def test_calls_that_the_control_lacks_are_somatic(results):
    def somatic(name):
        lines = parse_vcf(text(results / f"{name}.vcf.gz"))
        return [round(line.position, -3) for line in lines if "SOMATIC" in line.info and line.filter != "WeakDepth"]

    assert somatic("evolved") == somatic("cohort") == [20_000, 30_000]
    assert somatic("007") == somatic("other") == []


def test_a_control_without_reads_makes_nothing_somatic(inputs, tmp_path):
    reference, bams = inputs
    called = Called(bams["other"], reference, control=placed_reads(tmp_path / "empty.bam", {"one": len(ONE)}, {}))
    assert ["SOMATIC" in line.info for line in called.passed] == [False]


def test_seg_has_the_log2_of_each_segment(results):
    rows = pd.read_csv(results / "evolved.own_seg", sep="\t")
    assert list(rows) == ["ID", "chrom", "loc.start", "loc.end", "num.mark", "seg.mean"]
    assert list(rows["loc.start"]) == [1, *(rows["loc.end"][:-1] + 1)]
    assert list(rows["loc.end"]) == pytest.approx([8_000, 10_000, 30_000, 42_000, 60_000], abs=300)
    assert list(2 ** rows["seg.mean"]) == pytest.approx([1, 0, 1, 2, 1], abs=0.15)


def test_multiqc_content_has_the_samples_figures(results, inputs):
    sections = {path.name: json.loads(path.read_text()) for path in (results / "007.own_multiqc").iterdir()}
    mapping, depth, calls = (sections[f"{name}_mqc.json"]["data"]["007"] for name in ("mapping", "depth", "calls"))
    assert mapping["Reads"] == int(pysam.view("-c", "-F", "0x900", str(inputs[1]["007"])))
    assert (depth["Depth"], depth["Lost"]) == pytest.approx((20, 100 * 2_000 / len(ONE)), rel=0.15)
    assert (calls["PASS"], calls["DEL"], calls["INV"]) == (1, 1, 0)


@pytest.mark.skipif(not shutil.which("multiqc"), reason="MultiQC is not installed")
def test_multiqc_joins_the_samples(results, tmp_path):
    subprocess.run(["multiqc", "--strict", "--no-version-check", "--outdir", tmp_path, results], check=True)
    for name in ("mapping", "depth", "calls"):
        rows = pd.read_csv(tmp_path / f"multiqc_data/multiqc_gpukit_{name}_table.txt", sep="\t", dtype=str)
        assert list(rows.Sample) == list(CONTROLS)
    assert list(rows.PASS) == ["1", "2", "1"]


def test_more_samples_than_open_files_give_one_vcf(results, inputs, tmp_path, monkeypatch):
    names = [f"{name}.{copy}" for copy in range(50) for name in CONTROLS]
    originals = list(CONTROLS) * 50
    for name, original in zip(names, originals, strict=True):
        save(replace(load(cohort.SampleCalls, results / f"{original}.own_calls"), sample=name), tmp_path / name)
    monkeypatch.setattr(cohort, "_CELLS_AT_ONCE", 3 * len(names))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/proc/self/fd").iterdir())) + 30, limits[1]))
    try:
        cohort.merge_sites([tmp_path / name for name in names], inputs[0], sites=tmp_path / "sites")
        genotypes, vcf = [results / f"{name}.genotypes" for name in originals], tmp_path / "cohort.vcf.gz"
        cohort.write_cohort(tmp_path / "sites", genotypes, inputs[0], SETTINGS, annotation=None, origin=None, vcf=vcf)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    few = parse_vcf(text(results / "cohort.vcf.gz"))
    assert parse_vcf(text(vcf)) == [replace(line, samples=line.samples * 50) for line in few]
