"""A lane of long reads, from FASTQ, FASTA or unaligned BAM, and its chunks.

A chunk is gzipped text as `samtools fastq -T '*'` writes it: a read's tags follow its name, and one without qualities
is a FASTA record. The first line gives the version.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from gpukit._errors import InputError
from gpukit.device.threads import batches_of, map_threads, thread_count
from gpukit.formats.bgzf.blocks import END_MARKER, gzip_member, truncated
from gpukit.formats.files.atomic import atomic_path
from gpukit.formats.files.input import open_input
from gpukit.formats.sequences.fasta import read_fasta
from gpukit.formats.sequences.fastq import LONGEST_NAME, PHRED_ZERO
from gpukit.genome.bases import TO_ACGTN
from gpukit.reads.bam.source import open_source
from gpukit.reads.batch.fastq_batches import read_batches
from gpukit.reads.mapping.fastq_chunks import CHUNK_BASES, bases_of_chunk
from gpukit.reads.mapping.input_checks import is_unaligned_bam, start_of

_BATCH_BASES = 1 << 19
_STAMP = b"#gpukit-long-chunk-1\n"
_REPLACED_TAGS = ("RG:", "PG:", "NM:", "MD:", "SA:", "CG:")


class LongRead(NamedTuple):
    name: str
    bases: str
    qualities: str  # Phred+33; empty if there are none
    tags: tuple[str, ...] = ()  # as in SAM, such as those of methylation

    @property
    def text(self) -> str:
        title = "\t".join([self.name, *self.tags])
        return f"@{title}\n{self.bases}\n+\n{self.qualities}\n" if self.qualities else f">{title}\n{self.bases}\n"


def read_lane(path: Path, threads: int, progress: Callable[[int], None] | None = None) -> Iterator[LongRead]:
    """`progress` is given the bytes of a FASTQ file as they are read."""
    if is_unaligned_bam(path):
        return _from_bam(path, threads)
    return _from_fasta(path) if start_of(path).startswith(b">") else _from_fastq(path, threads, progress)


def in_batches(reads: Iterable[LongRead], bases: int = _BATCH_BASES) -> Iterator[list[LongRead]]:
    return batches_of(reads, lambda read: len(read.bases), bases)


def split_long_lane(path: Path, folder: Path, *, threads: int | None = None, chunk_bases: int = CHUNK_BASES) -> None:
    """Write `000000.fastq.gz` and so on into a new folder."""

    def numbered() -> Iterator[tuple[int, list[LongRead]]]:
        chunk = bases = 0
        for batch in in_batches(read_lane(path, thread_count(threads)), min(_BATCH_BASES, chunk_bases)):
            yield chunk, batch
            if (bases := bases + sum(len(read.bases) for read in batch)) >= bases_of_chunk(chunk, chunk_bases):
                chunk, bases = chunk + 1, 0

    def pack(piece: tuple[int, list[LongRead]]) -> tuple[int, bytes]:
        return piece[0], gzip_member("".join(read.text for read in piece[1]).encode(), 1)

    with atomic_path(folder) as draft:
        draft.mkdir()
        (draft / "000000.fastq.gz").write_bytes(stamp := gzip_member(_STAMP, 1))
        for number, members in groupby(map_threads(pack, numbered(), threads), itemgetter(0)):
            with (draft / f"{number:06}.fastq.gz").open("wb") as file:
                file.write(stamp)
                file.writelines(packed for _, packed in members)


def read_chunk(chunk: Path) -> Iterator[LongRead]:
    with open_input(chunk) as file:
        if file.readline() != _STAMP:
            raise InputError(f"{chunk}: is not a chunk of this version of gpukit. Delete its folder and run again.")
        lines = (line[:-1].decode() for line in file)
        for title in lines:
            (name, *tags), bases = title[1:].split("\t"), next(lines)
            qualities = (next(lines), next(lines))[1] if title.startswith("@") else ""
            yield LongRead(name, bases, qualities, tuple(tags))


def _from_fastq(path: Path, threads: int, progress: Callable[[int], None] | None) -> Iterator[LongRead]:
    with contextlib.closing(read_batches(path, None, _BATCH_BASES, threads, progress, paired=False)) as batches:
        for batch in batches:
            columns = batch.names, batch.bases, batch.qualities + PHRED_ZERO
            names, bases, qualities = (column.tobytes().decode() for column in columns)
            borders = pairwise(batch.name_offsets.tolist()), pairwise(batch.offsets.tolist())
            for (first, last), (start, end) in zip(*borders, strict=True):
                yield LongRead(names[first:last], bases[start:end], qualities[start:end])


def _from_fasta(path: Path) -> Iterator[LongRead]:
    for number, record in enumerate(read_fasta(path), 1):
        name, bases = record.name, bytes(record.sequence).translate(TO_ACGTN)
        if bases.translate(None, b"ACGTN"):
            raise InputError(
                f"{path}: record {number:,} ({name!r}) has a letter that is no IUPAC code. Give DNA reads."
            )
        if len(name) > LONGEST_NAME or not (name.isascii() and name.isprintable()):
            raise InputError(
                f"{path}: record {number:,} has a name of over {LONGEST_NAME} letters, or not in ASCII. Rename it."
            )
        yield LongRead(name, bases.decode() or "N", "")


def _from_bam(path: Path, threads: int) -> Iterator[LongRead]:
    import pysam

    with open_source(path) as source:
        if not source.ends_with(END_MARKER):
            raise truncated(path)
    number = 0
    try:
        with pysam.AlignmentFile(str(path), check_sq=False, threads=min(threads, 4)) as file:
            for number, read in enumerate(file.fetch(until_eof=True), 1):  # noqa: B007
                name, *fields = read.to_string().split("\t")
                (bases, qualities), tags = fields[8:10], fields[10:]
                kept = tuple(tag for tag in tags if not tag.startswith(_REPLACED_TAGS))
                yield LongRead(name, bases.replace("*", "N"), "" if qualities == "*" else qualities, kept)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: record {number + 1:,} is truncated or malformed. Copy the file again.") from error
