"""Many sequences in one array."""

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._errors import InputError
from gpukit.align._alphabet import LETTERS, NOT_A_LETTER, NUCLEOTIDES, TO_ASCII, TO_CODE, letter_set
from gpukit.align._encode import encode
from gpukit.align._scoring import Scoring
from gpukit.device._threads import map_threads
from gpukit.formats._fasta import FastaRecord

_ENCODE_BYTES = 1 << 23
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
        text = np.frombuffer(letters, np.uint8)
        text.flags.writeable = False  # one signature to compile
        codes = np.empty(len(text), np.uint8)
        parts = [slice(at, at + _ENCODE_BYTES) for at in range(0, len(text), _ENCODE_BYTES)]
        seen = map_threads(lambda part: encode(text[part], TO_CODE, codes[part]), parts, threads if parts[1:] else 1)
        present = functools.reduce(operator.or_, seen, 0)
        self = cls(codes, np.ascontiguousarray(offsets, np.int64), present, source, names)
        if self.letters >> NOT_A_LETTER:
            at = int(np.argmax(codes == NOT_A_LETTER))
            found = bytes(text[at : at + 4]).decode(errors="replace")[0]
            raise InputError(f"{self._place(at)} is {found!r}. Sequences may hold only letters and '*', and no gaps.")
        return self

    @classmethod
    def of(cls, sequences: Any, source: str, threads: int | None = 1) -> "Sequences":
        """From what users pass: `str`, `bytes`, or Biopython's `Seq` or `SeqRecord`, in any iterable."""
        if isinstance(sequences, Sequences):
            return sequences
        if isinstance(sequences, str | bytes) or hasattr(sequences, "upper") or not isinstance(sequences, Iterable):
            raise InputError(f"{source} must be a list of sequences. Put a single one in brackets.")
        items = sequences if isinstance(sequences, list) else list(sequences)
        names = [item.id for item in items] if items and all(hasattr(item, "id") for item in items) else None
        try:
            text = "".join(items).encode("ascii")
        except (TypeError, UnicodeEncodeError):
            if set(map(type, items)) != {bytes}:
                items = [_as_bytes(item, source, index) for index, item in enumerate(items)]
            text = b"".join(items)
        return cls.from_ascii(text, _offsets(items), source, names, threads)._without_empty()

    @classmethod
    def from_records(cls, records: Sequence[FastaRecord], path: Path, threads: int | None = 1) -> "Sequences":
        items, names = [record.sequence for record in records], [record.name for record in records]
        return cls.from_ascii(b"".join(items), _offsets(items), str(path), names, threads)._without_empty()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.uint8]:
        return self.codes[self.offsets[index] : self.offsets[index + 1]]

    @functools.cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def describe(self, index: int) -> str:
        return f"{self.source}[{index}]" if self.names is None else f"{self.source}: record {self.names[index]!r}"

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
            at = int(np.argmax(self.codes >= len(NUCLEOTIDES)))
            raise InputError(
                f"{self._place(at)} is {LETTERS[self.codes[at]]!r}, which is no nucleotide, but the scoring "
                f"({scoring._name}) is for nucleotides. Give proteins a protein matrix, such as BLOSUM62."
            )

    def _place(self, at: int) -> str:
        index = int(np.searchsorted(self.offsets, at, "right")) - 1
        return f"{self.describe(index)}: letter {at - self.offsets[index] + 1}"

    def _without_empty(self) -> "Sequences":
        if not self.lengths.all():
            raise InputError(f"{self.describe(int(self.lengths.argmin()))} is empty. Remove it.")
        return self


def as_text(codes: NDArray[np.uint8]) -> str:
    return TO_ASCII[codes].tobytes().decode()


def _offsets(items: Sequence[Any]) -> NDArray[np.int64]:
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
