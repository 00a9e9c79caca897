"""Compiled walks over raw BAM records (SAM specification, section 4.2)."""

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.device.prefetch import prefetch
from gpukit.formats.files.byte_loads import load_int32, load_int64, load_uint8, load_uint16, load_uint32, store_int64
from gpukit.genome.ragged import Bytes

Offsets = NDArray[np.int64]

# Where a record's fields lie, from the first byte of its size.
CONTIG_AT, START_AT, NAME_LENGTH_AT, MAPQ_AT, CIGAR_COUNT_AT, FLAG_AT = 4, 8, 12, 13, 16, 18
LENGTH_AT, MATE_CONTIG_AT, MATE_START_AT, TEMPLATE_LENGTH_AT, NAME_AT = 20, 24, 28, 32, 36

# Sets of CIGAR operations, one bit for each of MIDNSHP=X.
ALIGNED, ON_REFERENCE, ON_READ = 0b110000001, 0b110001101, 0b110010011
INSERTION, DELETION, SOFT_CLIP, HARD_CLIP = 1, 2, 4, 5

SAME_BASE = ord("=")  # in a read, stands for the reference's base; `samtools calmd -e` writes it
BAM_LETTERS = np.frombuffer(b"=ACNGNNNTNNNNNNN", np.uint8)

_LETTER_PAIRS = BAM_LETTERS.repeat(16) | np.tile(BAM_LETTERS, 16).astype(np.int64) << 8
_AHEAD = 16  # records that are asked of the memory before they are needed
_MIX = -0x61C8864680B583EB  # 2^64 over the golden ratio
_CG, _NM = (int.from_bytes(tag, "little") for tag in (b"CG", b"NM"))
_ARRAY, _HEX, _TEXT = b"BHZ"
_SIZE_OF = np.zeros(256, np.int64)
_SIZE_OF[list(b"AcCsSiIfd")] = 1, 1, 1, 2, 2, 4, 4, 4, 8
_IS_INTEGER = np.isin(np.arange(256), list(b"cCsSiI"))


@jit
def find_records(data: Bytes, at: int, end: int, offsets: Offsets) -> int:
    """The number of whole records in `data[at:end]`, of which i starts at `offsets[i]`; -n if the nth is malformed."""
    count = 0
    while at + 4 <= end:
        size = load_int32(data, at) + 4
        if size <= NAME_AT:
            return -1 - count
        if at + size > end:
            break
        offsets[count] = at
        count += 1
        at += size
    offsets[count] = at
    return count


@inline
def sequence_at(data: Bytes, at: int) -> int:
    return at + NAME_AT + load_uint8(data, at + NAME_LENGTH_AT) + 4 * load_uint16(data, at + CIGAR_COUNT_AT)


@inline
def _tags_at(data: Bytes, at: int) -> int:
    return sequence_at(data, at) + (3 * load_uint32(data, at + LENGTH_AT) + 1) // 2


@inline
def _tag_end(data: Bytes, tag: int, end: int) -> int:
    """Past `end` if the tag is malformed."""
    kind = load_uint8(data, tag + 2)
    at = tag + 3
    if kind == _TEXT or kind == _HEX:  # noqa: SIM109
        while at < end and load_uint8(data, at):
            at += 1
        return at + 1
    if kind == _ARRAY and at + 5 <= end:
        return int(at + 5 + _SIZE_OF[load_uint8(data, at)] * load_uint32(data, at + 1))
    return int(at + _SIZE_OF[kind]) if _SIZE_OF[kind] else end + 1


@inline
def _find_tag(data: Bytes, at: int, name: int) -> tuple[int, int]:
    """Where the tag starts and ends; twice 0 if the record has none."""
    tag, end = _tags_at(data, at), at + 4 + load_int32(data, at)
    while tag + 3 < end:
        after = _tag_end(data, tag, end)
        if after <= end and load_uint16(data, tag) == name:
            return tag, after
        tag = after
    return 0, 0


