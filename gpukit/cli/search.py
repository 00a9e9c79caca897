"""`gpukit search`."""

import math
import os
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpukit._errors import InputError
from gpukit.cli.options import Device, DeviceOption, OutputOption, ThreadsOption, progress
from gpukit.cli.options.paths import check_paths
from gpukit.cli.options.scoring import (
    GapExtendOption,
    GapOpenOption,
    MatchOption,
    MatrixOption,
    MismatchOption,
    ScoringOptions,
)
from gpukit.device.driver import wake_driver
from gpukit.device.threads import thread_count

_CELLS_FOR_A_GPU = 2e10  # for each thread


class Side(StrEnum):
    auto = "auto"
    queries = "queries"
    subjects = "subjects"
    none = "none"


def run(
    queries: Annotated[Path, typer.Argument(help="FASTA, plain or gzipped; - is standard input.")],
    database: Annotated[Path, typer.Argument(help="FASTA, or the output of `gpukit makedb`.")],
    top: Annotated[int, typer.Option(min=1, help="Hits for each query.")] = 10,
    evalue: Annotated[float | None, typer.Option(min=0, help="Leave out hits with a higher E-value.")] = None,
    outfmt: Annotated[
        str,
        typer.Option(help="6: BLAST tabular, with any fields after it, as in '6 qseqid sseqid score'. 0: pairwise."),
    ] = "6",
    max_memory: Annotated[
        str | None,
        typer.Option(help="Memory of each GPU to use, such as 4G. A larger database streams.", show_default="most"),
    ] = None,
    translate: Annotated[
        Side, typer.Option(case_sensitive=False, help="What to read in six frames. auto: DNA that meets proteins.")
    ] = Side.auto,
    genetic_code: Annotated[int, typer.Option(help="NCBI's number of the table to translate by, such as 11.")] = 1,
    mask: Annotated[bool, typer.Option("--mask", help="Hide the queries' low complexity, by SEG or DUST.")] = False,
    matrix: MatrixOption = None,
    match: MatchOption = None,
    mismatch: MismatchOption = None,
    gap_open: GapOpenOption = None,
    gap_extend: GapExtendOption = None,
    device: DeviceOption = Device.auto,
    threads: ThreadsOption = None,
    output: OutputOption = None,
) -> None:
    """Search a protein or nucleotide database. Each query gets its best local alignments, exactly.

    DNA against proteins, or proteins against DNA, is a translated search, as with blastx or tblastn.
    """
    check_paths([queries, database], output)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for each core, and none is used
    if device == Device.gpu or (device == Device.auto and _is_large(queries, database, threads)):
        wake_driver()

    from gpukit.align import Database
    from gpukit.align._search.method import choose_method
    from gpukit.align._text.blast import parse_layout
    from gpukit.align._text.fasta_jobs import read_queries, write_hits
    from gpukit.formats.files.atomic import open_output

    layout, memory = parse_layout(outfmt), None if max_memory is None else _bytes(max_memory)
    with open_output(output) as file, progress("Searching", 1) as advance:
        sequences = read_queries(queries, threads)  # first, as a large database takes long to read
        subjects = Database(database, device, threads=threads, max_memory=memory)
        options = ScoringOptions(matrix, match, mismatch, gap_open, gap_extend)
        # Gap costs alone leave open whether nucleotides or proteins are compared.
        scoring = None if matrix is None and match is None and mismatch is None else options.scoring(matrix is None)
        method = choose_method(
            sequences, subjects._subjects, scoring, translate.value, genetic_code, mask, options.scoring
        )
        write_hits(sequences, subjects, file, layout, top, method, evalue, advance)


def _is_large(queries: Path, database: Path, threads: int | None) -> bool:
    """Whether the files' sizes leave little doubt that the GPU will be chosen."""
    cells = math.prod(path.stat().st_size if path.is_file() else 0 for path in (queries, database))
    return cells / thread_count(threads) > _CELLS_FOR_A_GPU


def _bytes(size: str) -> int:
    if not (parts := re.fullmatch(r"(\d*\.?\d+) ?(?:([KMGT])I?)?B?", size.strip().upper())):
        raise InputError(f"--max-memory is {size!r}, but must be a size, such as 500M or 4G.")
    return int(float(parts[1]) * 1024 ** " KMGT".index(parts[2] or " "))
