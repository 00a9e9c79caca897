"""Kernels as statements over expressions: what the passes produce and the printers read."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr, Operand

INT32 = 2**31 - 1
ITEM_BYTES = {"u8": 1, "i16": 2, "u32": 4, "i32": 4, "i64": 8, "f64": 8}
NUMPY_TYPES = {"u8": "uint8", "i16": "int16", "i32": "int32", "i64": "int64", "f64": "float64"}


@dataclass(frozen=True)
class Array:
    name: str
    dtype: str
    constant: bool = False

    def load(self, index: Operand, low: float = -INT32, high: float = INT32, lanes: int = 1) -> Expr:
        """The entry, known to lie in `low` to `high`; with `lanes`, a vector of the entries from there on."""
        return ex.node("load", (ex.wrap(index),), (self, lanes), "float" if self.dtype == "f64" else "int", low, high)


@dataclass
class Statement:
    """`op` is one of: comment, view, let, variable, assign, store, if, for, while, apart, barrier, meeting."""

    op: str
    target: Expr | Array | str | None = None
    values: tuple[Expr, ...] = ()
    body: list["Statement"] = field(default_factory=list)
    otherwise: list["Statement"] = field(default_factory=list)
    base: Array | None = None  # of a view


class Code:
    """Builds one kernel. Loads and common parts of expressions get a name where they are first needed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.parameters: list[Array | Expr] = []
        self.body: list[Statement] = []
        self._blocks = [self.body]
        self._known: list[dict[Expr, Expr]] = [{}]
        self._names: set[str] = set()
        self._counts = Counter[str]()
        self._mutable: set[str] = set()

    def array(self, name: str, dtype: str, constant: bool = False) -> Array:
        self.parameters.append(array := Array(self._fresh(name), dtype, constant))
        return array

    def scalar(self, variable: Expr) -> Expr:
        self._names.add(variable.data)
        self.parameters.append(variable)
        return variable

    def view(self, name: str, base: Array, offset: Operand, dtype: str | None = None) -> Array:
        """The memory of `base` from entry `offset` on."""
        array = Array(self._fresh(name), dtype or base.dtype, base.constant)
        self._emit(Statement("view", array, (self._bind(offset),), base=base))
        return array

    def prologue(self, name: str, base: Array, offset: int, dtype: str) -> Array:
        """A view that the whole kernel can use, wherever it was first asked for."""
        array = Array(self._fresh(name), dtype, base.constant)
        self.body.insert(0, Statement("view", array, (ex.const(offset),), base=base))
        return array

    def comment(self, text: str) -> None:
        self._emit(Statement("comment", re.sub(r"[^ -\[\]-~]", "?", text)))

    def barrier(self) -> None:
        self._emit(Statement("barrier"))

    def meeting(self) -> None:
        """A barrier that the warps of a block may reach in different places of the code."""
        self._emit(Statement("meeting"))

    def let(self, name: str, value: Operand) -> Expr:
        return self._name(name, self._bind(value))

    def variable(self, name: str, value: Operand, low: float = -INT32, high: float = INT32) -> Expr:
        bound = self._bind(value)
        variable = ex.var(self._fresh(name), low, high, bound.kind)
        self._mutable.add(variable.data)
        self._emit(Statement("variable", variable, (bound,)))
        return variable

    def assign(self, variable: Expr, value: Operand) -> None:
        if value is not variable:
            self._emit(Statement("assign", variable, (self._bind(value),)))

    def store(self, array: Array, index: Operand, value: Operand) -> None:
        self._emit(Statement("store", array, (self._bind(index), self._bind(value))))

    @contextlib.contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        if condition.op == "const":
            with contextlib.nullcontext() if condition.data else self._block([]):
                yield
            return
        statement = Statement("if", None, (self._bind(condition),))
        self._emit(statement)
        with self._block(statement.body):
            yield

    def apart(self) -> contextlib.AbstractContextManager[None]:
        """A block that the CPU gets as a function of its own: LLVM's time grows faster than a function's length."""
        self._emit(statement := Statement("apart"))
        return self._block(statement.body)

    def otherwise(self) -> contextlib.AbstractContextManager[None]:
        """The other arm of the `when` that has just ended."""
        return self._block(self._blocks[-1][-1].otherwise)

    @contextlib.contextmanager
    def loop(self, name: str, start: Operand, stop: Operand, step: Operand = 1, go: Expr = ex.TRUE) -> Iterator[Expr]:
        """From `start` up to, but without, `stop`; and only while the variable `go` holds."""
        if ex.wrap(stop) - start is ex.ONE and go is ex.TRUE:
            yield ex.wrap(start)
            return
        start, stop, step = self._bind(start), self.let("stop", stop), self._bind(step)
        index = ex.var(self._fresh(name), start.low, max(start.low, stop.high - 1))
        statement = Statement("for", index, (start, stop, step, go))
        self._emit(statement)
        with self._block(statement.body):
            yield index

    @contextlib.contextmanager
    def repeat(self, condition: Expr) -> Iterator[None]:
        """While a condition on variables holds."""
        statement = Statement("while", None, (condition,))
        self._emit(statement)
        with self._block(statement.body):
            yield

    @contextlib.contextmanager
    def _block(self, body: list[Statement]) -> Iterator[None]:
        self._blocks.append(body)
        self._known.append(dict(self._known[-1]))
        yield
        self._blocks.pop()
        self._known.pop()

    def _emit(self, statement: Statement) -> None:
        self._blocks[-1].append(statement)

    def _fresh(self, hint: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9]+", "_", hint)
        while name in self._names:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._names.add(name)
        return name

    def _name(self, hint: str, bound: Expr) -> Expr:
        if bound.op == "const" or (bound.op == "var" and bound.data not in self._mutable):
            return bound
        named = ex.var(self._fresh(hint), bound.low, bound.high, bound.kind)
        self._emit(Statement("let", named, (bound,)))
        return named

    def _bind(self, value: Operand) -> Expr:
        root = ex.wrap(value)
        uses = Counter(arg for item in ex.walk(root) for arg in item.args)

        def visit(item: Expr, local: dict[Expr, Expr]) -> Expr:
            if not item.args:
                return item
            if (found := self._known[-1].get(item, local.get(item))) is not None:
                return found
            if item.op == "branch":  # a `select` whose arms cost enough to be skipped
                if (test := visit(item.args[0], local)).op == "const":
                    return visit(item.args[1 if test.data else 2], local)
                made = self.variable("chosen", 0.0 if item.kind == "float" else 0, item.low, item.high)
                with self.when(test):
                    self._emit(Statement("assign", made, (visit(item.args[1], dict(local)),)))
                with self.otherwise():
                    self._emit(Statement("assign", made, (visit(item.args[2], dict(local)),)))
            else:
                args = [visit(arg, local) for arg in item.args]
                made = ex.node(item.op, args, item.data, item.kind, item.low, item.high)
                if item.op != "load" and uses[item] < 2:
                    return made
                made = self._name("t", made)
            (self._known[-1] if self._mutable.isdisjoint(item.free) else local)[item] = made
            return made

        return visit(root, {})


