import math
import random
from collections import Counter

import numpy as np
import pytest
from Bio.Align import substitution_matrices

import gpukit
from gpukit import adp
from gpukit.adp import EMPTY, LETTER, REGION, f
from gpukit.align import Scoring, score_pairs
from tests.adp.examples import PAIRS, Affine, Bonds, affine, complementary, motzkin


def motzkin_number(n):
    return sum(math.comb(n, 2 * k) * math.comb(2 * k, k) // (k + 1) for k in range(n // 2 + 1))


def texts(count, longest, letters="ACGU", seed=1):
    choose = random.Random(seed)
    return ["".join(choose.choices(letters, k=choose.randint(1, longest))) for _ in range(count)]


def test_counts_are_exact_beyond_64_bits(device):
    lengths = [0, 1, 7, 36, 40, 60]
    counts = adp.compile(motzkin(), adp.Count()).scores(["A" * n for n in lengths], device=device)
    assert counts.tolist() == list(map(motzkin_number, lengths))
    assert counts[-1] > 2**64


@pytest.mark.parametrize("temperature", [1, 1e-3])
def test_sums_neither_overflow_nor_depend_on_the_device(device, temperature):
    program = adp.compile(motzkin(complementary), adp.Boltzmann(Bonds(), temperature))
    inputs = ["GCGCAUGC", "AAAA", "GC" * 30]
    found = program.scores(inputs, device=device)
    for text, score in zip(inputs[:2], found, strict=False):
        bonds = [each.score for each in adp.interpret(motzkin(complementary), Bonds(), text)]
        assert score == pytest.approx(np.logaddexp.reduce(np.array(bonds) / temperature), rel=1e-13)
    assert 90 / temperature < found[2] < 90 / temperature + math.log(motzkin_number(60))
    assert found.tolist() == program.scores(inputs, device="cpu", threads=1).tolist()


def test_sums_do_not_underflow():
    class Unlikely(adp.SumProduct):
        def step(self, x, letter):
            return x * 1e-30

        def start(self, nothing):
            return 1

    grammar = adp.Grammar("chain", "A")
    chain = grammar.nonterminal("chain")
    chain <<= f.start(EMPTY) | f.step(chain, LETTER)
    found = adp.compile(grammar, Unlikely()).scores(["A", "A" * 100_000], device="cpu")
    assert found == pytest.approx([math.log(1e-30), 100_000 * math.log(1e-30)])


@pytest.mark.parametrize("scale", [600, 10**8])
def test_scores_beyond_a_number_type_are_redone(device, scale):
    inputs = ["GC", "GC" * 30, "AAA"]
    best = adp.compile(motzkin(complementary), Bonds(scale), {"pair": "(.)"}).best(inputs, device=device)
    assert list(best) == [(3 * scale, "()"), (90 * scale, "(" * 30 + ")" * 30), (0, "...")]


def test_scores_beyond_every_number_type_are_refused():
    with pytest.raises(gpukit.InputError, match=r"Sequence 2: .* beyond 2\*\*53"):
        adp.compile(motzkin(complementary), Bonds(2**50)).scores(["AU", "GCGCGCGC"], device="cpu")


def test_a_product_counts_the_optimal_candidates():
    inputs = texts(10, 10)
    scores, counts = adp.compile(motzkin(complementary), Bonds() * adp.Count()).scores(inputs, device="cpu")
    for text, score, count in zip(inputs, scores, counts, strict=True):
        assert (score, count) == max(
            Counter(c.score for c in adp.interpret(motzkin(complementary), Bonds(), text)).items()
        )
    # Ties in everything: the count needs more than 64 bits, inside a product.
    assert adp.compile(motzkin(), Bonds(0) * adp.Count()).scores(["A" * 60], device="cpu")[1][0] == motzkin_number(60)


def test_samples_follow_the_weights(device):
    algebra, notation, text = adp.Boltzmann(Bonds(), 3), {"pair": "(.)"}, "GCAUGC"
    program = adp.compile(motzkin(complementary), algebra, notation)
    weights = {each.structure: each.score for each in adp.interpret(motzkin(complementary), algebra, text, notation)}
    drawn = program.sample(text, 4000, seed=7, device=device)
    counts = Counter(each.structure for each in drawn)
    assert counts.keys() == weights.keys()
    for structure, weight in weights.items():
        expected = 4000 * weight / sum(weights.values())
        assert abs(counts[structure] - expected) < 4 * math.sqrt(expected)
    assert all(each.score == pytest.approx(math.log(weights[each.structure])) for each in drawn)
    assert drawn[:50] == program.sample(text, 50, seed=7, device="cpu")


@pytest.mark.parametrize("mode", ["global", "local"])
def test_an_affine_alignment_on_two_tracks_equals_the_aligner(device, mode):
    letters, blosum = "ARNDCQEGHILKMFPSTWYV", substitution_matrices.load("BLOSUM62")
    algebra = Affine([[int(blosum[a][b]) for b in letters] for a in letters], 11, 1)
    program = adp.compile(affine(letters, mode == "local"), algebra)
    queries, targets = texts(20, 90, letters), texts(20, 90, letters, seed=2)
    queries.append("".join(queries[:7]))
    targets.append(queries[-1][:100] + queries[-1][120:])
    expected = score_pairs(queries, targets, Scoring(matrix="BLOSUM62", gap_open=11, gap_extend=1), mode, device="cpu")
    np.testing.assert_array_equal(program.scores(zip(queries, targets, strict=True), device=device), expected)
    assert all("ring" in design for design in program.tables().values())


@pytest.mark.parametrize("reads_positions", [False, True])
def test_search_gives_the_best_stretch_of_each_start(device, reads_positions):
    class Hairpin(Bonds):
        def loop(self, bases):
            return -(bases.start % 2 if reads_positions else 1)

        def whole(self, x):
            return x + (x.before == 4)  # only where the stretch counts as an input of its own

    grammar = adp.Grammar("hairpin", "ACGU")
    top, stem = grammar.nonterminals("top stem")
    top <<= f.whole(stem)
    stem <<= f.pair(LETTER, stem | f.loop(REGION.between(3, 5)), LETTER).where(complementary)
    program, inputs = adp.compile(grammar, Hairpin()), ["".join(texts(50, 50)), "", "GGGAAACCC", "GC"]
    expected = []
    for text in inputs:
        stretches = [
            (start, end) for start in range(len(text)) for end in range(start + 6, min(start + 14, len(text)) + 1)
        ]
        best = {}
        for (start, end), score in zip(
            stretches, program.scores([text[a:b] for a, b in stretches], device="cpu"), strict=True
        ):
            if score >= 7 and score > best.get(start, (0, 0, 0))[2]:
                best[start] = start, end, score
        expected.append(list(best.values()))
    assert len(expected[0]) > 10
    assert program.search(inputs, 7, min_size=6, max_size=14, device=device) == expected


def test_results_do_not_depend_on_the_batch(device):
    program = adp.compile(motzkin(complementary), Bonds(), {"pair": "(.)"})
    inputs = [*texts(150, 60), "", *texts(3, 300, seed=3)]
    together = program.best(inputs, device=device, threads=2)
    assert list(together) == [program.best([text], device="cpu")[0] for text in inputs]


def test_loops_over_many_shapes_with_a_capped_penalty(device):
    class Gaps(Bonds):
        def gapped(self, i, first, second, x, right, j):
            lopsided = min(abs(first.size + second.size - right.size), 2)
            return x + self.scale * (3 * PAIRS[i, j] + PAIRS[x.before, x.last] - lopsided - (first.size > 0))

    grammar = adp.Grammar("gaps", "ACGU")
    stem, gap = grammar.nonterminal("stem"), REGION.at_most(11)
    stem <<= f.nil(REGION) | f.gapped(LETTER, gap, REGION.at_most(3), stem, gap, LETTER)
    shortened, plain = adp.compile(grammar, Gaps(1)), adp.compile(grammar, Gaps(1.0))
    assert any("minima" in name for name in shortened.tables())
    assert not any("stencil" in name for name in plain.tables())
    inputs = texts(40, 60)
    np.testing.assert_array_equal(shortened.scores(inputs, device=device), plain.scores(inputs, device="cpu"))


@pytest.mark.parametrize("scale", [1, 85])
def test_stencils_of_costs_in_pairs_of_cells(device, scale):
    """With the larger scale, the longer inputs pass the range of 16 bits."""

    class Costs(adp.MinPlus):
        def __init__(self, scale):
            self.scale = scale

        def nil(self, rest):
            return 0

        def gapped(self, i, left, x, right, j):
            gaps = 8 + abs(left.size - right.size) + left.size // 2
            return x + self.scale * (gaps + PAIRS[i, j] + PAIRS[x.before, x.last])

    grammar = adp.Grammar("costs", "ACGU")
    stem, gap = grammar.nonterminal("stem"), REGION.at_most(9)
    stem <<= f.nil(REGION.at_most(3)) | f.gapped(LETTER, gap, stem, gap, LETTER)
    paired, plain = adp.compile(grammar, Costs(scale)), adp.compile(grammar, Costs(float(scale)))
    assert "two cells at a time" in paired.source()
    inputs = ["", *texts(60, 127)]
    np.testing.assert_array_equal(paired.scores(inputs, device=device), plain.scores(inputs, device="cpu"))


def test_long_lists_are_measured_natively(monkeypatch):
    program, inputs = adp.compile(motzkin(complementary), Bonds()), [*texts(70, 20), b"GGGAAACCC", ""]
    expected = program.scores(inputs)
    monkeypatch.setattr("gpukit.adp._runtime.lengths.MANY", 1)
    np.testing.assert_array_equal(program.scores(inputs), expected)
    with pytest.raises(gpukit.InputError, match="must be a string"):
        program.scores([*inputs, None, "A"])
