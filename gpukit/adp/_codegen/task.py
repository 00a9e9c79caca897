"""What a back end is asked to compile and to run, and what it returns."""

import functools
import math
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.adp._check.rules import RuleSet
from gpukit.adp._codegen.kernel import SCALARS
from gpukit.adp._ir.evaluate import evaluate
from gpukit.adp._ir.expr import Expr
from gpukit.adp._passes.number_types import Numbers
from gpukit.adp._passes.outside import Outside
from gpukit.adp._passes.storage import Area, Key, in_memory, tables
from gpukit.adp._passes.table_design import Design, Plan
from gpukit.genome.ragged import offsets_of


@dataclass(frozen=True)
class KernelSpec:
    plan: Plan
    numbers: Numbers
    written: RuleSet | None = None  # the rules before any pass; their tables are kept
    traces: bool = False
    outside: Outside | None = None

    def all_tables(self) -> dict[Key, tuple[Design, Numbers]]:
        return {key: (design, numbers) for key, design, numbers in tables(self.plan, self.numbers)}

    def kept_tables(self) -> dict[Key, tuple[Design, Numbers]]:
        names = self.written.rules if self.written else self.outside.inside if self.outside else set()
        return {
            key: (replace(design, back=math.inf), numbers)
            for key, (design, numbers) in self.all_tables().items()
            if key in names or (names and not isinstance(key, str))
        }


@functools.lru_cache(maxsize=256)
def footprint(task: KernelSpec) -> Area:
    """The tables of one input, if all lay in plain memory."""
    wanted = task.all_tables() | task.kept_tables()
    for table in task.outside.tables if task.outside else ():
        wanted[table.key] = table.design, task.numbers
    return in_memory(wanted, vectors=False)


@dataclass(frozen=True)
class Launch:
    """The jobs of one launch. Their letters lie end to end in one array, the tape."""

    tape: NDArray[np.uint8]
    jobs: NDArray[np.int32]
    longest: int
    longest2: int
    band: int
    shortest: int = 0
    width: int = 1
    modulus: int = 2
    limit: float | None = None  # only the scores up to this are handed back
    required: NDArray[np.int32] | None = None  # parallel to the tape: the notation that candidates must have
    annotations: NDArray[np.int32] | None = None

    @property
    def count(self) -> int:
        return len(self.jobs)

    def scalars(self) -> dict[str, int]:
        return {item.data: getattr(self, item.data) for item in SCALARS}

    def value(self, expr: Expr) -> int:
        return int(evaluate(expr, self.scalars()))


class Output(NamedTuple):
    flags: NDArray[Any]  # by job: set where the number type overflowed
    scores: list[NDArray[Any]]  # by component, with a row for each job; under a limit, see `within_limit`
    marks: NDArray[Any]  # the traceback's notation, parallel to the tape
    kept: NDArray[Any]  # the tables of the last job
    kept_area: Area
    posteriors: NDArray[np.float64] | None = None  # job after job, and in each rule after rule
    copies: Sequence[Future[None]] = ()  # which are still filling `posteriors`


def posterior_offsets(outside: Outside, launch: Launch, tracks: int) -> NDArray[np.int64]:
    """Where each job's posteriors start, and where the last one's end."""
    return offsets_of(outside.entries(launch.jobs[:, 1 : 2 * tracks : 2]).astype(np.int64))


def within_limit(task: KernelSpec, launch: Launch, scores: list[Any], best_sizes: Any) -> list[Any]:
    """Under a limit: the job, the start, the score and the size of each hit. It takes NumPy's or CuPy's arrays."""
    if launch.limit is None:
        return scores
    number = task.numbers[0]
    hits = (scores[0] <= min(max(launch.limit, number.low - 1), number.high, sys.float_info.max)).nonzero()
    return [*hits, scores[0][hits], best_sizes[hits] + launch.shortest]
