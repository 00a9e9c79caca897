"""Scores and alignments of pairs."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit._errors import InputError
from gpukit.align._inputs.costs import MODES, Costs, scores_in_lanes
from gpukit.align._inputs.scoring import Scoring, default_scoring
from gpukit.align._inputs.sequences import Allocate, Sequences, as_list, ordinary_memory
from gpukit.align._kernels.tasks import (
    QUERY_END,
    QUERY_START,
    RUN_COUNT,
    SCORE,
    TARGET_END,
    TARGET_START,
    Engine,
    Pairs,
    Results,
)
from gpukit.align._pairwise.alignments import Alignments
from gpukit.align._pairwise.dispatch import exact_scores, exact_traces
from gpukit.align._pairwise.limits import check_input
from gpukit.device.choice import use_gpu
from gpukit.device.mirror import Mirror
from gpukit.device.threads import map_threads, slices_of, thread_count

Solution = TypeVar("Solution")

# Cells per second on one core, roughly: with a sequence in each lane, and with one pair at a time.
LANE_SPEED, _PAIR_SPEED = 1e10, 1e9
PART_PAIRS, SAMPLE_PAIRS = 32_768, 4096
_LARGEST_PART = 2  # times PART_PAIRS
_MOST_PARTS = 8  # at a time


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
    parts, _, scoring = _solved(exact_scores, queries, targets, scoring, mode_number(mode), device, threads)
    return scoring._unscaled(np.concatenate(list(parts)))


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
    parts, count, scoring = _solved(exact_traces, queries, targets, scoring, mode_number(mode), device, threads)
    return as_alignments(Results.collect(parts, count), scoring)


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
    """`score_pairs` of `queries[query_index[i]]` and `targets[target_index[i]]`."""
    number, costs = mode_number(mode), scoring._costs
    pairs = checked_pairs(queries, targets, scoring, number, query_index, target_index)
    engine = choose_engine(device, threads, core_seconds(pairs, scores_in_lanes(costs, number)))
    return scoring._unscaled(exact_scores(engine, pairs, costs, number))


def align_sequences(
    queries: Sequences, targets: Sequences, scoring: Scoring, mode: int, device: str, threads: int | None
) -> Alignments:
    pairs = checked_pairs(queries, targets, scoring, mode)
    engine = choose_engine(device, threads, core_seconds(pairs))
    return as_alignments(exact_traces(engine, pairs, scoring._costs, mode), scoring)


def as_alignments(results: Results, scoring: Scoring) -> Alignments:
    scores = scoring._unscaled(np.ascontiguousarray(results.table[:, SCORE]))
    positions = [results.table[:, column] for column in (QUERY_START, QUERY_END, TARGET_START, TARGET_END)]
    return Alignments(scores, positions, results.details, results.detail_starts, results.table[:, RUN_COUNT])


def checked_pairs(
    queries: Sequences,
    targets: Sequences,
    scoring: Scoring,
    mode: int,
    query_index: ArrayLike | None = None,
    target_index: ArrayLike | None = None,
) -> Pairs:
    """An index of None stands for 0, 1, 2, ..."""
    check_input(queries, targets, scoring, mode)
    spans = np.stack([*_spans(queries, query_index), *_spans(targets, target_index)], axis=1)
    return Pairs(Mirror("queries", queries.codes), Mirror("targets", targets.codes), spans)


def core_seconds(pairs: Pairs, in_lanes: bool = False) -> float:
    return float(pairs.cells().sum(dtype=float)) / (LANE_SPEED if in_lanes else _PAIR_SPEED)


def choose_engine(device: str, threads: int | None, seconds: float) -> Engine:
    """Choose the CPU or the GPU from the seconds that one core would need."""
    return _engine(_on_gpu(device, threads, seconds), threads)


def _on_gpu(device: str, threads: int | None, seconds: float) -> bool:
    """Empty work never goes to a GPU."""
    return use_gpu(device, "Smith-Waterman", seconds / thread_count(threads)) and seconds > 0


def _engine(on_gpu: bool, threads: int | None) -> Engine:
    if on_gpu:
        from gpukit.align._pairwise.gpu import on_gpus

        return on_gpus
    from gpukit.align._pairwise.cpu import CpuEngine

    return CpuEngine(threads)


def mode_number(mode: str) -> int:
    number = MODES.get(str(mode).lower().replace("-", "").replace("_", ""))
    if number is None:
        raise InputError(f"Unknown mode {mode!r}. Choose from: {', '.join(MODES)}.")
    return number


def _solved(
    solve: Callable[[Engine, Pairs, Costs, int], Solution],
    queries: Iterable[Any],
    targets: Iterable[Any],
    scoring: Scoring | None,
    mode: int,
    device: str,
    threads: int | None,
) -> tuple[Iterable[Solution], int, Scoring]:
    """A GPU aligns short pairs as fast as Python hands them over, so parts are read while others are aligned.

    Evenly spaced pairs stand for a long list when the scoring and the device are chosen.
    """
    left, right = as_list(queries, "queries"), as_list(targets, "targets")
    if len(left) != len(right):
        raise InputError(f"There are {len(left):,} queries but {len(right):,} targets. Each query needs one target.")

    def read(part: slice, threads: int | None, allocate: Allocate = ordinary_memory) -> tuple[Sequences, Sequences]:
        return Sequences.of(left, "queries", threads, part, allocate), Sequences.of(
            right, "targets", threads, part, allocate
        )

    count = len(left)
    step = 1 if count <= PART_PAIRS else -(-count // SAMPLE_PAIRS)
    sample = read(slice(None, None, step), threads)
    scoring = default_scoring(all(side.looks_nucleotide() for side in sample)) if scoring is None else scoring
    pairs, costs = checked_pairs(*sample, scoring, mode), scoring._costs
    in_lanes = solve is exact_scores and scores_in_lanes(costs, mode)
    on_gpu = _on_gpu(device, threads, step * core_seconds(pairs, in_lanes))
    engine = _engine(on_gpu, threads)

    def run(
        part: slice, engine: Engine = engine, allocate: Allocate = ordinary_memory, threads: int | None = 1
    ) -> Solution:
        return solve(engine, checked_pairs(*read(part, threads, allocate), scoring, mode), costs, mode)

    if step == 1:
        return [solve(engine, pairs, costs, mode)], count, scoring
    if not on_gpu:
        return [run(slice(None), threads=threads)], count, scoring
    from gpukit.align._pairwise import gpu

    # Each part hands the GIL over some hundred times, so parts of short pairs are as large as they may be.
    fitting = int(0.9 * gpu.PART_LETTERS / sum(side.lengths.mean() for side in sample))
    size = max(min(fitting, _LARGEST_PART * PART_PAIRS, count // _MOST_PARTS), PART_PAIRS)
    if fitting < PART_PAIRS:
        return map_threads(run, slices_of(count, size), min(thread_count(threads) + 1, _MOST_PARTS)), count, scoring
    # The first parts grow, so that the card starts early and the workers take turns on it.
    sizes = (-(-size * min(number, _MOST_PARTS) // _MOST_PARTS) for number in itertools.count(1))
    starts = itertools.takewhile(lambda start: start < count, itertools.accumulate(sizes, initial=0))
    parts = list(itertools.starmap(slice, itertools.pairwise([*starts, count])))
    return gpu.map_on_workers(run, parts, thread_count(threads)), count, scoring


def _spans(sequences: Sequences, index: ArrayLike | None) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    rows = slice(None) if index is None else np.asarray(index, np.int64)
    return sequences.offsets[:-1][rows], sequences.lengths[rows]
