"""Stretches of one allele balance and one depth: sums over windows of SNVs, joined by the likeliest path."""

import itertools
from typing import NamedTuple

import numpy as np

from gpukit.device.jit import jit
from gpukit.genome.ragged import Int64s, ranges, starts_of
from gpukit.snv.balance.likelihoods import Floats
from gpukit.windows import rolling

MAJOR_FRACTIONS = np.linspace(0.5, 1, 51)

_FEWEST_IN_WINDOW = 4  # SNVs
_MOST_WINDOWS = 100_000
_ROOT_LEVELS = np.arange(0, 2.65, 0.04)  # square roots of the depth ratio, whose noise is the same at each
_LEAST_NOISE = 0.02
_WORST_WINDOW = 6  # nats; one odd window's depth is no reason for a segment
_LAG = 3  # windows this far apart share no read


class Stretches(NamedTuple):
    """Runs of SNVs, each on one contig. All but `first` are sums over their SNVs."""

    first: Int64s
    snvs: Int64s
    depth: Floats
    expected_depth: Floats
    fits: Floats  # the log likelihood of each of the MAJOR_FRACTIONS

    @property
    def ratio(self) -> Floats:
        return self.depth / self.expected_depth

    def joined(self, starts: Int64s) -> "Stretches":
        """Each of these stretches, with those up to the next."""
        return Stretches(self.first[starts], *(np.add.reduceat(column, starts) for column in self[1:]))


def windows_of(
    contigs: Int64s, depth: Floats, expected: Floats, fits: Floats, pairs: Int64s, device: str, threads: int | None
) -> Stretches:
    """`fits` has a column for each pair of counts, and `pairs` the column of each SNV."""
    size = max(_FEWEST_IN_WINDOW, -(-len(contigs) // _MOST_WINDOWS))
    counts = np.unique(contigs, return_counts=True)[1]
    # Each contig is padded to whole windows, so that one pass serves all.
    rooms = -(-counts // size) * size
    offsets = starts_of(rooms)
    places, columns = ranges(offsets, offsets + counts), np.full(rooms.sum(), fits.shape[1])
    columns[places] = pairs

    def padded(values: Floats | float) -> Floats:
        whole = np.zeros(len(columns))
        whole[places] = values
        return whole

    def sums(values: Floats) -> Floats:
        return np.asarray(rolling(values, size, size, "sum", device=device, threads=threads))

    snvs = sums(padded(1)).astype(np.int64)
    summed = np.stack([sums(np.append(row, 0).take(columns)) for row in fits], axis=1)
    return Stretches(starts_of(snvs), snvs, sums(padded(depth)), sums(padded(expected)), summed)


def depth_noise(windows: Stretches) -> float:
    """The deviation of the square root of the depth ratio, for one SNV."""
    roots = np.sqrt(windows.ratio)
    steps = np.abs(roots[_LAG:] - roots[:-_LAG]) if len(roots) > _LAG else np.ones(1)
    return max(float(np.median(steps)) / 0.954, _LEAST_NOISE) * float(np.sqrt(windows.snvs.max()))


def segment(windows: Stretches, contigs: Int64s, penalty: float) -> Stretches:
    """`contigs` is of the SNVs. A change must gain `penalty` nats."""
    roots = np.minimum(np.sqrt(windows.ratio), _ROOT_LEVELS[-1])
    weights = windows.snvs / depth_noise(windows) ** 2 / 2
    borders = np.flatnonzero(np.diff(contigs[windows.first], prepend=-1, append=-1)).tolist()
    balances, starts = np.ascontiguousarray(windows.fits[:, ::2]), []
    for first, end in itertools.pairwise(borders):
        starts += [
            first + start for start in _changes(balances[first:end], roots[first:end], weights[first:end], penalty)
        ]
    return windows.joined(np.array(starts))


def _changes(balances: Floats, roots: Floats, weights: Floats, penalty: float) -> list[int]:
    shape, best_began = (balances.shape[1], len(_ROOT_LEVELS)), np.zeros(len(roots), np.int64)
    states = np.zeros(shape), np.zeros(shape, np.int64), np.empty((2, len(_ROOT_LEVELS)))
    _walk(balances, roots, weights, float(penalty), *states, best_began)
    starts = [int(best_began[-1])]
    while starts[-1]:
        starts.append(int(best_began[starts[-1] - 1]))
    return starts[::-1]


@jit
def _walk(
    balances: Floats,
    roots: Floats,
    weights: Floats,
    penalty: float,
    scores: Floats,
    began: Int64s,
    scratch: Floats,
    best_began: Int64s,
) -> None:
    """Viterbi's path through all pairs of a balance and a depth. Each state remembers where its last segment began."""
    depths, highest, floor = scratch[0], scratch[1], -np.inf
    for window in range(len(roots)):
        for level in range(len(depths)):
            off = roots[window] - _ROOT_LEVELS[level]
            depths[level], highest[level] = -min(off * off * weights[window], _WORST_WINDOW), -np.inf
        for row in range(len(scores)):
            balance = balances[window, row]
            for level in range(len(depths)):
                score = scores[row, level]
                began[row, level] = window if score < floor else began[row, level]
                scores[row, level] = score = max(score, floor) + balance + depths[level]
                highest[level] = max(highest[level], score)
        best, best_row = -np.inf, len(scores)
        for score in highest:
            best = max(best, score)
        for level in range(len(depths)):
            for row in range(best_row if highest[level] == best else 0):
                if scores[row, level] == best:
                    best_row, best_began[window] = row, began[row, level]
                    break
        floor = best - penalty
