"""Folding: the structure of minimum free energy, suboptimal structures and the ensemble."""

import gc
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.adp._language.inputs import as_bytes
from gpukit.rna._bases import as_rna
from gpukit.rna._batch import Batch, Guided, GuidedOne, Sequence, batch_of, batch_of_one
from gpukit.rna._dot_bracket import faults
from gpukit.rna._models import Model, Options, choose_model, program


class Fold(NamedTuple):
    """A structure in dot-bracket notation, with its free energy in kcal/mol."""

    structure: str
    energy: float


def fold(
    sequences: Iterable[Sequence],
    model: str = "rnafold",
    device: str = "auto",
    *,
    threads: int | None = None,
    **options: Unpack[Guided],
) -> list[Fold]:
    """The structure of least free energy of each sequence."""
    return fold_batch(batch_of(sequences, model, options), device, threads)


def fold_batch(batch: Batch, device: str, threads: int | None) -> list[Fold]:
    best = program(batch.model).best(batch.measured(), device=device, threads=threads)
    batch.check_met(np.isinf(best.scores))
    fields = zip(best.structures, _in_kcal(best.scores, batch.model).tolist(), strict=True)
    # Calling Fold() and running the garbage collector would take longer than folding on a GPU does.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return list(map(tuple.__new__, itertools.repeat(Fold), fields))
    finally:
        if collecting:
            gc.enable()


def energies(
    sequences: Iterable[Sequence],
    model: str = "rnafold",
    device: str = "auto",
    *,
    threads: int | None = None,
    **options: Unpack[Guided],
) -> NDArray[np.float64]:
    """The least free energy of each sequence, in kcal/mol. It is quicker than `fold`."""
    batch = batch_of(sequences, model, options)
    scores = program(batch.model).scores(batch.measured(), device=device, threads=threads)
    batch.check_met(np.isinf(scores))
    return _in_kcal(scores, batch.model)


def scan(
    sequence: Sequence,
    size: int,
    step: int = 1,
    model: str = "rnafold",
    device: str = "auto",
    *,
    threads: int | None = None,
    **options: Unpack[Options],
) -> NDArray[np.float64]:
    """The least free energy of each full window of a sequence of any length, in kcal/mol."""
    chosen = choose_model(model, **options)
    chosen.check_window(size)
    return _in_kcal(program(chosen).windows(sequence, size, step, device=device, threads=threads), chosen)


def ensemble_energies(
    sequences: Iterable[Sequence], *, device: str = "auto", threads: int | None = None, **options: Unpack[Guided]
) -> NDArray[np.float64]:
    """The free energy of each sequence's ensemble of nested structures, -kT ln Z, in kcal/mol."""
    return ensemble_batch(batch_of(sequences, "rnafold", options), device, threads)


def ensemble_batch(batch: Batch, device: str, threads: int | None) -> NDArray[np.float64]:
    logarithms = program(batch.model, "ensemble").scores(batch.inputs, device=device, threads=threads)
    batch.check_met(np.isinf(logarithms), "ensemble")
    return _in_kcal(0.0 - batch.model.thermal_energy * logarithms, batch.model)


def evaluate(
    sequences: Iterable[Sequence],
    structures: Iterable[str],
    model: str = "rnafold",
    device: str = "auto",
    *,
    threads: int | None = None,
    **options: Unpack[Guided],
) -> NDArray[np.float64]:
    """The free energy of each sequence in its structure, in kcal/mol. An impossible structure is an error."""
    batch = batch_of(sequences, model, options)
    structures = list(structures) if isinstance(structures, Iterator) else structures
    scores = program(batch.model).evaluate(batch.inputs, structures, device=device, threads=threads)
    if np.isinf(scores).any():
        at = int(np.isinf(scores).argmax())
        sequence, structure = as_rna(as_bytes(batch.inputs[at])).decode(), as_bytes(list(structures)[at]).decode()
        otherwise = f"{'its constraint' if batch.constraints else 'the model'} does not allow it"
        why = next(faults(sequence, structure, batch.model), otherwise)
        raise InputError(f"Sequence {at + 1:,} cannot take its structure in the model {model}: {why}.")
    return _in_kcal(scores, batch.model)


def suboptimals(
    sequence: Sequence, within: float, *, device: str = "auto", **options: Unpack[GuidedOne]
) -> Iterator[Fold]:
    """Every nested structure up to `within` kcal/mol above the best, each once, lazily and best first."""
    chosen, text = one_input(sequence, options, device)
    if not within >= 0:
        raise InputError(f"within must be 0 kcal/mol or more, not {within!r}.")
    found = program(chosen, "alternatives").candidates(text, round(within * chosen.per_kcal, 6), device=device)
    return (Fold(candidate.structure, candidate.score / chosen.per_kcal) for candidate in found)


def sample(
    sequence: Sequence, count: int, seed: int = 0, *, device: str = "auto", **options: Unpack[GuidedOne]
) -> list[str]:
    """Nested structures, drawn independently from the Boltzmann ensemble."""
    chosen, text = one_input(sequence, options, device)
    return [drawn.structure for drawn in program(chosen, "sample").sample(text, count, seed=seed, device=device)]


def one_input(sequence: Sequence, options: GuidedOne, device: str) -> tuple[Model, Sequence]:
    batch = batch_of_one(sequence, options)
    if batch.model.enforces:
        fold_batch(batch, device, 1)  # refuses a constraint that cannot be met
    return batch.model, batch.inputs[0]


def _in_kcal(scores: NDArray[np.float64], model: Model) -> NDArray[np.float64]:
    scores /= model.per_kcal
    return scores
