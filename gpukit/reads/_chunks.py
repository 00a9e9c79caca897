"""A lane cut into chunks, each a job for the mapper. Where they are cut depends on the reads alone.

A chunk is gzipped FASTQ with mates in turn. The comment of its first read gives the version, and says `paired` or
`single`. A lane without reads gives one empty chunk.
"""

from collections.abc import Iterator
from pathlib import Path

from gpukit._errors import InputError
from gpukit.device._threads import map_threads
from gpukit.formats._atomic import atomic_path
from gpukit.formats._bgzf_blocks import END_MARKER, compress
from gpukit.formats._input import open_input

CHUNK_BASES = 100_000_000  # about a minute for one thread of bwa
_STAMP = b"gpukit-chunk-1"


def split_lane(
    first: Path, second: Path | None, folder: Path, *, threads: int | None = None, chunk_bases: int = CHUNK_BASES
) -> None:
    """Check single or paired FASTQ, and write `000000.fastq.gz` and so on into a new folder."""
    from gpukit.formats._fastq import read_lane  # mapping jobs import this module, and need no Numba

    def pieces() -> Iterator[tuple[int, memoryview]]:
        number, bases, begun = 0, 0, False
        for group in read_lane(first, second):
            if not len(group.text):
                continue
            if bases >= chunk_bases:
                number, bases, begun = number + 1, 0, False
            text = group.text.data
            if not begun:
                comment = b" %s %s\n" % (_STAMP, b"paired" if group.paired else b"single")
                text, begun = memoryview(bytes(text).replace(b"\n", comment, 1)), True
            bases += group.bases
            yield number, text

    with atomic_path(folder) as draft:
        draft.mkdir()
        (draft / _name(0)).touch()
        for number, packed in map_threads(lambda piece: (piece[0], compress(piece[1], 1)), pieces(), threads):
            with (draft / _name(number)).open("ab") as file:
                file.write(packed)
        for chunk in draft.iterdir():
            with chunk.open("ab") as file:
                file.write(END_MARKER)


def is_paired(chunk: Path) -> bool:
    with open_input(chunk) as file:
        comment = file.readline().split()[1:]
        if comment[:1] != [_STAMP] and file.read(1):
            raise InputError(f"{chunk}: is not a chunk of this version of gpukit. Delete its folder and run again.")
    return b"paired" in comment


def _name(number: int) -> str:
    return f"{number:06}.fastq.gz"
