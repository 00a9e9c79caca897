"""A FASTA file as overlapping stretches, so that no contig is ever in memory as a whole."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpukit._errors import InputError
from gpukit.formats._input import open_text

_BLOCK = 1 << 20


class Stretch(NamedTuple):
    name: str  # of its contig
    start: int
    sequence: bytes
    is_last: bool


def read_stretches(path: Path, advance: int, overlap: int) -> Iterator[Stretch]:
    """Each has `advance + overlap` letters; only the last of a contig has fewer, perhaps none."""
    for (_, name), parts in itertools.groupby(_parts(path), key=lambda part: part[:2]):
        start, held = 0, bytearray()
        for *_, letters in parts:
            held += letters
            while len(held) >= advance + overlap:
                yield Stretch(name, start, bytes(held[: advance + overlap]), False)
                del held[:advance]
                start += advance
        yield Stretch(name, start, bytes(held), True)


def _parts(path: Path) -> Iterator[tuple[int, str, bytes]]:
    """The number and the name of a record, with some more of its letters. A line may be longer than a block."""
    number, name, text = 0, "", "\n"
    with open_text(path) as file:
        while block := file.read(_BLOCK):
            text = "\n" + block if text.endswith("\n") else block
            if text.rfind("\n>") == text.rfind("\n") >= 0:  # the block ends inside a title
                text += file.readline()
            carried, *entries = text.split("\n>")
            if number:
                yield number, name, _letters(carried)
            elif carried.strip():
                raise InputError(
                    f"{path}: is not FASTA: it starts with {carried.strip()[:30]!r}. Each record needs a '>name' line."
                )
            for entry in entries:
                title, _, body = entry.partition("\n")
                number += 1
                if not title.strip():
                    raise InputError(f"{path}: record {number} has no name. Write one after its '>'.")
                name = title.split()[0]
                yield number, name, _letters(body)
    if not number:
        raise InputError(f"{path}: holds no FASTA record.")


def _letters(text: str) -> bytes:
    return text.encode().translate(None, b" \t\n")
