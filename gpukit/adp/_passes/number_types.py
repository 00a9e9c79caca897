"""The number types that scores are computed in. Each detects overflow, and the input is then redone in the next."""

import abc
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.adp._check.rules import RuleSet
from gpukit.adp._ir import exp_log
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import INT32, add, operation, remainder
from gpukit.adp._language.values import Table, lookup

MODULUS = ex.var("modulus", 2, INT32)
_TIE = 1e-12  # relative


@dataclass(frozen=True)
class Number:
    """One component of a score: as it stands, a minimum of sums of floats. Maxima are minima of negated weights."""

    dtype: str = "f64"
    none: float = math.inf  # the score of a cell without a candidate
    low: float = -math.inf  # the range of the other scores
    high: float = math.inf

    def weight(self, weight: Expr) -> Expr:
        return weight

    def times(self, a: Expr, b: Expr) -> Expr:
        return add(a, b)

    def plus(self, a: Expr, b: Expr) -> Expr:
        return operation("min", a, b, low=min(a.low, b.low), high=min(a.high, b.high))

    def beats(self, a: Expr, b: Expr) -> Expr:
        """Whether a score is better. In a product, the same weights added in another order must still tie."""
        margin = exp_log.times(add(operation("max", a, exp_log.times(a, -1.0)), 1.0), _TIE)
        return exp_log.below(add(a, margin), b)

    def exists(self, score: Expr) -> Expr:
        return ex.node("ne", (score, ex.const(self.none)), None, "bool")

    def tame(self, weight: Expr) -> Expr:
        """Whether this weight can be added to two scores without a check, and `none` and overflow stay recognisable."""
        return ex.TRUE

    def check(self, candidate: Expr) -> tuple[Expr, Expr]:
        """A candidate's score, made safe to compare; and whether it overflowed."""
        return candidate, ex.FALSE

    def settle(self, best: Expr) -> tuple[Expr, Expr]:
        """The value to store for a cell's best candidate, and whether it overflowed."""
        return best, ex.FALSE


@dataclass(frozen=True)
class Integer(Number):
    """Integers in which `none` is a large value. The limits keep any sum with it above every real score."""

    weight_limit: int = 0

    def beats(self, a: Expr, b: Expr) -> Expr:
        return exp_log.below(a, b)

    def tame(self, weight: Expr) -> Expr:
        return ex.within(-self.weight_limit, weight, self.weight_limit)

    def check(self, candidate: Expr) -> tuple[Expr, Expr]:
        return ex.most(ex.least(candidate, self.high + 1), self.low - 1), ex.FALSE

    def settle(self, best: Expr) -> tuple[Expr, Expr]:
        real = ex.compare("lt", best, self.none + self.low - self.weight_limit)
        return ex.select(real, best, self.none), ex.every([real, ex.negate(ex.within(self.low, best, self.high))])


# The range is lopsided, since good scores are negative. It stops short of 32,767 so that packed sums do not wrap.
NARROW = Integer("i16", 30_000, -16_500, 4_500, 2_000)
WIDE = Integer("i32", 10**9, -25 * 10**7, 25 * 10**7, 10**8)
WIDEST = Integer("i64", 2**60, -(2**53), 2**53, 2**55)


class Sum(Number, abc.ABC):
    """A sum of real weights, of which a part can be taken."""

    @abc.abstractmethod
    def inverse(self, score: Expr) -> Expr:
        """1 / score, or `none` for `none`."""

    @abc.abstractmethod
    def plain(self, score: Expr) -> Expr:
        """As an ordinary float."""


