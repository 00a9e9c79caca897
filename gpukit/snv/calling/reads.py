"""The usable reads of a batch of records, in the tables that the kernels take."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.jit import inline, jit
from gpukit.device.prefetch import prefetch
from gpukit.device.twin.language import dtype_of
from gpukit.formats.files.byte_loads import load_uint32
from gpukit.formats.files.raw_memory import copy_bytes
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Bytes, Int64s, offsets_of
from gpukit.genome.reference import Reference
from gpukit.reads.bam.header import Header, match_reference
from gpukit.reads.bam.record_layout import ALIGNED, HARD_CLIP, ON_READ, ON_REFERENCE, SOFT_CLIP, sequence_at
from gpukit.reads.bam.records import Column, Records
from gpukit.reads.batch.flags import NOT_COUNTED, PROPER_PAIR, REVERSE, SUPPLEMENTARY
from gpukit.snv.kernels.base_calls import write_calls
from gpukit.snv.kernels.model import NO_BASE, Read
from gpukit.snv.model.variants import LONGEST, OFFSET_SHIFT, Variants

CONTIG_GAP = 1024  # farther than anything looks beyond a read
_NOT_USED = NOT_COUNTED | SUPPLEMENTARY
_FRAGMENT_END = 2  # bases by which mates may disagree on it, since a base of an adapter can match
_AHEAD = 8  # records that are asked of the memory before they are needed
_READ = dtype_of(Read)

BASE_CODES = np.full(256, NO_BASE, np.uint8)
BASE_CODES[list(b"ACGT")] = range(4)
LETTERS = np.frombuffer(b"ACGTN", np.uint8)

Allocate = Callable[[int], Bytes]  # so many bytes


def new_bytes(size: int) -> Bytes:
    return np.empty(size, np.uint8)


class Axis:
    """The places of an alignment file: its contigs in its own order, with a gap before each."""

    def __init__(self, header: Header, reference: Reference) -> None:
        self.path, self.reference = header.path, reference
        self.contigs = match_reference(header, reference)
        self.lengths, self.offsets = header.contigs.lengths.astype(np.int64), reference.offsets[self.contigs]
        self.starts = offsets_of(self.lengths + CONTIG_GAP)[:-1] + CONTIG_GAP

    def contig_at(self, places: Any) -> Any:
        return np.maximum(self.starts.searchsorted(places, "right") - 1, 0)

    def contigs_with(self, places: Int64s) -> Int64s:
        """Those that have any of some sorted places."""
        if not len(places):
            return places
        first, last = self.contig_at(places[[0, -1]])
        return np.unique(self.contig_at(places)) if last > first + 1 else np.array([first, last])

    def codes(self, start: int, end: int) -> Bases:
        codes = np.full(end - start, NO_BASE, np.uint8)
        for contig in range(self.contig_at(start), self.contig_at(end) + 1):
            place = self.starts[contig]
            bases = self.reference.contig(self.contigs[contig])[max(start - place, 0) : max(end - place, 0)]
            _encode(bases, codes[max(place - start, 0) :])
        return codes

    def to_reference(self, keys: Int64s) -> Int64s:
        moved: Int64s = keys + (self.offsets - self.starts)[self.contig_at(keys >> OFFSET_SHIFT)] * (1 << OFFSET_SHIFT)
        return moved

    def from_reference(self, variants: Variants) -> Variants:
        """Those on the file's contigs, with keys on this axis."""
        moves = np.full(len(self.reference.names), np.iinfo(np.int64).min)
        moves[self.contigs] = self.starts - self.offsets
        move = moves[self.reference.locate(variants.offset)[0]]
        rows = np.flatnonzero(move != np.iinfo(np.int64).min)
        kept = variants.take(rows)
        return Variants(kept.keys + move[rows] * (1 << OFFSET_SHIFT), kept.inserted).distinct()


