"""FASTA records in, RNAfold's format out."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from gpukit._errors import InputError
from gpukit.device.threads import batches_of
from gpukit.formats.files.atomic import open_output
from gpukit.formats.sequences.fasta import FastaRecord, Stretch, read_fasta
from gpukit.genome import ragged
from gpukit.rna._bases import RNA, as_rna
from gpukit.rna._batch import Guided, batch_of
from gpukit.rna._folding import Fold, ensemble_batch, fold_batch
from gpukit.rna._models import MAX_LENGTH, choose_model
from gpukit.rna._probabilities import Matrix, check_gamma, probabilities_of
from gpukit.rna._text.dot_plot import SMALLEST, dot_plot, plot_names
from gpukit.rna._text.ensemble import ensemble_lines
from gpukit.rna._text.guides import read_constrained

_BASES_AT_ONCE = 1 << 23
_PROBABILITIES_AT_ONCE = 1 << 26
_Record = TypeVar("_Record", FastaRecord, Stretch)

log = logging.getLogger(__name__)


@dataclass
class Records:
    kept: list[FastaRecord] = field(default_factory=list)
    constraints: list[str] | None = None
    skipped: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Extras:
    """What is written besides the structure of least free energy."""

    ensemble: bool = False
    probabilities: bool = False
    gamma: float | None = None  # for the structure of maximum expected accuracy
    plots: Path | None = None  # a folder
    pairs: IO[bytes] | None = None


def read_records(path: Path, model: str, max_length: int | None, constrained: bool = False) -> Records:
    """FASTA, or a sequence on each line. Records past `max_length` are skipped, and others past the limit refused."""

    def too_long(name: str, length: int) -> None:
        if max_length is None or length <= max_length:
            remedy = f"Skip such records with --max-length {limit}, or fold them in windows with `gpukit scan`."
            choose_model(model).check_length(length, f"{path}: {name}", remedy)
        log.warning("%s is skipped: it has %d bases, and --max-length is %d.", name, length, max_length)
        records.skipped.add(name)

    records, limit = Records(), MAX_LENGTH[model]
    longest = min(limit, max_length or limit)
    if constrained:
        entries = list(read_constrained(path, longest, too_long))
        records.kept, records.constraints = [record for record, _ in entries], [marks for _, marks in entries]
    else:
        records.kept = list(read_fasta(path, longest, too_long, bare_lines=True))
    return records


def fold_records(
    records: list[FastaRecord],
    path: Path,
    model: str,
    options: Guided,
    extras: Extras,
    device: str,
    threads: int | None,
) -> Iterator[tuple[str, int]]:
    """Text, and how many records it holds. Every record is checked before the first is written."""
    if (extras.ensemble or extras.probabilities) and model != "rnafold":
        raise InputError(f"The ensemble is that of the model rnafold, not of {model}.")
    if extras.gamma is not None:
        check_gamma(extras.gamma)
    for record in records:
        check_bases(record, path)
    whole = batch_of([each.sequence for each in records], model, options, [f"{path}: {each.name}" for each in records])
    ready = fold_batch(whole, device, threads) if whole.model.enforces else None  # a constraint may be impossible
    files = plot_names(record.title and record.name for record in records) if extras.plots else []
    if extras.pairs:
        extras.pairs.write(b"name\ti\tj\tprobability\n")
    for part in _parts(records, extras.probabilities):
        batch = whole[part]
        folds = ready[part] if ready else fold_batch(batch, device, threads)
        entries = [
            (record.title and f">{record.title}\n")
            + f"{as_rna(record.sequence).decode()}\n{structure} ({energy:6.2f})\n"
            for record, (structure, energy) in zip(records[part], folds, strict=True)
        ]
        if extras.probabilities:
            matrices = probabilities_of(batch, device, threads)
            _write_pairs(records[part], folds, matrices, files[part], extras)
            for at, lines in enumerate(ensemble_lines(batch, folds, matrices, extras.gamma, device, threads)):
                entries[at] += lines
        if extras.ensemble:
            for at, energy in enumerate(ensemble_batch(batch, device, threads)):
                entries[at] += f" free energy of ensemble = {energy:z6.2f} kcal/mol\n"
        yield "".join(entries), len(entries)


def _parts(records: list[FastaRecord], squared: bool) -> list[slice]:
    sizes = np.array([len(record.sequence) + 1 for record in records], np.int64)
    weights, limit = (sizes**2, _PROBABILITIES_AT_ONCE) if squared else (sizes, _BASES_AT_ONCE)
    return ragged.batches(weights, limit) if records else []


def _write_pairs(
    records: list[FastaRecord], folds: list[Fold], matrices: list[Matrix], files: list[str], extras: Extras
) -> None:
    for at, (record, matrix) in enumerate(zip(records, matrices, strict=True)):
        if extras.pairs:
            pairs = np.argwhere(matrix >= SMALLEST).tolist()
            extras.pairs.write(
                "".join(f"{record.name}\t{i + 1}\t{j + 1}\t{matrix[i, j]:.6g}\n" for i, j in pairs).encode()
            )
        if extras.plots:
            with open_output(extras.plots / files[at]) as file:
                file.write(
                    dot_plot(record.name, as_rna(record.sequence).decode(), folds[at].structure, matrix).encode()
                )


def check_bases(record: FastaRecord | Stretch, path: Path, start: int = 0) -> None:
    try:
        RNA.check(record.sequence, start)
    except InputError as error:
        raise InputError(f"{path}: {record.name}: {error} Is this RNA or DNA?") from None


def batches(records: Iterable[_Record], bases: int) -> Iterator[list[_Record]]:
    return batches_of(records, lambda record: len(record.sequence) + 1, bases)