@dataclass(frozen=True)
class Linear(Sum):
    """Sums of products, as plain floats."""

    none: float = 0.0
    low: float = 1e-130
    high: float = 1e300

    def weight(self, weight: Expr) -> Expr:
        return _tabulate_powers(weight)

    def times(self, a: Expr, b: Expr) -> Expr:
        return a if b is ex.ONE else exp_log.times(a, b)

    def plus(self, a: Expr, b: Expr) -> Expr:
        return add(a, b)

    def tame(self, weight: Expr) -> Expr:
        return ex.within(1e-40, weight, 1e40)

    def check(self, candidate: Expr) -> tuple[Expr, Expr]:
        return candidate, ex.negate(exp_log.below(1e-290, candidate))

    def settle(self, best: Expr) -> tuple[Expr, Expr]:
        fine = ex.every([exp_log.below(self.low, best), exp_log.below(best, self.high)])
        return best, ex.every([self.exists(best), ex.negate(fine)])

    def inverse(self, score: Expr) -> Expr:
        return ex.select(self.exists(score), operation("div", 1.0, score), self.none)

    def plain(self, score: Expr) -> Expr:
        return score


@dataclass(frozen=True)
class Extended(Sum):
    """Sums of any magnitude: m * 2**e, with m from 1 to 2, is held as the float e + m - 1.

    That is as precise as a logarithm, but adding needs neither exp nor log.
    """

    none: float = -math.inf

    def weight(self, weight: Expr) -> Expr:
        if weight.op == "lookup":
            return lookup(_extended_table(weight.data), *weight.args)
        power = ex.log(weight)
        if power.op == "const":
            return ex.const(float(_extended(np.float64(power.data))))
        whole = operation("floor", exp_log.times(power, 1 / math.log(2)))
        mantissa = ex.node("exp", (add(power, exp_log.times(whole, -math.log(2))),), None, "float")
        return self._unless_none(power, add(whole, add(mantissa, -1.0)), self.none)

    def times(self, a: Expr, b: Expr) -> Expr:
        if b.op == "const" and b.data == 0:
            return a
        (e, m), (f, n) = _parts(a), _parts(b)
        return self._unless_none(add(a, b), _joined(add(e, f), exp_log.times(m, n)), self.none)

    def plus(self, a: Expr, b: Expr) -> Expr:
        large, small = operation("max", a, b), operation("min", a, b)
        (e, m), (f, n) = _parts(large), _parts(small)
        scale = operation("two_to_the", operation("max", _minus(f, e), -100.0))
        return self._unless_none(small, _joined(e, add(m, exp_log.times(n, scale))), large)

    def inverse(self, score: Expr) -> Expr:
        e, m = _parts(score)
        return self._unless_none(score, _minus(add(operation("div", 2.0, m), -2.0), e), self.none)

    def plain(self, score: Expr) -> Expr:
        e, m = _parts(operation("min", operation("max", score, -1022.0), 1022.0))
        return ex.select(exp_log.below(-1022.0, score), exp_log.times(m, operation("two_to_the", e)), 0.0)

    def _unless_none(self, tested: Expr, result: Expr, otherwise: ex.Operand) -> Expr:
        return ex.select(exp_log.below(self.none, tested), result, otherwise)


def _minus(a: Expr, b: Expr) -> Expr:
    return add(a, exp_log.times(b, -1.0))


def _parts(number: Expr) -> tuple[Expr, Expr]:
    exponent = operation("floor", number)
    return exponent, add(_minus(number, exponent), 1.0)


def _joined(exponent: Expr, mantissa: Expr) -> Expr:
    """For a mantissa from 1 to 4. Of the two lines, the one that applies is the lower."""
    return add(exponent, operation("min", add(mantissa, -1.0), exp_log.times(mantissa, 0.5)))


@np.errstate(invalid="ignore")
def _extended(logarithms: Any) -> NDArray[np.float64]:
    whole = np.floor(logarithms / math.log(2))
    return np.asarray(np.where(np.isfinite(whole), whole + np.expm1(logarithms - whole * math.log(2)), logarithms))


