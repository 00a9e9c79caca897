"""Files that stages hand to each other: a dataclass as JSON, followed by its arrays, which are mapped on reading.

Unlike a pickle, such a file runs no code, so it may come back from another machine.
"""

import json
import mmap
import typing
from pathlib import Path
from typing import IO, ClassVar, Protocol, TypeVar

from gpukit._errors import InputError
from gpukit.device.garbage import without_collections
from gpukit.formats.files.atomic import atomic_path
from gpukit.formats.files.stored_tables import as_table, table_decoder
from gpukit.formats.files.stored_values import Array, Body, field_names, field_types, padded, record_decoder

HEAD_ROOM = 1 << 16

_DAMAGE = ValueError, TypeError, LookupError, AttributeError, SyntaxError  # the last is NumPy's, for a type


class Stored(Protocol):
    """A dataclass of numbers, text, arrays, named tuples, dataclasses, and lists, tuples and dicts of these."""

    VERSION: ClassVar[int]


Value = TypeVar("Value", bound=Stored)


def save(value: Stored, path: Path) -> None:
    head = _head(value, body := Body())
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write((head + b"\n").ljust(padded(len(head) + 1)))
        file.writelines(body.pieces())


def complete(value: Stored, file: IO[bytes], written: Array) -> None:
    """Saves into a file that has one of the value's arrays after `HEAD_ROOM` already, which spares a copy of it."""
    head = _head(value, body := Body(written))
    assert len(head) < HEAD_ROOM
    file.seek(0)
    file.write(head.ljust(HEAD_ROOM - 1) + b"\n")
    file.seek(HEAD_ROOM + padded(written.nbytes))
    for piece in body.pieces():
        file.write(piece)


def load(kind: type[Value], path: Path) -> Value:
    with path.open("rb") as file:
        if file.readline(200) != _signature(kind):
            raise InputError(f"{path}: was not written by this version of gpukit. Delete it and run again.")
        text = file.readline()
        # A private mapping makes the arrays writable, so that compiled functions need no second signature.
        body = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))[padded(file.tell()) :]
    try:
        with without_collections():
            return typing.cast(Value, record_decoder(kind, table_decoder)(json.loads(text), body))
    except _DAMAGE as error:
        raise InputError(f"{path}: is truncated or damaged. Delete it and run again.") from error


def _head(value: Stored, body: Body) -> bytes:
    kind: type = type(value)
    fields = (getattr(value, name) for name in field_names(kind))
    return _signature(kind) + body.text_of(list(map(as_table, field_types(kind), fields)))


def _signature(kind: type[Stored]) -> bytes:
    return f"gpukit {kind.__name__} {kind.VERSION}\n".encode()
