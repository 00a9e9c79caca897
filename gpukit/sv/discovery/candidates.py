"""From a sample's evidence to candidates that hold all the sequence that their verification needs."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gpukit.device.clock import timed
from gpukit.device.processes import map_processes
from gpukit.device.threads import thread_count
from gpukit.genome.bases import reverse_complement
from gpukit.genome.kmer_places import KmerPlaces
from gpukit.genome.kmers import kmer_size
from gpukit.genome.ragged import Ragged
from gpukit.genome.slices import take_many
from gpukit.reads.batch.flags import UNMAPPED
from gpukit.sv.depth.copy_number import FlaggedRegion
from gpukit.sv.discovery.assembly import OverlapAssembler
from gpukit.sv.discovery.breakpoints import BreakpointCandidate, propose_breakpoints
from gpukit.sv.discovery.clip_sites import find_sites, rescued_sites
from gpukit.sv.discovery.direct_repeats import junctions_in_repeats, length_shifts
from gpukit.sv.discovery.discordant_pairs import pair_junctions
from gpukit.sv.discovery.split_reads import Assembly, assemble_sites, min_overlap
from gpukit.sv.discovery.unmapped_reads import rescue_unmapped
from gpukit.sv.evidence.noise import Noise, measure_noise
from gpukit.sv.evidence.reads import ByName
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import Genome, Junction
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS

_BASES_FOR_STRIDE = 250_000_000


log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidates:
    VERSION: ClassVar[int] = 5

    breakpoints: list[BreakpointCandidate]
    unassembled: list[Junction]  # from pairs, which hold no sequence to verify


def find_candidates(
    evidence: SampleEvidence,
    flagged: list[FlaggedRegion],
    genome: Genome,
    settings: Settings,
    threads: int | None,
    meanwhile: Callable[[], None] | None = None,
) -> Candidates:
    """`meanwhile` is as for `map_processes`. It is called when this process needs to fork no more."""
    library, reference = evidence.library, genome.reference
    with ThreadPoolExecutor(thread_count(threads)) as side_by_side:
        with timed("finding sites"):
            rescued = rescue_unmapped(evidence, genome, flagged, settings.window_size + library.reach, threads)
            more = side_by_side.submit(rescued_sites, rescued, genome)
            by_name = side_by_side.submit(ByName, evidence.abnormal)
            noise = side_by_side.submit(measure_noise, evidence, reference.lengths).result()
            clipped = side_by_side.submit(find_sites, evidence, by_name.result(), noise, genome, settings, threads)
            unassembled = side_by_side.submit(_without_clips, evidence, noise, genome, settings)
            unmapped = side_by_side.submit(_unmapped_pool, evidence)
            sites = clipped.result() + more.result()
        if thread_count(threads) == 1:
            unmapped.result()
        with timed("assembly"):
            assemblies = assemble_sites(sites, evidence, by_name.result(), genome, threads)
            if library.read_length < LIMITS.short_read and (pool := unmapped.result()):
                assemblies = [_lengthened(assembly, pool, library.read_length // 2) for assembly in assemblies]
        with timed("seeding"):
            queries, targets = (
                Ragged.of([item.bases for item in assemblies]),
                Ragged(reference.bases, reference.offsets),
            )
            size = kmer_size(len(reference.bases))
            places = KmerPlaces(queries, targets, size, LIMITS.kmer_hits, _stride(genome), threads)
        with timed("waiting for the pairs and the unmapped reads"):
            pool, (from_pairs, in_repeats) = unmapped.result(), unassembled.result()
    primary = ~np.isin(range(len(reference.names)), list(genome.roles.alternate))

    def propose(assembly: Assembly) -> list[BreakpointCandidate]:
        both = Ragged.of([assembly.bases, reverse_complement(assembly.bases)])
        far = places.match_rows(both)
        own = propose_breakpoints(assembly, both, far[primary[far[:, 3]]], genome, library, settings.min_size)
        # A locus that stands out also holds artefacts, and one read of a common kind is never enough for a call.
        own = [one for one in own if one.crossing > 1 or noise.local_rate(one.junction) < LIMITS.poor_library]
        return list(_extend_open(own, pool)) if pool else own

    with timed("chaining"):
        proposed = [candidate for own in map_processes(propose, assemblies, threads, meanwhile) for candidate in own]
    counts = len(assemblies), len(proposed), len(from_pairs), len(in_repeats)
    log.info("%d assemblies give %d candidates; pairs give %d, and direct repeats %d", *counts)
    return Candidates(proposed, [*from_pairs, *in_repeats])


def _without_clips(
    evidence: SampleEvidence, noise: Noise, genome: Genome, settings: Settings
) -> tuple[list[Junction], list[Junction]]:
    """The junctions that pairs show, and those in direct repeats."""
    from_pairs = pair_junctions(evidence, noise, genome, settings)
    return from_pairs, junctions_in_repeats(
        length_shifts(evidence, genome), from_pairs, evidence.library.longest, genome
    )


def _stride(genome: Genome) -> int:
    """A large genome is searched for fewer k-mers of each assembly, so that their index stays small."""
    return min(1 + len(genome.reference.bases) // _BASES_FOR_STRIDE, 5)


@timed("indexing the unmapped reads")
def _unmapped_pool(evidence: SampleEvidence) -> OverlapAssembler | None:
    rows, overlap = np.flatnonzero(evidence.abnormal.has(UNMAPPED)), min_overlap(evidence.library)
    if len(rows) > LIMITS.unmapped_reads:
        log.warning(
            "warning: of %d unmapped reads only %d are assembled, so a long insertion may lack its middle.",
            *(len(rows), LIMITS.unmapped_reads),
        )
        # Those with a mapped mate go first: they are the ends of insertions.
        rows = rows[np.argsort(evidence.abnormal.start[rows] < 0, kind="stable")[: LIMITS.unmapped_reads]]
    if not len(rows):
        return None
    return OverlapAssembler(take_many(evidence.sequences, rows), overlap, kmer_size=16, stride=overlap - 15)


def _lengthened(assembly: Assembly, pool: OverlapAssembler, more: int) -> Assembly:
    """Of short reads, those that reach furthest past a break are unmapped, and without them a tail is too short."""
    bases, depth = assembly.bases, assembly.depth
    for _ in range(2):
        grown = pool.grow(bases, more)
        bases, depth = bases + grown.bases[len(bases) :], np.append(depth, grown.depth[len(bases) :])
        bases, depth = reverse_complement(bases), depth[::-1]
    return assembly._replace(bases=bases, depth=depth)


def _extend_open(proposed: list[BreakpointCandidate], pool: OverlapAssembler) -> Iterator[BreakpointCandidate]:
    """Carry each assembly that ends in new sequence on through the unmapped reads."""
    for candidate in proposed:
        if candidate.junction.second is None and candidate.junction.reads >= 2:
            seed = candidate.bases + candidate.later
            longer = pool.grow(seed, LIMITS.longest_assembly).bases
            yield replace(candidate, later=longer[len(candidate.bases) :].rstrip(b"N"))
        else:
            yield candidate
