"""Every filter: its name, its text in the VCF's header, and its test. A new filter is a row of `FILTERS`."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from gpukit.sv.depth.segmentation import least_change
from gpukit.sv.events.depth_checks import disagrees
from gpukit.sv.evidence.library import Library
from gpukit.sv.filters.arrays import arrays_around, in_satellite
from gpukit.sv.filters.artefacts import closes_gap, is_inconsistent, is_paralogue, is_slippage, is_stuck
from gpukit.sv.genotyping.likelihoods import Counts, shows_in_pairs
from gpukit.sv.genotyping.sample_call import Sample, SampleCall
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.thresholds import LIMITS


class Case(NamedTuple):
    """All that a filter may look at."""

    event: Event
    own: SampleCall
    sample: Sample
    genome: Genome
    superseded: bool = False
    in_control: SampleCall | None = None

    @property
    def counts(self) -> Counts:
        return self.own.counts

    @property
    def library(self) -> Library:
        return self.sample.evidence.library


class Scope(Enum):
    """The calls that a filter is tried on."""

    JUNCTION = auto()  # those with a junction
    PASSING = auto()  # those of them that pass so far
    DEPTH = auto()  # those from depth alone
    CONTROL = auto()  # all, if the sample has a control


class Filter(NamedTuple):
    name: str
    text: str
    scope: Scope
    fails: Callable[[Case], bool]


def failed_filters(case: Case, scope: Scope) -> Iterator[str]:
    return (row.name for row in FILTERS if row.scope is scope and row.fails(case))


def _has_low_support(case: Case) -> bool:
    event, counts, least = case.event, case.counts, case.sample.settings.min_support
    supports = [case.sample.supports[side.key] for side in event.sides]
    # Stray clips and chimeras agree more easily where no read shows both ends of a junction.
    shown = counts.split + (counts.split > 0 and counts.pairs >= 2)
    placed = shown >= min(2, least) and any(own.second and not own.uncertainty for own in event.junctions)
    fragments = counts.fragments
    if fragments <= LIMITS.amplicon_fragments:
        fragments -= sum(support.duplicates for support in supports)
    # An accurate long read shows a junction with hundreds of bases on either side, which no artefact does twice alike.
    spelled = case.library.is_long and case.library.edit_rate < LIMITS.noisy_reads
    weak = fragments + (case.own.depth_agrees or spelled or _is_short_and_clean(case)) < least * (1 if placed else 2)
    if not event.junctions[0].inferred:
        return weak
    # The sizes of the fragments over a long deletion are not kept, but then they are all discordant.
    by_pairs = shows_in_pairs(event.sides[0], case.library) and case.own.depth_agrees and not weak
    return not (by_pairs or supports[0].by_length.variant)


def _is_short_and_clean(case: Case) -> bool:
    """Chimeras lead anywhere, so reads that join unique sequence to its own neighbourhood are no accident."""
    junction, counts = case.event.junctions[0], case.counts
    return (
        len(case.event.sides) == 1
        and junction.closed
        and abs(junction.gap or 0) + len(junction.inserted) in range(1, case.library.longest)
        and bool(junction.flanks)
        and not any(flank.copies or flank.leaves_again or flank.differences > 1 for flank in junction.flanks)
        and case.sample.noise.chance_of(junction) <= LIMITS.least_noise
        and counts.split >= 2
        and counts.fraction >= LIMITS.clean_share
    )


def _has_low_fraction(case: Case) -> bool:
    return case.counts.fraction < case.sample.settings.min_allele_fraction and case.counts.reference > 0


def _is_noise(case: Case) -> bool:
    chance = max(map(case.sample.noise.chance_of, case.event.junctions))
    return chance > LIMITS.chance_junction and case.own.quality < LIMITS.noise_quality


def _has_strand_bias(case: Case) -> bool:
    """A sequencer's errors follow the cycle at which they start. A junction is read from both sides."""
    supports = [case.sample.supports[side.key] for side in case.event.sides]
    outward, split = sum(support.outward for support in supports), case.counts.split
    unknown = not any(junction.closed for junction in case.event.junctions)
    return any(is_stuck(side, case.counts, case.sample.supports, case.genome) for side in case.event.sides) or (
        unknown
        and split >= LIMITS.strand_reads
        and outward >= LIMITS.strand_share * split
        and case.counts.pairs < split / 2
    )


def _ends_in_repeat(event: Event) -> bool:
    return not event.inserts and any(junction.repeat and not junction.resolved for junction in event.junctions)


def _is_unspanned(case: Case) -> bool:
    """Fragments that lie within an array are placed on any of its units, so their sizes do not say how it changed."""
    by_sizes_alone = case.event.junctions[0].inferred and not case.own.depth_agrees
    return by_sizes_alone and len(arrays_around([case.event], case.genome)[0]) > case.library.fragment


def _is_one_sided(case: Case) -> bool:
    event = case.event
    return (
        event.kind == Kind.BND and len(event.sides) == 1 and (_ends_in_repeat(event) or not event.junctions[0].second)
    )


def _is_inconsistent(case: Case) -> bool:
    return not case.own.depth_agrees and is_inconsistent(case.event, case.counts, case.sample.supports, case.library)


