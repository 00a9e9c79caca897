"""Observed against expected depth, and how far their ratio strays by chance."""

import functools
import logging
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import timed
from gpukit.device.threads import map_threads, slices_of
from gpukit.genome.ragged import Int64s
from gpukit.sv.depth.alternates import holding_reads
from gpukit.sv.depth.bias import Bias, fit_bias, normal_level
from gpukit.sv.depth.mappability import composition
from gpukit.sv.depth.ploidy import contig_ploidies, infer_sex, pseudoautosomal
from gpukit.sv.depth.quantiles import median
from gpukit.sv.depth.totals import totals_within, usable_totals
from gpukit.sv.evidence.bins import BIN, PART, Bins, Floats, by_parts, moving_sum
from gpukit.sv.evidence.library import LONGEST_FRAGMENT
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS

_FEWEST_BLOCKS = 16
_GROUP = 4096  # bins
_ENOUGH_BINS = 4_000_000  # for a median; of more, every so many are taken


log = logging.getLogger(__name__)


class Ratio(NamedTuple):
    """Depth relative to normal over an interval."""

    value: float
    error: float  # its standard deviation, were it 1
    bases: int  # usable ones

    def error_at(self, value: float) -> float:
        # Sampling noise grows as the square root of depth, and waves in proportion to it.
        return self.error * float(max(value, 0.1) ** (0.5 if value < 1 else 0.75))

    def sigmas_from(self, value: float) -> float:
        return abs(self.value - value) / self.error_at((self.value + value) / 2)


