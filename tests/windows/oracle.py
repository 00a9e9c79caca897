"""Windows one at a time: NumPy's definitions, and exact rational arithmetic for the sums."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np


def intervals(offsets, size, step, clip):
    """(contig, start, end) of each window."""
    for contig, (begin, end) in enumerate(pairwise(offsets)):
        length = int(end - begin)
        for start in range(0, length, step):
            if clip or start + size <= length:
                yield contig, start, min(start + size, length)
            if start + size >= length:
                break


def windows(values, size, step=1, offsets=None, clip=False):
    offsets = [0, len(values)] if offsets is None else offsets
    return [values[offsets[contig] :][start:end] for contig, start, end in intervals(offsets, size, step, clip)]


def scaled(number, exponent):
    try:
        return math.ldexp(number, exponent)
    except OverflowError:
        return math.copysign(math.inf, number)


def rounded(exact):
    """A fraction to 53 bits, as a float near 1 and an even exponent."""
    exponent = (exact.numerator.bit_length() - exact.denominator.bit_length()) & ~1
    return float(exact / Fraction(2) ** exponent), exponent


def exact_moments(window):
    numbers = [Fraction(value) for value in window.tolist()]
    count, total = len(numbers), sum(numbers)
    head, exponent = rounded(total)
    spread, spread_exponent = rounded(count * sum(number * number for number in numbers) - total * total)
    return {
        "sum": scaled(head, exponent) if window.dtype.kind == "f" else int(total),
        "mean": scaled(head / count, exponent),
        "var": scaled(spread / count**2, spread_exponent),
        "std": scaled(math.sqrt(spread / count**2), spread_exponent // 2),
    }


def statistic(name, window):
    kind, _, parameter = name.partition(":")
    if kind == "mode":
        distinct, counts = np.unique(window, return_counts=True)
        return np.nan if np.isnan(window).any() else distinct[counts.argmax()]
    if kind == "above":
        return (window > float(parameter)).sum()
    if kind == "quantile":
        return np.quantile(window.astype(np.float64), float(parameter))
    return getattr(np, kind)(window if kind in ("min", "max") else window.astype(np.float64))


def as_bytes(results):
    return {name: result.tobytes() for name, result in results.items()}
