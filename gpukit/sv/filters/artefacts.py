"""Junctions that are in the reads, but not in the sample at the place where those were mapped."""

import re

from gpukit.sv.evidence.library import Library
from gpukit.sv.genotyping.likelihoods import Counts, shows_in_pairs
from gpukit.sv.genotyping.realign import Support
from gpukit.sv.model.event import Event, Kind, OrientedJunction
from gpukit.sv.model.junction import Flank, Genome
from gpukit.sv.model.thresholds import LIMITS

_HOMOPOLYMER = re.compile(rb"([ACGT])\1{%d}" % (LIMITS.homopolymer - 1))
_GAP = b"N" * 10


def is_paralogue(event: Event, counts: Counts, library: Library, depth_falls: bool = False) -> bool:
    """A copy that the reference lacks gives reads that fit it for a while and then leave, beside reads that stay."""
    junctions = [side.junction for side in event.sides if side.junction.flanks]
    at_site = event.flanked
    if at_site and depth_falls:
        return False  # a further copy would add reads between the two edges
    # What is inserted may well be a repeat, so only the flanks at its site count.
    sited = at_site or (event.inserts and not event.junctions[0].closed)
    flanks = [flank for junction in junctions for flank in junction.flanks[: 1 if sited else 2]]
    limit = LIMITS.paralogue_divergence + 2 * library.edit_rate
    # Two junctions that hold only a short piece of the reference between foreign sequence, or a mosaic of repeats.
    repeated = any(flank.copies for flank in flanks)
    # Two junctions agree on a site, so far from them an assembly has only strayed into a repeat.
    near = max(2 * library.read_length, event.duplicated + LIMITS.same_break)
    soon = any(flank.leaves_again and flank.length < near for flank in flanks)
    if [flank.leaves_again for flank in flanks] == [True, True] and (soon if at_site else repeated):
        return True
    if (
        at_site
        and len(flanks) == 2
        and all(abs(flank.length - event.duplicated) <= LIMITS.flank_excess for flank in flanks)
    ):
        return True  # such a piece again, where too few reads were assembled to see them leave it
    if event.duplicated > LIMITS.longest_target_site and at_site and all(flank.copies for flank in flanks):
        return True  # the two ends of a repeat, of which the sample has a copy elsewhere
    # In a satellite or a family of elements, a few reads that leave it, or half an insertion, may be any copy's.
    copies = [len(flank.copies) for flank in flanks]
    in_family = all(copies) and sum(copies) >= LIMITS.family_copies and not (depth_falls or at_site)
    if in_family and (sited or counts.fraction < LIMITS.minor_share):
        return True
    if counts.keeps_reference and len(event.sides) == 1 and (counts.fraction > 0.6 or event.kind == Kind.INS):
        mosaic = all(flank.copies for flank in flanks) and any(flank.leaves_again for flank in flanks)
        return mosaic or any(_differs(flank, 3 * limit) for flank in flanks)
    leaves = any(junction.flanks[0].leaves_again for junction in junctions if at_site or not junction.closed)
    if leaves and len(event.sides) == 1:
        return True
    if 4 * counts.reference <= counts.variant and not counts.keeps_reference:
        return False
    short = min(LIMITS.short_flank, library.read_length // 2)
    unplaced = [bool(flank.copies) and flank.length < short for flank in flanks]
    # The two flanks of an insertion meet, so either can place it.
    repeats = not event.changes_depth and any(unplaced) and (all(unplaced) or not event.inserts)
    mosaic = repeated and any(flank.leaves_again and flank.length < library.read_length for flank in flanks)
    # A further copy would add reads. Where they are missing instead, a flank in a repeat was only assembled badly.
    leaves &= soon or not at_site
    return leaves or repeats or mosaic or (not depth_falls and any(_differs(flank, limit) for flank in flanks))


def is_inconsistent(event: Event, counts: Counts, supports: dict[str, Support], library: Library) -> bool:
    """Where the reference allele is seen too, a junction should show in both kinds of evidence."""
    if event.kind == Kind.BND and event.sides[0].junction.inferred:
        return True  # depth contradicts the deletion, and nothing else was seen
    if len(event.sides) > 1 or counts.fraction > LIMITS.sole_share or not library.paired:
        return False
    side, support = event.sides[0], supports[event.sides[0].key]
    within_reads = min(2 * library.read_length / library.fragment, 0.9)
    if side.junction.uncertainty:
        return support.pairs * within_reads / (1 - within_reads) >= 2 * LIMITS.expected_reads
    # Beside a repeat, half of the pairs may have no sure read. A breakend has no depth to fall back on.
    expected = support.split * (1 - library.read_length / library.fragment) / (1 if event.kind == Kind.BND else 2)
    return shows_in_pairs(side, library) and not support.discordant and expected >= LIMITS.expected_reads / 2


def is_slippage(event: Event, counts: Counts, genome: Genome) -> bool:
    """A sequencer loses its phase in a long run of one base, and reads noise from there on."""
    if counts.pairs >= LIMITS.expected_reads / 2 or event.source or any(side.junction.closed for side in event.sides):
        return False
    return all(
        _HOMOPOLYMER.search(genome.kept(side.first.moved(LIMITS.beside_break), 3 * LIMITS.beside_break))
        for side in event.sides
    )


def is_stuck(side: OrientedJunction, counts: Counts, supports: dict[str, Support], genome: Genome) -> bool:
    """Whether most of an event's reads run one way, into unknown bases or into a run of G or C like one elsewhere."""
    support = supports[side.key]
    if support.split < max(LIMITS.strand_reads, counts.fragments / 2) or support.pairs >= support.split / 2:
        return False
    outward = support.split - support.outward if side.end else support.outward
    for view, reads in zip(side.junction.views(), (outward, support.split - outward), strict=False):
        onward = genome.across(view, LIMITS.shortest_anchor)[: LIMITS.shortest_anchor]
        if reads >= LIMITS.strand_share * support.split:
            return not view.second or max(map(onward.count, b"GC")) >= LIMITS.stuck_share * len(onward)
    return False


def closes_gap(event: Event, genome: Genome) -> bool:
    """Whether it only enters or bridges what the reference left open: a run of N, or two ends of contigs."""
    reach = LIMITS.beside_break + max(side.slack for side in event.sides)
    beyond = [genome.lost(place, reach + len(_GAP)) for place in event.breaks]
    if event.kind == Kind.BND and len(beyond) > 1 and any(_GAP in bases for bases in beyond):
        return True  # the gap hides a copy of the other place, as a masked Y hides the start of X
    return len(beyond) > 1 and all(len(bases) < reach + len(_GAP) or _GAP in bases for bases in beyond)


def _differs(flank: Flank, limit: float) -> bool:
    return flank.differences >= max(limit * flank.length, 3)
