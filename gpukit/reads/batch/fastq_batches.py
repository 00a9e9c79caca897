"""A lane's FASTQ files as batches of reads.

Each file has threads that only inflate it, and on a large machine one that finds its records. One more copies each base
once, from the text to its place in the batch.
"""

import contextlib
import logging
from collections.abc import Callable, Generator, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.buffers import Buffers
from gpukit.device.jit import inline, jit
from gpukit.device.read_ahead import read_ahead
from gpukit.formats.files.byte_loads import load_uint8
from gpukit.formats.files.byte_runs import move_bytes, same_bytes
from gpukit.formats.files.input_blocks import input_blocks
from gpukit.formats.sequences.fastq import (
    BASES,
    LENGTH,
    LONGEST_NAME,
    NAME,
    NAME_SIZE,
    PHRED_ZERO,
    QUALITIES,
    FastqRecords,
    find_records,
)
from gpukit.reads.batch.read_batch import ReadBatch

_BLOCK_BYTES = 1 << 20, 1 << 23  # the smaller stays in the processor's cache; the larger seldom asks for the GIL
_AHEAD_BYTES = 1 << 25  # of each file's text
_MOST_INFLATERS = 8  # for each file; more would outrun the thread that parses
_LARGEST_BATCH = 1 << 30
_CACHED_BASES = 1 << 13  # are decoded at a time, before they leave the processor's cache
_FEWEST_BASES = 16  # a fragment counts as at least so many, so a batch of tiny reads is not the larger for it

_IUPAC = b"ACGTUNRYSWKMBDHVX."
_TO_ACGTN = np.zeros(256, np.uint8)
_TO_ACGTN[list(_IUPAC + _IUPAC.lower())] = list(b"ACGTT".ljust(len(_IUPAC), b"N") * 2)
_HIGHEST_QUALITY = ord("~") - PHRED_ZERO
_REMEDY = "Give the files of one run, and filter or trim mates together."
_TELLING_READS = 200  # at a file's start

log = logging.getLogger(__name__)


class _Fragments(NamedTuple):
    """As many first reads as second ones. Single reads are in both."""

    ones: FastqRecords
    twos: FastqRecords
    paired: bool
    interleaved: bool = False

    def after(self, count: int) -> "_Fragments":
        return self._replace(ones=self.ones.after(count), twos=self.twos.after(count))

    def refusal(self, read: int, cause: str) -> InputError:
        row, mate = divmod(read, 1 + self.paired)
        records = (self.twos if mate else self.ones).after(row)
        if self.interleaved:
            records = records._replace(before=2 * records.before + mate)
        return records.refusal(0, cause)


