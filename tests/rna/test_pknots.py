import re

import pytest

from gpukit import rna
from tests.rna.data import hundredths, table

# The frameshift signal of beet western yellows virus.
BWYV = "GGGAAACGGAGUGCGCGGCACCGUCCGCGGAACAAACGGAGAAGGCAGCU"


def test_a_known_knot(device):
    assert rna.fold([BWYV], "pknots", device) == [(".............[[[[[..{{{{]]]]]......}}}}...........", -15.1)]


@pytest.mark.parametrize("lengths", [(0, 63), (63, 1000)], ids=str)
def test_all_reference_energies(shared, device, lengths):
    rows = [row for row in table(shared, "pknotsrg/turner2004.tsv") if lengths[0] < len(row["sequence"]) <= lengths[1]]
    assert hundredths(rna.energies([row["sequence"] for row in rows], "pknots", device)) == [
        int(row["energy"]) for row in rows
    ]


def test_our_structures_and_the_references_evaluate_to_the_reference_energies(shared):
    rows = table(shared, "pknotsrg/turner2004.tsv")
    sequences, expected = [row["sequence"] for row in rows], [int(row["energy"]) for row in rows]
    ours = [each.structure for each in rna.fold(sequences, "pknots", "cpu")]
    assert sum(bool(re.search(r"\[.*\{.*\].*\}", structure)) for structure in ours) > 300
    for structures in (ours, [row["structure"] for row in rows]):
        assert hundredths(rna.evaluate(sequences, structures, "pknots", "cpu")) == expected
