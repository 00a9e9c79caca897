"""The CPU backend: it brings values into the few types that are compiled, and spreads pieces over threads."""

import math
from collections.abc import Mapping

import numpy as np

from gpukit.device._threads import map_threads
from gpukit.windows._compute import Array, compute
from gpukit.windows._fixed_point import FixedPoint, overflow_error
from gpukit.windows._keys import from_keys, to_keys
from gpukit.windows._layout import MAX_PIECE, Layout, Piece
from gpukit.windows._ranks import extreme, histogram, mode, select
from gpukit.windows._request import MOMENTS, RANKED, Request, Statistic
from gpukit.windows._sums import lowest_bit, moments

# Values in a piece. Order statistics make several arrays of that length, which should stay in the cache.
STRIDE = 1 << 19
RANKED_STRIDE = 1 << 16

_NO_FLOATS, _NO_INTEGERS = np.empty(0), np.empty(0, np.int64)


def run_on_cpu(
    values: Array, layout: Layout, request: Request, outputs: Mapping[Statistic, Array], threads: int | None
) -> None:
    def run(piece: Piece) -> None:
        part = np.require(values[piece.values], values.dtype.newbyteorder("="), "CA")
        compute(CpuBackend(), part, piece.layout, request, {key: out[piece.windows] for key, out in outputs.items()})

    stride = max(RANKED_STRIDE if request.of_kind(*RANKED) else STRIDE, 4 * layout.size)
    stride = min(stride, MAX_PIECE - layout.size)
    for _ in map_threads(run, layout.pieces(stride), 1 if len(values) <= stride else threads):
        pass


class CpuBackend:
    xp = np

    def moments(self, values: Array, layout: Layout, counts: Array | None, outputs: Mapping[str, Array]) -> None:
        spread = "var" in outputs or "std" in outputs
        outputs, whole_sums = dict(outputs), _NO_INTEGERS
        if values.dtype.kind == "f":
            values = _read_only(values.astype(np.float64, copy=False))
            highest = math.frexp(max(-values.min(), values.max()))[1]
            number = FixedPoint.holding(lowest_bit(values), highest, layout.size)
            square_limbs = 2 * number.limbs
        else:
            whole_sums = outputs.pop("sum", whole_sums)
            least, most = (int(values.min()), int(values.max())) if spread or values.itemsize == 8 else (0, 0)
            number = FixedPoint.holding(0, max(-least, most).bit_length(), layout.size)
            # n * Q - S * S is at most (n * range / 2) ** 2, and may wrap on the way there.
            narrow = number.limbs == 1 and (layout.size * (most - least)) ** 2 < 2**65
            square_limbs = 1 if narrow else 2 * number.limbs
            if number.limbs == 1 or values.dtype.kind == "i":
                whole_sums = whole_sums.view(np.int64)
                values = values.astype(np.int32 if np.can_cast(values.dtype, np.int32) else np.int64, copy=False)
            else:
                whole_sums = whole_sums.view(np.uint64)
        if not moments(
            _read_only(values),
            (layout.begins, layout.ends, layout.firsts),
            layout.size,
            layout.step,
            _NO_INTEGERS if counts is None else counts,
            number.unit,
            (0,) * number.limbs,
            (0,) * square_limbs if spread else None,
            whole_sums,
            tuple(outputs.get(kind, _NO_FLOATS) for kind in MOMENTS),  # type: ignore[arg-type]
        ):
            raise overflow_error()

    def extreme(self, values: Array, layout: Layout, largest: bool, output: Array) -> None:
        keys = to_keys(values)
        found = output if keys is values else np.empty(len(output), keys.dtype)
        runs = (layout.begins, layout.ends, layout.firsts)
        extreme(_read_only(keys), runs, layout.size, layout.step, 0 if largest else -1, found)
        if found is not output:
            output[:] = from_keys(found, values.dtype)

    def quantile(self, values: Array, layout: Layout, fraction: float, output: Array) -> bool:
        return False

    def ranking(self, keys: Array) -> "_Codes":
        return _Codes(keys)

    def histogram(self, bins: Array, starts: Array, ends: Array, output: Array) -> None:
        histogram(bins, starts, ends, output)


class _Codes:
    """Keys as small codes in the same order: offsets from the least where they lie close, as depths do; else ranks."""

    def __init__(self, keys: Array) -> None:
        self._least, self._distinct = keys.min(), None
        count = int(keys.max()) - int(self._least) + 1
        if count <= min(4 * len(keys) + 1024, 2**31):
            codes = keys - self._least
        else:
            self._distinct, codes = np.unique(keys, return_inverse=True)
            count = len(self._distinct)
        self._codes = codes.astype(np.int32, copy=False)
        self._base = 1 << (count - 1).bit_length()

    def select(self, starts: Array, ends: Array, ranks: Array) -> tuple[Array, Array]:
        lower, upper = np.empty((2, len(starts)), np.int32)
        select(self._codes, self._base, starts, ends, ranks, lower, upper)
        return self._keys(lower), self._keys(upper)

    def mode(self, starts: Array, ends: Array) -> Array:
        codes = np.empty(len(starts), np.int32)
        mode(self._codes, self._base, starts, ends, codes)
        return self._keys(codes)

    def _keys(self, codes: Array) -> Array:
        return codes + self._least if self._distinct is None else self._distinct[codes]


def _read_only(values: Array) -> Array:
    """Numba compiles apart for arrays that can be written and those that cannot, such as many memory maps."""
    view = values.view()
    view.flags.writeable = False
    return view
