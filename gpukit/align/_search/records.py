"""FASTA records as encoded sequences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from gpukit.align._inputs.sequences import Sequences
from gpukit.device.threads import batches_of
from gpukit.formats.sequences.fasta import FastaRecord, read_fasta
from gpukit.genome.ragged import offsets_of

Item = TypeVar("Item")

READ_BYTES, _RECORD_BYTES = 1 << 27, 200


def encode_records(records: Sequence[FastaRecord], path: Path, threads: int | None) -> Sequences:
    names = [record.name for record in records]
    return Sequences.from_items([record.sequence for record in records], str(path), names, threads)


def read_sequences(path: Path, threads: int | None) -> tuple[Sequences, list[str]]:
    """A whole FASTA file, and its titles."""
    codes, lengths, names, titles, highest = bytearray(), [], list[str](), list[str](), 0
    for records in in_batches(read_fasta(path), lambda record: len(record.sequence)):
        batch = encode_records(records, path, threads)
        codes += batch.codes.data
        lengths.append(batch.lengths)
        names += [record.name for record in records]
        titles += [record.title for record in records]
        highest = max(highest, batch.highest)
    offsets = offsets_of(np.concatenate(lengths))
    return Sequences(np.frombuffer(codes, np.uint8), offsets, highest, str(path), names), titles


def in_batches(items: Iterable[Item], letters: Callable[[Item], int]) -> Iterator[list[Item]]:
    return batches_of(items, lambda item: letters(item) + _RECORD_BYTES, READ_BYTES)
