"""Where more reads leave the reference together than the library's noise explains."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import timed
from gpukit.device.threads import map_threads, thread_count
from gpukit.genome.ragged import Int64s
from gpukit.reads.batch.flags import FIRST, MATE_REVERSE, REVERSE, SUPPLEMENTARY
from gpukit.sv.evidence.bins import BIN, Bins
from gpukit.sv.evidence.noise import Noise, surprise
from gpukit.sv.evidence.reads import MIN_CLIP, ByName, Reads, is_anchor
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.homopolymers import follows_run
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Genome
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS

_SIDES = (LEFT, RIGHT, 0)  # that a clipped read keeps; 0 for a read with a gap

log = logging.getLogger(__name__)


class Site(NamedTuple):
    offset: int  # in the whole reference
    rows: Int64s  # of the evidence, the best seed first
    side: int = 0  # that its reads keep, if only their clips speak for it; else 0


def local_depth(evidence: SampleEvidence, genome: Genome, offsets: Int64s) -> NDArray[Any]:
    """The greater depth of the two sides of each offset."""
    reference = genome.reference
    contigs = np.minimum(reference.offsets.searchsorted(offsets, "right"), len(reference.names)) - 1
    bins, positions = Bins(reference.lengths), offsets - reference.offsets[contigs]
    left, right = (evidence.depth[bins.at(contigs, positions + shift)] for shift in (-BIN, BIN))
    depth: NDArray[Any] = np.maximum(left, right) / BIN
    return depth


def find_sites(
    evidence: SampleEvidence, by_name: ByName, noise: Noise, genome: Genome, settings: Settings, threads: int | None
) -> list[Site]:
    """Where more reads are clipped, or have their mates elsewhere, than the library's noise explains at that depth."""
    reads, reach = evidence.abnormal, evidence.library.reach
    placed = (reads.mapq >= settings.min_mapq // 2) & (reads.end > reads.start)
    # Most tools mark a duplicate's primary record, which was left out, but not its supplementary ones.
    parts = np.flatnonzero(placed & reads.has(SUPPLEMENTARY))
    owners, wholes = by_name.find(reads.name[parts])
    placed[parts] = np.bincount(owners, minlength=len(parts)) > 0
    # The edit distance counts a gap's bases, so it tells small indels. It is negative if the file does not give it.
    gapped = (reads.gap_at > 0) & ((reads.edits >= settings.min_size // 2) | (reads.edits < 0))
    # Stray clips are common, but few libraries have reads that jump a short way along their strand by accident.
    jumps, parts = gapped & (reads.edits >= settings.min_size), parts[owners]
    same_way = (reads.flag[parts] ^ reads.flag[wholes]) & (FIRST | REVERSE) == 0
    if noise.circles <= LIMITS.least_noise:
        jumps[parts[same_way & (np.abs(reads.start[parts] - reads.start[wholes]) <= reach)]] = True
    anchors, reverse, length = (
        is_anchor(reads, settings.min_mapq),
        reads.has(REVERSE),
        max(evidence.library.read_length, 1),
    )

    def mark(side: int) -> tuple[Int64s, Int64s]:
        tail = {LEFT: reads.right_clip, RIGHT: reads.left_clip, 0: reads.gap_at}[side]
        rows = np.flatnonzero(placed & (tail >= MIN_CLIP if side else gapped))
        starts, ends = reads.start[rows], reads.end[rows]
        offsets = ends if side == LEFT else starts if side == RIGHT else starts + tail[rows]
        # A read with the break in its middle is the best seed.
        order = np.lexsort((reads.edits[rows], -np.minimum(tail[rows], ends - starts), offsets))
        return offsets[order], rows[order]

    with ThreadPoolExecutor(thread_count(threads)) as pool:
        like_pairs = pool.submit(_has_like_pair, reads, anchors, evidence.library.fragment)
        marks, clustered = dict(zip(_SIDES, pool.map(mark, _SIDES), strict=True)), like_pairs.result()
    everything = np.sort(np.concatenate([offsets for offsets, _ in marks.values()]))

    def judge(side: int) -> tuple[list[Site], int]:
        offsets, rows = marks[side]
        places, firsts, counts = np.unique(offsets, return_index=True, return_counts=True)
        if side == LEFT and genome.circular:  # the end of a circle is not the start of the next contig
            places -= np.isin(places, genome.reference.offsets)
        depth = np.maximum(local_depth(evidence, genome, places), 1)
        clip_rate, anchor_rate = (
            max(rate, LIMITS.least_noise) * depth / length for rate in (noise.clips, noise.anchors)
        )
        # A site is there because of one read, so only the others count.
        same = _count_between(offsets, places - LIMITS.same_clip, places + LIMITS.same_clip)
        near = _count_between(everything, places - LIMITS.clip_cluster, places + LIMITS.clip_cluster)
        score = surprise(same - 1, clip_rate * (LIMITS.same_clip + 0.5))
        score += surprise(near - same, nearby_rate := clip_rate * 2 * LIMITS.clip_cluster)
        paired = np.zeros(len(places), np.bool_)
        if side:
            # A small indel near a read's end is clipped too, but only a junction gives long clips.
            longest = np.maximum.reduceat((reads.right_clip if side == LEFT else reads.left_clip)[rows], firsts)
            score *= longest >= LIMITS.long_clip * length
            by_clips = score.copy()
            facing, fronts = reverse == (side == RIGHT), reads.end if side == LEFT else reads.start
            window = places - reach * (side == LEFT), places + reach * (side == RIGHT)
            pairs, alike = (_count_between(np.sort(fronts[kind & facing]), *window) for kind in (anchors, clustered))
            score += surprise(pairs - (anchors & facing)[rows[firsts]], anchor_rate * reach / 2)
            # Chimeras lead anywhere, so pairs that agree on both places are no accident, unless they stay nearby.
            stray = max(noise.fold_backs + noise.circles, LIMITS.chance_junction / 10) * depth / length * reach / 2
            score += surprise(alike - 1, stray)
            paired = (alike >= 2) | (surprise(pairs - 1, anchor_rate * reach / 2) >= LIMITS.site_surprise / 2)
        if side:
            # Beside a homopolymer, reads that all run out of it are judged by the library's rate at such places.
            outward = np.logical_and.reduceat(facing[rows], firsts)
            own = np.flatnonzero(outward & (score >= LIMITS.site_surprise))
            own = own[follows_run(genome.reference.bases, places[own], side)]
            slips = noise.slips * depth[own] / 2
            score[own] -= np.maximum(by_clips[own] - surprise(near[own] - 1, slips + nearby_rate[own]), 0) * (slips > 0)
        jumping = np.logical_or.reduceat(jumps[rows], firsts)
        # Where many molecules fold back or close on themselves, odd pairs are everywhere and speak for no clip.
        vouched = jumping | (paired & (noise.fold_backs + noise.circles < LIMITS.poor_library))
        share = LIMITS.clip_share * settings.min_allele_fraction * depth
        enough = (score >= LIMITS.site_surprise) | jumping | ((near >= 2) & (settings.min_support < 3))
        chosen = enough & (counts >= share) & genome.is_searched(places, reach)
        columns = np.stack([places, firsts, firsts + np.minimum(counts, LIMITS.seed_reads), side * ~vouched], axis=1)
        return [Site(place, rows[first:last], own) for place, first, last, own in columns[chosen].tolist()], len(places)

    judged = list(map_threads(judge, _SIDES, threads))
    sites = [site for own, _ in judged for site in own]
    log.info("%d of %d clip sites stand out from the library's noise", len(sites), sum(seen for _, seen in judged))
    return sites


def _has_like_pair(reads: Reads, anchors: NDArray[np.bool_], fragment: int) -> NDArray[np.bool_]:
    """The discordant anchors that share both their places and their strands with another."""
    rows = np.flatnonzero(anchors & reads.discordant)
    labels = (reads.flag[rows] & (REVERSE | MATE_REVERSE)).astype(np.int64)
    for positions in (reads.start, reads.mate_start, reads.start):
        labels = split_clusters(labels, positions[rows], fragment)
    alike = np.zeros(len(anchors), np.bool_)
    alike[rows] = np.bincount(labels)[labels] > 1
    return alike


@timed("searching the unmapped reads")
def rescued_sites(rescued: Iterable[tuple[Breakend, Int64s]], genome: Genome) -> list[Site]:
    return [Site(genome.offset(place), rows[: LIMITS.seed_reads]) for place, rows in rescued]


def _count_between(ordered: Int64s, lows: Int64s, highs: Int64s) -> Int64s:
    return ordered.searchsorted(highs, "right") - ordered.searchsorted(lows)


def split_clusters(labels: Int64s, positions: Int64s, distance: int) -> Int64s:
    """Finer labels, so that no group has a gap of more than `distance`."""
    order = np.argsort(labels * (positions.max(initial=0) + 2) + positions)
    opens = np.ones(len(labels), np.int64)
    opens[1:] = (np.diff(labels[order]) != 0) | (np.diff(positions[order]) > distance)
    finer = np.empty_like(labels)
    finer[order] = opens.cumsum()
    return finer
