"""How far a whole run is. Snakemake counts jobs, of which one may take a second and the next an hour."""

import contextlib
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gpukit.device.clock import how_far
from gpukit.formats.files.space import alignment_bytes
from gpukit.pipeline.plan import Plan

_REPORT_SECONDS = 60
# Relative times for one sample. A rule that gathers shards stands for them too: they are not known at the start.
_MAPPING = {True: 55, False: 400}  # with a GPU, and without
_IMPORT, _FOLDING = 25, {True: 5, False: 50}
_OTHER_WORK = {
    "survey": 2,
    "windows": 8,
    "find_junctions": 25,
    "cut_candidates": 15,
    "cut_genotyping": 10,
    "call_sample": 10,
    "genotype_sites": 4,
    "call_small_variants": 40,
    "sample_report": 5,
}
_MAPPED = re.compile(r"^mapping: (\d+)% done", re.MULTILINE)


class RunProgress:
    """Of Snakemake's `jobs`, each weighted by its rule and by the size of its sample's reads."""

    def __init__(self, jobs: Iterable[Any], is_finished: Callable[[Any], bool], plan: Plan, has_gpu: bool) -> None:
        sizes = {name: max(alignment_bytes(sample.files), 1) for name, sample in plan.samples.items()}

        def work(job: Any) -> float:
            sample = plan.samples[job.wildcards.sample]
            if job.name in ("map_sample", "merge_alignments"):
                return _MAPPING[has_gpu and plan.mapper == "gpukit" and not sample.is_long] if sample.lanes else _IMPORT
            return _FOLDING[has_gpu] if job.name == "gather_structures" else _OTHER_WORK.get(job.name, 0)

        self._work = {job: work(job) * sizes[job.wildcards.sample] for job in jobs if job.wildcards.get("sample")}
        self._is_finished, self._started = is_finished, time.perf_counter()
        self._of_earlier_runs = {job: _mapped_shares(job) for job in self._work}

    def share(self) -> float:
        done = sum(work * self._share_of(job) for job, work in self._work.items())
        return done / max(sum(self._work.values()), 1)

    def keep_reporting(self) -> None:
        def report() -> None:
            while True:
                time.sleep(_REPORT_SECONDS)
                if 0 < (share := self.share()) < 1:
                    print(
                        f"gpukit [run] {how_far(share, time.perf_counter() - self._started)}",
                        file=sys.stderr,
                        flush=True,
                    )

        threading.Thread(target=report, daemon=True).start()

    def _share_of(self, job: Any) -> float:
        if self._is_finished(job):
            return 1.0
        said = _mapped_shares(job)
        return said[-1] if said and said != self._of_earlier_runs[job] else 0.0


def _mapped_shares(job: Any) -> list[float]:
    with contextlib.suppress(OSError):
        if job.name == "map_sample":
            return [int(percent) / 100 for percent in _MAPPED.findall(Path(job.log[0]).read_text("utf-8"))]
    return []
