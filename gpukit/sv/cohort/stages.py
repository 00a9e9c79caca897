"""The workflow's stages from each sample's junctions to the cohort's VCF.

A sample is called by itself. The events that pass in some sample are the cohort's sites, and each sample is genotyped
once at those that it has no call of. No stage holds more than one sample's files open, or two with a control.
"""

import dataclasses
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.background import meanwhile
from gpukit.device.clock import timed
from gpukit.device.garbage import without_collections
from gpukit.formats.files.stage_files import load, save
from gpukit.formats.sequences.annotation import Genes, read_genes
from gpukit.formats.sequences.reference import read_reference
from gpukit.formats.variants.vcf import Origin, header_lines, sample_text, site_text, write_lines
from gpukit.genome.ragged import Int64s, Ragged, offsets_of
from gpukit.sv import caller
from gpukit.sv.depth.copy_number import CopyNumber
from gpukit.sv.discovery.refine import Verified
from gpukit.sv.evidence.scan import SampleEvidence
from gpukit.sv.filters.apply import CallFilter
from gpukit.sv.genotyping.realign import Supports
from gpukit.sv.genotyping.sample_call import Call, Sample, genotype_event
from gpukit.sv.model.junction import Genome, Junction
from gpukit.sv.model.settings import Settings
from gpukit.sv.output.cohort import CallMerger, own_filters
from gpukit.sv.output.control import lacking
from gpukit.sv.output.multiqc import write_multiqc
from gpukit.sv.output.results import Results
from gpukit.sv.output.seg import write_seg
from gpukit.sv.output.summary import load_summary
from gpukit.sv.output.vcf import FORMAT, VcfFormatter, contig_copies, sample_values
from gpukit.sv.steps import support_at

_CELLS_AT_ONCE = 2_000_000  # of the cohort's table of genotypes; about 250 MB

log = logging.getLogger(__name__)


class SampleFiles(NamedTuple):
    name: str
    alignments: Path
    survey: Path
    copy_number: Path

    def load(self, settings: Settings) -> Sample:
        evidence, copy_number = load(SampleEvidence, self.survey), load(CopyNumber, self.copy_number)
        return Sample(self.name, None, settings, evidence, copy_number, [], {})


@dataclass(frozen=True)
class SampleCalls:
    """Without the assemblies behind them, which are most of a junction, and which only the filters read."""

    VERSION: ClassVar[int] = 2

    sample: str
    calls: list[Call]  # in order
    junctions: dict[str, Junction]  # of the calls that pass, by key


@dataclass(frozen=True)
class Sites:
    """The events that pass in some sample, and what the cohort names each call of each sample."""

    VERSION: ClassVar[int] = 2

    calls: dict[str, Call]  # the best of each site, by its name
    junctions: dict[str, Junction]
    samples: list[str]
    first_call: Int64s  # of each sample, in the next two
    event_of_call: NDArray[np.int32]
    passes: NDArray[np.bool_]  # each call, whatever its control has
    event_names: Ragged  # also of those that pass nowhere

    def names_in(self, sample: str, passing: bool = False) -> list[str]:
        index = self.samples.index(sample)
        own = slice(self.first_call[index], self.first_call[index + 1])
        events = self.event_of_call[own][self.passes[own] | (not passing)]
        return [self.event_names.item(event).decode() for event in events.tolist()]


@dataclass(frozen=True)
class Genotypes:
    """A sample's column of the cohort's VCF."""

    VERSION: ClassVar[int] = 1

    contig_copies: list[float | None]
    cells: Ragged  # the text for each site


@without_collections()
def call_sample(
    files: SampleFiles,
    control: SampleFiles | None,
    junctions: Path,
    support: Sequence[Path],
    reference: Path,
    settings: Settings,
    *,
    control_settings: Settings | None = None,
    annotation: Path | None,
    calls: Path,
    summary: Path,
    seg: Path,
    multiqc: Path,
    threads: int | None,
) -> None:
    """The summary names the events as if there were no other sample."""
    genome = Genome(read_reference(reference), settings)
    with timed("reading the junctions"):
        sample = dataclasses.replace(
            files.load(settings),
            control=control.name if control else None,
            junctions=load(Verified, junctions).junctions,
            supports={key: found for path in support for key, found in load(Supports, path).by_key.items()},
        )
    found, samples = caller.call_sample(sample, genome, threads), [sample]
    passing = [call for call in found if not call.filters]
    if control:
        other = control.load(control_settings or settings)
        samples.append(_genotyped(other, control, _junctions_of(found, _by_key(sample)), genome, "cpu", threads))
        found = CallFilter(sample, genome).against_control(found, samples[1])

    def write_calls() -> None:
        write_seg(sample, genome, seg)
        shown = {key: _unassembled(own) for key, own in _junctions_of(passing, _by_key(sample)).items()}
        save(SampleCalls(sample.name, list(map(_judged, found)), shown), calls)

    with timed("writing the calls and the summary"), meanwhile(write_calls, threads):
        with timed("naming the events"):
            results = Results.of_cohort(samples, {sample.name: found}, genome, _genes(annotation, genome))
        save(summarised := results.summary(sample.name, threads), summary)
        write_multiqc(summarised, multiqc)


