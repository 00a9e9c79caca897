"""Sixteen 16-bit lanes as a Numba value, for the CPU kernels that align many sequences at once.

Numba widens all arithmetic to 64 bits and has no saturation, so plain loops do not become this code. The operations
are LLVM's own, which it lowers to AVX2, SSE or NEON.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
SATURATED = 2**15 - 1

_IR = ir.VectorType(ir.IntType(16), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("gpukit_int16x16")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _IR))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _IR.as_pointer()), [index])


def _load(typing: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a contiguous int16 array, whatever its shape."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=2, typ=_IR)

    return _VECTOR(array, types.intp), generate


def _store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=2)

    return types.void(array, types.intp, _VECTOR), generate


def _broadcast(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one = builder.insert_element(ir.Constant(_IR, None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    return _VECTOR(types.int16), generate


def _where_equal(typing: Any, left: Any, right: Any, equal: Any, unequal: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("==", *values[:2]), *values[2:])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR), generate


def _binary(name: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(_IR, [_IR, _IR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function, f"llvm.{name}.v{LANES}i16"), values
        )

    return intrinsic(lambda typing, left, right: (_VECTOR(_VECTOR, _VECTOR), generate))


Operation = Callable[..., Any]
load: Operation = intrinsic(_load)
store: Operation = intrinsic(_store)
broadcast: Operation = intrinsic(_broadcast)
where_equal: Operation = intrinsic(_where_equal)
maximum: Operation = _binary("smax")
add: Operation = _binary("sadd.sat")  # stops at SATURATED
reduce: Operation = _binary("usub.sat")  # subtracts, and stops at 0
