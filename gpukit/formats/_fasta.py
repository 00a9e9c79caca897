"""FASTA records."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from gpukit._errors import InputError
from gpukit.formats._input import open_text

_BLOCK = 1 << 22
_LINE_WIDTH = 80


class FastaRecord(NamedTuple):
    name: str  # the first word of the title
    title: str
    sequence: bytes  # as written, less white space; it may be empty


def read_fasta(path: Path) -> Iterator[FastaRecord]:
    """The records of a FASTA file, one at a time. Which letters are allowed is the caller's business."""
    with open_text(path) as file:
        number, title, parts = 0, None, list[bytes]()
        # Whole lines, many at a time: a Python step for each line of a genome would cost more than reading it.
        while block := file.read(_BLOCK) + file.readline():
            carried, *entries = ("\n" + block).split("\n>")
            if title is None and carried.strip():
                raise InputError(
                    f"{path}: is not FASTA: it starts with {carried.strip()[:30]!r}. Each record needs a '>name' line."
                )
            parts.append(_letters(carried))
            for entry in entries:
                if title is not None:
                    yield _record(path, number, title, parts)
                title, _, body = entry.partition("\n")
                number, parts = number + 1, [_letters(body)]
        if title is None:
            raise InputError(f"{path}: holds no FASTA record.")
        yield _record(path, number, title, parts)


def write_fasta_record(file: IO[bytes], title: str, sequence: bytes) -> None:
    file.write(f">{title}\n".encode())
    file.writelines(sequence[at : at + _LINE_WIDTH] + b"\n" for at in range(0, len(sequence), _LINE_WIDTH))


def _letters(text: str) -> bytes:
    return text.encode().translate(None, b" \t\n")


def _record(path: Path, number: int, title: str, parts: list[bytes]) -> FastaRecord:
    if not (title := title.strip()):
        raise InputError(f"{path}: record {number} has no name. Write one after its '>'.")
    return FastaRecord(title.split()[0], title, b"".join(parts))
