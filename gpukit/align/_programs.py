"""The CUDA sources, and the shapes in which they are compiled."""

import enum
import functools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpukit.align._alphabet import CODES
from gpukit.align._costs import NARROW_LIMIT
from gpukit.align._engine import Task
from gpukit.device._cuda import Program

_FOLDER = Path(__file__).parent


class Shape(NamedTuple):
    """The threads that share an alignment, and the query positions that each holds."""

    lanes: int
    columns: int

    @property
    def width(self) -> int:
        return self.lanes * self.columns


class Packing(enum.Enum):
    """What a register holds in a database scan."""

    TWO_QUERIES = enum.auto()
    TWO_SUBJECTS = enum.auto()
    WIDE = enum.auto()


# Narrowest first. The last two of PAIR_SHAPES take any query, in strips: with a warp, or with a whole block.
PAIR_SHAPES = (Shape(8, 8), Shape(8, 20), Shape(16, 20), Shape(32, 16), Shape(256, 16))
READ_SHAPES = tuple(map(Shape._make, [(4, 10), (4, 20), (4, 26), (4, 38), (8, 32), (8, 38), (16, 32), (32, 32)]))
READ_THREADS = 128
SCAN_LANES, SCAN_COLUMNS, SCAN_THREADS, SCAN_BLOCKS = 8, 48, 256, 2  # at most so many columns; blocks on a multiprocessor
SELECT_THREADS, SELECT_SLICE = 256, 4096
EXTRA = dict(UNROLL=1)


@functools.cache
def pair_program(shape: Shape, task: Task, mode: int) -> Program:
    return Program.from_file(
        _FOLDER / "pairs.cu", LANES=shape.lanes, COLUMNS=shape.columns, TASK=int(task), MODE=mode, CODES=CODES
    )


@functools.cache
def read_program(shape: Shape) -> Program:
    return _with_lanes("reads.cu", shape, WIDE=0, THREADS=READ_THREADS)


@functools.cache
def scan_program(packing: Packing, columns: int, tiled: bool) -> Program:
    return _with_lanes(
        "scan.cu",
        Shape(SCAN_LANES, columns),
        WIDE=int(packing == Packing.WIDE),
        TWO_SUBJECTS=int(packing == Packing.TWO_SUBJECTS),
        TILED=int(tiled),
        THREADS=SCAN_THREADS,
        BLOCKS=SCAN_BLOCKS,
        NARROW_LIMIT=NARROW_LIMIT,
        **EXTRA,
    )


@functools.cache
def select_program() -> Program:
    return Program.from_file(_FOLDER / "select.cu", THREADS=SELECT_THREADS, PER_THREAD=SELECT_SLICE // SELECT_THREADS)


def _with_lanes(name: str, shape: Shape, **defines: int) -> Program:
    program = Program.from_file(_FOLDER / name, LANES=shape.lanes, COLUMNS=shape.columns, CODES=CODES, **defines)
    header = Program.from_file(_FOLDER / "lanes.cuh")
    return replace(program, source=f'{header.source}#line 1 "{name}"\n{program.source}')
