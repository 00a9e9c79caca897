"""Events within a tandem array of the reference, of which short reads show only pieces."""

import itertools

import numpy as np

from gpukit.device.threads import map_threads, slices_of
from gpukit.sv.long_reads.tandem_repeats import TandemRepeats
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import Breakend, Genome
from gpukit.sv.model.thresholds import LIMITS

_BATCH = 200  # events
_KMER = 12  # monomers of a satellite that differ by a fifth still share many, and 10 kb hold few by chance


def arrays_around(events: list[Event], genome: Genome, threads: int | None = 1) -> list[range]:
    """For each, the offsets of the array whose number of units it changes. Empty if there is none."""

    def of_batch(part: slice) -> list[range]:
        batch = [events[at] for at in simple[part]]
        middles = genome.reference.offsets[[own.contig for own in batch]]
        middles += np.array([(own.start + own.end) // 2 for own in batch])
        starts, ends = TandemRepeats(genome.reference, middles).around(middles)
        return list(map(range, starts.tolist(), ends.tolist()))

    simple = [at for at, own in enumerate(events) if own.kind in (Kind.DEL, Kind.DUP, Kind.INS) and len(own.sides) == 1]
    found = itertools.chain.from_iterable(map_threads(of_batch, slices_of(len(simple), _BATCH), threads))
    arrays = [range(0)] * len(events)
    for at, array in zip(simple, found, strict=True):
        if len(array) + LIMITS.same_break >= events[at].end - events[at].start:
            arrays[at] = array
    return arrays


def in_satellite(place: Breakend, genome: Genome) -> bool:
    """Whether most k-mers around it come three times or more. Twice is only a duplication."""
    reach = LIMITS.satellite_reach
    least = LIMITS.satellite_share * 2 * reach
    known = genome.reference.fetch(place.contig, place.position - reach, place.position + reach).replace(b"N", b"")
    if len(known) < least:
        return False
    kmers = np.convolve(np.frombuffer(known, np.uint8) >> 1 & 3, 4 ** np.arange(_KMER, dtype=np.int32), "valid")
    counts = np.unique_counts(kmers).counts
    return bool(counts[counts >= 3].sum() >= least)
