"""Split alignments of unmapped reads. Some mappers never clip, and none clips a read that is too short."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gpukit.device.threads import map_threads, slices_of, thread_count
from gpukit.genome.bases import reverse_complement
from gpukit.genome.contigs import Region
from gpukit.genome.kmers import Matches, find_matches, kmer_size
from gpukit.genome.ragged import Int64s, Ragged
from gpukit.genome.slices import take_many
from gpukit.reads.batch.flags import UNMAPPED
from gpukit.sv.depth.copy_number import FlaggedRegion
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Genome
from gpukit.sv.model.thresholds import LIMITS

_BATCHES = (20_000, 80_000)  # reads, the fewest and the most
_AT_ONCE = 640_000  # reads, whose indexes take some gigabytes
_BASES_A_READ = 400  # that are searched in the time that it takes to index a read


def is_end_to_end(evidence: SampleEvidence) -> bool:
    """Whether the mapper leaves a read unmapped rather than clip it, as Bowtie 2 does by default."""
    reads = evidence.abnormal
    return 0 < evidence.mapped < evidence.reads and not (reads.left_clip.any() or reads.right_clip.any())


def rescue_unmapped(
    evidence: SampleEvidence, genome: Genome, flagged: list[FlaggedRegion], reach: int, threads: int | None
) -> Iterator[tuple[Breakend, Int64s]]:
    """Places near the edges of flagged windows where unmapped reads leave the reference alike, with those reads."""
    reference = genome.reference
    if (evidence.library.read_length < LIMITS.short_read or is_end_to_end(evidence)) and len(
        reference.bases
    ) <= LIMITS.small_genome:
        regions = [(contig, 0) for contig in range(len(reference.names))]
        targets = Ragged(reference.bases, reference.offsets)
    else:
        spans = _edges(flagged, reach)
        regions, targets = [span[:2] for span in spans], Ragged.of([reference.fetch(*span) for span in spans])
    unmapped = np.flatnonzero(evidence.abnormal.has(UNMAPPED)) if regions else np.empty(0, np.int64)
    size = kmer_size(len(targets.values))
    groups: dict[tuple[Breakend, bytes], list[int]] = defaultdict(list)

    def search(batch: slice) -> tuple[Int64s, Ragged, Matches]:
        reads = take_many(evidence.sequences, unmapped[batch])
        return unmapped[batch], reads, find_matches(reads, targets, size, max_hits=2, stride=3)

    batch = int(np.clip(len(targets.values) // _BASES_A_READ, *_BATCHES))
    width = min(thread_count(threads), _AT_ONCE // batch)
    for rows, reads, found in map_threads(search, slices_of(len(unmapped), batch), width):
        before, after = found.query_start, np.diff(reads.offsets)[found.query] - found.query_end
        split = (
            (np.minimum(before, after) <= 2)
            & (np.maximum(before, after) >= LIMITS.rescued_tail)
            & (found.score >= size + 2)
        )
        for query, reverse, start, end, target, at, _ in zip(
            *(column[split].tolist() for column in found), strict=True
        ):
            read = reverse_complement(reads.item(query)) if reverse else reads.item(query)
            contig, offset = regions[target]
            if start <= 2:
                place, tail = Breakend(contig, offset + at + end - start, LEFT), read[end:]
            else:
                place, tail = Breakend(contig, offset + at, RIGHT), reverse_complement(read[:start])
            groups[place, tail[: LIMITS.rescued_tail]].append(int(rows[query]))
    for (place, tail), members in groups.items():
        if len(members) >= 2 and b"N" not in tail:
            wrong = sum(one != other for one, other in zip(tail, genome.lost(place, LIMITS.rescued_tail), strict=False))
            if wrong >= 4:  # fewer are errors or small variants
                yield place, np.array(members)


def _edges(flagged: list[FlaggedRegion], reach: int) -> list[Region]:
    spans: list[Region] = []
    for contig, edge in sorted((run.contig, edge) for run in flagged for edge in (run.start, run.end)):
        start = max(edge - reach, 0)
        if spans and spans[-1].contig == contig and start <= spans[-1].end:
            start = spans.pop().start
        spans.append(Region(contig, start, edge + reach))
    return spans
