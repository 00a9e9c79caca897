"""Bytes by their address, for compiled code that draws on many arrays. The caller keeps those arrays alive."""

import ctypes
from collections.abc import Callable
from typing import Any, cast

import llvmlite.binding
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.device.prefetch import prefetch

_CACHE_LINE = 64
_AHEAD = 12  # items that are asked of the memory before they are needed


def c_function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    """Linked by name, since code that holds an address cannot be cached."""
    llvmlite.binding.add_symbol(f"gpukit_{name}", ctypes.cast(getattr(library, name), ctypes.c_void_p).value)
    return types.ExternalFunction(f"gpukit_{name}", result(*arguments))


def _copy_bytes(typing_context: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2]]
        cgutils.raw_memcpy(builder, *pointers, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


pread = c_function(ctypes.CDLL(None), "pread", types.intp, types.intc, types.intp, types.intp, types.int64)
copy_bytes = cast(Callable[[int, int, int], None], intrinsic(_copy_bytes))


@jit
def collect(addresses: NDArray[np.int64], borders: NDArray[np.int64], target: int) -> None:
    """Lays items end to end from `target`. Item i has `borders[i + 1] - borders[i]` bytes."""
    for item in range(len(addresses)):
        coming = item + _AHEAD
        if coming < len(addresses):
            size = min(borders[coming + 1] - borders[coming], 8 * _CACHE_LINE)
            for step in range(0, size + _CACHE_LINE - 1, _CACHE_LINE):
                prefetch(addresses[coming] + step)
        copy_bytes(target + borders[item] - borders[0], addresses[item], borders[item + 1] - borders[item])
