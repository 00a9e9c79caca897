"""The workflow's stages, from each sample's alignments to the cohort's VCF of small variants.

A sample is called by itself, with its control. The variants that pass in some sample are the cohort's sites, and each
sample is genotyped at those that it has no record of. No stage holds more than one sample's files open.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukit.device.clock import timed
from gpukit.formats.files.stage_files import load, save
from gpukit.formats.sequences.reference import read_reference
from gpukit.formats.variants.vcf import Origin
from gpukit.genome.ragged import Int64s
from gpukit.snv import caller
from gpukit.snv.calling.junctions import filter_junctions
from gpukit.snv.calling.scan import Scan
from gpukit.snv.effects.annotator import Annotator
from gpukit.snv.model.calls import OF_CONTROL, Genotypes, SiteGenotypes, Sites, SmallCalls
from gpukit.snv.model.settings import SmallSettings
from gpukit.snv.model.variants import Variants
from gpukit.snv.output.vcf import Records, write_vcf
from gpukit.sv.cohort.stages import SampleCalls
from gpukit.sv.depth.copy_number import CopyNumber
from gpukit.sv.model.junction import Genome

_CELLS_AT_ONCE = 2_000_000  # of the cohort's table of genotypes; about 100 MB
_SAMPLES_AT_ONCE = 16  # whose variants are merged into the sites

log = logging.getLogger(__name__)


class SampleFiles(NamedTuple):
    name: str
    settings: SmallSettings
    alignments: Path
    copy_number: Path  # it has the ploidy of X and Y

    def scan(self, genome: Genome, device: str, threads: int | None) -> Scan:
        ploidies = load(CopyNumber, self.copy_number).model.ploidies
        return Scan(self.alignments, genome, self.settings, device, threads, ploidies, refuses_long_reads=False)


def call_sample(
    sample: SampleFiles,
    control: SampleFiles | None,
    structural: Path,
    reference: Path,
    *,
    annotation: Path | None,
    origin: Origin,
    calls: Path,
    vcf: Path,
    device: str,
    threads: int | None,
) -> None:
    genome = Genome(read_reference(reference), sample.settings.shared)
    annotator = Annotator(annotation, genome.reference) if annotation else None
    found = caller.discover(sample.name, sample.scan(genome, device, threads))
    with timed("filtering at the junctions"):
        found = filter_junctions(found, load(SampleCalls, structural).calls, genome.reference)
    if control:
        found = caller.with_control(found, control.name, control.scan(genome, device, threads))
    log.info("%d of %d small variants pass", np.count_nonzero(found.genotypes.filters == 0), found.variants.size)
    save(found, calls)
    caller.write_calls(found, vcf, genome.reference, origin, annotator, threads)


def merge_sites(calls: Sequence[Path], *, sites: Path) -> None:
    save(merged := _merged(calls), sites)
    log.info("%d small variants pass in some sample", merged.variants.size)


def genotype_sites(
    sample: SampleFiles, calls: Path, sites: Path, reference: Path, *, genotypes: Path, device: str, threads: int | None
) -> None:
    own, variants = load(SmallCalls, calls), load(Sites, sites).variants
    scan = sample.scan(Genome(read_reference(reference), sample.settings.shared), device, threads)
    column = Genotypes.unknown(scan.ploidies.at(variants.offset), scan.ploidies.most)
    known, rows = variants.rows_in(own.variants)
    column.put(known, own.genotypes.take(rows))
    others = np.delete(np.arange(variants.size), known)
    log.info("genotyping %d of the cohort's %d sites; the rest are the sample's own", len(others), variants.size)
    column.put(others, scan.genotype(variants.take(others)))
    save(SiteGenotypes(sample.name, column), genotypes)


def write_cohort(
    calls: Sequence[Path],
    sites: Path | None,
    genotypes: Sequence[Path] | None,
    reference: Path,
    *,
    annotation: Path | None,
    origin: Origin,
    vcf: Path,
    threads: int | None,
) -> None:
    """A cohort of one needs neither `sites` nor `genotypes`."""
    genome, cohort = read_reference(reference), load(Sites, sites) if sites else _merged(calls)
    effects = Annotator(annotation, genome).info if annotation else None

    def column(sample: int, rows: Int64s) -> Genotypes:
        if genotypes:
            return load(SiteGenotypes, genotypes[sample]).genotypes.take(rows)
        own = load(SmallCalls, calls[sample])
        return own.genotypes.take(own.variants.keys.searchsorted(cohort.variants.keys[rows]))

    def blocks() -> Iterator[Records]:
        size, step = cohort.variants.size, max(_CELLS_AT_ONCE // len(calls), 1)
        for rows in (np.arange(at, min(at + step, size)) for at in range(0, size, step)):
            columns = [column(sample, rows) for sample in range(len(calls))]
            yield Records(cohort.variants.take(rows), cohort.quality[rows], cohort.mapq[rows], 0 * rows, columns)

    write_vcf(vcf, cohort.samples, blocks(), genome, origin, effects, threads, has_status=True)


@timed("merging the sites")
def _merged(calls: Sequence[Path]) -> Sites:
    nothing = np.empty(0, np.int32)
    parts = [Sites([], Variants.of([]), nothing, nothing)]
    for path in calls:
        own = load(SmallCalls, path)
        rows = np.flatnonzero(own.genotypes.filters & ~OF_CONTROL == 0)
        parts.append(
            Sites([own.sample], own.variants.take(rows), own.genotypes.quality[rows], own.genotypes.mapq[rows])
        )
        if len(parts) > _SAMPLES_AT_ONCE:
            parts = [_surest(parts)]
    return _surest(parts)


def _surest(parts: Sequence[Sites]) -> Sites:
    """Each variant once, from the sample that is surest of it, or else from the first."""
    variants = Variants.joined([part.variants for part in parts])
    quality, mapq = np.concatenate([part.quality for part in parts]), np.concatenate([part.mapq for part in parts])
    order = np.lexsort([-quality, variants.keys])
    rows = order[np.diff(variants.keys[order], prepend=-1) != 0]
    return Sites([name for part in parts for name in part.samples], variants.take(rows), quality[rows], mapq[rows])
