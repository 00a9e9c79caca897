"""A grammar with an algebra, ready to run."""

import contextlib
import functools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpukit._errors import InputError
from gpukit.adp._backends import cpu, cuda, print_c, print_llvm
from gpukit.adp._check.check import check, check_classifier, check_table_choices, inlinable, warn_of_choice_methods
from gpukit.adp._check.flatten import Notation
from gpukit.adp._check.rules import Production, RuleSet
from gpukit.adp._codegen.task import KernelSpec
from gpukit.adp._ir import expr as ex
from gpukit.adp._language.algebra import Algebra, Classify, split_classifier
from gpukit.adp._language.errors import GrammarError
from gpukit.adp._language.grammar import Grammar, Nonterminal
from gpukit.adp._language.inputs import Text, as_bytes, as_list, lengths_of, naming_bad_letters
from gpukit.adp._language.results import Candidate, Hit, Optima, one_or_all
from gpukit.adp._passes.hoist import separate
from gpukit.adp._passes.number_types import ladder
from gpukit.adp._passes.outside import Outside, design_outside
from gpukit.adp._passes.share_windows import share_between_windows
from gpukit.adp._passes.table_design import Plan, design_tables
from gpukit.adp._runtime.classes import Classes
from gpukit.adp._runtime.enumerate import Walker
from gpukit.adp._runtime.execute import Chunk, Posteriors, Request, execute
from gpukit.adp._runtime.lengths import Measured, list_lengths
from gpukit.adp._runtime.scanner import Scanner


