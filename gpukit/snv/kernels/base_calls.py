"""A BAM record's bases and qualities as base calls, many at a time in the CPU's vectors."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpukit.device.jit import inline
from gpukit.snv.kernels.model import NO_QUALITY

_BYTE = ir.IntType(8)
_WIDE = 32


def _converter(count: int) -> Callable[[int, int, int], bool]:
    """For so many bases. LLVM does not vectorise a loop over half bytes well."""

    def generate(context: Any, builder: Any, signature: Any, addresses: Any) -> Any:
        def vector(values: list[int], kind: Any = _BYTE) -> Any:
            return ir.Constant(ir.VectorType(kind, len(values)), values)

        def each(value: int) -> Any:
            return vector([value] * count)

        def pointer(address: Any, size: int) -> Any:
            return builder.inttoptr(address, ir.VectorType(_BYTE, size).as_pointer())

        def where(values: Any, comparison: str, limit: int, chosen: int, otherwise: Any) -> Any:
            return builder.select(builder.icmp_unsigned(comparison, values, each(limit)), each(chosen), otherwise)

        pairs = (count + 1) // 2
        packed = builder.load(pointer(addresses[0], pairs), align=1)
        halves = builder.lshr(packed, vector([4] * pairs)), builder.and_(packed, vector([15] * pairs))
        bases = builder.shuffle_vector(
            *halves, vector([at // 2 + at % 2 * pairs for at in range(count)], ir.IntType(32))
        )
        # BAM has 1, 2, 4 and 8 for A, C, G and T, and 0 for `=`. The other codes have several bits.
        codes = builder.sub(builder.lshr(bases, each(1)), builder.lshr(bases, each(3)))
        further_bits = builder.and_(bases, builder.sub(bases, each(1)))
        qualities = builder.load(pointer(addresses[1], count), align=1)
        levels = where(qualities, ">", NO_QUALITY - 1, NO_QUALITY - 1, where(qualities, "<", 1, 1, qualities))
        levels = where(qualities, "==", 255, NO_QUALITY, levels)
        calls = where(further_bits, "!=", 0, 0, builder.or_(builder.shl(levels, each(2)), codes))
        builder.store(calls, pointer(addresses[2], count), align=1)
        are_same = builder.bitcast(builder.icmp_unsigned("==", bases, each(0)), ir.IntType(count))
        return builder.icmp_unsigned("!=", are_same, are_same.type(0))

    def typed(context: Any, packed: Any, qualities: Any, calls: Any) -> Any:
        return types.boolean(types.int64, types.int64, types.int64), generate

    return cast(Callable[[int, int, int], bool], intrinsic(typed))


_convert_many, _convert_two, _convert_one = map(_converter, (_WIDE, 2, 1))


@inline
def write_calls(packed: Any, length: int, calls: Any) -> bool:
    """From one address to another. True if a base is `=`, which is left as an A."""
    qualities, even, has_same = packed + (length + 1 >> 1), length & ~1, False
    if even >= _WIDE:
        for step in range(0, even, _WIDE):
            at = min(step, even - _WIDE)
            has_same |= _convert_many(packed + (at >> 1), qualities + at, calls + at)
    else:
        for at in range(0, even, 2):
            has_same |= _convert_two(packed + (at >> 1), qualities + at, calls + at)
    if length > even:
        has_same |= _convert_one(packed + (even >> 1), qualities + even, calls + even)
    return has_same