@dataclass(frozen=True)
class DepthModel:
    """Arrays with a value for each BIN, but for the first three, which have one for each contig."""

    lengths: Int64s
    ploidies: Int64s  # 0 where depth is not judged
    levels: NDArray[np.float64]  # normal depth on the contig over the genome's; already part of `expected`
    observed: NDArray[np.float32]
    expected: NDArray[np.float32]
    usable: NDArray[np.bool_]
    bias: Bias
    noise: NDArray[np.float64]  # two rows: logarithms of expected sums, and of the ratio's deviation at each
    sex: str | None  # as given, or else as inferred

    @functools.cached_property
    def bins(self) -> Bins:
        return Bins(self.lengths)

    @property
    def is_flat(self) -> bool:
        first = self.observed[self.usable.argmax()]
        uneven = ((self.observed[part] != first) & self.usable[part] for part in slices_of(self.bins.count, PART))
        return not any(own.any() for own in uneven) and int(np.count_nonzero(self.usable)) > 1

    def with_noise_of(self, normal: NDArray[np.bool_], read_length: int, threads: int | None) -> "DepthModel":
        """Measured again on the given bins alone, if they are enough."""
        rows = self.usable & normal
        if 4 * np.count_nonzero(rows) < np.count_nonzero(self.usable):
            return self
        return replace(self, noise=_measure_noise(self.observed, self.expected, rows, read_length, threads))

    @timed("looking for targets")
    def target_depth(self) -> float:
        """If the reads lie in many separate targets, the depth that is usual there. Else 0."""
        depths = (
            self.observed / np.repeat(np.float32(BIN) * self.levels.astype(np.float32), np.diff(self.bins.first))
        )[self.usable]
        counts = np.bincount(depths[:: len(depths) // _ENOUGH_BINS + 1].astype(np.int32), minlength=1)
        bases = np.cumsum(counts * np.arange(len(counts)))
        high = int(bases.searchsorted(0.75 * bases[-1]))  # off-target reads may be half of all
        covered = depths >= high / LIMITS.target_depth
        if high < LIMITS.target_depth or covered.mean() >= LIMITS.target_share:
            return 0.0
        many = np.count_nonzero(np.diff(depths >= high / 3)) >= 2 * LIMITS.targeted_gaps
        return float(np.median(depths[depths >= high / 3])) if many else 0.0

    def without_copy_number(self, depth: float) -> "DepthModel":
        """For targeted reads, whose depth shows how well each target was captured."""
        expected = self.bins.widths() * np.repeat(depth * self.levels, np.diff(self.bins.first)).astype(np.float32)
        return replace(self, expected=expected, usable=np.zeros_like(self.usable), bias=replace(self.bias, depth=depth))

    def deviation(self, expected: Any) -> Any:
        logs = np.log(np.maximum(expected, 1e-3))
        sums, deviations = self.noise
        beyond = 0.5 * np.maximum(sums[0] - logs, 0) - 0.35 * np.maximum(logs - sums[-1], 0)
        return np.exp(np.interp(logs, sums, deviations) + beyond)

    def ratio(self, contig: int, start: int, end: int) -> Ratio | None:
        """None where no bin is usable."""
        where = self.bins.within(contig, start, end)
        first, last = -(-where.start // _GROUP), where.stop // _GROUP
        if first < last:
            totals = self._group_totals[:, last] - self._group_totals[:, first]
            totals += np.add(self._totals(where.start, first * _GROUP), self._totals(last * _GROUP, where.stop))
            observed, expected, bins = totals.tolist()
        else:
            observed, expected, bins = self._totals(where.start, where.stop)
        if not (bins and expected):
            return None
        return Ratio(observed / expected, float(self.deviation(expected)), round(bins) * BIN)

    def contig_ratio(self, contig: int) -> float:
        """Relative to the genome; from all its bins if none is usable."""
        if ratio := self.ratio(contig, 0, int(self.lengths[contig])):
            return ratio.value * float(self.levels[contig])
        where = self.bins.of_contig(contig)
        expected = float(self.expected[where].sum())
        return float(self.observed[where].sum() * self.levels[contig]) / expected if expected else 0.0

    def _totals(self, start: int, stop: int) -> tuple[float, float, int]:
        return totals_within(self.observed, self.expected, self.usable, int(start), int(stop))

    @functools.cached_property
    def _group_totals(self) -> NDArray[np.float64]:
        """Running totals, so that an interval as long as a chromosome costs no more than a short one."""
        edges = np.append(np.arange(0, self.bins.count, _GROUP), self.bins.count)
        return np.pad(usable_totals(self.observed, self.expected, self.usable, edges), ((0, 0), (1, 0))).cumsum(axis=1)


def fit_depth(
    evidence: SampleEvidence, control: SampleEvidence | None, genome: Genome, settings: Settings, threads: int | None
) -> DepthModel:
    reference, library = genome.reference, evidence.library
    bins = Bins(reference.lengths)
    alternates = genome.roles.alternate, holding_reads(evidence.read_counts, bins, genome)
    gc, usable = composition(reference, bins, library.read_length, library.fragment, *alternates, threads)
    for part in pseudoautosomal(genome):
        usable[bins.within(*part)] = False
    if settings.exclude:
        usable &= ~by_parts(functools.partial(_is_excluded, bins, genome), bins.count, np.bool_, threads)
    # A tumour may have lost an X or a Y, so the control has the last word.
    sex = settings.sex or (
        infer_sex((control or evidence).depth, usable, bins, genome) if settings.ploidy > 1 else None
    )
    if sex and not settings.sex:
        log.info("by the depth of X and Y, the sample is %s", sex)
    ploidies = contig_ploidies(genome, settings, sex)
    usable &= np.repeat(ploidies > 0, np.diff(bins.first))
    usable &= _is_sure(evidence, usable, threads)
    margin = -(-_taper(evidence) // BIN)
    for first, last in zip(bins.first[:-1].tolist(), bins.first[1:].tolist(), strict=True):
        usable[first : min(first + margin, last)] = usable[max(last - margin, first) : last] = False

    levels = np.where(ploidies > 0, ploidies / settings.ploidy, 1.0)
    scale = np.repeat(levels.astype(np.float32), np.diff(bins.first))
    bias, expected = fit_bias(evidence.depth / scale, usable, gc, bins, library.read_length, threads)
    expected *= scale
    blocks = Bins(bins.lengths, 10 * BIN)
    observed_blocks, expected_blocks = map_threads(
        lambda track: bins.sum_into(blocks, track * usable), (evidence.depth, expected), threads
    )
    ratios = observed_blocks / np.where(expected_blocks > 0, expected_blocks, np.nan)
    for contig in np.flatnonzero(ploidies).tolist():
        own = ratios[blocks.of_contig(contig)]
        least = LIMITS.plasmid_level if bins.lengths[contig] < LIMITS.shortest_chromosome else LIMITS.organelle_level
        high, ordinary = (np.count_nonzero(part) for part in (own > least, np.abs(own - 1) < 0.5))
        known = np.isfinite(own).sum()
        if contig in genome.circular or (high > known / 2 and ordinary < LIMITS.ordinary_share * known):
            level = normal_level(own)
            # A circle that is all but gone is a loss, not a level.
            if level > LIMITS.plasmid_level or (
                np.count_nonzero(own > 0.1) > np.isfinite(own).sum() / 4 and len(levels) > 1
            ):
                expected[bins.of_contig(contig)] *= level
                levels[contig] *= level
    noise = _measure_noise(evidence.depth, expected, usable, library.read_length, threads)
    return DepthModel(bins.lengths, ploidies, levels, evidence.depth, expected, usable, bias, noise, sex)


def _is_excluded(bins: Bins, genome: Genome, part: slice) -> NDArray[np.bool_]:
    rows = np.arange(part.start, part.stop)
    contigs = bins.first.searchsorted(rows, "right") - 1
    starts = genome.reference.offsets[contigs] + BIN * (rows - bins.first[contigs])
    return genome.excluded.overlaps(starts, starts + BIN)


def _taper(evidence: SampleEvidence) -> int:
    """The bases over which depth falls off at the end of a contig: a fragment, of the lane that has the longest."""
    reads, library = evidence.abnormal, evidence.library
    discordant = np.flatnonzero(reads.discordant)
    distances = np.abs(reads.mate_start[discordant] - reads.start[discordant])
    distances = distances[distances < LONGEST_FRAGMENT]
    mate_pairs = len(distances) > LIMITS.mate_pair_share * evidence.mapped
    longest = int(np.median(distances)) if mate_pairs else library.mate_distance
    return max(library.fragment, library.read_length, longest)


@timed("finding the bins with unsure reads")
def _is_sure(evidence: SampleEvidence, unique: NDArray[np.bool_], threads: int | None) -> NDArray[np.bool_]:
    """The bins with few more unsure reads than is usual. Some mappers are unsure of all short reads."""

    def shares(part: slice) -> Floats:
        ambiguous, reads = moving_sum(evidence.ambiguous, 2, part), moving_sum(evidence.read_counts, 2, part)
        return np.where(unique[part] & (reads > 0), ambiguous / np.maximum(reads, 1), -1)

    def is_sure(part: slice) -> NDArray[np.bool_]:
        ambiguous, reads = moving_sum(evidence.ambiguous, 2, part), moving_sum(evidence.read_counts, 2, part)
        return (ambiguous < 2) | (ambiguous <= (usual + 0.25) * reads)

    covered = by_parts(shares, len(unique), np.float32, threads)
    covered = covered[covered >= 0]
    usual = _median(covered) if len(covered) else 0.0
    return by_parts(is_sure, len(unique), np.bool_, threads)


def _median(values: Floats) -> float:
    return median(values[:: len(values) // _ENOUGH_BINS + 1])


def _in_pairs(values: Floats) -> Floats:
    """The sum of each two, and an odd one at the end."""
    sums = values[::2].copy()
    sums[: len(values) // 2] += values[1::2]
    return sums


@timed("the noise of depth")
def _measure_noise(
    observed: Floats, expected: Floats, rows: NDArray[np.bool_], read_length: int, threads: int | None
) -> NDArray[np.float64]:
    """From the differences between neighbouring blocks of growing size, which a change of copy number hardly moves."""
    points: list[tuple[float, float]] = []
    sums, means = map_threads(lambda track: _in_pairs(track[rows]), (observed, expected), threads)
    size, count = 4, np.count_nonzero(rows) * bool(means.any())
    while count >= size * _FEWEST_BLOCKS and size * BIN <= 30_000:
        sums, means = _in_pairs(sums), _in_pairs(means)
        roots, mean = np.sqrt(sums / means), _median(means)
        steps = np.abs(roots[2:] - roots[:-2])[roots[2:] + roots[:-2] > 1]  # blocks that touch share reads
        measured = 1.4826 * np.sqrt(2) * _median(steps) if len(steps) else 0.0
        sampling = np.sqrt(1 / (1 / max(read_length, 1) + 1 / (size * BIN)) / mean)
        ceiling = np.exp(points[-1][1]) if points else np.inf
        points.append((np.log(mean), np.log(min(max(measured, sampling, 0.01), ceiling))))
        size *= 2
    # With too little to measure, assume counting noise, doubled.
    return np.array(points or [(np.log(max(read_length, 1)), np.log(2))]).T