class Program:
    """What `compile` returns. Kernels are generated when first needed, and cached on disk."""

    def __init__(
        self,
        rules: RuleSet,
        tables: Mapping[str, str],
        every_rule: RuleSet | None = None,
        classifier: Classify | None = None,
    ) -> None:
        """`every_rule` also has those that were inlined."""
        self._rules, self._choices, self._every_rule = rules, tables, every_rule or rules
        self._classifier = classifier
        self._outsides: dict[tuple[str, ...], tuple[Plan, Outside]] = {}

    @functools.cached_property
    def _plan(self) -> Plan:
        return design_tables(separate(self._rules), self._choices)

    @functools.cached_property
    def _window_plan(self) -> Plan | None:
        shared = share_between_windows(self._rules)
        return design_tables(separate(shared), self._choices, windowed=True) if shared else None

    @functools.cached_property
    def _marked_plan(self) -> Plan:
        rules = {
            name: replace(rule, productions=tuple(map(_as_marked, rule.productions)))
            for name, rule in self._rules.rules.items()
        }
        return design_tables(separate(replace(self._rules, rules=rules)), self._choices)

    def scores(self, inputs: Iterable[Any], *, device: str = "auto", threads: int | None = None) -> Any:
        """An array with the score of each input; for a product of algebras, a tuple of arrays."""
        return self._joined(execute(self._request(self._plan, inputs), device, threads))

    def best(self, inputs: Iterable[Any], *, device: str = "auto", threads: int | None = None) -> Optima:
        """The score of each input, and the notation of the first candidate that has it."""
        self._require("best", "min", "max")
        chunks = list(
            execute(replace(self._request(self._plan, inputs), written=self._rules, traces=True), device, threads)
        )
        structures: list[Any] = functools.reduce(operator.iadd, (chunk.structures for chunk in chunks), [])
        if self._rules.tracks > 1:
            structures = list(zip(structures[::2], structures[1::2], strict=True))
        scores = self._joined(chunks)
        for at in np.flatnonzero(np.isinf(scores[0] if isinstance(scores, tuple) else scores)):
            structures[at] = None
        return Optima(scores, structures)

    def evaluate(
        self, inputs: Iterable[Any], structures: Iterable[Any], *, device: str = "auto", threads: int | None = None
    ) -> Any:
        """As `scores`, over only those candidates of each input that the notation writes as its structure."""
        request = self._request(self._marked_plan, inputs)
        marks = [as_bytes(text).decode() for text in as_list(structures, self._rules.tracks)]
        if not np.array_equal(lengths_of(marks), request.lengths.ravel()):
            raise InputError("Each input needs a structure with one mark for each of its letters.")
        if not all(text.isascii() and text.isprintable() for text in marks):
            raise InputError("The marks of a structure must be printable ASCII characters.")
        return self._joined(execute(replace(request, structures=marks), device, threads))

    def posteriors(
        self,
        inputs: Iterable[Any],
        nonterminals: Iterable[str | Nonterminal] | str | Nonterminal | None = None,
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> list[Posteriors]:
        """For each input and nonterminal, by name: the probability that a candidate uses it from `start` to `end`.

        An array is indexed `[start, end]`, track after track. A boundary that the grammar ties to an end of the input
        has no axis, so a rule of prefixes gives `[end]`. Without `nonterminals`, all are given.
        """
        self._require("posteriors", "sum", "count")
        plan, outside = self._outside(nonterminals)
        chunks = execute(replace(self._request(plan, inputs), outside=outside), device, threads)
        return [each for chunk in chunks for each in chunk.posteriors]

    def windows(
        self, sequence: Text, size: int, step: int = 1, *, device: str = "auto", threads: int | None = None
    ) -> Any:
        """The score of each full window, as if it were an input by itself. Windows that overlap share their cells."""
        size, step = _positive("size", size), _positive("step", step)
        if self._rules.tracks == 1 and isinstance(sequence, list | tuple):
            raise InputError("Give one sequence, not a list of them.")
        with self._long_inputs([sequence]) as (text,):
            return one_or_all(self._scanner(device, threads).windows(text, size, step))

    def search(
        self,
        sequences: Iterable[Text],
        threshold: float,
        min_size: int = 1,
        max_size: int | None = None,
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> list[list[Hit]]:
        """For each sequence and start, the best-scoring stretch (the shortest of equals) if it reaches `threshold`."""
        ((low, high), *_) = self._rules.rules[self._rules.axiom].sizes
        if max_size is None and high == math.inf:
            raise InputError(f"The grammar {self._rules.name!r} matches inputs of any length: search needs max_size.")
        if math.isnan(threshold):
            raise InputError("The threshold must be a number, not NaN.")
        longest = high if max_size is None else min(high, _positive("max_size", max_size))
        min_size = _positive("min_size", min_size)
        if max_size is not None and min_size > max_size:
            raise InputError(f"min_size, {min_size}, is above max_size, {max_size}.")
        sizes = max(low, min_size), int(longest)
        with self._long_inputs(sequences) as texts:
            return self._scanner(device, threads).search(texts, threshold, sizes)

    def candidates(self, sequence: Any, within: float = 0, *, device: str = "auto") -> Iterator[Candidate]:
        """Every candidate whose score is at most `within` from the best, lazily and best first."""
        self._require("candidates", "min", "max")
        if not within >= 0:
            raise InputError(f"within must be 0 or more, not {within!r}.")
        return self._walker(sequence, device).ranked(within)

    def sample(self, sequence: Any, count: int, seed: int = 0, *, device: str = "auto") -> list[Candidate]:
        """Candidates drawn independently, each with a probability in proportion to its weight."""
        self._require("sample", "sum", "count")
        count, generator = _positive("count", count), np.random.default_rng(seed % 2**64)
        walker = self._walker(sequence, device)
        return [walker.draw(generator) for _ in range(count)]

    def classes(
        self, sequence: Any, *, within: float = math.inf, cutoff: float = 0, device: str = "auto"
    ) -> dict[Any, Any]:
        """For a classified product: each class with its best `Candidate`, or with its share of a sum; the best first.

        `within` leaves out the classes further from the best score. In a sum, `cutoff` leaves out each part of a
        candidate that is less likely, so the shares are lower bounds, and fall short of 1 by all that was lost.
        """
        if not self._classifier:
            raise GrammarError(f"Grammar {self._rules.name!r}: classes needs a product that starts with a Classify.")
        if not (within >= 0 and 0 <= cutoff < 1):
            raise InputError(f"within must be 0 or more, and cutoff from 0 to below 1; not {within!r} and {cutoff!r}.")
        if cutoff:
            self._require("cutoff", "sum", "count")
        if within < math.inf:
            self._require("within", "min", "max")
        walker = self._walker(sequence, device)
        if walker.sums:
            return Classes(walker, self._classifier, -math.log(cutoff) if cutoff else math.inf).shares()
        return Classes(walker, self._classifier, walker.widened(within)).best()

    def tables(self, *, windows: bool = False) -> dict[str, str]:
        """What is tabulated, derived tables included: the cells of each table, and how long they are kept."""
        return {name: design.describe() for name, design in self._chosen_plan(windows).designs.items()}

    def source(self, target: str = "cuda", *, windows: bool = False, traceback: bool = False) -> str:
        """The generated code for inputs of 120 letters: `cuda`, `cpu` (a listing) or `llvm` (what the CPU runs)."""
        plan = self._chosen_plan(windows)
        if traceback := traceback and not windows:
            self._require("traceback", "min", "max")
        task = KernelSpec(plan, ladder(plan.rules, narrow=True)[0], self._rules if traceback else None, traceback)
        if target == "cuda":
            return cuda.listing(task)
        if target not in ("cpu", "llvm"):
            raise InputError(f"Unknown target {target!r}. Choose from: cuda, cpu, llvm.")
        code = cpu.generate(task).kernel.code
        return print_c.function(code) if target == "cpu" else print_llvm.module(code)

    def _chosen_plan(self, windows: bool) -> Plan:
        return (windows and self._rules.tracks == 1 and self._window_plan) or self._plan

    def _outside(self, nonterminals: Any) -> tuple[Plan, Outside]:
        known = self._every_rule.rules
        asked = [nonterminals] if isinstance(nonterminals, str | Nonterminal) else nonterminals
        names = tuple(dict.fromkeys(map(str, known if asked is None else asked)))
        if not names or not known.keys() >= set(names):
            problem = f"the axiom reaches no rule {min(set(names) - known.keys())!r}" if names else "name a nonterminal"
            raise GrammarError(f"Grammar {self._rules.name!r}, posteriors: {problem}.")
        if names not in self._outsides:
            tabulated = self._rules.rules.keys() >= set(names)
            plan = self._plan if tabulated else design_tables(separate(self._every_rule), self._choices)
            self._outsides[names] = plan, design_outside(plan, self._every_rule, names)
        return self._outsides[names]

    def _require(self, purpose: str, *choices: str) -> None:
        if self._rules.choices[0] not in choices:
            wanted = "MinPlus or MaxPlus" if "min" in choices else "SumProduct, Boltzmann or Count"
            raise GrammarError(f"Grammar {self._rules.name!r}: {purpose} needs an algebra of the kind {wanted}.")

    def _request(self, plan: Plan, inputs: Iterable[Any]) -> Request:
        measured, tracks = isinstance(inputs, Measured) and inputs, self._rules.tracks
        texts = measured.texts if measured else as_list(inputs, tracks)
        lengths = (measured.lengths if measured else list_lengths(texts)).reshape(-1, tracks)
        return Request(plan, lengths, lambda first, stop: texts[first * tracks : stop * tracks])

    def _joined(self, chunks: Iterable[Chunk]) -> Any:
        columns = [[np.empty(0, object if choice == "count" else float)] for choice in self._rules.choices]
        for chunk in chunks:
            for column, scores in zip(columns, chunk.scores, strict=True):
                column.append(scores[:, 0])
        joined = list(map(np.concatenate, columns))
        for component, (choice, values) in enumerate(zip(self._rules.choices, joined, strict=True)):
            if choice in ("min", "max") and not self._rules.integral(component):
                sound = values > -math.inf if choice == "min" else values < math.inf
                if not sound.all():
                    raise InputError(
                        f"Sequence {sound.argmin() + 1:,}: the grammar {self._rules.name!r} scores it "
                        f"{values[sound.argmin()]}. Does a method divide by 0, or take the logarithm of 0?"
                    )
        return one_or_all(joined)

    def _walker(self, sequence: Any, device: str) -> Walker:
        (chunk,) = execute(replace(self._request(self._plan, [sequence]), written=self._rules), device, 1)
        return Walker(self._rules, as_list([sequence], self._rules.tracks), *chunk.last)

    def _scanner(self, device: str, threads: int | None) -> Scanner:
        return Scanner(self._plan, self._window_plan, device, threads)

    @contextlib.contextmanager
    def _long_inputs(self, sequences: Iterable[Text]) -> Iterator[list[Text]]:
        if self._rules.tracks > 1:
            raise GrammarError(f"Grammar {self._rules.name!r}: windows and search need a grammar of one track.")
        if self._rules.annotations:
            raise GrammarError(f"Grammar {self._rules.name!r}: windows and search take no annotations. Use scores.")
        texts = [text if isinstance(text, str | bytes) else as_bytes(text) for text in as_list(sequences, 1)]
        with naming_bad_letters(texts, self._rules.alphabet):
            yield texts


def compile(
    grammar: Grammar, algebra: Algebra, notation: Notation | None = None, *, tables: Mapping[str, str] | None = None
) -> Program:
    """Check a grammar against an algebra, or raise a `GrammarError` that names the rule at fault.

    `notation` gives, for a function, a mark for each argument; structures are written with them. `tables` overrules the
    table design for some rules: `full`, `global` or `inline`.
    """
    notation, tables = notation or {}, dict(tables or {})
    classifier, algebra = split_classifier(algebra)
    rules = check(grammar, algebra, notation)
    if classifier:
        check_classifier(grammar, classifier)
    warn_of_choice_methods(grammar, algebra)
    possible = inlinable(grammar, rules)
    check_table_choices(rules, tables, possible)
    uses = Counter(read.table for production in rules.productions() for read in production.reads)
    inlined = {name for name in possible if tables.get(name, "inline" if uses[name] == 1 else "") == "inline"}
    return Program(check(grammar, algebra, notation, inlined) if inlined else rules, tables, rules, classifier)


def _as_marked(production: Production) -> Production:
    """With the condition that each terminal has its mark in the given structure."""
    guards = list(production.guards)
    for span, mark in production.marks:
        given = ex.node("given", (span.start,), span.track, "int", 0, 2**31 - 1)
        run, first = ex.divide("floordiv", given, 128), ex.divide("mod", given, 128)
        fits = ex.every([ex.compare("eq", first, mark), ex.compare("le", span.size, run)])
        guards.append(ex.some([ex.compare("eq", span.size, 0), fits]))
    return replace(production, guards=ex.conjuncts(ex.every(guards)))


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)
