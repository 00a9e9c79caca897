import contextlib
import sys

import numpy as np
import pandas as pd
import pytest
from Bio.Align import substitution_matrices
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import given, settings
from hypothesis import strategies as st

from gpukit import InputError
from gpukit.align import Alignment, Scoring, align_pairs, score_pairs
from gpukit.align._inputs.alphabet import TO_ASCII
from gpukit.align._inputs.sequences import Sequences
from gpukit.align._kernels.tasks import PairTask
from gpukit.align._pairwise.pairs import score_indexed
from tests.align.oracle import BLASTN, BLOSUM62, DNA, PROTEIN, Oracle, mutated, random_sequence, related_pairs

MODES = ["local", "global", "semiglobal"]
ASYMMETRIC = substitution_matrices.Array(
    "ACGT", data=np.array([[3, -1, -4, 0], [-2, 2, 1, -3], [-1, -5, 4, -2], [-3, 0, -1, 1]])
)
ORACLES = {
    "blosum62": BLOSUM62,
    "blastn": BLASTN,
    "linear": Oracle(0, 1, match=2, mismatch=-4),
    "free extension": Oracle(4, 0, "PAM250"),
    "decimals": Oracle(10, 0.5, "GONNET1992"),
    "asymmetric": Oracle(3, 1, ASYMMETRIC),
    "large": Oracle(900, 300, match=700, mismatch=-800),
}


def check(oracle, queries, targets, mode, device):
    expected = [oracle.score(query, target, mode) for query, target in zip(queries, targets, strict=True)]
    assert score_pairs(queries, targets, oracle.scoring, mode, device).tolist() == expected
    alignments = align_pairs(queries, targets, oracle.scoring, mode, device)
    assert alignments.score.tolist() == expected
    for query, target, found in zip(queries, targets, alignments, strict=True):
        assert oracle.rescore(query, target, found) == found.score
        assert mode == "local" or (found.query_start, found.query_end) == (0, len(query))
        assert mode != "global" or (found.target_start, found.target_end) == (0, len(target))
    if device != "cpu":
        assert list(alignments) == list(align_pairs(queries, targets, oracle.scoring, mode, "cpu"))
    return alignments


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ORACLES)
def test_scores_equal_biopython_and_cigars_rescore(name, mode, device, monkeypatch):
    lengths = [1, 2, 7, 8, 9, 35, 64, 65, 150, 150, 160, 161, 250, 321, 512, 513, 700, 1024, 1025]
    check(ORACLES[name], *related_pairs(1, ORACLES[name].letters, lengths), mode, device)
    if device != "cpu":  # again, in the shapes and batches of a large job
        monkeypatch.setattr("gpukit.align._pairwise.gpu.FEW_PAIRS", 0)
        monkeypatch.setattr("gpukit.align._pairwise.gpu._MOST_LETTERS", 3000)
        check(ORACLES[name], *related_pairs(1, ORACLES[name].letters, lengths), mode, device)


@settings(max_examples=25)
@given(
    pairs=st.lists(st.tuples(*[st.text("AACCGTN", min_size=1, max_size=30)] * 2), min_size=1, max_size=20),
    values=st.tuples(st.integers(0, 6), st.integers(0, 3), st.none(), st.integers(1, 5), st.integers(-9, 0)),
    mode=st.sampled_from(MODES),
)
def test_any_scoring_on_sequences_full_of_ties(pairs, values, mode, device):
    check(Oracle(*values), *map(list, zip(*pairs, strict=True)), mode, device)


@pytest.mark.parametrize(("mode", "function"), [("local", "sw"), ("global", "nw"), ("semiglobal", "sg_dx")])
@given(
    pairs=st.lists(st.tuples(*[st.text(PROTEIN, min_size=1, max_size=60)] * 2), min_size=1), gap_open=st.integers(0, 12)
)
def test_scores_equal_parasail(mode, function, pairs, gap_open):
    parasail = pytest.importorskip("parasail")
    expected = [getattr(parasail, function)(*pair, gap_open + 1, 1, parasail.blosum62).score for pair in pairs]
    assert score_pairs(*zip(*pairs, strict=True), Scoring(gap_open=gap_open), mode, "cpu").tolist() == expected


