"""The GPU backend, and its use on values that are on the device already."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpukit.device._cuda import current_target, multiprocessor_count
from gpukit.windows._budget import piece_limits
from gpukit.windows._compute import Array, compute, is_narrow
from gpukit.windows._fixed_point import FixedPoint, overflow_error
from gpukit.windows._layout import Layout
from gpukit.windows._programs import (
    FAN_OUT,
    Plan,
    QuantilePlan,
    Totals,
    compiled,
    extreme_totals,
    moment_totals,
    plan,
    quantile_plan,
)
from gpukit.windows._request import EXTREMES, MOMENTS, QUANTILES, Request, Statistic
from gpukit.windows._wavelet import Wavelet, WaveletRanking

RESIDENT_STRIDE = 1 << 25  # values in a piece, where a statistic needs working memory

_LARGEST_USUAL_COUNT = 2**25 - 1  # see `quotient` in moments.cuh
_NULL = np.uint64(0)


def run_resident(values: Array, layout: Layout, request: Request, device_memory: int | None) -> dict[Statistic, Array]:
    with values.device:
        outputs = request.allocate(cupy, layout.count, values.dtype)
        if not layout.count:
            return outputs
        if (
            values.flags.c_contiguous
            and device_memory is None
            and not needs_working_memory(request, values.dtype, layout)
        ):
            compute(GpuBackend(), values, layout, request, outputs)
            return outputs
        budget = device_memory or free_memory()
        for piece in layout.pieces(*piece_limits(budget, RESIDENT_STRIDE, layout, request, values.dtype)):
            parts = {statistic: output[piece.windows] for statistic, output in outputs.items()}
            compute(GpuBackend(), cupy.ascontiguousarray(values[piece.values]), piece.layout, request, parts)
        return outputs


def needs_working_memory(request: Request, dtype: np.dtype[Any], layout: Layout) -> bool:
    others = [statistic for statistic in request.statistics if statistic.kind not in MOMENTS + EXTREMES]
    if others and all(statistic.kind in QUANTILES for statistic in others) and is_narrow(dtype):
        return quantile_plan(dtype, layout.size, layout.step, current_target()) is None
    return bool(others) or dtype.kind == "f"


def free_memory() -> int:
    """The bytes that may be taken on the current card, with a margin for others."""
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    if pool.get_limit():
        free = min(free, pool.get_limit() - pool.used_bytes())
    return int(0.8 * free)


class GpuBackend:
    xp = cupy

    def moments(self, values: Array, layout: Layout, counts: Array | None, outputs: Mapping[str, Array]) -> None:
        dtype, spread = values.dtype, "var" in outputs or "std" in outputs
        floating = dtype.kind == "f"
        arrays = [outputs.get(kind) for kind in MOMENTS]
        arrays.insert(0 if floating else 1, None)  # whole sums have a place of their own

        def run(totals: Totals, unit: int = 0, checked: bool = False) -> bool:
            """Whether all went well; only a checked run waits for the device."""
            trouble = cupy.zeros(1, np.uint32) if checked else None
            usual = min(layout.size, _LARGEST_USUAL_COUNT)
            too_large = -1 << (64 - layout.size.bit_length()) // 2 & 0xFFFFFFFF
            addresses = map(_address, [*arrays, counts, trouble])
            task = _by_value("7Q2d2iI4x", *addresses, 1 / usual, 1 / usual**2, usual, unit, too_large)
            _slide(totals, values, layout, task)
            return trouble is None or not trouble.get()[0]

        if floating or dtype.itemsize == 8:
            number = FixedPoint.holding(*_bit_range(values), layout.size)
            totals = moment_totals(dtype, number.limbs, 2 * number.limbs * spread)
            if not run(totals, number.unit, checked=not floating and "sum" in outputs):
                raise overflow_error()
        elif not spread or dtype.itemsize < 4:
            run(moment_totals(dtype, 1, int(spread)))
        # Looking at the values first would cost a second pass, and their squares nearly always fit one word.
        elif not run(moment_totals(dtype, 1, 1, watched=True), checked=True):
            run(moment_totals(dtype, 1, 2))

    def extreme(self, values: Array, layout: Layout, largest: bool, output: Array) -> None:
        _slide(extreme_totals(values.dtype, largest), values, layout, _by_value("Q", _address(output)))

    def quantile(self, values: Array, layout: Layout, fraction: float, output: Array) -> bool:
        if chosen := quantile_plan(values.dtype, layout.size, layout.step, current_target()):
            source = _Source.of(values, layout, chosen.tile_windows)
            _launch_tiles(chosen, "quantile_windows", source, np.int32(chosen.tile_windows), fraction, output)
        return chosen is not None

    def ranking(self, keys: Array) -> WaveletRanking:
        return WaveletRanking(keys)

    def histogram(self, bins: Array, starts: Array, ends: Array, output: Array) -> None:
        Wavelet(bins.view(np.uint32), output.shape[1].bit_length()).count(starts, ends, output)


def _bit_range(values: Array) -> tuple[int, int]:
    found = cupy.full(2, -2000, np.int32)
    program = plan(moment_totals(values.dtype, 1, 0), 1, 1, current_target()).program
    blocks = min(-(-len(values) // 256), 32 * multiprocessor_count())
    compiled(program, "bit_range")((blocks,), (256,), (values, len(values), found))
    negated_lowest, highest = found.tolist()
    return -negated_lowest, highest


def _slide(totals: Totals, values: Array, layout: Layout, task: Array) -> None:
    """One launch for all contigs, after those of the pyramid where windows are long."""
    chosen = plan(totals, layout.size, layout.step, current_target())
    pyramid = _pyramid(chosen, totals.total_bytes, values, task) if chosen.pyramid else _NULL
    source = _Source.of(values, layout, chosen.tiling.windows if chosen.tiling else 1)
    if chosen.tiling:
        _launch_tiles(chosen, "tiled_windows", source, pyramid, _by_value("7iI", *chosen.tiling), task)
    else:
        _launch_warps(chosen, "sparse_windows", layout.count, source.argument, pyramid, task)


class _Source(NamedTuple):
    argument: Array  # the Source of runs.cuh
    tiles: int
    runs: Array | None  # kept until the launch is queued

    @classmethod
    def of(cls, values: Array, layout: Layout, tile_windows: int) -> "_Source":
        runs, tiles = None, -(-layout.count // tile_windows)
        if len(layout.begins) > 1:
            table = np.zeros((len(layout.firsts), 4), np.int64)
            table[:-1, 0], table[:-1, 1], table[:, 2] = layout.begins, layout.ends, layout.firsts
            table[1:, 3] = np.cumsum(-(-np.diff(layout.firsts) // tile_windows))
            runs, tiles = cupy.asarray(table), int(table[-1, 3])
        counts, run = (len(values), len(layout.begins), layout.count), (layout.begins[0], layout.ends[0], 0, 0)
        argument = _by_value("2Q7q2i", _address(values), _address(runs), *counts, *run, layout.size, layout.step)
        return cls(argument, tiles, runs)


def _launch_tiles(chosen: Plan | QuantilePlan, name: str, source: _Source, *arguments: Array) -> None:
    launch = compiled(chosen.program, name, chosen.shared_bytes)
    launch((source.tiles,), (chosen.threads,), (source.argument, *arguments), shared_mem=chosen.shared_bytes)


def _pyramid(chosen: Plan, total_bytes: int, values: Array, task: Array) -> Array:
    pyramid = cupy.empty((len(values) // (FAN_OUT - 1) + 1, total_bytes), np.uint8)
    below, level, groups = _NULL, pyramid, len(values)
    while groups := groups // FAN_OUT:
        _launch_warps(chosen, "build_level", groups, values, below, level, groups, task)
        below, level = level, level[groups:]
    return pyramid


def _launch_warps(chosen: Plan, name: str, warps: int, *arguments: Array) -> None:
    compiled(chosen.program, name)((-(-32 * warps // chosen.threads),), (chosen.threads,), arguments)


def _address(array: Array | None) -> int:
    return 0 if array is None else int(array.data.ptr)


def _by_value(fields: str, *numbers: float) -> Array:
    """A C struct as a kernel's argument."""
    packed = struct.pack(fields, *numbers)
    return np.frombuffer(packed, f"V{len(packed)}")
