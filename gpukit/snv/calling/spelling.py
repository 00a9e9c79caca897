"""The likeliest way to spell each haplotype as variants, so that records do not depend on a mapper's scores.

    reference   CTCTCTCTCTCTCTG
    haplotype   CTCTCTCTCTATCTCTG

A mapper shows an insertion of TA, as one gap is cheapest for it. Likelier is one more CT, and an SNV, which the other
chromosome or another sample may have too. The costs are those of the priors, in Phred units. A dense cluster is
priced apart, or its SNVs would be spelled as an insertion and a deletion.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpukit.device.jit import jit
from gpukit.device.twin.language import Byte, Int32, Int64, Pointer
from gpukit.device.twin.launch import Processor, kernel
from gpukit.device.twin.on_cpu import twin
from gpukit.genome.ragged import Int64s, offsets_of, ranges
from gpukit.genome.slices import slices, take_many
from gpukit.snv.calling.candidates import Candidates
from gpukit.snv.calling.regions import Differences, Pileup
from gpukit.snv.calling.windows import MOST_CANDIDATES, Windows, make_windows
from gpukit.snv.kernels.model import HAPLOTYPE_MARGIN, LONGEST_UNIT, NO_BASE
from gpukit.snv.kernels.pileup import SHIFT_BITS, UNUSABLE, deletion_at, insertion_at, snv_at
from gpukit.snv.model.thresholds import LIMITS
from gpukit.snv.model.variants import LONGEST, OFFSET_SHIFT, inserted_by

_TRANSITION, _TRANSVERSION, _GAP, _SLIP = (
    round(-10 * math.log10(rate))
    for rate in (LIMITS.transition, LIMITS.transversion, LIMITS.indel, LIMITS.repeat_indel)
)
_LONG_REPEAT, _FURTHER_UNIT, _DIVERGED = LIMITS.long_repeat, LIMITS.further_unit, LIMITS.diverged
_DETOUR = 16  # bases by which two gaps may cancel
_NEVER = 1 << 20


class _Costs(NamedTuple):
    transition: int
    transversion: int
    deletion: int  # of one base
    deleted_base: int  # each further one
    insertion: int
    inserted_base: int
    longest_unit: int  # that slips


_USUAL = _Costs(_TRANSITION, _TRANSVERSION, _GAP, 2, _GAP + 8, 8, LONGEST_UNIT)  # an inserted base is one of four
_DENSE = _Costs(14, 16, 25, 7, 25, 7, 0)  # where a tenth of the bases differ; in the ratios of a genome aligner


class _Pair(NamedTuple):
    """A haplotype and its reference. The table has a row for each base of that, and a column for each diagonal."""

    reference: Pointer[Byte]
    length: int
    calls: Pointer[Byte]  # the haplotype, as base calls
    size: int
    lowest: int  # diagonal
    width: int


class _Table(NamedTuple):
    costs: Pointer[Int32]
    gaps: Pointer[Int32]  # that leads to a cell: positive for a deletion, negative for an insertion, or 0
    deletions: Pointer[Int32]  # the cost and the length of the best open one, for each diagonal


def respelled(pileup: Pileup, found: Differences, candidates: Candidates) -> tuple[Candidates, Windows]:
    """The candidates with those of the likeliest spellings, and their windows."""
    windows = make_windows(pileup, found, candidates)
    doubtful = np.empty((2, len(windows.masks)), np.int64)
    rows, owners = doubtful[:, : _find_doubtful(windows, doubtful)]
    if not len(rows):
        return candidates, windows
    table, (bases, offsets) = windows.table[owners], take_many(windows.haplotypes, rows)
    starts = table["start"] - pileup.origin - HAPLOTYPE_MARGIN
    lengths, sizes = table["end"] - table["start"] + HAPLOTYPE_MARGIN, np.diff(offsets) - HAPLOTYPE_MARGIN
    width = int(abs(sizes - lengths).max()) + 2 * _DETOUR + 1
    cells = (int(lengths.max()) + 1) * width
    scratch: Any = _Table(*(np.empty(size, np.int32) for size in (cells, cells, 2 * width + 2)))
    keys, sources = np.full((2, len(rows), MOST_CANDIDATES), UNUSABLE)
    calls = np.where(bases == NO_BASE, 0, bases | 4).astype(np.uint8)
    arguments = pileup.reference, starts, lengths, calls, offsets, sizes, _USUAL, _DENSE, scratch, keys, sources
    Processor().run(_respell, len(rows), *arguments)

    haplotype, column = np.nonzero(keys != UNUSABLE)
    keys, sources = keys[haplotype, column], sources[haplotype, column] + offsets[haplotype]
    candidates = candidates.including(keys, slices(bases, sources, inserted_by(keys >> SHIFT_BITS)))
    # Each spelling is entered as reads, and as more of them than any other spelling of its haplotype has.
    votes = windows.shown[rows] + 1
    first = offsets_of(votes)[haplotype] + len(pileup.starts)
    reads, keys = ranges(first, first + votes[haplotype]), np.repeat(keys, votes[haplotype])
    found = Differences(*map(np.concatenate, zip(found, (keys, np.zeros_like(keys), reads), strict=True)))
    return candidates, make_windows(pileup, found, candidates)


@jit
def _find_doubtful(windows: Windows, doubtful: Int64s) -> int:
    """Lists and counts the haplotypes of several reads that have an indel, unless they differ by one slip and nothing
    else. The second row gets their windows.
    """
    changes, count = windows.changes, 0
    for window in range(len(windows.table)):
        indels = slips = 0
        for row in range(windows.candidates[window], windows.candidates[window + 1]):
            repeat = changes.ends[row] - changes.starts[row] - changes.deleted[row]
            indels |= windows.bits[row] * (changes.sizes[row] > 0)
            slips |= windows.bits[row] * (repeat >= changes.sizes[row])
        first = windows.table[window].first_haplotype
        for row in range(first, first + windows.table[window].haplotypes):
            mask = windows.masks[row]
            if mask & indels and windows.shown[row] > 1 and (mask & mask - 1 or not mask & slips):
                doubtful[0, count], doubtful[1, count], count = row, window, count + 1
    return count


@twin
def _offer(table: _Table, cell: int, cost: int, gap: int) -> None:
    if cost < table.costs[cell]:
        table.costs[cell], table.gaps[cell] = cost, gap


@twin
def _tract(reference: Pointer[Byte], unit: int) -> int:
    """The length of the repeat of two units or more that starts here, or 0. One of AA counts only as one of A."""
    if reference[-1] == reference[unit - 1]:
        return 0
    length = unit
    while length < LONGEST and reference[length] == reference[length - unit] and reference[length] != NO_BASE:
        length += 1
    if length < 2 * unit:
        return 0
    for shorter in range(1, unit):
        same = 0
        for step in range(unit):
            same += int(reference[step] == reference[step + shorter])
        if same == unit:
            return 0
    return length


@twin
def _slip(pair: _Pair, table: _Table, row: int, unit: int, tract: int) -> None:
    """Offers the loss and the gain of whole units of the repeat that starts at a row."""
    first = _GAP - (_GAP - _SLIP) * min(tract, _LONG_REPEAT) // _LONG_REPEAT
    for step in range(pair.width):
        column = pair.width - 1 - step  # downwards, so that no gain is offered on top of another
        cell, at = row * pair.width + column, row + pair.lowest + column
        if table.costs[cell] >= _NEVER:
            continue
        cost = table.costs[cell] + first
        for size in range(1, min(pair.width - 1 - column, pair.size - at, LONGEST) + 1):
            if pair.calls[at + size - 1] != pair.reference[row + (size - 1) % unit] + 4:
                break
            if size % unit == 0:
                _offer(table, cell + size, cost + (size // unit - 1) * _FURTHER_UNIT, -size)
        for units in range(1, min(tract, column, pair.length - row, LONGEST) // unit + 1):
            _offer(table, cell + units * unit * (pair.width - 1), cost + (units - 1) * _FURTHER_UNIT, units * unit)


@twin
def _fill(pair: _Pair, table: _Table, costs: _Costs) -> int:
    """The least cost."""
    for cell in range((pair.length + 1) * pair.width):
        table.costs[cell] = _NEVER
    for cell in range(2 * pair.width + 2):
        table.deletions[cell] = _NEVER
    table.costs[-pair.lowest] = 0
    for row in range(1, pair.length + 1):
        base, insertion, inserted = pair.reference[row - 1], _NEVER, 0
        for column in range(max(1 - row - pair.lowest, 0), min(pair.size - row - pair.lowest + 1, pair.width)):
            cell, call = row * pair.width + column, pair.calls[row + pair.lowest + column - 1]
            cost = table.costs[cell - pair.width]
            if call != (base + 4) & 7:
                cost += (
                    _NEVER
                    if base == NO_BASE or call == 0
                    else costs.transition
                    if call & 3 ^ base == 2
                    else costs.transversion
                )
            if cost <= table.costs[cell]:  # at a tie, which leaves gaps leftmost
                table.costs[cell], table.gaps[cell] = cost, 0
            deletion, deleted = (
                table.deletions[2 * column + 2] + costs.deleted_base,
                table.deletions[2 * column + 3] + 1,
            )
            if column + 1 < pair.width and table.costs[cell - pair.width + 1] + costs.deletion < deletion:
                deletion, deleted = table.costs[cell - pair.width + 1] + costs.deletion, 1
            table.deletions[2 * column], table.deletions[2 * column + 1] = deletion, deleted
            _offer(table, cell, deletion, deleted)
            _offer(table, cell, insertion, -inserted)
            insertion, inserted = insertion + costs.inserted_base, inserted + 1
            if table.costs[cell] + costs.insertion < insertion:
                insertion, inserted = table.costs[cell] + costs.insertion, 1
        for unit in range(1, costs.longest_unit + 1):
            tract = _tract(pair.reference + row, unit)
            if tract:
                _slip(pair, table, row, unit, tract)
    return table.costs[pair.length * pair.width + pair.size - pair.length - pair.lowest]


@twin
def _one_gap(pair: _Pair) -> int:
    """Where the haplotype has a gap, if that is all that differs; or -1."""
    shorter, same = min(pair.length, pair.size), 0
    if not 0 < abs(pair.length - pair.size) <= LONGEST:
        return -1
    while same < shorter and pair.calls[pair.size - 1 - same] == (pair.reference[pair.length - 1 - same] + 4) & 7:
        same += 1
    for at in range(shorter - same):
        if pair.calls[at] != (pair.reference[at] + 4) & 7:
            return -1
    return shorter - same


@twin
def _key(pair: _Pair, start: int, row: int, at: int, gap: int) -> int:
    """Of the change at a row and at a base of the haplotype. `start` is the place of the first row."""
    if gap == 0:
        return snv_at(start + row, pair.calls[at])
    if abs(gap) > LONGEST:
        return UNUSABLE
    if gap > 0:
        return deletion_at(pair.reference + -start, start + row, gap)
    return insertion_at(pair.reference + -start, start + row, pair.calls + at, -gap)


@twin
def _trace(
    pair: _Pair, table: _Table, start: int, most_gaps: int, keys: Pointer[Int64], sources: Pointer[Int64]
) -> int:
    """Whether the spelling is usable. It is not if gaps collide, or if it cuts new bases into several insertions."""
    row, at, count, gaps, insertions, novel, limit = pair.length, pair.size, 0, 0, 0, 0, start + pair.length
    while row > 0:
        gap = table.gaps[row * pair.width + at - row - pair.lowest]
        row, at = row - (max(gap, 0) if gap else 1), at - (max(-gap, 0) if gap else 1)
        if gap == 0 and pair.calls[at] & 3 == pair.reference[row] & 3:
            continue
        key, gaps, insertions = _key(pair, start, row, at, gap), gaps + int(gap != 0), insertions + int(gap < 0)
        for step in range(-gap):
            novel |= int(pair.calls[at + step] & 3 != pair.reference[row + step])
        is_tangled = (gap != 0 and start + row + max(gap, 1) > limit) or (novel and insertions > 1)
        if key == UNUSABLE or count == MOST_CANDIDATES or gaps > most_gaps or is_tangled:
            for step in range(count):
                keys[step] = UNUSABLE
            return 0
        keys[count], sources[count], count = key, at, count + 1
        limit = key >> SHIFT_BITS + OFFSET_SHIFT if gap else limit
    return 1


@kernel
def _respell(
    item: int,
    reference: Pointer[Byte],
    starts: Pointer[Int64],
    lengths: Pointer[Int64],
    calls: Pointer[Byte],
    offsets: Pointer[Int64],
    sizes: Pointer[Int64],
    usual: _Costs,
    dense: _Costs,
    table: _Table,
    all_keys: Pointer[Int64],
    all_sources: Pointer[Int64],
) -> None:
    """For one thread only. A source counts from the haplotype's start. Without keys, the mapper's spelling stays."""
    keys, sources = all_keys + item * MOST_CANDIDATES, all_sources + item * MOST_CANDIDATES
    start, gain = starts[item], sizes[item] - lengths[item]
    band, width = min(gain, 0) - _DETOUR, abs(gain) + 2 * _DETOUR + 1
    pair = _Pair(reference + start, lengths[item], calls + offsets[item], sizes[item], band, width)
    # Two slips may be as likely as one gap, but one record is plainer.
    alone = _one_gap(pair)
    if alone < 0 or gain > 0:
        cost, most_gaps = _fill(pair, table, usual), MOST_CANDIDATES if alone < 0 else 1
        if cost >= _NEVER:
            return
        if cost > _DIVERGED + dense.deletion and _DIVERGED + _fill(pair, table, dense) >= cost:
            _fill(pair, table, usual)
        if _trace(pair, table, start, most_gaps, keys, sources):
            return
    if alone >= 0:
        keys[0], sources[0] = _key(pair, start, alone, alone, -gain), alone
    else:
        _fill(pair, table, dense)
        _trace(pair, table, start, MOST_CANDIDATES, keys, sources)
