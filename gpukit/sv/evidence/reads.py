"""The reads that may tell of a junction: clipped, gapped, poorly matching, discordant or unmapped."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.genome.bases import TO_COMPLEMENT, UNKNOWN, Bases
from gpukit.genome.ragged import Int64s, Ragged, ranges
from gpukit.reads.bam.records import Details, Records
from gpukit.reads.batch.flags import (
    DUPLICATE,
    MATE_REVERSE,
    MATE_UNMAPPED,
    PAIRED,
    QC_FAIL,
    REVERSE,
    SECONDARY,
    SUPPLEMENTARY,
    UNMAPPED,
)
from gpukit.reads.mapping.habits import LOWEST_QUALITY, Habit
from gpukit.sv.evidence.library import Library

MIN_CLIP = 6
MIN_GAP = 10
MIN_EDITS = 3
_POOR_QUALITY = 15  # a tail of which a third is below this has lost its phase
_DARK_RUN = 12  # two-colour machines read no light as G
_SHORTEST_ALIGNMENT = 20
POOR_TAIL, DARK_TAIL = 1 << 16, 1 << 17  # bits of `Reads.flag`, above those of SAM
_CONTIG_MARGIN = 10  # a read that is clipped this near the end of a contig has only run off it
_UNUSABLE = SECONDARY | QC_FAIL | DUPLICATE
COLUMN_TYPES = (*[np.int64] * 4, *[np.int32] * 6, np.bool_, np.int64)  # of `Reads`

# TruSeq, Nextera, small RNA, MGI (both reads), and the dark cycles of two-colour machines.
_ADAPTERS = (b"AGATCGGAAGAG", b"CTGTCTCTTATA", b"TGGAATTCTCGG", b"AAGTCGGAGGCC", b"AAGTCGGATCGT", b"GGGGGGGGGGGG")
_ADAPTER_TABLE = np.array([[list(adapter), list(adapter.translate(TO_COMPLEMENT))] for adapter in _ADAPTERS], np.uint8)

Int32s = NDArray[np.int32]


class Reads(NamedTuple):
    """Columns. Places are offsets into the whole reference, or -1."""

    name: Int64s  # a hash, shared by mates
    start: Int64s
    end: Int64s
    mate_start: Int64s
    flag: Int32s
    mapq: Int32s
    left_clip: Int32s  # not counting adapters and bases of poor quality
    right_clip: Int32s
    gap_at: Int32s  # where the longest gap starts, from `start`; 0 if there is none of MIN_GAP
    edits: Int32s
    discordant: NDArray[np.bool_]
    length: Int64s

    def has(self, flags: int) -> NDArray[np.bool_]:
        has: NDArray[np.bool_] = self.flag & flags != 0
        return has


class ByName:
    """The rows that hold whole reads, found by name."""

    def __init__(self, reads: Reads) -> None:
        # Numbers sort ten times as fast as their order is found, so each row takes the place of its name's low bits.
        self._names, self._row_mask = reads.name, (1 << len(reads.name).bit_length()) - 1
        whole = np.flatnonzero(~reads.has(SUPPLEMENTARY))
        self._keys = reads.name[whole] & ~self._row_mask | whole
        self._keys.sort()

    def find(self, names: Int64s) -> tuple[Int64s, Int64s]:
        """Pairs of an index into `names` and a row."""
        order, (firsts, lasts) = np.argsort(names), np.empty((2, len(names)), np.int64)  # in order, they hit the cache
        firsts[order] = self._keys.searchsorted(names[order] & ~self._row_mask)
        lasts[order] = self._keys.searchsorted(names[order] | self._row_mask, "right")
        owners, rows = np.repeat(np.arange(len(names)), lasts - firsts), self._keys[ranges(firsts, lasts)]
        rows &= self._row_mask
        same = self._names[rows] == names[owners]
        return owners[same], rows[same]


def is_anchor(reads: Reads, min_mapq: int) -> NDArray[np.bool_]:
    """Reads that are well placed, though their mates are not where they should be."""
    anchors: NDArray[np.bool_] = (reads.discordant | reads.has(MATE_UNMAPPED)) & (reads.mapq >= max(min_mapq, 1))
    return anchors & ~reads.has(SUPPLEMENTARY)


def is_usable(records: Records) -> NDArray[np.bool_]:
    usable: NDArray[np.bool_] = records.flag & _UNUSABLE == 0
    return usable


@inline
def is_discordant(columns: Int32s, row: int, longest: int, read_length: int) -> bool:
    """`columns` are those of `Records`, and the rest is the `Library`'s: without a `longest`, pairs cannot be used."""
    flag = columns[3, row]
    if not longest or flag & (PAIRED | UNMAPPED | MATE_UNMAPPED | SUPPLEMENTARY) != PAIRED:
        return False
    ahead = columns[1, row] - columns[6, row] if flag & REVERSE else columns[6, row] - columns[1, row]
    odd = columns[0, row] != columns[5, row] or (flag & REVERSE != 0) == (flag & MATE_REVERSE != 0)
    return bool(odd or abs(columns[7, row]) > longest or ahead <= -read_length)


