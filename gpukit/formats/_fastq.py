"""FASTQ, checked and rewritten in one plain form: mates in turn under one name, bases in ACGTN, no comments."""

import codecs
import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device._jit import inline, jit
from gpukit.formats._input import open_input
from gpukit.formats._unaligned import load_uint8

GROUP_READS = 4096
_READ_BYTES = 1 << 23
_LONGEST_NAME = 254  # BAM's limit
_NEWLINE, _SPACE, _AT, _PLUS, _ONE, _TWO, _THREE = b"\n @+123"
_IS_SEPARATOR = np.isin(np.arange(256), list(b"/._:-"))

_BASE_OF = np.zeros(256, np.uint8)
_BASE_OF[list(b"ACGTUNRYSWKMBDHVX.")] = _BASE_OF[list(b"acgtunryswkmbdhvx.")] = list(b"ACGTT".ljust(18, b"N"))

_NAME_AT, _NAME_SIZE, _BASES_AT, _LENGTH, _QUALITIES_AT = range(5)
_FAULTS = (
    "",
    "does not start with '@'. FASTQ has four lines to a read",
    f"has a name that is empty, longer than {_LONGEST_NAME} characters or not ASCII. Rename the read",
    "has a letter that is no IUPAC nucleotide code. The reads must be DNA",
    "has no '+' line after its bases. FASTQ has four lines to a read",
    "has a different number of bases and qualities. The file is truncated or damaged; copy it again",
)


class Group(NamedTuple):
    text: NDArray[np.uint8]
    bases: int
    paired: bool


class _Reads(NamedTuple):
    text: NDArray[np.uint8]
    table: NDArray[np.int64]

    def name(self, row: int) -> str:
        return self.text[self.table[row, _NAME_AT] :][: self.table[row, _NAME_SIZE]].tobytes().decode()


def read_lane(first: Path, second: Path | None) -> Iterator[Group]:
    """Groups of `GROUP_READS` reads or pairs. One file that begins with two pairs is taken to hold mates in turn."""
    with contextlib.closing(_groups(first, GROUP_READS)) as ones:
        if second is None:
            yield from _alone(first, ones)
            return
        with contextlib.closing(_groups(second, GROUP_READS)) as twos:
            done = 0
            for one, two in zip(ones, twos, strict=False):
                yield _pair(one, two, done, first, second)
                done += len(one.table)


