"""Scores and alignments of pairs."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._errors import InputError
from gpukit.align._alignments import Alignments
from gpukit.align._costs import LOCAL, MODES, fits_bytes
from gpukit.align._engine import Engine, Pairs, Results
from gpukit.align._engine_cpu import on_cpu
from gpukit.align._exact import exact_scores, exact_traces
from gpukit.align._limits import check_limits
from gpukit.align._pairs_cpu import QUERY_END, QUERY_START, RUN_COUNT, SCORE, TARGET_END, TARGET_START
from gpukit.align._scoring import Scoring
from gpukit.align._sequences import Sequences
from gpukit.device._choice import use_gpu
from gpukit.device._mirror import Mirror
from gpukit.device._threads import thread_count

# Cells per second on one core, roughly: with a sequence in each lane, and with one pair at a time.
LANE_SPEED, PAIR_SPEED = 1e10, 1e9


def score_pairs(
    queries: Iterable[Any],
    targets: Iterable[Any],
    scoring: Scoring | None = None,
    mode: str = "local",
    device: str = "auto",
    *,
    threads: int | None = None,
) -> NDArray[Any]:
    """The best score of query i against target i, as int32; as float64 if the scoring has decimals.

    Sequences are `str`, `bytes`, `Seq` or `SeqRecord`. `mode` is `local`, `global`, or `semiglobal`: the whole query
    against any part of the target. Without `scoring`, the letters choose the default for protein or for nucleotides.
    """
    left, right, scoring = _paired(queries, targets, scoring, threads)
    return score_indexed(left, right, None, None, scoring, mode, device, threads=threads)


def align_pairs(
    queries: Iterable[Any],
    targets: Iterable[Any],
    scoring: Scoring | None = None,
    mode: str = "local",
    device: str = "auto",
    *,
    threads: int | None = None,
) -> Alignments:
    """The best alignment of query i with target i. The arguments are those of `score_pairs`.

    Of equal alignments, it is the one that ends first in the target, then in the query; gaps lie as far left as they
    can. A local alignment with nothing to align has score 0, all positions 0 and an empty CIGAR.
    """
    left, right, scoring = _paired(queries, targets, scoring, threads)
    return align_indexed(left, right, None, None, scoring, mode, device, threads=threads)


def score_indexed(
    queries: Sequences,
    targets: Sequences,
    query_index: ArrayLike | None,
    target_index: ArrayLike | None,
    scoring: Scoring,
    mode: str = "local",
    device: str = "auto",
    *,
    threads: int | None = None,
) -> NDArray[Any]:
    """`score_pairs` of `queries[query_index[i]]` and `targets[target_index[i]]`; None stands for 0, 1, 2, ..."""
    pairs, costs = checked_pairs(queries, targets, query_index, target_index, scoring, mode), scoring._costs
    speed = LANE_SPEED if mode_number(mode) == LOCAL and fits_bytes(costs) else PAIR_SPEED
    engine = choose_engine(device, threads, pairs.cells().sum(dtype=float) / speed)
    return scoring._unscaled(exact_scores(engine, pairs, costs, mode_number(mode)))


def align_indexed(
    queries: Sequences,
    targets: Sequences,
    query_index: ArrayLike | None,
    target_index: ArrayLike | None,
    scoring: Scoring,
    mode: str = "local",
    device: str = "auto",
    *,
    threads: int | None = None,
) -> Alignments:
    """`align_pairs` of the pairs that `score_indexed` takes."""
    pairs = checked_pairs(queries, targets, query_index, target_index, scoring, mode)
    engine = choose_engine(device, threads, pairs.cells().sum(dtype=float) / PAIR_SPEED)
    return as_alignments(exact_traces(engine, pairs, scoring._costs, mode_number(mode)), scoring)


def as_alignments(results: Results, scoring: Scoring) -> Alignments:
    scores = scoring._unscaled(np.ascontiguousarray(results.table[:, SCORE]))
    positions = results.table.T[[QUERY_START, QUERY_END, TARGET_START, TARGET_END]]
    return Alignments(scores, positions, results.details, results.detail_starts, results.table[:, RUN_COUNT])


def checked_pairs(
    queries: Sequences,
    targets: Sequences,
    query_index: ArrayLike | None,
    target_index: ArrayLike | None,
    scoring: Scoring,
    mode: str,
) -> Pairs:
    queries.check(scoring)
    targets.check(scoring)
    check_limits(queries, targets, scoring._costs, mode_number(mode))
    spans = np.stack([*_spans(queries, query_index), *_spans(targets, target_index)], axis=1)
    return Pairs(Mirror("queries", queries.codes), Mirror("targets", targets.codes), spans)


def choose_engine(device: str, threads: int | None, core_seconds: float) -> Engine:
    """Without a cell to fill there is nothing to launch."""
    if use_gpu(device, "Smith-Waterman", core_seconds / thread_count(threads)) and core_seconds:
        from gpukit.align._engine_gpu import on_gpus

        return functools.partial(on_gpus, thread_count(threads))
    return functools.partial(on_cpu, threads)


def default_scoring(*sequences: Sequences) -> Scoring:
    return Scoring(match=2) if all(each.looks_nucleotide() for each in sequences) else Scoring()


def mode_number(mode: str) -> int:
    number = MODES.get(str(mode).lower().replace("-", ""))
    if number is None:
        raise InputError(f"Unknown mode {mode!r}. Choose from: {', '.join(MODES)}.")
    return number


def _paired(
    queries: Iterable[Any], targets: Iterable[Any], scoring: Scoring | None, threads: int | None
) -> tuple[Sequences, Sequences, Scoring]:
    left, right = Sequences.of(queries, "queries", threads), Sequences.of(targets, "targets", threads)
    if len(left) != len(right):
        raise InputError(f"There are {len(left):,} queries but {len(right):,} targets. Each query needs one target.")
    return left, right, default_scoring(left, right) if scoring is None else scoring


def _spans(sequences: Sequences, index: ArrayLike | None) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    rows = slice(None) if index is None else np.asarray(index, np.int64)
    return sequences.offsets[:-1][rows], sequences.lengths[rows]
