"""Read length and fragment sizes, from a sample of a file's first records."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.reads.bam.records import Records
from gpukit.reads.batch.flags import MATE_REVERSE, MATE_UNMAPPED, NOT_COUNTED, PAIRED, REVERSE, SUPPLEMENTARY
from gpukit.reads.mapping.habits import Habit
from gpukit.reads.mapping.technology import LONGEST_SHORT_READ, Technology, are_long

LONGEST_FRAGMENT = 20_000
_SAMPLE, _SPREAD_SAMPLE, _MOST_READS = 100_000, 50_000, 1_000_000
_TILE, _READS_A_TILE, _SURE = 1000, 100, 20  # bases; reads; mapping quality
_SPREAD_BASES, _MOST_BASES = 10_000_000, 100_000_000  # in a sample of long reads
_FEWEST_PAIRS = 30
_UNKNOWN_RATE, _NOISIEST = 0.05, 0.25  # edits for each base of a long read


@dataclass(frozen=True)
class Library:
    read_length: int
    edit_rate: float  # errors and small variants, for each base
    fragment: int = 0  # the median; 0 if pairs cannot be used
    deviation: float = 0.0
    longest: int = 0  # a longer fragment is discordant
    is_long: bool = False
    mate_distance: int = 0  # the median, if pairs cannot be used
    habits: tuple[Habit, ...] = ()

    @property
    def paired(self) -> bool:
        return self.fragment > 0

    @property
    def hides_junctions(self) -> bool:
        return not {Habit.HARD_CLIPS, Habit.NO_BASES, Habit.UNSURE}.isdisjoint(self.habits)

    @property
    def reach(self) -> int:
        """How far from a break a read can lie that tells of it."""
        return max(self.longest, self.read_length)


@inline
def counts(columns: NDArray[np.int32], row: int) -> bool:
    """One record for each mapped read that is no duplicate. `columns` are those of `Records`."""
    return bool(columns[3, row] & (NOT_COUNTED | SUPPLEMENTARY) == 0 and columns[0, row] >= 0)


@inline
def opens(columns: NDArray[np.int32], row: int) -> bool:
    """The forward read of each pair whose reads face each other."""
    facing = columns[3, row] & (PAIRED | MATE_UNMAPPED | REVERSE | MATE_REVERSE) == PAIRED | MATE_REVERSE
    near = columns[0, row] == columns[5, row] and 0 < columns[7, row] < LONGEST_FRAGMENT
    return bool(facing and near and counts(columns, row))


def is_counted(records: Records) -> NDArray[np.bool_]:
    _test_rows(records.columns, False, passed := np.empty(len(records), bool))
    return passed


def opens_fragment(records: Records) -> NDArray[np.bool_]:
    _test_rows(records.columns, True, passed := np.empty(len(records), bool))
    return passed


@jit
def _test_rows(columns: NDArray[np.int32], must_open: bool, passed: NDArray[np.bool_]) -> None:
    for row in range(len(passed)):
        passed[row] = opens(columns, row) if must_open else counts(columns, row)


def measure_library(batches: Iterable[Records], technology: str | None = None) -> Library:
    """A stated `technology` counts only for long reads that are as short as short ones, as of amplicons."""
    lengths, sizes, edits, distances = _sample(batches)
    read_length = int(np.percentile(lengths, 90)) if len(lengths) else 0
    if are_long(lengths.tolist()) or (technology not in (None, Technology.ILLUMINA) and not sizes.any()):
        rates = (edits / lengths)[(edits >= 0) & (lengths > 1)]  # the median, since NM also counts the long gaps
        return Library(
            read_length, min(float(np.median(rates)), _NOISIEST) if len(rates) else _UNKNOWN_RATE, is_long=True
        )
    edit_rate = float(edits.clip(0, lengths // 10).sum() / max(lengths.sum(), 1))
    sizes = sizes[sizes > 0]
    # Of an ordinary paired library half the reads open a fragment; of mate pairs, or of pairs that lost a read, few.
    if len(sizes) < max(_FEWEST_PAIRS, len(lengths) // 5):
        distances = distances[(distances > 0) & (distances < LONGEST_FRAGMENT)]
        are_usual = len(distances) > len(lengths) / 2
        return Library(read_length, edit_rate, mate_distance=int(np.median(distances)) if are_usual else 0)
    median = float(np.median(sizes))
    deviation = 1.4826 * float(np.median(np.abs(sizes - median)))
    # Libraries made with a transposase have a long upper tail.
    tail = float(np.percentile(sizes[sizes <= median + 12 * deviation], 99))
    longest = median + max(4.5 * deviation, 1.5 * (tail - median), 20)
    return Library(read_length, edit_rate, round(median), deviation, round(longest))


def _sample(batches: Iterable[Records]) -> NDArray[np.int32]:
    """Rows of read length, fragment size or 0, edits, and the size of the pair whichever way it faces.

    A human's first reads are a pile of misplaced ones on a telomere. So if there are enough, the sample has only reads
    that are sure of their place, and few from each tile. It does not depend on where the batches are cut.
    """
    parts, count, spread, bases, spread_bases = [np.empty((5, 0), np.int32)], 0, 0, 0, 0
    last_tile, in_last_tile, none_mapped = -1, 0, False
    for records in batches:
        rows = np.flatnonzero(is_counted(records))[: _MOST_READS - count]
        if none_mapped := none_mapped or (not count + len(rows) and records.contig[-1] < 0):
            rows = np.flatnonzero(records.contig < 0)
        sure = np.flatnonzero(records.mapq[rows] >= _SURE)
        tiles = (records.contig[rows[sure]].astype(np.int64) << 32) + records.start[rows[sure]] // _TILE
        ranks = np.arange(len(tiles)) - tiles.searchsorted(tiles) + in_last_tile * (tiles == last_tile)
        last_tile, in_last_tile = (tiles[-1], ranks[-1] + 1) if len(tiles) else (last_tile, in_last_tile)
        chosen = np.zeros(len(rows), np.int32)
        chosen[sure] = ranks < _READS_A_TILE
        sizes = np.where(opens_fragment(records), records.template_length, 0)
        columns = np.maximum(records.length, 1), sizes, records.details().edit_distance, abs(records.template_length)
        parts.append(np.stack([*(column[rows] for column in columns), chosen]))
        lengths = parts[-1][0]
        totals, spread_totals = bases + lengths.cumsum(), spread_bases + (lengths * chosen).cumsum()
        are_long = totals > LONGEST_SHORT_READ * (count + 1 + np.arange(len(rows)))
        are_enough = are_long & ((spread_totals >= _SPREAD_BASES) | (totals >= _MOST_BASES))
        if are_enough.any():
            last = are_enough.argmax()
            table = np.concatenate(parts, axis=1)[:, : count + last + 1]
            return table[:-1, table[-1] > 0] if spread_totals[last] >= _SPREAD_BASES else table[:-1]
        count, spread = count + len(rows), spread + int(chosen.sum())
        bases, spread_bases = bases + int(lengths.sum()), spread_bases + int((lengths * chosen).sum())
        is_over = count >= _SAMPLE if none_mapped else records.contig[-1] < 0  # reads without a place come last
        if is_over or spread >= _SPREAD_SAMPLE or count == _MOST_READS:
            break
    table = np.concatenate(parts, axis=1)
    return table[:-1, table[-1] > 0][:, :_SPREAD_SAMPLE] if spread >= _SPREAD_SAMPLE else table[:-1, :_SAMPLE]
