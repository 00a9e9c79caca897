"""Algebraic dynamic programming: a tree grammar and an algebra in, CUDA and vectorised CPU code out.

docs/grammars.md has the tutorial and the reference.
"""

from gpukit.adp._algebra import Algebra, Boltzmann, Count, MaxPlus, MinPlus, SumProduct
from gpukit.adp._alphabet import Alphabet
from gpukit.adp._errors import GrammarError
from gpukit.adp._grammar import EMPTY, LETTER, REGION, Grammar, Nonterminal, Term, f, pick
from gpukit.adp._interpreter import interpret
from gpukit.adp._pieces import Measure, Piece
from gpukit.adp._program import Program, compile
from gpukit.adp._results import Candidate, Hit, Optima, Optimum, Tree
from gpukit.adp._values import Table, Value, exp, log, maximum, minimum, where

__all__ = [
    "EMPTY",
    "LETTER",
    "REGION",
    "Algebra",
    "Alphabet",
    "Boltzmann",
    "Candidate",
    "Count",
    "Grammar",
    "GrammarError",
    "Hit",
    "MaxPlus",
    "Measure",
    "MinPlus",
    "Nonterminal",
    "Optima",
    "Optimum",
    "Piece",
    "Program",
    "SumProduct",
    "Table",
    "Term",
    "Tree",
    "Value",
    "compile",
    "exp",
    "f",
    "interpret",
    "log",
    "maximum",
    "minimum",
    "pick",
    "where",
]
