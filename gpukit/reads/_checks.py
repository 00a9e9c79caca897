"""What can be told of a sample's files from their first and last bytes, before any job starts. Loads no Numba."""

import codecs
from collections.abc import Mapping
from pathlib import Path

from gpukit._errors import InputError
from gpukit.formats._input import open_input
from gpukit.reads._decode import read_header
from gpukit.reads._header import check_contigs
from gpukit.reads._mapping import check_mapper
from gpukit.reads._source import open_source

__all__ = ["check_alignments", "check_lane", "check_mapper"]


def check_lane(first: Path, second: Path | None) -> None:
    for path in filter(None, (first, second)):
        with open_input(path) as file:
            start = file.read(1000).removeprefix(codecs.BOM_UTF8).lstrip()
        if not path.stat().st_size:
            raise InputError(f"{path}: is empty. Copy the file again.")
        if start and (not start.startswith(b"@") or start.startswith((b"@HD\t", b"@SQ\t"))):
            raise InputError(
                f"{path}: is not FASTQ, plain or gzipped: it starts with {start[:20]!r}. "
                "Mapped reads belong in the column `bam`."
            )
    if second and first.samefile(second):
        raise InputError(f"{first}: is given for both mates. Give each mate's own file, or leave the second out.")


def check_alignments(path: Path, lengths: Mapping[str, int], reference: Path) -> None:
    """`lengths` are those of the reference's contigs, by name."""
    with open_source(path) as source:
        check_contigs(read_header(source), lengths, reference)
