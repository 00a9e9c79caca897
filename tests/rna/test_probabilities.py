"""Pair probabilities, constraints and reactivities, against ViennaRNA."""

import random

import numpy as np
import pytest
import RNA

from gpukit import InputError, rna
from tests.rna.data import random_rna
from tests.rna.test_rnafold import SEQUENCES, vienna

LONGER = [*SEQUENCES, *(random_rna(70, seed) for seed in range(20))]


def guided(sequence, constraint=None, reactivities=None, **options):
    compound = vienna(sequence, **options)
    if constraint:
        compound.hc_add_from_db(constraint, RNA.CONSTRAINT_DB_DEFAULT | RNA.CONSTRAINT_DB_ENFORCE_BP)
    if reactivities is not None:
        compound.sc_add_SHAPE_deigan([-999, *np.nan_to_num(reactivities, nan=-999)], 1.8, -0.6)
    return compound


def probed(sequence):
    choose = random.Random(sequence)
    return [choose.choice([3 * choose.random(), choose.random() / 5, choose.random(), np.nan, -0.2]) for _ in sequence]


def constrained(sequence, marks):
    """Some marks that one structure meets, though seldom the best."""
    choose, constraint = random.Random(sequence), ["."] * len(sequence)
    partners = RNA.ptable(guided(sequence, reactivities=[4 * choose.random() for _ in sequence]).mfe()[0])
    for at in choose.sample(range(len(sequence)), 6):
        partner, mark = partners[at + 1] - 1, choose.choice(marks)
        if constraint[at] != ".":
            continue
        if partner < 0:
            constraint[at] = choose.choice("x<>")
        elif mark == "(":
            constraint[min(at, partner)], constraint[max(at, partner)] = "()"
        else:
            constraint[at] = "|" if mark == "|" else "<>"[partner < at]
    return "".join(constraint)


def assert_ensembles_equal(matrices, compounds, device="cpu"):
    summaries = zip(rna.centroids(matrices), rna.mea_structures(matrices, 2, device=device), strict=True)
    for matrix, (centroid, accurate), compound in zip(matrices, summaries, compounds, strict=True):
        compound.exp_params_rescale(compound.mfe()[1])
        compound.pf()
        np.testing.assert_allclose(matrix, np.array(compound.bpp())[1:, 1:], atol=1e-9)
        assert (centroid, accurate) == (compound.centroid()[0], compound.MEA(2)[0])


@pytest.mark.parametrize("options", [{}, {"dangles": 0, "temperature": 20, "lonely_pairs": False}], ids=str)
def test_probabilities_equal_viennarna(options):
    assert_ensembles_equal(rna.pair_probabilities(LONGER, "cpu", **options), [vienna(s, **options) for s in LONGER])


def test_the_gpu_gives_the_same_bits(gpu):
    sequences = ["", "A", *(random_rna(length, seed) for length in (63, 120, 127, 191, 300) for seed in range(3))]
    matrices = rna.pair_probabilities(sequences, gpu)
    for found, expected in zip(matrices, rna.pair_probabilities(sequences, "cpu"), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert rna.mea_structures(matrices, device=gpu) == rna.mea_structures(matrices, device="cpu")


def test_weights_beyond_the_range_of_floats():
    sequences = ["GGGAAACCC", "G" * 140 + "AAAA" + "C" * 140]
    assert rna.ensemble_energies(sequences)[1] < -430  # exp(430 / kT) is 1e303
    assert_ensembles_equal(rna.pair_probabilities(sequences, "cpu"), list(map(vienna, sequences)))


def test_sequences_that_cannot_pair():
    matrices = rna.pair_probabilities(["", "A", "NNNNNNN"])
    assert [(each.shape, each.any()) for each in matrices] == [((0, 0), False), ((1, 1), False), ((7, 7), False)]
    assert rna.centroids(matrices) == rna.mea_structures(matrices) == ["", ".", "......."]


@pytest.mark.parametrize(("marks", "shape"), [("<", False), ("|(<", True)])
def test_guided_folds_equal_viennarna(device, marks, shape):
    constraints = [None, *(constrained(sequence, marks) for sequence in LONGER[1:])]
    reactivities = [*map(probed, LONGER[:-1]), None] if shape else [None] * len(LONGER)
    guides = {"constraints": constraints, "reactivities": reactivities if shape else None, "device": device}
    compounds = list(map(guided, LONGER, constraints, reactivities))
    assert rna.fold(LONGER, **guides) == [(s, round(energy, 2)) for s, energy in (each.mfe() for each in compounds)]
    assert_ensembles_equal(rna.pair_probabilities(LONGER, **guides), compounds, device)
    np.testing.assert_allclose(rna.ensemble_energies(LONGER, **guides), [each.pf()[1] for each in compounds], atol=1e-4)


def test_reactivities_without_lonely_pairs():
    reactivities = list(map(probed, LONGER))
    expected = (
        guided(s, None, values, lonely_pairs=False).mfe() for s, values in zip(LONGER, reactivities, strict=True)
    )
    found = rna.fold(LONGER, reactivities=reactivities, lonely_pairs=False)
    assert found == [(structure, round(energy, 2)) for structure, energy in expected]


def test_samples_keep_to_the_constraint():
    drawn = rna.sample("GGGGAAAACCCCAGGAAACC", 30, constraints="x.<.................", device="cpu")
    assert {structure[0] for structure in drawn} == {"."}
    assert len(set(drawn)) > 1


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("....", "4 marks for 12 bases, so they part at position 5"),
        ("..[.........", r"'\[' at position 3"),
        (".(..........", r"'\(' at position 2 is never closed"),
        ("(.........))", r"'\)' at position 12 closes nothing"),
        ("....(......)", "positions 5 and 12, which hold A and C"),
        ("|...|.......", r"'\|' at position 5 cannot pair"),
        (".|.|....xxx.", r"'\|' at position 4 cannot pair"),
        ("|(.........)", r"'\(' at position 2 cannot pair"),
    ],
)
@pytest.mark.parametrize("function", [rna.fold, rna.pair_probabilities])
def test_a_bad_constraint_is_refused_with_its_position(function, constraint, message):
    with pytest.raises(InputError, match=f"Sequence 2: .*{message}"):
        function(["GGGGAAAACCCC"] * 2, constraints=[None, constraint], reactivities=[None, None])


@pytest.mark.parametrize(
    ("guides", "message"),
    [
        ({"constraints": "............"}, "constraints must be a list"),
        ({"constraints": []}, "0 entries for 1 sequences"),
        ({"reactivities": [[0.1] * 11]}, "11 for 12 bases, so they part at position 12"),
        ({"reactivities": [[0.1] * 11 + [np.inf]]}, "inf at position 12"),
        ({"reactivities": [["high"] * 12]}, "must be numbers"),
        ({"reactivities": [None], "deigan": 1.8}, "a slope and an intercept"),
        ({"constraints": [None], "model": "pknots"}, "for the model rnafold"),
    ],
)
def test_other_mistakes(guides, message):
    with pytest.raises(InputError, match=message):
        rna.fold(["GGGGAAAACCCC"], **guides)


def test_only_probabilities_have_a_centroid():
    with pytest.raises(InputError, match="Entry 1 is not a square array"):
        rna.centroids(np.zeros((3, 3)))
    with pytest.raises(InputError, match="position 1 are not probabilities"):
        rna.mea_structures([np.ones((3, 3))])
