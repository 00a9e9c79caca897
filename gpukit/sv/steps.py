"""The two steps that differ between short and long reads: finding junctions, and counting the reads of each."""

import functools
from collections.abc import Iterable
from pathlib import Path

from gpukit.device.clock import timed
from gpukit.device.threads import map_threads, thread_count
from gpukit.sv.depth.copy_number import FlaggedRegion
from gpukit.sv.discovery.candidates import find_candidates
from gpukit.sv.discovery.deduplicate import deduplicate, distinct
from gpukit.sv.discovery.refine import verify_candidates, warm_up
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.genotyping.alleles import cut_alleles
from gpukit.sv.genotyping.realign import Support, count_support
from gpukit.sv.long_reads.placing import find_junctions
from gpukit.sv.long_reads.support import count_long_reads
from gpukit.sv.model.junction import Genome, Junction
from gpukit.sv.model.settings import Settings

_BATCH = 2000  # junctions whose reads are realigned together
_BATCHES_AT_ONCE = 8  # since cutting and counting a batch take longer than a GPU takes to align it


def discover(
    alignments: Path,
    evidence: SampleEvidence,
    flagged: list[FlaggedRegion],
    genome: Genome,
    settings: Settings,
    device: str,
    threads: int | None,
) -> list[Junction]:
    if evidence.library.is_long:
        found = find_junctions(alignments, evidence, genome, settings, device, threads)
    else:
        start_gpu = functools.partial(warm_up, device, threads, len(evidence.abnormal.start))
        candidates = find_candidates(evidence, flagged, genome, settings, threads, start_gpu)
        found = verify_candidates(candidates, device, threads).junctions
    return deduplicate(found, genome, settings.min_size)


def support_at(
    junctions: Iterable[Junction],
    alignments: Path,
    evidence: SampleEvidence,
    genome: Genome,
    settings: Settings,
    device: str,
    threads: int | None,
    in_pieces: bool = False,
) -> dict[str, Support]:
    """`in_pieces` is as for `count_long_reads`. Short reads ignore it."""
    wanted = distinct([list(junctions)])
    if not wanted:
        return {}
    if evidence.library.is_long:
        return count_long_reads(wanted, alignments, evidence, genome, settings, device, threads, in_pieces)
    cores, fewest = thread_count(threads), -(-len(wanted) // _BATCH)
    width = min(cores, fewest, _BATCHES_AT_ONCE)
    batches = cut_alleles(alignments, evidence, genome, wanted, settings, -(-fewest // width) * width, threads)
    with timed("realignment"):
        warm_up(device, threads, len(evidence.abnormal.start))
        counted = map_threads(lambda cut: count_support(cut(), device, -(-cores // width)), batches, width)
        return {key: found for supports in counted for key, found in supports.by_key.items()}
