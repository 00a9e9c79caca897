"""Typed values as a line of JSON, in which a record is the list of its fields, and a body that holds their arrays."""

import dataclasses
import enum
import functools
import json
import math
import struct
import types
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

_ALIGNMENT = 64
_SEAL = struct.Struct("<II")  # the number of items, and the bytes of their text, which follows their body

Item = TypeVar("Item")
Array = np.ndarray[Any, Any]
Decoder = Callable[[Any, memoryview], Any]


class Sealed(Sequence[Item]):
    """For a field of the type `Sequence`: items that stay encoded, and so pass quickly between processes and files.

    Every reading decodes them anew.
    """

    __slots__ = ("_kind", "data")

    def __init__(self, kind: type[Item], data: bytes | memoryview) -> None:
        self._kind: type = kind
        self.data = data

    @classmethod
    def of(cls, kind: type[Item], items: Sequence[Item]) -> "Sealed[Item]":
        body = Body(alignment=8)
        text = body.text_of(list(items))
        return cls(kind, b"".join([_SEAL.pack(len(items), len(text)), *body.pieces(), text]))

    def __iter__(self) -> Iterator[Item]:
        view, decode = memoryview(self.data), decoder(self._kind)
        items = json.loads(bytes(view[-_SEAL.unpack_from(view)[1] :]))
        return iter([decode(item, view[_SEAL.size :]) for item in items] if decode else items)

    def __len__(self) -> int:
        return int(_SEAL.unpack_from(self.data)[0])

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sealed, (self._kind, bytes(self.data))


class Body:
    """Gathers the arrays of the values that it turns into text. `first` is one that lies at its start already."""

    def __init__(self, first: Array | None = None, alignment: int = _ALIGNMENT) -> None:
        self._first, self._alignment = first, alignment
        self._size = 0 if first is None else padded(first.nbytes)
        self._pieces: list[bytes | memoryview] = []

    def text_of(self, value: Any) -> bytes:
        return json.dumps(value, default=self._encode, separators=(",", ":"), check_circular=False).encode()

    def pieces(self) -> list[bytes | memoryview]:
        return self._pieces

    def _encode(self, item: Any) -> Any:
        kind: type = type(item)
        if kind is Sealed:
            return {"at": self._add(item.data, len(item.data)), "size": len(item.data)}
        if isinstance(item, np.ndarray):
            at = 0 if item is self._first else self._add(np.ascontiguousarray(item).reshape(-1).data, item.nbytes)
            return [item.dtype.str, item.shape, at]
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, bytes):
            return item.decode("ascii")
        return [getattr(item, name) for name in field_names(kind)]

    def _add(self, piece: bytes | memoryview, size: int) -> int:
        at, padding = self._size, -size % self._alignment
        self._pieces += piece, bytes(padding)
        self._size += size + padding
        return at


def padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


@functools.cache
def field_types(kind: type) -> list[Any]:
    return [hint for hint in typing.get_type_hints(kind).values() if typing.get_origin(hint) is not ClassVar]


@functools.cache
def field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@functools.cache
def decoder(hint: Any) -> Decoder | None:
    """None for a type that JSON has too. A human's summary has millions of values, so each type is looked at once."""
    if hint in (int, float, str, bool):
        return None
    if hint is bytes:
        return lambda item, body: item.encode("ascii")
    if isinstance(hint, enum.EnumType):
        return lambda item, body: hint(item)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is None:
        return record_decoder(hint, decoder)
    if origin is Sequence:
        return _sequence_decoder(arguments[0])
    if origin not in (list, tuple, dict, types.UnionType, typing.Union):
        return decode_array
    inner = decoder(arguments[origin is dict])
    if inner is None:
        return (lambda item, body: tuple(item)) if origin is tuple else None
    if origin is dict:
        return lambda item, body: {key: None if part is None else inner(part, body) for key, part in item.items()}
    if origin in (list, tuple):
        return lambda item, body: origin([None if part is None else inner(part, body) for part in item])
    return inner  # X | None


def decode_array(item: Any, body: memoryview) -> Array:
    kind, shape, at = item
    array: Array = np.frombuffer(body, kind, math.prod(shape), at).reshape(shape)
    return array


def record_decoder(kind: type, of_field: Callable[[Any], Decoder | None]) -> Decoder:
    hints = field_types(kind)

    @functools.cache  # not at once, since a record may hold one of its own kind
    def decoders() -> list[tuple[int, Decoder]]:
        return [(index, decode) for index, decode in enumerate(map(of_field, hints)) if decode]

    def decode_record(fields: list[Any], body: memoryview) -> Any:
        if len(fields) != len(hints):
            raise ValueError(f"{kind.__name__} has {len(hints)} fields")
        for index, decode in decoders():
            if fields[index] is not None:
                fields[index] = decode(fields[index], body)
        return kind(*fields)

    return decode_record


def _sequence_decoder(kind: type) -> Decoder:
    as_list = decoder(types.GenericAlias(list, kind))

    def decode_sequence(item: Any, body: memoryview) -> Any:
        if isinstance(item, list):
            return as_list(item, body) if as_list else item
        if item["at"] + item["size"] > len(body):
            raise ValueError("the body ends too soon")
        return Sealed(kind, body[item["at"] : item["at"] + item["size"]])

    return decode_sequence
