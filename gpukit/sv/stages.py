"""The workflow's stages from alignments to genotyped junctions: paths in, paths out, each output whole or absent."""

from collections.abc import Sequence
from pathlib import Path

from gpukit._errors import InputError
from gpukit.device.clock import timed
from gpukit.formats.files.atomic import atomic_path
from gpukit.formats.files.stage_files import load, save
from gpukit.formats.sequences.reference import read_reference
from gpukit.sv.depth.copy_number import CopyNumber, measure_copy_number
from gpukit.sv.discovery.candidates import Candidates, find_candidates
from gpukit.sv.discovery.deduplicate import deduplicate
from gpukit.sv.discovery.refine import Verified, verify_candidates
from gpukit.sv.evidence.scan import SampleEvidence, scan_alignments
from gpukit.sv.genotyping.alleles import Alleles, cut_alleles
from gpukit.sv.genotyping.realign import Supports, count_support
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings
from gpukit.sv.steps import discover, support_at


def survey(
    alignments: Path, reference: Path, settings: Settings, *, survey: Path, coverage: Path, threads: int | None
) -> None:
    scan_alignments(alignments, read_reference(reference), settings, coverage, survey, threads)


def windows(
    survey: Path,
    reference: Path,
    settings: Settings,
    *,
    control_survey: Path | None,
    table: Path,
    copy_number: Path,
    device: str,
    threads: int | None,
) -> None:
    sample, control = load(SampleEvidence, survey), load(SampleEvidence, control_survey) if control_survey else None
    with atomic_path(table) as draft, draft.open("wb") as file:
        save(
            measure_copy_number(sample, control, _genome(reference, settings), settings, file, device, threads),
            copy_number,
        )


def find_junctions(
    alignments: Path,
    survey: Path,
    copy_number: Path,
    reference: Path,
    settings: Settings,
    *,
    own: Path,
    support: Path,
    device: str,
    threads: int | None,
) -> None:
    """The next four stages in one, with no files between them."""
    evidence, genome = load(SampleEvidence, survey), _genome(reference, settings)
    kept = discover(alignments, evidence, load(CopyNumber, copy_number).flagged, genome, settings, device, threads)
    supports = support_at(kept, alignments, evidence, genome, settings, device, threads)
    with timed("writing the junctions"):
        save(Verified(kept), own)
        save(Supports(supports), support)


def cut_candidates(
    survey: Path, copy_number: Path, reference: Path, settings: Settings, *, shards: Sequence[Path], threads: int | None
) -> None:
    evidence, flagged = load(SampleEvidence, survey), load(CopyNumber, copy_number).flagged
    if evidence.library.is_long:
        raise InputError("The sample has long reads, though its first ones are short. Give its `technology`.")
    found = find_candidates(evidence, flagged, _genome(reference, settings), settings, threads)
    for number, path in enumerate(shards):
        part = slice(number, None, len(shards))
        save(Candidates(found.breakpoints[part], found.unassembled[part]), path)


def verify(shard: Path, *, junctions: Path, device: str, threads: int | None) -> None:
    save(verify_candidates(load(Candidates, shard), device, threads), junctions)


def cut_genotyping(
    alignments: Path,
    survey: Path,
    reference: Path,
    junctions: Sequence[Path],
    settings: Settings,
    *,
    own: Path,
    shards: Sequence[Path],
    threads: int | None,
) -> None:
    genome = _genome(reference, settings)
    found = (junction for path in junctions for junction in load(Verified, path).junctions)
    kept = deduplicate(found, genome, settings.min_size)
    save(Verified(kept), own)
    cut = cut_alleles(alignments, load(SampleEvidence, survey), genome, kept, settings, len(shards), threads)
    for make, path in zip(cut, shards, strict=True):
        save(make(), path)


@timed("realignment")
def genotype(shard: Path, *, support: Path, device: str, threads: int | None) -> None:
    save(count_support(load(Alleles, shard), device, threads), support)


def _genome(path: Path, settings: Settings) -> Genome:
    return Genome(read_reference(path), settings)
