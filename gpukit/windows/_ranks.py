"""Extremes and order statistics on the CPU. All but `extreme` slide counts of small codes along the intervals."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from gpukit.device._jit import inline, jit

Array = Any


@jit
def extreme(keys: Array, runs: tuple[Array, Array, Array], size: int, step: int, flip: int, output: Array) -> None:
    """The largest key of each window, or with `flip` -1 the smallest.

    A window is a suffix of the last window that was scanned backwards, and what has entered since: two visits a value.
    """
    begins, ends, firsts = runs
    suffixes = np.empty(min(size, len(keys)), np.int64)
    for run in range(len(begins)):
        start = scanned_start = scanned_end = right = begins[run]
        limit, entered = ends[run], 0
        for window in range(firsts[run], firsts[run + 1]):
            end = min(start + size, limit)
            if start >= scanned_end:
                scanned_start, scanned_end = start, end
                best = entered = keys[np.uint64(end - 1)] ^ flip
                for position in range(end - 1, start - 1, -1):
                    best = max(best, keys[np.uint64(position)] ^ flip)
                    suffixes[np.uint64(position - start)] = best
            elif end - right == 1:
                entered = max(entered, keys[np.uint64(right)] ^ flip)
            else:
                for position in range(right, end):
                    entered = max(entered, keys[np.uint64(position)] ^ flip)
            output[np.uint64(window)] = max(entered, suffixes[np.uint64(start - scanned_start)]) ^ flip
            start, right = start + step, end


# The codes in the window form a bit set with 64-way levels: node `base + code` is bit `node & 63` of word `node >> 6`,
# and a word that is not zero is itself a node of the level above.


@inline
def _toggle(words: Array, node: int) -> None:
    while node:
        before = words[np.uint64(node >> 6)]
        after = words[np.uint64(node >> 6)] = before ^ (1 << (node & 63))
        node = 0 if before and after else node >> 6


@inline
def _next_code(words: Array, base: int, code: int) -> int:
    node = base + code
    while not words[node >> 6] & (-2 << (node & 63)):
        node >>= 6
    node = (node & ~63) + trailing_zeros(words[node >> 6] & (-2 << (node & 63)))
    while node < base:
        node = (node << 6) + trailing_zeros(words[node])
    return node - base


@inline
def _previous_code(words: Array, base: int, code: int) -> int:
    node = base + code
    while not words[node >> 6] & ~(-1 << (node & 63)):
        node >>= 6
    node = (node | 63) - leading_zeros(words[node >> 6] & ~(-1 << (node & 63)))
    while node < base:
        node = (node << 6) + 63 - leading_zeros(words[node])
    return node - base


@jit
def select(codes: Array, base: int, starts: Array, ends: Array, ranks: Array, lower: Array, upper: Array) -> None:
    """The codes of each rank and the next. `base` is a power of two above every code.

    The answer moves by at most one present code for each value that enters or leaves.
    """
    counts, words = np.zeros(base, np.int32), np.zeros(base // 32 + 1, np.int64)
    left = right = code = below = 0  # `below` values of the window have codes under `code`
    for window in range(len(starts)):
        start, end, rank = starts[window], ends[window], ranks[window]
        right = max(right, start)
        stop = min(start, ends[window - 1]) if window else 0
        while right < end:
            entering = codes[np.uint64(right)]
            counts[np.uint32(entering)] += 1
            if counts[np.uint32(entering)] == 1:
                _toggle(words, base + entering)
            below += entering < code
            right += 1
        while left < stop:
            leaving = codes[np.uint64(left)]
            counts[np.uint32(leaving)] -= 1
            if counts[np.uint32(leaving)] == 0:
                _toggle(words, base + leaving)
            below -= leaving < code
            left += 1
        left = start
        if start < end:
            while below > rank:
                code = _previous_code(words, base, code)
                below -= counts[np.uint64(code)]
            while below + counts[np.uint64(code)] <= rank:
                below += counts[np.uint64(code)]
                code = _next_code(words, base, code)
        lower[window] = code
        last_of_code = below + counts[np.uint64(code)] == rank + 1 < end - start
        upper[window] = _next_code(words, base, code) if last_of_code else code


@inline
def _replay(tree: Array, node: int, change: int) -> None:
    best = tree[np.uint64(node)] = tree[np.uint64(node)] + change
    while node > 1:
        best = max(best, tree[np.uint64(node ^ 1)])
        node >>= 1
        tree[np.uint64(node)] = best


@jit
def mode(codes: Array, base: int, starts: Array, ends: Array, output: Array) -> None:
    """A tournament among the codes: a leaf holds its count above its complemented code, so ties go to the smallest."""
    tree = np.zeros(2 * base, np.int64)
    for code in range(base):
        tree[base + code] = base - 1 - code
    tree[1] = base - 1
    left = right = 0
    for window in range(len(starts)):
        start, end = starts[window], ends[window]
        for position in range(left, min(start, right)):
            _replay(tree, base + codes[position], -base)
        for position in range(max(start, right), end):
            _replay(tree, base + codes[position], base)
        left, right = start, end
        output[window] = ~tree[1] & (base - 1)


@jit
def histogram(bins: Array, starts: Array, ends: Array, output: Array) -> None:
    counts = np.zeros(output.shape[1] + 1, np.int64)
    left = right = 0
    for window in range(len(starts)):
        start, end = starts[window], ends[window]
        for position in range(left, min(start, right)):
            counts[bins[position]] -= 1
        for position in range(max(start, right), end):
            counts[bins[position]] += 1
        left, right = start, end
        for column in range(output.shape[1]):
            output[window, column] = counts[column]
