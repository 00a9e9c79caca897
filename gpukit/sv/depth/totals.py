"""Sums of observed and expected depth over the usable bins of intervals."""

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.genome.ragged import Int64s
from gpukit.sv.evidence.bins import Floats


def usable_totals(observed: Floats, expected: Floats, usable: NDArray[np.bool_], edges: Int64s) -> NDArray[np.float64]:
    """Three rows, with a column for the bins between each two edges: observed, expected and the number of bins."""
    totals = np.empty((3, len(edges) - 1))
    _fill(observed, expected, usable, edges, totals)
    return totals


@jit
def totals_within(
    observed: Floats, expected: Floats, usable: NDArray[np.bool_], start: int, stop: int
) -> tuple[float, float, int]:
    seen, due, bins = 0.0, 0.0, 0
    for at in range(np.uint64(start), np.uint64(stop)):
        if usable[at]:
            seen, due, bins = seen + observed[at], due + expected[at], bins + 1
    return seen, due, bins


@jit
def _fill(observed: Floats, expected: Floats, usable: NDArray[np.bool_], edges: Int64s, totals: Floats) -> None:
    for part in range(len(edges) - 1):
        seen, due, bins = totals_within(observed, expected, usable, edges[part], edges[part + 1])
        totals[0, part], totals[1, part], totals[2, part] = seen, due, bins
