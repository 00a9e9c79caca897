"""The CSI index of a bgzipped BED file, built as the file is written: tabix would parse every row again, on one thread.

It lists stretches of rows in place of single rows. A reader checks each row against its query anyway.
"""

import struct
from collections import defaultdict
from typing import IO

import numpy as np
from numpy.typing import NDArray

from gpukit.formats._bgzf_blocks import END_MARKER, compress
from gpukit.formats._contigs import Contigs

_SMALLEST_BIN, _LEVELS = 14, 6  # bits of the smallest bin; each level above adds three, up to 32
_BED_COLUMNS = struct.pack("<6i", 0x10000, 1, 2, 3, ord("#"), 0)  # 0-based; contig, start, end; comments; skipped lines


def write_csi(file: IO[bytes], contigs: Contigs, stretches: NDArray[np.int64]) -> None:
    """A stretch is a row: its contig, start and end, and the virtual offsets at which its text starts and ends."""
    bins: dict[int, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    for contig, start, end, first, last in stretches.tolist():
        bins[contig][_bin(start, end)].append(struct.pack("<QQ", first, last))
    names = b"".join(contigs.names[contig].encode() + b"\0" for contig in bins)
    settings = _BED_COLUMNS + struct.pack("<i", len(names)) + names
    parts = [
        b"CSI\1",
        struct.pack("<3i", _SMALLEST_BIN, _LEVELS, len(settings)),
        settings,
        struct.pack("<i", len(bins)),
    ]
    for contig_bins in bins.values():
        parts.append(struct.pack("<i", len(contig_bins)))
        for number, spans in contig_bins.items():
            parts += [struct.pack("<IQi", number, 0, len(spans)), *spans]
    file.write(compress(memoryview(b"".join(parts)), 1) + END_MARKER)


def _bin(start: int, end: int) -> int:
    """The smallest bin that holds the interval."""
    above = (((start ^ (end - 1)) >> _SMALLEST_BIN).bit_length() + 2) // 3
    return ((1 << 3 * (_LEVELS - above)) - 1) // 7 + (start >> _SMALLEST_BIN + 3 * above)
