"""A large file or pipe, plain or gzipped, in blocks that are read and inflated without the GIL."""

import contextlib
import io
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import cast

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from gpukit._errors import InputError
from gpukit.device.buffers import Buffers
from gpukit.device.threads import map_threads
from gpukit.formats.bgzf.blocks import BLOCK_HEADER, MAX_BLOCK, is_bgzf
from gpukit.formats.bgzf.reader import Blocks, inflate, read_blocks
from gpukit.formats.files.input import GZIP_MAGIC, damaged_gzip, inflated, open_raw

MARGIN = 1 << 13  # free bytes before each block, into which its reader can move what was left of the last one

_MOST_BGZF_THREADS = 3  # more would outrun any reader
# Plain gzip can be inflated from many places at once, at three times the work. That pays only on many threads.
_FEWEST_GZIP_THREADS, _LEAST_GZIP_BYTES = 5, 1 << 28
_GZIP_CHUNK = 1 << 23  # of the file, for one thread. Finding the start of each costs as much as inflating 2 MB.


def input_blocks(
    path: Path, block_bytes: int, threads: int, progress: Callable[[int], None] | None = None
) -> Generator[NDArray[np.uint8], None, None]:
    """`progress` is given the bytes taken from a file, but not from a pipe."""
    # Not `sys.stdin`: Python aborts at exit if another thread still waits on that.
    with open(0, "rb", closefd=False) if str(path) == "-" else open_raw(path) as raw:
        reported = 0
        for block in _blocks(raw, path, block_bytes, threads):
            if progress and raw.seekable():
                progress(raw.tell() - reported)
                reported = raw.tell()
            yield block


def _blocks(raw: io.BufferedReader, path: Path, block_bytes: int, threads: int) -> Iterator[NDArray[np.uint8]]:
    def inflate_group(task: tuple[Blocks, NDArray[np.uint8]]) -> NDArray[np.uint8]:
        group, block = task
        inflate(group, block[MARGIN : MARGIN + group.inflated_size], path)
        return block[: MARGIN + group.inflated_size]

    memory = Buffers()
    if raw.seekable() and is_bgzf(raw.peek(BLOCK_HEADER)):
        groups = _leading_bgzf(raw, path, block_bytes)
        tasks = ((group, memory.empty(MARGIN + max(block_bytes + MAX_BLOCK, group.inflated_size))) for group in groups)
        yield from map_threads(inflate_group, tasks, min(threads, _MOST_BGZF_THREADS))
    elif threads >= _FEWEST_GZIP_THREADS and _is_large_gzip(raw, path):
        yield from _gzip_on_threads(raw, path, block_bytes, threads)
        return
    with inflated(raw, path) as file:
        # `igzip.open` wraps this same reader, but copies each block under the GIL.
        source = raw if file is raw else isal_zlib._GzipReader(raw, max(block_bytes // 2, io.DEFAULT_BUFFER_SIZE))
        while size := source.readinto((block := memory.empty(MARGIN + block_bytes))[MARGIN:].data):
            yield block[: MARGIN + size]


def _is_large_gzip(raw: io.BufferedReader, path: Path) -> bool:
    return path.is_file() and path.stat().st_size >= _LEAST_GZIP_BYTES and raw.peek(2).startswith(GZIP_MAGIC)


def _gzip_on_threads(raw: io.BufferedReader, path: Path, block_bytes: int, threads: int) -> Iterator[NDArray[np.uint8]]:
    import rapidgzip

    memory = Buffers()
    try:
        with rapidgzip.RapidgzipFile(str(path), parallelization=threads, chunk_size=_GZIP_CHUNK) as file:
            while size := file.readinto((block := memory.empty(MARGIN + block_bytes))[MARGIN:].data):
                raw.seek(file.tell_compressed() // 8)  # for the progress
                yield block[: MARGIN + size]
            if file.tell_compressed() != 8 * path.stat().st_size:  # rapidgzip is silent about most truncations
                raise damaged_gzip(path)
    except (RuntimeError, ValueError) as error:
        raise damaged_gzip(path) from error


def _leading_bgzf(raw: io.BufferedReader, path: Path, block_bytes: int) -> Iterator[Blocks]:
    """Leaves the rest to be judged as gzip: sequencers omit BGZF's end marker, and `cat` may add plain members."""
    at = raw.tell()
    with contextlib.suppress(InputError):
        for group in read_blocks(cast(io.RawIOBase, raw), path, block_bytes):
            at += int(group.borders[-1])
            yield group
    raw.seek(at)
