"""A run is some of a lane's records, sorted, and stored in small pieces."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.buffers import Buffers
from gpukit.device.jit import inline, jit
from gpukit.formats.files.raw_memory import collect
from gpukit.genome.contigs import Contigs
from gpukit.genome.ragged import Int64s
from gpukit.reads.bam.records import Records
from gpukit.reads.batch.flags import REVERSE
from gpukit.reads.sorting.buckets import hash_bits
from gpukit.reads.sorting.packing import pack_pieces
from gpukit.reads.sorting.spill import STRIPES, Spill


class Pieces(NamedTuple):
    """Columns, with a row for each piece."""

    tickets: Int64s
    first_key: Int64s
    last_key: Int64s
    size: Int64s  # of its records, in bytes
    records: Int64s
    lane: NDArray[np.int32]
    is_packed: NDArray[np.bool_]


def key_origins(contigs: Contigs) -> Int64s:
    """Where each contig's keys start, and last those of no contig. A record starts from -1 to its contig's length."""
    return contigs.offsets + 2 * np.arange(len(contigs.offsets))


@inline
def sort_key(contig: int, start: int, flag: int, origins: Int64s) -> int:
    """The order of `samtools sort`: by contig, start and strand."""
    return int(2 * (origins[contig] + (start + 1 if contig >= 0 else 0)) + (flag & REVERSE != 0))


def stable_order(keys: Int64s) -> Int64s:
    """With each row's number below its key, NumPy's vectorised sort does this ten times as fast as `argsort`."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    order = keys << bits
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << bits) - 1
    return order


def sort_table(table: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """From the keys, addresses and sizes of records: their order, and in it their addresses and new offsets."""
    order = stable_order(table[0])
    addresses, offsets = np.empty_like(order), np.empty(len(order) + 1, np.int64)
    _arrange(table, order, addresses, offsets)
    return order, addresses, offsets


def store_run(
    batches: Sequence[Records], lane: int, origins: Int64s, spill: Spill, piece_bytes: int, pack: bool, buffers: Buffers
) -> Pieces:
    table = np.empty((3, sum(map(len, batches))), np.int64)
    done = 0
    for records in batches:
        _list_records(records.data.ctypes.data, records.offsets, records.columns, origins, table, done)
        done += len(records)
    order, addresses, offsets = sort_table(table)
    rows = np.empty(2 * offsets[-1] // piece_bytes + 4, np.int64)
    rows = rows[: _cut_pieces(offsets, piece_bytes, rows)]

    tickets = []
    for stripe, (first, last) in enumerate(pairwise(np.arange(STRIPES + 1) * (len(rows) - 1) // STRIPES)):
        if first < last:
            borders = offsets[rows[first : last + 1]] - offsets[rows[first]]
            data = buffers.empty(borders[-1])
            collect(addresses[rows[first] : rows[last]], offsets[rows[first] :], data.ctypes.data)
            if pack:
                data, borders = pack_pieces(data, borders, buffers)
            tickets.append(spill.put("records", stripe, data, borders))
    count = len(rows) - 1
    return Pieces(
        tickets=np.concatenate(tickets),
        first_key=table[0, order[rows[:-1]]],
        last_key=table[0, order[rows[1:] - 1]],
        size=np.diff(offsets[rows]),
        records=np.diff(rows),
        lane=np.full(count, lane, np.int32),
        is_packed=np.full(count, pack),
    )


@jit
def _list_records(
    address: int, offsets: Int64s, columns: NDArray[np.int32], origins: Int64s, table: Int64s, done: int
) -> None:
    for row in range(len(offsets) - 1):
        table[0, done + row] = sort_key(columns[0, row], columns[1, row], columns[3, row], origins)
        table[1, done + row] = address + offsets[row]
        table[2, done + row] = offsets[row + 1] - offsets[row]


@jit
def _cut_pieces(offsets: Int64s, piece_bytes: int, rows: Int64s) -> int:
    """The first row of each piece, and last the number of rows. A longer record is a piece by itself.

    The first is shorter by a random amount. Else all runs would be cut at about the same places, and the merge would
    have some steps with a piece of every run, and others with nothing.
    """
    count = rows[0] = 0
    most = piece_bytes * hash_bits(offsets[-1] + offsets[len(offsets) // 2], 16) >> 16
    for row in range(1, len(offsets)):
        if row == len(offsets) - 1 or offsets[row + 1] - offsets[rows[count]] > most:
            count, most = count + 1, piece_bytes
            rows[count] = row
    return count + 1


@jit
def _arrange(table: Int64s, order: Int64s, addresses: Int64s, offsets: Int64s) -> None:
    total = offsets[0] = 0
    for row in range(len(order)):
        total += table[2, order[row]]
        addresses[row], offsets[row + 1] = table[1, order[row]], total
