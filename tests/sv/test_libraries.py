"""One deletion, in reads of every kind and share."""

import pytest

from tests.sv.simulate import Called, bases, call, sequence_reads, without_homology, write_fasta

ONE = without_homology(bases(1, 30_000), 10_000, 12_000)
DELETED = ONE[:10_000] + ONE[12_000:]
DELETION = [("DEL", "scaffold_1", 10_000, 12_000)]


@pytest.mark.parametrize(
    ("reads", "depth"),
    [
        ({"paired": False}, 30),
        ({"paired": False, "length": 36}, 40),
        ({"length": 150, "fragment": 100}, 40),
        ({"length": 250, "fragment": 450}, 30),
        ({}, 8),
    ],
    ids=["single", "too_short_to_clip", "adapters", "long", "shallow"],
)
def test_the_deletion_is_the_only_call(tmp_path, reads, depth):
    plasmid = bases(2, 5_000, gc=0.35)
    calls = call(tmp_path, {"scaffold_1": ONE, "plasmid": plasmid}, [(DELETED, depth), (plasmid, depth)], reads)
    assert calls.places == DELETION
    assert calls.summary.quality.paired == reads.get("paired", True)


@pytest.mark.parametrize(
    ("ploidy", "share", "genotype"), [(1, 1, "1"), (2, 0.5, "0/1"), (4, 0.75, "0/1/1/1"), (1, 0.3, "1")]
)
def test_genotype_and_allele_fraction(tmp_path, ploidy, share, genotype):
    calls = call(tmp_path, {"scaffold_1": ONE}, [(DELETED, 60 * share), (ONE, 60 * (1 - share))], ploidy=ploidy)
    assert calls.places == DELETION
    assert calls.passed[0].sample["GT"] == genotype
    assert float(calls.passed[0].sample["AF"]) == pytest.approx(share, abs=0.1)


def test_a_minor_allele_at_great_depth(tmp_path):
    one = ONE[9_000:13_000]
    molecules = [(one[:1_000] + one[3_000:], 90), (one, 2_910)]
    reference = write_fasta(tmp_path / "reference.fa", {"one": one})
    bam = sequence_reads(tmp_path, reference, molecules)
    default = Called(bam, reference)
    assert default.passed == []
    assert [line.filter for line in default.lines if line.place == ("DEL", "one", 1_000, 3_000)] == ["LowFraction"]
    mixed = Called(bam, reference, min_allele_fraction=0.01)
    assert mixed.places == [("DEL", "one", 1_000, 3_000)]
    assert float(mixed.passed[0].sample["AF"]) == pytest.approx(0.03, abs=0.01)
