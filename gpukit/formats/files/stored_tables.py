"""Many records of one type, stored by columns. Each column takes one loop in C, where each record would take Python."""

import dataclasses
import functools
import itertools
import operator
import types
import typing
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpukit.formats.files.stored_values import Decoder, Sealed, decode_array, decoder, field_names, field_types

FEWEST_ROWS = 32


def as_table(hint: Any, value: Any) -> Any:
    """A long list of records becomes a dict, and a dict a list, by which a reader knows them. All else stays."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin not in (list, dict) or not _is_record(arguments[-1]) or len(value) < FEWEST_ROWS:
        return value
    if origin is dict:
        return [list(value), _split(arguments[1], list(value.values()))]
    return {"columns": _split(arguments[0], value)}


def table_decoder(hint: Any) -> Decoder | None:
    """Undoes `as_table`."""
    origin, arguments, by_rows = typing.get_origin(hint), typing.get_args(hint), decoder(hint)
    if origin not in (list, dict) or by_rows is None:
        return by_rows

    def decode(item: Any, body: memoryview) -> Any:
        if isinstance(item, origin):
            return by_rows(item, body)
        if origin is dict:
            return dict(zip(item[0], _join(arguments[1], item[1], body), strict=True))
        return _join(arguments[0], item["columns"], body)

    return decode


def _split(hint: Any, values: list[Any]) -> Any:
    """A list of the values themselves, or else a dict of their parts."""
    if not values or decoder(hint) is None:
        return values
    kinds = set(map(type, values))
    if kinds == {Sealed}:
        pieces = [value.data for value in values]
        return {"sizes": list(map(len, pieces)), "sealed": np.frombuffer(b"".join(pieces), np.uint8)}
    if types.NoneType in kinds:
        given = [at for at, value in enumerate(values) if value is not None]
        return {"count": len(values), "given": given, "values": _split(hint, [values[at] for at in given])}
    hint = _required(hint)
    if hint is bytes:
        return list(map(bytes.decode, values))
    if typing.get_origin(hint) is list:
        items = list(itertools.chain.from_iterable(values))
        return {"lengths": list(map(len, values)), "items": _split(typing.get_args(hint)[0], items)}
    if not _is_record(hint):
        return values
    if issubclass(hint, tuple):
        getters: Iterable[Any] = map(operator.itemgetter, range(len(field_types(hint))))
    else:
        getters = map(operator.attrgetter, field_names(hint))
    columns = (list(map(getter, values)) for getter in getters)
    return {"fields": list(map(_split, field_types(hint), columns))}


def _join(hint: Any, column: Any, body: memoryview) -> list[Any]:
    hint = _required(hint)
    if isinstance(column, list):
        if hint is bytes:
            return list(map(str.encode, column))
        decode = decoder(hint)
        return list(map(decode, column, itertools.repeat(body))) if decode else column
    if "given" in column:
        found = dict(zip(column["given"], _join(hint, column["values"], body), strict=True))
        return list(map(found.get, range(column["count"])))
    if "lengths" in column:
        items = _join(typing.get_args(hint)[0], column["items"], body)
        return list(_cut(items, column["lengths"]))
    if "sealed" in column:
        pieces = _cut(decode_array(column["sealed"], body).data, column["sizes"])
        return list(map(Sealed, itertools.repeat(typing.get_args(hint)[0]), pieces))
    fields = (_join(own, part, body) for own, part in zip(field_types(hint), column["fields"], strict=True))
    rows = zip(*fields, strict=True)
    return list(
        map(tuple.__new__, itertools.repeat(hint), rows) if issubclass(hint, tuple) else itertools.starmap(hint, rows)
    )


def _cut(whole: Any, lengths: list[int]) -> Iterator[Any]:
    return (whole[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(lengths)]))


def _required(hint: Any) -> Any:
    """X for `X | None`."""
    return typing.get_args(hint)[0] if typing.get_origin(hint) in (types.UnionType, typing.Union) else hint


@functools.cache
def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or hasattr(hint, "_fields"))
