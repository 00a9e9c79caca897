"""A sample's summary: its quality, copy number and events, as the report shows them."""

import math
from dataclasses import dataclass

import numpy as np

from gpukit.genome.bases import reverse_complement
from gpukit.reads.mapping.habits import Habit
from gpukit.sv.depth.totals import usable_totals
from gpukit.sv.discovery.unmapped_reads import is_end_to_end
from gpukit.sv.evidence.bins import BIN, Bins
from gpukit.sv.genotyping.sample_call import Call, Sample
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import LEFT, Breakend, Genome, Junction
from gpukit.sv.model.thresholds import LIMITS
from gpukit.sv.output.summary import (
    ALLELE_FLANK,
    Breakpoint,
    Contig,
    DepthPlot,
    EventSummary,
    Flagged,
    JunctionAlignment,
    Profile,
    Quality,
    Segment,
    Summary,
)

_PROFILE_BINS = 20_000
_PLOT_BINS = 120
_PLOT_FLANK = 1500
_ALIGNMENT_FLANK = 30
_SHOWN_BASES = 60
_STATES = {1: "gain", -1: "loss", 0: "normal"}
_NOUNS = {Kind.DEL: "deletion", Kind.DUP: "tandem duplication", Kind.INV: "inversion", Kind.INS: "insertion"}


def warnings_about(sample: Sample) -> list[str]:
    """Why calls may be missing."""
    evidence, copy_number = sample.evidence, sample.copy_number
    depth = copy_number.model.bias.depth
    if not evidence.reads:
        return ["There are no reads, so no variant can be called."]
    if not evidence.mapped:
        return [f"None of the {evidence.reads:,} reads is mapped, so no variant can be called. Check the reference."]
    if not copy_number.informative:
        return [f"There are too few reads to call variants: {evidence.mapped:,} mapped, for a depth of {depth:.2g}."]
    warnings = [habit.value for habit in evidence.library.habits if habit != Habit.NO_PROPER_PAIRS]
    warnings += sample.noise.warnings(evidence.library.is_long) + copy_number.warnings
    if depth < LIMITS.low_depth:
        warnings.append(
            f"There are too few reads to find every variant: depth is {depth:.1f}, and 8 or more is needed."
        )
    if copy_number.model.lengths.sum() > LIMITS.small_genome and is_end_to_end(evidence):
        warnings.append("No read is clipped, so many junctions are missed. Map with bwa mem or bowtie2 --local.")
    if copy_number.model.is_flat:
        warnings.append("Depth is flat: it is the same in every window, so it shows no gain or loss.")
    if copy_number.targeted:
        warnings.append(
            f"The reads cover only parts of the genome, at a depth of {depth:.0f}, as in targeted sequencing. "
            "So copy number is not measured, and only events with a junction are called."
        )
    return warnings


