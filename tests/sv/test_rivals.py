"""Calls that rest on the same reads."""

import pytest

from gpukit.formats._reference import read_reference
from gpukit.sv._event import Event, Side
from gpukit.sv._junction import LEFT, RIGHT, End, Genome, Junction
from gpukit.sv._repeats import LengthVote
from gpukit.sv._rivals import superseded
from gpukit.sv._settings import Settings
from gpukit.sv._support import Support
from tests.sv.simulate import bases, write_fasta


@pytest.mark.parametrize(
    ("start", "names", "beaten"),
    [(1_100, range(10), True), (1_100, range(15, 25), False), (1_440, range(10), False)],
    ids=["another_spelling", "another_allele", "further_along_the_reads"],
)
def test_a_second_deletion(tmp_path, start, names, beaten):
    genome = Genome(read_reference(write_fasta(tmp_path / "ref.fa", {"one": bases(1, 3_000)})), Settings())
    events, supports = [], {}
    for low, high, own in ((1_000, 1_400, range(20)), (start, start + 200, names)):
        junction = Junction(End(0, low, LEFT), End(0, high, RIGHT))
        events.append(Event("DEL", 0, low, high, Side.both(junction)[:1]))
        supports[junction.key] = Support(len(own), 0, 0, [0, 0], [0, 0], LengthVote(0, 0, 0), 0, 0, list(own))
    assert list(superseded(events, supports, genome, 500)) == [False, beaten]