def read_batches(
    first: Path,
    second: Path | None,
    batch_bases: int,
    threads: int,
    progress: Callable[[int], None] | None = None,
    *,
    paired: bool | None = None,
    longest: int | None = None,
) -> Generator[ReadBatch, None, None]:
    """Batches of up to `batch_bases`, in the files' order. Each has at least one fragment.

    One file that begins with two pairs is taken to hold mates in turn. `progress` is given the files' bytes as they are
    read. Give `paired` for a file that `fastq_text` wrote: nothing is then guessed, and names stay as they are.
    A read of more than `longest` bases is refused.
    """
    as_written, paths = paired is not None, [first, second] if second else [first]
    block_bytes = min(max(batch_bases // 8, _BLOCK_BYTES[0]), _BLOCK_BYTES[1])
    if not all(path.is_file() for path in paths):
        block_bytes = _BLOCK_BYTES[0]  # one program may be writing both pipes, so neither must wait long for the other
    # Small batches go to the CPU, which needs the threads for mapping.
    inflaters = min(max(threads * 3 // 8, 1), _MOST_INFLATERS if block_bytes > _BLOCK_BYTES[0] else 2)
    with contextlib.ExitStack() as stack:
        files = []
        for path in paths:
            blocks = read_ahead(input_blocks(path, block_bytes, inflaters, progress), _AHEAD_BYTES // block_bytes)
            records = find_records(stack.enter_context(blocks), path, as_written=as_written)
            records = _short_reads(records, longest) if longest else records
            files.append(stack.enter_context(read_ahead(records, 2)) if inflaters > 2 else records)
        fragments = _from_two_files(files[0], files[1], first, second) if second else _from_one_file(files[0], paired)
        batches = _batches(fragments, min(batch_bases, _LARGEST_BATCH), as_written)
        yield from stack.enter_context(read_ahead(batches, 2)) if threads > 1 else batches


def _short_reads(file: Iterator[FastqRecords], longest: int) -> Generator[FastqRecords, None, None]:
    for records in file:
        if (lengths := records.rows[:, LENGTH]).max() > longest:
            row = int(np.argmax(lengths > longest))
            cause = (
                f"{lengths[row]:,} bases; the limit is {longest:,}. Give long reads in a file of their own, not a pipe"
            )
            raise records.refusal(row, cause)
        yield records


def _from_two_files(
    ones: Iterator[FastqRecords], twos: Iterator[FastqRecords], first: Path, second: Path
) -> Iterator[_Fragments]:
    one, two = next(ones, None), next(twos, None)
    if one and two and _is_copy(one, two):
        raise InputError(f"{second}: has the same reads as {first}. Give the mates' own file, or leave the second out.")
    while one and two:
        count = min(len(one.rows), len(two.rows))
        yield _Fragments(one._replace(rows=one.rows[:count]), two._replace(rows=two.rows[:count]), paired=True)
        one = one.after(count) if count < len(one.rows) else next(ones, None)
        two = two.after(count) if count < len(two.rows) else next(twos, None)
    if longer := one or two:
        raise _unequal(f"{first} and {second}", longer.before, longer.path)


def _is_copy(one: FastqRecords, two: FastqRecords) -> bool:
    """True mates are equal only where both are dark or empty, and then they are like the other such reads."""
    rows = range(min(len(one.rows), len(two.rows), _TELLING_READS))
    firsts, seconds = ([records.field(row, BASES, LENGTH) for row in rows] for records in (one, two))
    return firsts == seconds and len(set(firsts)) > _TELLING_READS // 2


def _from_one_file(file: Iterator[FastqRecords], paired: bool | None) -> Iterator[_Fragments]:
    if not (head := next(file, None)):
        return
    if paired is None:
        paired = _begins_with_pairs(head)
        if not paired and _is_mostly_pairs(head):
            log.warning(
                "warning: %s: it has mates in turn, but some of its first reads have none, so all are taken as single "
                "reads. Remove the reads without a mate, as `seqtk dropse` does.",
                head.path,
            )
    for records in chain([head], file):
        if not paired:
            yield _Fragments(records, records, paired=False)
            continue
        pairs, odd = divmod(len(records.rows), 2)
        mates = (records.rows[mate : 2 * pairs : 2].copy() for mate in (0, 1))
        ones, twos = (records._replace(rows=rows, before=records.before // 2) for rows in mates)
        yield _Fragments(ones, twos, paired=True, interleaved=True)
        if odd:
            raise _unequal(f"{records.path} (mates in turn)", records.before + 2 * pairs, records.path)


def _begins_with_pairs(head: FastqRecords) -> bool:
    if len(head.rows) < 4 or head.field(0, NAME, NAME_SIZE) == head.field(2, NAME, NAME_SIZE):
        return False
    return all(_shared_name(head.text, head.rows, row, head.text, head.rows, row + 1) for row in (0, 2))


def _is_mostly_pairs(head: FastqRecords) -> bool:
    rows = range(min(len(head.rows), _TELLING_READS) - 1)
    has_next = [_shared_name(head.text, head.rows, row, head.text, head.rows, row + 1) > 0 for row in rows]
    pairs = sum(this and not following for this, following in pairwise(has_next))  # a run of one name counts once
    return pairs > max(len(rows) // 4, 1)


def _unequal(files: str, before: int, longer: Path) -> InputError:
    return InputError(f"{files}: unequal numbers of reads: record {before + 1:,} of {longer} has no mate. {_REMEDY}")


def _out_of_step(fragments: _Fragments) -> InputError:
    ones, twos = fragments.ones, fragments.twos
    files = f"{ones.path} (mates in turn)" if fragments.interleaved else f"{ones.path} and {twos.path}"
    one, two = (records.field(0, NAME, NAME_SIZE).decode() for records in (ones, twos))
    return InputError(
        f"{files}: the mates are out of step: record {ones.before + 1:,} is named {one!r} for the first read and "
        f"{two!r} for the second. {_REMEDY}"
    )


def _batches(source: Iterator[_Fragments], batch_bases: int, as_written: bool) -> Generator[ReadBatch, None, None]:
    memory, room, filled = Buffers(), None, 0
    for fragments in source:
        while len(fragments.ones.rows):
            ones, twos = fragments.ones, fragments.twos
            if not room:
                least = max(ones.rows[0, LENGTH], 1) + fragments.paired * max(twos.rows[0, LENGTH], 1)
                room = _room(memory, max(batch_bases, int(least)), fragments.paired)
            count, in_step, bad_read = _append(ones.text, ones.rows, twos.text, twos.rows, as_written, *room, filled)
            if bad_read >= 0:
                raise fragments.refusal(bad_read, _cause(room, filled * (1 + room.paired) + bad_read))
            fragments, filled = fragments.after(count), filled + count
            if not in_step:
                raise _out_of_step(fragments)
            if len(fragments.ones.rows):
                yield room.part(0, filled)
                room, filled = None, 0
    if room:
        yield room.part(0, filled)


def _room(memory: Buffers, bases: int, paired: bool) -> ReadBatch:
    """A batch yet to be filled. What stays unused is never touched, and so takes no memory."""
    fragments = bases // _FEWEST_BASES + 1
    name_offsets, offsets = np.empty(fragments + 1, np.int64), np.empty(fragments * (1 + paired) + 1, np.int64)
    name_offsets[0] = offsets[0] = 0
    letters = memory.empty(3 * bases + LONGEST_NAME)
    return ReadBatch(letters[2 * bases :], name_offsets, letters[:bases], letters[bases : 2 * bases], offsets, paired)


def _cause(batch: ReadBatch, read: int) -> str:
    if batch.bases[batch.offsets[read] : batch.offsets[read + 1]].all():
        return "a quality that is no letter from '!' to '~'. Copy or write the file again"
    return "a letter that is no IUPAC code. Give DNA reads"


@jit
def _append(
    text: NDArray[np.uint8],
    rows: NDArray[np.int32],
    mate_text: NDArray[np.uint8],
    mate_rows: NDArray[np.int32],
    as_written: bool,
    names: NDArray[np.uint8],
    name_offsets: NDArray[np.int64],
    bases: NDArray[np.uint8],
    qualities: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    paired: bool,
    filled: int,
) -> tuple[int, bool, int]:
    """Copy the fragments that fit behind the first `filled` of a batch.

    Returns their number, whether the next one's mates are in step, and the first of their reads that is faulty, or -1.
    """
    first = read = filled * (1 + paired)
    count, in_step, decoded, fault = 0, True, offsets[first], -1
    for row in range(min(len(rows), len(name_offsets) - 1 - filled)):
        name, name_size, name_at = rows[row, NAME], rows[row, NAME_SIZE], name_offsets[filled + row]
        shared = _shared_name(text, rows, row, mate_text, mate_rows, row) if paired else name_size
        if not shared:
            in_step = False
            break
        if shared == name_size and not as_written and _ends_in_mate_number(text, name, name_size):
            shared -= len("/1")
        size = max(rows[row, LENGTH], 1) + (max(mate_rows[row, LENGTH], 1) if paired else 0)
        if offsets[read] + size > len(bases) or name_at + shared > len(names):
            break
        move_bytes(text, name, names, name_at, shared)
        name_offsets[filled + row + 1] = name_at + shared
        offsets[read + 1] = _copy_read(text, rows, row, bases, qualities, offsets[read])
        if paired:
            offsets[read + 2] = _copy_read(mate_text, mate_rows, row, bases, qualities, offsets[read + 1])
        count, read = count + 1, read + 1 + paired
        if offsets[read] - decoded >= _CACHED_BASES:
            fault, decoded = _decode(bases, qualities, decoded, offsets[read]), offsets[read]
            if fault >= 0:
                break

    if fault < 0:
        fault = _decode(bases, qualities, decoded, offsets[read])
    if fault < 0:
        return count, in_step, -1
    while offsets[read] > fault:
        read -= 1
    return count, in_step, read - first


@jit
def _shared_name(
    text: NDArray[np.uint8],
    rows: NDArray[np.int32],
    row: int,
    mate_text: NDArray[np.uint8],
    mate_rows: NDArray[np.int32],
    mate_row: int,
) -> int:
    """The size of the name that mates share, or 0 if they are none.

    Mates' names are equal, or end as r/1 and r/2 or r_R1 and r_R2 do. A third read may lie between: r/1 and r/3.
    """
    name, mate_name, size = rows[row, NAME], mate_rows[mate_row, NAME], int(rows[row, NAME_SIZE])
    if size != mate_rows[mate_row, NAME_SIZE] or not same_bytes(text, name, mate_text, mate_name, size - 1):
        return 0
    last, mate_last = load_uint8(text, name + size - 1), load_uint8(mate_text, mate_name + size - 1)
    if last == mate_last:
        return size
    if last != ord("1") or not ord("2") <= mate_last <= ord("3") or size < len("r/1"):
        return 0
    size -= len("/R1") if load_uint8(text, name + size - 2) == ord("R") else len("/1")
    return size if load_uint8(text, name + size) in (ord("/"), ord("."), ord("_"), ord(":"), ord("-")) else 0


@inline
def _ends_in_mate_number(text: NDArray[np.uint8], name: int, size: int) -> bool:
    end = name + size
    return size > 2 and load_uint8(text, end - 2) == ord("/") and ord("1") <= load_uint8(text, end - 1) <= ord("2")


@inline
def _copy_read(
    text: NDArray[np.uint8],
    rows: NDArray[np.int32],
    row: int,
    bases: NDArray[np.uint8],
    qualities: NDArray[np.uint8],
    at: int,
) -> int:
    """Returns the read's end. One without bases becomes one N, on which no mapper stumbles."""
    bases[at], qualities[at] = ord("N"), PHRED_ZERO
    length = int(rows[row, LENGTH])
    move_bytes(text, rows[row, BASES], bases, at, length)
    move_bytes(text, rows[row, QUALITIES], qualities, at, length)
    return at + max(length, 1)


@inline
def _decode(bases: NDArray[np.uint8], qualities: NDArray[np.uint8], start: int, end: int) -> int:
    """Returns the place of the first faulty letter, or -1."""
    fault = start + min(_decode_bases(bases[start:end]), _decode_qualities(qualities[start:end]))
    return fault if fault < end else -1


@inline
def _decode_bases(bases: NDArray[np.uint8]) -> int:
    """To ACGTN, in place. Returns the place of the first letter that is no base, which becomes 0, or else the end."""
    plain = True
    for at in range(len(bases)):  # has no branch, and so runs on vectors
        base = bases[at]
        plain &= (base == ord("A")) | (base == ord("C")) | (base == ord("G")) | (base == ord("T")) | (base == ord("N"))
    for at in range(0 if plain else len(bases)):
        bases[at] = _TO_ACGTN[bases[at]]
        if not bases[at]:
            return at
    return len(bases)


@inline
def _decode_qualities(qualities: NDArray[np.uint8]) -> int:
    """To Phred values, in place. Returns the place of the first letter that is no quality, or else the end."""
    plain = True
    for at in range(len(qualities)):
        qualities[at] -= PHRED_ZERO
        plain &= qualities[at] <= _HIGHEST_QUALITY
    for at in range(0 if plain else len(qualities)):
        if qualities[at] > _HIGHEST_QUALITY:
            return at
    return len(qualities)
