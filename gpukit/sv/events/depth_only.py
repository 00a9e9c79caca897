"""Gains and losses that no junction of the sample explains."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpukit.device.clock import timed
from gpukit.device.processes import map_processes
from gpukit.sv.depth.model import DepthModel
from gpukit.sv.depth.segmentation import Segment
from gpukit.sv.discovery.direct_repeats import direct_repeats
from gpukit.sv.evidence.bins import BIN
from gpukit.sv.model.event import Event, Kind, Meaning
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Genome
from gpukit.sv.model.nearby import Nearby
from gpukit.sv.model.thresholds import LIMITS

Interval = tuple[int, int]


class _Edge(NamedTuple):
    position: int
    span: Interval = (0, 0)  # how far off it may be
    event: Event | None = None  # whose junction lies there


@timed("events from depth")
def depth_events(
    segments: list[Segment],
    sure: list[Event],
    lone: list[Breakend],
    model: DepthModel,
    genome: Genome,
    threads: int | None,
) -> list[Event]:
    """`sure` holds the events with junctions that pass the filters, and `lone` the one-sided breaks."""
    explained: dict[tuple[int, int], list[Interval]] = defaultdict(list)
    breaks: Nearby[Event | None] = Nearby()
    for place in lone:
        breaks.add(place, None)
    for event in sure:
        for contig, change, start, end in _changes(event, genome):
            explained[contig, change].append((start, end))
        for place in event.breaks if event.precise and event.kind in (Kind.BND, Kind.INV) else ():
            breaks.add(place, event)

    def unexplained(segment: Segment) -> Iterator[Event]:
        blur = _blur(segment, model)
        # What is small beside the segment lies within it, and does not cut it in two.
        large = [
            (low, high)
            for low, high in explained[segment.contig, segment.change]
            if 10 * (min(high, segment.end) - max(low, segment.start)) >= segment.end - segment.start
        ]
        for start, end in without((segment.start, segment.end), large):
            if (start, end) != (segment.start, segment.end):
                ratio = model.ratio(segment.contig, start, end)
                if ratio is None or ratio.bases <= 2 * blur or ratio.sigmas_from(1) < LIMITS.segment_sigmas:
                    continue
            kind, reach = Kind.DUP if segment.change > 0 else Kind.DEL, min(blur, (end - start) // 3)
            yield _with_edges(Event(kind, segment.contig, start, end), reach, breaks, genome)

    changed = [segment for segment in segments if segment.change]
    return [event for own in map_processes(lambda part: list(unexplained(part)), changed, threads) for event in own]


def _with_edges(event: Event, blur: int, breaks: Nearby[Event | None], genome: Genome) -> Event:
    """Moved to junctions at its edges, or else to direct repeats that could have recombined."""
    # The side of an edge that has the more copies is the one that a junction keeps.
    sides = (RIGHT, LEFT) if event.kind == Kind.DUP else (LEFT, RIGHT)
    start, start_range, before = _edge(Breakend(event.contig, event.start, sides[0]), blur, breaks, genome)
    end, end_range, after = _edge(Breakend(event.contig, event.end, sides[1]), blur, breaks, genome)
    if (0, 0) not in (start_range, end_range):
        near = min(blur + LIMITS.shortest_flanking_repeat, LIMITS.longest_flanking_repeat)
        windows = (
            range(start - LIMITS.longest_flanking_repeat, start + near),
            range(end - near, end + LIMITS.longest_flanking_repeat),
        )
        flanking = [
            repeat
            for repeat in direct_repeats(genome, event.contig, *windows)
            if repeat.end - repeat.start >= LIMITS.shortest_flanking_repeat
            if max(abs(repeat.end - start), abs(repeat.start + repeat.period - end)) <= near
        ]
        if flanking:
            start, stop, period = max(flanking, key=lambda repeat: (repeat.end - repeat.start, repeat))
            end, start_range, end_range = start + period, (0, stop - start), (0, stop - start)
    precise = start_range == end_range == (0, 0)
    return Event(
        event.kind, event.contig, start, end, [], end - start, start_range, end_range, precise, part_of=before or after
    )


def _changes(event: Event, genome: Genome) -> Iterator[tuple[int, int, int, int]]:
    """The gains (1) and losses (-1) that an event accounts for."""
    if event.kind in (Kind.DEL, Kind.DUP, Kind.INS):
        yield event.contig, event.depth_sign, event.start, event.end + event.end_range[1]
    if event.duplicated:
        yield event.contig, 1, event.start, event.start + event.duplicated
    if event.source:
        yield event.source.contig, 1, event.source.start, event.source.end
    if event.meaning in (Meaning.DEL_AT_ORIGIN, Meaning.DUP_AT_ORIGIN):
        start, end = sorted(place.position for place in event.breaks)
        outer = -1 if event.meaning == Meaning.DEL_AT_ORIGIN else 1
        yield event.contig, outer, 0, start
        yield event.contig, -outer, start, end
        yield event.contig, outer, end, genome.length(event.contig)


def without(interval: Interval, others: list[Interval]) -> list[Interval]:
    start, end = interval
    rest = []
    for low, high in sorted(others):
        rest.append((start, low))
        start = max(start, high)
    return [(low, high) for low, high in [*rest, (start, end)] if low < high]


def _blur(segment: Segment, model: DepthModel) -> int:
    """How far from the truth an edge may lie: about the length that it takes to see the change."""
    block = 20 * BIN * model.bias.depth * float(model.levels[segment.contig])
    noise = float(model.deviation(block)) * max(segment.ratio, 1) ** 0.5
    return int(min(4 * BIN + 20 * BIN * (4 * noise / abs(segment.ratio - 1)) ** 2, 50_000))


def _edge(place: Breakend, blur: int, breaks: Nearby[Event | None], genome: Genome) -> _Edge:
    """At a junction, if there is one."""
    if place.position in (0, genome.length(place.contig)):
        return _Edge(place.position)
    near = [_Edge(other.position, event=event) for other, event in breaks.around(place, blur)]
    if near:
        return min(near, key=lambda edge: (abs(edge.position - place.position), edge.position))
    return _Edge(place.position, (-min(blur, place.position), min(blur, genome.length(place.contig) - place.position)))
