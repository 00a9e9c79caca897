"""Each filter fires on a call that has its fault, and is quiet on the same call without it."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpukit.formats.sequences.reference import read_reference
from gpukit.sv.depth.model import Ratio
from gpukit.sv.discovery.direct_repeats import LengthVote
from gpukit.sv.evidence.library import Library
from gpukit.sv.evidence.noise import Noise
from gpukit.sv.filters.table import FILTERS, Case, Scope, failed_filters
from gpukit.sv.genotyping.likelihoods import Counts, Genotype
from gpukit.sv.genotyping.realign import Support
from gpukit.sv.genotyping.sample_call import SampleCall
from gpukit.sv.model.event import Event, Kind, OrientedJunction
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Flank, Genome, Junction
from gpukit.sv.model.settings import Settings
from tests.sv.simulate import bases, write_fasta

ONE = bases(1, 3_000) + "A" * 15 + bases(2, 2_985) + "N" * 1_000 + bases(3, 3_000)
MONOMER = bases(4, 171)
# Each unit has a fifth of the monomer changed, at places of its own.
SATELLITE = "".join(MONOMER[:at] + bases(at, 34) + MONOMER[at + 34 :] for at in range(0, 137, 2))
TWO = bases(5, 6_000) + SATELLITE + bases(6, 6_000) + bases(7, 5_000) * 2 + bases(8, 6_000) + bases(9, 50) * 40
TWO += bases(10, 5_000) + "N" * 9_000 + bases(11, 100)
ENDS = Breakend(0, 1_000, LEFT), Breakend(0, 5_000, RIGHT)
DELETION = Junction(*ENDS)
CLEAN, FOLDING = Noise(1_000), Noise(1_000, fold_backs=0.05)
FOLD = Junction(ENDS[0], Breakend(0, 1_100, LEFT))
OPEN = Junction(ENDS[0], None, b"ACGT" * 9)


def translocation(position):
    return {"junctions": [Junction(ENDS[0], Breakend(1, position, RIGHT))], "kind": Kind.BND}


def flanks(differences):
    return [Flank(end, 200, differences, False, []) for end in ENDS]


def in_sample(split=10, pairs=10, reference=20, ratio=None, quality=99):
    counts = Counts(split, pairs, split + pairs, reference)
    return SampleCall(counts, ratio, None, counts.fraction, Genotype(2, 1, 99), quality, False)


# For each filter: what is changed in a sound call of a heterozygous deletion to make it fire, and to keep it quiet.
EXAMPLES = {
    "Unconfirmed": ({"junctions": [replace(DELETION, confirmed=False)]}, {}),
    "LowSupport": ({"own": in_sample(2, 0, 2)}, {"own": in_sample(3, 0, 3)}),
    "LowFraction": ({"own": in_sample(reference=200)}, {"own": in_sample(reference=170)}),
    "Noise": (
        {"junctions": [FOLD], "kind": Kind.BND, "own": in_sample(quality=30), "noise": FOLDING},
        {"junctions": [FOLD], "kind": Kind.BND, "own": in_sample(quality=30)},
    ),
    "StrandBias": (
        {"junctions": [OPEN], "kind": Kind.INS, "own": in_sample(pairs=1), "outward": 10},
        {"junctions": [OPEN], "kind": Kind.INS, "own": in_sample(pairs=1), "outward": 7},
    ),
    "OneSided": ({"junctions": [OPEN], "kind": Kind.BND}, {"junctions": [OPEN], "kind": Kind.INS}),
    "Repeat": (
        {"junctions": [replace(DELETION, repeat=True)]},
        {"junctions": [replace(DELETION, repeat=True, resolved=True)]},
    ),
    "Paralogue": (
        {"junctions": [replace(DELETION, flanks=flanks(8))]},
        {"junctions": [replace(DELETION, flanks=flanks(1))]},
    ),
    "Homopolymer": (
        {"junctions": [replace(OPEN, first=Breakend(0, 3_018, LEFT))], "kind": Kind.INS, "own": in_sample(pairs=0)},
        {"junctions": [replace(OPEN, first=Breakend(0, 3_018, LEFT))], "kind": Kind.INS},
    ),
    "ReferenceGap": (
        {"junctions": [Junction(Breakend(0, 6_000, LEFT), Breakend(0, 7_000, RIGHT))]},
        {"junctions": [Junction(Breakend(0, 5_500, LEFT), Breakend(0, 7_000, RIGHT))]},
    ),
    "Inconsistent": ({"own": in_sample(20, 0)}, {"own": in_sample(4, 0, 4)}),
    "DepthConflict": (
        {"own": in_sample(ratio=Ratio(0.95, 0.05, 4_000))},
        {"own": in_sample(ratio=Ratio(0.6, 0.05, 4_000))},
    ),
    "Satellite": (translocation(12_000), translocation(3_000)),
    "Superseded": ({"superseded": True}, {}),
    "WeakDepth": (
        {"junctions": [], "own": in_sample(ratio=Ratio(0.5, 0.02, 1_500))},
        {"junctions": [], "own": in_sample(ratio=Ratio(0.5, 0.02, 2_500))},
    ),
    "InControl": ({"in_control": in_sample(3, 2)}, {"in_control": in_sample(1, 1, 100)}),
}


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    path = write_fasta(tmp_path_factory.mktemp("ref") / "ref.fa", {"one": ONE, "two": TWO})
    return Genome(read_reference(path), Settings())


def case(genome, junctions=(DELETION,), kind=Kind.DEL, own=None, noise=CLEAN, outward=0, **others):
    own = own or in_sample()
    split, pairs = own.counts[:2]
    support = Support(split, pairs, pairs, [10, 10], [20, 20], LengthVote(0, 0, 0), 0, 0, [], outward)
    sample = SimpleNamespace(
        evidence=SimpleNamespace(library=Library(150, 0.003, 400, 50, 650)),
        copy_number=SimpleNamespace(model=SimpleNamespace(ratio=lambda *interval: own.ratio)),
        settings=Settings(),
        noise=noise,
        supports={junction.key: support for junction in junctions},
    )
    event = Event(kind, 0, 1_000, 5_000, [OrientedJunction.both(junction)[0] for junction in junctions])
    return Case(event, own, sample, genome, **others)


@pytest.mark.parametrize("row", FILTERS, ids=lambda row: row.name)
def test_fires_alone_and_is_quiet(genome, row):
    firing, quiet = (list(failed_filters(case(genome, **changes), row.scope)) for changes in EXAMPLES[row.name])
    assert (firing, quiet) == ([row.name], [])


@pytest.mark.parametrize(("end", "reference", "fires"), [(1_450, 20, True), (1_450, 0, False), (5_000, 0, True)])
def test_reads_within_a_short_deletion_may_be_another_copys(genome, end, reference, fires):
    whole = case(genome, own=in_sample(reference=reference, ratio=Ratio(1.0, 0.05, 400)))
    filters = list(failed_filters(whole._replace(event=replace(whole.event, end=end)), Scope.JUNCTION))
    assert filters == ["DepthConflict"] * fires


@pytest.mark.parametrize(("inferred", "filters"), [(True, ["DepthConflict"]), (False, [])])
def test_depth_must_bear_out_even_a_short_deletion_that_no_read_shows(genome, inferred, filters):
    junction = Junction(ENDS[0], Breakend(0, 1_200, RIGHT), inferred=inferred)
    whole = case(genome, [junction], own=in_sample(10 * (not inferred), 4, 0, Ratio(1.4, 0.19, 200)))
    support = whole.sample.supports[junction.key]
    whole.sample.supports[junction.key] = support._replace(by_length=LengthVote(4, 0, 90))
    assert list(failed_filters(whole._replace(event=replace(whole.event, end=1_200)), Scope.JUNCTION)) == filters


@pytest.mark.parametrize(
    "changes",
    [
        translocation(12_000) | {"own": in_sample(reference=2)},
        translocation(12_000) | {"own": in_sample()._replace(depth_agrees=True)},
        translocation(len(SATELLITE) + 17_000),
        translocation(len(SATELLITE) + 29_000),
        translocation(len(SATELLITE) + 34_800),
    ],
    ids=["homozygous", "borne out by depth", "between two copies", "in a minisatellite", "near a run of N"],
)
def test_not_every_break_in_a_repeat_is_a_satellites(genome, changes):
    assert not list(failed_filters(case(genome, **changes), Scope.JUNCTION))


def test_a_sound_call_passes(genome):
    assert not list(failed_filters(case(genome), Scope.JUNCTION))


def test_the_manual_lists_every_filter():
    manual = (Path(__file__).parents[2] / "docs/variants.md").read_text()
    table = manual.partition("| FILTER |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == [row.name for row in FILTERS]
