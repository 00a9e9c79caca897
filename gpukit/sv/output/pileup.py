"""The split reads and odd pairs around each breakpoint, from a sample's evidence, for the report to draw.

A pile counts all such reads, but keeps only so many, so that a report's size is bounded.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.genome.ragged import Int64s, ranges
from gpukit.reads.batch.flags import MATE_UNMAPPED, REVERSE, UNMAPPED
from gpukit.sv.evidence.bins import BIN
from gpukit.sv.evidence.reads import MIN_CLIP, Reads
from gpukit.sv.genotyping.sample_call import Call, Sample
from gpukit.sv.model.event import Event
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Genome
from gpukit.sv.output.summary import LETTER_FLANK, Pile, Pileup, ReadMark, SpelledBreak

MOST_EVENTS = 20_000
MOST_READS = 100  # of one pile
READ_BUDGET = 160_000  # with many events, a pile keeps this over their number

_MOST_SPELLED = 12  # reads at one break
_BREAKS = 4  # the most that an event has: two junctions of two ends
_CLIP_SLACK = 5  # bases by which a mapper may clip beside a break, besides the homology
_SAME_BREAK = 20  # breaks this near share their rows of letters
_ANCHOR = 12  # bases by which a read is laid against the reference
_FLANKS = 200, 1500  # the least and the most that is shown either side of a break
_NOWHERE = -(1 << 40)


class _Break(NamedTuple):
    """Places are offsets into the whole reference."""

    offset: int
    side: int  # 0 for the edge of a change of depth, which no read can show
    slack: int
    partner: int  # where the mates should lie; -1 for anywhere


class _Window(NamedTuple):
    event: int
    contig: int
    start: int
    end: int
    breaks: list[_Break]


class Piler:
    """Shares the budget among the calls. Passing ones are served first."""

    def __init__(self, calls: Sequence[Call], samples: Sequence[Sample], genome: Genome) -> None:
        self._calls, self._samples, self._genome = calls, samples, genome
        ranked = sorted(range(len(calls)), key=lambda at: (len(calls[at].filters), -calls[at].own.quality))
        self._chosen = set(ranked[:MOST_EVENTS])
        self._most = min(MOST_READS, READ_BUDGET // max(len(self._chosen), 1))
        self._flank = int(np.clip(max(sample.evidence.library.reach for sample in samples), *_FLANKS))

    def pile_up(self, part: slice) -> list[list[Pileup]]:
        """For each of these calls, a pile-up at each breakpoint, or one for those that lie close."""
        genome, numbers = self._genome, range(len(self._calls))[part]
        chosen = filter(self._chosen.__contains__, numbers)
        windows = [window for at in chosen for window in _windows(at, self._calls[at].event, self._flank, genome)]
        by_sample = [_piles(windows, sample, self._most, genome) for sample in self._samples if windows]
        pileups: dict[int, list[Pileup]] = {at: [] for at in numbers}
        for window, *piles in zip(windows, *by_sample, strict=True):
            origin = int(genome.reference.offsets[window.contig])
            breaks = sorted({own.offset - origin for own in window.breaks})
            name = genome.reference.names[window.contig]
            pileups[window.event].append(Pileup(name, window.start - origin, window.end - origin, breaks, piles))
        return list(pileups.values())


def _windows(index: int, event: Event, flank: int, genome: Genome) -> Iterator[_Window]:
    groups: list[list[Breakend]] = []
    breaks = _breaks(event, genome)
    for end in sorted(breaks):
        if groups and groups[-1][0].contig == end.contig and end.position - groups[-1][0].position <= flank:
            groups[-1].append(end)
        else:
            groups.append([end])
    for group in groups:
        contig = group[0].contig
        origin, length = int(genome.reference.offsets[contig]), genome.length(contig)
        start, stop = max(group[0].position - flank, 0), min(group[-1].position + flank, length)
        yield _Window(index, contig, origin + start, origin + stop, [breaks[end] for end in group])


def _breaks(event: Event, genome: Genome) -> dict[Breakend, _Break]:
    if not event.sides:
        edges = [Breakend(event.contig, edge, LEFT) for edge in (event.start, event.end)]
        return {edge: _Break(genome.offset(edge), 0, 0, -1) for edge in edges}
    breaks = {}
    for junction in event.junctions:
        for end, far in ((junction.first, junction.second), (junction.second, junction.first)):
            if end is not None and end in event.breaks:
                partner = genome.offset(far) if far and junction.closed and not event.inserts else -1
                breaks[end] = _Break(genome.offset(end), end.side, junction.homology + _CLIP_SLACK, partner)
    return breaks


def _piles(windows: list[_Window], sample: Sample, most: int, genome: Genome) -> Iterator[Pile]:
    owners, rows = _odd_reads(windows, sample, genome)
    reads = Reads._make(column[rows] for column in sample.evidence.abnormal)
    breaks = np.full((len(windows), _BREAKS, len(_Break._fields)), (_NOWHERE, 0, 0, -1), np.int64)
    for own, window in zip(breaks, windows, strict=True):
        own[: len(window.breaks)] = window.breaks
    leaves, returns, paired = _support(reads, breaks[owners], sample.evidence.library.reach)
    split = (leaves >= 0) | (returns >= 0)
    groups = np.where(split, 0, np.where(paired, 1, 2))
    counts = np.bincount(3 * owners + groups, minlength=3 * len(windows)).reshape(-1, 3).tolist()
    marks = (
        ReadMark.SPLIT * split
        + ReadMark.PAIR * paired
        + ReadMark.REVERSE * reads.has(REVERSE)
        + ReadMark.AMBIGUOUS * (reads.mapq < sample.settings.min_mapq)
        + ReadMark.ODD_MATE * reads.discordant
        + ReadMark.NO_MATE * reads.has(MATE_UNMAPPED)
    )
    starts = reads.start - np.array([window.start for window in windows])[owners]
    columns = starts, reads.end - reads.start, reads.left_clip, reads.right_clip, reads.gap_at, marks
    table = np.stack(columns, axis=1).astype(np.int32)
    # The event's reads go first. A name's hash favours neither kind of them, and keeps mates together.
    order = np.lexsort((reads.name, groups == 2, owners))
    bounds = owners.searchsorted(np.arange(len(windows) + 1)).tolist()
    for window, count, (first, last) in zip(windows, counts, itertools.pairwise(bounds), strict=True):
        kept = order[first : min(last, first + most)]
        shown = kept[split[kept]]
        cuts = zip(rows[shown].tolist(), leaves[shown].tolist(), returns[shown].tolist(), strict=True)
        spelled = _spelled(window, list(cuts), sample, genome)
        yield Pile(count[0], count[1], count[2], _depth(window, sample, genome), table[np.sort(kept)], spelled)


def _odd_reads(windows: list[_Window], sample: Sample, genome: Genome) -> tuple[Int64s, Int64s]:
    """Pairs of a window and a row of the evidence. Reads that only match poorly are left out."""
    reads = sample.evidence.abnormal
    contigs, starts, ends = np.array([window[1:4] for window in windows]).T
    earliest = np.maximum(starts - 2 * sample.evidence.library.read_length, genome.reference.offsets[contigs])
    placed = reads.start.view(np.uint64)  # so that those without a place sort last
    firsts, lasts = (placed.searchsorted(edge.astype(np.uint64)) for edge in (earliest, ends))
    owners, rows = np.repeat(np.arange(len(windows)), lasts - firsts), ranges(firsts, lasts)
    flags, clips = reads.flag[rows], np.maximum(reads.left_clip[rows], reads.right_clip[rows])
    odd = (clips >= MIN_CLIP) | (reads.gap_at[rows] > 0) | reads.discordant[rows] | (flags & MATE_UNMAPPED != 0)
    odd &= (flags & UNMAPPED == 0) & (reads.end[rows] > starts[owners])
    return owners[odd], rows[odd]


def _support(reads: Reads, breaks: Int64s, reach: int) -> tuple[Int64s, Int64s, NDArray[np.bool_]]:
    """Where each read leaves the reference at a break and where it returns, or -1; and whether its pair spans one."""
    offset, side, slack, partner = breaks.T

    def at_break(places: Int64s, sides: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray((sides & (np.abs(places - offset) <= slack)).any(axis=0))

    gaps = reads.start + reads.gap_at
    leaves = np.where((reads.gap_at > 0) & at_break(gaps, side != 0), gaps, -1)
    leaves = np.where((reads.right_clip >= MIN_CLIP) & at_break(reads.end, side == LEFT), reads.end, leaves)
    returns = np.where((reads.left_clip >= MIN_CLIP) & at_break(reads.start, side == RIGHT), reads.start, -1)
    reverse = reads.has(REVERSE)
    ahead = np.where(reverse, reads.end - offset, offset - reads.start)
    facing = (side == np.where(reverse, RIGHT, LEFT)) & (ahead > 0) & (ahead <= reach)
    mate_fits = np.where(
        partner < 0,
        reads.discordant | reads.has(MATE_UNMAPPED),
        reads.discordant & (np.abs(reads.mate_start - partner) <= reach),
    )
    return leaves, returns, (facing & mate_fits).any(axis=0)


def _depth(window: _Window, sample: Sample, genome: Genome) -> float:
    origin, first_bin = int(genome.reference.offsets[window.contig]), sample.copy_number.model.bins.first[window.contig]
    first, last = (window.start - origin) // BIN, -((origin - window.end) // BIN)
    bases = min(last * BIN, genome.length(window.contig)) - first * BIN
    return round(float(sample.evidence.depth[first_bin + first : first_bin + last].sum()) / bases, 1)


def _spelled(window: _Window, cuts: list[tuple[int, int, int]], sample: Sample, genome: Genome) -> list[SpelledBreak]:
    """`cuts` has each split read's row, and where it leaves the reference or else returns to it."""
    bases, (sequences, offsets) = genome.reference.bases, sample.evidence.sequences
    centres: dict[int, list[str]] = {}
    for own in window.breaks:
        if all(abs(own.offset - centre) > _SAME_BREAK for centre in centres):
            centres[own.offset] = []
    for row, leaves, returns in cuts:
        cut = leaves if leaves >= 0 else returns
        centre = min(centres, key=lambda centre: abs(centre - cut))
        if abs(centre - cut) >= LETTER_FLANK or len(centres[centre]) == _MOST_SPELLED:
            continue
        sequence = sequences[offsets[row] : offsets[row + 1]].tobytes()
        if (at := _find_cut(sequence, bases, cut, LEFT if leaves >= 0 else RIGHT)) is not None:
            centres[centre].append(_around(sequence, at + centre - cut))
    origin = int(genome.reference.offsets[window.contig])
    reference = bases[window.start : window.end].tobytes()
    return [
        SpelledBreak(centre - origin, _around(reference, centre - window.start), reads)
        for centre, reads in centres.items()
        if reads
    ]


def _find_cut(sequence: bytes, bases: NDArray[np.uint8], cut: int, side: int) -> int | None:
    """The place in a read of the reference's offset `cut`. None if its bases past there were hard-clipped.

    The evidence keeps no CIGAR, so the read is laid against the reference by a k-mer that it holds once.
    """
    for step in (0, 1, 2):
        start = cut - (step + 1) * _ANCHOR if side == LEFT else cut + step * _ANCHOR
        anchor = bases[max(start, 0) : start + _ANCHOR].tobytes()
        if len(anchor) == _ANCHOR and 0 <= (found := sequence.find(anchor)) == sequence.rfind(anchor):
            at = found + cut - start
            return at if MIN_CLIP <= at <= len(sequence) - MIN_CLIP else None
    return None


def _around(sequence: bytes, at: int) -> str:
    padding = b" " * 2 * LETTER_FLANK
    return (padding + sequence + padding)[at + LETTER_FLANK : at + 3 * LETTER_FLANK].decode()
