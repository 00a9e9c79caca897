"""RNA structures of a shard's windows and alleles. They annotate the calls, and are never evidence for one."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpukit import rna
from gpukit.formats.files.stage_files import load
from gpukit.genome.bases import reverse_complement
from gpukit.structures.shards import TRNA_REACH, FoldingSettings, FoldingShard, Site
from gpukit.structures.table import StructureRow, write_structures

Columns = dict[str, Any]

_STABLE = -1.5  # z-score
_PAIRINGS_AT_ONCE = 256  # each has an array of its length squared


def fold_shard(shard: Path, table: Path, *, device: str, threads: int) -> None:
    work = load(FoldingShard, shard)
    sequences = dict.fromkeys(sequence for site in work.sites for _, _, sequence in _transcripts(site))
    shuffled = {sequence for site in work.sites if site.shuffled for _, _, sequence in _transcripts(site)}
    findings = _findings(list(sequences), shuffled, work.settings, device, threads)
    points = [site for site in work.sites if site.surroundings and "trna" in work.settings.models]
    nearby = dict(
        zip(points, rna.find_trnas([site.surroundings for site in points], device=device, threads=threads), strict=True)
    )
    rows = [
        (row, _gets_pairing(site, row)) for site in work.sites for row in _rows(site, findings, nearby.get(site, []))
    ]
    pairings = _pairings(list(dict.fromkeys(row.sequence for row, gets in rows if gets)), device, threads)
    write_structures((row._replace(pairing=pairings[row.sequence]) if gets else row for row, gets in rows), table)


def _gets_pairing(site: Site, row: StructureRow) -> bool:
    """Pair probabilities cost seven folds, so they are kept for what a reader of the report will look at."""
    is_stable_window = site.breakpoint is None and row.z_score is not None and row.z_score <= _STABLE
    return row.structure is not None and (site.with_pairing or is_stable_window)


def _pairings(sequences: list[str], device: str, threads: int) -> dict[str, str]:
    found = {}
    for first in range(0, len(sequences), _PAIRINGS_AT_ONCE):
        batch = sequences[first : first + _PAIRINGS_AT_ONCE]
        for sequence, matrix in zip(batch, rna.pair_probabilities(batch, device, threads=threads), strict=True):
            found[sequence] = ",".join(f"{each:.2f}" for each in (matrix.sum(axis=0) + matrix.sum(axis=1)).tolist())
    return found


def _transcripts(site: Site) -> Iterator[tuple[str, str, str]]:
    """Strand, allele and RNA; on each strand, the reference comes first."""
    for strand in "+-":
        for allele, forward in (("reference", site.reference), ("variant", site.variant)):
            if forward:
                bases = forward if strand == "+" else reverse_complement(forward.encode()).decode()
                yield strand, allele, bases.replace("T", "U")


def _findings(
    sequences: list[str], shuffled: set[str], settings: FoldingSettings, device: str, threads: int
) -> dict[str, Columns]:
    """The columns that depend on the sequence alone."""
    found = defaultdict[str, Columns](dict)

    def within_limit(model: str, among: list[str]) -> list[str]:
        limit = min(settings.max_length, rna.MAX_LENGTH[model])
        for sequence in among:
            if len(sequence) > limit:
                found[sequence]["note"] = f"{model} skipped: longer than {limit} bases"
        return [sequence for sequence in among if len(sequence) <= limit]

    folded = within_limit("rnafold", sequences)
    for sequence, fold in zip(folded, rna.fold(folded, device=device, threads=threads), strict=True):
        found[sequence].update(structure=fold.structure, energy=fold.energy)
    if settings.shuffles:
        scored = [sequence for sequence in folded if sequence in shuffled]
        scores = rna.z_scores(scored, shuffles=settings.shuffles, seed=settings.seed, device=device, threads=threads)
        for sequence, score in zip(scored, scores.tolist(), strict=True):
            found[sequence]["z_score"] = score if math.isfinite(score) else None
    if "pknots" in settings.models:
        knotted = within_limit("pknots", folded)
        for sequence, fold in zip(knotted, rna.fold(knotted, "pknots", device=device, threads=threads), strict=True):
            found[sequence].update(pknots_structure=fold.structure, pknots_energy=fold.energy)
    if "trna" in settings.models:
        for sequence, hits in zip(sequences, rna.find_trnas(sequences, device=device, threads=threads), strict=True):
            own_strand = [f"{_name(hit)} at {hit.start + 1}-{hit.end}" for hit in hits if hit.strand == "+"]
            found[sequence]["trnas"] = "; ".join(own_strand)
    return found


def _rows(site: Site, findings: dict[str, Columns], nearby: list[rna.Trna]) -> Iterator[StructureRow]:
    reference_energy = None
    for strand, allele, sequence in _transcripts(site):
        row = StructureRow(site.contig, site.start, site.end, strand, allele, sequence, **findings[sequence])
        if allele == "reference":
            reference_energy = row.energy
        elif row.energy is not None and reference_energy is not None:
            row = row._replace(energy_change=row.energy - reference_energy)
        yield row._replace(
            z_score=row.z_score if site.shuffled else None,
            source=site.source,
            breakpoint=site.breakpoint,
            nearby_trnas="; ".join(_locate(hit, site) for hit in nearby),
            note="; ".join(filter(None, (row.note, site.note))),
        )


def _locate(hit: rna.Trna, site: Site) -> str:
    assert site.breakpoint is not None
    offset = max(site.breakpoint - TRNA_REACH, 0)
    start, end = offset + hit.start, offset + hit.end
    distance = max(start - site.breakpoint, site.breakpoint - end, 0)
    return f"{_name(hit)} at {site.contig}:{start + 1}-{end} ({hit.strand}), {distance} bp away"


def _name(hit: rna.Trna) -> str:
    return f"tRNA-{hit.amino_acid}({hit.anticodon})"