def test_textbook_pair(device):
    scoring = Scoring(match=2, mismatch=-1, gap_open=0, gap_extend=1)
    assert align_pairs(["GTCTAC"], ["TCTCGAT"], scoring, device=device)[0] == Alignment(7, 1, 6, 0, 4, "3M1I1M")


def test_ties_end_first_and_gaps_lie_left(device):
    queries, targets = ["ACGT", "GATCCGTAAACGCTAGC", "AAAA"], ["TTACGTTTACGT", "GATCCGTAAAAACGCTAGC", "CCC"]
    assert list(align_pairs(queries, targets, device=device)) == [
        (8, 0, 4, 2, 6, "4M"),
        (25, 0, 17, 0, 19, "7M2D10M"),
        (0, 0, 0, 0, 0, ""),
    ]


def test_scores_past_every_narrow_type(device):
    sequences = ["W" * length for length in (24, 187, 3000)]
    expected = [
        (score, 0, len(each), 0, len(each), f"{len(each)}M")
        for score, each in zip((264, 2057, 33000), sequences, strict=True)
    ]
    assert list(align_pairs(sequences, sequences, Scoring(), device=device)) == expected
    bases = ["ACGT" * 60, "ACGT" * 100]
    assert score_pairs(bases, bases, Scoring(match=100, mismatch=-20), device=device).tolist() == [24000, 40000]


@pytest.mark.parametrize("mode", MODES)
def test_gaps_across_strips(mode, device):
    rng = np.random.default_rng(3)
    query = random_sequence(rng, DNA, 4400)
    targets = [mutated(rng, DNA, query[3400:4070] + query[4120:]), query[700:1024] + "A" * 30 + query[1024:1300]]
    check(BLASTN, [query, query], targets, mode, device)


@pytest.mark.parametrize("mode", ["local", "semiglobal"])
def test_cutting_long_targets_changes_nothing(mode, device, monkeypatch):
    rng = np.random.default_rng(4)
    queries = [random_sequence(rng, DNA, length) for length in range(4, 40)] + ["N" * 5]
    copies = [mutated(rng, DNA, query) for query in queries]
    targets = ["".join(random_sequence(rng, DNA, rng.integers(500)) + copy for _ in range(3)) for copy in copies]
    whole = align_pairs(queries, targets, BLASTN.scoring, mode, "cpu")
    monkeypatch.setattr("gpukit.align._pairwise.dispatch.PIECE", 16)
    assert list(check(BLASTN, queries, targets, mode, device)) == list(whole)


def test_the_longest_pairs(gpu):
    rng = np.random.default_rng(5)
    titin, genome = random_sequence(rng, PROTEIN, 35_213), random_sequence(rng, DNA, 100_000)
    own = sum(BLOSUM62.matrix[letter][letter] for letter in titin)
    assert align_pairs([titin], [titin], device=gpu)[0] == (own, 0, 35_213, 0, 35_213, "35213M")
    found = align_pairs([genome], [genome[:50_000] + "N" * 9 + genome[50_000:]], mode="global", device=gpu)[0]
    assert (found.score, found.cigar) == (200_000 - 5 - 9 * 2, "50000M9D50000M")


def test_batches_and_threads_change_nothing(monkeypatch):
    queries, targets = related_pairs(5, DNA, range(1, 120))
    whole = align_pairs(queries, targets, device="cpu", threads=1)
    monkeypatch.setattr("gpukit.align._pairwise.cpu.BATCH_CELLS", dict.fromkeys(PairTask, 5000))
    assert align_pairs(queries, targets, device="cpu", threads=3) == whole
    assert score_pairs(queries, targets, device="cpu", threads=3).tolist() == whole.score.tolist()


def test_a_long_list_is_read_in_parts(device, monkeypatch):
    queries, targets = related_pairs(6, DNA, range(1, 60))
    whole = align_pairs(queries, targets, device="cpu")
    monkeypatch.setattr("gpukit.align._pairwise.pairs.PART_PAIRS", 7)
    monkeypatch.setattr("gpukit.align._pairwise.pairs.SAMPLE_PAIRS", 3)
    assert align_pairs(queries, iter(targets), device=device, threads=5) == whole
    assert score_pairs(queries, targets, device=device, threads=5).tolist() == whole.score.tolist()
    for place in (20, 23):  # in the sample, and not
        for bad in ("", "A-", "AL", None):
            with pytest.raises(InputError, match=rf"targets\[{place}\]"):
                score_pairs(queries, [*targets[:place], bad, *targets[place + 1 :]], BLASTN.scoring, device=device)