def _alone(path: Path, groups: Iterator[_Reads]) -> Iterator[Group]:
    done, interleaved = 0, False
    for text, table in groups:
        if done == 0 and len(table) >= 4:
            interleaved = _rewrite([_Reads(text, table[side:4:2].copy()) for side in (0, 1)])[1] < 0
        if interleaved:
            yield _pair(_Reads(text, table[::2].copy()), _Reads(text, table[1::2].copy()), done // 2, path, path)
        else:
            yield _rewrite([_Reads(text, table)])[0]
        done += len(table)


def _pair(one: _Reads, two: _Reads, done: int, first: Path, second: Path) -> Group:
    files = f"{first} and {second}" if first != second else f"{first} (mates in turn)"
    remedy = "Give the files of one run, and filter or trim mates together."
    count = min(len(one.table), len(two.table))
    group, row = _rewrite([_Reads(reads.text, reads.table[:count]) for reads in (one, two)])
    if row >= 0:
        raise InputError(
            f"{files}: the mates are out of step: record {done + row + 1:,} is named {one.name(row)!r} for the first "
            f"read and {two.name(row)!r} for the second. {remedy}"
        )
    if len(one.table) != len(two.table):
        longer = first if len(one.table) > count else second
        raise InputError(
            f"{files}: unequal numbers of reads: record {done + count + 1:,} of {longer} has no mate. {remedy}"
        )
    return group


def _rewrite(mates: list[_Reads]) -> tuple[Group, int]:
    """Also the first row whose mates' names disagree, or -1."""
    bases = sum(int(reads.table[:, _LENGTH].sum()) for reads in mates)
    text = np.empty(2 * bases + len(mates) * int((mates[0].table[:, _NAME_SIZE] + 6).sum()), np.uint8)
    size, row = _write_plain(*mates[0], *mates[-1], len(mates), text)
    return Group(text[:size], bases, len(mates) == 2), row


def _groups(path: Path, size: int) -> Generator[_Reads, None, None]:
    """All but the last group are full; the last may be empty."""
    with open_input(path) as file:
        text, done, ended = np.frombuffer(bytearray(file.read(3).removeprefix(codecs.BOM_UTF8)), np.uint8), 0, False
        while True:
            table = np.empty((size, 5), np.int64)
            count, after, fault = _find_reads(text, table)
            if fault:
                title = text[after:][:60].tobytes().splitlines()[0].decode(errors="replace")
                raise InputError(f"{path}: record {done + count + 1:,} ({title!r}) {_FAULTS[fault]}.")
            if count < size and not ended:
                data = file.read(max(_READ_BYTES, len(text)))
                ended = not data
                # A last line may lack its end, and a last read may have no qualities at all.
                text = np.concatenate([text, np.frombuffer(data or b"\n\n", np.uint8)])
                continue
            if count < size and after < len(text):
                raise InputError(
                    f"{path}: is truncated: record {done + count + 1:,} is not whole. Copy the file again."
                )
            yield _Reads(text, table[:count])
            if count < size:
                return
            text, done = text[after:], done + count


@inline
def _after_line(text: NDArray[np.uint8], at: int) -> int:
    """Past the end of the text if the line is not whole."""
    while at < len(text) and load_uint8(text, at) != _NEWLINE:
        at += 1
    return at + 1


@jit
def _find_reads(text: NDArray[np.uint8], table: NDArray[np.int64]) -> tuple[int, int, int]:
    """The number of whole and sound reads, where the next one starts, and what is wrong with that one."""
    at = 0
    for row in range(len(table)):
        while at < len(text) and 0 < load_uint8(text, at) <= _SPACE:
            at += 1
        if at < len(text) and load_uint8(text, at) != _AT:
            return row, at, 1
        bases = _after_line(text, at)
        plus = _after_line(text, bases)
        qualities = _after_line(text, plus)
        after = _after_line(text, qualities)
        if after > len(text):
            return row, at, 0
        name_end, length, count = at + 1, 0, 0
        while _SPACE < load_uint8(text, name_end) < 127:
            name_end += 1
        while _BASE_OF[load_uint8(text, bases + length)]:
            length += 1
        while _SPACE < load_uint8(text, qualities + count) < 127:
            count += 1
        fault = 0
        if not 0 < name_end - at - 1 <= _LONGEST_NAME or load_uint8(text, name_end) > _SPACE:
            fault = 2
        elif load_uint8(text, plus) != _PLUS:
            fault = 4
        elif not _is_blank(text, bases + length, plus):
            fault = 3
        elif count != length or not _is_blank(text, qualities + count, after):
            fault = 5
        if fault:
            return row, at, fault
        table[row, _NAME_AT] = at + 1
        table[row, _NAME_SIZE] = name_end - at - 1
        table[row, _BASES_AT] = bases
        table[row, _LENGTH] = length
        table[row, _QUALITIES_AT] = qualities
        at = after
    return len(table), at, 0


@inline
def _is_blank(text: NDArray[np.uint8], at: int, end: int) -> bool:
    while at < end and load_uint8(text, at) <= _SPACE:
        at += 1
    return at == end


@inline
def _copy(text: NDArray[np.uint8], start: int, size: int, target: NDArray[np.uint8], at: int) -> int:
    """Copies a line, and ends it."""
    for step in range(size):
        target[np.uint64(at + step)] = load_uint8(text, start + step)
    target[at + size] = _NEWLINE
    return at + size + 1


@jit
def _write_plain(
    ones: NDArray[np.uint8],
    one_table: NDArray[np.int64],
    twos: NDArray[np.uint8],
    two_table: NDArray[np.int64],
    mates: int,
    target: NDArray[np.uint8],
) -> tuple[int, int]:
    at = 0
    for row in range(len(one_table)):
        name, size, other = one_table[row, _NAME_AT], one_table[row, _NAME_SIZE], two_table[row, _NAME_AT]
        if size != two_table[row, _NAME_SIZE]:
            return at, row
        same = 0
        while same < size and load_uint8(ones, name + same) == load_uint8(twos, other + same):
            same += 1
        if same < size:  # only the mate's number may differ, as in r/1 and r/2
            numbered = load_uint8(ones, name + same) == _ONE and _TWO <= load_uint8(twos, other + same) <= _THREE
            if not (numbered and same == size - 1 and size > 2 and _IS_SEPARATOR[load_uint8(ones, name + same - 1)]):
                return at, row
            size -= 2
        for mate in range(mates):
            text, table = (twos, two_table) if mate else (ones, one_table)
            length = table[row, _LENGTH]
            bases = _copy(ones, name - 1, size + 1, target, at)
            at = _copy(text, table[row, _BASES_AT], length, target, bases)
            for step in range(length):
                target[np.uint64(bases + step)] = _BASE_OF[load_uint8(target, bases + step)]
            target[at] = _PLUS
            target[at + 1] = _NEWLINE
            at = _copy(text, table[row, _QUALITIES_AT], length, target, at + 2)
    return at, -1
