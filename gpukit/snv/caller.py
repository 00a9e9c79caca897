"""The whole method, for one sample and its control. `stages` runs the same steps between files.

1. calling/reads, regions   The alignments are read once, and cut into regions that are called on all threads.
2. calling/errors           The first reads show how often bases are wrong, and how often repeats slip.
3. kernels/pileup           Each read's differences from the reference are listed; the common ones are candidates.
4. calling/windows          Close candidates form a window, whose `haplotypes` are the combinations that reads show.
5. kernels/realign          Each read is realigned to each haplotype.
6. calling/evidence         Mates are joined, and each variant gets its likelihoods and counts.
7. calling/genotypes, filters
8. output/                  The VCF.
9. balance/                 The balance of alleles along the genome, and warnings of a mix-up.

A control, or a member of a cohort, goes the same way with given variants among its candidates.
"""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

from gpukit.formats.sequences.reference import read_reference
from gpukit.formats.variants.vcf import Origin
from gpukit.genome.reference import Reference
from gpukit.snv.balance.analysis import analyse
from gpukit.snv.balance.results import write_balance
from gpukit.snv.calling.filters import against_control
from gpukit.snv.calling.scan import Scan
from gpukit.snv.effects.annotator import Annotator
from gpukit.snv.model.calls import SmallCalls
from gpukit.snv.model.settings import SmallSettings
from gpukit.snv.output.vcf import Records, write_vcf
from gpukit.sv.caller import by_sample
from gpukit.sv.model.junction import Genome

log = logging.getLogger(__name__)


def call_small_variants(
    alignments: Path,
    control: Path | None,
    origin: Origin,
    annotation: Path | None,
    settings: SmallSettings,
    output: Path | None,
    scratch: Path,
    device: str,
    threads: int | None,
    advance: Callable[[float], None],
    balance_table: Path | None = None,
) -> None:
    """`advance` is told of one unit of work for each file."""
    genome = Genome(read_reference(origin.reference), settings.shared)
    annotator = Annotator(annotation, genome.reference) if annotation else None
    files = by_sample([path for path in (alignments, control) if path], genome, scratch, threads)
    name, *others = files
    scan = Scan(files[name], genome, settings, device, threads, advance=advance)
    calls = discover(name, scan)
    if others:
        calls = with_control(calls, others[0], scan._replace(alignments=files[others[0]]))
    balance = analyse(calls.variants, calls.genotypes, calls.control_genotypes, genome.reference, device, threads)
    for warning in balance.warnings:
        log.warning("warning: %s: %s", name, warning)
    if balance_table:
        write_balance(balance, balance_table)
    write_calls(calls, output, genome.reference, origin, annotator, threads)


def discover(sample: str, scan: Scan) -> SmallCalls:
    calls = SmallCalls(sample, *scan.discover())
    for warning in calls.warnings:
        log.warning("warning: %s: %s", sample, warning)
    return calls


def with_control(calls: SmallCalls, control: str, scan: Scan) -> SmallCalls:
    """The control is genotyped at every record, and judges those that pass so far."""
    genotypes = scan.genotype(calls.variants)
    filtered = calls.genotypes._replace(filters=against_control(calls.genotypes, genotypes))
    return dataclasses.replace(calls, genotypes=filtered, control=control, control_genotypes=genotypes)


def write_calls(
    calls: SmallCalls,
    path: Path | None,
    reference: Reference,
    origin: Origin,
    annotator: Annotator | None,
    threads: int | None,
) -> None:
    own, samples = calls.genotypes, {calls.sample: calls.genotypes}
    if calls.control and calls.control_genotypes:
        samples[calls.control] = calls.control_genotypes
    effects = annotator.for_sample(calls.variants, own) if annotator else None
    records = Records(calls.variants, own.quality, own.mapq, own.filters, [*samples.values()])
    write_vcf(path, [*samples], [records], reference, origin, effects, threads)
