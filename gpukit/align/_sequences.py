"""Many sequences in one array."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._errors import InputError
from gpukit.align._alphabet import LETTERS, NOT_A_LETTER, NUCLEOTIDES, TO_CODE, letter_set
from gpukit.align._encode import encode, gather
from gpukit.align._engine import batches
from gpukit.align._scoring import Scoring
from gpukit.device._threads import map_threads
from gpukit.formats._fasta import FastaRecord, read_fasta

Item = TypeVar("Item")

READ_BYTES, _RECORD_BYTES = 1 << 27, 200
_ENCODE_BYTES = 1 << 21
_SAMPLE = 100_000


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is `codes[offsets[i] : offsets[i + 1]]`."""

    codes: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    letters: int  # the codes that occur, as bits
    source: str  # for messages: a file, or the name of an argument
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.codes.flags.writeable = False  # like a memory-mapped database, so that one compiled signature serves both

    @classmethod
    def from_ascii(
        cls,
        letters: NDArray[np.uint8] | bytes,
        offsets: ArrayLike,
        source: str = "sequences",
        names: Sequence[str] | None = None,
        threads: int | None = 1,
    ) -> "Sequences":
        """From letters that lie end to end. Only here may a sequence be empty: its local score is 0."""
        text, bounds = np.frombuffer(letters, np.uint8), np.ascontiguousarray(offsets, np.int64)
        return cls._encoded(lambda span: text[bounds[span.start] : bounds[span.stop]], bounds, source, names, threads)

    @classmethod
    def of(cls, sequences: Any, source: str, threads: int | None = 1) -> "Sequences":
        """From what users pass: `str`, `bytes`, or Biopython's `Seq` or `SeqRecord`, in any iterable."""
        if isinstance(sequences, Sequences):
            return sequences
        if isinstance(sequences, str | bytes) or hasattr(sequences, "upper") or not isinstance(sequences, Iterable):
            raise InputError(f"{source} must be a list of sequences. Put a single one in brackets.")
        items = sequences if isinstance(sequences, list) else list(sequences)
        names = [item.id for item in items] if items and all(hasattr(item, "id") for item in items) else None
        if (kinds := set(map(type, items))) not in ({str}, {bytes}):
            items = [_as_bytes(item, source, index) for index, item in enumerate(items)]
        join = "".join if kinds == {str} else b"".join
        return cls._encoded(lambda span: join(items[span]), offsets_of(items), source, names, threads)._without_empty()

    @classmethod
    def from_records(cls, records: Sequence[FastaRecord], path: Path, threads: int | None = 1) -> "Sequences":
        items, names = [record.sequence for record in records], [record.name for record in records]
        self = cls._encoded(lambda span: b"".join(items[span]), offsets_of(items), str(path), names, threads)
        return self._without_empty()

    @classmethod
    def _encoded(
        cls,
        text_of: Callable[[slice], Any],
        offsets: NDArray[np.int64],
        source: str,
        names: Sequence[str] | None,
        threads: int | None,
    ) -> "Sequences":
        """`text_of` joins some of the sequences. Joining few at a time keeps their text in the processor's cache."""
        codes, spans = np.empty(offsets[-1], np.uint8), batches(np.diff(offsets), _ENCODE_BYTES)
        parts = ((_as_array(text_of(span)), TO_CODE, codes[offsets[span.start] : offsets[span.stop]]) for span in spans)
        seen = map_threads(lambda part: encode(*part), parts, threads if spans[1:] else 1)
        present = functools.reduce(operator.or_, seen, 0)
        self = cls(codes, offsets, present, source, names)
        if present >> NOT_A_LETTER:
            index, place = self._locate(int(np.argmax(codes == NOT_A_LETTER)))
            rest = text_of(slice(index, index + 1))[place : place + 4]
            found = (rest if isinstance(rest, str) else bytes(rest).decode(errors="replace"))[0]
            raise InputError(
                f"{self.describe(index)}: letter {place + 1} is {found!r}. "
                "Sequences may hold only letters and '*', and no gaps."
            )
        return self

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.uint8]:
        return self.codes[self.offsets[index] : self.offsets[index + 1]]

    @functools.cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def describe(self, index: int) -> str:
        return f"{self.source}[{index}]" if self.names is None else f"{self.source}: record {self.names[index]!r}"

    def part(self, span: slice) -> "Sequences":
        """Neighbouring sequences, without a copy of their letters and without names."""
        offsets = self.offsets[span.start : span.stop + 1]
        return Sequences(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0], self.letters, self.source)

    def take(self, indices: NDArray[Any]) -> "Sequences":
        """A copy of these sequences, in this order, without names."""
        offsets = np.append(0, np.cumsum(self.lengths[indices]))
        return Sequences(gather(self.codes, self.offsets[indices], offsets), offsets, self.letters, self.source)

    def reversed(self) -> "Sequences":
        """Each sequence backwards, and the last one first."""
        return Sequences(self.codes[::-1].copy(), len(self.codes) - self.offsets[::-1], self.letters, self.source)

    def looks_nucleotide(self) -> bool:
        """Only IUPAC's nucleotide codes, and mostly A, C, G, T, U and N."""
        sample = self.codes[:: len(self.codes) // _SAMPLE + 1]
        plain = np.count_nonzero(sample <= LETTERS.index("N"))
        return not self.letters & ~letter_set(NUCLEOTIDES) and bool(2 * plain > len(sample))

    def check(self, scoring: Scoring) -> None:
        if not isinstance(scoring, Scoring):
            raise InputError(f"scoring must be a Scoring, such as Scoring('BLOSUM62'), not {scoring!r}.")
        if scoring.nucleotide and self.letters & ~letter_set(NUCLEOTIDES):
            index, place = self._locate(int(np.argmax(self.codes >= len(NUCLEOTIDES))))
            raise InputError(
                f"{self.describe(index)}: letter {place + 1} is {LETTERS[self[index][place]]!r}, which is no "
                f"nucleotide, but the scoring ({scoring._name}) is for nucleotides. "
                "Give proteins a protein matrix, such as BLOSUM62."
            )

    def _locate(self, at: int) -> tuple[int, int]:
        index = int(np.searchsorted(self.offsets, at, "right")) - 1
        return index, at - int(self.offsets[index])

    def _without_empty(self) -> "Sequences":
        if not self.lengths.all():
            raise InputError(f"{self.describe(int(self.lengths.argmin()))} is empty. Remove it.")
        return self


def read_sequences(path: Path, threads: int | None) -> tuple[Sequences, list[str]]:
    """A whole FASTA file, and its titles."""
    codes, lengths, titles, letters = bytearray(), [np.zeros(1, np.int64)], list[str](), 0
    for records in in_batches(read_fasta(path), lambda record: len(record.sequence)):
        batch = Sequences.from_records(records, path, threads)
        codes += batch.codes.data
        lengths.append(batch.lengths)
        titles += [record.title for record in records]
        letters |= batch.letters
    names = [title.split(maxsplit=1)[0] for title in titles]
    return Sequences(
        np.frombuffer(codes, np.uint8), np.concatenate(lengths).cumsum(), letters, str(path), names
    ), titles


def in_batches(items: Iterable[Item], letters: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch, size = list[Item](), 0
    for item in items:
        batch.append(item)
        size += letters(item) + _RECORD_BYTES
        if size >= READ_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_array(text: Any) -> NDArray[np.uint8]:
    array = np.frombuffer(text.encode("ascii", "replace") if isinstance(text, str) else text, np.uint8)
    array.flags.writeable = False  # one signature to compile
    return array


def offsets_of(items: Sequence[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(items) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    return offsets


def _as_bytes(item: Any, source: str, index: int) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray) or hasattr(item, "__bytes__"):
        return bytes(item)
    if hasattr(item, "seq"):
        return bytes(item.seq)
    raise InputError(f"{source}[{index}] is of type {type(item).__name__}, but must be str, bytes, Seq or SeqRecord.")
