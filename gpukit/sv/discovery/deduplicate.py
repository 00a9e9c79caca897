"""One junction for each break: several assemblies, from either end, may have found the same."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpukit.device.clock import timed
from gpukit.device.jit import jit
from gpukit.formats.files.byte_loads import load_int64
from gpukit.genome.bases import Bases, reverse_complement
from gpukit.genome.ragged import Int64s
from gpukit.sv.discovery.replacements import is_replacement
from gpukit.sv.model.homopolymers import follows_run
from gpukit.sv.model.junction import LEFT, RIGHT, Genome, Junction
from gpukit.sv.model.nearby import Nearby
from gpukit.sv.model.thresholds import LIMITS

_KMER = 20


@timed("removing repeated junctions")
def deduplicate(found: Iterable[Junction], genome: Genome, min_size: int) -> list[Junction]:
    """Normalised, without repetitions and small indels, in an order that does not depend on that of `found`."""
    junctions = [
        junction
        for own in found
        for junction in _cut_at_origin(own if own.uncertainty else genome.normalise(own), genome, min_size)
        if not _is_small(junction, genome, min_size) and not _is_origin(junction, genome)
    ]
    kept: list[Junction] = []
    taken: Nearby[Junction] = Nearby()
    for junction in _best_first(junctions):
        views = junction.views()
        distance = junction.homology + 2 * junction.uncertainty + 200
        if not any(_repeats(view, other) for view in views for _, other in taken.around(view.first, distance)):
            kept.append(junction)
            for view in views:
                taken.add(view.first, view)
    kept = _in_order(kept)
    offsets, sides = np.array([(genome.offset(j.first), j.first.side) for j in kept], np.int64).reshape(-1, 2).T
    after_run = np.zeros(len(kept), np.bool_)
    for side in (LEFT, RIGHT):
        after_run[sides == side] = follows_run(genome.reference.bases, offsets[sides == side], side)
    return [
        junction.changed(folds_back=_folds_back(junction, genome), follows_run=follows)
        for junction, follows in zip(kept, after_run.tolist(), strict=True)
    ]


def distinct(samples: Iterable[list[Junction]]) -> list[Junction]:
    """What must be genotyped for the junctions of all samples."""
    by_key = {junction.key: junction for junctions in samples for junction in junctions}
    return _in_order(list(by_key.values()))


def _in_order(junctions: list[Junction]) -> list[Junction]:
    return _sorted(junctions, lambda junction: junction.first, lambda junction: junction.key)


def _best_first(junctions: list[Junction]) -> list[Junction]:
    """Equals go by their text, which starts with the numbers of `first`."""
    return _sorted(
        junctions,
        lambda j: (not j.confirmed, j.uncertainty > 0, j.inferred, j.second is None, -j.reads, *map(str, j.first[:2])),
        repr,
    )


def _sorted(
    junctions: list[Junction], key: Callable[[Junction], tuple[Any, ...]], tie: Callable[[Junction], str]
) -> list[Junction]:
    """By `key`, and then by `tie`, which is costly and seldom needed."""
    groups = defaultdict(list)
    for junction in junctions:
        groups[key(junction)].append(junction)
    ordered = (groups[own] for own in sorted(groups))
    return [junction for group in ordered for junction in (sorted(group, key=tie) if group[1:] else group)]


def _is_small(junction: Junction, genome: Genome, min_size: int) -> bool:
    """A small indel, or a diverged stretch. An inferred junction stays, to compete with the others of its repeat."""
    if junction.gap is None or junction.uncertainty or junction.inferred:
        return False
    gained = len(junction.inserted) - junction.gap
    if junction.gap < min_size or gained not in range(1 - min_size // 2, min_size):
        return max(gained, junction.gap) < min_size
    return not is_replacement(genome.lost(junction.first, junction.gap), junction.inserted)


def _folds_back(junction: Junction, genome: Genome) -> bool:
    if len(junction.inserted) < _KMER:
        return False
    around = genome.kept(junction.first, LIMITS.locus_length) + genome.lost(junction.first, LIMITS.locus_length)
    other = reverse_complement(junction.inserted[: LIMITS.locus_length])
    starts = np.arange(0, len(other) - _KMER + 1, _KMER // 2)
    return 2 * _count_shared(np.frombuffer(other, np.uint8), starts, np.frombuffer(around, np.uint8)) >= len(starts)


@jit
def _count_shared(bases: Bases, starts: Int64s, around: Bases) -> int:
    """How many of the k-mers at `starts` are found in `around`."""
    shared, heads = 0, np.empty(max(len(around) - _KMER + 1, 0), np.int64)
    for at in range(len(heads)):
        heads[at] = load_int64(around, at)
    for start in starts:
        head, alike = load_int64(bases, start), 0
        for at in range(len(heads)):  # this runs on vectors, and mostly finds none
            alike += heads[at] == head
        for at in range(len(heads) if alike else 0):
            same = 0
            while heads[at] == head and same < _KMER and around[at + same] == bases[start + same]:
                same += 1
            if same == _KMER:
                shared += 1
                break
    return shared


def _cut_at_origin(junction: Junction, genome: Genome, min_size: int) -> list[Junction]:
    """An insertion at a circle's origin is two open junctions, since one would read as a copy of the whole circle."""
    if len(junction.inserted) < min_size or not junction.closed or junction.gap is None:
        return [junction]
    if not all(genome.at_origin(view.first) for view in junction.views()):
        return [junction]
    return [
        view.changed(second=None, inserted=genome.across(view, _KMER), flanks=view.flanks[:1], source=[], assembly=b"")
        for view in junction.views()
    ]


def _is_origin(junction: Junction, genome: Genome) -> bool:
    """Whether it only closes a circle, declared or not."""
    if genome.at_origin(junction.first) and not junction.uncertainty:
        onward = genome.across(junction, _KMER)[: LIMITS.shortest_anchor]
        if genome.lost(junction.first, len(onward)) == onward:
            return True
    if junction.second is None or junction.gap is None or junction.gap >= 0:
        return False
    return (
        max(genome.room(junction.first), genome.room(junction.second)) <= junction.uncertainty + junction.homology + 20
    )


def _repeats(junction: Junction, better: Junction) -> bool:
    slack = LIMITS.same_junction + (junction.uncertainty + 50 if junction.uncertainty else 0)
    ahead = (junction.first.position - better.first.position) * better.first.side
    if not -junction.homology - slack <= ahead <= better.homology + slack:
        return False
    if junction.second is None:
        return 2 * better.reads >= junction.reads or better.second is None
    if junction.repeat or better.repeat:
        # An assembly through the whole of an inserted repeat says more than one that ends in it.
        return junction.repeat or junction.gap is None or len(junction.inserted) <= abs(junction.gap)
    if better.second is None or better.second[::2] != junction.second[::2]:
        return False
    # Along the homology, what one end gains the other loses.
    surplus = ahead + (junction.second.position - better.second.position) * better.second.side
    return abs(surplus + len(junction.inserted) - len(better.inserted)) <= 2 * slack