def select_evidence(
    records: Records, library: Library, reference: Bases, spans: Int64s, circles: NDArray[np.bool_]
) -> tuple[Reads, Bases]:
    """`spans` holds the offset and the length of each of the header's contigs, and last (-1, 0) for no contig.

    `circles` says which of them have no ends for a read to run off.
    """
    details, rows, is_odd = records.details(), np.empty(len(records), np.int64), np.empty(len(records), bool)
    rows = rows[: _select(records.columns, details, library.longest, library.read_length, rows, is_odd)]
    reads, sequences = read_rows(records, details, rows, library, reference, spans, circles)
    count, size = _keep_telling(reads, is_odd, *sequences)
    return Reads._make(column[:count] for column in reads), sequences.values[:size]


def read_rows(
    records: Records,
    details: Details,
    rows: Int64s,
    library: Library,
    reference: Bases,
    spans: Int64s,
    circles: NDArray[np.bool_] | None = None,
) -> tuple[Reads, Ragged]:
    """The given records, with adapters and bases of poor quality turned to N."""
    sequences = records.spelled_sequences(rows, reference, *spans[records.contig[rows]].T)
    qualities = records.qualities(rows).values
    if Habit.FALSE_QUALITIES in library.habits:
        qualities[:] = 255  # as BAM has absent ones
    reads = Reads._make(np.empty(len(rows), kind) for kind in COLUMN_TYPES)
    contigs = spans, np.zeros(len(spans), bool) if circles is None else circles
    pairs = library.longest, library.read_length
    _describe(records.columns, records.name_hash, details, rows, *contigs, *pairs, *sequences, qualities, reads)
    return reads, sequences


@jit
def _select(
    columns: Int32s, details: Details, longest: int, read_length: int, rows: Int64s, is_odd: NDArray[np.bool_]
) -> int:
    """Lists the rows that are clipped or odd in another way, and returns their number."""
    count = 0
    for row in range(len(rows)):
        flag = columns[3, row]
        clip = max(details.left_clip[row] + details.left_hard[row], details.right_clip[row] + details.right_hard[row])
        odd = abs(details.gap[row]) >= MIN_GAP or details.edit_distance[row] >= MIN_EDITS
        odd = odd or flag & (UNMAPPED | MATE_UNMAPPED) != 0 or is_discordant(columns, row, longest, read_length)
        rows[count], is_odd[count] = row, odd
        count += not flag & _UNUSABLE and (odd or clip >= MIN_CLIP)
    return count


@jit
def _keep_telling(reads: Reads, is_odd: NDArray[np.bool_], bases: Bases, offsets: Int64s) -> tuple[int, int]:
    """Drops the reads that were clipped only by an adapter. Returns the numbers of reads and of bases that are left."""
    count = size = 0
    for row in range(len(reads.name)):
        is_clipped = max(reads.left_clip[row], reads.right_clip[row]) >= MIN_CLIP
        if is_odd[row] or is_clipped or reads.flag[row] & (POOR_TAIL | DARK_TAIL):
            for base in range(np.uint64(reads.length[row])):
                bases[np.uint64(size) + base] = bases[np.uint64(offsets[row]) + base]
            size += reads.length[row]
            for wide in (reads.name, reads.start, reads.end, reads.mate_start, reads.length):
                wide[count] = wide[row]
            for narrow in (reads.flag, reads.mapq, reads.left_clip, reads.right_clip, reads.gap_at, reads.edits):
                narrow[count] = narrow[row]
            reads.discordant[count] = reads.discordant[row]
            count += 1
    return count, size