@dataclass(frozen=True)
class Summariser:
    genome: Genome
    sample: Sample
    control: Sample | None

    def summary(self, events: list[EventSummary]) -> Summary:
        settings, reference, copy_number = self.sample.settings, self.genome.reference, self.sample.copy_number
        model, names = copy_number.model, reference.names
        normal = (model.levels * settings.ploidy).tolist()
        depths = np.add.reduceat(model.observed, model.bins.first[:-1], dtype=np.float64) / reference.lengths
        contigs = [
            Contig(name, length, index in self.genome.circular, int(model.ploidies[index]), depth, copies)
            for index, (name, length, depth, copies) in enumerate(
                zip(names, reference.lengths.tolist(), depths.tolist(), copy_number.of_contigs, strict=True)
            )
        ]
        flagged = [
            Flagged(names[contig], start, end, kind, (ratio.value if ratio else 1) * normal[contig])
            for contig, start, end, kind in copy_number.flagged
            for ratio in [model.ratio(contig, start, end)]
        ]
        segments = [
            Segment(names[part.contig], part.start, part.end, part.ratio * normal[part.contig], _STATES[part.change])
            for part in copy_number.segments
        ]
        sample, roles = self.sample, self.genome.roles
        described = self._quality(), contigs, flagged, self._profile(), segments, events
        sex_contigs = [*sorted(roles.x), *sorted(roles.y)]
        return Summary(sample.name, sample.control, settings, *described, sex=model.sex, sex_contigs=sex_contigs)

    def event(self, name: str, call: Call, genes: list[str]) -> EventSummary:
        event, own, names = call.event, call.own, self.genome.reference.names
        exact = [side.junction for side in event.sides if not side.junction.uncertainty]
        far = event.source[:2] if event.source else None
        plots = [self._plot(event.contig, event.start, event.end)]
        if event.kind == Kind.BND and (second := event.sides[0].junction.second):
            far = second[:2]
            plots.append(self._plot(second.contig, second.position, second.position))
        return EventSummary(
            name=name,
            kind=event.kind.value,
            contig=names[event.contig],
            start=event.start,
            end=event.end,
            far_contig=names[far[0]] if far else None,
            far_position=far[1] if far else None,
            breakends=[end.base for end in event.breaks[:2]] if event.kind == Kind.BND else [],
            length=event.length,
            description=self._description(event),
            filters=call.filters,
            quality=own.quality,
            genotype=str(own.genotype),
            allele_fraction=own.fraction,
            split_reads=own.counts.split,
            pairs=own.counts.pairs,
            reference_fragments=own.counts.reference,
            copy_number=own.copy_number,
            precise=event.precise,
            homology=event.homology.decode(),
            inserted=event.inserted.decode(),
            genes=genes,
            depth_plots=plots,
            alignments=[self._alignment(junction) for junction in exact],
            breakpoints=self._breakpoints(event, exact),
        )

    def _quality(self) -> Quality:
        evidence, bias = self.sample.evidence, self.sample.copy_number.model.bias
        library = evidence.library
        return Quality(
            reads=evidence.reads,
            mapped_share=evidence.mapped / max(evidence.reads, 1),
            duplicate_share=evidence.duplicates / max(evidence.reads, 1),
            read_length=library.read_length,
            depth=bias.depth,
            paired=library.paired,
            insert_median=library.fragment,
            insert_deviation=library.deviation,
            insert_counts=evidence.fragment_counts[: library.longest + library.paired],
            gc_percent=bias.gc_percent,
            gc_depth=bias.gc_depth,
            origin_ratio=bias.origin_ratio,
            warnings=warnings_about(self.sample),
        )

    def _profile(self) -> Profile:
        model = self.sample.copy_number.model
        bins = Bins(model.lengths, BIN * max(math.ceil(model.bins.count / _PROFILE_BINS), 4))
        observed, expected, _ = usable_totals(model.observed, model.expected, model.usable, model.bins.edges_of(bins))
        known = expected > 0
        contigs, starts = (column[known] for column in bins.places())
        copies = observed[known] / expected[known] * model.levels[contigs] * self.sample.settings.ploidy
        return Profile(bins.size, contigs, starts, copies)

    def _plot(self, contig: int, start: int, end: int) -> DepthPlot:
        length, flank = self.genome.length(contig), max((end - start) // 2, _PLOT_FLANK)
        first, last = max(start - flank, 0) // BIN, -(-min(end + flank, length) // BIN)
        cuts = np.arange(0, last - first, step := math.ceil((last - first) / _PLOT_BINS))
        widths = np.diff(BIN * (first + cuts), append=min(BIN * last, length))
        depths: list[list[float]] = [[], []]
        for index, sample in enumerate(filter(None, (self.sample, self.control))):
            track = sample.evidence.depth[sample.copy_number.model.bins.of_contig(contig)][first:last]
            depths[index] = (np.add.reduceat(track, cuts, dtype=np.float64) / widths).round(1).tolist()
        return DepthPlot(self.genome.reference.names[contig], first * BIN, step * BIN, *depths)

    def _description(self, event: Event) -> str:
        if event.kind == Kind.BND:
            junction = event.sides[0].junction
            far = self._label(junction.second, leaving=True) if junction.second else "sequence that the reference lacks"
            return f"{event.meaning}: {self._label(junction.first)} joined to {far}"
        if not event.sides:
            what = "the whole contig" if event.length == self.genome.length(event.contig) else f"{event.length:,} bp"
            return f"{'gain' if event.kind == 'DUP' else 'loss'} of {what}, by depth"
        parts = [_NOUNS[event.kind] + (f" of {event.length:,} bp" if event.length else " of unknown length")]
        if source := event.source:
            place = f"{self.genome.reference.names[source.contig]}:{source.start + 1}-{source.end} ({source.strand})"
            parts.append(
                f"{'replaced by ' * (event.kind == 'DEL')}a copy of {place}"
                + (f" or of {source.copies - 1} more like it" if source.copies > 1 else "")
            )
        if event.duplicated:
            parts.append(f"target-site duplication of {event.duplicated} bp")
        return ", ".join(parts)

    def _label(self, end: Breakend, leaving: bool = False) -> str:
        """The last base that is kept, and the strand that the junction reads there."""
        strand = "+" if (end.side == LEFT) != leaving else "-"
        return f"{self.genome.reference.names[end.contig]}:{end.base} ({strand})"

    def _alignment(self, junction: Junction) -> JunctionAlignment:
        genome, flank = self.genome, _ALIGNMENT_FLANK
        junction = junction.rightwards() if junction.gap is not None else junction
        inserted, second = junction.inserted, junction.second
        if len(inserted) > _SHOWN_BASES:
            half = _SHOWN_BASES // 2
            inserted = inserted[:half] + (b"..." + inserted[-half:] if second else b"")
        kept = genome.kept(junction.first, flank)
        after = reverse_complement(genome.kept(second, flank + min(junction.homology, flank))) if second else b""
        variant, before = kept + inserted + after, len(kept) + len(inserted)
        lost = genome.lost(junction.first, len(variant) - len(kept))
        first_row = kept + lost[: junction.homology] + lost[junction.homology :].lower()
        second_row = reverse_complement(genome.lost(second, before)).lower().rjust(before) + after if second else b""
        rows = [row.ljust(len(variant)).decode() for row in (first_row, variant, second_row)]
        second_label = self._label(second, leaving=True) if second else ""
        return JunctionAlignment(self._label(junction.first), rows[0], rows[1], second_label, rows[2])

    def _breakpoints(self, event: Event, exact: list[Junction]) -> list[Breakpoint]:
        genome, found = self.genome, {}
        for number, junction in enumerate(exact):
            ends = [(junction.first, junction)]
            if junction.second is not None and junction.second in event.breaks:
                ends.append((junction.flipped().first, junction.flipped()))
            for end, view in ends:
                variant = genome.kept(end, ALLELE_FLANK) + genome.across(view, ALLELE_FLANK)[:ALLELE_FLANK]
                found[end] = (variant if end.side == LEFT else reverse_complement(variant)).decode(), number
        points = []
        edges = {Breakend(event.contig, edge, LEFT): ("", 0) for edge in (event.start, event.end)}
        for (contig, position, _), allele in sorted((found or edges).items()):
            start, stop = max(position - ALLELE_FLANK, 0), min(position + ALLELE_FLANK, genome.length(contig))
            bases = genome.reference.fetch(contig, start, stop).decode()
            points.append(Breakpoint(genome.reference.names[contig], position, start, stop, bases, *allele))
        return points
