"""Counting the fragments of each allele, by Smith-Waterman of their reads against both."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.align._inputs.sequences import Sequences
from gpukit.align._pairwise.pairs import score_indexed
from gpukit.genome.ragged import Int64s, unique_columns
from gpukit.sv.discovery.direct_repeats import LengthVote
from gpukit.sv.discovery.refine import SCORING
from gpukit.sv.genotyping.alleles import (
    FIRST_END,
    INSERTED,
    PAST_FIRST,
    SECOND_END,
    TARGETS,
    VARIANT,
    Alleles,
    Realignments,
)
from gpukit.sv.model.thresholds import LIMITS

Marks = NDArray[np.bool_]


class Support(NamedTuple):
    """Numbers of fragments."""

    split: int  # with a read that crosses the junction
    pairs: int  # others with a read on either side of it
    discordant: int  # all with a read on either side of it, split or not
    reference_reads: list[int]  # for either end: with a read that follows the reference across it,
    spanning: list[int]  # and concordant ones that cover it
    by_length: LengthVote
    opposite: int  # see `Alleles`
    duplicates: int  # of the split fragments and pairs, those that lie exactly where another does
    names: list[int]  # of the split fragments that were realigned
    outward: int = 0  # split fragments whose read was sequenced from the first end towards the junction
    whole: list[int] | None = None  # long reads that span a whole duplication: with it, and without
    single_copy: int | None = None  # short reads that span a whole duplicated interval, and hold it once

    @property
    def fragments(self) -> int:
        return max(self.split + self.pairs, self.by_length.variant)


@dataclass(frozen=True)
class Supports:
    VERSION: ClassVar[int] = 6

    by_key: dict[str, Support]


def count_support(alleles: Alleles, device: str, threads: int | None) -> Supports:
    crossing, mates, count = alleles.crossing, alleles.mates, len(alleles.keys)
    reads, targets = Sequences.from_ascii(*alleles.reads), Sequences.from_ascii(*alleles.targets.both_strands())

    def score(
        realignments: Realignments, target: Int64s | int, forward: Marks | bool, wanted: Marks | bool = True
    ) -> NDArray[Any]:
        index = TARGETS * realignments.junction + target
        index = np.where(forward, index, len(targets) - 1 - index)
        scores, rows = np.zeros(len(index), np.int32), np.flatnonzero(wanted & (targets.lengths[index] > 0))
        scores[rows] = score_indexed(
            reads, targets, realignments.read[rows], index[rows], SCORING, "local", device, threads=threads
        )
        return scores

    def fragments(realignments: Realignments, rows: Marks) -> Int64s:
        return np.stack([realignments.junction[rows], realignments.name[rows], realignments.place[rows]])

    def tally(*found: Int64s) -> list[int]:
        junctions = unique_columns(np.concatenate(found, axis=1)[:2])[0]
        counts: list[int] = np.rint(np.bincount(junctions, minlength=count) / alleles.share).astype(int).tolist()
        return counts

    def reaches(target: int, least: NDArray[Any], wanted: Marks) -> Marks:
        """The other strand is tried only where the likelier one falls short."""
        found = wanted & (score(crossing, target, along, wanted) >= least)
        return found | (wanted & (score(crossing, target, ~along, wanted & ~found) >= least))

    forward, backward = (score(crossing, VARIANT, way) for way in (True, False))
    variant, along = np.maximum(forward, backward), forward >= backward
    floor = np.maximum(np.maximum(crossing.mapped_score + 1, LIMITS.read_score), reads.lengths[crossing.read] // 3)
    crosses = variant >= floor
    for target in (FIRST_END, SECOND_END, INSERTED):
        crosses &= ~reaches(target, variant - LIMITS.allele_margin + 1, crosses)
    split = fragments(crossing, crosses)
    outward = tally(fragments(crossing, crosses & (along != crossing.reverse)))
    # A mate faces its anchor, so as sequenced it reads against the allele.
    floor = np.maximum(
        np.maximum(mates.mapped_score - LIMITS.mate_slack, LIMITS.read_score), reads.lengths[mates.read] // 3
    )
    paired = fragments(mates, score(mates, PAST_FIRST + mates.end, mates.reverse) >= floor)
    # A tandem duplication keeps the reference's sequence at both ends, so there a read need not prefer it.
    better, mapped, tandem = variant + LIMITS.allele_margin, crossing.end >= 0, alleles.tandem[crossing.junction]
    first = reaches(FIRST_END, better, ~crosses & np.where(tandem, mapped, crossing.end == 0))
    second = reaches(SECOND_END, better, ~crosses & np.where(tandem, first, crossing.end == 1))
    single_copy = tally(fragments(crossing, first & second))
    reference = [
        tally(fragments(crossing, (crossing.end == end) & (prefers | tandem)))
        for end, prefers in enumerate((first, second))
    ]
    supports, discordant = {}, tally(paired)
    duplicates = tally(_repeated(np.concatenate([split, paired], axis=1)))
    owners, names = unique_columns(split[:2])
    firsts = owners.searchsorted(np.arange(count + 1))
    for index, (key, crossed, total) in enumerate(zip(alleles.keys, tally(split), tally(split, paired), strict=True)):
        supports[key] = Support(
            split=crossed,
            pairs=total - crossed,
            discordant=discordant[index],
            reference_reads=[reference[0][index], reference[1][index]],
            spanning=alleles.spanning[index].tolist(),
            by_length=alleles.by_length[index],
            opposite=int(alleles.opposite[index]),
            duplicates=duplicates[index],
            names=names[firsts[index] : firsts[index + 1]].tolist(),
            outward=outward[index],
            single_copy=single_copy[index] if alleles.tandem[index] else None,
        )
    return Supports(supports)


def _repeated(fragments: Int64s) -> Int64s:
    """Of columns of a junction, a name and a place, those whose junction has another name at that place before."""
    junctions, names, places = fragments = fragments[:, np.lexsort(fragments[[1, 2, 0]])]
    again = (junctions[1:] == junctions[:-1]) & (places[1:] == places[:-1]) & (names[1:] != names[:-1])
    repeated: Int64s = fragments[:, 1:][:, again]
    return repeated