def operation(op: str, *operands: Operand, low: float = -ex.INF, high: float = ex.INF) -> Expr:
    """An operation that is carried out just as written: the simplifier would reorder it, and so change its rounding."""
    args = list(map(ex.wrap, operands))
    return ex.node(op, args, None, "float" if any(arg.kind == "float" for arg in args) else "int", low, high)


def add(a: Operand, b: Operand) -> Expr:
    """Vectors of 16 bits saturate."""
    a, b = ex.wrap(a), ex.wrap(b)
    return a if b is ex.ZERO else operation("add", a, b, low=a.low + b.low, high=a.high + b.high)


def stride(row: Operand, pitch: Operand) -> Expr:
    """A product within an index. Tables are small enough for it to fit 32 bits, whatever the ranges say."""
    row, pitch = ex.wrap(row), ex.wrap(pitch)
    if ex.ONE in (row, pitch) or ex.ZERO in (row, pitch) or row.op == pitch.op == "const":
        return row * pitch
    return operation("mul", row, pitch, low=0, high=2**30)


def remainder(a: Expr, b: Operand) -> Expr:
    """Of numbers that are not negative."""
    return ex.ZERO if ex.wrap(b) is ex.ONE else operation("remainder", a, b, low=0, high=ex.wrap(b).high - 1)
