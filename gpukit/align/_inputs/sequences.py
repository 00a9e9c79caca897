"""Many sequences in one array."""

import ctypes
import functools
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._errors import InputError
from gpukit.align._inputs.alphabet import LETTERS, NOT_A_LETTER, NUCLEOTIDES, TO_CODE
from gpukit.align._inputs.late_jit import numba_pays
from gpukit.align._inputs.scoring import Scoring
from gpukit.device.threads import map_threads
from gpukit.genome.ragged import batches, offsets_of

TELLING_LETTERS = 50  # below this length, a peptide may look like nucleotides by chance
_FEWEST_BASES = 15  # a peptide this long is hardly ever spelt with A, C, G, T and N alone
_ENCODE_BYTES = 1 << 22
_SAMPLE = 100_000
_NO_NAME = "<unknown id>"  # Biopython's

Allocate = Callable[[int], NDArray[np.uint8]]


def ordinary_memory(size: int) -> NDArray[np.uint8]:
    return np.empty(size, np.uint8)


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is `codes[offsets[i] : offsets[i + 1]]`."""

    codes: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    highest: int  # the largest code that occurs
    source: str  # for messages: a file, or the name of an argument
    names: Sequence[str] | range = ()  # for messages; a range stands for indices in the caller's list

    def __post_init__(self) -> None:
        self.codes.flags.writeable = False  # like a memory-mapped database, so that one compiled signature serves both

    @classmethod
    def from_ascii(
        cls,
        letters: NDArray[np.uint8] | bytes,
        offsets: ArrayLike,
    ) -> "Sequences":
        """From letters that lie end to end. Only here may a sequence be empty: its local score is 0."""
        text, bounds = np.frombuffer(letters, np.uint8), np.ascontiguousarray(offsets, np.int64)
        if len(bounds) < 1 or bounds[0] or bounds[-1] > len(text) or (np.diff(bounds) < 0).any():
            raise ValueError("offsets must rise from 0 and stay within the letters")
        return cls._encoded(text.ctypes.data + bounds[:-1], bounds, "sequences", range(len(bounds) - 1), 1)

    @classmethod
    def of(
        cls,
        sequences: Any,
        source: str,
        threads: int | None = 1,
        part: slice = slice(None),
        allocate: Allocate = ordinary_memory,
    ) -> "Sequences":
        """Encode any list of sequences that `as_list` accepts."""
        whole = as_list(sequences, source)
        rows = range(len(whole))[part]
        # Strings are read in place: a copy of the list would hold the GIL while it waits for each one's header.
        texts = whole if type(whole) is list and rows and type(whole[rows.start]) is str else None
        if texts and (self := cls._of_rows(texts, rows, source, rows, threads, allocate)):
            return self
        items = list(whole[part])
        named = items and all(getattr(item, "id", _NO_NAME) != _NO_NAME for item in items)
        names = [str(item.id) for item in items] if named else rows
        return cls.from_items(items, source, names, threads, allocate)

    @classmethod
    def from_items(
        cls,
        items: list[Any],
        source: str,
        names: Sequence[str] | range,
        threads: int | None,
        allocate: Allocate = ordinary_memory,
    ) -> "Sequences":
        if not numba_pays(len(items) * 1e-6) and items and all(type(item) is bytes and item for item in items):
            codes = np.frombuffer(b"".join(items).translate(TO_CODE.tobytes()), np.uint8)
            if (highest := int(codes.max())) != NOT_A_LETTER:
                return cls(codes, offsets_of([*map(len, items)]), highest, source, names)
        while (self := cls._of_rows(items, range(len(items)), source, names, threads, allocate)) is None:
            items = [_as_bytes(item, source, names[index]) for index, item in enumerate(items)]
        return self

    @classmethod
    def _of_rows(
        cls,
        items: list[Any],
        rows: range,
        source: str,
        names: Sequence[str] | range,
        threads: int | None,
        allocate: Allocate,
    ) -> "Sequences | None":
        """None unless all are `str` or all are `bytes`."""
        from gpukit.align._inputs.encode import located

        with located(items, rows) as places:
            if not places:
                return None
            self = cls._encoded(places[0], offsets_of(places[1]), source, names, threads, allocate)
        if not self.lengths.all():
            raise InputError(f"{self.describe(int(self.lengths.argmin()))} is empty. Remove it.")
        return self

    @classmethod
    def _encoded(
        cls,
        addresses: NDArray[np.int64],
        offsets: NDArray[np.int64],
        source: str,
        names: Sequence[str] | range,
        threads: int | None,
        allocate: Allocate = ordinary_memory,
    ) -> "Sequences":
        from gpukit.align._inputs.encode import encode

        codes = allocate(int(offsets[-1]))
        parts = [slice(0, len(addresses))] if threads == 1 else batches(np.diff(offsets), _ENCODE_BYTES)

        def run(part: slice) -> int:
            return encode(addresses[part], offsets[part.start : part.stop + 1], codes)

        highest = max(map_threads(run, parts, threads if parts[1:] else 1))
        self = cls(codes, offsets, highest, source, names)
        if self.highest == NOT_A_LETTER:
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
        return _describe(self.source, self.names[index])

    def part(self, span: slice) -> "Sequences":
        """Neighbouring sequences, without a copy of their letters and without names."""
        offsets = self.offsets[span.start : span.stop + 1]
        return Sequences(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0], self.highest, self.source)

    def take(self, indices: NDArray[Any]) -> "Sequences":
        """A copy of these sequences, in this order, without names."""
        from gpukit.align._inputs.encode import gather

        offsets = offsets_of(self.lengths[indices])
        return Sequences(gather(self.codes, self.offsets[indices], offsets), offsets, self.highest, self.source)

    def reversed(self) -> "Sequences":
        """Each sequence backwards, and the last one first."""
        return Sequences(self.codes[::-1].copy(), len(self.codes) - self.offsets[::-1], self.highest, self.source)

    def looks_nucleotide(self) -> bool:
        """Mostly A, C, G, T, U and N. One stray letter does not make a genome a protein: it is refused later."""
        sample = self.codes[:: len(self.codes) // _SAMPLE + 1]
        plain = np.count_nonzero(sample <= LETTERS.index("N")) / max(len(sample), 1)
        return bool(plain > 0.5 if self.highest < len(NUCLEOTIDES) else plain > 0.9 and len(sample) >= TELLING_LETTERS)

    def is_surely_nucleotide(self) -> bool:
        """A stricter test, which neither a short peptide passes nor a protein repeat such as silk's GAGAGS."""
        sample = self.codes[:: len(self.codes) // _SAMPLE + 1]
        a, c, g, t, u, n = np.bincount(sample, minlength=6)[:6].tolist()
        kinds, plain = sum(map(bool, (a, c, g, t + u))), a + c + g + t + u + n
        if plain == len(sample):
            return plain >= _FEWEST_BASES and kinds >= 3
        return len(sample) >= TELLING_LETTERS and kinds == 4 and plain > 0.9 * len(sample)

    def is_surely_protein(self) -> bool:
        """Not just nucleotides with a stray letter."""
        sample = self.codes[:: len(self.codes) // _SAMPLE + 1]
        plain = np.count_nonzero(sample <= LETTERS.index("N"))
        return bool(plain < 0.75 * len(sample)) and self.highest >= len(NUCLEOTIDES)

    def check_letters(self, scoring: Scoring) -> None:
        if scoring.nucleotide:
            self.check_nucleotides(
                f"the scoring ({scoring._name}) is for nucleotides. Give proteins a protein matrix, such as BLOSUM62."
            )

    def check_nucleotides(self, why: str) -> None:
        if self.highest >= len(NUCLEOTIDES):
            index, place = self._locate(int(np.argmax(self.codes >= len(NUCLEOTIDES))))
            letter = LETTERS[self[index][place]]
            raise InputError(
                f"{self.describe(index)}: letter {place + 1} is {letter!r}, which is no nucleotide, but {why}"
            )

    def _locate(self, at: int) -> tuple[int, int]:
        index = int(np.searchsorted(self.offsets, at, "right")) - 1
        return index, at - int(self.offsets[index])


def as_list(sequences: Any, source: str) -> Sequence[Any]:
    """What users pass: `str`, `bytes`, or Biopython's `Seq` or `SeqRecord`, in any iterable that keeps an order."""
    if isinstance(sequences, np.ndarray):
        sequences = sequences.tolist()
    if isinstance(sequences, list | tuple):
        return sequences
    if isinstance(sequences, Mapping):
        remedy = "Pass its values()."
    elif isinstance(sequences, set | frozenset):
        remedy = "A set has no order: sort it."
    elif hasattr(sequences, "columns"):
        remedy = "Pass one column of the table."
    elif hasattr(sequences, "upper") or isinstance(sequences, io.IOBase) or not isinstance(sequences, Iterable):
        remedy = "Put a single sequence in brackets, or read a file with Bio.SeqIO.parse."
    else:
        return list(sequences)
    raise InputError(f"{source} must be a list of sequences, not of type {type(sequences).__name__}. {remedy}")


def _describe(source: str, name: str | int) -> str:
    return f"{source}: record {name!r}" if isinstance(name, str) else f"{source}[{name}]"


def _as_bytes(item: Any, source: str, name: str | int) -> bytes:
    letters = getattr(item, "seq", item)
    if isinstance(letters, str):
        return letters.encode(errors="replace")
    if not (isinstance(letters, bytes | bytearray) or hasattr(letters, "__bytes__")):
        raise InputError(
            f"{_describe(source, name)} is of type {type(letters).__name__}, but must be str, bytes, Seq or SeqRecord."
        )
    try:
        return bytes(letters)
    except ValueError as error:  # Biopython's, for a record that gives only a length
        raise InputError(f"{_describe(source, name)} has no letters ({error}).") from error
