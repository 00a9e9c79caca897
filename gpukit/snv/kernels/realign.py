"""What it costs to explain a read by each haplotype of a window.

The read's own alignment says where it enters the window and where it leaves it, which gives two diagonals against each
haplotype. The read follows one of them, or changes from the first to the second with one gap:

    haplotype   ACGTCAAAAAAAAGTCCGT
    read        ACGTC-AAAAAAAGTCCGT     a slip in a run of 8: cheap, if the sample's reads often slip there
"""

from typing import NamedTuple

from gpukit.device.twin.bits import trailing_zeros, without_lowest
from gpukit.device.twin.language import Byte, Int16, Int32, Int64, Pointer
from gpukit.device.twin.launch import kernel
from gpukit.device.twin.on_cpu import twin
from gpukit.reads.bam.record_layout import ALIGNED, ON_READ, ON_REFERENCE
from gpukit.snv.kernels.compare import AT_ONCE, mismatches
from gpukit.snv.kernels.model import (
    HAPLOTYPE_MARGIN,
    LONGEST_UNIT,
    TRACT_LENGTHS,
    Costs,
    Haplotypes,
    Pile,
    Read,
    Window,
)

HOPELESS = 999  # the highest cost that is reported
NO_DIAGONAL = 1 << 40


class Pairs(NamedTuple):
    """Each read in each window that it touches."""

    read: Pointer[Int32]
    window: Pointer[Int32]
    offsets: Pointer[Int64]  # of its costs


class _Trial(NamedTuple):
    calls: Pointer[Byte]  # the part of the read that lies in the window
    length: int
    haplotype: Pointer[Byte]
    size: int


@twin
def _index_at(read: Read, cigar: Pointer[Int32], target: int) -> int:
    """Which base of the read lies at a place, as if its alignment went on straight at both ends."""
    index, place, found = 0, read.start, 0
    is_first = True
    for operation in range(read.operations):
        kind, size = cigar[operation] & 15, cigar[operation] >> 4
        if ALIGNED >> kind & 1:
            if target < place + size:
                return index + (target - place if is_first else max(target - place, 0))
            found, is_first = index + target - place, False
        index += size * (ON_READ >> kind & 1)
        place += size * (ON_REFERENCE >> kind & 1)
    return found


@twin
def _base(trial: _Trial, at: int) -> int:
    return trial.haplotype[min(max(at, 0), trial.size - 1)]


@twin
def _mismatch(trial: _Trial, index: int, diagonal: int, costs: Costs) -> int:
    call, base = trial.calls[index], _base(trial, index + diagonal)
    return costs.mismatch[call >> 2] if call & 3 != base and base < 4 else 0


@twin
def _straight(trial: _Trial, diagonal: int, costs: Costs) -> int:
    total = 0
    if diagonal < 0 or diagonal + trial.length > trial.size:
        for index in range(trial.length):
            total += _mismatch(trial, index, diagonal, costs)
        return total
    for first in range(0, trial.length, AT_ONCE):
        bits = mismatches(trial.calls + first, trial.haplotype + (first + diagonal), trial.length - first, 0)
        while bits:
            total += costs.mismatch[trial.calls[first + trailing_zeros(bits)] >> 2]
            bits = without_lowest(bits)
    return total


@twin
def _gap_cost(trial: _Trial, index: int, at: int, lost: int, costs: Costs) -> int:
    """The read lacks `lost` bases of the haplotype from `at`; or, if that is negative, has more from `index`."""
    size = abs(lost)
    cost = costs.gap + (size - 1) * costs.further_gap
    for unit in range(1, min(size, LONGEST_UNIT) + 1):
        if size % unit:
            continue
        repeats = 0
        for step in range(size):
            gapped = _base(trial, at + step) if lost > 0 else trial.calls[index + step] & 3
            repeats += int(gapped == _base(trial, at + step % unit))
        if repeats == size:
            first, last = at, at
            while first > 0 and _base(trial, first - 1) == _base(trial, first - 1 + unit):
                first -= 1
            while last + unit < trial.size and _base(trial, last) == _base(trial, last + unit):
                last += 1
            slip = costs.slip[(unit - 1) * TRACT_LENGTHS + min(last + unit - first, TRACT_LENGTHS - 1)]
            return min(cost, slip + (size // unit - 1) * costs.further_slip)
    return cost


@twin
def _align(trial: _Trial, entry: int, leaving: int, costs: Costs) -> tuple[int, int]:
    """The cost, and the one diagonal that the read follows, or NO_DIAGONAL if it changes between them."""
    entering = _straight(trial, entry, costs)
    if entry == leaving:
        return entering, entry
    total = _straight(trial, leaving, costs)
    extra = max(entry - leaving, 0)
    best, diagonal = min(entering, total), entry if entering <= total else leaving
    for index in range(min(extra, trial.length)):
        total -= _mismatch(trial, index, leaving, costs)
    least, split = best, 0
    for index in range(trial.length - extra - 1):
        total += _mismatch(trial, index, entry, costs) - _mismatch(trial, index + extra, leaving, costs)
        if total < least:
            least, split = total, index + 1
    if split:
        least += _gap_cost(trial, split, split + entry, leaving - entry, costs)
        if least < best:
            return least, NO_DIAGONAL
    return best, diagonal


@kernel
def realign(
    pair: int, pairs: Pairs, pile: Pile, windows: Pointer[Window], all_of: Haplotypes, costs: Costs, out: Pointer[Int16]
) -> None:
    read, window = pile.reads[pairs.read[pair]], windows[pairs.window[pair]]
    enters = _index_at(read, pile.cigars + read.cigar, window.start)
    leaves = _index_at(read, pile.cigars + read.cigar, window.end)
    # Bases that the mapper clipped may be an insertion, and what follows it.
    first = max(enters - (window.longest_insertion if read.start > window.start else 0), 0)
    after = min(leaves + (window.longest_insertion if read.end < window.end else 0), read.length)
    results, offsets = out + pairs.offsets[pair], all_of.offsets + window.first_haplotype
    for number in range(window.haplotypes):
        results[number] = HOPELESS
    for _ in range(2):
        least, best_size, followed = HOPELESS, 0, NO_DIAGONAL
        for number in range(window.haplotypes):
            size = offsets[number + 1] - offsets[number]
            trial = _Trial(pile.calls + read.calls + first, max(after - first, 0), all_of.bases + offsets[number], size)
            entry, leaving = HAPLOTYPE_MARGIN + first - enters, size - HAPLOTYPE_MARGIN + first - leaves
            cost, diagonal = _align(trial, entry, leaving, costs)
            results[number] = min(results[number], cost)
            if cost < least:
                least, best_size, followed = cost, size, diagonal if entry != leaving else NO_DIAGONAL
        if followed == NO_DIAGONAL:
            return
        # The mapper had one end wrong. From the right one, the other haplotypes may be only a slip away.
        enters, leaves = HAPLOTYPE_MARGIN + first - followed, best_size - HAPLOTYPE_MARGIN + first - followed
