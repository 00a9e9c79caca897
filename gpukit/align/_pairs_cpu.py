"""Pairs on the CPU in 32 bits: every mode, matrix and length. The twin of `pairs.cu`.

The query runs along the columns and the target down the rows. A row of `spans` is a pair: the start and length of
its query, then of its target. A long query is cut into strips of columns; a traceback keeps only the edges between
strips, and fills each strip again when it gets there.
"""

from typing import Any

import numpy as np
from numpy import int32
from numpy.typing import NDArray

from gpukit.align._costs import GLOBAL, LOCAL, Costs
from gpukit.device._jit import inline, jit

Codes = NDArray[np.uint8]
Integers = NDArray[np.int32]

STRIP = 1024
MATCH, INSERTION, DELETION = range(3)  # BAM's numbers; a run is its length << 4 | its operation
SCORE, QUERY_END, TARGET_END, QUERY_START, TARGET_START, RUN_COUNT = range(6)  # the columns of a result

_IMPOSSIBLE = -(1 << 30)
_NOT_DIAGONAL, _NOT_DELETION, _LONGER_DELETION, _LONGER_INSERTION = 8, 4, 2, 1


@inline
def _border(free: bool, costs: Costs, length: int) -> int:
    """The score of `length` letters against nothing."""
    return 0 if free or length == 0 else -costs.first - (length - 1) * costs.extend


@jit
def _fill_strip(
    query: Codes,
    target: Codes,
    costs: Costs,
    mode: int,
    column: int,
    edges: Integers,
    best: Integers,
    trace: NDArray[np.uint8],
) -> None:
    """Fill the strip that starts at `column`; `query` is its letters.

    `edges[row]` holds the score and the insertion score left of the strip, and then right of it. `best[0]` and
    `best[1]` get each column's highest score and the first row with it; in global mode, its last row. `trace` gets each
    cell's choices, unless it is empty.
    """
    width, first, extend = len(query), int32(costs.first), int32(costs.extend)
    floor = int32(0 if mode == LOCAL else _IMPOSSIBLE)
    work = np.empty((6 + len(costs.matrix), width + 1), np.int32)
    above, scores, deletions, insertions, diagonals, profile = work[0], work[1], work[2], work[3], work[4], work[6:]
    ramp, highest, highest_row, profiled = work[5], best[0], best[1], 0
    for k in range(width + 1):
        above[k], deletions[k], ramp[k] = _border(mode == LOCAL, costs, column + k), _IMPOSSIBLE, k * extend
    for k in range(width):
        highest[k], highest_row[k] = above[k + 1], 0
    for row in range(len(target)):
        letter = target[row]
        gains = profile[letter]
        if not profiled >> letter & 1:
            profiled |= 1 << int(letter)
            for k in range(width):
                gains[k] = costs.matrix[letter, query[k]]
        if column == 0:
            edges[row, 0], edges[row, 1] = _border(mode != GLOBAL, costs, row + 1), _IMPOSSIBLE
        scores[0] = edges[row, 0]
        for k in range(width):
            deletions[k] = max(int32(deletions[k] - extend), int32(above[k + 1] - first))
            diagonals[k] = above[k] + gains[k]
        for k in range(width):
            scores[k + 1] = max(diagonals[k], deletions[k], floor)
        # The one loop that cannot be vectorised: on a ramp, insertions are a running maximum.
        running = int32(edges[row, 1] - extend + first)
        for k in range(width):
            insertions[k] = running = max(running, int32(scores[k] + ramp[k]))
        for k in range(width):
            insertions[k] -= ramp[k] + first
            scores[k + 1] = max(scores[k + 1], insertions[k])
        if mode == GLOBAL:
            highest[width - 1], highest_row[width - 1] = scores[width], row + 1
        else:
            for k in range(width):
                highest_row[k] = max(highest_row[k], int32((scores[k + 1] > highest[k]) * (row + 1)))
                highest[k] = max(highest[k], scores[k + 1])
        if len(trace):
            choices = trace[row]
            for k in range(width):
                choices[k] = (
                    _NOT_DIAGONAL * (diagonals[k] < scores[k + 1])
                    | _NOT_DELETION * (deletions[k] < scores[k + 1])
                    | _LONGER_DELETION * (int32(above[k + 1] - first) < deletions[k])
                    | _LONGER_INSERTION * (int32(scores[k] - first) < insertions[k])
                )
        edges[row, 0], edges[row, 1] = scores[width], insertions[width - 1]
        above, scores = scores, above


