"""Exact Smith-Waterman alignment on the GPU or the CPU, with the same results: pairs, and database search."""

from gpukit.align._alignments import Alignment, Alignments
from gpukit.align._database import Database
from gpukit.align._hits import Hit
from gpukit.align._pairs import align_pairs, score_pairs
from gpukit.align._scoring import Scoring

__all__ = ["Alignment", "Alignments", "Database", "Hit", "Scoring", "align_pairs", "score_pairs"]
