"""Biopython's aligner and a plain reading of CIGARs, to check against; and sequences to check with."""

import re

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices

from gpukit.align import Scoring

DNA, PROTEIN = "ACGT", "ARNDCQEGHILKMFPSTWYV"


class Oracle:
    def __init__(self, gap_open, gap_extend, matrix=None, match=None, mismatch=None):
        self.scoring = Scoring(matrix, match=match, mismatch=mismatch, gap_open=gap_open, gap_extend=gap_extend)
        self.gap_open, self.gap_extend = gap_open, gap_extend
        if matrix is None:
            matrix = substitution_matrices.Array("ACGTN", data=np.where(np.diag([1, 1, 1, 1, 0]), match, mismatch))
        self.matrix = substitution_matrices.load(matrix) if isinstance(matrix, str) else matrix
        self.letters = DNA if self.scoring.nucleotide else PROTEIN

    def score(self, query, target, mode="local"):
        aligner = PairwiseAligner(mode="local" if mode == "local" else "global", substitution_matrix=self.matrix)
        aligner.open_gap_score, aligner.extend_gap_score = -self.gap_open - self.gap_extend, -self.gap_extend
        if mode == "semiglobal":
            aligner.end_insertion_score = 0  # Biopython's second sequence is our target
        return round(aligner.score(query, target), 2)

    def rescore(self, query, target, found):
        """The score of the path that a CIGAR spells, which must lead from the starts to the ends."""
        assert re.fullmatch(r"([1-9]\d*[MID])*", found.cigar)
        column, row, score = found.query_start, found.target_start, 0
        for digits, operation in re.findall(r"(\d+)(.)", found.cigar):
            length = int(digits)
            if operation == "M":
                score += sum(self.matrix[query[column + k]][target[row + k]] for k in range(length))
            else:
                score -= self.gap_open + length * self.gap_extend
            column, row = column + length * (operation != "D"), row + length * (operation != "I")
        assert (column, row) == (found.query_end, found.target_end)
        return round(score, 2)


BLOSUM62 = Oracle(11, 1, "BLOSUM62")
BLASTN = Oracle(5, 2, match=2, mismatch=-3)


def random_sequence(rng, letters, length):
    return rng.choice(np.frombuffer(letters.encode(), np.uint8), length).tobytes().decode()


def mutated(rng, letters, sequence, rate=0.1):
    pieces, at = [], 0
    while at < len(sequence):
        kept = int(rng.geometric(rate))
        pieces += [sequence[at : at + kept], random_sequence(rng, letters, rng.choice([0, 1, 1, 1, 4]))]
        at += kept + rng.choice([0, 1, 1, 1, 5])
    return "".join(pieces)


def related_pairs(seed, letters, lengths):
    """A query of each length; most targets hold a changed copy of it."""
    rng = np.random.default_rng(seed)
    queries = [random_sequence(rng, letters, length) for length in lengths]
    targets = [
        random_sequence(rng, letters, rng.integers(1, 40))
        + (mutated(rng, letters, query) if index % 4 != 3 else "")
        + random_sequence(rng, letters, rng.integers(0, 40))
        for index, query in enumerate(queries)
    ]
    return queries, targets


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]