@inline
def _note_end(best: Integers, column: int, width: int, mode: int, result: Integers) -> None:
    """Keep the best end so far: of equal ones the first in the target, then in the query."""
    for k in range(0 if mode == LOCAL else width - 1, width):
        score, row = best[0, k], best[1, k]
        if mode != LOCAL or score > result[SCORE] or (score == result[SCORE] and row < result[TARGET_END]):
            result[SCORE], result[QUERY_END], result[TARGET_END] = score, column + k + 1, row


@jit
def find_ends(
    queries: Codes, targets: Codes, spans: NDArray[np.int64], costs: Costs, mode: int, prefixes: Integers
) -> Integers:
    """Each pair's score and ends. `prefixes`, unless empty, gets the best of every query position, pair after pair."""
    results = np.zeros((len(spans), TARGET_END + 1), np.int32)
    best, no_trace, filled = np.empty((2, STRIP), np.int32), np.empty((0, 0), np.uint8), 0
    for pair in range(len(spans)):
        query = queries[spans[pair, 0] : spans[pair, 0] + spans[pair, 1]]
        target = targets[spans[pair, 2] : spans[pair, 2] + spans[pair, 3]]
        edges = np.empty((len(target), 2), np.int32)
        for column in range(0, len(query), STRIP):
            strip = query[column : column + STRIP]
            _fill_strip(strip, target, costs, mode, column, edges, best, no_trace)
            _note_end(best, column, len(strip), mode, results[pair])
            for k in range(len(strip) if len(prefixes) else 0):
                prefixes[filled, 0], prefixes[filled, 1] = best[0, k], best[1, k]
                filled += 1
    return results


@inline
def _add_run(runs: NDArray[np.uint32], count: int, operation: int, length: int) -> int:
    if count and runs[count - 1] & 15 == operation:
        runs[count - 1] += length << 4
    elif length:
        runs[count] = length << 4 | operation
        count += 1
    return count


@jit
def trace_pairs(
    queries: Codes, targets: Codes, spans: NDArray[np.int64], costs: Costs, mode: int, runs: NDArray[np.uint32]
) -> Integers:
    """Each pair's result. `runs` gets the CIGARs, one after another, each from its end to its start."""
    results = np.zeros((len(spans), RUN_COUNT + 1), np.int32)
    best, no_trace = np.empty((2, STRIP), np.int32), np.empty((0, 0), np.uint8)
    for pair in range(len(spans)):
        query = queries[spans[pair, 0] : spans[pair, 0] + spans[pair, 1]]
        target = targets[spans[pair, 2] : spans[pair, 2] + spans[pair, 3]]
        result, strips = results[pair], (len(query) + STRIP - 1) // STRIP
        edges = np.empty((strips + 1, len(target), 2), np.int32)
        trace = np.empty((len(target), min(len(query), STRIP)), np.uint8)
        for strip in range(strips):
            column, before, after = strip * STRIP, edges[strip], edges[strip + 1]
            for row in range(len(target) if strip else 0):
                after[row, 0], after[row, 1] = before[row, 0], before[row, 1]
            letters = query[column : column + STRIP]
            _fill_strip(letters, target, costs, mode, column, after, best, trace if strip == strips - 1 else no_trace)
            _note_end(best, column, len(letters), mode, result)

        column, row, score = int(result[QUERY_END]), int(result[TARGET_END]), int(result[SCORE])
        strip, state, count = strips - 1, MATCH, 0
        while column and row and not (mode == LOCAL and state == MATCH and score == 0):
            if column <= strip * STRIP:
                strip = (column - 1) // STRIP
                _fill_strip(
                    query[strip * STRIP : column], target[:row], costs, mode, strip * STRIP, edges[strip], best, trace
                )
            choices: Any = trace[row - 1, column - 1 - strip * STRIP]
            if state == MATCH and choices & _NOT_DIAGONAL:
                state = INSERTION if choices & _NOT_DELETION else DELETION
            count = _add_run(runs, count, state, 1)
            column, row = column - (state != DELETION), row - (state != INSERTION)
            if state == MATCH:
                score -= costs.matrix[target[row], query[column]]
            elif choices & (_LONGER_DELETION if state == DELETION else _LONGER_INSERTION):
                score += costs.extend
            else:
                score, state = score + costs.first, MATCH
        if mode != LOCAL:
            count, column = _add_run(runs, count, INSERTION, column), 0
        if mode == GLOBAL:
            count, row = _add_run(runs, count, DELETION, row), 0
        result[QUERY_START], result[TARGET_START], result[RUN_COUNT] = column, row, count
        runs = runs[count:]
    return results