def test_every_byte_is_encoded_or_refused_wherever_it_stands():
    for byte in (bytes([value]) for value in range(256)):
        for place in (0, 17, 31, 69):
            text = (b"A" * place + byte).ljust(70, b"a")
            if byte.isalpha() or byte == b"*":
                found = Sequences.of([text], "text")
                assert (TO_ASCII[found.codes].tobytes(), found.highest) == (text.upper(), found.codes.max())
            else:
                with pytest.raises(InputError, match=f"letter {place + 1} is"):
                    Sequences.of([text], "text")


def test_pairs_by_index_share_sequences_which_may_be_empty(device):
    reads, alleles = (
        Sequences.from_ascii(b"ACGTACGGG", [0, 6, 6, 9]),
        Sequences.from_ascii(b"TTACGTACGG", [0, 8, 10, 10]),
    )
    scores = score_indexed(reads, alleles, [0, 0, 1, 2, 2], [0, 1, 0, 1, 2], BLASTN.scoring, device=device)
    assert scores.tolist() == [12, 2, 0, 4, 0]


def test_kinds_of_input(device):
    kinds = ["ACGU", b"acgt", Seq("AcGt"), SeqRecord(Seq("ACGT"), id="one"), np.str_("ACGT")]
    assert set(align_pairs(iter(kinds), np.array([b"acgt"] * 5), device=device)) == {(8, 0, 4, 0, 4, "4M")}
    assert list(align_pairs([], [], device=device)) == score_pairs([], [], device=device).tolist() == []


@pytest.mark.parametrize(
    ("queries", "targets", "options", "message"),
    [
        (["ACGT", ""], ["A", "C"], {}, r"queries\[1\] is empty"),
        (["ACGT"], ["AC-T"], {}, r"targets\[0\]: letter 3 is '-'"),
        (["ACéT"], ["A"], {}, "letter 3 is 'é'"),
        (["ACGT"], ["MKLV"], {"scoring": BLASTN.scoring}, r"targets\[0\]: letter 3 is 'L', which is no nucleotide"),
        (["A", "C"], ["A"], {}, "2 queries but 1 targets"),
        ("ACGT", "ACGT", {}, "list of sequences"),
        (np.array("AC"), ["A", "C"], {}, "list of sequences"),
        ({"A": "ACGT"}, ["A"], {}, "Pass its values"),
        ({"A", "C"}, ["A", "C"], {}, "has no order"),
        (pd.DataFrame({"seq": ["A"]}), ["A"], {}, "Pass one column"),
        ([Seq(None, 4)], ["A"], {}, r"queries\[0\] has no letters"),
        ([SeqRecord(None, id="bare")], ["A"], {}, "record 'bare' is of type NoneType"),
        (["ACGT" * 20 + "I"], ["ACGT"], {}, "letter 81 is 'I', which is no nucleotide"),
        (["A", "C\udc80"], ["A", "A"], {}, r"queries\[1\]: letter 2"),
        (["A", None], ["A", "A"], {}, "of type NoneType"),
        ([5], ["A"], {}, "of type int"),
        (["A"], ["A"], {"mode": "glocal"}, "Unknown mode"),
        (["A"], ["A"], {"scoring": "BLOSUM62"}, "must be a Scoring"),
        (["A" * 500_001], ["A"], {}, "a query may have 500,000"),
        (["A"], ["A" * 500_001], {"mode": "global"}, "500,000 in global mode"),
        (["A" * 7000], ["A" * 7000], {"scoring": Scoring(match=10_000)}, "range of scores"),
    ],
)
def test_bad_pairs_are_named(queries, targets, options, message):
    with pytest.raises(InputError, match=message):
        score_pairs(queries, targets, **options)


@pytest.mark.parametrize("last", ["ACGT", b"ACGT", None, "AC-T"])
def test_reading_strings_in_place_leaves_their_references_alone(last):
    text = "".join(["ACGT"] * 3)
    queries = [*[text] * 25_000, last]
    before = sys.getrefcount(text)
    with contextlib.suppress(InputError):
        assert score_pairs(queries, queries, device="cpu")[-2:].tolist() == [24, 8]
    assert sys.getrefcount(text) == before
