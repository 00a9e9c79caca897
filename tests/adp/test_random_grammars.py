"""Both back ends are held to the interpreter, on grammars that nobody designed."""

import functools
import math
import os

import numpy as np
import pytest

from gpukit import adp
from tests.adp.random_grammars import RandomGrammar

# Set GPUKIT_RANDOM_GRAMMARS to try more. The GPU takes a third of them, since each costs seconds of NVRTC.
GRAMMARS = int(os.environ.get("GPUKIT_RANDOM_GRAMMARS", "12"))
CASES = [
    pytest.param(seed, device, marks=[pytest.mark.gpu] * (device != "cpu"))
    for seed in range(GRAMMARS)
    for device in ["cpu", *{0: ["gpu"], 3: ["gpu-portable"]}.get(seed % 6, [])]
]
for_random_grammars = pytest.mark.parametrize(("seed", "device"), CASES, indirect=["device"])


@functools.cache
def example(seed, tracks=1):
    """A grammar, and short inputs with few enough candidates to enumerate."""
    made = RandomGrammar(seed, tracks)
    inputs = made.inputs(12, 0, 8)
    counts = adp.compile(made.grammar, adp.Count()).scores(inputs, device="cpu")
    return made, [text for text, count in zip(inputs, counts, strict=True) if count < 400]


def check_optimum(made, inputs, kind, scale, device):
    algebra, sign = made.algebra(kind, scale), 1 if kind is adp.MinPlus else -1
    program = adp.compile(made.grammar, algebra, made.notation)
    for text, found in zip(inputs, program.best(inputs, device=device), strict=True):
        candidates = adp.interpret(made.grammar, algebra, text, made.notation)
        best = min(candidates, key=lambda each: sign * each.score, default=(sign * math.inf, None))
        assert found == best[:2], text
    return program, algebra


@for_random_grammars
def test_best_is_the_first_optimal_candidate(seed, device):
    # The scales need 16 bits, 32 bits, 64 bits and floats.
    check_optimum(*example(seed), [adp.MinPlus, adp.MaxPlus][seed % 2], [1, 3000, 1, 10**9, 0.25][seed % 5], device)


@for_random_grammars
def test_two_tracks(seed, device):
    check_optimum(*example(seed, tracks=2), [adp.MinPlus, adp.MaxPlus][seed % 2], 1, device)


@for_random_grammars
def test_sums_and_products(seed, device):
    made, inputs = example(seed, tracks=1 + (seed % 4 == 1))
    last = made.algebra([adp.SumProduct, adp.Count, adp.MaxPlus][seed % 3], variant=1)
    algebra = made.algebra(adp.MinPlus) * last if seed % 3 == 2 or seed % 4 == 3 else last
    scores = adp.compile(made.grammar, algebra).scores(inputs, device=device)
    for at, text in enumerate(inputs):
        values = [each.score for each in adp.interpret(made.grammar, algebra, text)]
        if algebra is not last:
            assert scores[0][at] == min((first for first, _ in values), default=math.inf)
            values = [second for first, second in values if first == scores[0][at]]
        found = scores[at] if algebra is last else scores[1][at]
        if isinstance(last, adp.SumProduct):
            assert math.exp(found) == pytest.approx(sum(values), rel=1e-12)
        else:
            assert found == (sum(values) if isinstance(last, adp.Count) else max(values, default=-math.inf))


@pytest.mark.parametrize("seed", range(GRAMMARS))
def test_suboptimals_and_evaluation(seed):
    made, inputs = example(seed)
    algebra = made.algebra(adp.MinPlus)
    program = adp.compile(made.grammar, algebra, made.notation)
    for text in inputs:
        candidates = adp.interpret(made.grammar, algebra, text, made.notation)
        best = min((each.score for each in candidates), default=0)
        found = list(program.candidates(text, within=3, device="cpu"))
        assert [each.score for each in found] == sorted(each.score for each in found)
        assert sorted(map(repr, found)) == sorted(repr(each) for each in candidates if each.score <= best + 3)
        structures = sorted({each.structure for each in candidates} | {"z" * len(text)})
        expected = [
            min((each.score for each in candidates if each.structure == s), default=math.inf) for s in structures
        ]
        assert program.evaluate([text] * len(structures), structures, device="cpu").tolist() == expected


@for_random_grammars
def test_longer_inputs_and_windows_agree_with_plain_loops(seed, device):
    """Minima of floats go through none of the passes that separate terms, and through no narrow numbers."""
    made, _ = example(seed)
    fast, plain = (adp.compile(made.grammar, made.algebra(adp.MinPlus, scale)) for scale in (1, 1.0))
    inputs = made.inputs(3, 33, 45)
    np.testing.assert_array_equal(fast.scores(inputs, device=device), plain.scores(inputs, device="cpu"))
    (text,), size = made.inputs(1, 1100, 1100), 5 + seed % 9
    expected = plain.scores([text[at : at + size] for at in range(len(text) - size + 1)], device="cpu")
    np.testing.assert_array_equal(fast.windows(text, size, device=device), expected)
