"""The CUDA programs and the shapes of their tiles. Nothing here needs CuPy, so that any machine can compile them."""

import functools
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpukit.device._cuda import Program, Target, kernel

FAN_OUT = 512  # as in tiles.cu
LOADS = 16

_TILE_VALUES = 1 << 15  # enough to repay a block's start, and few enough to keep all multiprocessors busy to the end
_HALO_SHARE = 8  # a tile advances by at least this many windows' lengths, if they fit
_STATIC_SHARED_BYTES = 6 << 10

_compiling = threading.Lock()


class Totals(NamedTuple):
    """What a program adds up."""

    header: str
    dtype: np.dtype[Any]
    total_bytes: int
    defines: tuple[tuple[str, int | str], ...]


class Tiling(NamedTuple):
    """As in tiles.cu."""

    windows: int
    whole_cells: int
    head: int
    gap: int
    round_cells: int
    padding: int
    lane_bits: int
    step_inverse: int


class Plan(NamedTuple):
    program: Program
    threads: int
    shared_bytes: int
    tiling: Tiling | None  # None for a warp per window
    pyramid: bool


@functools.cache
def moment_totals(dtype: np.dtype[Any], limbs: int, square_limbs: int, watched: bool = False) -> Totals:
    defines = {"FLOATING": int(dtype.kind == "f"), "LIMBS": limbs, "SQUARE_LIMBS": square_limbs}
    defines |= {"WATCHED": int(watched), "INVERTIBLE": 1}
    return Totals("moments.cuh", dtype, 8 * (limbs + square_limbs), tuple(defines.items()))


@functools.cache
def extreme_totals(dtype: np.dtype[Any], largest: bool) -> Totals:
    if dtype.kind == "f":
        loser = f"{'-' if largest else ''}__int_as_float(0x7f800000)"
    else:
        limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
        loser = f"{(limits.min if largest else limits.max) % 2**64}ull"
    defines = (("LARGEST", int(largest)), ("LOSER", loser), ("INVERTIBLE", 0))
    return Totals("extremes.cuh", dtype, max(dtype.itemsize, 4), defines)


@functools.lru_cache(1024)
def plan(totals: Totals, size: int, step: int, target: Target) -> Plan:
    threads, items, blocks = _block_shape(totals, size // step, step, target)
    defines = {"THREADS": threads, "ITEMS": items, "BLOCKS": blocks, "UNIT_STEP": int(step == 1), "LOADS": LOADS}
    source = _source(totals.header) + '#line 1 "tiles.cu"\n' + _source("tiles.cu")
    program = Program(totals.header, source, (("VALUE", _c_type(totals.dtype)), *totals.defines, *defines.items()))
    stage = threads * LOADS
    if step > stage // 4:
        return Plan(program, threads, 0, None, size > min(4 * step, 32 * FAN_OUT))

    whole_cells, head = divmod(size, step)
    capacity = (threads * items - 1) // (2 if head else 1)
    round_cells = stage // step
    if step > 1 and whole_cells <= capacity // 2:
        wanted = max(_TILE_VALUES // step, (_HALO_SHARE + 1) * whole_cells)
        capacity = min(capacity, wanted)
        if capacity - capacity % round_cells >= 4 * whole_cells + 1:
            capacity -= capacity % round_cells
    windows = max(capacity - whole_cells, capacity // 2)
    if step == 1 and windows > 32:
        windows -= windows % 32  # whole cache lines
    gap_cells = whole_cells - windows if windows + whole_cells > capacity else 0

    lane_bits = min(max(threads // round_cells, 1).bit_length() - 1, 5)
    padding = ((1 << lane_bits) - step) % (2 << lane_bits)  # an odd number of lanes' widths from cell to cell
    inverse = min(-(-(2**32) // step), 2**32 - 1)
    tiling = Tiling(windows, whole_cells - gap_cells, head, gap_cells * step, round_cells, padding, lane_bits, inverse)
    stage_bytes = 0 if step == 1 else (stage + round_cells * padding) * totals.dtype.itemsize
    shared_bytes = threads * items * totals.total_bytes + stage_bytes
    return Plan(program, threads, shared_bytes, tiling, gap_cells > _DIRECT_GAP * windows)


_DIRECT_GAP = 5


def _block_shape(totals: Totals, whole_cells: int, step: int, target: Target) -> tuple[int, int, int]:
    """Threads, panes for each, and the blocks that a multiprocessor should hold."""
    if step == 1:
        items = 17 if whole_cells > 400 or totals.total_bytes <= 8 else 9
        if whole_cells > 1000 and totals.total_bytes == 4:
            items = 33
    else:
        items = 5 if whole_cells <= 128 else 9
    threads = 256
    stage_bytes = 0 if step == 1 else 3 * LOADS * totals.dtype.itemsize // 2  # for each thread, with padding
    room = min(target.shared_bytes, 80 << 10) - _STATIC_SHARED_BYTES
    while threads * (items * totals.total_bytes + stage_bytes) > room:
        if items > 5 or threads == 32:
            items -= 2
        else:
            threads //= 2
    return threads, items, 3 if totals.total_bytes <= 16 else 1


@functools.cache
def wavelet_program(key_bytes: int) -> Program:
    return Program("wavelet", _source("wavelet.cu"), (("KEY", f"u{8 * key_bytes}"),))


def compiled(program: Program, name: str, shared_bytes: int = 0) -> Any:
    """The kernel, compiled once though many threads ask at the same time."""
    with _compiling:
        return kernel(program, name, shared_bytes)


@functools.cache
def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _c_type(dtype: np.dtype[Any]) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return f"{'i' if dtype.kind == 'i' else 'u'}{8 * dtype.itemsize}"
