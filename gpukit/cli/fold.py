"""`gpukit fold`."""

import contextlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpukit._errors import InputError
from gpukit.cli.options import Device, DeviceOption, OutputOption, ThreadsOption, progress
from gpukit.cli.options.folding import (
    DanglesOption,
    FastaArgument,
    LonelyPairsOption,
    ParametersOption,
    TemperatureOption,
)
from gpukit.cli.options.paths import check_paths


class Model(StrEnum):
    rnafold = "rnafold"
    nussinov = "nussinov"
    pknots = "pknots"


def run(
    fasta: FastaArgument,
    model: Annotated[Model, typer.Option(case_sensitive=False, help="The grammar and its energies.")] = Model.rnafold,
    temperature: TemperatureOption = 37.0,
    dangles: DanglesOption = 2,
    lonely_pairs: LonelyPairsOption = True,
    parameters: ParametersOption = None,
    ensemble: Annotated[bool, typer.Option("--ensemble", help="Add the free energy of the ensemble.")] = False,
    max_length: Annotated[
        int | None,
        typer.Option(
            min=1, help="Skip longer sequences, with a warning.", show_default="refuse past the model's limit"
        ),
    ] = None,
    constrained: Annotated[
        bool,
        typer.Option(
            "--constraint",
            "-C",
            "--enforceConstraint",
            help="Each sequence is followed by its constraint, of the marks .x|<>().",
        ),
    ] = False,
    shape: Annotated[Path | None, typer.Option(help="SHAPE reactivities: lines of a position and a value.")] = None,
    shape_method: Annotated[
        str, typer.Option("--shape-method", "--shapeMethod", help="Deigan's slope m and intercept b, in kcal/mol.")
    ] = "Dm1.8b-0.6",
    probabilities: Annotated[
        bool,
        typer.Option(
            "--probabilities", "-p", "--partfunc", help="Add the ensemble and its centroid, and draw dot plots."
        ),
    ] = False,
    mea: Annotated[
        bool, typer.Option("--mea", "--MEA", help="As -p, with the structure of maximum expected accuracy.")
    ] = False,
    gamma: Annotated[float, typer.Option(help="For --mea: the higher, the more pairs.")] = 1.0,
    pairs: Annotated[Path | None, typer.Option(help="As -p, and write the probabilities to this table.")] = None,
    plots: Annotated[
        Path | None, typer.Option(help="As -p, with the dot plots in this folder.", show_default="beside the output")
    ] = None,
    no_plots: Annotated[bool, typer.Option("--no-plots", "--noDP", help="Draw no dot plots.")] = False,
    no_postscript: Annotated[bool, typer.Option("--noPS", help="As in RNAfold; no structure is ever drawn.")] = False,
    device: DeviceOption = Device.auto,
    threads: ThreadsOption = None,
    output: OutputOption = None,
) -> None:
    """Fold RNA. Writes each record's structure of least free energy, in RNAfold's format."""
    from gpukit.formats.files.atomic import open_output
    from gpukit.rna._batch import Guided
    from gpukit.rna._text.guides import parse_method, read_reactivities
    from gpukit.rna._text.records import Extras, fold_records, read_records

    check_paths([fasta, parameters, shape], output or Path("-"), pairs)
    probabilities = probabilities or mea or bool(pairs or plots)
    folder = _plot_folder(plots, output) if probabilities and not no_plots else None
    options = Guided(temperature=temperature, dangles=dangles, lonely_pairs=lonely_pairs, parameters=parameters)
    records = read_records(fasta, model.value, max_length, constrained)
    options.update({"constraints": records.constraints, "deigan": parse_method(shape_method)})
    if shape:
        options["reactivities"] = read_reactivities(shape, records.kept, records.skipped)
    with (
        open_output(output) as file,
        open_output(pairs) if pairs else contextlib.nullcontext() as table,
        progress("Folding", len(records.kept)) as advance,
    ):
        extras = Extras(ensemble, probabilities, gamma if mea else None, folder, table)
        for text, count in fold_records(records.kept, fasta, model.value, options, extras, device.value, threads):
            file.write(text.encode())
            advance(count)


def _plot_folder(chosen: Path | None, output: Path | None) -> Path:
    beside = output.parent if output and (output.is_file() or not output.exists()) else Path()
    folder = chosen or beside
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder for the dot plots ({error.strerror}).") from error
    check_paths([], folder / "rna_dp.svg")
    return folder
