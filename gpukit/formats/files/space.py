"""Whether a disk can hold some work, judged beforehand from the sizes of its inputs."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from gpukit._errors import InputError
from gpukit.formats.files.input import GZIP_MAGIC

# Bytes for each byte of BAM.
SORTING = 0.3  # scratch space beyond the BAM's own size; the scratch files are freed as the BAM grows
CHUNKS = 1.5  # the same for a sample that is mapped in chunks, which stay until the BAM is written
EVIDENCE = 0.3  # the reads that the caller keeps

_BAM_PER_TEXT = 0.25  # bytes of BAM for each byte of plain FASTQ; for gzipped reads and alignments it is about 1

log = logging.getLogger(__name__)


def alignment_bytes(files: Iterable[str | Path | None]) -> float:
    """About the size of a BAM with the reads of these FASTQ, BAM or CRAM files. A pipe counts as empty."""
    total = 0.0
    for path in filter(Path.is_file, map(Path, filter(None, files))):
        with path.open("rb") as file:
            total += path.stat().st_size * (1 if file.read(4).startswith((GZIP_MAGIC, b"CRAM")) else _BAM_PER_TEXT)
    return total


def require_space(folder: Path, needed: float, remedy: str) -> None:
    """Compression varies, so only half the estimate is insisted on."""
    free = shutil.disk_usage(folder).free
    figures = f"{folder}: has {free / 1e9:,.2f} GB free, and this run needs about {needed / 1e9:,.2f} GB."
    if free < needed / 2:
        raise InputError(f"{figures} Free some space, or {remedy}.")
    if free < needed:
        log.warning("warning: %s", figures)
