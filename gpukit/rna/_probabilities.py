"""Pair probabilities, and the structures that sum them up."""

import functools
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit import adp
from gpukit._errors import InputError
from gpukit.adp import EMPTY, LETTER, Piece, f
from gpukit.rna._batch import Batch, Guided, Sequence, batch_of
from gpukit.rna._folding import ensemble_batch
from gpukit.rna._models import program

Matrix = NDArray[np.float64]

MAX_GAMMA = 1000
_UNIT = 1 << 20  # of expected accuracy. Integers tie alike on every device.
_GAIN = adp.Annotation("gain", 0, 2 * MAX_GAMMA * _UNIT)
_RARE = 1e-4  # divided by 1 + gamma; ViennaRNA leaves out rarer pairs, and so near ties fall the same way
_ROUNDING = 1e-6


def pair_probabilities(
    sequences: Iterable[Sequence], device: str = "auto", *, threads: int | None = None, **options: Unpack[Guided]
) -> list[Matrix]:
    """For each sequence, an upper-triangular array: `[i, j]` is the probability that bases i and j pair, from 0."""
    return probabilities_of(batch_of(sequences, "rnafold", options), device, threads)


def probabilities_of(batch: Batch, device: str, threads: int | None) -> list[Matrix]:
    found = program(batch.model, "ensemble").posteriors(batch.inputs, "stem", device=device, threads=threads)
    matrices = [each["stem"][:-1, 1:] for each in found]
    if batch.model.enforces and not all(matrix.any() for matrix in matrices):
        ensemble_batch(batch, device, threads)  # refuses a constraint that cannot be met
    return matrices


def paired(matrix: Matrix) -> NDArray[np.float64]:
    """The probability that each base has a partner."""
    return np.asarray(matrix.sum(axis=0) + matrix.sum(axis=1))


def centroids(probabilities: Iterable[ArrayLike]) -> list[str]:
    """For each array of pair probabilities, the structure nearest to the ensemble: all pairs above 1/2."""
    structures = []
    for matrix in _checked(probabilities):
        marks, (left, right) = np.full(len(matrix), b"."), np.nonzero(matrix > 0.5 + 1e-12)
        marks[left], marks[right] = b"(", b")"
        structures.append(marks.tobytes().decode())
    return structures


def mea_structures(
    probabilities: Iterable[ArrayLike], gamma: float = 1.0, *, device: str = "auto", threads: int | None = None
) -> list[str]:
    """For each array of pair probabilities, the structure of maximum expected accuracy.

    That is the sum of 2 gamma p over its pairs, and of the probability to be unpaired over its other bases.
    """
    check_gamma(gamma)
    inputs = []
    for matrix in _checked(probabilities):
        gains = np.zeros((len(matrix) + 1,) * 2, np.int32)
        (left, right), unpaired = _common(matrix, gamma)
        worth = 2 * gamma * matrix[left, right] - unpaired[left] - unpaired[right]
        gains[left, right + 1] = np.clip(np.rint(worth * _UNIT), 0, _GAIN.high)
        inputs.append(adp.Annotated("N" * len(matrix), gain=gains))
    return _most_accurate().best(inputs, device=device, threads=threads).structures


def check_gamma(gamma: float) -> None:
    if not 0 < gamma <= MAX_GAMMA:
        raise InputError(f"gamma must be above 0 and at most {MAX_GAMMA:,}, not {gamma!r}.")


def expected_accuracy(matrix: Matrix, pairs: list[tuple[int, int]], gamma: float) -> float:
    unpaired = _common(matrix, gamma)[1]
    return float(unpaired.sum() + sum(2 * gamma * matrix[i, j] - unpaired[i] - unpaired[j] for i, j in pairs))


def _common(matrix: Matrix, gamma: float) -> tuple[tuple[NDArray[np.intp], ...], NDArray[np.float64]]:
    """The pairs that are not rare, and the probability that a base is in none of them."""
    ends = np.nonzero(matrix >= _RARE / (1 + gamma))
    return ends, 1.0 - sum(np.bincount(end, matrix[ends], len(matrix)) for end in ends)  # type: ignore[return-value]


class _Accuracy(adp.MaxPlus):
    """Counted from the open chain, so an unpaired base adds nothing."""

    def empty(self, nothing: Piece) -> Any:
        return 0

    def free(self, x: Piece, base: Piece) -> Any:
        return x

    def join(self, x: Piece, y: Piece) -> Any:
        return x + y

    def pair(self, i: Piece, x: Piece, j: Piece) -> Any:
        return x + _GAIN.of(i.to(j))


@functools.cache
def _most_accurate() -> adp.Program:
    grammar = adp.Grammar("mea", "N")
    structure, closed = grammar.nonterminals("structure closed")
    structure <<= f.empty(EMPTY) | f.free(structure, LETTER) | f.join(structure, closed)
    closed <<= f.pair(LETTER, structure, LETTER).where(lambda piece: _GAIN.of(piece) > 0)
    return adp.compile(grammar, _Accuracy(), {"pair": "(.)"})


def _checked(probabilities: Iterable[ArrayLike]) -> Iterable[Matrix]:
    for number, given in enumerate(probabilities, 1):
        matrix = np.asarray(given)
        if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or matrix.dtype.kind not in "iuf":
            raise InputError(
                f"Entry {number:,} is not a square array. Give a list of them, as pair_probabilities does."
            )
        matrix = np.triu(matrix.astype(float, copy=False), 1)
        if not (sound := (paired(matrix) <= 1 + _ROUNDING) & (matrix >= 0).all(axis=1)).all():
            raise InputError(
                f"Entry {number:,}: the pairs of position {sound.argmin() + 1:,} are not probabilities with a sum of "
                "at most 1."
            )
        yield matrix