def _keeps_depth(case: Case) -> bool:
    # If no fragment follows the reference across a short deletion, the reads within it are those of another copy.
    shortest = 2 * (case.library.read_length if case.counts.reference else case.library.reach)
    # Pairs that were misplaced in a tandem array also seem too long, but then depth does not fall at all.
    if case.event.junctions[0].inferred and not case.counts.split and case.own.ratio and case.own.ratio.value >= 1:
        shortest = 0
    model = case.sample.copy_number.model
    measured = case.event.kind == Kind.DEL and case.own.ratio is not None
    return measured and disagrees(case.event, case.counts, model, shortest, LIMITS.conflict_sigmas)


def _is_satellite(case: Case) -> bool:
    """A sample has other units than the reference, and short reads of them fit its arrays piece by piece."""
    if case.library.is_long or case.own.depth_agrees or case.counts.fraction > LIMITS.sole_share:
        return False
    return any(in_satellite(place, case.genome) for place in case.event.breaks)


def _has_weak_depth(case: Case) -> bool:
    ratio = case.own.ratio
    if case.event.implied:
        return False
    if ratio is None:
        return True
    fewest = LIMITS.empty_bases if ratio.value < 0.1 else LIMITS.depth_only_bases
    # A wave of depth does not end at a junction.
    sigmas = LIMITS.segment_sigmas if case.event.part_of else LIMITS.depth_only_sigmas
    return ratio.bases < fewest or ratio.sigmas_from(1) < sigmas


def _is_in_control(case: Case) -> bool:
    event, ours, theirs = case.event, case.own, case.in_control
    assert theirs is not None
    if event.shown_by.sides:
        fragments, fraction = theirs.counts.fragments, theirs.fraction or 0.0
        enough = fragments >= 2 or (fragments == 1 and fraction >= LIMITS.control_share)
        return enough and (not theirs.counts.reference or fraction >= LIMITS.control_share * (ours.fraction or 0.0))
    if ours.ratio is None or theirs.ratio is None:
        return False
    least = least_change(ours.genotype.ploidy, case.sample.settings.min_allele_fraction, ours.ratio.bases)
    return (ours.ratio.value - theirs.ratio.value) * event.depth_sign < least * max(theirs.ratio.value / 1.5, 1)


FILTERS = (
    Filter(
        "Unconfirmed",
        "Smith-Waterman found no junction in the assembled reads",
        Scope.JUNCTION,
        lambda case: not all(junction.confirmed for junction in case.event.junctions),
    ),
    Filter(
        "LowSupport",
        "Fewer fragments than min_support hold the variant allele; twice that unless a read shows both ends",
        Scope.JUNCTION,
        _has_low_support,
    ),
    Filter("LowFraction", "The allele fraction is below min_allele_fraction", Scope.JUNCTION, _has_low_fraction),
    Filter(
        "Noise", "The library's own artefacts, such as fold-backs, could give as many reads", Scope.JUNCTION, _is_noise
    ),
    Filter(
        "StrandBias",
        "Reads only run out of the reference here, never back in, as after a sequencing error",
        Scope.JUNCTION,
        _has_strand_bias,
    ),
    Filter(
        "OneSided",
        "Reads leave the reference for unknown or repeated sequence, and nothing shows a way back",
        Scope.JUNCTION,
        _is_one_sided,
    ),
    Filter(
        "Repeat",
        "One end lies in a repeat, and nothing tells its copies apart",
        Scope.JUNCTION,
        lambda case: (_ends_in_repeat(case.event) and not _is_one_sided(case)) or _is_unspanned(case),
    ),
    Filter(
        "Paralogue",
        "The reads differ from the reference beside the break, as do those of a copy that it lacks",
        Scope.JUNCTION,
        lambda case: is_paralogue(
            case.event, case.counts, case.library, case.own.depth_agrees and case.event.kind == Kind.DEL
        ),
    ),
    Filter(
        "Homopolymer",
        "Reads turn to unknown sequence beside a run of 12 or more equal bases, and no pairs bear that out",
        Scope.JUNCTION,
        lambda case: is_slippage(case.event, case.counts, case.genome),
    ),
    Filter(
        "ReferenceGap",
        "The junction only bridges a run of N, or joins the ends of two contigs",
        Scope.JUNCTION,
        lambda case: closes_gap(case.event, case.genome),
    ),
    Filter(
        "Inconsistent",
        "Of split reads, pairs and depth, one is absent that should come with the others",
        Scope.JUNCTION,
        _is_inconsistent,
    ),
    Filter(
        "DepthConflict",
        "Depth does not fall within the deletion as its reads would have it",
        Scope.JUNCTION,
        _keeps_depth,
    ),
    Filter(
        "Satellite",
        "A break lies in a satellite, where reads of other units fit too, and depth does not bear it out",
        Scope.JUNCTION,
        _is_satellite,
    ),
    Filter("Superseded", "A better call explains the same reads", Scope.PASSING, lambda case: case.superseded),
    Filter(
        "WeakDepth",
        "Only depth shows the event, and too few bases or too uneven a depth to be sure",
        Scope.DEPTH,
        _has_weak_depth,
    ),
    Filter("InControl", "The sample's control has the event too", Scope.CONTROL, _is_in_control),
)
