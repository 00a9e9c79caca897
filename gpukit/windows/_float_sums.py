"""Exact sums on the CPU where float64 holds them without rounding, as it nearly always does. `_sums` does the rest.

A window has a first sum and perhaps a second: that of the squares or, for values with many bits, that of their low
parts, where the first is that of their high parts. The results are those set out in `_fixed_point`.
"""

import math
from typing import Any

import numpy as np

from gpukit.device._jit import inline, jit
from gpukit.windows._intrinsics import LANES, add_in_any_order, borrowing, fma, running_sums

BLOCK = 256  # windows between the pass that adds and the pass that divides

Array = Any
Windows = tuple[tuple[Array, Array, Array], int, int, Array]  # runs, size, step and counts


def sum_in_floats(values: Array, bits: tuple[int, int], windows: Windows, whole_sums: Array, outputs: Any) -> bool:
    """Fill the outputs, unless values that occupy this range of `bits` are too long. See `_sums.moments`."""
    (lowest, highest), spread = bits, len(outputs[2]) or len(outputs[3])
    width, growth = highest - lowest, windows[1].bit_length() + 1
    if max(-lowest, highest) > 400:  # where a product might leave the range of normal floats
        return False
    if spread:
        splitter, seconds, exact = None, np.zeros(BLOCK + LANES), 2 * width + growth <= 53
    elif width + growth <= 53:
        splitter, seconds, exact = None, None, True
    else:
        splitter, seconds = math.ldexp(1.5, highest + growth), np.zeros(BLOCK + LANES)
        exact = width + 2 * growth <= 105 and not len(whole_sums)
    if exact:
        _moments(values, *windows, splitter, seconds, whole_sums, outputs)
    return exact


@inline
def _terms(value: float, splitter: float | None) -> tuple[float, float]:
    if splitter is None:
        return value, value * value
    high = (value + splitter) - splitter
    return high, value - high


@inline
def _change(entering: Any, leaving: Any, splitter: float | None) -> tuple[float, float]:
    gained, lost = _terms(float(entering), splitter), _terms(float(leaving), splitter)
    return gained[0] - lost[0], gained[1] - lost[1]


@inline
def _added(sums: tuple[float, float], change: tuple[float, float]) -> tuple[float, float]:
    return add_in_any_order(sums[0], change[0]), add_in_any_order(sums[1], change[1])


@jit
def _moments(
    values: Array,
    runs: tuple[Array, Array, Array],
    size: int,
    step: int,
    counts: Array,
    splitter: float | None,
    seconds: Array | None,
    whole_sums: Array,
    outputs: tuple[Array, Array, Array, Array],
) -> None:
    begins, ends, firsts = runs
    totals, divisors = np.zeros(BLOCK + LANES), np.zeros(BLOCK)
    for run in range(len(begins)):
        start = left = right = begins[run]
        limit, sums = ends[run], (0.0, 0.0)
        for first in range(firsts[run], firsts[run + 1], BLOCK):
            block = min(BLOCK, firsts[run + 1] - first)
            full = start + (block - 1) * step + size <= limit
            scanned = block - 1 if full and step == 1 else 0
            for index in range(block - scanned):
                end = min(start + size, limit)
                if start >= right:
                    sums, left, right = (0.0, 0.0), start, start
                both = min(end - right, start - left)
                for at in range(both):
                    sums = _added(sums, _change(values[np.uint64(right + at)], values[np.uint64(left + at)], splitter))
                for at in range(right + both, end):
                    sums = _added(sums, _change(values[np.uint64(at)], 0, splitter))
                for at in range(left + both, start):
                    sums = _added(sums, _change(0, values[np.uint64(at)], splitter))
                totals[index], divisors[index] = sums[0], end - start
                if seconds is not None:
                    seconds[index] = sums[1]
                left, right, start = start, end, start + step
            if scanned:
                for at in range(scanned):
                    change = _change(values[np.uint64(right + at)], values[np.uint64(left + at)], splitter)
                    totals[np.uint64(at + 1)] = change[0]
                    if seconds is not None:
                        seconds[np.uint64(at + 1)] = change[1]
                running_sums(totals, block)
                sums = totals[scanned], 0.0
                if seconds is not None:
                    running_sums(seconds, block)
                    sums = sums[0], seconds[scanned]
                left, right, start = left + scanned, right + scanned, start + scanned
            for at in range(block if len(counts) else 0):
                divisors[at] = counts[np.uint64(first + at)]
            usual = float(size) if full and not len(counts) else 0.0
            if splitter is not None:
                for at in range(block):
                    totals[at] += seconds[at]  # type: ignore[index]
            elif seconds is not None:
                _write_spreads(totals, seconds, divisors, usual, first, block, outputs[2], outputs[3])
            _write_sums(totals, divisors, usual, first, block, whole_sums, outputs[0], outputs[1])


@inline
def _quotient(dividend: float, divisor: float) -> Any:
    """As in moments.cuh: correctly rounded for a whole divisor below 2 ** 50, and quick if a loop has only one."""
    estimate = dividend * (1 / divisor)
    return fma(fma(-estimate, divisor, dividend), 1 / divisor, estimate)


@inline
def _spread(count: float, total: float, squares: float) -> Any:
    """n * Q - S * S, rounded once: the errors of both products and of their difference are found and add up exactly."""
    larger, smaller = count * squares, total * total
    difference = larger - smaller
    errors = fma(count, squares, -larger) - fma(total, total, -smaller)
    return difference + (((larger - difference) - smaller) + errors)


@borrowing
def _write_sums(
    totals: Array, divisors: Array, usual: float, first: int, block: int, whole_sums: Array, sums: Array, means: Array
) -> None:
    """`usual` is the divisor of the whole block, or 0 if they differ."""
    for at in range(block if len(whole_sums) else 0):
        whole_sums[np.uint64(first + at)] = totals[at]
    for at in range(block if len(sums) else 0):
        sums[np.uint64(first + at)] = totals[at]
    for at in range(block if len(means) else 0):
        means[np.uint64(first + at)] = _quotient(totals[at], usual) if usual else totals[at] / divisors[at]


@borrowing
def _write_spreads(
    totals: Array, squares: Array, divisors: Array, usual: float, first: int, block: int, var: Array, std: Array
) -> None:
    if 0 < usual < 2**25:
        for at in range(block):
            squares[at] = _quotient(_spread(usual, totals[at], squares[at]), usual * usual)
    else:
        for at in range(block):
            count = usual or divisors[at]
            squares[at] = _spread(count, totals[at], squares[at]) / (count * count)
    for at in range(block if len(var) else 0):
        var[np.uint64(first + at)] = squares[at]
    for at in range(block if len(std) else 0):
        std[np.uint64(first + at)] = math.sqrt(squares[at])