@without_collections()
def merge_sites(calls: Sequence[Path], reference: Path, *, sites: Path) -> None:
    merger, samples, filed = CallMerger(), [], dict[str, Junction]()
    passes = bytearray()
    for path in calls:
        own = load(SampleCalls, path)
        merger.add(own.sample, own.calls)
        samples.append(own.sample)
        passes.extend(not own_filters(call) for call in own.calls)
        filed |= own.junctions
    events, event_of_call = merger.merge(read_reference(reference).names)
    passing = {name: call for name, call in events.items() if not call.filters}
    log.info("%d sites pass in some sample; %d other events pass in none", len(passing), len(events) - len(passing))
    numbers = offsets_of([*map(len, event_of_call)]), np.concatenate(event_of_call), np.array(passes, np.bool_)
    names = Ragged.of([name.encode() for name in events])
    save(Sites(passing, _junctions_of(passing.values(), filed), samples, *numbers, names), sites)


def genotype_sites(
    files: SampleFiles,
    calls: Path,
    own_summary: Path,
    sites: Path,
    reference: Path,
    settings: Settings,
    *,
    annotation: Path | None,
    origin: Origin | None,
    genotypes: Path,
    vcf: Path,
    bedpe: Path,
    summary: Path,
    device: str,
    threads: int | None,
) -> None:
    """Also writes the sample's own calls, under the cohort's names."""
    with timed("reading the calls"):
        genome, cohort = Genome(read_reference(reference), settings), load(Sites, sites)
        own = dict(zip(cohort.names_in(files.name), load(SampleCalls, calls).calls, strict=True))
    others = {name: call for name, call in cohort.calls.items() if name not in own}
    log.info("genotyping %d of the cohort's %d sites; the rest are the sample's own", len(others), len(cohort.calls))
    junctions = _junctions_of(others.values(), cohort.junctions)
    sample = _genotyped(files.load(settings), files, junctions, genome, device, threads)
    results = Results([sample], {files.name: own}, genome, _genes(annotation, genome))

    def write_the_rest() -> None:
        results.write_bedpe(files.name, bedpe)
        alone = load_summary(own_summary)
        events = [
            event if event.name == name else dataclasses.replace(event, name=name)
            for event, name in zip(alone.events, own, strict=True)
        ]
        theirs = cohort.names_in(alone.control, passing=True) if alone.control else []
        lacked = lacking({name: others[name] for name in theirs if name in others}, sample, genome)
        save(dataclasses.replace(alone, events=events, lacking=lacked), summary)

    values = (
        sample_values(own[name].own, own[name].filters)
        if name in own
        else sample_values(genotype_event(call.event, sample, genome), None)
        for name, call in cohort.calls.items()
    )
    with timed("writing the calls"), without_collections(), meanwhile(write_the_rest, threads):
        save(Genotypes(contig_copies(sample), Ragged.of([sample_text(cell).encode() for cell in values])), genotypes)
        results.write_vcf(files.name, vcf, origin)


@without_collections()
def write_cohort(
    sites: Path,
    genotypes: Sequence[Path],
    reference: Path,
    settings: Settings,
    *,
    annotation: Path | None,
    origin: Origin | None,
    vcf: Path,
) -> None:
    genome, cohort = Genome(read_reference(reference), settings), load(Sites, sites)
    formatter = VcfFormatter(genome, _genes(annotation, genome))
    copies = {name: load(Genotypes, path).contig_copies for name, path in zip(cohort.samples, genotypes, strict=True)}
    header = formatter.header(copies, origin)
    by_site = enumerate(itertools.starmap(formatter.records, cohort.calls.items()))
    rows = sorted(((record, site) for site, own in by_site for record in own), key=lambda row: formatter.order(row[0]))

    def lines() -> Iterator[str]:
        yield from header_lines(header)
        step = max(_CELLS_AT_ONCE // len(genotypes), 1)
        for block in (rows[at : at + step] for at in range(0, len(rows), step)):
            columns = [_cells(path, np.array([site for _, site in block])) for path in genotypes]
            for (record, _), *cells in zip(block, *columns, strict=True):
                yield "\t".join([site_text(record), FORMAT, *cells])

    write_lines(vcf, lines(), max(header.contigs.values()))


def _cells(genotypes: Path, sites: Int64s) -> list[str]:
    cells = load(Genotypes, genotypes).cells.take(sites)
    text = cells.values.tobytes().decode()
    return [text[start:end] for start, end in itertools.pairwise(cells.offsets.tolist())]


def _genotyped(
    sample: Sample, files: SampleFiles, junctions: dict[str, Junction], genome: Genome, device: str, threads: int | None
) -> Sample:
    found = support_at(junctions.values(), files.alignments, sample.evidence, genome, sample.settings, device, threads)
    return dataclasses.replace(sample, supports=found)


def _judged(call: Call) -> Call:
    """An insertion keeps its flanks, by whose copies it is matched with half of it in another sample."""
    if call.event.flanked or not any(junction.flanks for junction in call.event.junctions):
        return call
    sides = [side._replace(junction=_unassembled(side.junction)) for side in call.event.sides]
    return call._replace(event=dataclasses.replace(call.event, sides=sides))


def _unassembled(junction: Junction) -> Junction:
    return junction.changed(flanks=[], assembly=b"")


def _by_key(sample: Sample) -> dict[str, Junction]:
    return {junction.key: junction for junction in sample.junctions}


def _junctions_of(calls: Iterable[Call], filed: dict[str, Junction]) -> dict[str, Junction]:
    """As they were genotyped: an event may hold them turned round, or with another copy of a repeat."""
    return {side.key: filed[side.key] for call in calls for side in call.event.shown_by.sides}


def _genes(annotation: Path | None, genome: Genome) -> Genes | None:
    return read_genes(annotation, genome.reference) if annotation else None
