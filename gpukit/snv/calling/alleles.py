"""The variants that a region answers for, as `evidence` takes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.genome.ragged import Int64s
from gpukit.snv.calling.candidates import Changes
from gpukit.snv.calling.evidence import Alleles
from gpukit.snv.calling.regions import Pileup
from gpukit.snv.calling.replacements import Replacement
from gpukit.snv.calling.windows import Windows
from gpukit.snv.kernels.pileup import SHIFT_BITS
from gpukit.snv.model.thresholds import LIMITS
from gpukit.sv.model.mask import Mask


class _Wanted(NamedTuple):
    start: int  # from the origin
    end: int
    ploidy: Int64s  # at each candidate
    is_allowed: NDArray[np.bool_]


def find_alleles(
    pileup: Pileup, windows: Windows, replacements: list[Replacement], ploidy: Int64s, is_allowed: NDArray[np.bool_]
) -> tuple[Int64s, Alleles]:
    """With the row of each one's first candidate. The last two arguments are of the candidates."""
    changes, origin = windows.changes, pileup.origin
    wanted = _Wanted(pileup.region.start - origin, pileup.region.end - origin, ploidy, is_allowed)
    borders, columns = np.empty(len(windows.candidates), np.int64), np.empty((8, len(ploidy)), np.int64)
    _list_alleles(changes, windows.candidates, windows.bits, wanted, origin, borders, columns)
    rows, masks, rivals, starts, ends, ploidy, sizes, bases = columns[:, : borders[-1]]
    is_clipped = sizes >= LIMITS.long_indel
    if replacements:
        replaced = Mask(*np.array([own[:2] for own in replacements], np.int64).T + origin)
        is_clipped |= replaced.overlaps(starts - 1, ends + 1)
    return rows, Alleles(borders, masks, rivals, starts, ends, ploidy, sizes, bases, is_clipped)


@jit
def _list_alleles(
    changes: Changes, candidates: Int64s, bits: Int64s, wanted: _Wanted, origin: int, borders: Int64s, columns: Int64s
) -> None:
    keys, starts, deleted = changes.keys, changes.starts, changes.deleted
    count = borders[0] = 0
    for window in range(len(borders) - 1):
        for row in range(candidates[window], candidates[window + 1]):
            variant, start = keys[row] >> SHIFT_BITS, starts[row]
            if row and keys[row - 1] >> SHIFT_BITS == variant:
                continue
            if not (wanted.start <= start < wanted.end and wanted.ploidy[row] > 0 and wanted.is_allowed[row]):
                continue
            mask, end, rivals, spelling = 0, 0, 0, row
            while spelling < len(keys) and keys[spelling] >> SHIFT_BITS == variant:
                mask, end, spelling = mask | bits[spelling], max(end, changes.ends[spelling]), spelling + 1
            for other in range(candidates[window], candidates[window + 1]):
                if starts[other] == start or start - deleted[other] < starts[other] < start + deleted[row]:
                    rivals |= bits[other]
            values = (
                row,
                mask,
                rivals,
                start + origin,
                end + origin,
                wanted.ploidy[row],
                changes.sizes[row],
                variant & 3,
            )
            for column, value in enumerate(values):
                columns[column, count] = value
            count += 1
        borders[window + 1] = count
