import math

import numpy as np
import pytest
from Bio.Align import substitution_matrices

from gpukit import InputError
from gpukit.align import Scoring, score_pairs

MATRIX = "   A  C  G  T\nA  3 -1 -4  0\nC -2  2  1 -3\nG -1 -5  4 -2\nT -3  0 -1  1\n"


def letter_scores(queries, targets, scoring):
    return score_pairs(list(queries), list(targets), scoring, "global", "cpu").tolist()


@pytest.mark.parametrize("name", sorted(set(substitution_matrices.load()) - {"SCHNEIDER"}))  # that one scores codons
def test_every_biopython_matrix(name):
    matrix = substitution_matrices.load(name)
    pairs = [(query, target) for query in matrix.alphabet for target in matrix.alphabet]
    scoring = Scoring(name.lower(), gap_open=500)
    assert letter_scores(*zip(*pairs, strict=True), scoring) == [matrix[pair] for pair in pairs]


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        "# a comment\n\n" + MATRIX.lower(),
        "\ufeffMy own matrix\r\n" + "".join(f"{';'.join(line.split())}\r\n" for line in MATRIX.splitlines()),
    ],
)
def test_a_matrix_file_as_people_save_it(text, tmp_path):
    (path := tmp_path / "matrix.txt").write_bytes(text.encode())
    assert letter_scores("AGGUN", "GAGTA", Scoring(path)) == [-4, -1, 4, 1, -5]


def test_letters_that_a_scoring_lacks():
    assert letter_scores("uUNRRX", "TUNARX", Scoring(match=2)) == [2, 2, -3, -3, -3, -3]
    assert letter_scores("RNUX", "ANTA", Scoring("NUC.4.4")) == [1, -1, 5, -2]
    assert letter_scores("UOJ**b", "WWWW*D", Scoring("BLOSUM62")) == [-2, -2, -2, -4, 1, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap_extend": -1}, "gap_extend is -1, but it is a cost"),
        ({"match": 2, "mismatch": 3}, "write it as -3"),
        ({"match": 0}, "must be positive"),
        ({"match": math.nan}, "must be a number"),
        ({"matrix": "BLOSUM62", "match": 1}, "not both"),
        ({"matrix": "BLOSUM63"}, "neither a file nor one of"),
        ({"matrix": "SCHNEIDER"}, "only single letters"),
        ({"gap_open": 0.001}, "two decimals"),
    ],
)
def test_bad_scorings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Scoring(**options)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "holds no substitution"), (MATRIX[:-14], "no line for 'T'"), (MATRIX.replace("-5", "x"), "line 4 holds")],
)
def test_bad_matrix_files_are_named(text, message, tmp_path):
    (path := tmp_path / "matrix.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        Scoring(path)


def test_a_nucleotide_matrix_may_have_a_column_for_stops():
    assert Scoring(substitution_matrices.Array("ACGTN*", data=5 * np.eye(6) - 4)).nucleotide


def test_scorings_with_the_same_values_are_equal():
    assert len({Scoring(), Scoring("blosum62", gap_open=11.0), Scoring(substitution_matrices.load("BLOSUM62"))}) == 1
    assert Scoring(gap_open=10) != Scoring() != Scoring("BLOSUM50")
