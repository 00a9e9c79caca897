"""Deletions and duplications between direct repeats, whose junctions read like the reference.

No read is clipped there. The lengths of the fragments across the repeats show that something changed, and the
reference shows where it can have.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpukit.device.clock import timed
from gpukit.device.jit import jit
from gpukit.genome.bases import UNKNOWN, Bases
from gpukit.genome.kmers import match_rows
from gpukit.genome.ragged import Int64s, Ragged
from gpukit.sv.evidence.bins import BIN, Bins
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Genome, Junction
from gpukit.sv.model.thresholds import LIMITS

_KMER = 20
_FRACTIONS = np.linspace(0, 1, 21)


class Repeat(NamedTuple):
    """The bases [start, end) stand again `period` bases on."""

    start: int
    end: int
    period: int


class LengthVote(NamedTuple):
    variant: int
    reference: int
    quality: int  # the Phred-scaled likelihood ratio of this mixture to the reference alone


def direct_repeats(genome: Genome, contig: int, first: range, second: range) -> list[Repeat]:
    """Ungapped matches, a few mismatches allowed, between a window and one that starts no earlier."""
    rows = sorted(set(map(tuple, _repeat_rows(genome, contig, first, second).tolist())))
    return [Repeat(*row) for row in rows if row[2] >= LIMITS.repeat_period]


def _repeat_rows(genome: Genome, contig: int, first: range, second: range) -> Int64s:
    """Rows of a `Repeat` of any period, some more than once."""
    bases, starts = genome.reference.contig(contig), (max(first.start, 0), max(second.start, 0))
    windows = bases[starts[0] : max(first.stop, 0)], bases[starts[1] : max(second.stop, 0)]
    one, other = (Ragged(window, np.array([0, len(window)])) for window in windows)
    found = match_rows(one, other, _KMER, max_hits=20)
    found[:, 3] = found[:, 4] - found[:, 1]
    rows: Int64s = found[:, 1:4] + (starts[0], starts[0], starts[1] - starts[0])
    return rows


@timed("direct repeats")
def junctions_in_repeats(
    shifts: Iterable[tuple[int, int, float]], from_pairs: list[Junction], reach: int, genome: Genome
) -> list[Junction]:
    """At the peaks that `length_shifts` gives, and at deletions that only pairs show."""
    found: list[Junction] = []
    for contig, position, shift in shifts:
        window = range(position - reach, position + reach)
        repeats = _repeat_rows(genome, contig, window, window)
        found += _junctions(genome, contig, repeats, range(math.ceil(0.6 * abs(shift)), reach + 1), shift > 0)
    for junction in from_pairs:
        if junction.second is not None and (junction.gap or 0) > 0:
            contig, (low, high) = junction.first.contig, sorted((junction.first.position, junction.second.position))
            repeats = _repeat_rows(genome, contig, range(low - reach, low + reach), range(high - reach, high + reach))
            found += _junctions(genome, contig, repeats, range(reach // 4 + 1, genome.length(contig)), True)
    return found


class LengthModel:
    """The sizes of a library's fragments, from their numbers by size."""

    def __init__(self, usual: Int64s) -> None:
        self._lengths = lengths = np.arange(len(usual))
        deviation = np.sqrt(np.average((lengths - np.average(lengths, weights=usual)) ** 2, weights=usual))
        self._width = max(int(deviation / 6), 1)
        self._density = np.convolve(usual, np.hanning(2 * self._width + 3), "same")

    def vote(self, sizes: Int64s, covered: int, change: int) -> LengthVote:
        """From the mapped sizes of the fragments over `covered` bases, of which the variant lacks `change`."""
        lengths, density, ways = self._lengths, self._density, np.maximum(sizes - covered, 1)
        # A longer fragment has more ways to cover the repeats.
        totals = [float((density * np.maximum(lengths - (covered - lack), 0)).sum()) + 1e-9 for lack in (0, change)]
        chances = [
            np.interp(sizes - lack, lengths, density, 0, 0) * ways / total
            + LIMITS.length_outliers / (100 * self._width)
            for lack, total in zip((0, change), totals, strict=True)
        ]
        logs = np.log10((1 - _FRACTIONS)[:, None] * chances[0] + _FRACTIONS[:, None] * chances[1]).sum(axis=1)
        share = float(_FRACTIONS[best := logs.argmax()])
        if (quality := round(10 * (logs[best] - logs[0]))) < LIMITS.length_quality:
            return LengthVote(0, len(sizes), quality)
        reference = len(sizes) * (1 - share) * min(totals[1] / totals[0], 4)
        return LengthVote(round(len(sizes) * share), round(reference), quality)


def length_shifts(evidence: SampleEvidence, genome: Genome) -> Iterator[tuple[int, int, float]]:
    """Peaks of the mean size of the fragments that cover a place: its contig, position and excess."""
    count, covered = np.maximum(evidence.span, 1).astype(np.float32), evidence.span >= LIMITS.length_fragments
    if not covered.any():
        return
    shift = evidence.span_excess / count
    step = len(shift) // 1_000_000 + 1
    sample = covered[::step] if covered[::step].any() else slice(None)
    shift -= np.median(shift[::step][sample])
    sigmas = np.abs(shift) * np.sqrt(count)
    sigmas /= max(1.4826 * float(np.median(sigmas[::step][sample])), 1.0)
    rows = np.flatnonzero(covered & (sigmas >= LIMITS.length_sigmas) & (np.abs(shift) >= LIMITS.repeat_period / 2))
    first = Bins(genome.reference.lengths).first
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 2) + 1) if len(rows) else ():
        peak = int(run[sigmas[run].argmax()])
        contig = int(first.searchsorted(peak, "right")) - 1
        yield contig, (peak - int(first[contig])) * BIN + BIN // 2, float(shift[peak])


def _junctions(genome: Genome, contig: int, repeats: Int64s, periods: range, deletes: bool) -> Iterator[Junction]:
    """One in each of the longest stretches in which two copies are identical."""
    runs = np.empty((int((repeats[:, 1] - repeats[:, 0]).sum()) // LIMITS.repeat_identity, 3), np.int64)
    limits = max(periods.start, LIMITS.repeat_period), periods.stop, LIMITS.repeat_identity
    count = _identical_runs(genome.reference.contig(contig), repeats, *limits, runs)
    for _, period, start in sorted(set(map(tuple, runs[:count].tolist())))[: LIMITS.repeat_junctions]:
        left, right = (start + 1, start + period + 1) if deletes else (start + period + 1, start + 1)
        yield Junction(Breakend(contig, left, LEFT), Breakend(contig, right, RIGHT), inferred=True)


@jit
def _identical_runs(bases: Bases, repeats: Int64s, least: int, beyond: int, shortest: int, runs: Int64s) -> int:
    """Of the repeats with a period in [least, beyond). A row has a run's negated length, its period and its start."""
    count = 0
    for row in range(len(repeats)):
        start, end, period = repeats[row, 0], repeats[row, 1], repeats[row, 2]
        for at in range(start, end + 1 if least <= period < beyond else start):
            if at == end or bases[at] != bases[at + period] or bases[at] == UNKNOWN:
                if at - start >= shortest:
                    runs[count, 0], runs[count, 1], runs[count, 2] = start - at, period, start
                    count += 1
                start = at + 1
    return count
