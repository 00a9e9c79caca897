"""Cutting contigs into segments of one copy number."""

import functools
import heapq
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.genome.ragged import Int64s
from gpukit.sv.depth.model import DepthModel, Ratio
from gpukit.sv.evidence.bins import BIN, Floats
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS

_STRAY_GAP = 8
_FINE, _FINE_LEVELS = 0.15, np.array([0.85, 0.92, 1.08, 1.15])  # tried too, if a change this small counts
_LEVELS = np.array([0.03, 0.25, 0.5, 0.67, 0.75, 1, 1.25, 1.33, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 11, 16, 25, 50, 100, 300])


class Segment(NamedTuple):
    contig: int
    start: int
    end: int
    ratio: float  # to the contig's normal depth
    change: int  # 1 for a gain, -1 for a loss, 0 for neither


def least_change(ploidy: int, min_allele_fraction: float, bases: int = 0) -> float:
    """The smallest change of depth that counts.

    Over a long segment it is the least allele fraction. Over a short one, where waves of depth are as great, it is
    most of one copy, or less in proportion if the user asks for smaller fractions than usual. From a tenth of a
    long segment on, it falls from the one to the other.
    """
    short = max(min(0.6 / max(ploidy, 1), 0.5), 0.15) * min(min_allele_fraction / Settings.min_allele_fraction, 1)
    short, long = (max(change, LIMITS.least_change) for change in (short, min(short, min_allele_fraction)))
    return float(short * (long / short) ** math.log10(min(max(10 * bases / LIMITS.long_segment, 1), 10)))


def segment(model: DepthModel, contig: int, min_allele_fraction: float) -> list[Segment]:
    least = functools.partial(least_change, int(model.ploidies[contig]), min_allele_fraction)
    where, length = model.bins.of_contig(contig), int(model.lengths[contig])
    usable = np.flatnonzero(model.usable[where] & (model.expected[where] > 0))
    if not len(usable):
        return [Segment(contig, 0, length, model.contig_ratio(contig) / float(model.levels[contig]), 0)]
    observed, expected = model.observed[where][usable], model.expected[where][usable]
    block = float(expected.mean()) * 2000 / BIN
    dispersion = float(model.deviation(block)) ** 2 * block  # summed depth that counts as one Poisson event
    cuts = np.zeros(len(usable) + 1, np.bool_)
    levels = np.append(_LEVELS, _FINE_LEVELS) if least(length) < _FINE else _LEVELS
    _find_cuts(observed, expected, levels, dispersion * (np.log(model.bins.count) + 1), cuts)
    firsts = np.flatnonzero(cuts[:-1])
    tracks = observed, expected, np.full(len(usable), BIN, np.uint8)
    sums = np.stack([np.add.reduceat(track, firsts, dtype=np.float64) for track in tracks], axis=1)

    segments: list[Segment] = []
    pieces = _merge(model, sums, least)
    lasts = [*(firsts[piece] for piece, _ in pieces[1:]), len(usable)]
    for (piece, ratio), last in zip(pieces, lasts, strict=True):
        change = _change(ratio, least)
        start = segments[-1].end if segments else 0
        end = length if last == len(usable) else int(usable[last]) * BIN
        # Bins that say nothing go to the normal side, so that a repeat next to a loss is not called lost.
        low, high = _without_strays(usable[firsts[piece] : last]) if change else (0, 0)
        if change and last < len(usable):
            end = high * BIN
        if change and segments and not segments[-1].change:
            start = low * BIN
            segments[-1] = segments[-1]._replace(end=start)
        segments.append(Segment(contig, start, end, ratio.value, change))
    return segments


def _without_strays(bins: Int64s) -> tuple[int, int]:
    """The range of a part's usable bins, less a few at either end that a long repeat parts from the rest."""
    gaps, before = np.diff(bins) - 1, np.arange(1, len(bins))
    fewer = np.minimum(before, len(bins) - before)
    cuts = before[(gaps > _STRAY_GAP * fewer) & (len(bins) > _STRAY_GAP * fewer)]
    first, last = cuts[2 * cuts < len(bins)].max(initial=0), cuts[2 * cuts > len(bins)].min(initial=len(bins))
    return int(bins[first]), int(bins[last - 1]) + 1


def _change(ratio: Ratio, least: Callable[[int], float]) -> int:
    if abs(ratio.value - 1) < least(ratio.bases) or ratio.sigmas_from(1) < LIMITS.segment_sigmas:
        return 0
    return 1 if ratio.value > 1 else -1


def _merge(model: DepthModel, sums: NDArray[np.float64], least: Callable[[int], float]) -> list[tuple[int, Ratio]]:
    """Join the most alike neighbours until all differ. Gives the first piece and the ratio of what remains."""

    def measure(piece: int) -> Ratio:
        return Ratio(
            float(sums[piece, 0] / sums[piece, 1]), float(model.deviation(sums[piece, 1])), int(sums[piece, 2])
        )

    def contrast(left: int, right: int) -> float:
        """Below 1 if the two are alike."""
        one, other = ratios[left], ratios[right]
        if not _change(one, least) and not _change(other, least):
            return min(abs(one.value - other.value), 0.99)
        middle, difference = (one.value + other.value) / 2, abs(one.value - other.value)
        sigmas = difference / float(np.hypot(one.error_at(middle), other.error_at(middle)))
        return min(
            sigmas / (LIMITS.segment_sigmas - 1),
            difference / (least(min(one.bases, other.bases)) * max(middle / 1.5, 1)),
        )

    count = len(sums)
    ratios = list(map(measure, range(count)))
    after, before = list(range(1, count + 1)), list(range(-1, count))
    queue = [(contrast(piece, piece + 1), piece, piece + 1) for piece in range(count - 1)]
    heapq.heapify(queue)
    while queue and queue[0][0] < 1:
        value, left, right = heapq.heappop(queue)
        if after[left] != right or value != contrast(left, right):
            continue
        sums[left] += sums[right]
        ratios[left] = measure(left)
        after[left], before[after[right]], after[right] = after[right], left, -1
        for pair in ((before[left], left), (left, after[left])):
            if pair[0] >= 0 and pair[1] < count:
                heapq.heappush(queue, (contrast(*pair), *pair))
    return [(piece, ratios[piece]) for piece in range(count) if after[piece] >= 0]


@jit
def _find_cuts(observed: Floats, expected: Floats, levels: Floats, penalty: float, cuts: NDArray[np.bool_]) -> None:
    """Mark where the likeliest sequence of levels changes, under Poisson noise and a penalty for each change."""
    costs, logs = np.zeros(len(levels)), np.zeros(len(levels))
    entered = np.zeros(len(levels), np.int64)  # the bin at which the best way into each level last changed
    last_change = np.zeros(len(observed), np.int64)
    for level in range(len(levels)):
        logs[level] = np.log(levels[level])
    lowest = 0.0
    for index in range(len(observed)):
        switched, lowest = lowest + penalty, np.inf
        for level in range(len(levels)):
            if switched < costs[level]:
                costs[level], entered[level] = switched, index
            costs[level] += levels[level] * expected[index] - observed[index] * logs[level]
            if costs[level] < lowest:
                lowest, last_change[index] = costs[level], entered[level]
    index = len(observed)
    while index > 0:
        index = last_change[index - 1]
        cuts[index] = True
