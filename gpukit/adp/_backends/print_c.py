"""Kernels as CUDA C++. CPU kernels are listed in the same notation, with their vectors as `load<32>` and `splat`."""

import math
from collections.abc import Iterator

from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import INT32, Array, Code, Statement

HELPERS = """\
typedef double f64;
#define ENDLESS __longlong_as_double(0x7ff0000000000000LL)
template <class T> DEVICE T least(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T most(T a, T b) { return b < a ? a : b; }
template <class T> DEVICE T warp_minimum(T value) {
  for (i32 lanes = 16; lanes; lanes /= 2) value = least(value, __shfl_xor_sync(WHOLE_WARP, value, lanes));
  return value;
}
DEVICE f64 two_to_the(f64 power) { return __longlong_as_double(((i64)power + 1023) << 52); }
DEVICE f64 exponent(f64 value) { return (f64)((__double_as_longlong(value) >> 52) - 1023); }
"""

_INFIX = {"add": "+", "mul": "*", "div": "/", "quotient": "/", "remainder": "%", "and": "&", "or": "|"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<="}
_WIDTHS = ("bool", "i32", "i64", "f64")


def function(code: Code, qualifiers: str = "", preamble: str = "") -> str:
    parameters = ",\n    ".join(
        f"{_pointer(item)} __restrict__ {item.name}" if isinstance(item, Array) else f"const {_type(item)} {item.data}"
        for item in code.parameters
    )
    lines = [f"{qualifiers}void {code.name}(\n    {parameters}) {{", *filter(None, [preamble])]
    return "\n".join([*lines, *_statements(code.body, "  "), "}\n"])


def _pointer(array: Array) -> str:
    return f"{'const ' * array.constant}{array.dtype}*"


def _statements(body: list[Statement], indent: str) -> Iterator[str]:
    for statement in body:
        target, values = statement.target, [_bare(value) for value in statement.values]
        inner = list(_statements(statement.body, indent + "  "))
        match statement.op, target:
            case "comment", _:
                yield f"{indent}// {target}"
            case "apart", _:
                yield from _statements(statement.body, indent)
            case "barrier", _:
                yield f"{indent}__syncthreads();"
            case "meeting", _:
                yield f"{indent}__barrier_sync(0);"
            case "view", Array() as array if statement.base:
                pointer, offset = _pointer(array), _text(statement.values[0])
                yield f"{indent}{pointer} const {array.name} = ({pointer})({statement.base.name} + {offset});"
            case "store", Array() as array:
                yield f"{indent}{array.name}[{values[0]}] = {values[1]};"
            case "let" | "variable", Expr() as name:
                yield f"{indent}{'const ' * (statement.op == 'let')}{_type(name)} {name.data} = {values[0]};"
            case "assign", Expr() as name:
                yield f"{indent}{name.data} = {values[0]};"
            case "for", Expr() as index:
                go = "" if statement.values[3] is ex.TRUE else f" && {values[3]}"
                head = f"i32 {index.data} = {values[0]}; {index.data} < {values[1]}{go}; {index.data} += {values[2]}"
                yield from [f"{indent}for ({head}) {{", *inner, f"{indent}}}"]
            case _:
                yield from [f"{indent}{statement.op} ({values[0]}) {{", *inner]
                if statement.otherwise:
                    yield from [f"{indent}}} else {{", *_statements(statement.otherwise, indent + "  ")]
                yield f"{indent}}}"


def _type(expr: Expr) -> str:
    if expr.kind != "int":
        return "bool" if expr.kind == "bool" else "f64"
    return "i32" if expr.low >= -INT32 - 1 and expr.high <= INT32 else "i64"


def _bare(expr: Expr) -> str:
    """Without the outer brackets."""
    text = _text(expr)
    return text[1:-1] if expr.op in (*_INFIX, *_COMPARISONS, "sum", "select") else text


def _as(expr: Expr, wanted: str) -> str:
    return _text(expr) if _WIDTHS.index(_type(expr)) >= _WIDTHS.index(wanted) else f"{wanted}({_bare(expr)})"


def _text(expr: Expr) -> str:
    op, args = expr.op, expr.args
    widest = max(map(_type, (expr, *args)), key=_WIDTHS.index)
    if op == "const":
        if expr.kind == "float":
            return repr(expr.data) if math.isfinite(expr.data) else f"{'-' * (expr.data < 0)}ENDLESS"
        return f"{expr.data}{'LL' * (widest == 'i64')}".replace("True", "true").replace("False", "false")
    if op == "var":
        return str(expr.data)
    if op == "load":
        array, lanes = expr.data
        return f"{array.name}[{_bare(args[0])}]" if lanes == 1 else f"load<{lanes}>({array.name}, {_bare(args[0])})"
    if op == "sum":
        constant, parts = ex.terms(expr)
        items = [(scale, f"{abs(scale)} * " * (abs(scale) != 1) + _as(part, widest)) for part, scale in parts]
        items = sorted(items, key=lambda item: item[0] < 0) + [(constant, str(abs(constant)))] * (constant != 0)
        text = "".join(f" {'-' if sign < 0 else '+'} {item}" for sign, item in items)
        return f"({text.removeprefix(' +').strip()})"
    if op in _INFIX:
        return f"({f' {_INFIX[op]} '.join(_as(arg, widest) for arg in args)})"
    if op in _COMPARISONS:
        return f"({_text(args[0])} {_COMPARISONS[op]} {_text(args[1])})"
    if op == "not":
        return f"!{_text(args[0])}"
    if op == "select":
        return f"({_text(args[0])} ? {_as(args[1], widest)} : {_as(args[2], widest)})"
    name = {"min": f"least<{widest}>", "max": f"most<{widest}>"}.get(op, op)
    return f"{name}({', '.join(map(_bare, args))})"
