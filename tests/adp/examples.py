"""Small grammars whose answers are known from elsewhere."""

from gpukit import adp
from gpukit.adp import EMPTY, LETTER, REGION, f

PAIRS = adp.Alphabet("ACGU").table({"GC": 3, "CG": 3, "AU": 2, "UA": 2})


def motzkin(pairing=lambda piece: True):
    """Nested pairs; without a filter, the candidates of n letters number the n-th Motzkin number."""
    grammar = adp.Grammar("motzkin", "ACGU")
    s = grammar.nonterminal("S")
    s <<= f.nil(EMPTY) | f.skip(s, LETTER) | f.split(s, f.pair(LETTER, s, LETTER).where(pairing))
    return grammar


def complementary(piece):
    return PAIRS[piece.first, piece.last] > 0


class Bonds(adp.MaxPlus):
    def __init__(self, scale=1):
        self.scale = scale

    def nil(self, nothing):
        return 0

    def skip(self, x, letter):
        return x

    def split(self, x, y):
        return x + y

    def pair(self, i, x, j):
        return x + self.scale * PAIRS[i, j]


def affine(alphabet, local):
    grammar = adp.Grammar("affine", alphabet, tracks=2)
    top, free = grammar.nonterminals("top free") if local else (None, None)
    best, insertion, deletion = grammar.nonterminals("best insertion deletion")
    both, first, second = (LETTER, LETTER), (LETTER, EMPTY), (EMPTY, LETTER)
    best <<= f.nil(EMPTY) | f.match(best, both) | insertion | deletion
    insertion <<= f.open(best, first) | f.extend(insertion, first)
    deletion <<= f.open(best, second) | f.extend(deletion, second)
    if local:
        best <<= f.nil((REGION, REGION))
        free <<= best | f.skip(free, first) | f.skip(free, second)
        top <<= free
    return grammar


class Affine(adp.MaxPlus):
    def __init__(self, matrix, gap_open, gap_extend):
        self.matrix, self.gap_open, self.gap_extend = adp.Table(matrix), gap_open, gap_extend

    def nil(self, skipped):
        return 0

    def skip(self, x, letters):
        return x

    def match(self, x, letters):
        a, b = letters
        return x + self.matrix[a, b]

    def open(self, x, letters):
        return x - self.gap_open - self.gap_extend

    def extend(self, x, letters):
        return x - self.gap_extend
