"""The results of `align_pairs`."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from gpukit.align._inputs.late_jit import LateJit


class Alignment(NamedTuple):
    """Positions are 0-based and half-open. In the CIGAR, I is a letter of the query alone and D of the target alone."""

    score: float  # an int, unless the scoring has decimals
    query_start: int
    query_end: int
    target_start: int
    target_end: int
    cigar: str


class Alignments(Sequence[Alignment]):
    """One `Alignment` for each pair, made when it is read. Each field is also an attribute, for all pairs at once."""

    def __init__(
        self,
        score: NDArray[Any],
        positions: Sequence[NDArray[np.int32]],
        runs: NDArray[np.uint32],
        run_starts: NDArray[np.int64],
        run_counts: NDArray[np.int32],
    ) -> None:
        self.score = score
        self.query_start, self.query_end, self.target_start, self.target_end = positions
        self._runs, self._run_starts, self._run_counts = runs, run_starts, run_counts

    @functools.cached_property
    def cigar(self) -> list[str]:
        text = np.empty(8 * int(self._run_counts.sum()) + len(self), np.uint8)
        spell = _spell.suited_to(len(text) * 2e-7)
        arrays: list[Any] = [self._runs, self._run_starts, np.ascontiguousarray(self._run_counts), text]
        # Plain Python indexes a memoryview several times as fast as an array.
        size = spell(*(array.data if spell is _spell.plain else array for array in arrays))
        return text[:size].tobytes().decode().split("\n")[:-1]

    def __len__(self) -> int:
        return len(self.score)

    @overload
    def __getitem__(self, index: int) -> Alignment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Alignment]: ...
    def __getitem__(self, index: int | slice) -> Alignment | list[Alignment]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return Alignment._make([*(column[index].item() for column in self._numbers()), self.cigar[index]])

    def __iter__(self) -> Iterator[Alignment]:
        return map(Alignment, *(column.tolist() for column in self._numbers()), self.cigar)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} alignments: {', '.join(map(repr, self[:3]))}{', ...' * (len(self) > 3)}>"

    def _numbers(self) -> tuple[NDArray[Any], ...]:
        return self.score, self.query_start, self.query_end, self.target_start, self.target_end


_OPERATIONS = tuple(b"MID")
_ZERO, _NEWLINE = b"0\n"


@LateJit
def _spell(
    runs: NDArray[np.uint32], starts: NDArray[np.int64], counts: NDArray[np.int32], text: NDArray[np.uint8]
) -> int:
    """Write a line for each CIGAR, whose runs are stored last one first; return the size."""
    size = 0
    for pair in range(len(starts)):
        for at in range(starts[pair] + counts[pair] - 1, starts[pair] - 1, -1):
            length, power = int(runs[at] >> 4), 1
            while power * 10 <= length:
                power *= 10
            while power:
                text[size] = _ZERO + length // power % 10
                size, power = size + 1, power // 10
            text[size] = _OPERATIONS[runs[at] & 15]
            size += 1
        text[size] = _NEWLINE
        size += 1
    return size
