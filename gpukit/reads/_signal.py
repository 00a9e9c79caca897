"""Per-base values from any file that holds or implies them: alignments, bedGraph or bigWig."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukit.device._threads import thread_count
from gpukit.formats._bedgraph_reader import read_bedgraph
from gpukit.formats._bigwig_layout import MAGIC
from gpukit.formats._bigwig_reader import read_bigwig
from gpukit.formats._contigs import Chunk, Contigs
from gpukit.formats._input import inflated
from gpukit.formats._intervals import paint
from gpukit.reads._alignments import Alignments
from gpukit.reads._counting import Counting
from gpukit.reads._decode import holds_alignments, open_bam_stream
from gpukit.reads._depth import depth_chunks
from gpukit.reads._source import open_source


class Signal(NamedTuple):
    contigs: Contigs
    chunks: Iterator[Chunk]  # int32 for depth and for a bedGraph of whole numbers; else floats


@contextlib.contextmanager
def open_signal(
    path: Path, reference: Path | None = None, threads: int | None = None, counting: Counting | None = None
) -> Iterator[Signal]:
    """The kind of file is told by its content. Bases that a track leaves out are 0."""
    with open_source(path) as source:
        if source.start.startswith(MAGIC):
            contigs, batches = read_bigwig(source.file, path)
            yield Signal(contigs, paint(contigs, batches, np.float32))
        elif holds_alignments(source) or path.suffix.lower() in (".bam", ".cram", ".sam"):
            with open_bam_stream(source, reference, count := thread_count(threads), sequences=False) as stream:
                contigs, records = stream.header.contigs, Alignments(source, stream, count).batches()
                yield Signal(contigs, depth_chunks(contigs, records, counting))
        else:
            with inflated(io.BufferedReader(source), path) as file, read_bedgraph(file, path) as track:
                yield Signal(track.contigs, paint(track.contigs, track.batches, np.int32 if track.integral else float))
