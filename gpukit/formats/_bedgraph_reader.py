"""Reading bedGraph. Its contigs are known only at its end, so the parsed rows wait in a temporary file."""

import codecs
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device._jit import inline, jit
from gpukit.formats._contigs import Contigs
from gpukit.formats._intervals import Intervals
from gpukit.formats._reference import MAX_CONTIG_LENGTH
from gpukit.formats._unaligned import load_uint8

_BLOCK_BYTES = 1 << 21
_LONGEST_NUMBER = 40
_ROW = np.dtype([("contig", "i4"), ("start", "i4"), ("end", "i4"), ("value", "f8")])
_COMMENTS = (b"#", b"track ", b"track\t", b"browser ", b"browser\t")
_TAB, _NEWLINE, _SPACE, _HASH, _ZERO = b"\t\n #0"

# The rows of a table of lines. A number that is not plain digits is -1.
_LINE_AT, _FIELDS, _NEW_NAME, _START, _END, _VALUE, _VALUE_AT, _VALUE_END = range(8)


class BedGraph(NamedTuple):
    contigs: Contigs  # in the order of their first rows, each as long as its last row reaches
    batches: Iterator[Intervals]
    integral: bool  # every value is a whole number within 32 bits


@contextlib.contextmanager
def read_bedgraph(file: IO[bytes], path: Path) -> Iterator[BedGraph]:
    with tempfile.TemporaryFile() as spool:
        parser, integral = _Parser(path), True
        for block in _whole_lines(file):
            rows = parser.parse(block)
            values = rows["value"]
            integral = integral and bool(((values == np.floor(values)) & (abs(values) < 2**31)).all())
            spool.write(rows.tobytes())
        if not parser.lengths:
            raise InputError(f"{path}: holds no bedGraph row (contig, start, end, value).")

        def batches() -> Iterator[Intervals]:
            spool.seek(0)
            while len(rows := np.frombuffer(spool.read(_ROW.itemsize << 16), _ROW)):
                contig, start, end = (rows[field].astype(np.int64) for field in ("contig", "start", "end"))
                yield Intervals(contig, start, end, rows["value"])

        yield BedGraph(Contigs(parser.lengths, parser.lengths.values()), batches(), integral)


def _whole_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Blocks whose lines all end in a newline."""
    rest = file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while block := file.read(_BLOCK_BYTES):
        block = rest + block
        cut = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
        rest = block[cut:]
        yield block[:cut].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    yield rest.rstrip(b"\r") + b"\n"


class _Parser:
    def __init__(self, path: Path) -> None:
        self.lengths: dict[str, int] = {}
        self._path, self._lines_before, self._name = path, 0, ""

    def parse(self, block: bytes) -> NDArray[np.void]:
        text = np.frombuffer(block + bytes(_LONGEST_NUMBER), np.uint8)
        table = np.empty((8, block.count(b"\n")), np.int64)
        _split_lines(text, table)

        def line(number: int) -> bytes:
            return block[table[_LINE_AT, number] : block.index(b"\n", table[_LINE_AT, number])].strip()

        def fault(number: int, cause: str) -> InputError:
            shown = line(number)[:60].decode(errors="replace")
            return InputError(f"{self._path}: line {self._lines_before + number + 1:,} ({shown!r}) {cause}")

        valid = (table[_FIELDS] == 4) & (table[_START] >= 0) & (table[_END] >= 0)
        numbers = np.flatnonzero(valid)
        for number in np.flatnonzero(~valid & (table[_FIELDS] > 0)).tolist():
            is_heading = not self.lengths and not valid[:number].any() and b"start" in line(number).lower()
            if not (line(number) + b" ").startswith(_COMMENTS) and not is_heading:
                raise fault(number, "is not a bedGraph row: contig, start, end and value, between tabs or spaces.")
        fields = table[:, numbers]
        rows = np.empty(len(numbers), _ROW)
        rows["start"], rows["end"], rows["value"] = fields[_START], fields[_END], fields[_VALUE]

        others = np.flatnonzero(fields[_VALUE] < 0)
        words = _words(text, fields[_VALUE_AT, others], fields[_VALUE_END, others])
        try:
            rows["value"][others] = words.astype(np.float64)
        except ValueError as error:
            row = next(row for row, word in zip(others, words, strict=True) if not _is_number(word))
            raise fault(numbers[row], "has a value that is not a number such as 12 or 0.5.") from error
        if (wrong := (fields[_START] > fields[_END]) | (fields[_END] > MAX_CONTIG_LENGTH)).any():
            raise fault(numbers[wrong.argmax()], f"ends before its start, or past {MAX_CONTIG_LENGTH:,}.")

        unsorted = "Sort the file with `sort -k1,1 -k2,2n`; rows must not overlap."
        firsts = np.flatnonzero(fields[_NEW_NAME])
        reached = np.roll(fields[_END], 1)
        counts = np.diff(firsts, append=len(numbers))
        indices = []
        for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
            name = line(numbers[first]).split()[0].decode(errors="replace")
            if name != self._name and name in self.lengths:
                raise fault(numbers[first], f"returns to a contig that has ended. {unsorted}")
            reached[first] = self.lengths.get(name, 0)
            self._name, self.lengths[name] = name, int(fields[_END, first + count - 1])
            indices.append(len(self.lengths) - 1)
        if (wrong := fields[_START] < reached).any():
            raise fault(numbers[wrong.argmax()], f"starts before the row above it ends. {unsorted}")
        rows["contig"] = np.repeat(indices, counts)
        self._lines_before += table.shape[1]
        return rows


def _words(text: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.bytes_]:
    width = min(int((ends - starts).max(initial=1)), _LONGEST_NUMBER)
    letters = np.lib.stride_tricks.sliding_window_view(text, width)[starts]
    letters[np.arange(width) >= (ends - starts)[:, None]] = 0
    letters[ends - starts > width, 0] = _HASH  # too long to be read, so let it fail
    return letters.view(f"S{width}").ravel()


def _is_number(word: bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


@inline
def _is_blank(letter: int) -> bool:
    return (letter == _SPACE) | (letter == _TAB)


@jit
def _split_lines(text: NDArray[np.uint8], table: NDArray[np.int64]) -> None:
    at, name_at, name_size = 0, 0, -1
    for line in range(table.shape[1]):
        table[_LINE_AT, line] = first = at
        fields = size = 0
        while load_uint8(text, at) != _NEWLINE:
            if _is_blank(load_uint8(text, at)):
                at += 1
                continue
            start, number = at, 0
            while load_uint8(text, at) != _NEWLINE and not _is_blank(load_uint8(text, at)):
                digit = load_uint8(text, at) - _ZERO
                number = 10 * number + digit if 0 <= digit <= 9 and 0 <= number < 10**14 else -1
                at += 1
            if fields == 0:
                first, size = start, at - start
            elif fields < 4:
                table[_NEW_NAME + fields, line] = number
                table[_VALUE_AT, line] = start
                table[_VALUE_END, line] = at
            fields += 1
        at += 1
        table[_FIELDS, line] = fields = 0 if load_uint8(text, first) == _HASH else fields
        if fields == 4 and table[_START, line] >= 0 and table[_END, line] >= 0:
            differs = size != name_size
            for step in range(0 if differs else size):
                differs |= load_uint8(text, first + step) != load_uint8(text, name_at + step)
            table[_NEW_NAME, line] = differs
            name_at, name_size = first, size
