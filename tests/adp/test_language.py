import math

import pytest

import gpukit
from gpukit import adp
from gpukit.adp import EMPTY, LETTER, REGION, f
from tests.adp.examples import Bonds, complementary, motzkin


def one_rule(right, alphabet="ACGU"):
    grammar = adp.Grammar("test", alphabet)
    s = grammar.nonterminal("S")
    s <<= right(s)
    return grammar


def algebra(kind=adp.MinPlus, **functions):
    return type("Scores", (kind,), {name: staticmethod(function) for name, function in functions.items()})()


def test_the_interpreter_lists_each_candidate_in_the_order_of_ties():
    found = adp.interpret(motzkin(complementary), Bonds(), "GCGC", {"pair": "(.)"})
    assert [each[:2] for each in found] == [
        (0, "...."), (3, "().."), (3, ".()."), (3, "(..)"), (6, "(())"), (3, "..()"), (6, "()()"),
    ]  # fmt: skip
    assert repr(found[1].tree) == "skip(skip(split(nil(''), pair('G', nil(''), 'C')), 'G'), 'C')"


@pytest.mark.parametrize(
    ("right", "functions", "message"),
    [
        (lambda s: f.a(EMPTY) | f.b(s, REGION), {}, r"rule S, alternative b\(S, REGION\): S -> S can repeat"),
        (lambda s: f.a(s, LETTER), {}, "rule S: it derives no input"),
        (lambda s: f.c(LETTER), {}, r"rule S, alternative c\(LETTER\): the algebra Scores has no function 'c'"),
        (lambda s: f.c(LETTER), {"c": lambda a, b: 0}, "rule S.*must take 1 arguments"),
        (lambda s: f.c(LETTER), {"c": lambda a: None}, "rule S.*end in `return`"),
        (lambda s: f.c(REGION), {"c": lambda a: a + 1}, "rule S.*used as a number"),
        (lambda s: f.c(LETTER), {"c": lambda a: {"A": 1}[a]}, "rule S.*Alphabet.table"),
        (lambda s: f.a(EMPTY) | f.c(s, LETTER), {"c": lambda x, a: 2 * x}, "rule S.*scaled or tested"),
        (lambda s: f.a(EMPTY) | f.c(s, LETTER), {"c": lambda x, a: 1}, "rule S.*dropped"),
        (lambda s: f.a(EMPTY) | f.c(s, LETTER), {"c": lambda x, a: max(x, 0)}, "rule S.*scaled or tested"),
        (lambda s: LETTER, {}, "rule S.*terminal has no score"),
        (lambda s: f.a("X"), {}, "rule S.*'X' is not a letter"),
    ],
)
def test_mistakes_name_the_rule(right, functions, message):
    functions = {"a": lambda *pieces: 0 if len(pieces) == 1 else pieces[0], "b": lambda x, rest: x} | functions
    with pytest.raises(adp.GrammarError, match=message):
        adp.compile(one_rule(right), algebra(**functions))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("ACGU", "list of inputs"),
        (["AC", "ACXG"], "Sequence 2: 'X' at position 3"),
        (["A\0C"], "at position 2"),
        (["Aé"], "'é' at position 2"),
        ([None], "must be a string"),
        (["A", "A" * 100_000], "Sequence 2, of 100,000 letters, is too long"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    with pytest.raises(gpukit.InputError, match=message):
        adp.compile(motzkin(), Bonds()).scores(inputs, device="cpu")


def test_inputs_may_be_text_or_bytes_in_either_case_and_none_at_all():
    program = adp.compile(motzkin(complementary), Bonds())
    assert program.scores(iter(["gc", b"AU", ""]), device="cpu").tolist() == [3, 2, 0]
    assert len(program.scores([])) == len(program.best([])) == len(program.windows("AC", 5)) == 0


def test_an_input_without_a_candidate_has_no_structure():
    forbid = algebra(adp.MaxPlus, word=lambda a, rest: -math.inf if rest == "GG" else rest.size)
    program = adp.compile(one_rule(lambda s: f.word("A", REGION.at_most(2))), forbid, {"word": "a-"})
    best = program.best(["AC", "CC", "AGG", "ACCC"], device="cpu")
    assert list(best) == [(1, "a-"), *[(-math.inf, None)] * 3]
    assert list(program.candidates("CC")) == []


def test_table_design_follows_the_reads():
    grammar = adp.Grammar("design", "ACGU")
    prefix, stem, wrapped = grammar.nonterminals("prefix stem wrapped")
    prefix <<= f.nil(EMPTY) | f.split(prefix, stem.at_most(20))
    stem <<= f.nil(REGION.exactly(3)) | wrapped
    wrapped <<= f.pair(LETTER, stem, LETTER)
    assert adp.compile(grammar, Bonds()).tables() == {
        "prefix": "prefixes, sizes 0 to any; a ring of 21",
        "stem": "anywhere, sizes 3 to 20; every size is kept",
        "stem by letters 2": "anywhere, sizes 5 to 20; a ring of 1",
    }
    overruled = adp.compile(grammar, Bonds(), tables={"prefix": "full", "wrapped": "global"})
    assert overruled.tables()["prefix"].endswith("every size is kept")
    assert "wrapped" in overruled.tables()
    with pytest.raises(adp.GrammarError, match="rule stem needs a table"):
        adp.compile(grammar, Bonds(), tables={"stem": "inline"})


@pytest.mark.parametrize("choice", ["full", "global"])
def test_overruling_the_design_changes_no_result(device, choice):
    program = adp.compile(motzkin(complementary), Bonds(), {"pair": "(.)"}, tables={"S": choice})
    assert list(program.best(["GGAUCC", "AAGC"], device=device)) == [(8, "((()))"), (3, "..()")]


def test_measures_layouts_and_winners(device):
    @adp.Measure
    def leading_as(piece):
        return adp.where(piece.first == "A", 1 + leading_as(piece[1:]), 0)

    grammar = adp.Grammar("runs", "ACGU")
    top, halves, cheap, dear = grammar.nonterminals("top halves cheap dear")
    top <<= f.top(halves)
    halves <<= f.halves(REGION.at_least(1), REGION.at_least(1)).layout(
        lambda a, b: [a[: leading_as(a)], adp.pick(b.first == "G", [dear, cheap], a[leading_as(a) :]), b]
    )
    cheap <<= f.rest(REGION, price=1)
    dear <<= f.rest(REGION, price=5)
    scores = algebra(
        top=lambda x: x + 100 * x.winner[0].size,
        halves=lambda run, rest, b: rest + 2 * b.size,
        rest=lambda letters, price: price * letters.size,
    )
    program, inputs = adp.compile(grammar, scores, {"halves": "a.b"}), ["AACCCGU", "AAAA", "CCCC", "C"]
    expected = [(507, "aa...bb"), (302, "aaab"), (111, ".bbb"), (math.inf, None)]
    assert list(program.best(inputs, device=device)) == expected
    for text, best in zip(inputs[:3], expected, strict=False):
        assert min(each[:2] for each in adp.interpret(grammar, scores, text, {"halves": "a.b"})) == best
        assert next(program.candidates(text, device="cpu"))[:2] == best


def test_the_generated_source_names_the_rules():
    program = adp.compile(motzkin(complementary), Bonds(), {"pair": "(.)"})
    for target in ("cuda", "cpu", "llvm"):
        assert "S <- split(S, " in program.source(target, traceback=True)
    assert "__global__" in program.source("cuda", windows=True)
    assert "<32 x i16>" in program.source("llvm")
