"""What a rule asks of a scheduler, derived from the sizes of its inputs."""

import math
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gpukit.pipeline.machines.cards import visible_cards
from gpukit.reads.sorting.budget import usable_memory

_BASE_MB = 1500  # Python with Numba compiling, beside the Snakemake that started it
_CUDA_MB = 1500
_BASE_MINUTES = 15
_BASE_VRAM_MB = 1024
_MOST_VRAM_MB = 3500  # the engines cut larger work into batches
_LEAST_SORT_MB, _MOST_SORT_MB_ON_A_NODE, _MOST_SORT_MB = 500, 8_000, 30_000
_READS_MB_FOR_A_THREAD = 50
_LARGE_GENOME_MB = 100


class RuleResources:
    def __init__(self, workflow: Any, device: str, genome_length: int = 0) -> None:
        self._workflow, self._genome_mb = workflow, genome_length / 1e6
        self._asks_for_gpu = device != "cpu"
        self._cards: list[str] = []
        # Snakemake names the executor only after it has read the rules, but all others need a number of jobs.
        self.on_one_machine = workflow.global_resources.get("_nodes").value is None
        limit = workflow.global_resources.get("gpu").value
        counts_cards = workflow.resource_scopes.is_global("gpu") if limit is None else self.on_one_machine
        if self._asks_for_gpu and counts_cards and workflow.is_main_process:
            self._cards = visible_cards()[:limit]
            workflow.register_resource("gpu", len(self._cards))

    def gpu_threads(self, most: int) -> int:
        """Jobs that hold a card leave half of the cores to the other rules."""
        if not self._cards:
            return most
        return max(1, min(most, (self.cores or most) // (2 * len(self._cards))))

    def genome_threads(self, samples: int) -> int:
        """On one machine, each sample's share of the cores if the genome is large enough to use them. Else 1."""
        return max((self.cores or 1) // samples, 1) if self.on_one_machine and self.is_large else 1

    @property
    def expects_gpu(self) -> bool:
        return bool(self._cards) or (self._asks_for_gpu and not self.on_one_machine)

    @property
    def is_large(self) -> bool:
        return self._genome_mb >= _LARGE_GENOME_MB

    @property
    def cores(self) -> int | None:
        cores: int | None = self._workflow.global_resources.get("_cores").value
        return cores

    def sample_threads(self, files: Iterable[str], samples: int) -> int:
        """A large sample is mapped on all cores. Small ones share them, since a job's start uses only one."""
        cores = self.cores or 1
        return min(cores, max(cores // samples, math.ceil(_size_mb(files) / _READS_MB_FOR_A_THREAD), 1))

    def needs(
        self,
        *,
        memory: Mapping[str, float] | None = None,
        minutes_per_gb: float = 0,
        vram: Mapping[str, float] | None = None,
        shard: bool = False,
        kept: str | None = None,
        sorts: Iterable[str] = (),
        thread_mb: int = 0,
    ) -> dict[str, Any]:
        """The `resources` of a rule. Memory and time double with each retry.

        `memory` and `vram` give bytes for each byte of the named inputs; `vram` also makes it a GPU rule.
        A `shard` reads nothing but its inputs, so a pool may run it; the input `kept` then stays on the desktop.
        A rule that `sorts` the reads of some inputs gets `sort_mb` for that, within `mem_mb`.
        Each thread that the input `alignments` is large enough to keep busy holds `thread_mb`.
        """
        gpu = vram is not None and self._asks_for_gpu

        def sort_mb(wildcards: Any, input: Any, threads: int) -> int:
            return self._sort_mb(self._weighted_mb(input, dict.fromkeys(sorts, 1)), threads) if sorts else 0

        def mem_mb(wildcards: Any, input: Any, attempt: int, threads: int = 1) -> int:
            held = _BASE_MB + _CUDA_MB * gpu + math.ceil(self._weighted_mb(input, memory or {}))
            if thread_mb:
                held += thread_mb * min(threads, math.ceil(_size_mb(input.alignments) / _READS_MB_FOR_A_THREAD))
            return (held + sort_mb(wildcards, input, threads)) << (attempt - 1)

        def runtime(wildcards: Any, input: Any, attempt: int) -> int:
            return math.ceil(_BASE_MINUTES + minutes_per_gb * _size_mb(input) / 1000) << (attempt - 1)

        resources: dict[str, Any] = {"mem_mb": mem_mb, "runtime": runtime, "sort_mb": sort_mb if sorts else None}
        if gpu:
            resources["gpu"] = self._share_of_cards if sorts else 1
            resources["vram_mb"] = lambda wildcards, input: min(
                _BASE_VRAM_MB + math.ceil(self._weighted_mb(input, vram or {})), _MOST_VRAM_MB
            )
            resources["cards"] = ",".join(self._cards) or None
        if shard:
            resources |= {"pool_shard": 1, "pool_kept": kept}
        return {name: value for name, value in resources.items() if value is not None}

    def _sort_mb(self, reads_mb: float, threads: int) -> int:
        """What does not fit waits on disk, so less memory costs only time."""
        if self.on_one_machine:
            return math.ceil(min(usable_memory() / 3e6, _MOST_SORT_MB) * min(threads / (self.cores or 1), 1))
        return math.ceil(min(_LEAST_SORT_MB + 4 * reads_mb, _MOST_SORT_MB_ON_A_NODE))

    def _share_of_cards(self, wildcards: Any, threads: int) -> int:
        return max(1, len(self._cards) * threads // (self.cores or threads))

    def _weighted_mb(self, inputs: Any, factors: Mapping[str, float]) -> float:
        """The input `reference` counts by its bases, since its file may be compressed."""
        return sum(
            factor * (self._genome_mb if name == "reference" else _size_mb(inputs.get(name) or []))
            for name, factor in factors.items()
        )


def _size_mb(files: str | Iterable[str]) -> float:
    """Folders count with their content. Snakemake asks again when the inputs that are still missing exist."""
    return sum(map(_bytes, [files] if isinstance(files, str) else files)) / 1e6


def _bytes(path: str | Path) -> int:
    try:
        status = os.stat(path)  # noqa: PTH116 (a cohort's plan asks about many files, and a Path costs as much again)
    except OSError:
        return 0
    return sum(map(_bytes, Path(path).iterdir())) if stat.S_ISDIR(status.st_mode) else status.st_size
