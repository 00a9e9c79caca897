"""Calls whose reads a better call already explains."""

from collections.abc import Iterator

from gpukit.sv.evidence.library import Library
from gpukit.sv.filters.arrays import arrays_around
from gpukit.sv.genotyping.realign import Support
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import LEFT, Breakend, Genome, Junction
from gpukit.sv.model.nearby import Nearby
from gpukit.sv.model.thresholds import LIMITS


def superseded(
    ranked: list[Event], supports: dict[str, Support], genome: Genome, library: Library, threads: int | None = 1
) -> Iterator[bool]:
    """For each event, the best first, whether better ones explain all its junctions."""
    reach = library.reach
    arrays: Nearby[range] = Nearby()  # those that have a call
    taken: Nearby[tuple[Junction, list[int]]] = Nearby()  # with the names of their calls' reads
    owners: dict[int, Event] = {}  # of the split fragments
    alleles: Nearby[Event] = Nearby()  # short events in repeats
    around = [range(0)] * len(ranked) if library.is_long else arrays_around(ranked, genome, threads)
    for event, array in zip(ranked, around, strict=True):
        names = [name for side in event.sides for name in supports[side.key].names]
        claimed = sum(name in owners and _overlap(owners[name], event, library.is_long) for name in names)
        views = [side.junction.views() for side in event.sides]
        beaten = claimed > LIMITS.shared_reads * len(names) or all(
            any(
                _explains(better, view, genome, reach)
                and not (library.is_long and view.closed and _has_own_reads(names, reads))
                for view in own
                for _, (better, reads) in taken.around(view.first, reach + view.homology)
            )
            for own in views
        )
        place = Breakend(event.contig, event.start, LEFT)
        if in_array := event.end - event.start < reach and _is_in_repeat(event):
            rivals = sum(_overlap(other, event, sliding=True) for _, other in alleles.around(place, reach))
            beaten |= rivals >= LIMITS.array_alleles
        # Each new order of two units reads as a junction. Only reads that span the array could tell its two alleles.
        beaten |= len(array) > library.read_length and any(array == other for _, other in arrays.around(place, reach))
        yield beaten
        if in_array and not beaten:
            alleles.add(place, event)
        if not beaten:
            arrays.add(place, array)
            owners |= dict.fromkeys(names, event)
            for view in (view for own in views for view in own):
                taken.add(view.first, (view, names))


def _is_in_repeat(event: Event) -> bool:
    return event.duplicated > 2 * LIMITS.target_site or any(
        junction.tandem or any(flank.copies for flank in junction.flanks) for junction in event.junctions
    )


def _overlap(one: Event, other: Event, sliding: bool = False) -> bool:
    """Such events in the same reads are two forms of one allele. Breakends may follow each other in a read."""
    ends = [event.end + sliding * event.duplicated for event in (one, other)]
    simple = {one.kind, other.kind} <= {Kind.DEL, Kind.DUP, Kind.INS}
    return simple and one.contig == other.contig and max(one.start, other.start) <= min(ends)


def _has_own_reads(names: list[int], better: list[int]) -> bool:
    """Long reads tell two alleles apart that start alike, such as two expansions of one repeat."""
    return LIMITS.uneven_flanks * len(set(names).difference(better)) > len(better)


def _explains(better: Junction, view: Junction, genome: Genome, reach: int) -> bool:
    ahead = (better.first.position - view.first.position) * view.first.side
    if view.inferred or better.inferred:
        return view.inferred or bool(view.uncertainty) or not view.closed
    if view.uncertainty:  # its pairs jump the better junction and something after it
        return -LIMITS.same_break - better.homology - better.uncertainty <= ahead <= reach
    if better.uncertainty or not -better.homology - LIMITS.same_break <= ahead <= view.homology + LIMITS.same_break:
        return False
    # Both are read from the earlier of the two breaks to past the later.
    past = max(view.homology, ahead + better.homology, 0) + LIMITS.compared_bases
    ours, theirs = (
        (genome.kept(junction.first, lead) + genome.across(junction, past))[: past + max(-ahead, 0)][
            -LIMITS.compared_bases :
        ]
        for junction, lead in ((view, max(-ahead, 0)), (better, max(ahead, 0)))
    )
    return ours in theirs or theirs in ours or sum(map(int.__eq__, ours, theirs)) >= 0.8 * LIMITS.compared_bases
