"""Both alleles of each junction, and those of a sample's reads that could tell them apart."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.clock import timed
from gpukit.device.threads import map_threads, slices_of, thread_count
from gpukit.genome.bases import UNKNOWN, reverse_complement
from gpukit.genome.kmers import MISMATCH, KmerSearch, as_matches
from gpukit.genome.ragged import Int64s, Ragged, ranges, unique_columns
from gpukit.genome.slices import take_many
from gpukit.reads.bam.records import Records
from gpukit.reads.batch.flags import FIRST, REVERSE, SUPPLEMENTARY, UNMAPPED
from gpukit.sv.discovery.clip_sites import local_depth
from gpukit.sv.discovery.direct_repeats import LengthModel, LengthVote
from gpukit.sv.evidence.library import is_counted, opens_fragment
from gpukit.sv.evidence.reads import ByName, Reads, is_anchor, read_rows
from gpukit.sv.evidence.revisit import revisit
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import LEFT, RIGHT, Genome, Junction
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS

VARIANT, FIRST_END, SECOND_END, INSERTED, PAST_FIRST, PAST_SECOND = range(TARGETS := 6)
_PROBE_KMER = 20
_NAME_CLASSES = 1 << 20
_UNMAPPED_AT_ONCE = 250_000  # reads


class Realignments(NamedTuple):
    """Columns: a read to be realigned for a junction."""

    junction: Int64s
    read: Int64s
    name: Int64s
    place: Int64s  # a hash of where the read and its mate lie, which duplicates share
    mapped_score: Int64s  # about what the read scores where the mapper put it
    end: Int64s  # 0 or 1: the end that the read was mapped across, or that its mate points at; otherwise -1
    reverse: NDArray[np.bool_]


@dataclass(frozen=True)
class Alleles:
    VERSION: ClassVar[int] = 2

    keys: list[str]
    targets: Ragged  # TARGETS for each junction
    reads: Ragged
    crossing: Realignments  # reads that may cross a break
    mates: Realignments  # reads that may lie past one
    # For each junction:
    tandem: NDArray[np.bool_]
    share: NDArray[np.float64]  # of the reads that are tried
    spanning: Int64s  # concordant fragments over either end
    by_length: list[LengthVote]  # of a junction between repeats
    opposite: Int64s  # reads past the first end that point back at it, and whose mates are elsewhere


class _Breaks(NamedTuple):
    """Columns: the sure ends of the junctions, by `low`. The break may lie anywhere from `low` to `high`."""

    low: Int64s
    high: Int64s
    side: Int64s
    junction: Int64s
    end: Int64s
    longest: int  # from a `low` to its `high`

    def touched(self, starts: Int64s, ends: Int64s) -> tuple[Int64s, Int64s]:
        """Pairs of an interval and a break whose `low` or `high` lies in it."""
        firsts, lasts = self.low.searchsorted(starts - self.longest), self.low.searchsorted(ends, "right")
        rows, breaks = np.repeat(np.arange(len(starts)), lasts - firsts), ranges(firsts, lasts)
        low, high, starts, ends = self.low[breaks], self.high[breaks], starts[rows], ends[rows]
        touches = (low >= starts) | ((high >= starts) & (high <= ends))
        return rows[touches], breaks[touches]

    def spanned(self, breaks: Int64s, starts: Int64s, ends: Int64s, margin: int) -> NDArray[np.bool_]:
        return (starts <= self.low[breaks] - margin) & (ends >= self.high[breaks] + margin)


def cut_alleles(
    path: Path,
    evidence: SampleEvidence,
    genome: Genome,
    junctions: list[Junction],
    settings: Settings,
    shards: int,
    threads: int | None,
) -> list[Callable[[], Alleles]]:
    """For each shard, a function that makes it. Any thread may call that."""
    with timed("cutting out the alleles"):
        collector = _Collector(evidence, genome, junctions, settings)
        targets, probes = collector.targets(), collector.probes()
    with timed("collecting the reads at the junctions"), ThreadPoolExecutor(min(thread_count(threads), 2)) as pool:
        unmapped = pool.submit(collector.unmapped, *probes, threads)
        elsewhere = pool.submit(collector.from_evidence, unmapped)
        if thread_count(threads) == 1:
            elsewhere.result()
        with timed("reading the alignments again"):
            mapped, mapped_reads, spanning, sizes = collector.from_file(path, threads)
        by_length = collector.length_votes(sizes[0], sizes[1])
        odd, mates, opposite = elsewhere.result()
    edges = np.linspace(0, len(junctions), shards + 1).astype(int).tolist()

    def cut(part: slice) -> Alleles:
        realignments, reads, count = [], [], 0
        for whole, sequences in ((mapped, mapped_reads), (odd, evidence.sequences), (mates, evidence.sequences)):
            rows = (whole.junction >= part.start) & (whole.junction < part.stop)
            own = Realignments._make(column[rows] for column in whole)
            used, read = np.unique(own.read, return_inverse=True)
            reads.append(take_many(sequences, used))
            unknown = np.diff(np.flatnonzero(reads[-1].values == UNKNOWN).searchsorted(reads[-1].offsets))
            score = own.mapped_score - (1 + MISMATCH) * unknown[read]
            realignments.append(own._replace(junction=own.junction - part.start, read=read + count, mapped_score=score))
            count += len(used)
        return Alleles(
            keys=[junction.key for junction in junctions[part]],
            targets=Ragged.of(targets[TARGETS * part.start : TARGETS * part.stop]),
            reads=Ragged.joined(reads),
            crossing=_joined(realignments[:2]),
            mates=realignments[2],
            tandem=np.array([junction.tandem for junction in junctions[part]], np.bool_),
            share=collector.share[part],
            spanning=spanning[part],
            by_length=by_length[part],
            opposite=opposite[part],
        )

    return [functools.partial(cut, part) for part in map(slice, edges[:-1], edges[1:])]


class _Collector:
    def __init__(self, evidence: SampleEvidence, genome: Genome, junctions: list[Junction], settings: Settings) -> None:
        self._evidence, self._genome, self._junctions, self._settings = evidence, genome, junctions, settings
        self._views = [junction.views() for junction in junctions]
        ends = [(index, end, view) for index, views in enumerate(self._views) for end, view in enumerate(views)]
        table = [(index, end, *view.first, view.uncertainty, view.homology) for index, end, view in ends]
        owner, end, contig, position, side, uncertainty, homology = np.array(table, np.int64).reshape(-1, 7).T
        room = np.where(side == LEFT, genome.reference.lengths[contig] - position, position)
        first = genome.reference.offsets[contig] + position
        moved = first + side * np.minimum(uncertainty // 2, room)
        columns = np.stack([*np.sort([moved, moved + side * homology], axis=0), side, owner, end])
        order = np.lexsort(columns[::-1])
        self._breaks = _Breaks._make([*columns[:, order].copy(), int(homology.max(initial=0))])
        self._at_origin = (np.isin(contig, list(genome.circular)) & (room <= LIMITS.shortest_tail))[order]
        edges = np.sort([first, first + side * homology], axis=0)
        starts = np.flatnonzero(end == 0)
        # Both copies of a junction's direct repeat, and a margin.
        self._repeats = np.where(
            [junction.between_repeats for junction in junctions],
            [
                np.minimum.reduceat(edges[0], starts) - LIMITS.fragment_margin,
                np.maximum.reduceat(edges[1], starts) + LIMITS.fragment_margin,
            ],
            -1,
        )
        depth = np.full(len(junctions), np.inf)
        np.minimum.at(depth, self._breaks.junction, local_depth(evidence, genome, self._breaks.low))
        enough = max(LIMITS.enough_depth, 50 / max(settings.min_allele_fraction, 1e-4))
        self.share = enough / np.maximum(depth, enough)

    def targets(self) -> list[bytes]:
        genome, library = self._genome, self._evidence.library
        flank, longest, targets = library.read_length + LIMITS.allele_margin, library.longest, []
        for junction, views in zip(self._junctions, self._views, strict=True):
            own, onward = [b""] * TARGETS, flank + min(junction.homology, flank)
            if not junction.uncertainty:
                inserted, before, beyond = junction.inserted, genome.kept(junction.first, flank), b""
                if junction.second is not None:
                    kept = genome.kept(junction.second, onward)
                    own[SECOND_END], beyond = kept + genome.lost(junction.second, flank), reverse_complement(kept)
                if len(inserted) > 2 * flank:  # no read reaches its middle from a break
                    inserted = inserted[:flank] + b"N" * _PROBE_KMER + (inserted[-flank:] if beyond else b"")
                own[VARIANT] = before + inserted + beyond
                own[FIRST_END] = before + genome.lost(junction.first, onward)
                # A few untemplated bases do not tell this junction from another at its break: a read must pass them.
                are_few = beyond and 0 < len(inserted) <= LIMITS.few_inserted
                own[INSERTED] = inserted + beyond + b"N" + before + inserted if are_few else inserted
            for index, view in enumerate(views if library.paired else ()):
                own[PAST_FIRST + index] = genome.across(view, longest)[:longest]
            targets += own
        return targets

    def probes(self) -> tuple[Ragged, Int64s]:
        """The bases of all the k-mers that cross each junction, and whose they are."""
        genome, probes, owners = self._genome, [], []
        for index, views in enumerate(self._views):
            for view in () if views[0].uncertainty else views:
                middle = view.first.moved(view.homology // 2)
                past = genome.across(view, view.homology // 2 + _PROBE_KMER)[view.homology // 2 :]
                probes.append(genome.kept(middle, _PROBE_KMER - 2) + past[: _PROBE_KMER - 2])
                owners.append(index)
        return Ragged.of(probes), np.array(owners, np.int64)

    def from_file(self, path: Path, threads: int | None) -> tuple[Realignments, Ragged, Int64s, Int64s]:
        """The reads that were mapped to a break, and what the fragments over each tell."""
        reference, spanning = self._genome.reference, np.zeros(2 * len(self._junctions), np.int64)
        realignments, sequences, sizes, count = [], [], [np.empty((2, 0), np.int64)], 0

        def select(records: Records, spans: Int64s) -> tuple[Realignments, Ragged, Int64s, Int64s]:
            return *self._reads_at_breaks(records, spans), *self._fragments_over_breaks(records, spans)

        # The reads at the breaks, and the first reads of the fragments over them or over a pair of repeats.
        margin, repeats = LIMITS.allele_margin + 1, self._repeats[0, self._repeats[0] >= 0]
        starts = np.append(self._breaks.low, repeats) - self._evidence.library.longest - margin
        ends = np.append(self._breaks.high, repeats) + margin
        for found, bases, covered, over_repeats in revisit(
            path, self._evidence, reference, starts, ends, select, threads
        ):
            realignments.append(found._replace(read=found.read + count))
            sequences.append(bases)
            sizes.append(over_repeats)
            count += bases.size
            np.add.at(spanning, 2 * self._breaks.junction[covered] + self._breaks.end[covered], 1)
        return _joined(realignments), Ragged.joined(sequences), spanning.reshape(-1, 2), np.hstack(sizes)

    def _reads_at_breaks(self, records: Records, spans: Int64s) -> tuple[Realignments, Ragged]:
        breaks, counted = self._breaks, np.flatnonzero(is_counted(records))
        offsets = spans[records.contig[counted], 0]
        rows, at = breaks.touched(
            offsets + records.start[counted] - LIMITS.allele_margin,
            offsets + records.end[counted] + LIMITS.allele_margin,
        )
        tried = self._is_tried(records.name_hash[counted[rows]], breaks.junction[at])
        used, rows = np.unique(counted[rows[tried]], return_inverse=True)
        details = records.details()
        reads, bases = read_rows(records, details, used, self._evidence.library, self._genome.reference.bases, spans)
        at = at[tried]
        # A read from the other side of a target-site duplication starts a little before the break.
        least = min(LIMITS.target_site, self._evidence.library.read_length // 4) - LIMITS.allele_margin
        left, right = (
            np.where(clip[used[rows]] > 0, LIMITS.target_site + LIMITS.allele_margin, least * (breaks.side[at] == side))
            for clip, side in ((details.left_clip, LEFT), (details.right_clip, RIGHT))
        )
        across = breaks.spanned(at, reads.start[rows] + left, reads.end[rows] - right, LIMITS.allele_margin)
        across |= self._at_origin[at]  # no alignment runs across one, so the realignment alone decides
        return _realignments(reads, rows, breaks.junction[at], np.where(across, breaks.end[at], -1)), bases

    def _fragments_over_breaks(self, records: Records, spans: Int64s) -> tuple[Int64s, Int64s]:
        """The breaks that concordant fragments cover; and the junction and size of any over direct repeats."""
        breaks, library = self._breaks, self._evidence.library
        opens = np.flatnonzero(opens_fragment(records) & library.paired)
        starts, sizes = spans[records.contig[opens], 0] + records.start[opens], records.template_length[opens]
        rows, at = breaks.touched(starts, starts + sizes)
        starts, sizes, junctions = starts[rows], sizes[rows], breaks.junction[at]
        covers = breaks.spanned(at, starts, starts + sizes, LIMITS.fragment_margin) & (sizes <= library.longest)
        low, high = self._repeats[:, junctions]
        over = (breaks.end[at] == 0) & (starts <= low) & (starts + sizes >= high)
        over &= starts >= low - library.longest  # a longer one fits neither allele
        over &= records.mapq[opens[rows]] >= self._settings.min_mapq  # within an array a read's place is a guess
        return at[covers], np.stack([junctions[over], sizes[over]])

    def length_votes(self, junctions: Int64s, sizes: Int64s) -> list[LengthVote]:
        votes, order = [LengthVote(0, 0, 0)] * len(self._junctions), np.lexsort((sizes, junctions))
        if len(sizes):
            model = LengthModel(self._evidence.fragment_counts[: self._evidence.library.longest])
            indices, firsts = np.unique(junctions[order], return_index=True)
            for index, own in zip(indices.tolist(), np.split(sizes[order], firsts[1:]), strict=True):
                low, high = self._repeats[:, index].tolist()
                votes[index] = model.vote(own, high - low, self._junctions[index].gap or 0)
        return votes

    @timed("finding the reads that lie elsewhere")
    def from_evidence(self, unmapped: Future[tuple[Int64s, Int64s]]) -> tuple[Realignments, Realignments, Int64s]:
        """Reads that may cross a break though they were mapped elsewhere or not at all, and the mates of anchors."""
        reads, breaks, library = self._evidence.abnormal, self._breaks, self._evidence.library
        by_name = ByName(reads)

        anchors = np.flatnonzero(is_anchor(reads, self._settings.min_mapq // 2))
        reverse = reads.has(REVERSE)[anchors]
        outer = np.where(reverse, reads.end[anchors] - library.longest, reads.start[anchors])
        rows, at = breaks.touched(outer, outer + library.longest)
        facing = (breaks.side[at] == LEFT) != reverse[rows]
        opposite = np.bincount(breaks.junction[at[~facing & (breaks.end[at] == 0)]], minlength=len(self._junctions))
        rows, at = anchors[rows[facing]], at[facing]
        tried = self._is_tried(reads.name[rows], breaks.junction[at])
        rows, at = rows[tried], at[tried]
        owner, partners = by_name.find(reads.name[rows])
        is_mate = (reads.flag[partners] ^ reads.flag[rows[owner]]) & FIRST != 0
        at = at[owner[is_mate]]
        mates = _realignments(reads, partners[is_mate], breaks.junction[at], breaks.end[at])

        parts = np.flatnonzero(reads.has(SUPPLEMENTARY))
        rows, at = breaks.touched(reads.start[parts] - LIMITS.allele_margin, reads.end[parts] + LIMITS.allele_margin)
        owner, wholes = by_name.find(reads.name[parts[rows]])
        found = [(mates.read, mates.junction), (wholes, breaks.junction[at[owner]]), unmapped.result()]
        rows, junctions = unique_columns(np.concatenate([np.stack(pair) for pair in found], axis=1))
        tried = self._is_tried(reads.name[rows], junctions)
        return _realignments(reads, rows[tried], junctions[tried], np.full(tried.sum(), -1)), mates, opposite

    def unmapped(self, probes: Ragged, owners: Int64s, threads: int | None) -> tuple[Int64s, Int64s]:
        """Pairs of an unmapped read and a junction, where the read holds a k-mer that crosses the junction."""
        rows = np.flatnonzero(self._evidence.abnormal.has(UNMAPPED))
        if not len(rows):
            return rows, rows
        indexed = KmerSearch(probes.both_strands(), _PROBE_KMER)

        def search(batch: slice) -> Int64s:
            sequences = take_many(self._evidence.sequences, rows[batch])
            found = as_matches(indexed.match_rows(sequences, 10_000), probes.size)
            return np.stack([rows[batch][found.target], owners[found.query]])

        width = min(thread_count(threads), 4)  # each counts its own hits of all the probes' k-mers
        pairs = map_threads(search, slices_of(len(rows), _UNMAPPED_AT_ONCE), width)
        reads, junctions = np.hstack(list(pairs))
        return reads, junctions

    def _is_tried(self, names: Int64s, junctions: Int64s) -> NDArray[np.bool_]:
        tried: NDArray[np.bool_] = (names >> 8) % _NAME_CLASSES < self.share[junctions] * _NAME_CLASSES
        return tried


def _realignments(reads: Reads, rows: Int64s, junctions: Int64s, ends: Int64s) -> Realignments:
    score = reads.end[rows] - reads.start[rows] - (1 + MISMATCH) * reads.edits[rows]
    score[reads.edits[rows] < 0] = 0  # the file does not say
    name, reverse = reads.name[rows], reads.flag[rows] & REVERSE != 0
    # Reads of different fragments are all clipped at the break, so the other end counts.
    outer = np.where(reads.left_clip[rows] > reads.right_clip[rows], reads.end[rows], reads.start[rows])
    place = np.where(outer < 0, name, (reads.mate_start[rows] << 24) + 2 * outer + reverse)
    return Realignments(junctions, rows, name, place, score, ends, reverse)


def _joined(parts: list[Realignments]) -> Realignments:
    none = (*np.empty((6, 0), np.int64), np.empty(0, np.bool_))
    return Realignments._make(map(np.concatenate, zip(none, *parts, strict=True)))
