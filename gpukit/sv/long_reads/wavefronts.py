"""Edit distance by wavefronts (Ukkonen, Myers), for the CPU and the GPU.

Wavefront d holds, for each diagonal k, how many bases of a read can be aligned with d edits. The reference has then
used k bases more. The work grows with the square of the edits, not with the product of the lengths.
For a consensus, diagonals that lag far behind are dropped (as in WFA-adaptive), which makes long alignments linear.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpukit.device.choice import use_gpu
from gpukit.device.threads import map_threads, thread_count
from gpukit.device.twin.language import Byte, Int32, Int64, Pointer
from gpukit.device.twin.launch import Card, Processor, kernel
from gpukit.device.twin.on_cpu import twin
from gpukit.genome.ragged import Int64s, Ragged, batches

NOWHERE = -(1 << 29)
_LAG = 800  # bases; carries a read over a burst of some 250 wrong ones
_PRUNING = 7  # laggards are dropped after every eighth edit
_CPU_BATCH, _GPU_BATCH = 1 << 23, 1 << 28  # cells of scratch memory
_CELLS_A_SECOND = 2e8

Result = TypeVar("Result")


class Texts(NamedTuple):
    bases: Pointer[Byte]
    offsets: Pointer[Int64]


class Pair(NamedTuple):
    read: Pointer[Byte]
    read_length: int
    target: Pointer[Byte]
    target_length: int


@twin
def _pair(reads: Texts, read: int, targets: Texts, target: int) -> Pair:
    first, other = reads.offsets[read], targets.offsets[target]
    return Pair(
        reads.bases + first, reads.offsets[read + 1] - first, targets.bases + other, targets.offsets[target + 1] - other
    )


@twin
def _entry(pair: Pair, before: Pointer[Int32], edits: int, diagonal: int) -> tuple[int, int]:
    """How far one more edit leads on a diagonal, and the diagonal that it comes from. A substitution wins a tie."""
    limit = min(pair.read_length, pair.target_length - diagonal)
    best, source = NOWHERE, diagonal
    if abs(diagonal) < edits and before[diagonal] < limit:
        best = before[diagonal] + 1
    if diagonal + 1 < edits and best <= before[diagonal + 1] < limit:
        best, source = before[diagonal + 1] + 1, diagonal + 1
    if 1 - diagonal < edits and best < before[diagonal - 1] <= limit:
        best, source = before[diagonal - 1], diagonal - 1
    return best if edits > 0 else 0, source


@twin
def _advance(pair: Pair, before: Pointer[Int32], front: Pointer[Int32], edits: int, low: int, high: int) -> bool:
    """On the diagonals from `low` to `high`. Returns whether either sequence has come to its end.

    Both wavefronts are given by their diagonal 0.
    """
    ended = False
    for diagonal in range(low, high + 1):
        at, _ = _entry(pair, before, edits, diagonal)
        if at >= 0:
            limit = min(pair.read_length, pair.target_length - diagonal)
            while at < limit and pair.read[at] == pair.target[at + diagonal]:
                at += 1
            ended = ended or at == limit
        front[diagonal] = at
    return ended


@twin
def _without_laggards(front: Pointer[Int32], low: int, high: int, lag: int) -> tuple[int, int]:
    """The outermost diagonals that have used, of both sequences together, at most `lag` bases fewer than the best."""
    best = 2 * front[low] + low
    for diagonal in range(low, high + 1):
        best = max(best, 2 * front[diagonal] + diagonal)
    first, last = low, high
    while 2 * front[first] + first < best - lag:
        first += 1
    while 2 * front[last] + last < best - lag:
        last -= 1
    return first, last


@kernel
def compare_alleles(
    read: int,
    reads: Texts,
    alleles: Texts,
    firsts: Pointer[Int64],
    limits: Pointer[Int64],
    margin: int,
    scratch: Pointer[Int32],
    scratch_at: Pointer[Int64],
    distances: Pointer[Int64],
) -> None:
    """The edits from the starts of a read and of each of two alleles until one of them ends.

    None is counted further than `margin` past the other, nor past the read's limit.
    """
    limit = limits[read]
    width = 2 * limit + 1
    distances[2 * read], distances[2 * read + 1] = limit, limit
    edits = 0
    while edits < min(limit, distances[2 * read] + margin, distances[2 * read + 1] + margin):
        for allele in range(2):
            if distances[2 * read + allele] == limit:
                fronts = scratch + (scratch_at[read] + 2 * allele * width + limit)
                pair = _pair(reads, read, alleles, firsts[read] + allele)
                if _advance(pair, fronts + (~edits & 1) * width, fronts + (edits & 1) * width, edits, -edits, edits):
                    distances[2 * read + allele] = edits
        edits += 1
    for allele in range(2):
        distances[2 * read + allele] = min(distances[2 * read + allele], edits)


@kernel
def align_to_draft(
    read: int,
    reads: Texts,
    drafts: Texts,
    owners: Pointer[Int64],
    limits: Pointer[Int64],
    open_ends: Pointer[Int64],
    scratch: Pointer[Int32],
    scratch_at: Pointer[Int64],
    columns: Pointer[Int32],
) -> None:
    """A base gets the column 2j + 1 if it stands for the draft's base j, and 2j if it comes before that.

    The alignment runs from end to end, or with `open_ends` until either sequence ends. Bases past it leave their
    columns as they are, and so does a read with more edits than its limit.
    """
    pair, fronts = _pair(reads, read, drafts, owners[read]), scratch + scratch_at[read]
    diagonal, at, edits = pair.target_length - pair.read_length, pair.read_length, 0
    low, high, lag = 0, 0, _LAG + (0 if open_ends[read] != 0 else 4 * abs(diagonal))
    while True:
        front = fronts + edits * (edits + 1)
        ended = _advance(pair, fronts + edits * (edits - 1), front, edits, low, high)
        for outside in range(1, 3):  # the next wavefront reads so far
            if low - outside >= -edits:
                front[low - outside] = NOWHERE
            if high + outside <= edits:
                front[high + outside] = NOWHERE
        if ended and open_ends[read] != 0:
            diagonal = low
            while front[diagonal] != min(pair.read_length, pair.target_length - diagonal) or front[diagonal] < 0:
                diagonal += 1
            at = front[diagonal]
            break
        if low <= diagonal <= high and front[diagonal] == at:
            break
        if edits == limits[read]:
            return
        if edits & _PRUNING == _PRUNING:
            low, high = _without_laggards(front, low, high, lag)
        low, high, edits = low - 1, high + 1, edits + 1
    own = columns + reads.offsets[read]
    while edits >= 0:
        entry, source = _entry(pair, fronts + edits * (edits - 1), edits, diagonal)
        for matched in range(entry, at):
            own[matched] = 2 * (matched + diagonal) + 1
        at = entry
        if edits > 0 and source >= diagonal:
            at -= 1
            own[at] = 2 * (at + source) + int(source == diagonal)
        diagonal, edits = source, edits - 1


def in_batches(
    work: Callable[[slice, Processor], Result],
    memory: Int64s,
    cells: float,
    task: str,
    device: str,
    threads: int | None,
) -> Sequence[Result]:
    """`work` on runs of items, in order. `memory` is each item's scratch, and `cells` about the work of all."""
    if not (use_gpu(device, task, cells / _CELLS_A_SECOND / thread_count(threads)) and len(memory)):
        limit = min(_CPU_BATCH, int(memory.sum()) // thread_count(threads) + 1)
        return list(map_threads(lambda part: work(part, Processor()), batches(memory, limit), threads))
    from gpukit.device.workers import gpu_workers

    workers, parts = gpu_workers(), batches(memory, _GPU_BATCH)
    running = [workers[at % len(workers)].submit(lambda part=part: work(part, Card())) for at, part in enumerate(parts)]
    return [future.result() for future in running]


def uploaded(texts: Ragged, processor: Processor) -> Any:
    # CuPy gives an empty array no address.
    return Texts(processor.upload(np.append(texts.values, np.uint8(0))), processor.upload(texts.offsets))
