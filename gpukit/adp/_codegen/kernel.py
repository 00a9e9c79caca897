"""What all kernels share: their parameters, one job's inputs, and access to the tables."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpukit.adp._codegen.lower import Bindings, Constants, lower
from gpukit.adp._ir import expr as ex
from gpukit.adp._ir.expr import Expr
from gpukit.adp._ir.statements import INT32, Array, Code, operation
from gpukit.adp._language.subwords import END, MAX_LENGTH, ORIGIN, SIZE, START, Span
from gpukit.adp._passes.number_types import MODULUS, Numbers
from gpukit.adp._passes.storage import BAND, LONGEST, Area, Key, Place, Region
from gpukit.adp._passes.table_design import Plan

# A job is a row of int32: where each track starts among the letters and how long it is. A stretch of a long input
# has, in place of a second length, the number of windows that start in it.
JOB_FIELDS = 4
SCALARS = (
    *LONGEST,
    BAND,
    MODULUS,
    ex.var("count", 0, INT32),
    ex.var("shortest", 0, MAX_LENGTH),
    ex.var("width", 0, MAX_LENGTH),
)
COUNT, SHORTEST, WIDTH = SCALARS[-3:]  # of jobs; of the windows; of a job's row of results


@dataclass(frozen=True)
class Stored:
    region: Region
    arrays: tuple[Array, ...]


class Kernel:
    def __init__(self, name: str, plan: Plan, numbers: Numbers) -> None:
        self.code, self.plan, self.numbers = Code(name), plan, numbers
        code = self.code
        self.jobs, self.tape = code.array("jobs", "i32", True), code.array("tape", "u8", True)
        self.required, self.blob = code.array("required", "i32", True), code.array("constants", "u8", True)
        self.annotations = code.array("annotations", "i32", True)
        self.workspace, self.kept = code.array("workspace", "u8"), code.array("kept", "u8")
        self.flags, self.marks = code.array("flags", "u8"), code.array("marks", "u8")
        self.scores = [code.array("scores", number.dtype) for number in numbers]
        self.best_sizes = code.array("best_sizes", "i32")
        self.scalars = {item.data: code.scalar(item) for item in SCALARS} | {ORIGIN.data: ex.ZERO}
        self.constants = Constants(code, self.blob)
        self.stored: dict[Key, list[Stored]] = {}
        self.registers: dict[str, list[Expr]] = {}  # the present cell's scores
        self.trouble = self.job = self.windows = ex.ZERO
        self.starts: list[Expr] = []
        self.lengths: list[Expr] = []
        self.letters: list[Array] = []

    @contextlib.contextmanager
    def job_scope(self, job: Expr) -> Iterator[None]:
        """The code of one job. At its end, the job is flagged if its number type overflowed."""
        code, tracks = self.code, range(self.plan.rules.tracks)
        self.job = job

        def field(at: int, high: int) -> Expr:
            return self.jobs.load(operation("mul", job, JOB_FIELDS, low=0, high=2**30) + at, 0, high)

        self.starts = [field(2 * track, 2**30) for track in tracks]
        self.lengths = [code.let("n", field(2 * track + 1, MAX_LENGTH)) for track in tracks]
        self.windows = field(3, MAX_LENGTH)
        self.letters = [code.view("letters", self.tape, start) for start in self.starts]
        self.trouble = code.variable("trouble", ex.FALSE)
        yield
        with code.when(self.trouble):
            code.store(self.flags, job, 1)

    def open(self, area: Area, memory: Array, copy: Expr = ex.ZERO) -> None:
        """Name the tables of an area, of which `memory` holds several copies."""
        if not area.regions:
            return
        base = self.code.view("area", memory, ex.ZERO if copy is ex.ZERO else copy * area.size)
        for key, region in area.regions.items():
            name = key if isinstance(key, str) else key.name
            arrays = (
                self.code.view(f"tab {name}", base, offset, number.dtype)
                for offset, number in zip(region.offsets, region.numbers, strict=True)
            )
            self.stored.setdefault(key, []).append(Stored(region, tuple(arrays)))

    def flag(self, condition: Expr) -> None:
        self.code.assign(self.trouble, ex.some([self.trouble, condition]))

    def cell(self, place: Place) -> Bindings:
        bindings = dict(self.scalars)
        for track, (start, size) in enumerate(place):
            bindings |= {START[track].data: start, SIZE[track].data: size, END[track].data: start + size}
        return bindings

    def place(self, cell: Bindings) -> Place:
        return [(cell[START[track].data], cell[SIZE[track].data]) for track in range(self.plan.rules.tracks)]

    def lower(self, expr: Expr, bindings: Bindings) -> Expr:
        return lower(expr, bindings, self.constants, self._read_node)

    def locate(self, spans: Sequence[Span], bindings: Bindings) -> Place:
        return [(self.lower(span.start, bindings), self.lower(span.size, bindings)) for span in spans]

    def read(self, key: Key, place: Place, diagonal: Expr | None = None, lanes: int = 1) -> list[Expr]:
        stored = self.stored[key][0]
        index = stored.region.index(place, diagonal)
        return [
            array.load(index, min(number.low, number.none), max(number.high, number.none), lanes)
            for array, number in zip(stored.arrays, stored.region.numbers, strict=True)
        ]

    def write(self, key: Key, place: Place, values: Sequence[Expr]) -> None:
        for stored in self.stored.get(key, []):
            for array, value in zip(stored.arrays, values, strict=True):
                self.code.store(array, stored.region.index(place), value)

    def _read_node(self, item: Expr, args: list[Expr]) -> Expr:
        if item.op == "measure":
            return self.read(item.data, [(args[0], args[1])])[0]
        if item.op == "winner":
            rule, part = item.data
            names = [name for name, _ in self.plan.rules.rules[rule].productions[0].order]
            return self.read(rule, [(args[0], args[1])])[len(self.numbers) + names.index(part)]
        if item.op == "given":
            return self.required.load(self.starts[item.data] + args[0], 0, INT32)
        if item.op == "annotation":
            columns = self.plan.rules.annotations
            index = (self.starts[item.data.track] + args[0]) * len(columns) + columns.index(item.data)
            if item.data.of_pieces:
                index = self.annotations.load(index, 0, INT32) + args[1]
            return self.annotations.load(index, item.low, item.high)
        position, *limits = args
        end = self.plan.rules.alphabet.end
        inside = ex.within(limits[0], position, limits[1] - 1) if limits else ex.TRUE
        return ex.select(inside, self.letters[item.data[0]].load(ex.select(inside, position, 0), 0, end), end)
