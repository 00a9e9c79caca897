"""Calls that tell the same reads' story a second time, and less well."""

from collections.abc import Iterable, Iterator

from gpukit.sv._event import Event
from gpukit.sv._gather import Nearby
from gpukit.sv._junction import Genome, Junction

_COMPARED = 40
_SAME = 20


def superseded(ranked: Iterable[Event], genome: Genome, reach: int) -> Iterator[bool]:
    """For each event, the best first, whether better ones explain all its junctions."""
    taken: Nearby[Junction] = Nearby()
    for event in ranked:
        views = [side.junction.views() for side in event.sides]
        beaten = all(
            any(_explains(better, view, genome, reach) for view in own for better in _near(taken, view, reach))
            for own in views
        )
        yield beaten
        for view in () if beaten else (view for own in views for view in own):
            taken.add(view.first, view)


def _near(taken: Nearby[Junction], view: Junction, reach: int) -> Iterator[Junction]:
    return (better for _, better in taken.around(view.first, reach + view.homology))


def _explains(better: Junction, view: Junction, genome: Genome, reach: int) -> bool:
    ahead = (better.first.position - view.first.position) * view.first.side
    if view.inferred or better.inferred:
        return view.inferred or bool(view.uncertainty) or not view.closed
    if view.uncertainty:  # its pairs jump the better junction and something after it
        return -_SAME - better.homology - better.uncertainty <= ahead <= reach
    if better.uncertainty or not -better.homology - _SAME <= ahead <= view.homology + _SAME:
        return False
    # Both are read from the earlier of the two breaks to past the later.
    past = max(view.homology, ahead + better.homology, 0) + _COMPARED
    ours, theirs = (
        (genome.kept(junction.first, lead) + genome.across(junction, past))[: past + max(-ahead, 0)][-_COMPARED:]
        for junction, lead in ((view, max(-ahead, 0)), (better, max(ahead, 0)))
    )
    return ours in theirs or theirs in ours or sum(map(int.__eq__, ours, theirs)) >= 0.8 * _COMPARED
