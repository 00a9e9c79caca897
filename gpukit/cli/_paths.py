"""Mistakes in the files that a command is given."""

from pathlib import Path

from gpukit._errors import InputError


def check_paths(inputs: list[Path], output: Path | None) -> None:
    if inputs.count(Path("-")) > 1:
        raise InputError("Only one file can be standard input.")
    if output and output.is_file() and any(path.is_file() and path.samefile(output) for path in inputs):
        raise InputError(f"{output}: is an input. Name another file to write.")