class Reads(NamedTuple):
    """Sorted by their starts."""

    table: NDArray[Any]  # of `Read`
    calls: NDArray[np.uint8]
    cigars: NDArray[np.int32]

    @classmethod
    def joined(cls, parts: Sequence[tuple["Reads", int, int]], allocate: Allocate = new_bytes) -> "Reads":
        """A copy of the rows [first, after) of each part."""
        borders = [(0, 0, 0)]
        for reads, first, after in parts:
            (row, call, cigar), head, tail = borders[-1], reads.table[first], reads.table[after - 1]
            call += int(tail["calls"] + tail["length"] - head["calls"])
            cigar += int(tail["cigar"] + tail["operations"] - head["cigar"])
            borders.append((row + after - first, call, cigar))
        rows, calls, cigars = borders.pop()
        whole = cls(allocate(rows * _READ.itemsize).view(_READ), allocate(calls), allocate(4 * cigars).view(np.int32))
        for (reads, first, after), border in zip(parts, borders, strict=True):
            _copy_reads(reads, first, after, whole, *border)
        return whole

    @property
    def words(self) -> Int64s:
        return self.table.view(np.int64).reshape(-1, self.table.itemsize // 8)


def usable_reads(records: Records, axis: Axis, allocate: Allocate = new_bytes) -> Reads:
    """Without duplicates, secondary alignments, and reads that fit elsewhere equally well.

    Supplementary ones go too: they are mostly chimeras, and pybwa wrote the wrong bases into some.
    """
    source = _Source._make(getattr(records, name) for name in _Source._fields)
    table, rows = allocate(len(records) * _READ.itemsize).view(_READ), np.empty(len(records), np.int64)
    count, calls, cigars = _select(source, axis.starts, axis.lengths, table, rows)
    reads, is_odd = Reads(table[:count], allocate(calls), np.empty(cigars, np.int32)), np.empty(count, np.uint8)
    if _unpack(source, rows, reads, is_odd):
        odd = np.flatnonzero(is_odd)
        for row in rows[odd[is_odd[odd] == _MALFORMED]]:
            place = f"{axis.reference.names[axis.contigs[records.contig[row]]]}:{records.start[row] + 1}"
            raise InputError(
                f"{axis.path}: the CIGAR of a read at {place} does not fit its bases. Map the reads again."
            )
        _spell(reads, odd, records, rows[odd], axis)
    return reads


def _spell(reads: Reads, rows: Int64s, records: Records, own: Int64s, axis: Axis) -> None:
    """The rare reads with `=` for the reference's base."""
    contig = records.contig[own]
    bases = records.spelled_sequences(own, axis.reference.bases, axis.offsets[contig], axis.lengths[contig])
    codes, starts = BASE_CODES[bases.values], reads.table["calls"][rows]
    at = np.arange(len(codes)) + np.repeat(starts - bases.offsets[:-1], np.diff(bases.offsets))
    reads.calls[at] = np.where((codes == NO_BASE) | (reads.calls[at] == 0), 0, reads.calls[at] & 252 | codes)


class _Source(NamedTuple):
    """As in `Records`."""

    data: Bytes
    offsets: Int64s
    contig: Column
    start: Column
    end: Column
    flag: Column
    mapq: Column
    mate_start: Column
    template_length: Column
    length: Column
    cigar_count: Column
    cigar_at: Int64s
    name_hash: Int64s


_HAS_SAME_BASES, _MALFORMED = 1, 2


@jit
def _encode(letters: Bases, codes: Bases) -> None:
    for at in range(len(letters)):
        codes[at] = BASE_CODES[letters[at]]


@jit
def _copy_reads(part: Reads, first: int, after: int, whole: Reads, row: int, call: int, cigar: int) -> None:
    """`row`, `call` and `cigar` say where the reads go in the three arrays of `whole`."""
    head, tail, table = part.table[first], part.table[after - 1], whole.table
    copy_bytes(
        whole.calls.ctypes.data + call, part.calls.ctypes.data + head.calls, tail.calls + tail.length - head.calls
    )
    for step in range(tail.cigar + tail.operations - head.cigar):
        whole.cigars[cigar + step] = part.cigars[head.cigar + step]
    for step in range(after - first):
        table[row + step] = part.table[first + step]
        table[row + step].calls += call - head.calls
        table[row + step].cigar += cigar - head.cigar


@jit
def _select(source: _Source, starts: Int64s, lengths: Int64s, table: Any, rows: Int64s) -> tuple[int, int, int]:
    """The numbers of reads, of calls and of operations."""
    used = calls = cigars = 0
    for row in range(len(rows)):
        contig, start, end = source.contig[row], source.start[row], source.end[row]
        if source.flag[row] & _NOT_USED or source.mapq[row] == 0 or source.length[row] <= 0:
            continue
        if contig < 0 or start < 0 or end <= start or end > lengths[contig] + LONGEST:
            continue
        read, rows[used] = table[used], row
        read.start, read.end, read.name = starts[contig] + start, starts[contig] + end, source.name_hash[row]
        read.calls, read.cigar = calls, cigars
        read.length, read.operations = source.length[row], source.cigar_count[row]
        read.flag, read.mapq = source.flag[row], source.mapq[row]
        used, calls, cigars = used + 1, calls + read.length, cigars + read.operations
    return used, calls, cigars


@inline
def _copy_cigar(read: Any, data: Bytes, stored: int, cigars: NDArray[np.int32]) -> bool:
    """And sets the read's clips. Whether the CIGAR fits the read."""
    on_read = on_reference = has_match = read.left_clip = read.right_clip = 0
    is_misplaced = False
    for operation in range(read.operations):
        code = load_uint32(data, stored + 4 * operation) & 0x7FFFFFFF
        cigars[read.cigar + operation] = code
        kind, size = code & 15, code >> 4
        # A soft clip stands only at an end.
        if kind != HARD_CLIP and (read.right_clip > 0 or (kind == SOFT_CLIP and on_read > 0 and not has_match)):
            is_misplaced = True
        if kind == SOFT_CLIP and has_match:
            read.right_clip = min(size, LONGEST)
        elif kind == SOFT_CLIP:
            read.left_clip = min(size, LONGEST)
        has_match |= ALIGNED >> kind & 1
        on_read += size * (ON_READ >> kind & 1)
        on_reference += size * (ON_REFERENCE >> kind & 1)
    return on_read == read.length and on_reference == read.end - read.start and not is_misplaced


@inline
def _trim_adapter(read: Any, calls: Bytes, source: _Source, own: int) -> None:
    """Bases that were clipped where the mate starts lie beyond the fragment. They become N."""
    if read.flag & REVERSE:
        if abs(source.start[own] - source.mate_start[own]) <= _FRAGMENT_END:
            for step in range(read.left_clip):
                calls[read.calls + step] = 0
            read.left_clip = 0
    elif abs(source.start[own] + source.template_length[own] - source.end[own]) <= _FRAGMENT_END:
        for step in range(read.length - read.right_clip, read.length):
            calls[read.calls + step] = 0
        read.right_clip = 0


@jit
def _unpack(source: _Source, rows: Int64s, reads: Reads, odd: Bytes) -> bool:
    """Whether any read is odd."""
    data, calls, has_odd = np.int64(source.data.ctypes.data), np.int64(reads.calls.ctypes.data), False
    for row in range(len(odd)):
        read, own, coming = reads.table[row], rows[row], data + source.offsets[rows[min(row + _AHEAD, len(odd) - 1)]]
        for line in range(0, 320, 64):
            prefetch(coming + line)
        fits = _copy_cigar(read, source.data, source.cigar_at[own], reads.cigars)
        has_same = write_calls(data + sequence_at(source.data, source.offsets[own]), read.length, calls + read.calls)
        if fits and read.flag & PROPER_PAIR and read.left_clip + read.right_clip:
            _trim_adapter(read, reads.calls, source, own)
        odd[row] = has_same * _HAS_SAME_BASES if fits else _MALFORMED
        has_odd |= odd[row] != 0
    return has_odd
