"""Reading a whole bigWig in file order, at a cost that does not depend on how many contigs share the bases."""

import contextlib
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.formats import _bigwig_layout as layout
from gpukit.formats._contigs import Contigs
from gpukit.formats._intervals import Intervals

_BATCH_SECTIONS = 64


def read_bigwig(file: IO[bytes], path: Path) -> tuple[Contigs, Iterator[Intervals]]:
    if not file.seekable():
        raise InputError(f"{path}: bigWig cannot be read from a pipe. Name the file.")
    with _blaming(path):
        _, _, _, contigs_at, _, index_at, *_, largest_section, _ = _unpack(file, 0, layout.HEADER)
        key_size = _unpack(file, contigs_at, layout.CONTIG_TREE)[2]
        entries = np.sort(
            _leaves(file, contigs_at + layout.CONTIG_TREE.size, *layout.contig_items(key_size)), order="index"
        )
        contigs = Contigs((name.decode() for name in entries["name"]), entries["length"])
        sections = _leaves(file, index_at + layout.INDEX.size, layout.LEAF, layout.BRANCH)
    sections = sections[np.lexsort([sections["start"], sections["first_contig"]])]

    def batches() -> Iterator[Intervals]:
        reached = 0
        for first in range(0, len(sections), _BATCH_SECTIONS):
            with _blaming(path):
                parts = []
                for offset, size in sections[first : first + _BATCH_SECTIONS][["offset", "size"]].tolist():
                    file.seek(offset)
                    parts.append(_items(zlib.decompress(file.read(size)) if largest_section else file.read(size)))
                index, start, end, value = (np.concatenate(column) for column in zip(*parts, strict=True))
                contig = np.searchsorted(entries["index"], index)
                start, end = (np.minimum(column, contigs.lengths[contig]) for column in (start, end))
            borders = (contigs.offsets[contig] + np.stack([start, end])).T.ravel()
            if (np.diff(borders, prepend=reached) < 0).any():
                raise InputError(f"{path}: its intervals overlap, so a base has two values. Write the file again.")
            reached = borders.max(initial=reached)
            yield Intervals(contig, start, end, value)

    return contigs, batches()


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (struct.error, zlib.error, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: the bigWig is truncated or damaged. Copy or write the file again.") from error


def _unpack(file: IO[bytes], offset: int, structure: struct.Struct) -> tuple[Any, ...]:
    file.seek(offset)
    return structure.unpack(file.read(structure.size))


def _leaves(file: IO[bytes], offset: int, leaf: np.dtype[Any], branch: np.dtype[Any]) -> NDArray[Any]:
    is_leaf, count = _unpack(file, offset, layout.NODE)
    dtype = leaf if is_leaf else branch
    items = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return items if is_leaf else np.concatenate([_leaves(file, at, leaf, branch) for at in items["offset"].tolist()])


def _items(section: bytes) -> tuple[NDArray[Any], ...]:
    contig, start, _, step, span, kind, count = layout.SECTION.unpack_from(section)
    words = np.frombuffer(section, "<u4", offset=layout.SECTION.size)
    width = (layout.FIXED_STEP, layout.VARIABLE_STEP, layout.BED_GRAPH).index(kind) + 1
    rows = words[: count * width].reshape(count, width)
    starts = start + step * np.arange(count) if kind == layout.FIXED_STEP else rows[:, 0].astype(np.int64)
    ends = rows[:, 1] if kind == layout.BED_GRAPH else starts + span
    return np.full(count, contig), starts, ends, rows[:, -1].view("<f4")
