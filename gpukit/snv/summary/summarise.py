"""Chooses the small variants that a report lists, and describes them. A person has millions, and a page thousands."""

import contextlib
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from gpukit.formats.variants.vcf import escape
from gpukit.genome.ragged import Int64s, Ragged
from gpukit.genome.reference import Reference
from gpukit.reads.bam.sam_cram import open_indexed
from gpukit.snv.balance.results import Balance, State
from gpukit.snv.calling.filters import DESCRIPTIONS
from gpukit.snv.effects.annotator import Annotator
from gpukit.snv.effects.edits import place
from gpukit.snv.effects.terms import SEVERITY
from gpukit.snv.model.calls import OF_CONTROL, Column, Filter, Genotypes, SmallCalls
from gpukit.snv.model.settings import SmallSettings
from gpukit.snv.model.variants import Variants
from gpukit.snv.summary.model import PRIMER_FLANK, GeneEffect, SmallCall, SmallEvent, SmallSummary
from gpukit.snv.summary.reads import spell_reads

MOST_PASSING = 5_000
MOST_OTHERS = 500  # each of the shared, the filtered and the lacking
MOST_WITH_READS = 200
MOST_OTHERS_WITH_READS = 20  # each

_MOST_EFFECTS = 12
_SPELLED_IN_NAME = 9  # inserted bases
_SURELY_LACKING = 20  # genotype quality

Flags = NDArray[np.bool_]


class Comparison(NamedTuple):
    """A sample and any control at all variants that either has, and perhaps at others."""

    variants: Variants
    own: Genotypes
    control: Genotypes | None


class Alignments(NamedTuple):
    files: Sequence[Path]  # indexed: the sample's, and then any control's
    cram_reference: Path | None


def summarise(
    calls: SmallCalls,
    compared: Comparison,
    cohort: Variants,
    balance: Balance,
    alignments: Alignments,
    reference: Reference,
    annotator: Annotator | None,
    settings: SmallSettings,
) -> SmallSummary:
    own = Comparison(calls.variants, calls.genotypes, calls.control_genotypes)
    filters, lacking = calls.genotypes.filters, _lacking(compared, balance, reference)
    passing, shared = filters == 0, filters == Filter.InControl
    lister = _Lister(reference, annotator, annotator.for_sample(calls.variants, calls.genotypes) if annotator else None)
    # What only a shallow control holds back may well be new, so it goes before the artefacts.
    held = lister.weightiest(own, filters == Filter.ControlDepth, MOST_OTHERS)
    rest = ~passing & ~shared & (filters != Filter.ControlDepth)
    groups = [
        (lister.weightiest(own, passing, MOST_PASSING), MOST_WITH_READS),
        (lister.weightiest(compared, lacking, MOST_OTHERS, is_lacking=True), MOST_OTHERS_WITH_READS),
        (lister.weightiest(own, shared, MOST_OTHERS), MOST_OTHERS_WITH_READS),
        (held + lister.weightiest(own, rest, MOST_OTHERS - len(held)), MOST_OTHERS_WITH_READS),
    ]
    listed = [(event, rank < most) for events, most in groups for rank, event in enumerate(events)]
    listed.sort(key=lambda pair: (reference.index_of[pair[0].contig], pair[0].start))
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(open_indexed(path, alignments.cram_reference)) for path in alignments.files]
        events = [
            event._replace(reads=spell_reads(event, files, reference, settings.min_mapq)) if with_reads else event
            for event, with_reads in listed
        ]
    reasons, counts = np.unique((filters & -filters)[~passing & ~shared], return_counts=True)
    return SmallSummary(
        _by_kind(calls.variants.is_snv[passing]),
        _by_kind(calls.variants.is_snv[shared]),
        _by_kind(cohort.is_snv),
        {str(Filter(reason).name): count for reason, count in zip(reasons.tolist(), counts.tolist(), strict=True)},
        int(lacking.sum()),
        events,
        {str(flag.name): text for flag, text in DESCRIPTIONS.items()},
        settings.min_allele_fraction,
        calls.warnings + (annotator.warnings if annotator else []),
        balance,
        [annotator.genes_in(*own[:3]) if annotator and own.state != State.balanced else [] for own in balance.segments],
    )


def _by_kind(is_snv: Flags) -> dict[str, int]:
    return {kind: int(count) for kind, count in (("SNV", is_snv.sum()), ("INDEL", (~is_snv).sum())) if count}


