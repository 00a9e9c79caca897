"""Karlin-Altschul statistics: chance gives K * m * n * exp(-lambda * score) alignments with at least that score."""

import functools
import logging
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.align._alphabet import TO_CODE
from gpukit.align._scoring import Scoring
from gpukit.align._sequences import Sequences
from gpukit.align._share import no_progress
from gpukit.align._share_cpu import CpuShare
from gpukit.align._strands import Strands

# (gap_open, gap_extend): (lambda, K), as NCBI publishes them with BLAST. Biopython's BLOSUM80 is on another scale.
# fmt: off
PUBLISHED: dict[str, dict[tuple[float, float], tuple[float, float]]] = {
    "BLOSUM62": {
        (13, 1): (0.292, 0.071), (12, 1): (0.283, 0.059), (11, 1): (0.267, 0.041), (10, 1): (0.243, 0.024),
        (9, 1): (0.206, 0.010), (11, 2): (0.297, 0.082), (10, 2): (0.291, 0.075), (9, 2): (0.279, 0.058),
        (8, 2): (0.264, 0.045), (7, 2): (0.239, 0.027), (6, 2): (0.201, 0.012),
    },
    "BLOSUM45": {(15, 2): (0.203, 0.041), (14, 2): (0.195, 0.032), (13, 3): (0.207, 0.049)},
    "BLOSUM50": {(13, 2): (0.193, 0.035), (12, 2): (0.181, 0.025), (13, 3): (0.212, 0.063)},
    "BLOSUM90": {(11, 1): (0.302, 0.093), (10, 1): (0.290, 0.075), (9, 2): (0.310, 0.12)},
    "PAM30": {(10, 1): (0.309, 0.15), (9, 1): (0.294, 0.11)},
    "PAM70": {(11, 1): (0.305, 0.12), (10, 1): (0.291, 0.091)},
    "PAM250": {(15, 2): (0.191, 0.031), (14, 2): (0.182, 0.024)},
    "match 2, mismatch -3": {(5, 2): (0.625, 0.41), (6, 2): (0.63, 0.42), (4, 2): (0.61, 0.35), (4, 4): (0.63, 0.42)},
    "match 1, mismatch -2": {(2, 2): (1.33, 0.62), (1, 2): (1.30, 0.52), (0, 2): (1.19, 0.34), (2, 1): (1.29, 0.49)},
    "match 1, mismatch -3": {(2, 2): (1.37, 0.70), (1, 2): (1.35, 0.64), (0, 2): (1.25, 0.42), (2, 1): (1.34, 0.60)},
    "match 5, mismatch -4": {(10, 6): (0.163, 0.068), (8, 6): (0.146, 0.039)},
}
# Per thousand residues (Robinson and Robinson, 1991).
_AMINO_ACIDS = {
    "A": 78, "C": 19, "D": 54, "E": 63, "F": 39, "G": 74, "H": 22, "I": 51, "K": 57, "L": 90,
    "M": 22, "N": 45, "P": 52, "Q": 43, "R": 51, "S": 71, "T": 58, "V": 64, "W": 13, "Y": 32,
}
# fmt: on
_SAMPLES, _LENGTH = 48, 1000  # on each side
_MOST_GROWTH = 1.8  # at four times the length, chance scores are about 1.4 times as high, if they grow as a logarithm

log = logging.getLogger(__name__)


def bit_score(scoring: Scoring, score: float) -> float:
    decay, log_k = _parameters(scoring)
    return (decay * score - log_k) / math.log(2)


@functools.lru_cache(16)
def _parameters(scoring: Scoring) -> tuple[float, float]:
    if known := PUBLISHED.get(scoring._name, {}).get((scoring.gap_open, scoring.gap_extend)):
        return known[0], math.log(known[1])
    return simulate(scoring)


def simulate(scoring: Scoring) -> tuple[float, float]:
    """Lambda and log K of the Gumbel distribution with the mean and spread of random pairs' scores."""
    scores = _random_scores(scoring, _LENGTH)
    if scores.mean() > _MOST_GROWTH * _random_scores(scoring, _LENGTH // 4).mean():
        log.warning(
            "Under %r, unrelated sequences align from end to end, so E-values and bit scores mean little. "
            "Raise the costs of gaps or mismatches.",
            scoring,
        )
    decay = math.pi / math.sqrt(6) / max(float(scores.std()), 1e-3)
    return decay, decay * float(scores.mean()) - np.euler_gamma - 2 * math.log(_LENGTH)


def _random_scores(scoring: Scoring, length: int) -> NDArray[Any]:
    letters = "ACGT" if scoring.nucleotide else "".join(letter * count for letter, count in _AMINO_ACIDS.items())
    # The raw stream of a bit generator is the one thing that NumPy promises to keep.
    draws = np.random.PCG64(0).random_raw((2, _SAMPLES * length)) % len(letters)
    offsets = np.arange(_SAMPLES + 1) * length
    queries, subjects = (Sequences(side, offsets, 0, "random") for side in TO_CODE[list(letters.encode())][draws])
    scores = np.empty((_SAMPLES, _SAMPLES), np.int32)
    share = CpuShare(subjects, np.arange(_SAMPLES, dtype=np.int32), slice(0, _SAMPLES), None, 1)
    share.fill_scores(Strands.of(queries, False), scoring._costs, scores, no_progress)
    return scoring._unscaled(scores)
