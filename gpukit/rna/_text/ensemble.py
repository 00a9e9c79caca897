"""The lines that RNAfold's `-p` and `--MEA` add to a record."""

import math
from collections.abc import Iterator

import numpy as np

from gpukit.rna._batch import Batch
from gpukit.rna._folding import Fold, ensemble_batch
from gpukit.rna._grammars.constraints import given_pairs
from gpukit.rna._models import program
from gpukit.rna._probabilities import Matrix, centroids, expected_accuracy, mea_structures

_MOSTLY = 0.667


def ensemble_lines(
    batch: Batch, folds: list[Fold], matrices: list[Matrix], gamma: float | None, device: str, threads: int | None
) -> Iterator[str]:
    """The text of each record. Without `gamma`, it has no structure of maximum expected accuracy."""
    model, totals = batch.model, ensemble_batch(batch, device, threads)
    nearest = centroids(matrices)
    accurate = mea_structures(matrices, gamma, device=device, threads=threads) if gamma else []
    inputs = batch.inputs * (2 if gamma else 1)
    scores = program(model, "any_structure").evaluate(inputs, nearest + accurate, device=device, threads=threads)
    energies = (scores / model.per_kcal).reshape(-1, len(folds))
    for at, matrix in enumerate(matrices):
        distance = np.minimum(matrix, 1 - matrix).sum()
        text = (
            f"{_tendencies(matrix)} [{totals[at]:z6.2f}]\n{nearest[at]} {{{energies[0, at]:6.2f} d={distance:z.2f}}}\n"
        )
        if gamma:
            accuracy = expected_accuracy(matrix, given_pairs(accurate[at]), gamma)
            text += f"{accurate[at]} {{{energies[1, at]:6.2f} MEA={accuracy:.2f}}}\n"
        frequency = math.exp((totals[at] - folds[at].energy) * model.per_kcal / model.thermal_energy)
        diversity = 2 * (matrix * (1 - matrix)).sum()
        yield f"{text} frequency of mfe structure in ensemble {frequency:g}; ensemble diversity {diversity:<z6.2f}\n"


def _tendencies(matrix: Matrix) -> str:
    """For each base, `.()` where the ensemble mostly agrees; `,{}` where it leans; `|` for paired either way."""
    opens, closes = matrix.sum(axis=1), matrix.sum(axis=0)
    paired = opens + closes
    tests = [
        *(1 - paired > _MOSTLY, opens > _MOSTLY, closes > _MOSTLY, paired < 0.5),
        *(opens > _MOSTLY * paired, closes > _MOSTLY * paired),
    ]
    return "".join(np.select(tests, list(".(),{}"), "|"))
