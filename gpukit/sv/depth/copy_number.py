"""Sliding windows over a sample's depth: the table of them, those that are flagged, and the segments."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import timed
from gpukit.device.threads import map_threads, slices_of
from gpukit.formats.bgzf.blocks import END_MARKER, compress
from gpukit.formats.tracks.rows import format_rows
from gpukit.genome.contigs import Contigs
from gpukit.genome.ragged import Int64s
from gpukit.sv.depth.alternates import alternate_warnings
from gpukit.sv.depth.control_ratio import CountRatio
from gpukit.sv.depth.model import DepthModel, fit_depth
from gpukit.sv.depth.ploidy import ploidy_warnings
from gpukit.sv.depth.segmentation import Segment, least_change, segment
from gpukit.sv.depth.window_sums import window_sums
from gpukit.sv.evidence.bins import Bins
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS
from gpukit.windows import Bounds, rolling_stream

_CHUNK = 1 << 22
_TABLE_ROWS = 1 << 17

log = logging.getLogger(__name__)

Columns = dict[str, NDArray[Any]]
_Batch = tuple[Bounds, Int64s]  # windows, in fine bins, and their sums of depth


class FlaggedRegion(NamedTuple):
    """Flagged windows of one kind that overlap or touch."""

    contig: int
    start: int
    end: int
    kind: str  # gain, loss, span_gap, aberrant, ratio_gain or ratio_loss


@dataclass(frozen=True)
class CopyNumber:
    VERSION: ClassVar[int] = 3

    model: DepthModel
    segments: list[Segment]
    flagged: list[FlaggedRegion]
    of_contigs: list[float]
    targeted: bool
    warnings: list[str]

    @property
    def informative(self) -> bool:
        return self.model.bias.depth >= LIMITS.least_depth


def measure_copy_number(
    evidence: SampleEvidence,
    control: SampleEvidence | None,
    genome: Genome,
    settings: Settings,
    table: IO[bytes] | None,
    device: str,
    threads: int | None,
) -> CopyNumber:
    with timed("the model of depth"):
        model, reference = fit_depth(evidence, control, genome, settings, threads), genome.reference
    if target_depth := model.target_depth():
        model = model.without_copy_number(target_depth)
    # Many events look like noise, so it is measured again between those that a first round finds.
    changes = _changes(_segment(model, settings, threads), model.bins)
    model = model.with_noise_of(changes == 0, evidence.library.read_length, threads)
    segments = _segment(model, settings, threads)
    if model.bias.depth < LIMITS.least_depth:
        segments = [part._replace(change=0) for part in segments]
    ratio = (
        CountRatio(evidence, control, reference.lengths, settings) if control and "ratio" in settings.signals else None
    )
    if ratio:
        log.info("read counts against the control: in windows of %d bases", ratio.window)
    signals = _Signals(evidence, model, segments, ratio, settings)

    windows = _depth_sums(evidence, reference.lengths, settings, device, threads)
    runs = _flag_windows(windows, signals, Contigs(reference.names, reference.lengths), table, threads)
    of_contigs = [round(model.contig_ratio(contig) * settings.ploidy, 2) for contig in range(len(model.lengths))]
    measurable = model.bias.depth >= LIMITS.least_depth and not target_depth
    warnings = ploidy_warnings(genome, settings, model.ploidies, of_contigs) if measurable else []
    warnings += alternate_warnings(evidence.read_counts, model.bins, genome)
    return CopyNumber(model, segments, sorted(_joined(runs)), of_contigs, target_depth > 0, warnings)


@timed("segmentation")
def _segment(model: DepthModel, settings: Settings, threads: int | None) -> list[Segment]:
    def of_contig(contig: int) -> list[Segment]:
        return segment(model, contig, settings.min_allele_fraction)

    return [part for parts in map_threads(of_contig, range(len(model.lengths)), threads) for part in parts]


def _changes(segments: list[Segment], bins: Bins) -> NDArray[np.int8]:
    changes = np.zeros(bins.count, np.int8)
    for part in segments:
        changes[bins.within(part.contig, part.start, part.end)] = part.change
    return changes


@timed("the windows")
def _flag_windows(
    windows: Iterator[_Batch],
    signals: "_Signals",
    contigs: Contigs,
    table: IO[bytes] | None,
    threads: int | None,
) -> list[FlaggedRegion]:
    """Also writes the table."""

    def look(batch: _Batch) -> tuple[list[FlaggedRegion], list[str], bytes]:
        (contig, start, end), sums = batch
        bounds = Bounds(contig, start * unit, np.minimum(end * unit, contigs.lengths[contig]))
        columns, flags = signals.measure(bounds, sums)
        runs = [run for kind, own in flags.items() for run in _runs(Bounds._make(edge[own] for edge in bounds), kind)]
        return runs, [*columns], compress(format_rows(contigs, *bounds, [*columns.values()]), 1) if table else b""

    unit = signals.evidence.fine_bin
    batches = (
        (Bounds._make(column[part] for column in bounds), sums[part])
        for bounds, sums in windows
        for part in slices_of(len(sums), _TABLE_ROWS)
    )
    flagged: list[FlaggedRegion] = []
    for number, (runs, names, rows) in enumerate(map_threads(look, batches, threads)):
        flagged += runs
        if table and number == 0:
            table.write(compress(memoryview("\t".join(["contig", "start", "end", *names]).encode() + b"\n"), 1))
        if table:
            table.write(rows)
    if table:
        table.write(END_MARKER)
    return flagged


def _depth_sums(
    evidence: SampleEvidence, lengths: Int64s, settings: Settings, device: str, threads: int | None
) -> Iterator[_Batch]:
    unit, depth = evidence.fine_bin, evidence.fine_depth
    chunks = (depth[at : at + _CHUNK].view(np.int32) for at in range(0, len(depth), _CHUNK))
    size, step, offsets = settings.window_size // unit, settings.window_step // unit, Bins(lengths, unit).first
    return rolling_stream(chunks, size, step, "sum", device, offsets=offsets, clip=True, threads=threads)


@dataclass
class _Signals:
    evidence: SampleEvidence
    model: DepthModel
    segments: list[Segment]
    ratio: CountRatio | None
    settings: Settings

    def __post_init__(self) -> None:
        self._thresholds = np.array(
            [least_change(ploidy, self.settings.min_allele_fraction) for ploidy in self.model.ploidies.tolist()]
        )
        self._changes = _changes(self.segments, self.model.bins)
        self._spans = "span" in self.settings.signals
        self._normal_span = float(np.median(self.evidence.span)) if self._spans else 0.0

    def measure(self, bounds: Bounds, sums: Int64s) -> tuple[Columns, dict[str, NDArray[np.bool_]]]:
        """The table's columns, and which windows each signal flags."""
        model, (contigs, starts, ends) = self.model, bounds
        expected = window_sums(model.expected, model.bins, bounds)
        usable = window_sums(model.usable, model.bins, bounds, per_base=True) / (ends - starts)
        ratio = np.divide(sums, expected, out=np.zeros(len(sums)), where=expected > 0)
        change = self._changes[model.bins.at(contigs, (starts + ends) // 2)].astype(np.int32)
        if model.bias.depth >= LIMITS.least_depth:
            far = np.flatnonzero((np.abs(ratio - 1) >= self._thresholds[contigs]) & (usable > 0.99))
            alone = far[2 * np.abs(np.sqrt(ratio[far]) - 1) >= LIMITS.segment_sigmas * model.deviation(expected[far])]
            change[alone] = np.sign(ratio[alone] - 1)
        columns: Columns = {
            "depth": (sums / (ends - starts)).round(2),
            "copy_number": (ratio * model.levels[contigs] * self.settings.ploidy).round(2),
            "usable": usable.round(2),
            "flag": change,
        }
        flags = {"gain": change > 0, "loss": change < 0}
        if self._spans:
            span, aberrant = (
                window_sums(track, model.bins, bounds, per_base=True) / (ends - starts)
                for track in (self.evidence.span, self.evidence.aberrant)
            )
            columns |= {"span": span.round(2), "aberrant_span": aberrant.round(2)}
            normal = self._normal_span * model.levels[contigs]
            flags["span_gap"] = (
                (usable > 0.99) & (span < normal / 2) & (2 * (np.sqrt(normal) - np.sqrt(span)) >= LIMITS.span_sigmas)
            )
            flags["aberrant"] = aberrant >= np.maximum(
                self.settings.min_support, self.settings.min_allele_fraction * (span + aberrant)
            )
        if self.ratio:
            middles, half = (starts + ends) // 2, self.ratio.window // 2
            log2, p_value = self.ratio.test(contigs, middles - half, middles + half)
            columns |= {"log2_ratio": log2.round(3), "p_value": p_value.astype(np.float32)}
            sure = p_value <= self.settings.ratio_p_value
            flags["ratio_gain"] = sure & (log2 >= self.settings.ratio_log2)
            flags["ratio_loss"] = sure & (log2 <= -self.settings.ratio_log2)
        return columns, flags


def _runs(windows: Bounds, kind: str) -> list[FlaggedRegion]:
    contigs, starts, ends = windows
    opens = np.ones(len(starts), np.bool_)
    opens[1:] = (contigs[1:] != contigs[:-1]) | (starts[1:] > ends[:-1])
    columns = contigs[opens].tolist(), starts[opens].tolist(), ends[np.roll(opens, -1)].tolist()
    return list(map(FlaggedRegion, *columns, itertools.repeat(kind)))


def _joined(runs: list[FlaggedRegion]) -> list[FlaggedRegion]:
    """Without the cuts between batches of windows."""
    joined: list[FlaggedRegion] = []
    for run in sorted(runs, key=lambda run: (run.kind, run)):
        if joined and (joined[-1].kind, joined[-1].contig) == (run.kind, run.contig) and run.start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=run.end)
        else:
            joined.append(run)
    return joined
