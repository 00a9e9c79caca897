"""A scan of a genome as BED, block by block."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukit._errors import InputError
from gpukit.formats._fasta import FastaRecord, read_fasta
from gpukit.rna._bases import reverse_complement
from gpukit.rna._folding import fold, scan
from gpukit.rna._models import MAX_LENGTH, Options, choose_model
from gpukit.rna._records import batches, check_bases
from gpukit.rna._significance import check_shuffles, z_scores
from gpukit.rna._trna import MAX_ENERGY, find_trnas

_BASES_AT_ONCE = 1 << 22  # of the genome
_WINDOW_BASES_AT_ONCE = 1 << 24  # of the windows that are folded one by one

log = logging.getLogger(__name__)


class _Row(NamedTuple):
    contig: str
    start: int
    end: int
    name: str
    strand: str
    sequence: bytes  # on its strand
    energy: float = math.nan  # until it is folded
    structure: str = ""


@dataclass(frozen=True)
class Scan:
    model: str
    options: Options
    size: int | None
    step: int
    both_strands: bool
    max_energy: float | None
    structures: bool
    shuffles: int
    seed: int
    device: str
    threads: int | None

    def __post_init__(self) -> None:
        chosen = choose_model(self.model, **self.options, known=(*MAX_LENGTH, "trna"))
        if self.shuffles:
            check_shuffles(self.shuffles)
        if self.model != "trna":
            if self.size is None:
                raise InputError(
                    f"The model {self.model} folds windows. Give their --size, such as --size 120 --step 10."
                )
            chosen.check_length(self.size, "A window")

    def run(self, path: Path) -> Iterator[tuple[str, int]]:
        """Lines of BED, and how many more bases of the genome are done."""
        for records in batches(read_fasta(path), _BASES_AT_ONCE):
            for record in records:
                check_bases(record, path)
            if self.model == "trna":
                yield self._lines(self._trnas(records)), sum(len(record.sequence) for record in records)
                continue
            waiting: list[_Row] = []  # short contigs share a launch
            for rows, bases in (block for record in records for block in self._windows(record)):
                waiting += rows
                if len(waiting) * (self.size or 0) >= _WINDOW_BASES_AT_ONCE // 2:
                    yield self._lines(self._folded(waiting)), 0
                    waiting = []
                yield "", bases
            yield self._lines(self._folded(waiting)), 0

    def _trnas(self, records: list[FastaRecord]) -> list[_Row]:
        found = find_trnas(
            [record.sequence for record in records],
            max_energy=MAX_ENERGY if self.max_energy is None else self.max_energy,
            device=self.device,
            threads=self.threads,
            temperature=self.options["temperature"],
            parameters=self.options["parameters"],
        )
        rows = []
        for record, hits in zip(records, found, strict=True):
            for start, end, strand, energy, structure, anticodon, amino_acid in hits:
                gene = _on_strand(record.sequence[start:end], strand)
                rows.append(
                    _Row(record.name, start, end, f"tRNA-{amino_acid}-{anticodon}", strand, gene, energy, structure)
                )
        return rows

    def _windows(self, record: FastaRecord) -> Iterator[tuple[list[_Row], int]]:
        assert self.size
        size, strands = self.size, "+-" if self.both_strands else "+"
        starts = range(0, len(record.sequence) - size + 1, self.step)
        if not starts:
            log.warning("%s has no window: its %d bases are fewer than %d.", record.name, len(record.sequence), size)
        at_once, few = max(_BASES_AT_ONCE // self.step, 1), max(_WINDOW_BASES_AT_ONCE // (2 * size), 1)
        for first in range(0, len(starts), at_once):
            block = starts[first : first + at_once]
            energies = np.full((len(block), len(strands)), np.nan)
            if self.max_energy is not None or not self.structures:
                for column, strand in enumerate(strands):
                    bases = _on_strand(record.sequence[block[0] : block[-1] + size], strand)
                    found = scan(bases, size, self.step, self.model, self.device, threads=self.threads, **self.options)
                    energies[:, column] = found if strand == "+" else found[::-1]
            wanted = np.flatnonzero(~(energies > (math.inf if self.max_energy is None else self.max_energy)))
            for at in range(0, wanted.size, few):
                rows = []
                for index, energy in zip(
                    wanted[at : at + few].tolist(), energies.flat[wanted[at : at + few]].tolist(), strict=True
                ):
                    start, strand = block[index // len(strands)], strands[index % len(strands)]
                    window = _on_strand(record.sequence[start : start + size], strand)
                    rows.append(_Row(record.name, start, start + size, self.model, strand, window, energy))
                yield rows, 0
            yield [], len(block) * self.step

    def _folded(self, rows: list[_Row]) -> list[_Row]:
        if not self.structures:
            return rows
        folds = fold([row.sequence for row in rows], self.model, self.device, threads=self.threads, **self.options)
        return [_Row(*row[:-2], energy, structure) for row, (structure, energy) in zip(rows, folds, strict=True)]

    def _lines(self, rows: list[_Row]) -> str:
        lines = [
            f"{contig}\t{start}\t{end}\t{name}\t{energy:.2f}\t{strand}\t{structure if self.structures else '.'}"
            for contig, start, end, name, strand, _, energy, structure in rows
        ]
        if self.shuffles:
            model, sequences = "rnafold" if self.model == "trna" else self.model, [row.sequence for row in rows]
            scores = z_scores(
                sequences, self.shuffles, self.seed, model, self.device, threads=self.threads, **self.options
            )
            lines = [
                f"{line}\t{'.' if math.isnan(z) else f'{z:z.2f}'}"
                for line, z in zip(lines, scores.tolist(), strict=True)
            ]
        return "\n".join([*lines, ""])


def _on_strand(sequence: bytes, strand: str) -> bytes:
    return sequence if strand == "+" else reverse_complement(sequence)
