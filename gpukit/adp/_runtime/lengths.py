"""Measures the lengths of many inputs in compiled code, since the GPU waits for them."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.adp._backends.llvm_jit import compile_text
from gpukit.adp._language.inputs import lengths_of

MANY = 100_000

# It stops at the first item without a length, whose exception ctypes then raises.
_MEASURE = """
declare ptr @PyList_GetItem(ptr, i64)
declare i64 @PyObject_Size(ptr)
declare i64 @llvm.smin.i64(i64, i64)
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
define void @measure(ptr %items, ptr %lengths, i64 %count) {
start:
  %last = sub i64 %count, 1
  br label %step
step:
  %at = phi i64 [0, %start], [%next, %step]
  %further = add i64 %at, 48
  %ahead = call i64 @llvm.smin.i64(i64 %further, i64 %last)
  %coming = call ptr @PyList_GetItem(ptr %items, i64 %ahead)
  call void @llvm.prefetch.p0(ptr %coming, i32 0, i32 3, i32 1)
  %item = call ptr @PyList_GetItem(ptr %items, i64 %at)
  %length = call i64 @PyObject_Size(ptr %item)
  %place = getelementptr i64, ptr %lengths, i64 %at
  store i64 %length, ptr %place
  %next = add i64 %at, 1
  %measured = icmp sge i64 %length, 0
  %more = icmp slt i64 %next, %count
  %go = and i1 %measured, %more
  br i1 %go, label %step, label %done
done:
  ret void
}
"""


@dataclass(frozen=True)
class Measured:
    """Inputs of one track whose lengths the caller has needed already."""

    texts: list[Any]
    lengths: NDArray[np.int64]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.texts)


def list_lengths(texts: list[Any]) -> NDArray[np.int64]:
    """As `lengths_of`."""
    if len(texts) < MANY or type(texts) is not list:
        return lengths_of(texts)
    lengths = np.empty(len(texts), np.int64)
    try:
        _measure()(texts, lengths.ctypes.data, len(lengths))
    except TypeError:
        raise InputError("Each input must be a string.") from None
    return lengths


@functools.cache
def _measure() -> Callable[..., None]:
    return compile_text(_MEASURE, "measure", ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_void_p, ctypes.c_int64))
