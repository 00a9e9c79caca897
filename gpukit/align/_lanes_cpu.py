"""Local scores on the CPU in 16 bits, a sequence in each lane. The twin of `reads.cu` and `scan.cu`.

A score of `SATURATED` may be too low, and must be computed again in 32 bits. Several rows are filled in one pass over
the columns, which keeps most cells in registers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit.align._alphabet import CODES, LETTERS, PAD
from gpukit.align._costs import Costs
from gpukit.align._vectors import LANES, add, broadcast, load, maximum, reduce, store, where_equal
from gpukit.device._jit import inline, jit

Codes = NDArray[np.uint8]
Indices = NDArray[np.int64]

_T, _U = LETTERS.index("T"), LETTERS.index("U")
_SCAN_ROWS = 4


@inline
def _cell(diagonal: Any, gain: Any, deletion: Any, insertion: Any, first: Any, extend: Any) -> tuple[Any, Any, Any]:
    """A cell's score, and the gap scores for the cells below it and right of it."""
    score = maximum(maximum(add(diagonal, gain), insertion), deletion)
    opened = reduce(score, first)
    return score, maximum(reduce(deletion, extend), opened), maximum(reduce(insertion, extend), opened)


@inline
def _aligned_zeros(vectors: int) -> NDArray[np.int16]:
    """No vector straddles a cache line."""
    room = np.zeros((vectors + 2) * LANES, np.int16)
    skip = -np.int64(room.ctypes.data) % 64 // 2
    return room[skip : skip + vectors * LANES]


@inline
def _interleave(codes: Codes, spans: Indices, field: int, unequal: int) -> NDArray[np.int16]:
    """A vector for each position, in an even number. All but the four bases become `unequal`."""
    longest = 0
    for lane in range(len(spans)):
        longest = max(longest, spans[lane, field + 1])
    bases = _aligned_zeros(longest + longest % 2)
    for at in range(len(bases)):
        bases[at] = unequal
    for lane in range(len(spans)):
        sequence = codes[spans[lane, field] : spans[lane, field] + spans[lane, field + 1]]
        for at in range(len(sequence)):
            bases[at * LANES + lane] = min(sequence[at], _T) if sequence[at] <= _U else unequal
    return bases


@jit
def score_reads(queries: Codes, targets: Codes, spans: Indices, costs: Costs) -> NDArray[np.int32]:
    """Pairs under a scoring with one match and one mismatch. Neighbours in `spans` should be of like lengths."""
    match, mismatch = broadcast(costs.matrix[0, 0]), broadcast(costs.matrix[0, 1])
    first, extend, zero = broadcast(costs.first), broadcast(costs.extend), broadcast(0)
    scores, lanes = np.empty(len(spans), np.int32), np.empty(LANES, np.int16)
    for pair in range(0, len(spans), LANES):
        group = spans[pair : pair + LANES]
        query, target = _interleave(queries, group, 0, -1), _interleave(targets, group, 2, -2)
        state, best = _aligned_zeros(2 * len(query) // LANES), zero
        for row in range(0, len(target) // LANES, 2):
            upper, lower = load(target, row), load(target, row + 1)
            corner = left = upper_insertion = lower_insertion = zero
            for k in range(len(query) // LANES):
                base, deletion = load(query, k), load(state, 2 * k + 1)
                gain = where_equal(base, upper, match, mismatch)
                high, deletion, upper_insertion = _cell(corner, gain, deletion, upper_insertion, first, extend)
                gain = where_equal(base, lower, match, mismatch)
                low, deletion, lower_insertion = _cell(left, gain, deletion, lower_insertion, first, extend)
                corner, left, best = load(state, 2 * k), high, maximum(best, maximum(high, low))
                store(state, 2 * k, low)
                store(state, 2 * k + 1, deletion)
        store(lanes, 0, best)
        for lane in range(len(group)):
            scores[pair + lane] = lanes[lane]
    return scores


@jit
def scan(
    queries: Codes, offsets: Indices, subjects: Codes, starts: Indices, lengths: Indices, costs: Costs
) -> NDArray[np.int32]:
    """Every query against every subject. Neighbouring subjects should be of like lengths."""
    first, extend, zero = broadcast(costs.first), broadcast(costs.extend), broadcast(0)
    count = len(offsets) - 1
    scores = np.empty((count, len(starts)), np.int32)
    profile = _aligned_zeros(CODES * _SCAN_ROWS)
    used = np.zeros(CODES, np.bool_)
    for at in range(offsets[0], offsets[count]):
        used[queries[at]] = True
    letters = np.empty(_SCAN_ROWS * LANES, np.uint8)
    for subject in range(0, len(starts), LANES):
        width, longest = min(LANES, len(starts) - subject), 0
        for lane in range(width):
            longest = max(longest, lengths[subject + lane])
        state, bests = _aligned_zeros(2 * (offsets[count] - offsets[0])), _aligned_zeros(count)
        for row in range(0, longest, _SCAN_ROWS):
            for lane in range(LANES):
                for step in range(_SCAN_ROWS):
                    inside = lane < width and row + step < lengths[subject + lane]
                    letters[step * LANES + lane] = subjects[starts[subject + lane] + row + step] if inside else PAD
            for code in range(CODES):
                if used[code]:
                    for at in range(_SCAN_ROWS * LANES):
                        profile[code * _SCAN_ROWS * LANES + at] = costs.matrix[letters[at], code]
            for query in range(count):
                best, columns = load(bests, query), queries[offsets[query] : offsets[query + 1]]
                base = 2 * (offsets[query] - offsets[0])
                corner = left0 = left1 = left2 = gap0 = gap1 = gap2 = gap3 = zero
                for k in range(len(columns)):
                    gains, deletion = columns[k] * _SCAN_ROWS, load(state, base + 2 * k + 1)
                    score0, deletion, gap0 = _cell(corner, load(profile, gains), deletion, gap0, first, extend)
                    score1, deletion, gap1 = _cell(left0, load(profile, gains + 1), deletion, gap1, first, extend)
                    score2, deletion, gap2 = _cell(left1, load(profile, gains + 2), deletion, gap2, first, extend)
                    score3, deletion, gap3 = _cell(left2, load(profile, gains + 3), deletion, gap3, first, extend)
                    corner, left0, left1, left2 = load(state, base + 2 * k), score0, score1, score2
                    best = maximum(best, maximum(maximum(score0, score1), maximum(score2, score3)))
                    store(state, base + 2 * k, score3)
                    store(state, base + 2 * k + 1, deletion)
                store(bests, query, best)
        for query in range(count):
            for lane in range(width):
                scores[query, subject + lane] = bests[query * LANES + lane]
    return scores
