"""Which sequences of a sample are folded, cut into shards that need nothing else."""

import heapq
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from gpukit.device.garbage import without_collections
from gpukit.formats.files.atomic import atomic_path
from gpukit.formats.files.stage_files import save
from gpukit.formats.sequences.reference import read_reference
from gpukit.genome.reference import Reference
from gpukit.structures.budget import Allowance, default_allowance
from gpukit.sv.output.summary import Flagged, Summary, load_summary

TRNA_REACH = 1000  # Ty1 lands up to about 750 bases upstream of a tRNA gene
DEFAULT_WINDOW_BASES = 2_000_000

# About a minute on one core: folding takes time by the square of a window's length, in the range that is usual.
SHARD_WORK = 60_000 * 200**2
_PKNOTS_FOLDS = 100  # one pseudoknot fold, counted in nested ones

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoldingSettings:
    models: list[str]
    shuffles: int
    seed: int
    max_length: int
    max_window_bases: int


@dataclass(frozen=True)
class Site:
    """A flagged window, or the two alleles around a breakpoint, on the forward strand."""

    contig: str
    start: int
    end: int
    source: str
    reference: str
    variant: str = ""
    breakpoint: int | None = None
    surroundings: str = ""  # the reference within TRNA_REACH of the breakpoint
    note: str | None = None
    shuffled: bool = True
    with_pairing: bool = False  # of a breakpoint; windows are chosen once they are folded


@dataclass(frozen=True)
class FoldingShard:
    VERSION: ClassVar[int] = 3

    settings: FoldingSettings
    sites: list[Site]


@without_collections()
def cut_folding(
    summary: Path, reference: Path, settings: FoldingSettings, folder: Path, shard_work: int = SHARD_WORK
) -> None:
    """Fill `folder` with numbered shards, at least one, whose sites follow each other along the genome."""
    calls, genome = load_summary(summary), read_reference(reference)
    size, step = calls.settings.window_size, calls.settings.window_step
    # The last window of a region is the first that reaches its end, as a contig's last window is.
    starts = [range(region.start, max(region.end - size, region.start) + step, step) for region in calls.flagged]
    points = list(_breakpoints(calls, genome))
    allowed = Allowance(len(points), settings.max_window_bases // size, len(points))
    if settings.max_window_bases <= DEFAULT_WINDOW_BASES:  # who raises it asks for more than the default effort
        sequenced = calls.quality.reads * calls.quality.read_length
        windows = min(sum(map(len, starts)), allowed.windows)
        allowed = default_allowance(sequenced, len(points), windows, size)
    points[: allowed.pairings] = [replace(site, with_pairing=True) for site in points[: allowed.pairings]]
    if settings.shuffles and allowed.z_scores < len(points):
        note = f"z-scores only for the {allowed.z_scores} of {len(points)} breakpoints with the best evidence"
        log.warning("There are %s. Raise structures.max_window_bases above %d to have all.", note, DEFAULT_WINDOW_BASES)
        points[allowed.z_scores :] = [replace(site, shuffled=False, note=note) for site in points[allowed.z_scores :]]
    sites = [*points, *_windows(calls, starts, genome, allowed.windows)]
    sites.sort(key=lambda site: (genome.index_of[site.contig], site.start, site.end, site.source))
    shards: list[list[Site]] = [[]]
    work = 0
    for site in sites:
        if work >= shard_work:
            shards.append([])
            work = 0
        shards[-1].append(site)
        folds = 2 * (1 + settings.shuffles * site.shuffled + _PKNOTS_FOLDS * ("pknots" in settings.models))
        work += folds * sum(min(len(allele), settings.max_length) ** 2 for allele in (site.reference, site.variant))
    with atomic_path(folder) as draft:
        draft.mkdir()
        for number, shard in enumerate(shards):
            save(FoldingShard(settings, shard), draft / f"{number:06d}")


def _breakpoints(calls: Summary, genome: Reference) -> Iterator[Site]:
    """Those with the best evidence come first."""
    for event in sorted(calls.events, key=lambda event: (-event.quality, -event.split_reads - event.pairs)):
        for point in () if event.filters else event.breakpoints:
            near = genome.fetch(genome.index_of[point.contig], point.position - TRNA_REACH, point.position + TRNA_REACH)
            alleles = point.reference, point.variant
            yield Site(point.contig, point.start, point.end, event.name, *alleles, point.position, near.decode())


def _windows(calls: Summary, starts: list[range], genome: Reference, allowed: int) -> Iterator[Site]:
    size, total = calls.settings.window_size, sum(map(len, starts))
    note = None
    if total > allowed:
        note = f"only {allowed} of {total} flagged windows were folded, those nearest an edge"
        log.warning(
            "Only %d of %d flagged windows are folded, those nearest the edge of a change. "
            "Raise structures.max_window_bases above %d to fold more.",
            allowed,
            total,
            DEFAULT_WINDOW_BASES,
        )
    ranked = heapq.merge(*map(_from_the_edges, starts, calls.flagged), key=lambda window: window[0])
    for _, (_, start, region) in zip(range(allowed), ranked, strict=False):
        bases = genome.fetch(genome.index_of[region.contig], start, min(start + size, region.end)).decode()
        if bases:
            yield Site(region.contig, start, start + len(bases), region.kind, bases, note=note)


def _from_the_edges(starts: range, region: Flagged) -> Iterator[tuple[int, int, Flagged]]:
    for rank in range(len(starts)):
        distance, from_right = divmod(rank, 2)
        yield distance, starts[-1 - distance if from_right else distance], region
