"""Classifying a sample's junctions, alone or in twos, as events."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gpukit.device.clock import timed
from gpukit.device.processes import map_processes
from gpukit.sv.depth.model import DepthModel
from gpukit.sv.discovery.direct_repeats import direct_repeats
from gpukit.sv.events.depth_checks import across_origin, change_sigmas, disagrees, goes_on, is_lost, lacks_gain
from gpukit.sv.events.depth_only import without
from gpukit.sv.events.implied import lost_flanks
from gpukit.sv.events.insertions import (
    assembled_insertion,
    far_ends,
    find_source,
    flanked_insertion,
    half_assembled_deletion,
    inexact_copy,
)
from gpukit.sv.evidence.library import Library
from gpukit.sv.genotyping.likelihoods import count_alleles
from gpukit.sv.genotyping.realign import Support
from gpukit.sv.long_reads.tandem_repeats import is_one_array
from gpukit.sv.model.event import Event, Kind, Meaning, OrientedJunction, Source
from gpukit.sv.model.junction import LEFT, RIGHT, Breakend, Genome, Junction
from gpukit.sv.model.nearby import Nearby
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS


@dataclass(frozen=True)
class EventClassifier:
    genome: Genome
    supports: dict[str, Support]
    library: Library
    model: DepthModel
    settings: Settings

    def events(self, junctions: list[Junction], threads: int | None = 1) -> list[Event]:
        events, used = [], set[str]()

        def take(found: Iterable[Event]) -> None:
            for event in found:
                if used.isdisjoint(keys := [side.key for side in event.sides]):
                    used.update(keys)
                    events.append(event)

        def unused(sides: list[OrientedJunction]) -> list[OrientedJunction]:
            return [side for side in sides if side.key not in used]

        with timed("pairing junctions"):
            filed = [OrientedJunction(junction, junction.key, 0) for junction in junctions]
            ranked = sorted(self._of_two(filed, threads), key=lambda found: (found[0], found[1].order))
            take(_without_detours([event for _, event in ranked]))
        with timed("seeking losses beside junctions"):
            supported = list(filter(self._is_supported, filed))
            take(self._inversions_with_losses(unused(supported)))
            take(self._replacements(unused(supported), threads))
            take(self._half_assembled(unused(supported), unused(filed)))
        with timed("classifying single junctions"):
            events += self._of_each(unused(filed), threads)
            events = self._with_spliced_copies(events)
        return [event for event in events if event.length is None or event.length >= self.settings.min_size]

    def _of_each(self, filed: list[OrientedJunction], threads: int | None) -> list[Event]:
        """Workers send no junction back that is here already."""

        def classify(side: OrientedJunction) -> Event:
            event = self._of_one(side)
            if event.sides[0] is side:
                event.sides.clear()
            return event

        events = map_processes(classify, filed, threads)
        for event, side in zip(events, filed, strict=True):
            if not event.sides:
                event.sides.append(side)
        return events

    def _with_spliced_copies(self, events: list[Event]) -> list[Event]:
        """An inserted copy need not hold all that lies between its two ends: a retrocopy lacks its gene's introns."""
        skips: Nearby[int] = Nearby()  # the junctions that jump ahead along the strand
        for index, event in enumerate(events):
            if len(event.sides) == 1 and (junction := event.sides[0].junction).closed and (junction.gap or 0) > 0:
                skips.add(junction.rightwards().first, index)
        for index, event in enumerate(list(events)):
            if not (event.kind == Kind.INS and event.length and event.source and not event.inserted):
                continue
            contig, start, end, _, copies = event.source
            near = skips.around(Breakend(contig, (start + end) // 2, LEFT), (end - start) // 2 + LIMITS.insertion_site)
            found = {other: self._along_strand(events[other].sides[0]) for _, other in near}
            if any(max(abs(own.start - start), abs(own.end - end)) <= LIMITS.insertion_site for own in found.values()):
                continue  # it has moved, so its depth is as before
            introns = {other: own for other, own in found.items() if start < own.start < own.end < end}
            introns = {other: own for other, own in introns.items() if self._is_intron(own)}
            for other in introns:
                splice = self._breakend(_from_lower_end(events[other].sides[0]), Meaning.SPLICE)
                events[other] = replace(splice, part_of=event)
            exons = without((start, end), [(own.start, own.end) for own in introns.values() if own.precise])
            length = event.length - (end - start) + sum(high - low for low, high in exons)
            gain = count_alleles(event, self.supports, self.library).fraction
            unique = copies == 1 and 2 * (end - start) < self.genome.length(contig)
            known = not (unique and any(lacks_gain(contig, *exon, gain, self.model) for exon in exons))
            events[index] = replace(event, length=length if known else None)
        return events

    def _is_intron(self, deletion: Event) -> bool:
        """Whether reads show its junction, while depth is nearer to normal than to what they would leave."""
        counts = count_alleles(deletion, self.supports, self.library)
        ratio = self.model.ratio(deletion.contig, deletion.start, deletion.end)
        return (
            counts.fragments >= self.settings.min_support
            and ratio is not None
            and ratio.value > 1 - counts.fraction / 2
        )

    def _of_two(self, filed: list[OrientedJunction], threads: int | None) -> Iterator[tuple[tuple[int, ...], Event]]:
        """Each event that two junctions could make, under a rank. Their near ends face each other."""
        sides = [
            OrientedJunction(view, key, end)
            for junction, key, _ in filed
            if junction.confirmed and not junction.inferred and self.supports[key].fragments
            if not (self._is_insertion(junction) or self._is_short(junction))
            for end, view in enumerate(junction.views())
        ]
        nearby: Nearby[OrientedJunction] = Nearby()
        for side in sides:
            nearby.add(side.first, side)
            if side.first.side == RIGHT and self.genome.at_origin(side.first):  # it faces the circle's other end
                around = side.first._replace(position=side.first.position + self.genome.length(side.first.contig))
                nearby.add(around, side._replace(junction=replace(side.junction, first=around)))

        def with_left(left: OrientedJunction) -> Iterator[tuple[tuple[int, ...], Event]]:
            for _, right in nearby.around(left.first._replace(side=RIGHT), LIMITS.reciprocal_scar + left.slack):
                weak, strong = sorted(self.supports[side.key].fragments for side in (left, right))
                if (
                    left.key != right.key
                    and LIMITS.uneven_junctions * weak >= strong
                    and (event := self._pair(left, right))
                ):
                    distance = abs(_gap(left.first, right.first, left.slack + right.slack) or 0)
                    yield (
                        (
                            int(event.kind == Kind.INS and not event.source) + 2 * (distance > LIMITS.insertion_site),
                            -weak,
                            distance,
                        ),
                        event,
                    )

        lefts = [side for side in sides if side.first.side == LEFT]
        return itertools.chain.from_iterable(map_processes(lambda left: list(with_left(left)), lefts, threads))

    def _replacements(self, supported: list[OrientedJunction], threads: int | None) -> Iterator[Event]:
        """Losses whose two edges lead into new or repeated sequence, as where a mobile element took their place."""

        def between(sides: tuple[OrientedJunction, OrientedJunction]) -> Event | None:
            left, right = sides
            gap = _gap(left.first, right.first, left.slack + right.slack) or 0
            weak, strong = sorted(self.supports[side.key].fragments for side in sides)
            if left.first.side == LEFT and gap > LIMITS.insertion_site and LIMITS.uneven_flanks * weak >= strong:
                source = find_source(left, right, self.settings.min_size, self.library.fragment)
                event = flanked_insertion([left, right], source, self.genome)
                if is_lost(event, count_alleles(event, self.supports, self.library), self.model):
                    shorter = (event.length or 0) < self.settings.min_size
                    return replace(event, kind=Kind.DEL, length=event.end - event.start) if shorter else event
            return None

        edges = sorted((side for side in supported if not side.junction.closed), key=lambda side: side.first)
        return filter(None, map_processes(between, list(itertools.pairwise(edges)), threads))

    def _inversions_with_losses(self, supported: list[OrientedJunction]) -> Iterator[Event]:
        """Two inverted junctions that lie far apart are one inversion if what lies between them is lost."""
        sides = [
            _from_lower_end(side)
            for side in supported
            if (junction := side.junction).closed and junction.second and junction.first[::2] == junction.second[::2]
        ]
        rights: Nearby[OrientedJunction] = Nearby()
        for side in sides:
            rights.add(side.first, side)
        for left in (side for side in sides if side.first.side == LEFT):
            for _, right in rights.around(left.first._replace(side=RIGHT), LIMITS.longest_flank_loss):
                (a, c), (b, d) = (sorted(end.position for end in _ends(side)) for side in (left, right))
                weak, strong = sorted(self.supports[side.key].fragments for side in (left, right))
                if b >= c or min(b - a, d - c) < -LIMITS.insertion_site or LIMITS.uneven_flanks * weak < strong:
                    continue
                event = self._reciprocal(left, right)
                counts = count_alleles(event, self.supports, self.library)
                flanks = [Event(Kind.DEL, event.contig, *flank) for flank in ((a, b), (c, d))]
                long = [flank for flank in flanks if flank.end - flank.start > LIMITS.reciprocal_scar]
                if all(is_lost(flank, counts, self.model) for flank in long):
                    yield event

    def _half_assembled(self, supported: list[OrientedJunction], filed: list[OrientedJunction]) -> Iterator[Event]:
        """Deletions that pairs span, where the reads of one edge lead into new or repeated sequence and no further."""
        edges: Nearby[OrientedJunction] = Nearby()
        for junction, key, _ in supported:
            if junction.flanks and (not junction.closed or any(flank.copies for flank in junction.flanks)):
                for end, view in enumerate(junction.views()):
                    if not view.closed or view.flanks[1].copies:
                        edges.add(view.first, OrientedJunction(view, key, end))
        for junction, _, _ in filed:
            if not junction.uncertainty or (junction.gap or 0) < self.library.reach:
                continue
            for near, far in itertools.permutations(OrientedJunction.both(junction)):
                # A mapper may have carried the nearest read on past the break.
                middle = near.first.moved((junction.uncertainty - self.library.read_length) // 2)
                found = edges.around(middle, (junction.uncertainty + self.library.read_length) // 2)
                for _, edge in sorted(found, key=lambda item: (-self.supports[item[1].key].split, item[1].key)):
                    event = half_assembled_deletion(edge, far, self.genome)
                    if change_sigmas(event, self.model, self.settings.min_allele_fraction) >= LIMITS.guided_sigmas:
                        yield event

    def _is_supported(self, side: OrientedJunction) -> bool:
        return side.junction.confirmed and self.supports[side.key].fragments >= self.settings.min_support

    def _is_insertion(self, junction: Junction) -> bool:
        """Whether new bases outweigh what it deletes or duplicates, or the duplication is too short to count."""
        gap, inserted, least = junction.gap, len(junction.inserted), self.settings.min_size
        if gap is None or not junction.closed:
            return False
        if gap >= least:
            return inserted - gap >= least
        return inserted > abs(gap) or (inserted > 0 and -least < gap < 0)

    def _is_short(self, junction: Junction) -> bool:
        """Whether it is a deletion or duplication that fragments span, and so an event by itself."""
        if any(
            flank.copies and flank.leaves_again and flank.length < LIMITS.shortest_anchor for flank in junction.flanks
        ):
            return False  # such a scrap of a repeat nearby may be the tail of an inserted element
        return junction.closed and junction.gap is not None and abs(junction.gap) < self.library.reach

    def _pair(self, left: OrientedJunction, right: OrientedJunction) -> Event | None:
        gap = _gap(left.first, right.first, left.slack + right.slack) or 0
        source = (
            find_source(left, right, max(self.settings.min_size, 2 * abs(gap)), self.library.fragment)
            if abs(gap) <= LIMITS.insertion_site
            else None
        )
        reciprocal = self._as_reciprocal(left, right, gap)
        # Tandem copies of a repeat enclose something between any two places, so a balanced exchange goes first.
        if source and not (reciprocal and reciprocal[0] == 0):
            return flanked_insertion([left, right], source, self.genome)
        if reciprocal:
            return reciprocal[1]
        placed = [side for side in (left, right) if side.junction.closed and not side.junction.copies]
        weak, strong = sorted(self.supports[side.key].fragments for side in (left, right))
        if (
            len(placed) == 2
            or not -(LIMITS.insertion_site if left.junction.second or right.junction.second else LIMITS.reciprocal_scar)
            <= gap
            <= LIMITS.insertion_site
            or LIMITS.uneven_flanks * weak < strong
        ):
            return None
        if any(side.junction.closed and self._depth_confirms(side) for side in (left, right)):
            return None
        return flanked_insertion([left, right], None, self.genome)

    def _as_reciprocal(self, left: OrientedJunction, right: OrientedJunction, gap: int) -> tuple[int, Event] | None:
        """The inversion or translocation if the far ends face each other too, and the bases lost or doubled in it."""
        options = []
        for one, other in itertools.product(
            *(far_ends(side)[: None if side.junction.repeat else 1] for side in (left, right))
        ):
            far_gap = _gap(
                one.moved(-left.junction.homology), other.moved(-right.junction.homology), left.slack + right.slack
            )
            same_contig = one.contig == left.first.contig
            size = abs(one.position - left.first.position) if same_contig else len(self.genome.reference.bases)
            if (
                far_gap is not None
                and (one.side == LEFT or not same_contig)
                and max(abs(gap), abs(far_gap)) <= min(LIMITS.reciprocal_scar, size // 2)
            ):
                options.append((size, abs(gap) + abs(far_gap), one, other))
        if not options:
            return None
        (size, scar, *ends), *others = sorted(options)
        # Most inversions are short, so of a repeat's copies one that is much the nearest is believed.
        sure = not others or others[0][0] >= LIMITS.nearer_copy * size
        sides = [self._ending_at(side, end, sure) for side, end in zip((left, right), ends, strict=True)]
        return scar, self._reciprocal(*sides)

    def _ending_at(self, side: OrientedJunction, end: Breakend, sure: bool) -> OrientedJunction:
        """The side with its far end in a chosen copy of a repeat."""
        if not side.junction.repeat:
            return side
        junction = self.genome.normalise(side.junction.ending_at(end))
        return side._replace(junction=replace(junction, resolved=sure))

    def _reciprocal(self, left: OrientedJunction, right: OrientedJunction) -> Event:
        sides = [_from_lower_end(side) for side in (left, right)]
        sides.sort(key=lambda side: (side.junction.uncertainty > 0, -side.first.side))
        best = sides[0].junction
        assert best.second is not None
        if best.first.contig != best.second.contig:
            circle = not self.genome.circular.isdisjoint((best.first.contig, best.second.contig))
            meaning = Meaning.INTEGRATION if circle else Meaning.RECIPROCAL
            return replace(self._breakend(sides[0], meaning), sides=sides)
        shift = best.homology * (best.first.side == RIGHT)
        start, end = best.first.position - shift, best.second.position + shift
        event = self._interval(Kind.INV, start, end, sides)
        if before := lost_flanks(best, sides[1].junction, self.settings.min_size)[0]:
            return replace(event, start=before[1], length=end - before[1], homology=b"", inserted=b"")
        return event

    def _of_one(self, side: OrientedJunction) -> Event:
        if side.junction.repeat:
            side = self._resolve_by_depth(side) or side
        if side.junction.second is None or (side.junction.repeat and not side.junction.resolved):
            if self._leads_back(side):
                return flanked_insertion([side], None, self.genome)
            return self._breakend(side, Meaning.REARRANGEMENT)
        side = _from_lower_end(side)
        junction, gap = side.junction, side.junction.gap
        assert junction.second is not None
        if gap is None:
            return self._breakend(
                side, Meaning.INVERSION if junction.first.contig == junction.second.contig else Meaning.TRANSLOCATION
            )
        if self._is_insertion(junction):
            return assembled_insertion(junction.rightwards(), [side], self.genome)
        if junction.assembly and (copy := inexact_copy(junction, self.genome)):
            return assembled_insertion(copy, [side], self.genome)
        if junction.tandem and (self._adds_units(junction) or self._is_inexact(junction)):
            return assembled_insertion(junction.rightwards(), [side], self.genome)
        event = self._along_strand(side)
        counts, circular = count_alleles(event, self.supports, self.library), event.contig in self.genome.circular
        if not junction.inferred and (meaning := across_origin(event, counts, self.model, circular)):
            return self._breakend(side, meaning)
        if disagrees(event, counts, self.model, 2 * self.library.reach, LIMITS.segment_sigmas):
            return self._breakend(side, Meaning.REARRANGEMENT)
        return event

    def _adds_units(self, junction: Junction) -> bool:
        """Whether a short duplication lies in a tandem array, whose growth is by custom an insertion."""
        assert junction.second is not None
        start, end = sorted((junction.first.position, junction.second.position))
        if junction.inferred or junction.uncertainty or end - start >= self.library.read_length:
            return False
        if self.library.is_long:
            return is_one_array(self.genome.reference, junction.first.contig, start, end)
        window = range(2 * start - end, 2 * end - start)
        repeats = direct_repeats(self.genome, junction.first.contig, window, window)
        return any(repeat.end - repeat.start >= repeat.period for repeat in repeats)

    def _is_inexact(self, junction: Junction) -> bool:
        """Whether a short copy comes with new bases, so that only an insertion gives its sequence and its length."""
        added = len(junction.inserted)
        return (
            not self.library.is_long
            and added >= LIMITS.added_bases
            and added - (junction.gap or 0) < self.library.read_length
        )

    def _leads_back(self, side: OrientedJunction) -> bool:
        """Whether pairs and depth show an insertion's other end, though no read was found across it."""
        support = self.supports[side.key]
        enough = support.opposite >= max(self.settings.min_support, support.fragments / 3)
        return enough and goes_on(side.first, self.model, self.library.reach)

    def _along_strand(self, side: OrientedJunction) -> Event:
        junction = side.junction.rightwards()
        assert junction.second is not None
        start, end = sorted((junction.first.position, junction.second.position))
        return self._interval(
            Kind.DUP if junction.first.position > junction.second.position else Kind.DEL, start, end, [side]
        )

    def _interval(self, kind: Kind, start: int, end: int, sides: list[OrientedJunction]) -> Event:
        junction, contig = sides[0].junction, sides[0].first.contig
        ranges = [(0, junction.homology), (-junction.homology, 0) if kind == Kind.INV else (0, junction.homology)]
        if junction.uncertainty and junction.second is not None:
            # The two ends share what the pairs leave open.
            step = junction.uncertainty // 4
            ends = [
                place.moved(min(step, self.genome.room(place))) for place in sorted((junction.first, junction.second))
            ]
            if ends[0].position < ends[1].position:
                start, end = ends[0].position, ends[1].position
            ranges = [(-step, 3 * step) if place.side == LEFT else (-3 * step, step) for place in ends]
        return Event(
            kind,
            contig,
            start,
            end,
            sides,
            length=end - start,
            start_range=ranges[0],
            end_range=ranges[1],
            precise=not junction.uncertainty,
            homology=self.genome.fetch(contig, start, start + junction.homology),
            inserted=junction.inserted if junction.first.side == LEFT else junction.flipped().inserted,
        )

    def _breakend(self, side: OrientedJunction, meaning: Meaning) -> Event:
        junction, (contig, position, _) = side.junction, side.first
        return Event(
            Kind.BND,
            contig,
            position,
            position,
            [side],
            precise=not junction.uncertainty,
            homology=self.genome.lost(side.first, junction.homology),
            inserted=junction.inserted if junction.second else b"",
            meaning=meaning,
        )

    def _resolve_by_depth(self, side: OrientedJunction) -> OrientedJunction | None:
        """Of a repeat's copies, the one with which the junction explains a loss or a gain."""
        options = [self._ending_at(side, end, sure=True) for end in far_ends(side) if side.first.gap_to(end)]
        sigmas = [self._depth_sigmas(option) for option in options]
        # Depth says little of the repeats between two copies, so of those that do about as well the nearest is taken.
        good = [
            option
            for option, own in zip(options, sigmas, strict=True)
            if own >= max(LIMITS.segment_sigmas, 0.9 * max(sigmas))
        ]
        return min(good, key=lambda option: abs(option.junction.gap or 0), default=None)

    def _depth_confirms(self, side: OrientedJunction) -> bool:
        """Whether it is a deletion by itself. A gain may be the source of an insertion."""
        return (side.junction.gap or 0) > 0 and self._depth_sigmas(side) >= LIMITS.segment_sigmas

    def _depth_sigmas(self, side: OrientedJunction) -> float:
        return change_sigmas(self._along_strand(side), self.model, self.settings.min_allele_fraction)


def _without_detours(events: list[Event]) -> list[Event]:
    """A piece that has moved also reads as a move, the other way, of all that it passed. The shorter one moved."""
    moves: dict[str, list[Source]] = defaultdict(list)
    for event in events:
        for side in event.sides:
            moves[side.key] += [event.source] if event.source else []

    def is_detour(event: Event, own: Source) -> bool:
        return any(
            other.contig == own.contig
            and other.end - other.start < own.end - own.start
            and min(abs(other.end - own.start), abs(other.start - own.end)) <= LIMITS.insertion_site
            for side in event.sides
            for other in moves[side.key]
        )

    return [event for event in events if not (event.source and is_detour(event, event.source))]


def _gap(one: Breakend, other: Breakend, slack: int) -> int | None:
    """The gap nearest to none between two facing ends, which may together keep `slack` more bases."""
    gap = one.gap_to(other)
    return None if gap is None else gap if gap < 0 else max(gap - slack, 0)


def _ends(side: OrientedJunction) -> list[Breakend]:
    return [end for end in (side.first, side.junction.second) if end]


def _from_lower_end(side: OrientedJunction) -> OrientedJunction:
    if side.junction.second is None or side.first <= side.junction.second:
        return side
    return OrientedJunction(side.junction.flipped(), side.key, 1 - side.end)
