"""The workflow's stage between a sample's small variants and its report."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukit.device.clock import timed
from gpukit.formats.files.stage_files import load, save
from gpukit.formats.sequences.reference import read_reference
from gpukit.snv.balance.analysis import analyse
from gpukit.snv.balance.results import write_balance
from gpukit.snv.effects.annotator import Annotator
from gpukit.snv.model.calls import SiteGenotypes, Sites, SmallCalls
from gpukit.snv.model.settings import SmallSettings
from gpukit.snv.summary.summarise import Alignments, Comparison, summarise


class CohortFiles(NamedTuple):
    sites: Path
    genotypes: list[Path]  # of the sample and its control; empty if it has none


def summarise_sample(
    calls: Path,
    cohort: CohortFiles | None,
    alignments: Alignments,
    reference: Path,
    annotation: Path | None,
    settings: SmallSettings,
    *,
    table: Path,
    summary: Path,
    threads: int | None,
) -> list[str]:
    """A cohort of one has no files. Returns the warnings of a mix-up."""
    own, genome = load(SmallCalls, calls), read_reference(reference)
    passing = np.flatnonzero(own.genotypes.filters == 0)
    sites = load(Sites, cohort.sites).variants if cohort else own.variants.take(passing)
    compared = Comparison(own.variants, own.genotypes, None)
    if cohort and cohort.genotypes:
        compared = Comparison(sites, *(load(SiteGenotypes, path).genotypes for path in cohort.genotypes))
    with timed("the balance of alleles"):
        balance = analyse(*compared, genome, "cpu", threads)
    write_balance(balance, table)
    annotator = Annotator(annotation, genome) if annotation else None
    with timed("describing the variants"):
        save(summarise(own, compared, sites, balance, alignments, genome, annotator, settings), summary)
    return balance.warnings
