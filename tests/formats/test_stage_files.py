import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from gpukit import InputError
from gpukit.formats.files.stage_files import load, save
from gpukit.formats.files.stored_tables import FEWEST_ROWS
from gpukit.formats.files.stored_values import Sealed


@dataclass(frozen=True)
class Link:
    VERSION: ClassVar[int] = 1

    name: bytes
    before: "Link | None" = None


class Strand(StrEnum):
    PLUS = "+"


class Place(NamedTuple):
    position: int
    score: float | None


@dataclass(frozen=True)
class Row:
    link: Link | None
    strand: Strand
    places: list[Place]
    tips: tuple[bytes, bytes]
    counts: list[int] | None
    details: Sequence[Place]
    always_sealed: Sequence[int]


@dataclass(frozen=True)
class Table:
    VERSION: ClassVar[int] = 1

    rows: list[Row]
    by_name: dict[str, Row]


@dataclass(frozen=True)
class Track:
    name: str
    values: NDArray[np.int32]


def table(count):
    rows = []
    for at in range(count):
        places = [Place(at + step, step / 3 or None) for step in range(at % 4)]
        link = [None, Link(b"a"), Link(b"", Link(b"b"))][at % 3]
        details = Sealed.of(Place, places) if at % 5 < 3 else places
        rows.append(
            Row(link, Strand.PLUS, places, (b"", b"AC"), [at] if at % 2 else None, details, Sealed.of(int, [at]))
        )
    return Table(rows, {f"r\N{DEGREE SIGN}{at}": row for at, row in enumerate(rows)})


def test_a_record_may_hold_one_of_its_own_kind(tmp_path):
    save(chain := Link(b"c", Link(b"b", Link(b"a"))), tmp_path / "chain")
    assert load(Link, tmp_path / "chain") == chain


@pytest.mark.parametrize("count", [0, FEWEST_ROWS - 1, FEWEST_ROWS])
def test_records_come_back_alike_from_rows_and_from_columns(tmp_path, count):
    save(table(count), tmp_path / "first")
    assert (b'"columns"' in (tmp_path / "first").read_bytes()) == (count == FEWEST_ROWS)
    loaded = load(Table, tmp_path / "first")
    assert loaded == table(count)
    assert all(type(row.strand) is Strand and {*map(type, row.places)} <= {Place} for row in loaded.rows)
    save(loaded, tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_sealed_items_keep_their_arrays_between_processes():
    tracks = [Track("odd", np.arange(3, dtype=np.int32)), Track("none", np.empty((0, 6), np.int32))]
    sealed = pickle.loads(pickle.dumps(Sealed.of(Track, tracks)))
    assert (len(sealed), sealed[0].values.tolist(), sealed[1].values.shape) == (2, [0, 1, 2], (0, 6))


def test_a_file_without_the_end_of_its_sealed_items_is_refused(tmp_path):
    save(table(FEWEST_ROWS), path := tmp_path / "table")
    path.write_bytes(path.read_bytes()[:-64])
    with pytest.raises(InputError, match="truncated or damaged"):
        load(Table, path)