@functools.lru_cache(maxsize=1024)
def _extended_table(table: Table) -> Table:
    with np.errstate(divide="ignore"):
        return Table(_extended(np.log(np.maximum(table.values, 0))), f"extended_{table.name}")


@dataclass(frozen=True)
class Modular(Number):
    """Counts, modulo a prime."""

    dtype: str = "i64"
    none: float = 0
    low: float = 0
    high: float = INT32

    def weight(self, weight: Expr) -> Expr:
        return weight if weight is ex.ONE else ex.divide("mod", weight, MODULUS)

    def times(self, a: Expr, b: Expr) -> Expr:
        return a if b is ex.ONE else remainder(operation("mul", a, b), MODULUS)

    def plus(self, a: Expr, b: Expr) -> Expr:
        return remainder(add(a, b), MODULUS)

    def exists(self, score: Expr) -> Expr:
        return ex.TRUE


Numbers = tuple[Number, ...]  # by component of the algebra


def ladder(rules: RuleSet, narrow: bool) -> list[Numbers]:
    """The number types to try in turn. For counts, the last gives only the magnitude, and `Modular` the digits."""
    steps: list[Sequence[Number]] = []
    for component, choice in enumerate(rules.choices):
        if choice in ("sum", "count"):
            steps.append([Linear(high=2.0**53) if choice == "count" else Linear(), Extended()])
        elif rules.integral(component):
            steps.append([NARROW] * (narrow and len(rules.choices) == 1) + [WIDE, WIDEST])
        else:
            steps.append([Number()])
    return [tuple(each[min(rung, len(each) - 1)] for each in steps) for rung in range(max(map(len, steps)))]


def choose(numbers: Sequence[Number], best: Sequence[Expr], candidate: Sequence[Expr]) -> list[Expr]:
    """The lexicographic choice: a later component decides, or is summed, where the earlier ones tie."""
    first = numbers[0].plus(best[0], candidate[0])
    if len(numbers) == 1:
        return [first]
    wins, loses = numbers[0].beats(candidate[0], best[0]), numbers[0].beats(best[0], candidate[0])
    tied = choose(numbers[1:], best[1:], candidate[1:])
    later = zip(best[1:], candidate[1:], tied, strict=True)
    return [first, *(ex.select(wins, new, ex.select(loses, old, both)) for old, new, both in later)]


def decode(choice: str, number: Number, raw: NDArray[Any]) -> NDArray[np.float64]:
    """Scores as users see them: infinite without a candidate, and sums as their logarithm."""
    if choice in ("sum", "count"):
        with np.errstate(all="ignore"):
            if isinstance(number, Linear):
                return np.asarray(np.log(raw))
            return np.asarray(np.where(np.isfinite(raw), np.floor(raw) * math.log(2) + np.log1p(raw % 1), raw))
    scores = raw.astype(np.float64)
    if raw.max(initial=0) == number.none:
        scores[raw == number.none] = math.inf
    return scores if choice == "min" else 0.0 - scores


@functools.lru_cache(maxsize=4096)
def _tabulate_powers(weight: Expr) -> Expr:
    """exp of a sum of table entries becomes a product of the entries of other tables."""
    return ex.rewrite(weight, lambda item: _power(item.args[0], 1) if item.op == "exp" else item)


def _power(power: Expr, scale: float) -> Expr:
    if power.op == "sum":
        constant, parts = ex.terms(power)
        return ex.product([ex.exp(ex.const(constant * scale)), *(_power(part, scale * k) for part, k in parts)])
    if power.op == "select":
        return ex.select(power.args[0], _power(power.args[1], scale), _power(power.args[2], scale))
    if power.op == "lookup":
        return lookup(_exponentiated(power.data, scale), *power.args)
    return ex.exp(power * scale)


@functools.lru_cache(maxsize=1024)
def _exponentiated(table: Table, scale: float) -> Table:
    with np.errstate(over="ignore"):
        return Table(np.exp(table.values * scale), f"exp_{table.name}")
