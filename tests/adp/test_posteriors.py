"""The outside pass is held to sums over every candidate that the interpreter lists."""

import math
from collections import Counter

import numpy as np
import pytest

from gpukit import adp
from gpukit.adp import EMPTY, LETTER, REGION, f
from tests.adp.examples import Bonds, complementary, motzkin
from tests.adp.test_random_grammars import example, for_random_grammars


def enumerated(grammar, algebra, text):
    """By rule and by the boundaries of a cell: its share of the weight. Each function must belong to one rule."""
    owners = {term.function: name for name, rule in grammar._definitions.items() for term in rule.alternatives}
    shares = Counter()

    def visit(item, starts, weight):
        if not isinstance(item, adp.Tree):
            return starts + [len(part) for part in ([item] if isinstance(item, str) else item)]
        ends = starts
        for argument in item.arguments:
            ends = visit(argument, ends, weight)
        if item.function in owners:
            shares[owners[item.function], tuple(np.column_stack([starts, ends]).ravel())] += weight
        return ends

    candidates = adp.interpret(grammar, algebra, text)
    for candidate in candidates:
        visit(candidate.tree, np.zeros(grammar.tracks, int), candidate.score / sum(each.score for each in candidates))
    return shares


def check(grammar, algebra, inputs, device):
    program = adp.compile(grammar, algebra)
    for text, found in zip(inputs, program.posteriors(inputs, device=device), strict=True):
        expected, anchors = {name: np.zeros_like(array) for name, array in found.items()}, program._outside(None)[1]
        for (name, bounds), share in enumerated(grammar, algebra, text).items():
            expected[name][tuple(np.compress(~np.ravel(anchors.wanted[name]), bounds))] += share
        for name, array in found.items():
            np.testing.assert_allclose(array, expected[name], rtol=1e-10, atol=1e-200, err_msg=f"{name} on {text}")


@for_random_grammars
def test_posteriors_are_shares_of_the_candidates(seed, device):
    made, inputs = example(seed, tracks=1 + (seed % 4 == 1))
    check(made.grammar, made.algebra(adp.Count if seed % 3 == 1 else adp.SumProduct), inputs, device)


def test_weights_beyond_the_range_of_floats(device):
    """Only the best structures count at this temperature: one, and then two that tie."""
    grammar = adp.Grammar("pairs", "ACGU")
    s, pair = grammar.nonterminals("S pair")
    s <<= f.nil(EMPTY) | f.skip(s, LETTER) | f.split(s, pair)
    pair <<= f.pair(LETTER, s, LETTER).where(complementary)
    program = adp.compile(grammar, adp.Boltzmann(Bonds(), 0.001))
    one, two, none = (each["pair"] for each in program.posteriors(["GGACC", "GCC", "AAA"], pair, device=device))
    assert (one[0, 5], one[1, 4], one.sum()) == pytest.approx((1, 1, 2))
    assert (two[0, 2], two[0, 3], two.sum()) == pytest.approx((0.5, 0.5, 1))
    assert not none.any()


def test_layouts(device):
    grammar = adp.Grammar("crossing", "ACGU")
    s, t = grammar.nonterminals("S T")
    s <<= f.cut(REGION.at_least(1), REGION.at_least(1)).layout(lambda a, b: [t.on(a), b[:1], t.on(b[1:])])
    t <<= f.nil(EMPTY) | f.skip(t, LETTER) | f.two(t, LETTER, LETTER)
    check(grammar, adp.Count(), ["ACGUAC", "AC", "A"], device)


def test_an_input_without_a_candidate_has_zeros():
    grammar = adp.Grammar("even", "A")
    s = grammar.nonterminal("S")
    s <<= f.nil(EMPTY) | f.two(s, LETTER, LETTER)
    even, odd = adp.compile(grammar, adp.Count()).posteriors(["AAAA", "AAA"])
    assert (even["S"].tolist(), odd["S"].tolist()) == ([1, 0, 1, 0, 1], [0, 0, 0, 0])


def test_mistakes_are_named():
    with pytest.raises(adp.GrammarError, match="posteriors needs an algebra of the kind SumProduct"):
        adp.compile(motzkin(), Bonds()).posteriors(["GC"])
    with pytest.raises(adp.GrammarError, match="reaches no rule 'T'"):
        adp.compile(motzkin(), adp.Count()).posteriors(["GC"], "T")
    assert math.isclose(adp.compile(motzkin(), adp.Count()).posteriors(["GC"], "S")[0]["S"][0, 2], 1)
