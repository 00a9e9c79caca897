"""The named calls of samples, and the files that hold them."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from gpukit.device.clock import timed
from gpukit.device.processes import map_processes
from gpukit.device.threads import slices_of
from gpukit.formats.files.stored_values import Sealed
from gpukit.formats.sequences.annotation import Genes
from gpukit.formats.variants.bedpe import write_bedpe
from gpukit.formats.variants.vcf import Origin, write_vcf
from gpukit.sv.genotyping.sample_call import Call, Sample
from gpukit.sv.model.event import Event, Kind
from gpukit.sv.model.junction import Genome
from gpukit.sv.output.cohort import CallMerger, own_filters
from gpukit.sv.output.control import control_call, lacking
from gpukit.sv.output.pileup import Piler
from gpukit.sv.output.seg import write_seg
from gpukit.sv.output.summarise import Summariser
from gpukit.sv.output.summary import Breakpoint, DepthPlot, EventSummary, Pileup, Summary
from gpukit.sv.output.vcf import BEDPE_COLUMNS, VcfFormatter, contig_copies, sample_values

_BATCH = 64  # calls that are described together


class Results:
    def __init__(
        self, samples: list[Sample], calls: dict[str, dict[str, Call]], genome: Genome, genes: Genes | None
    ) -> None:
        """`calls` holds those of each sample, in order and by name."""
        self._samples, self._calls = {sample.name: sample for sample in samples}, calls
        self._genome, self._formatter = genome, VcfFormatter(genome, genes)

    @classmethod
    def of_cohort(
        cls, samples: list[Sample], calls: dict[str, list[Call]], genome: Genome, genes: Genes | None
    ) -> Self:
        """Names an event alike in all the samples that have it."""
        merger = CallMerger()
        for sample, own in calls.items():
            merger.add(sample, own)
        events, event_of_call = merger.merge(genome.reference.names)
        names = list(events)
        named = {
            sample: {names[event]: call for event, call in zip(numbers.tolist(), own, strict=True)}
            for (sample, own), numbers in zip(calls.items(), event_of_call, strict=True)
        }
        return cls(samples, named, genome, genes)

    def write_vcf(self, sample: str, path: Path | None, origin: Origin | None = None) -> None:
        records = (
            record._replace(samples=[sample_values(call.own, call.filters)])
            for name, call in self._calls[sample].items()
            for record in self._formatter.records(name, call)
        )
        header = self._formatter.header({sample: contig_copies(self._samples[sample])}, origin)
        write_vcf(path, header, sorted(records, key=self._formatter.order))

    def write_bedpe(self, sample: str, path: Path) -> None:
        rows = (row for name, call in self._calls[sample].items() for row in self._formatter.rows(name, call))
        write_bedpe(path, BEDPE_COLUMNS, rows)

    def write_seg(self, sample: str, path: Path) -> None:
        write_seg(self._samples[sample], self._genome, path)

    @timed("the summary")
    def summary(self, sample: str, threads: int | None = 1) -> Summary:
        own = self._samples[sample]
        genome, control, calls = self._genome, self._control(own), self._calls[sample]
        summariser = Summariser(genome, own, control)
        names, piler = list(calls), Piler(list(calls.values()), [own, control] if control else [own], genome)

        def describe(name: str, pileups: list[Pileup]) -> EventSummary:
            event = calls[name].event
            described = summariser.event(name, calls[name], self._formatter.genes_hit(event))
            return replace(
                described,
                inverted_genes=self._inverted_genes(event),
                in_control=control_call(event, control, genome) if control else None,
                depth_plots=Sealed.of(DepthPlot, described.depth_plots),
                breakpoints=Sealed.of(Breakpoint, described.breakpoints),
                pileups=Sealed.of(Pileup, pileups),
            )

        def describe_all(part: slice) -> list[EventSummary]:
            return list(map(describe, names[part], piler.pile_up(part)))

        with timed("describing the events"):
            events = [
                one for part in map_processes(describe_all, slices_of(len(names), _BATCH), threads) for one in part
            ]
        theirs = self._calls.get(control.name, {}) if control else {}
        lacked = lacking(
            {name: call for name, call in theirs.items() if name not in calls and not own_filters(call)}, own, genome
        )
        return replace(summariser.summary(events), lacking=lacked)

    def _inverted_genes(self, event: Event) -> list[str]:
        genes = self._formatter.genes
        return genes.overlapping(event.contig, event.start, event.end) if genes and event.kind == Kind.INV else []

    def _control(self, sample: Sample) -> Sample | None:
        return None if sample.control is None else self._samples[sample.control]
