"""Setting the duplicate flag on every record of the chosen templates."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import inline, jit
from gpukit.device.prefetch import prefetch
from gpukit.genome.ragged import Int64s
from gpukit.reads.bam.record_layout import FLAG_AT
from gpukit.reads.bam.records import Records
from gpukit.reads.batch.flags import DUPLICATE

_AHEAD = 16  # look-ups that wait for the memory side by side


class Marks:
    """Templates are hashes, so their highest bits tell closely where they lie in sorted order."""

    def __init__(self, templates: Int64s, spared_lanes: Collection[int]) -> None:
        templates.sort()
        self._templates, self._spared = templates, np.array(sorted(spared_lanes), np.int32)
        self._bits = max(len(templates).bit_length() - 2, 1)
        self._firsts = np.zeros((1 << self._bits) + 1, np.int64)
        _find_firsts(templates, self._bits, self._firsts)

    def apply(self, records: Records, lanes: NDArray[np.int32]) -> None:
        if len(self._templates):
            wanted, allowed = records.name_hash + lanes, ~np.isin(lanes, self._spared, kind="sort")
            lookup = self._templates, self._firsts, self._bits
            _mark(records.data, records.offsets, records.flag, wanted, allowed, *lookup)


@inline
def _prefix(template: int, bits: int) -> int:
    return (template >> 64 - bits) + (1 << bits - 1)


@jit
def _find_firsts(templates: Int64s, bits: int, firsts: Int64s) -> None:
    for row in range(len(templates)):
        firsts[_prefix(templates[row], bits) + 1] += 1
    for prefix in range(1, len(firsts)):
        firsts[prefix] += firsts[prefix - 1]


@jit
def _mark(
    data: NDArray[np.uint8],
    offsets: Int64s,
    flags: NDArray[np.int32],
    wanted: Int64s,
    allowed: NDArray[np.bool_],
    templates: Int64s,
    firsts: Int64s,
    bits: int,
) -> None:
    for row in range(len(wanted)):
        if row + 2 * _AHEAD < len(wanted):
            prefetch(firsts.ctypes.data + 8 * _prefix(wanted[row + 2 * _AHEAD], bits))
            prefetch(templates.ctypes.data + 8 * firsts[_prefix(wanted[row + _AHEAD], bits)])
        prefix, is_copy = _prefix(wanted[row], bits), False
        for place in range(firsts[prefix], firsts[prefix + 1]):
            is_copy |= templates[place] == wanted[row]
        if is_copy and allowed[row]:
            flags[row] |= DUPLICATE
            data[offsets[row] + FLAG_AT + 1] |= DUPLICATE >> 8
