"""`gpukit index`."""

from pathlib import Path
from typing import Annotated

import typer

from gpukit._errors import InputError
from gpukit.cli.options import Device, DeviceOption, ThreadsOption, progress
from gpukit.cli.options.paths import check_paths


def run(
    reference: Annotated[Path, typer.Argument(help="FASTA or GenBank, plain or gzipped.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="INDEX", help="File to write.")],
    device: DeviceOption = Device.auto,
    threads: ThreadsOption = None,
) -> None:
    """Index a reference for `gpukit map`. The result is one file, for any device and any read length."""
    if str(output) == "-":
        raise InputError("An index must be a file. Name one, as in `gpukit index genome.fa -o genome.index`.")
    check_paths([reference], output)
    from gpukit.device.threads import thread_count
    from gpukit.mapper.index import is_index
    from gpukit.mapper.indexing import build_index

    if is_index(reference):
        raise InputError(f"{reference}: is an index already. Give the reference's FASTA.")
    count = thread_count(threads)
    with progress("Indexing"):
        build_index(reference, device.value, count).save(output, count)
