"""Regions from BED, or from a spreadsheet with BED's columns."""

import csv
import re
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.formats._contigs import Contigs, some_names
from gpukit.formats._input import open_text

_LONGEST_LINE = 10_000  # of which anything is read
_NO_REGION = re.compile(r'[\s,;"]*$|[\s"]*(#|(track|browser)\s)')
# Spreadsheets group digits and pandas adds `.0`; R writes 100000 as 1e+05. `1.000` could be one or a thousand.
_POSITION = re.compile(r"\d{1,15}(\.00?)?|\d{1,3}(,\d{3}){1,4}|\d(\.\d+)?[eE]\+?0?\d", re.ASCII)


class Regions(NamedTuple):
    """In the file's order; they may overlap."""

    contig: NDArray[np.int64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    names: list[str]  # empty where a row has none

    def on(self, chosen: NDArray[np.bool_]) -> "Regions":
        """Those on the chosen contigs, which are numbered anew."""
        rows, numbers = chosen[self.contig], np.cumsum(chosen) - 1
        return Regions(numbers[self.contig[rows]], self.start[rows], self.end[rows], list(compress(self.names, rows)))


def read_regions(path: Path, contigs: Contigs, source: Path) -> Regions:
    """Each region is clipped to its contig. `source` is the file that lists the contigs."""
    places, names, lengths = [], [], contigs.lengths.tolist()
    for number, name, start, end, label in _rows(path, contigs):
        where = f"{path}: line {number:,}: the region {name}:{start}-{end}"
        if (contig := contigs.index_of.get(name)) is None:
            raise InputError(
                f"{where} is on an unknown contig: {source} has no {name!r}, but {some_names(contigs.names)}. "
                "Use the same names in both files."
            )
        if end < start:
            raise InputError(f"{where} ends before its start. The columns are contig, start, end.")
        if start >= lengths[contig] and end > lengths[contig]:
            raise InputError(f"{where} lies outside its contig, of {lengths[contig]:,} bases. Check the genome build.")
        places.append((contig, start, min(end, lengths[contig])))
        names.append(label)
    if not places:
        raise InputError(f"{path}: holds no BED region: a contig, a start and an end on each line.")
    contig_column, starts, ends = np.array(places, np.int64).T
    return Regions(contig_column, starts, ends, names)


def _rows(path: Path, contigs: Contigs) -> Iterator[tuple[int, str, int, int, str]]:
    begun = False
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if _NO_REGION.match(line):
                continue
            if fields := _split(line):
                begun = True
                start, end = (round(float(field.replace(",", ""))) for field in fields[1:3])
                yield number, fields[0], start, end, "".join(fields[3:4]).replace("\t", " ")
            elif begun or re.split(r'[\s,;"]', line.lstrip(' \t"'))[0] in contigs.index_of:  # else a title or heading
                raise InputError(
                    f"{path}: line {number:,} ({line.strip()[:60]!r}) is not a BED region. "
                    "Give a contig, then its start and its end as whole numbers, counted from 0."
                )


def _split(line: str) -> list[str] | None:
    """By the first separator that gives two positions."""
    text = line.strip()[:_LONGEST_LINE]
    for separator in "\t" if text.count("\t") > 1 else ";, ":
        text = " ".join(text.split()) if separator == " " else text
        quoted = '"' in text
        cells = (
            next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if quoted else text.split(separator)
        )
        fields = [cell.strip() for cell in cells[:4]]
        if len(fields) > 2 and _POSITION.fullmatch(fields[1]) and _POSITION.fullmatch(fields[2]):
            return fields
    return None
