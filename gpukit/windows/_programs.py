"""The CUDA programs and the shapes of their tiles. Nothing here needs CuPy, so that any machine can compile them."""

import functools
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpukit.device._cuda import Program, Target, kernel

FAN_OUT = 512  # as in tiles.cu
LOADS = 16

_TILE_VALUES = 1 << 15  # enough to repay a block's start, and few enough to keep all multiprocessors busy to the end
_HALO_SHARE = 8  # a tile advances by at least this many windows' lengths, if they fit
_QUANTILE_THREADS = (256, 512, 1024)
_QUANTILE_ITEMS = 14  # with 256 threads, 32 levels fit any card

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
    defines = {"LIMBS": limbs, "SQUARE_LIMBS": square_limbs, "WATCHED": int(watched), "INVERTIBLE": 1}
    return Totals("moments.cuh", dtype, 8 * (limbs + square_limbs), tuple(defines.items()))


@functools.cache
def extreme_totals(dtype: np.dtype[Any], largest: bool) -> Totals:
    if dtype.kind == "f":
        loser = np.array(-np.inf if largest else np.inf, dtype).view(f"i{dtype.itemsize}").item()
    else:
        limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
        loser = limits.min if largest else limits.max
    defines = (("LARGEST", int(largest)), ("LOSER", f"{loser % 2**64}ull"), ("INVERTIBLE", 0))
    return Totals("extremes.cuh", dtype, max(dtype.itemsize, 4), defines)


@functools.lru_cache(1024)
def plan(totals: Totals, size: int, step: int, target: Target) -> Plan:
    threads, items, blocks = _block_shape(totals, size // step, step, target)
    defines = {"THREADS": threads, "ITEMS": items, "BLOCKS": blocks, "UNIT_STEP": int(step == 1), "LOADS": LOADS}
    program = _program((totals.header, "tiles.cu"), totals.dtype, dict(totals.defines) | defines)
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
    room = min(target.shared_bytes, 75 << 10)
    while threads * (items * totals.total_bytes + stage_bytes) + static_shared_bytes(totals, threads) > room:
        if items > 5 or threads == 32:
            items -= 2
        else:
            threads //= 2
    return threads, items, 3 if totals.total_bytes <= 16 else 1


def static_shared_bytes(totals: Totals, threads: int) -> int:
    """A bound on what tiles.cu declares itself."""
    return (2 * threads // 32 + (2 * threads if totals.header == "extremes.cuh" else 0)) * totals.total_bytes + 32


class QuantilePlan(NamedTuple):
    program: Program
    threads: int
    shared_bytes: int
    tile_windows: int


@functools.lru_cache(1024)
def quantile_plan(dtype: np.dtype[Any], size: int, step: int, target: Target) -> QuantilePlan | None:
    """The smallest tile of which windows overlap only a little, or the largest; None if the windows are too long."""
    chosen = None
    for threads in _QUANTILE_THREADS:
        capacity = threads * _QUANTILE_ITEMS
        shared_bytes = 4 * capacity + 8 * (capacity // 32 + 1) * 8 * dtype.itemsize  # keys, and a level for each bit
        if shared_bytes + 1024 <= target.shared_bytes and size <= capacity - capacity // 16:
            program = _program(("quantiles.cu",), dtype, {"THREADS": threads, "ITEMS": _QUANTILE_ITEMS})
            chosen = QuantilePlan(program, threads, shared_bytes, (capacity - size) // step + 1)
            if size <= capacity // 3:
                break
    return chosen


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


def _program(files: tuple[str, ...], dtype: np.dtype[Any], defines: Mapping[str, int | str]) -> Program:
    """Floats come as the integers that hold their bits."""
    source = "".join(f'#line 1 "{name}"\n{_source(name)}' for name in ("runs.cuh", *files))
    value = f"{'i' if dtype.kind in 'if' else 'u'}{8 * dtype.itemsize}"
    return Program(files[0], source, (("VALUE", value), ("FLOATING", int(dtype.kind == "f")), *defines.items()))
