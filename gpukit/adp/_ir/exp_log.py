"""exp and log from the four basic operations, which round alike on every processor. Math libraries do not."""

import functools
import math
from collections.abc import Sequence

from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr, Operand
from gpukit.adp._ir.statements import add, operation

_LN2_HEAD = float.fromhex("0x1.62e42fee00000p-1")  # its product with a small integer is exact
_LN2_TAIL = float.fromhex("0x1.a39ef35793c76p-33")
_LIFT = 64  # a power of two that brings subnormal numbers into the normal range

times = functools.partial(operation, "mul")


def below(a: Operand, b: Operand) -> Expr:
    return ex.node("lt", (ex.wrap(a), ex.wrap(b)), None, "bool")


def _polynomial(x: Expr, coefficients: Sequence[Operand]) -> Expr:
    """By Estrin's scheme, whose chain of dependent steps is short."""
    if len(coefficients) == 1:
        return ex.wrap(coefficients[0])
    pairs = [add(low, times(high, x)) for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)]
    return _polynomial(times(x, x), [*pairs, *coefficients[2 * len(pairs) :]])


def exp(power: Expr) -> Expr:
    x = operation("min", operation("max", power, -760.0), 720.0)
    whole = operation("floor", add(times(x, 1 / math.log(2)), 0.5))
    rest = add(add(x, times(whole, -_LN2_HEAD)), times(whole, -_LN2_TAIL))
    half = operation("floor", times(whole, 0.5))  # two steps reach both 0 and infinity
    series = _polynomial(rest, [1 / math.factorial(k) for k in range(14)])
    return times(times(series, operation("two_to_the", half)), operation("two_to_the", add(whole, times(half, -1.0))))


def log(value: Expr) -> Expr:
    tiny = below(value, 1e-300)
    x = operation("min", ex.select(tiny, times(value, 2.0**_LIFT), times(value, 1.0)), 2.0**1021)
    whole = operation("exponent", times(operation("max", x, 2.0**-1020), math.sqrt(2)))
    fraction = times(x, operation("two_to_the", times(whole, -1.0)))
    series = _log_ratio(operation("div", add(fraction, -1.0), add(fraction, 1.0)), terms=11)
    result = add(times(add(whole, ex.select(tiny, -float(_LIFT), 0.0)), math.log(2)), series)
    return ex.select(below(0.0, value), result, -math.inf)


def _log_ratio(z: Expr, terms: int) -> Expr:
    """log((1 + z) / (1 - z))."""
    return times(z, _polynomial(times(z, z), [2 / (2 * k + 1) for k in range(terms)]))
