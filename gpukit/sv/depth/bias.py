"""The depth that each bin would have at the normal copy number: the level, GC bias and the replication slope."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import timed
from gpukit.device.jit import jit
from gpukit.device.threads import map_threads, slices_of
from gpukit.genome.ragged import Int64s
from gpukit.sv.depth.quantiles import around_rank
from gpukit.sv.evidence.bins import BIN, Bins, Floats, by_parts

_READS_IN_BLOCK = 60
_BLOCKS_AT_ONCE = 1 << 18
_SLOPE_LENGTHS = range(300_000, 16_000_000)  # of bacterial chromosomes
_SLOPE_POINTS = 240
_RUN = 9  # blocks, of a running median
_STRETCH_BLOCKS, _FEWEST_STRETCHES = 40, 30
_PEAK = 0.04  # half the width of one, as a share of its level; the depth of a stretch strays by 2% or so


@dataclass(frozen=True)
class Bias:
    depth: float
    gc_percent: Int64s
    gc_depth: NDArray[np.float64]
    origin_ratio: float


@timed("the bias of depth")
def fit_bias(
    depth: Floats, usable: NDArray[np.bool_], gc: NDArray[np.uint8], bins: Bins, read_length: int, threads: int | None
) -> tuple[Bias, NDArray[np.float32]]:
    """The bias, and the expected sum of depth in each bin."""
    widths = bins.widths()
    usable = usable if usable.any() else np.ones_like(usable)
    curve, origin_ratio = np.ones(101, np.float32), 1.0

    def sums(track: Floats, edges: Int64s, part: slice) -> NDArray[np.float64]:
        """Of the usable bins in each of these blocks, times the curve as it now is."""
        result = np.empty(part.stop - part.start)
        _sum_blocks(track, usable, gc, curve, edges[part.start :], result)
        return result

    contigs = slice(0, len(bins.lengths))
    total, width = map_threads(lambda track: sums(track, bins.first, contigs).sum(), (depth, widths), threads)
    mean = float(total / width)
    if mean == 0:
        return Bias(0.0, np.empty(0, np.int64), np.empty(0), 1.0), np.zeros(bins.count, np.float32)
    wanted = min(_READS_IN_BLOCK * read_length / mean, bins.lengths.sum() / 20)
    blocks = Bins(bins.lengths, BIN * max(round(wanted / BIN), 4))
    edges = bins.edges_of(blocks)
    observed = by_parts(lambda part: sums(depth, edges, part), blocks.count, np.float64, threads)

    def ratios(track: Floats) -> NDArray[np.float64]:
        def of_part(part: slice) -> NDArray[np.float64]:
            expected = sums(track, edges, part)
            ratio: NDArray[np.float64] = observed[part] / np.where(expected > 0, expected, np.nan)
            return ratio

        return by_parts(of_part, blocks.count, np.float64, threads)

    def tilt(contig: int, ratio: Floats) -> float:
        origin, steepness = _replication_slope(ratio[blocks.of_contig(contig)])
        where = bins.of_contig(contig)
        tilted[where] = widths[where] * np.exp(steepness * _tent(where.stop - where.start, origin))
        return float(np.exp(steepness))

    def by_gc(part: slice, normal: NDArray[np.bool_]) -> NDArray[np.float64]:
        totals = np.zeros((2, 101))
        _sum_by_gc(depth, tilted, usable, gc, edges[part.start :], normal[part], totals)
        return totals

    sloped = np.flatnonzero([length in _SLOPE_LENGTHS for length in bins.lengths.tolist()]).tolist()
    sloped = [contig for contig in sloped if usable[bins.of_contig(contig)].any()]
    tilted = widths.copy() if sloped else widths  # times the replication slope
    # Until the bias is roughly known, a stretch far from the level may owe that to it, and must count.
    for number, tolerance in enumerate((1.5, 0.6, 0.3, 0.3)):
        if number and sloped:
            slopes = map_threads(functools.partial(tilt, ratio=ratios(widths)), sloped, threads)
            origin_ratio = dict(zip(sloped, slopes, strict=True)).get(int(bins.lengths.argmax()), 1.0)
        ratio = ratios(tilted)
        level = normal_level(ratio)
        normal = _is_normal(ratio, level, tolerance, threads)
        parts = slices_of(blocks.count, _BLOCKS_AT_ONCE)
        depths, bases = np.sum(list(map_threads(functools.partial(by_gc, normal=normal), parts, threads)), axis=0)
        curve = _gc_curve(depths, bases, level, read_length)
    level = _commonest_level(ratios(tilted))
    seen = np.flatnonzero(bases >= max(bases.sum() / 2000, 1))
    expected = by_parts(lambda part: level * (tilted[part] * curve[gc[part]]), bins.count, np.float32, threads)
    return Bias(level, seen, curve[seen].astype(np.float64), origin_ratio), expected


@jit
def _sum_blocks(
    track: Floats, usable: NDArray[np.bool_], gc: NDArray[np.uint8], curve: Floats, edges: Int64s, sums: Floats
) -> None:
    for block in range(len(sums)):
        total = 0.0
        for at in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
            total += track[at] * curve[gc[at]] * usable[at]
        sums[block] = total


@jit
def _sum_by_gc(
    depth: Floats,
    widths: Floats,
    usable: NDArray[np.bool_],
    gc: NDArray[np.uint8],
    edges: Int64s,
    normal: NDArray[np.bool_],
    totals: Floats,
) -> None:
    for block in range(len(normal)):
        if normal[block]:
            for at in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
                totals[0, gc[at]] += depth[at] * usable[at]
                totals[1, gc[at]] += widths[at] * usable[at]


def normal_level(ratios: Floats) -> float:
    """The commonest level of blocks, whatever is lost or amplified. NaN marks a block without usable bases."""
    known, near = np.empty((2, len(ratios) + 1))
    known = known[: _keep_near(ratios, 0.0, np.finfo(np.float64).max, known)]
    if not known.any():
        return 0.0
    (low, high), beyond = around_rank(known, 0.9)
    covered = known[known > 0.2 * np.minimum(known, low + (high - low) * beyond, out=near[: len(known)]).mean()]
    level = float(around_rank(covered, 0.5)[0][0])
    for _ in range(4):
        level = float(near[: _keep_near(covered, level, 0.35 * level, near)].mean())
    return level


@jit
def _keep_near(values: Floats, centre: float, distance: float, kept: Floats) -> int:
    count = 0
    for value in values:
        kept[np.uint64(count)] = value
        count += abs(value - centre) <= distance
    return count


def _commonest_level(ratios: Floats) -> float:
    """In a tumour, the depth of a block is too noisy to tell the levels apart, and their mean may lie between two."""
    level, known = normal_level(ratios), ratios[np.isfinite(ratios)]
    stretches = np.sort(known[: len(known) - len(known) % _STRETCH_BLOCKS].reshape(-1, _STRETCH_BLOCKS).mean(axis=1))
    stretches = stretches[np.abs(stretches - level) <= 0.35 * level]
    if len(stretches) < _FEWEST_STRETCHES:
        return level
    centres = np.append(level, stretches)
    firsts, lasts = (stretches.searchsorted(centres * (1 + side * _PEAK)) for side in (-1, 1))
    best = (counts := lasts - firsts).argmax()
    is_apart = counts[best] > 2 * counts[0] + 3 * counts[best] ** 0.5
    return float(stretches[firsts[best] : lasts[best]].mean()) if is_apart else level


def _is_normal(ratios: Floats, level: float, tolerance: float, threads: int | None) -> NDArray[np.bool_]:
    """Whether each block is near the level, as is the median of the known blocks around it."""
    is_known, normal = np.isfinite(ratios), np.zeros(len(ratios), np.bool_)
    known = ratios[is_known]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(known, _RUN // 2, "reflect"), _RUN)

    def of_part(part: slice) -> NDArray[np.bool_]:
        near: NDArray[np.bool_] = np.abs(np.sort(windows[part])[:, _RUN // 2] / level - 1) < tolerance
        return near & (known[part] > 0.2 * level) & (known[part] < (1.7 + tolerance) * level)

    normal[is_known] = by_parts(of_part, len(known), np.bool_, threads)
    return normal


def _row_medians(values: Floats, counted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """`np.nanmedian` gives the same, many times more slowly."""
    ordered, counts = np.sort(np.where(counted, values, np.nan)), counted.sum(axis=1, keepdims=True)
    medians: NDArray[np.float64] = np.take_along_axis(ordered, (counts - np.array([1, 0])) // 2, axis=1).mean(axis=1)
    return medians


def _gc_curve(depth: NDArray[Any], bases: NDArray[Any], level: float, read_length: int) -> NDArray[np.float32]:
    """Relative depth by GC percentage: a local line through the logarithms, which widens where reads are few."""
    reads, percent = bases * level / max(read_length, 1), np.arange(101)
    seen = np.flatnonzero((depth > 0) & (reads > 0))
    if reads[seen].sum() < 500 or len(seen) < 3:
        return np.ones(101, np.float32)
    logs = np.log(depth[seen] / bases[seen] * bases.sum() / depth.sum())
    curve = np.empty(101)
    for target in percent:
        distance = seen - np.clip(target, seen[0], seen[-1])
        for width in (2, 4, 8, 16):
            weights = reads[seen] * np.exp(-0.5 * (distance / width) ** 2)
            if weights.sum() > 2000:
                break
        middle, mean = np.average(distance, weights=weights), np.average(logs, weights=weights)
        gradient = (weights * (distance - middle) * logs).sum() / ((weights * (distance - middle) ** 2).sum() + 100)
        curve[target] = mean - gradient * middle
    return np.exp(curve).clip(0.05, 5).astype(np.float32)


def _tent(count: int, origin: float | Floats) -> NDArray[np.float64]:
    """From 1/2 at the origin, a share of the way round a circle, straight down to -1/2 opposite it."""
    tent: NDArray[np.float64] = 2 * np.abs(((np.arange(count) + 0.5) / count - origin) % 1 - 0.5) - 0.5
    return tent


def _replication_slope(ratio: Floats) -> tuple[float, float]:
    """The origin, and the logarithm of its depth over the terminus's; 0 unless there clearly is a slope."""
    if len(ratio) < 2 * _SLOPE_POINTS:
        return 0.0, 0.0
    parts = np.full((_SLOPE_POINTS, -(-len(ratio) // _SLOPE_POINTS)), np.nan)
    for row, part in zip(parts, np.array_split(ratio, _SLOPE_POINTS), strict=True):
        row[: len(part)] = part
    covered = parts > 0
    known = covered.any(axis=1)
    if known.mean() < 0.5:
        return 0.0, 0.0
    logs = np.log(_row_medians(parts, covered)[known])
    origins = np.arange(_SLOPE_POINTS) / _SLOPE_POINTS
    tents = _tent(_SLOPE_POINTS, origins[:, None]).compress(known, axis=1)
    # Differences over short distances see a steady slope everywhere, but the step of a gain or a loss only once.
    lag = len(logs) // 12
    rises, runs = logs - np.roll(logs, lag), tents - np.roll(tents, lag, axis=1)
    steep = np.abs(runs) > 0.08
    steepness = _row_medians(rises / np.where(steep, runs, 1), steep)
    residuals = logs - steepness[:, None] * tents
    spread = np.abs(residuals - np.median(residuals, axis=1, keepdims=True)).mean(axis=1)
    best = int(np.where(steepness > 0, spread, np.inf).argmin())
    left, flat = (np.median(np.abs(values - np.median(values))) for values in (residuals[best], logs))
    if steepness[best] < 0.08 or left > 0.85 * flat:
        return 0.0, 0.0
    close = np.abs(residuals[best] - np.median(residuals[best])) <= 4 * left
    return float(origins[best]), float(np.polyfit(tents[best][close], logs[close], 1)[0])
