"""BGZF, the blocked gzip of BAM and tabix, read in groups of blocks that threads can inflate apart."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.buffers import Buffers
from gpukit.device.jit import inline, jit
from gpukit.formats.bgzf.blocks import BLOCK_HEADER, END_MARKER, MAX_BLOCK, damaged, truncated
from gpukit.formats.bgzf.libdeflate import alloc_decompressor, free_decompressor, gzip_decompress
from gpukit.formats.files.byte_loads import load_uint16, load_uint32

_MOST_BLOCKS = 1024


class Blocks(NamedTuple):
    """Whole blocks: number i is `packed[borders[i] : borders[i + 1]]`."""

    packed: NDArray[np.uint8]
    borders: NDArray[np.int64]
    inflated_size: int


def read_blocks(file: io.RawIOBase, path: Path, group_bytes: int) -> Iterator[Blocks]:
    """Groups that inflate to about `group_bytes`."""
    rest, ended, buffers = np.empty(0, np.uint8), False, Buffers()
    while True:
        borders = np.empty(_MOST_BLOCKS + 1, np.int64)
        count, inflated_size = _find_blocks(rest, group_bytes, borders)
        if count < 0:
            raise damaged(path)
        if inflated_size < group_bytes and count < _MOST_BLOCKS:
            packed = buffers.empty(len(rest) + max(group_bytes // 2, MAX_BLOCK))
            if added := file.readinto(packed[len(rest) :].data):
                packed[: len(rest)] = rest
                rest = packed[: len(rest) + added]
                continue
        if count == 0:
            break
        yield Blocks(rest, borders[: count + 1], inflated_size)
        ended = borders[count] - borders[count - 1] == len(END_MARKER)
        rest = rest[borders[count] :]
    if len(rest) or not ended:
        raise truncated(path)


def inflate(blocks: Blocks, target: NDArray[np.uint8], path: Path) -> None:
    """Fill `target`, of the blocks' inflated size, and verify their checksums."""
    if not _inflate(blocks.packed, blocks.borders, target.ctypes.data):
        raise damaged(path)


@jit
def _find_blocks(packed: NDArray[np.uint8], group_bytes: int, borders: NDArray[np.int64]) -> tuple[int, int]:
    count = at = inflated_size = borders[0] = 0
    while at + BLOCK_HEADER <= len(packed) and inflated_size < group_bytes and count < _MOST_BLOCKS:
        size = load_uint16(packed, at + 16) + 1
        if load_uint32(packed, at) != 0x04088B1F or load_uint16(packed, at + 12) != 0x4342 or size < BLOCK_HEADER + 8:
            return -1, 0
        at += size
        if at > len(packed):
            break
        if load_uint32(packed, at - 4) > MAX_BLOCK:
            return -1, 0
        inflated_size += load_uint32(packed, at - 4)
        count += 1
        borders[count] = at
    return count, inflated_size


@inline
def inflate_block(decompressor: int, packed: NDArray[np.uint8], start: int, end: int, target: int | np.int64) -> int:
    """To an address. Returns the size, or -1 if the block is damaged."""
    size = load_uint32(packed, end - 4)
    return -1 if gzip_decompress(decompressor, packed.ctypes.data + start, end - start, target, size, 0) else size


@jit
def _inflate(packed: NDArray[np.uint8], borders: NDArray[np.int64], target: int) -> bool:
    decompressor, size = alloc_decompressor(), 0
    for block in range(len(borders) - 1):
        if (size := inflate_block(decompressor, packed, borders[block], borders[block + 1], target)) < 0:
            break
        target += size
    free_decompressor(decompressor)
    return size >= 0
