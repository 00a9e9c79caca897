"""One list of events from the calls of all samples."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.sv.events.insertions import far_ends
from gpukit.sv.genotyping.sample_call import Call
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import LEFT, Breakend
from gpukit.sv.model.nearby import Nearby
from gpukit.sv.model.thresholds import LIMITS
from gpukit.sv.output.vcf import event_name


class _Rank(NamedTuple):
    """A sort key by which an event's best call comes first."""

    filtered: bool
    imprecise: bool
    fewer_junctions: int
    lower_quality: int
    order: tuple[int, int, int, str, list[str]]
    sample: str


@dataclass(eq=False)
class _Shared:
    """An event as the sample with the best evidence has it."""

    best: Call
    rank: _Rank
    samples: int  # a bit for each that has a call of it
    somatic: bool  # in every sample in which it passes


class CallMerger:
    """Takes one sample at a time. Equal events are kept once, so memory grows with the different ones alone."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._distinct: list[_Shared] = []
        self._of_samples: list[array[int]] = []

    def add(self, sample: str, calls: list[Call]) -> None:
        bit, numbers, seen = 1 << len(self._of_samples), array("i"), Counter[tuple[object, ...]]()
        for call in calls:
            event, order, filters = call.event, call.event.order, own_filters(call)
            key = (*order[:-1], *order[-1], event.length, event.source)
            seen[key] += 1
            numbers.append(self._numbers.setdefault((key, seen[key]), len(self._numbers)))
            rank = _Rank(bool(filters), not event.precise, -len(event.sides), -call.own.quality, order, sample)
            own = _Shared(call._replace(filters=filters), rank, bit, call.somatic or bool(filters))
            if numbers[-1] == len(self._distinct):
                self._distinct.append(own)
            else:
                _absorb(self._distinct[numbers[-1]], own)
        self._of_samples.append(numbers)

    def merge(self, contigs: Sequence[str]) -> tuple[dict[str, Call], list[NDArray[np.int32]]]:
        """The best call of each event, by name and in order; and for each sample, the number of each call's event."""
        ranked = sorted(self._distinct, key=lambda own: own.rank)
        merged_into = _match(ranked) if len(self._of_samples) > 1 else {own: own for own in ranked}
        ordered = sorted(dict.fromkeys(merged_into.values()), key=lambda shared: shared.rank.order)
        events, seen = {}, Counter[str]()
        for shared in ordered:
            event = shared.best.event
            name = event_name(event.kind, contigs[event.contig], event.position)
            seen[name] += 1
            events[name if seen[name] == 1 else f"{name}.{seen[name]}"] = shared.best._replace(somatic=shared.somatic)
        numbers = {shared: number for number, shared in enumerate(ordered)}
        event_of = np.array([numbers[merged_into[own]] for own in self._distinct], np.int32)
        return events, [event_of[np.array(own, np.int32)] for own in self._of_samples]


def _match(ranked: list[_Shared]) -> dict[_Shared, _Shared]:
    """For each, the better event of other samples that absorbs it, or else itself."""
    nearby: Nearby[_Shared] = Nearby()
    insertions: Nearby[_Shared] = Nearby()  # under each end of their site
    merged_into: dict[_Shared, _Shared] = {}
    for own in ranked:
        event = own.best.event
        place = Breakend(event.contig, event.start, LEFT)
        others = (other for _, other in nearby.around(place, _reach(event)) if not other.samples & own.samples)
        same = (other for other in others if _is_same(event, other.best.event))
        wholes = (whole for whole in _wholes(event, insertions) if not whole.samples & own.samples)
        merged_into[own] = shared = next(same, None) or next(wholes, own)
        if shared is own:
            nearby.add(place, own)
            for side in event.sides if event.flanked else ():
                insertions.add(side.first, own)
        else:
            _absorb(shared, own)
    return merged_into


def _absorb(shared: _Shared, other: _Shared) -> None:
    shared.samples |= other.samples
    shared.somatic &= other.somatic
    if other.rank < shared.rank:
        shared.best, shared.rank = other.best, other.rank


def _wholes(event: Event, insertions: Nearby[_Shared]) -> Iterator[_Shared]:
    """The insertions of which an event is one junction: a shallow sample may have no reads of the other."""
    if len(event.sides) != 1 or not (event.kind == Kind.BND or (event.kind == Kind.INS and not event.inserted)):
        return
    reach = _reach(event)
    for view in event.junctions[0].views():
        for end, whole in insertions.around(view.first, reach):
            sources = next(far_ends(side) for side in whole.best.event.sides if side.first == end)
            if view.second is None or not view.closed or any(_is_near(view.second, far, reach) for far in sources):
                yield whole


def _is_near(end: Breakend, other: Breakend, reach: int) -> bool:
    return end[::2] == other[::2] and abs(end.position - other.position) <= reach


def own_filters(call: Call) -> list[str]:
    """What a sample shares with its control is still an event of the cohort."""
    return [name for name in call.filters if name != "InControl"]


def _reach(event: Event) -> int:
    if not event.sides:
        return LIMITS.same_event + round((1 - LIMITS.same_length) * (event.end - event.start))
    return LIMITS.same_event + event.duplicated + max(side.slack for side in event.sides)


def _is_same(event: Event, better: Event) -> bool:
    """Their starts are known to be near."""
    if event.kind != better.kind:
        return False
    if not {side.key for side in event.sides}.isdisjoint(side.key for side in better.sides):
        return True
    reach = _reach(event)
    if event.kind == Kind.BND:
        return all(any(_is_near(end, other, reach) for other in better.breaks) for end in event.breaks)
    if (
        event.length
        and better.length
        and min(event.length, better.length) < LIMITS.same_length * max(event.length, better.length)
    ):
        return False
    if event.source and better.source and event.source.copies == better.source.copies == 1:
        return event.source.strand == better.source.strand and abs(event.source.start - better.source.start) <= reach
    return abs(event.end - better.end) <= reach
