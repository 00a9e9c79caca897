"""Letters from wherever they lie into one array of codes.

Joining a million Python strings takes longer than aligning them on a GPU, and only one thread can do it. So compiled
code asks CPython's stable interface where each string's letters are, and threads then copy them from there.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from gpukit.align._inputs.alphabet import TO_CODE
from gpukit.align._inputs.simd import (
    BYTE_LANES,
    broadcast,
    if_equal,
    if_less,
    load,
    look_up,
    maximum,
    store,
    subtract,
    subtract_to_zero,
)
from gpukit.device.jit import inline, jit
from gpukit.device.prefetch import prefetch
from gpukit.formats.files.raw_memory import collect

Addresses = NDArray[np.int64]

_UPPER_A, _LOWER_A, _STAR = b"Aa*"
_AT_ONCE = 256  # sequences, which are translated while they are in the cache
_BLOCK = 11_000  # strings, whose headers fit in a core's cache

_take_gil = types.ExternalFunction("PyGILState_Ensure", types.intc())
_release_gil = types.ExternalFunction("PyGILState_Release", types.void(types.intc))
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())
_add_reference = types.ExternalFunction("Py_IncRef", types.void(types.intp))  # both ignore 0
_drop_reference = types.ExternalFunction("Py_DecRef", types.void(types.intp))
_item_of = types.ExternalFunction("PyList_GetItem", types.intp(types.intp, types.intp))
_utf8_of = types.ExternalFunction("PyUnicode_AsUTF8AndSize", types.intp(types.intp, types.intp))
_bytes_of = types.ExternalFunction("PyBytes_AsStringAndSize", types.intc(types.intp, types.intp, types.intp))


@contextlib.contextmanager
def located(items: list[Any], rows: range) -> Iterator[tuple[Addresses, NDArray[np.int64]] | None]:
    """The address and size of each of these items. None unless all are `str` or all are `bytes`.

    They are kept alive meanwhile, even if another thread changes the list.
    """
    objects, addresses, sizes = np.zeros((3, len(rows)), np.int64)
    text = bool(rows) and isinstance(items[rows.start], str)
    try:
        found = _hold(id(items), rows.start, rows.step, text, objects, addresses, sizes)
        yield (addresses, sizes) if found else None
    finally:
        _let_go(objects)


def gather(codes: NDArray[np.uint8], starts: NDArray[np.int64], offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
    """The stretches from `starts` on, laid end to end at `offsets`."""
    gathered = np.empty(offsets[-1], np.uint8)
    collect(codes.ctypes.data + starts, offsets, gathered.ctypes.data + int(offsets[0]))
    return gathered


@jit
def encode(addresses: Addresses, offsets: NDArray[np.int64], codes: NDArray[np.uint8]) -> int:
    """Fill `codes` at `offsets`, and return the highest code."""
    highest = 0
    for first in range(0, len(addresses), _AT_ONCE):
        bounds = offsets[first : first + _AT_ONCE + 1]
        collect(addresses[first : first + _AT_ONCE], bounds, np.int64(codes.ctypes.data) + bounds[0])
        highest = max(highest, _translate(codes[bounds[0] : bounds[-1]]))
    return highest


@jit
def _translate(own: NDArray[np.uint8]) -> int:
    highest = np.zeros(BYTE_LANES, np.uint8)
    upper_a, lower_a, star = broadcast(np.uint8(_UPPER_A)), broadcast(np.uint8(_LOWER_A)), broadcast(np.uint8(_STAR))
    table, last, whole = load(TO_CODE, _UPPER_A), broadcast(np.uint8(BYTE_LANES - 1)), len(own) - len(own) % BYTE_LANES
    for at in range(0, whole, BYTE_LANES):
        letters = load(own, at)
        places = subtract(letters, if_less(letters, lower_a, upper_a, lower_a))
        found = look_up(table, subtract(places, subtract_to_zero(places, last)))  # the last place is no letter
        found = if_equal(letters, star, broadcast(TO_CODE[_STAR]), found)
        store(own, at, found)
        store(highest, 0, maximum(load(highest, 0), found))
    for at in range(whole, len(own)):
        own[at] = TO_CODE[own[at]]
        highest[0] = max(highest[0], own[at])
    for lane in range(BYTE_LANES):
        highest[0] = max(highest[0], highest[lane])
    return int(highest[0])


@jit
def _hold(
    items: int, start: int, step: int, text: bool, objects: Addresses, addresses: Addresses, sizes: NDArray[np.int64]
) -> bool:
    """Each turn with the GIL takes one block, and notes where the next one's headers lie."""
    count, found = len(objects), True
    for first in range(-_BLOCK, count, _BLOCK):
        coming = min(first + _BLOCK, count)
        state = _take_gil()
        for at in range(max(first, 0), coming):
            item, size = _item_of(items, start + at * step), np.int64(sizes.ctypes.data) + 8 * at
            objects[at] = item
            _add_reference(item)
            if item and text:
                addresses[at] = _utf8_of(item, size)
                found = addresses[at] != 0
            else:
                found = item != 0 and _bytes_of(item, np.int64(addresses.ctypes.data) + 8 * at, size) == 0
            if not found:
                break
        for at in range(coming, min(coming + _BLOCK, count)):
            addresses[at] = _item_of(items, start + at * step)
        _clear_error()
        _release_gil(state)
        if not found:
            break
        _fetch_headers(addresses[coming : coming + _BLOCK])
    return found


@jit
def _let_go(objects: Addresses) -> None:
    for first in range(0, len(objects), _BLOCK):
        block = objects[first : first + _BLOCK]
        _fetch_headers(block)
        state = _take_gil()
        for item in block:
            _drop_reference(item)
        _release_gil(state)


@inline
def _fetch_headers(objects: Addresses) -> None:
    """Waiting for memory takes most of the time, and needs no GIL. A prefetch of any address is harmless."""
    for item in objects:
        prefetch(item)
        prefetch(item + 32)
