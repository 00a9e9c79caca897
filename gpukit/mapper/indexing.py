"""Building the index: seeds are dealt into slices by their hashes, and each slice is sorted where it lies."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.choice import use_gpu
from gpukit.device.threads import map_threads
from gpukit.device.twin.launch import Array, Card, Processor
from gpukit.device.workers import gpu_workers
from gpukit.formats.sequences.reference import read_alt_names, read_packed_reference
from gpukit.genome.contigs import Contigs, some_names
from gpukit.genome.packed import PackedReference
from gpukit.mapper.index import Index
from gpukit.mapper.kernels.syncmers import CONTEXT_BASES, HASH_BITS, SeedTable, deal_seeds, seed_keys, write_entry

MAX_GENOME = 1 << 37  # bases; a hit's key holds no more

# Up to so many bases: the lengths of a seed and of its s-mers. A seed occurs by chance about once in 30.
_SEED_SHAPES = ((1 << 24, 15, 10), (1 << 28, 17, 10), (1 << 33, 19, 11), (MAX_GENOME, 21, 13))
_BASES_A_SECOND = 15e6  # on one core


def build_index(reference: Path, device: str, threads: int, alt: Path | None = None) -> Index:
    """`alt` lists the ALT contigs; by default it is the reference's name with `.alt` added, if that exists."""
    packed = read_packed_reference(reference, threads)
    if packed.contigs.size > MAX_GENOME:
        raise InputError(f"{reference}: has more than {MAX_GENOME:,} bases, which is the most that can be indexed.")
    if alt is None and (beside := reference.with_name(f"{reference.name}.alt")).exists():
        alt = beside
    is_alt = np.zeros(len(packed.names), np.uint8) if alt is None else _read_alt_contigs(alt, packed.contigs)
    if use_gpu(device, "indexing", packed.contigs.size / _BASES_A_SECOND / threads):
        return gpu_workers()[0].submit(lambda: index_of(packed, is_alt, Card())).result()
    return index_of(packed, is_alt, Processor(threads))


def index_of(packed: PackedReference, is_alt: NDArray[np.uint8], processor: Processor) -> Index:
    xp, size = processor.xp, packed.contigs.size
    seed_length, smer_length = next(shape for most, *shape in _SEED_SHAPES if size <= most)
    bucket_bits = max(size.bit_length() - 5, 8)
    slice_bits = min(max(size.bit_length() - 20, 0), 8)
    chunk_bases = max(1 << size.bit_length() >> 16, 1 << 12)
    chunks = -(-size // chunk_bases)

    planes = processor.upload_large(packed.planes)
    cursors = xp.zeros((chunks, 1 << slice_bits), np.int64)
    table = SeedTable(cursors, cursors, seed_length, smer_length, HASH_BITS - bucket_bits)  # counting reads no table
    processor.run(deal_seeds, chunks, planes, table, chunk_bases, size, slice_bits, cursors, False)
    starts = processor.offsets_of(cursors.T.ravel())
    borders = processor.download(starts[::chunks].copy()).tolist()
    cursors = xp.ascontiguousarray(starts[:-1].reshape(-1, chunks).T)
    buckets: Array = processor.empty_large((1 << bucket_bits) + 1)
    entries: Array = processor.empty_large(borders[-1])
    table = table._replace(entries=entries, buckets=buckets)
    processor.run(deal_seeds, chunks, planes, table, chunk_bases, size, slice_bits, cursors, True)

    def finish_slice(number: int) -> None:
        first, count = borders[number], 1 << (bucket_bits - slice_bits)
        places, hashes = _sorted_seeds(processor.alone(), planes, seed_length, entries[first : borders[number + 1]])
        processor.alone().run(write_entry, len(places), planes, table, places, len(places), hashes, first)
        lowest_hashes = xp.arange(number * count, (number + 1) * count) << table.remainder_bits
        buckets[number * count : (number + 1) * count] = first + xp.searchsorted(hashes, lowest_hashes)

    for _ in map_threads(finish_slice, range(1 << slice_bits), processor.threads):
        pass
    buckets[-1] = borders[-1]
    buckets, entries = processor.download(buckets), processor.download(entries)
    return Index(packed, is_alt, seed_length, smer_length, table.remainder_bits, buckets, entries)


def _sorted_seeds(processor: Processor, planes: Array, seed_length: int, places: Array) -> tuple[Array, Array]:
    """Places that come in order of position, sorted by hash and context; and their hashes."""
    xp = processor.xp

    def sort(places: Array, context_start: int) -> tuple[Array, Array]:
        keys = xp.empty(len(places), np.int64)
        processor.run(seed_keys, len(places), planes, seed_length, places, len(places), context_start, keys)
        order = _stable_order(xp, keys)
        return places[order], keys[order]

    places, hashes = sort(places, -1)
    same = xp.zeros(len(places) + 1, bool)
    same[1:-1] = hashes[1:] == hashes[:-1]
    repeated = xp.flatnonzero(same[1:] | same[:-1])
    copies = places[repeated]
    for context_start in itertools.chain(range(CONTEXT_BASES - 16, -1, -16), [-1]):
        copies, _ = sort(copies, context_start)
    places[repeated] = copies
    return places, hashes


def _stable_order(xp: Any, keys: Array) -> Array:
    """Sorting each key together with its row is several times as fast as NumPy's stable `argsort`."""
    row_bits = 63 - HASH_BITS
    if len(keys) > 1 << row_bits:
        return xp.argsort(keys, kind="stable")
    return xp.sort(keys << row_bits | xp.arange(len(keys))) & ((1 << row_bits) - 1)


def _read_alt_contigs(path: Path, contigs: Contigs) -> NDArray[np.uint8]:
    """Such lists also name contigs that a reference lacks."""
    names = read_alt_names(path)
    if names and contigs.index_of.keys().isdisjoint(names):
        raise InputError(
            f"{path}: lists ALT contigs such as {some_names(names)}, and the reference has none of them. "
            "Use the list that belongs to this reference, or remove it."
        )
    return np.isin(contigs.names, names).astype(np.uint8)
