"""Searching and sorting for compiled code. Numba's own are slow to compile, and gain nothing from near order."""

from gpukit.device.jit import inline, jit
from gpukit.genome.ragged import Int64s


@inline
def count_below(values: Int64s, limit: int, guess: int) -> int:
    """How many of the sorted values are less than `limit`. It takes a step for each by which the guess is off."""
    while guess < len(values) and values[guess] < limit:
        guess += 1
    while guess > 0 and values[guess - 1] >= limit:
        guess -= 1
    return guess


@jit
def sort_pairs(firsts: Int64s, seconds: Int64s, start: int, end: int) -> None:
    """Shell's sort of the rows [start, end) of two columns, by the first and then by the second."""
    gap = 1
    while 9 * gap < end - start:
        gap = 3 * gap + 1
    while gap:
        for row in range(start + gap, end):
            first, second, at = firsts[row], seconds[row], row
            while at - gap >= start and (
                firsts[at - gap] > first or (firsts[at - gap] == first and seconds[at - gap] > second)
            ):
                firsts[at], seconds[at] = firsts[at - gap], seconds[at - gap]
                at -= gap
            firsts[at], seconds[at] = first, second
        gap //= 3