@jit
def read_columns(
    data: Bytes, offsets: Offsets, contig_count: int, columns: NDArray[np.int32], wide: NDArray[np.int64]
) -> int:
    """Fill the columns of `Records`. Returns the first malformed record, or -1."""
    for row in range(len(offsets) - 1):
        at, coming = offsets[row], np.int64(data.ctypes.data) + offsets[min(row + _AHEAD, len(offsets) - 1)]
        prefetch(coming)
        prefetch(coming + 64)
        contig, mate_contig = load_int32(data, at + CONTIG_AT), load_int32(data, at + MATE_CONTIG_AT)
        start = load_int32(data, at + START_AT)
        name_length, length = load_uint8(data, at + NAME_LENGTH_AT), load_int32(data, at + LENGTH_AT)
        if _tags_at(data, at) > offsets[row + 1] or max(contig, mate_contig) >= contig_count:
            return row
        if name_length == 0 or min(contig, mate_contig, start) < -1:
            return row
        cigar, operations = at + NAME_AT + name_length, load_uint16(data, at + CIGAR_COUNT_AT)

        # The last word ends with the name, and overlaps what comes before it.
        name_hash = (load_int64(data, cigar - 8) >> 8 * max(8 - name_length, 0)) + name_length
        for word in range(at + NAME_AT, cigar - 8, 8):
            name_hash *= _MIX
            name_hash = (name_hash ^ (name_hash >> 29 & 0x7FFFFFFFF)) * _MIX ^ load_int64(data, word)
        name_hash *= _MIX

        if operations == 2 and load_uint32(data, cigar) == length << 4 | SOFT_CLIP:
            tag, after = _find_tag(data, at, _CG)  # holds a CIGAR of more than 65,535 operations
            if after - tag > 8:
                cigar, operations = tag + 8, (after - tag - 8) // 4
        end = start
        for operation in range(operations):
            code = load_uint32(data, cigar + 4 * operation)
            end += (code >> 4) * (ON_REFERENCE >> (code & 15) & 1)

        columns[0, row] = contig
        columns[1, row] = start
        columns[2, row] = min(end, 2**31 - 1)
        columns[3, row] = load_uint16(data, at + FLAG_AT)
        columns[4, row] = load_uint8(data, at + MAPQ_AT)
        columns[5, row] = mate_contig
        columns[6, row] = load_int32(data, at + MATE_START_AT)
        columns[7, row] = load_int32(data, at + TEMPLATE_LENGTH_AT)
        columns[8, row] = length
        columns[9, row] = operations
        wide[0, row] = cigar
        wide[1, row] = name_hash ^ (name_hash >> 32 & 0xFFFFFFFF)
    return -1


@jit
def read_letters(data: Bytes, records: Offsets, borders: Offsets, letters: Bytes) -> None:
    """The bases of the records that start at `records`, eight at a time."""
    for row in range(len(records)):
        at, to, length = sequence_at(data, records[row]), borders[row], borders[row + 1] - borders[row]
        for first in range(0, length - 7, 8):
            word = 0
            for pair in range(4):
                word |= _LETTER_PAIRS[load_uint8(data, at + (first >> 1) + pair)] << 16 * pair
            store_int64(letters, to + first, word)
        for base in range(length & ~7, length):
            letters[to + base] = _LETTER_PAIRS[load_uint8(data, at + (base >> 1))] >> 8 * (base & 1)


@jit
def spell_same_bases(
    data: Bytes,
    cigars: Offsets,
    counts: NDArray[np.int32],
    starts: Offsets,
    contig_ends: Offsets,
    reference: Bytes,
    bases: Bytes,
    borders: Offsets,
) -> None:
    """Replace each aligned SAME_BASE in `bases`. `starts` and `contig_ends` are offsets into `reference`."""
    for row in range(len(cigars)):
        at, place = borders[row], starts[row]
        for operation in range(counts[row] if place >= 0 else 0):
            code = load_uint32(data, cigars[row] + 4 * operation)
            kind, size = code & 15, code >> 4
            if ALIGNED >> kind & 1:
                for step in range(min(size, borders[row + 1] - at, contig_ends[row] - place)):
                    if bases[at + step] == SAME_BASE:
                        bases[at + step] = reference[place + step]
            at += size * (ON_READ >> kind & 1)
            place += size * (ON_REFERENCE >> kind & 1)


@jit
def first_unsorted(contigs: NDArray[np.int32], starts: NDArray[np.int32], contig: int, start: int) -> int:
    """The first row that belongs before its forerunner, or -1. Reads on no contig come last, in any order."""
    for row in range(len(contigs)):
        if contigs[row] >= 0 and (
            contigs[row] < contig or contig < 0 or (contigs[row] == contig and starts[row] < start)
        ):
            return row
        contig, start = contigs[row], starts[row]
    return -1


@jit
def read_details(
    data: Bytes,
    offsets: Offsets,
    starts: NDArray[np.int32],
    cigars: Offsets,
    counts: NDArray[np.int32],
    columns: NDArray[np.int32],
) -> None:
    """Fill the columns of `Details`, which hold zeros."""
    for row in range(len(starts)):
        position, side = np.int64(starts[row]), 0
        for operation in range(counts[row]):
            code = load_uint32(data, cigars[row] + 4 * operation)
            kind, size = code & 15, code >> 4
            if SOFT_CLIP <= kind <= HARD_CLIP:
                columns[2 * (kind - SOFT_CLIP) + side, row] += size
                continue
            side = 1
            if INSERTION <= kind <= DELETION and size > abs(columns[4, row]):
                columns[4, row] = size if kind == DELETION else -size
                columns[5, row] = position
            position += size * (ON_REFERENCE >> kind & 1)

        tag, after = _find_tag(data, offsets[row], _NM)
        columns[6, row] = -1
        if after and _IS_INTEGER[load_uint8(data, tag + 2)]:
            columns[6, row] = load_uint32(data, after - 4) >> 8 * (tag + 7 - after)


@jit
def find_text_tags(data: Bytes, records: Offsets, name: int, starts: Offsets, sizes: Offsets) -> None:
    for row in range(len(records)):
        tag, after = _find_tag(data, records[row], name)
        starts[row] = tag + 3
        sizes[row] = after - tag - 4 if after and load_uint8(data, tag + 2) == _TEXT else 0
