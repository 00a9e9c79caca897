"""Many sequences in one array."""

import ctypes
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._errors import InputError
from gpukit.align._alphabet import LETTERS, NOT_A_LETTER, NUCLEOTIDES, TO_CODE, letter_set
from gpukit.align._encode import Addresses, encode, gather, locate
from gpukit.align._scoring import Scoring
from gpukit.device._threads import map_threads
from gpukit.formats._fasta import FastaRecord, read_fasta

Item = TypeVar("Item")

READ_BYTES, _RECORD_BYTES = 1 << 27, 200
_ENCODE_BYTES = 1 << 22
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
        if len(bounds) < 1 or bounds[0] or bounds[-1] > len(text) or (np.diff(bounds) < 0).any():
            raise ValueError("offsets must rise from 0 and stay within the letters")
        return cls._encoded(text.ctypes.data + bounds[:-1], bounds, source, names, threads)

    @classmethod
    def of(cls, sequences: Any, source: str, threads: int | None = 1) -> "Sequences":
        """From what users pass: `str`, `bytes`, or Biopython's `Seq` or `SeqRecord`, in any iterable."""
        if isinstance(sequences, Sequences):
            return sequences
        if isinstance(sequences, str | bytes) or hasattr(sequences, "upper") or not isinstance(sequences, Iterable):
            raise InputError(f"{source} must be a list of sequences. Put a single one in brackets.")
        items = tuple(sequences)
        names = [item.id for item in items] if items and all(hasattr(item, "id") for item in items) else None
        return cls._from_items(items, source, names, threads)

    @classmethod
    def from_records(cls, records: Sequence[FastaRecord], path: Path, threads: int | None = 1) -> "Sequences":
        names = [record.name for record in records]
        return cls._from_items(tuple(record.sequence for record in records), str(path), names, threads)

    @classmethod
    def _from_items(
        cls, items: tuple[Any, ...], source: str, names: Sequence[str] | None, threads: int | None
    ) -> "Sequences":
        while not (places := locate(items)):
            items = tuple(_as_bytes(item, source, index) for index, item in enumerate(items))
        self = cls._encoded(places[0], offsets_of(places[1]), source, names, threads)
        if not self.lengths.all():
            raise InputError(f"{self.describe(int(self.lengths.argmin()))} is empty. Remove it.")
        return self

    @classmethod
    def _encoded(
        cls,
        addresses: Addresses,
        offsets: NDArray[np.int64],
        source: str,
        names: Sequence[str] | None,
        threads: int | None,
    ) -> "Sequences":
        codes = np.empty(offsets[-1], np.uint8)
        cuts = np.unique(np.searchsorted(offsets[:-1], range(0, len(codes), _ENCODE_BYTES))).tolist()

        def run(span: tuple[int, int]) -> int:
            return encode(addresses[span[0] : span[1]], offsets[span[0] : span[1] + 1], TO_CODE, codes)

        seen = map_threads(run, itertools.pairwise([*cuts, len(addresses)]), threads if cuts[1:] else 1)
        present = functools.reduce(operator.or_, seen, 0)
        self = cls(codes, offsets, present, source, names)
        if present >> NOT_A_LETTER:
            index, place = self._locate(int(np.argmax(codes == NOT_A_LETTER)))
            rest = ctypes.string_at(int(addresses[index]) + place, min(4, len(self[index]) - place))
            found = rest.decode(errors="replace")[0]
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

    @functools.cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    def describe(self, index: int) -> str:
        return f"{self.source}[{index}]" if self.names is None else f"{self.source}: record {self.names[index]!r}"

    def part(self, span: slice) -> "Sequences":
        """Neighbouring sequences, without a copy of their letters and without names."""
        offsets = self.offsets[span.start : span.stop + 1]
        return Sequences(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0], self.letters, self.source)

    def take(self, indices: NDArray[Any]) -> "Sequences":
        """A copy of these sequences, in this order, without names."""
        offsets = offsets_of(self.lengths[indices])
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


def offsets_of(sizes: ArrayLike) -> NDArray[np.int64]:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def _as_bytes(item: Any, source: str, index: int) -> bytes:
    if isinstance(item, str):
        return item.encode(errors="replace")
    if isinstance(item, bytes | bytearray) or hasattr(item, "__bytes__"):
        return bytes(item)
    if hasattr(item, "seq"):
        return bytes(item.seq)
    raise InputError(f"{source}[{index}] is of type {type(item).__name__}, but must be str, bytes, Seq or SeqRecord.")
