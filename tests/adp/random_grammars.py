"""Seeded random grammars, each with weights that any kind of algebra can use."""

import functools
import itertools
import math
import operator
import random

import numpy as np

from gpukit import adp
from gpukit.adp import EMPTY, LETTER, REGION, f

LETTERS = "abc"
MARKS = ".xyz"


class RandomGrammar:
    def __init__(self, seed, tracks=1):
        for attempt in itertools.count():
            self.random, self.tracks = random.Random(f"{seed} {attempt}"), tracks
            self.functions, self.notation = {}, {}
            self.grammar = adp.Grammar(f"random{seed}", LETTERS, tracks)
            self.nonterminals = self.grammar.nonterminals(" ".join("STUV"[: self.random.randint(1, 4)]))
            for nonterminal in self.nonterminals:
                for rank in range(self.random.randint(1, 4)):
                    nonterminal <<= self._application(depth=0, ends=rank == 0 and self.random.random() < 0.7)
            try:
                if sum(0 < len(self._candidates(text)) < 300 for text in self.inputs(4, 5, 5)) >= 2:
                    return
            except adp.GrammarError:
                pass

    def _candidates(self, text):
        return adp.interpret(self.grammar, adp.Count(), text)

    def inputs(self, count, shortest, longest):
        def text():
            return "".join(self.random.choices(LETTERS, k=self.random.randint(shortest, longest) // self.tracks))

        return [text() if self.tracks == 1 else (text(), text()) for _ in range(count)]

    def algebra(self, kind, scale=1, variant=0):
        def method(weights, scored):
            def function(_, *pieces):
                weight, scores = weights[variant](pieces) * scale, [pieces[at] for at in scored]
                if kind is adp.Count:
                    return math.prod(scores, start=abs(weight) % 3)
                return math.prod(scores, start=adp.exp(weight / 7)) if kind is adp.SumProduct else sum(scores, weight)

            return function

        return type(kind.__name__, (kind,), {name: method(*each) for name, each in self.functions.items()})()

    def _terminal(self):
        choose = self.random
        low = choose.randint(0, 2)
        return choose.choice(
            [LETTER, LETTER, LETTER, EMPTY, REGION.at_least(low), REGION.between(low, low + choose.randint(0, 4))] * 2
            + [REGION.exactly(1).where(lambda piece: piece != "c")]
        )

    def _symbol(self, depth, ends):
        choose, roll = self.random, self.random.random()
        if roll < 0.12 and not depth:
            return self._application(depth + 1, ends), True
        scored = roll < 0.5 and not ends
        if self.tracks == 2:
            return (choose.choice(self.nonterminals), True) if scored else ((self._terminal(), self._terminal()), False)
        symbol = choose.choice(self.nonterminals) if scored else self._terminal()
        if scored and choose.random() < 0.3:
            symbol = symbol.between(choose.randint(0, 2), choose.choice([3, 6, math.inf]))
        return choose.choice([symbol, symbol, symbol.shortest(), symbol.longest()]), scored

    def _application(self, depth, ends):
        choose = self.random
        if self.tracks == 1 and not ends and choose.random() < 0.2:  # the shape of an internal loop
            gap = REGION.at_most(choose.choice([2, 3, 5, 14]))
            symbols, scored = (LETTER, gap, choose.choice(self.nonterminals), gap), (False, False, True, False)
        elif self.tracks == 1 and not (ends or depth) and choose.random() < 0.2:  # and that of a split with a pair
            first, second = choose.choices(self.nonterminals, k=2)
            symbols, scored = (first, LETTER, second, LETTER), (True, False, True, False)
        else:
            symbols, scored = zip(*(self._symbol(depth, ends) for _ in range(choose.randint(1, 3))), strict=True)
        name = f"f{len(self.functions)}"
        self.functions[name] = [self._weight(len(symbols)) for _ in range(2)], np.flatnonzero(scored).tolist()
        self.notation[name] = "".join(choose.choices(MARKS, k=len(symbols)))
        application = getattr(f, name)(*symbols)
        if choose.random() < 0.3:
            term, limit = self._term(len(symbols)), choose.randint(0, 3)
            return application.where(lambda *pieces: term(pieces) <= limit)
        return application

    def _weight(self, arity):
        terms = [self._term(arity) for _ in range(self.random.randint(0, 3))]
        return lambda pieces: functools.reduce(operator.add, (term(pieces) for term in terms), 1)

    def _term(self, arity):
        choose = self.random
        table = adp.Table(np.array(choose.choices(range(-3, 4), k=16)).reshape(4, 4))
        picks, limit = (
            [(choose.randrange(arity), choose.randrange(self.tracks)) for _ in range(2)],
            choose.randint(0, 2),
        )
        formula = choose.choice(
            [
                lambda a, b: table[a.first, a.last],
                lambda a, b: table[a.before, a.after],
                lambda a, b: table[a.before, a[1]],
                lambda a, b: table[a.last, b.first],
                lambda a, b: table[a.size, b.size],
                lambda a, b: a.size - 2 * b.size,
                lambda a, b: adp.minimum(abs(a.size - b.size), 2),
                lambda a, b: (a.size - 3) // 2 + table[a[a.size // 2], 0] % 3,
                lambda a, b: table[b.first, b.after] if a.size <= limit else -1,
            ]
        )
        return lambda pieces: formula(*(pieces[at].tracks[track] for at, track in picks))
