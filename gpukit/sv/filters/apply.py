"""Trying the filters on a sample's events."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gpukit.device.clock import timed
from gpukit.device.processes import map_processes
from gpukit.genome.ragged import Int64s
from gpukit.sv.filters.redundant import superseded
from gpukit.sv.filters.table import Case, Scope, failed_filters
from gpukit.sv.genotyping.sample_call import Call, Sample, genotype_event
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import LEFT, Genome
from gpukit.sv.model.thresholds import LIMITS

LONE = ["OneSided"]  # the filters of a break that may still be the edge of a change of depth


@dataclass(frozen=True)
class CallFilter:
    sample: Sample
    genome: Genome

    def call(self, event: Event) -> Call | None:
        """The event, genotyped and filtered by its own evidence. Most are None: noise, which no later step needs."""
        call = Call(event, genotype_event(event, self.sample, self.genome), [])
        for name in failed_filters(self._case(call), Scope.JUNCTION if event.sides else Scope.DEPTH):
            call.filters.append(name)
            if is_stray(call) and call.filters != LONE:
                return None
        return call if call.filters else call._replace(own=genotype_event(event, self.sample, self.genome, called=True))

    @timed("genotyping and filtering")
    def calls(self, events: list[Event], threads: int | None) -> list[Call]:
        judged = map_processes(lambda event: (call := self.call(event)) and call[1:], events, threads)
        return [Call(event, *rest) for event, rest in zip(events, judged, strict=True) if rest]

    @timed("comparing the calls")
    def against_each_other(self, calls: list[Call], threads: int | None) -> None:
        sample = self.sample
        passed = sorted((call for call in calls if not call.filters), key=lambda call: _rank(call, sample))
        events = [call.event for call in passed]
        beaten = superseded(events, sample.supports, self.genome, sample.evidence.library, threads)
        for call, lost in zip(passed, beaten, strict=True):
            call.filters.extend(failed_filters(self._case(call)._replace(superseded=lost), Scope.PASSING))

    def against_control(self, calls: list[Call], control: Sample) -> list[Call]:
        compared = []
        for call in calls:
            theirs = genotype_event(call.event, control, self.genome)
            failed = list(failed_filters(self._case(call)._replace(in_control=theirs), Scope.CONTROL))
            somatic = not failed and theirs.genotype.copies is not None  # a control without reads there tells nothing
            somatic &= not (call.event.sides and control.evidence.library.hides_junctions)
            compared.append(Call(call.event, call.own, call.filters + failed, somatic))
        return compared

    def wanted(self, calls: list[Call]) -> list[Call]:
        """Those in the places that were asked for."""
        genome, events = self.genome, [call.event for call in calls]
        offsets, breaks = genome.reference.offsets, [event.breaks for event in events]
        owners = np.repeat(np.arange(len(events)), np.array([*map(len, breaks)], np.int64))
        contigs, positions, sides = _columns(itertools.chain.from_iterable(breaks), 3)
        bases = offsets[contigs] + positions - (sides == LEFT)
        lacked = self.sample.copy_number.model.ploidies == 0  # the reads on such a contig are another's
        lacked[list(genome.roles.without_ploidy)] = False

        own, starts, ends, spans = _columns(((e.contig, e.start, e.end, e.kind != Kind.BND) for e in events), 4)
        wanted = (spans > 0) & genome.regions.overlaps(offsets[own] + starts, offsets[own] + ends.clip(starts + 1))
        wanted[owners[genome.regions.overlaps(bases, bases + 1)]] = True
        wanted[owners[lacked[contigs] | genome.excluded.overlaps(bases, bases + 1)]] = False
        return list(itertools.compress(calls, wanted.tolist()))

    def _case(self, call: Call) -> Case:
        return Case(call.event, call.own, self.sample, self.genome)


def _columns(rows: Iterable[tuple[int, ...]], width: int) -> Int64s:
    return np.fromiter(itertools.chain.from_iterable(rows), np.int64).reshape(-1, width).T


def is_stray(call: Call) -> bool:
    """A filtered call is written only if it stands out from the noise."""
    failed = set(call.filters)
    if not call.event.sides or not failed:
        return False
    return call.own.quality < LIMITS.written_quality or failed >= {"LowSupport", "LowFraction"}


def _rank(call: Call, sample: Sample) -> tuple[object, ...]:
    """Junctions that reads show whole go first."""
    event, counts = call.event, call.own.counts
    support, junction = sample.supports[event.sides[0].key], event.sides[0].junction
    if junction.inferred:
        return 1, -support.by_length.quality - 10 * (support.split - min(support.reference_reads)), event.order
    whole = not any(own.uncertainty for own in event.junctions) and (len(event.sides) == 2 or junction.closed)
    return 0 if whole else 2 if event.precise else 3, -counts.fragments, -junction.reads, event.order
