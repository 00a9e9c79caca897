"""The whole method, for one sample and its control. `stages` runs the same steps between files.

1. evidence/    One pass over the alignments gives depth, and the reads that are clipped, gapped or discordant.
2. depth/       Depth is corrected for bias and cut into segments of one copy number.
3. discovery/   Reads that leave the reference together are assembled, and Smith-Waterman places the junction.
4. genotyping/  Each sample's reads are realigned to both alleles of each junction.
5. events/      Junctions and segments become deletions, duplications, inversions, insertions and breakends.
6. filters/     Each event is tested against its evidence, the other events and the control.
7. output/      The calls of all samples are merged and written.

long_reads/ takes the place of steps 3 and 4 for long reads; `steps` chooses.
cohort/ genotypes many samples, or given sites. model/ has the types that the steps share, and the thresholds.
"""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from gpukit.device.clock import timed
from gpukit.device.garbage import without_collections
from gpukit.formats.files.input import open_raw
from gpukit.formats.files.space import EVIDENCE, alignment_bytes, require_space
from gpukit.formats.sequences.annotation import read_genes
from gpukit.formats.sequences.reference import read_reference
from gpukit.reads.bam.header import match_reference
from gpukit.reads.bam.reader import open_alignments
from gpukit.sv.depth.copy_number import measure_copy_number
from gpukit.sv.discovery.deduplicate import distinct
from gpukit.sv.events.classify import EventClassifier
from gpukit.sv.events.depth_only import depth_events
from gpukit.sv.events.implied import implied_losses
from gpukit.sv.evidence.scan import scan_alignments
from gpukit.sv.filters.apply import LONE, CallFilter, is_stray
from gpukit.sv.genotyping.sample_call import Call, Sample
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings
from gpukit.sv.output.results import Results
from gpukit.sv.output.summarise import warnings_about
from gpukit.sv.steps import discover, support_at

STEPS = 4  # for each sample

log = logging.getLogger(__name__)


def call_variants(
    alignments: Path,
    control: Path | None,
    reference: Path,
    annotation: Path | None,
    settings: Settings,
    scratch: Path,
    device: str,
    threads: int | None,
    advance: Callable[[float], None] = lambda steps: None,
) -> tuple[str, Results]:
    """The sample's name, and the results. These read from `scratch`, which must outlast them."""
    genome = Genome(read_reference(reference), settings)
    genes = read_genes(annotation, genome.reference) if annotation else None
    files = by_sample([path for path in (alignments, control) if path], genome, scratch, threads)
    name, *others = files
    controls = {name: others[0]} if others else {}

    scanned, copy_numbers, junctions = {}, {}, {}
    for own, path in files.items():
        scanned[own] = scan_alignments(path, genome.reference, settings, None, scratch, threads)
        advance(1)
    for own, evidence in scanned.items():
        other = scanned[controls[own]] if own in controls else None
        copy_numbers[own] = measure_copy_number(evidence, other, genome, settings, None, device, threads)
        advance(1)
        junctions[own] = discover(files[own], evidence, copy_numbers[own].flagged, genome, settings, device, threads)
        advance(1)
    samples, cohort = [], distinct(junctions.values())
    for own, path in files.items():
        supports = support_at(cohort, path, scanned[own], genome, settings, device, threads)
        samples.append(
            Sample(own, controls.get(own), settings, scanned[own], copy_numbers[own], junctions[own], supports)
        )
        advance(1)
    calls = {sample.name: call_sample(sample, genome, threads) for sample in samples}
    if others:
        calls[name] = CallFilter(samples[0], genome).against_control(calls[name], samples[1])
    return name, Results.of_cohort(samples, calls, genome, genes)


@timed("classifying and filtering")
@without_collections()
def call_sample(sample: Sample, genome: Genome, threads: int | None = 1) -> list[Call]:
    """Steps 5 and 6, but for the comparison with a control."""
    with timed("measuring the library's noise"):
        for warning in warnings_about(sample):
            log.warning("warning: %s: %s", sample.name, warning)
    model, call_filter = sample.copy_number.model, CallFilter(sample, genome)
    classifier = EventClassifier(genome, sample.supports, sample.evidence.library, model, sample.settings)
    events = classifier.events(sample.junctions, threads)
    calls = call_filter.calls(events, threads)
    call_filter.against_each_other(calls, threads)
    passing = [call.event for call in calls if not call.filters]
    implied = list(implied_losses(passing, sample.settings.min_size))
    lone = [call.event.sides[0].first for call in calls if call.filters == LONE]
    by_depth = depth_events(sample.copy_number.segments, passing + implied, lone, model, genome, threads)
    calls += call_filter.calls([*implied, *by_depth], threads)
    calls = [call for call in calls if not is_stray(call)]
    noise = len(events) + len(implied) + len(by_depth) - len(calls)
    log.info("%s: %d candidates are noise, and are not written", sample.name, noise)
    return sorted(call_filter.wanted(calls), key=lambda call: call.event.order)


def by_sample(paths: list[Path], genome: Genome, scratch: Path, threads: int | None) -> dict[str, Path]:
    """The files, checked against the reference, under the names that their read groups give."""
    files: dict[str, Path] = {}
    require_space(scratch.parent, EVIDENCE * alignment_bytes(paths), "set TMPDIR to another disk")
    for given in paths:
        path = rereadable(given, scratch / f"piped-{len(files)}")
        with open_alignments(path, genome.reference.path, threads) as opened:
            match_reference(opened.header, genome.reference)
            name, *others = [name for name in opened.header.samples if name] or [given.stem]
        if others:
            log.warning(
                "warning: %s: its read groups name %d samples; all are called as %r.", given, len(others) + 1, name
            )
        files[f"{name}_control" if name in files else name] = path
    return files


def rereadable(path: Path, copy: Path) -> Path:
    if path.is_file():
        return path
    with open_raw(path) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy
