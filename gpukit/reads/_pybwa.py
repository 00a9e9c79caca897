"""bwa mem through its Python wheel, which leaves out the flags of pairs."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from numpy.typing import NDArray
from pybwa import BwaIndex, BwaMem, BwaMemOptions

from gpukit.reads._flags import FIRST, MATE_REVERSE, PROPER_PAIR, SECOND

# bwa's rules for a library's insert sizes
_LONGEST_INSERT = 10_000
_FEWEST_PAIRS = 10
_RAREST_ORIENTATION = 0.05


def build_index(fasta: Path, prefix: Path) -> None:
    BwaIndex.index(fasta, prefix=prefix)


def map_reads(
    chunk: Path, prefix: Path, target: Path, paired: bool, read_group: dict[str, str], batch_bases: int, threads: int
) -> None:
    """Write unsorted BAM."""
    index = BwaIndex(prefix)
    # The batches are cut here, so that the proper pairs are judged in the same batches as bwa pairs them.
    options = BwaMemOptions(interleaved_paired_end=paired, threads=threads, chunk_size=2**31 - 1).finalize()
    header = {
        "SQ": [{"SN": contig["SN"], "LN": contig["LN"]} for contig in index.header.to_dict()["SQ"]],
        "RG": [read_group],
        "PG": [{"ID": "pybwa", "PN": "pybwa", "VN": version("pybwa")}],
    }
    with BwaMem(index=index) as mapper, pysam.AlignmentFile(str(target), "wbu", header=header) as file:
        for batch in _batches(chunk, batch_bases):
            reads = mapper.align(batch, options)
            flags = _pair_flags([records[0] for records in reads]).tolist() if paired else [0] * len(reads)
            for records, flag in zip(reads, flags, strict=True):
                for record in records:
                    record.flag |= flag
                    record.set_tag("RG", read_group["ID"], "Z")
                    file.write(record)


def _batches(chunk: Path, batch_bases: int) -> Iterator[list[Any]]:
    """As `bwa mem -K` cuts them."""
    batch, bases = [], 0
    with pysam.FastxFile(str(chunk)) as file:
        for read in file:
            batch.append(read)
            bases += len(read.sequence or "")
            if bases >= batch_bases and len(batch) % 2 == 0:
                yield batch
                batch, bases = [], 0
    if batch:
        yield batch


def _pair_flags(primaries: list[pysam.AlignedSegment]) -> NDArray[np.int64]:
    """The missing bits for each read. Mates are in turn."""
    rows = [
        (-1, 0, read.is_reverse, False)
        if read.is_unmapped
        else (
            read.reference_id,
            (read.reference_end or 0) - 1 if read.is_reverse else read.reference_start,
            read.is_reverse,
            5 * int(read.get_tag("XS")) <= 4 * int(read.get_tag("AS")),
        )
        for read in primaries
    ]
    contig, five_prime, reverse, unique = np.array(rows, np.int64).reshape(-1, 2, 4).T
    ahead = (five_prime[1] - five_prime[0]) * (1 - 2 * reverse[0])  # along the first read's strand
    opposite = reverse[0] != reverse[1]
    orientation = opposite ^ (3 * (ahead <= 0))
    together = (contig[0] == contig[1]) & (contig[0] >= 0)
    trusted = together & unique.all(axis=0) & (ahead != 0) & (abs(ahead) <= _LONGEST_INSERT)
    counts = np.bincount(orientation[trusted], minlength=4)
    proper = np.zeros(len(ahead), bool)
    for kind in np.flatnonzero(counts >= max(_FEWEST_PAIRS, _RAREST_ORIENTATION * counts.max())):
        low, high = _insert_range(abs(ahead[trusted & (orientation == kind)]))
        proper |= together & (orientation == kind) & (low <= abs(ahead)) & (abs(ahead) <= high)
    flags: NDArray[np.int64] = np.array([[FIRST], [SECOND]]) | PROPER_PAIR * proper | MATE_REVERSE * reverse[::-1]
    return flags.T.ravel()


def _insert_range(sizes: NDArray[np.int64]) -> tuple[int, int]:
    """Three interquartile ranges from the quartiles, or four standard deviations from the mean if that is wider."""
    first, third = np.sort(sizes)[[int(share * len(sizes) + 0.499) for share in (0.25, 0.75)]]
    spread = third - first
    core = sizes[(sizes >= first - 2 * spread) & (sizes <= third + 2 * spread)]
    low = min(first - 3 * spread, core.mean() - 4 * core.std())
    high = max(third + 3 * spread, core.mean() + 4 * core.std())
    return max(int(low + 0.499), 1), int(high + 0.499)
