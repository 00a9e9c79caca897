"""Whether the output folder's disk can hold a run, judged before the first job."""

from collections.abc import Collection
from pathlib import Path

from gpukit.formats.files.space import CHUNKS, EVIDENCE, SORTING, alignment_bytes, require_space
from gpukit.pipeline.plan import Plan
from gpukit.pipeline.samples import Sample

_TRACK_BYTES = 1.5  # for each base and sample: coverage, windows, and the tracks of the survey and the depth model


def check_space(
    out: Path, plan: Plan, unmapped: Collection[Sample], unscanned: Collection[Sample], other_bytes: float
) -> None:
    sizes = {sample.name: alignment_bytes(sample.files) for sample in unmapped}
    scratch = max((size * (SORTING if name in plan.streamed else CHUNKS) for name, size in sizes.items()), default=0)
    scans = sum(EVIDENCE * alignment_bytes(sample.files) + _TRACK_BYTES * plan.genome_length for sample in unscanned)
    require_space(out, sum(sizes.values()) + scratch + scans + other_bytes, "set 'outdir'")
