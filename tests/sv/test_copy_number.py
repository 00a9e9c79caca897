"""Gains and losses from depth alone, and depth that says nothing."""

import re

import numpy as np
import pytest

from gpukit.sv.depth import bias, quantiles
from gpukit.sv.depth.window_sums import window_sums
from gpukit.sv.evidence.bins import Bins
from gpukit.windows import Bounds, window_bounds
from tests.sv.simulate import Called, bases, check_alleles, placed_reads, starts_at, write_fasta


def call_depths(folder, contigs, depths, **settings):
    lengths = {name: len(sequence) for name, sequence in contigs.items()}
    starts = {name: starts_at(np.broadcast_to(depth, lengths[name]), len(name)) for name, depth in depths.items()}
    return Called(
        placed_reads(folder / "reads.bam", lengths, starts), write_fasta(folder / "ref.fa", contigs), **settings
    )


def near(places, expected, tolerance):
    assert [place[:2] for place in places] == [place[:2] for place in expected]
    assert np.abs(np.array([place[2:] for place in places]) - [place[2:] for place in expected]).max() <= tolerance


def test_gc_bias_and_the_replication_slope_are_not_events(tmp_path):
    shares = np.random.default_rng(1).uniform(0.3, 0.7, 80)
    one = "".join(bases(seed, 5_000, gc) for seed, gc in enumerate(shares))
    from_terminus = 2 * np.abs((np.arange(len(one)) / len(one) - 0.25) % 1 - 0.5)
    depth = 14 * np.exp(3 * (shares.repeat(5_000) - 0.5)) * 2.0**from_terminus
    depth[200_000:220_000] *= 1.5
    depth[310_000:325_000] *= 0.5
    calls = call_depths(tmp_path, {"one": one}, {"one": depth})
    near(calls.places, [("DUP", "one", 200_000, 220_000), ("DEL", "one", 310_000, 325_000)], 1_000)
    assert [(line.info["SVCLAIM"], line.sample["GT"], round(float(line.sample["CNF"]))) for line in calls.passed] == [
        ("D", "0/1", 3),
        ("D", "0/1", 1),
    ]
    quality = calls.summary.quality
    assert quality.origin_ratio == pytest.approx(2, rel=0.15)
    low, high = np.interp([38, 62], quality.gc_percent, quality.gc_depth)
    assert high / low == pytest.approx(np.exp(3 * 0.24), rel=0.1)


def test_a_gain_of_a_third_of_the_genome_does_not_move_the_normal_level():
    levels = np.repeat([30, 40.5, 30], [2000, 2000, 2000])
    noisy = levels * np.random.default_rng(2).normal(1, 0.13, len(levels))
    assert bias._commonest_level(noisy) == pytest.approx(30, rel=0.01)
    wavy = noisy / levels * (30 + 3 * np.sin(np.arange(len(levels)) / 100) + np.linspace(-3, 3, len(levels)))
    assert bias._commonest_level(wavy) == bias.normal_level(wavy)


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_quantiles_are_numpys(count):
    values = np.random.default_rng(count).random(count, np.float32)
    assert quantiles.median(values) == np.median(values)
    (low, high), beyond = quantiles.around_rank(values, 0.9)
    assert low + (high - low) * beyond == pytest.approx(np.percentile(values, 90))


def test_windows_may_cut_bins_and_start_within_a_contig():
    bins = Bins(np.array([333, 20, 150]))
    density, widths = np.random.default_rng(1).integers(0, 9, bins.count), bins.widths().astype(int)
    offsets, by_base = np.cumsum([0, *bins.lengths]), density.repeat(widths)
    bounds = Bounds._make(column[2:] for column in window_bounds(offsets, 70, 30, clip=True))
    plain = [by_base[offsets[contig] :][start:end].sum() for contig, start, end in zip(*bounds, strict=True)]
    assert window_sums(density, bins, bounds, per_base=True).tolist() == plain
    assert window_sums(density * widths, bins, bounds).tolist() == plain


def test_aneuploidy_plasmids_and_contigs_without_reads(tmp_path):
    lengths = {"a": 150_000, "gained": 30_000, "lost": 10_000, "x": 30_000, "plasmid": 5_000}
    contigs = {name: bases(seed, length) for seed, (name, length) in enumerate(lengths.items())}
    depths = {"a": 20, "gained": 30, "x": 10, "plasmid": 400}
    calls = call_depths(tmp_path, contigs, depths, contig_ploidy={"x": 1})
    assert calls.places == [("DUP", "gained", 1, 30_000), ("DEL", "lost", 1, 10_000)]
    check_alleles(calls.vcf, tmp_path / "ref.fa")
    copies = [contig.copy_number for contig in calls.summary.contigs]
    assert copies == pytest.approx([2, 3, 0, 1, 40], rel=0.08)
    assert list(map(float, re.findall('copy_number="(.*)"', calls.text))) == copies


def test_gaps_of_the_reference_are_not_losses(tmp_path):
    depth = np.full(60_000, 20.0)
    depth[19_900:30_000] = 0
    assert (
        call_depths(tmp_path, {"one": bases(1, 20_000) + "N" * 10_000 + bases(2, 30_000)}, {"one": depth}).lines == []
    )


def test_targeted_reads_give_no_gains_or_losses(tmp_path):
    calls = call_depths(tmp_path, {"one": bases(1, 100_000)}, {"one": 60.0 * (np.arange(100_000) % 10_000 < 1_500)})
    assert calls.lines == []
    assert "targeted" in " ".join(calls.summary.quality.warnings)


def test_thousands_of_contigs(tmp_path):
    sequence = bases(1, 600_000)
    contigs = {f"c{at}": sequence[at : at + 300] for at in range(0, len(sequence), 300)}
    calls = call_depths(tmp_path, contigs | {"tiny": "ACGT"}, dict.fromkeys(contigs, 8))
    assert (calls.passed, len(calls.summary.contigs)) == ([], 2_001)


@pytest.mark.parametrize(
    ("starts", "reason"),
    [([], "no reads"), ([5, 900, 7_000, 7_050, 30_000], "too few reads"), (range(0, 49_901, 5), "flat")],
)
def test_a_zero_baseline_gives_an_empty_vcf_and_says_why(tmp_path, caplog, starts, reason):
    reference = write_fasta(tmp_path / "ref.fa", {"one": bases(1, 50_000)})
    with np.errstate(all="raise", under="ignore"):
        calls = Called(placed_reads(tmp_path / "reads.bam", {"one": 50_000}, {"one": starts}), reference)
    assert calls.lines == []
    assert "#CHROM" in check_alleles(calls.vcf, reference)
    assert reason in caplog.text
    assert reason in calls.summary.quality.warnings[0]
    assert not re.search(r"\b(nan|inf)\b", repr(calls.summary) + calls.text, re.IGNORECASE)
