import math
import random

import numpy as np
import pytest

from gpukit import InputError, adp
from gpukit.adp import EMPTY, LETTER, REGION, f

QUALITY, BONUS = adp.Annotation("quality", -5, 40), adp.Annotation("bonus", 0, 9)


def segments():
    grammar = adp.Grammar("segments", "AC")
    path = grammar.nonterminal("path")
    path <<= f.nil(EMPTY) | f.segment(path, REGION.at_least(1))
    return grammar


class Worth(adp.MaxPlus):
    def nil(self, nothing):
        return 0

    def segment(self, x, piece):
        return x + QUALITY.at(piece, 1) - QUALITY.at(piece, -1) + QUALITY.at(piece[2:]) + BONUS.of(piece)


def test_letters_and_pieces_bring_their_numbers(device):
    generator, inputs, expected = np.random.default_rng(1), [], []
    for length in (0, 1, 7, 30, 6):
        quality, bonus = generator.integers(-5, 41, length), generator.integers(0, 10, (length + 1,) * 2)
        best = [0]
        for end in range(1, length + 1):
            worth = (quality[at + 1 : end][:2].sum() - quality[end - 1] + bonus[at, end] for at in range(end))
            best.append(max(map(sum, zip(best, worth, strict=True))))
        inputs.append(adp.Annotated("A" * length, quality=quality, bonus=bonus))
        expected.append(best[-1])
    program = adp.compile(segments(), Worth())
    assert program.best(inputs, device=device).scores.tolist() == expected
    assert max(each.score for each in adp.interpret(segments(), Worth(), inputs[2])) == expected[2]
    assert next(program.candidates(inputs[3], device=device)).score == expected[3]


def test_each_track_has_its_own():
    grammar = adp.Grammar("dot", "AC", tracks=2)
    total = grammar.nonterminal("total")
    total <<= f.nil(EMPTY) | f.both(total, (LETTER, LETTER))

    class Dot(Worth):
        def both(self, x, letters):
            return x + QUALITY.at(letters[0]) * (QUALITY.at(letters[1]) + 1)

    a, b = (random.Random(seed).choices(range(40), k=9) for seed in range(2))
    pair = tuple(adp.Annotated("A" * 9, quality=each) for each in (a, b))
    assert adp.compile(grammar, Dot()).scores([pair])[0] == sum(map(math.prod, zip(a, b, strict=True))) + sum(a)


@pytest.mark.parametrize(
    ("quality", "message"),
    [(None, "is missing"), ([1], r"shape \(2,\)"), ([1, 0.5], "must be integers"), ([1, 41], r"41 at index \[1\]")],
)
def test_annotations_that_do_not_fit(quality, message):
    text = adp.Annotated("AC", bonus=np.zeros((3, 3), int), **({"quality": quality} if quality else {}))
    with pytest.raises(InputError, match=f"Sequence 1: the annotation 'quality' .*{message}"):
        adp.compile(segments(), Worth()).scores([text])


def test_windows_take_none():
    with pytest.raises(adp.GrammarError, match="take no annotations"):
        adp.compile(segments(), Worth()).windows("ACAC", 2)
