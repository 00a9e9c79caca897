"""The workflow's stages from FASTQ to a sample's BAM: paths in, paths out, each output whole or absent."""

from gpukit.reads._chunks import split_lane
from gpukit.reads._combine import import_alignments, merge_chunks
from gpukit.reads._mapping import build_index, map_chunk

__all__ = ["build_index", "import_alignments", "map_chunk", "merge_chunks", "split_lane"]