@jit
def _describe(
    columns: Int32s,
    names: Int64s,
    details: Details,
    rows: Int64s,
    spans: Int64s,
    circles: NDArray[np.bool_],
    longest: int,
    read_length: int,
    bases: Bases,
    offsets: Int64s,
    qualities: Bases,
    reads: Reads,
) -> None:
    for at in range(len(rows)):
        row = rows[at]
        contig, start, end, flag = columns[0, row], columns[1, row], columns[2, row], columns[3, row]
        offset, contig_length, mate_offset = spans[contig, 0], spans[contig, 1], spans[columns[5, row], 0]
        mapped, reverse, size = flag & UNMAPPED == 0, flag & REVERSE != 0, abs(columns[7, row])
        # A read that is no shorter than its fragment runs on into the adapter, whatever that is. Mates that pass each
        # other by more lie on either side of the junction of a duplication.
        facing = flag & (PAIRED | MATE_UNMAPPED | SUPPLEMENTARY) == PAIRED and reverse != (flag & MATE_REVERSE != 0)
        through = mapped and facing and offset == mate_offset
        through = through and max(end - start - _SHORTEST_ALIGNMENT, 1) <= size <= end - start + 3
        clips = details.left_clip[row], details.right_clip[row]
        left, right, tails, mapped = _mask(
            bases, qualities, offsets[at], offsets[at + 1], clips, mapped, reverse, through
        )
        if flag & SUPPLEMENTARY:
            left, right = left + details.left_hard[row], right + details.right_hard[row]
        reads.name[at], reads.flag[at], reads.mapq[at] = names[row], flag | tails, columns[4, row] * mapped
        reads.start[at] = -1 if offset < 0 else offset + start
        reads.end[at] = -1 if offset < 0 else offset + min(end, contig_length)
        reads.mate_start[at] = -1 if mate_offset < 0 else mate_offset + columns[6, row]
        reads.left_clip[at] = left * (start > _CONTIG_MARGIN or circles[contig])
        reads.right_clip[at] = right * (end < contig_length - _CONTIG_MARGIN or circles[contig])
        reads.gap_at[at] = (details.gap_start[row] - start) * (abs(details.gap[row]) >= MIN_GAP)
        reads.edits[at], reads.length[at] = details.edit_distance[row], offsets[at + 1] - offsets[at]
        reads.discordant[at] = is_discordant(columns, row, longest, read_length)


@inline
def _adapter_start(bases: Bases, first: int, step: int, length: int, earliest: int, adapters: Bases) -> int:
    """The first cycle from `earliest` on at which an adapter starts, or `length`. Cycle c is first + step * c."""
    for cycle in range(max(earliest, 0), length - MIN_CLIP + 1):
        compared = min(adapters.shape[2], length - cycle)
        for adapter in range(len(adapters)):
            wrong = 0
            for index in range(compared):
                wrong += bases[first + step * (cycle + index)] != adapters[adapter, int(step < 0), index]
                if wrong > 1:
                    break
            # An adapter starts where the alignment ends; elsewhere only a whole, exact match counts.
            if wrong <= compared // 10 if cycle < earliest + 10 else wrong == 0 and compared == adapters.shape[2]:
                return cycle
    return length


@inline
def _dark_start(bases: Bases, first: int, step: int, length: int) -> int:
    """The cycle from which a read is all G but for one base in eight or so, or `length`."""
    dark = ord("G") if step > 0 else ord("C")
    start, score, best = length, 0, _DARK_RUN - 1
    for cycle in range(length - 1, -1, -1):
        score += 1 if bases[first + step * cycle] == dark else -6
        if score > best:
            start, best = cycle, score
        elif score < -_DARK_RUN:
            break
    return start


@inline
def _is_poor(qualities: Bases, first: int, step: int, start: int, end: int) -> bool:
    """Whether the cycles [start, end) are of poor quality, and twice as often as those before them."""
    before = within = 0
    for cycle in range(end):
        poor = qualities[first + step * cycle] < _POOR_QUALITY
        before, within = before + (poor and cycle < start), within + (poor and cycle >= start)
    return 3 * within > end - start and within * start > 2 * before * (end - start)


@inline
def _mask(
    bases: Bases,
    qualities: Bases,
    low: int,
    high: int,
    clips: tuple[int, int],
    mapped: bool,
    reverse: bool,
    through: bool,
) -> tuple[int, int, int, bool]:
    """Of the read `bases[low:high]`. Returns the clipped bases that are left on each side, and the flags of bad tails.

    Last comes whether it is still mapped, which it is not if it was placed by its poly-G tail alone.
    """
    length, tail, tails = high - low, clips[0] if reverse else clips[1], 0
    first, step = (high - 1, -1) if reverse else (low, 1)
    good = length
    if through:
        good = length - tail
    elif tail or not mapped:
        good = _adapter_start(bases, first, step, length, length - tail - 6 if mapped else -10, _ADAPTER_TABLE)
    dark = _dark_start(bases, first, step, length)
    if dark < length and dark <= good + _DARK_RUN // 2:
        tails, good = DARK_TAIL, min(good, dark)
        mapped = mapped and dark - clips[int(reverse)] >= _SHORTEST_ALIGNMENT
    aligned = length - tail
    poor = good - aligned >= MIN_CLIP and _is_poor(qualities, first, step, aligned, good)
    for base in range(np.uint64(low), np.uint64(high)):  # unsigned and without a branch, it runs on vectors
        bases[base] = UNKNOWN if qualities[base] < LOWEST_QUALITY else bases[base]
    for cycle in range(max(min(aligned if poor else good, good), 0), length):
        if cycle >= good or qualities[first + step * cycle] < _POOR_QUALITY:
            bases[first + step * cycle] = UNKNOWN
    left = right = 0
    for at in range(low, min(low + clips[0], high)):
        left += bases[at] != UNKNOWN
    for at in range(max(high - clips[1], low), high):
        right += bases[at] != UNKNOWN
    if poor:
        left, right = (0, right) if reverse else (left, 0)
    return left, right, tails | POOR_TAIL * poor, mapped