def _lacking(compared: Comparison, balance: Balance, reference: Reference) -> Flags:
    """Where an allele is lost or rare along a stretch, that one event says it all."""
    own, control, offsets = compared.own, compared.control, compared.variants.offset
    if control is None:
        return np.zeros(len(offsets), bool)
    lacking = (control.copies > 0) & (control.filters & ~OF_CONTROL == 0)
    lacking &= (own.copies == 0) & (own.genotype_quality >= _SURELY_LACKING)
    lacking &= 20 * own.alternative_depth <= own.depth
    for segment in balance.segments:
        if segment.state != State.balanced:
            origin = reference.offsets[reference.index_of[segment.contig]]
            lacking[slice(*offsets.searchsorted([origin + segment.start, origin + segment.end]))] = False
    return np.asarray(lacking)


class _Lister(NamedTuple):
    reference: Reference
    annotator: Annotator | None
    annotate: Callable[[Variants], Ragged] | None

    def weightiest(self, among: Comparison, chosen: Flags, most: int, is_lacking: bool = False) -> list[SmallEvent]:
        """The most severe first, and among equals those of the highest quality."""
        carrier = among.control if is_lacking and among.control else among.own
        rows = np.flatnonzero(chosen)
        if len(rows) > most:
            # Only a variant at a coding exon can be severe, so few others need to be annotated.
            near = np.zeros(len(rows), bool)
            if self.annotator and most:
                near = self.annotator.near_coding(among.variants.take(rows))
            others = rows[~near]
            rows = np.sort(np.append(rows[near], others[_highest(carrier.quality[others], most - int(near.sum()))]))
        infos = [""] * len(rows)
        if self.annotate:
            texts = self.annotate(among.variants.take(rows))
            infos = [texts.item(at).decode() for at in range(len(rows))]
        severities = [SEVERITY[info.split("|", 2)[1].partition("&")[0]] if info else 0 for info in infos]
        best: Int64s = np.lexsort((-carrier.quality[rows], np.array(severities, np.int64)))[:most]
        rows = rows[best]
        variants = among.variants.take(rows)
        contigs, starts = self.reference.locate(variants.offset)
        events = []
        for at, (row, contig, start, deleted) in enumerate(np.c_[rows, contigs, starts, variants.deleted].tolist()):
            name, end = self.reference.names[contig], start + deleted
            old, new = self.reference.fetch(contig, start, end), variants.inserted.item(at)
            events.append(
                SmallEvent(
                    _name(name, start, old.decode(), new.decode()),
                    name,
                    start,
                    old.decode(),
                    new.decode(),
                    place(self.reference.contig(contig).data, start, old, new).right.end - start,
                    self.reference.fetch(contig, start - PRIMER_FLANK, start).decode(),
                    self.reference.fetch(contig, end, end + PRIMER_FLANK).decode(),
                    [] if is_lacking else [str(flag.name) for flag in Filter(int(carrier.filters[row]))],
                    int(carrier.quality[row]),
                    _call(among.own, row),
                    _call(among.control, row) if among.control else None,
                    is_lacking,
                    *_effects(infos[best[at]]),
                )
            )
        return events


def _highest(values: Column, count: int) -> Int64s:
    """The rows of so many of the highest values; of equals, the first. Only they are sorted."""
    if count <= 0:
        return np.empty(0, np.int64)
    rows = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return rows[np.argsort(-values[rows], kind="stable")[:count]]


def _name(contig: str, start: int, old: str, new: str) -> str:
    """With the VCF's POS. An indel at a contig's start has 0, since the next base's has POS 1 as well."""
    if old and new:
        return f"SNV_{escape(contig)}_{start + 1}_{new}"
    spelled = new if len(new) <= _SPELLED_IN_NAME else f"{len(new)}.{zlib.crc32(new.encode()) >> 16:04x}"
    return f"INDEL_{escape(contig)}_{start}_" + (f"del{len(old)}" if old else f"ins{spelled}")


def _call(calls: Genotypes, row: int) -> SmallCall:
    ploidy, copies, depth = int(calls.ploidy[row]), int(calls.copies[row]), int(calls.depth[row])
    alleles = "." * max(ploidy, 1) if copies < 0 else "0" * (ploidy - copies) + "1" * copies
    fragments = int(calls.alternative_depth[row])
    return SmallCall(
        "/".join(alleles), round(fragments / depth, 4) if depth else None, fragments, int(calls.reference_depth[row])
    )


def _effects(info: str) -> tuple[list[GeneEffect], str]:
    """And the first gene's product."""
    if not info:
        return [], ""
    fields = dict(field.split("=", 1) for field in info.split(";"))
    entries = [[unquote(text) for text in entry.split("|")] for entry in fields["ANN"].split(",")[:_MOST_EFFECTS]]
    codons = fields["CODON"].replace(".", "").split(",") if "CODON" in fields else [""] * len(entries)
    effects = [
        GeneEffect(own[1].split("&"), own[3], own[6], own[9], own[10], codon, int(own[14]) if own[14] else None)
        for own, codon in zip(entries, codons, strict=False)
    ]
    return effects, unquote(fields.get("PRODUCT", ""))
