"""Sums of a binned track over windows, whose edges may cut a bin."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.genome.ragged import Int64s
from gpukit.sv.evidence.bins import BIN, Bins, Floats
from gpukit.windows import Bounds


def window_sums(track: NDArray[Any], bins: Bins, bounds: Bounds, per_base: bool = False) -> NDArray[np.float64]:
    """The windows are in order, and the track's values are per base or per bin."""
    contigs, starts, ends = bounds
    first, last = bins.at(contigs[[0, -1]], np.array([starts[0], ends[-1] - 1])).tolist()
    density, sums = track[first : last + 1].astype(np.float64), np.empty(len(starts))
    _fill(density, per_base, bins.first - first, bins.lengths, contigs, starts, ends, np.empty_like(density), sums)
    return sums


@jit
def _fill(
    density: Floats,
    per_base: bool,
    first_bins: Int64s,
    lengths: Int64s,
    contigs: Int64s,
    starts: Int64s,
    ends: Int64s,
    before: Floats,
    sums: Floats,
) -> None:
    total = 0.0
    for contig in range(contigs[0], contigs[-1] + 1):
        for at in range(max(first_bins[contig], 0), min(first_bins[contig + 1], len(density))):
            width = min(lengths[contig] - BIN * (at - first_bins[contig]), BIN)
            if not per_base:
                density[at] /= width
            total += density[at] * width
            before[at] = total - density[at] * width
    for row in range(len(sums)):
        origin, start, end = first_bins[contigs[row]], starts[row], ends[row] - 1
        first, last = origin + start // BIN, origin + end // BIN
        up_to_end = before[last] + density[last] * (end % BIN + 1)
        sums[row] = max(up_to_end - before[first] - density[first] * (start % BIN), 0.0)
