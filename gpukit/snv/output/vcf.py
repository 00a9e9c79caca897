"""Small variants as VCF: one alternative allele in each record, and indels left-aligned."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpukit
from gpukit.device.clock import timed
from gpukit.formats.variants.vcf import Field, Header, Origin, header_lines, write_blocks
from gpukit.genome.ragged import Ragged
from gpukit.genome.reference import Reference
from gpukit.genome.slices import slices
from gpukit.snv.calling.filters import DESCRIPTIONS
from gpukit.snv.effects.annotator import FIELDS
from gpukit.snv.model.calls import Column, Filter, Genotypes
from gpukit.snv.model.variants import Variants
from gpukit.snv.output.columns import Texts, chosen, constant, integers, paste
from gpukit.sv.model.settings import MAX_PLOIDY

_CELLS_AT_ONCE = 50_000  # records times samples

INFO = {"MQ": Field("1", "Float", "Mean mapping quality of the reads with the variant")}
FORMATS = {
    "GT": Field("1", "String", "Genotype. 0 is any allele but this record's; a variant of part of the cells has one 1"),
    "GQ": Field("1", "Integer", "Genotype quality"),
    "DP": Field("1", "Integer", "Fragments that tell whether they have the variant; overlapping mates count once"),
    "AD": Field("R", "Integer", "Fragments with the reference allele, and with the variant"),
    "AF": Field("A", "Float", "Share of the fragments that have the variant"),
    "PL": Field("G", "Integer", "Phred-scaled genotype likelihoods"),
}
_STATUS = {"FT": Field("1", "String", "The filters of the variant in this sample, if it has it")}

_COPIES = range(-1, MAX_PLOIDY + 1)
_GENOTYPES = Ragged.of(
    [
        b"/".join([b"."] * ploidy if copies < 0 else [b"0"] * (ploidy - copies) + [b"1"] * copies) or b"."
        for ploidy in range(MAX_PLOIDY + 1)
        for copies in _COPIES
    ]
)
_FRACTIONS = Ragged.of([b"%g" % (number / 10_000) for number in range(10_001)])
_FILTERS = Ragged.of(
    [";".join(str(flag.name) for flag in Filter(bits)).encode() or b"PASS" for bits in range(1 << len(Filter))]
)
_TAB, _COLON, _COMMA, _NEWLINE = map(constant, "\t:,\n")


class Records(NamedTuple):
    variants: Variants
    quality: Column
    mapq: Column
    filters: NDArray[Any]
    samples: Sequence[Genotypes]


@timed("writing the VCF")
def write_vcf(
    path: Path | None,
    samples: list[str],
    blocks: Iterable[Records],
    reference: Reference,
    origin: Origin | None,
    effects: Callable[[Variants], Ragged] | None,
    threads: int | None,
    has_status: bool = False,
) -> None:
    """With `has_status`, each sample's column has its own filters."""
    contigs = dict(zip(reference.names, reference.lengths.tolist(), strict=True))
    filters = {"PASS": "All filters passed"} | {str(flag.name): text for flag, text in DESCRIPTIONS.items()}
    info, formats = INFO | (FIELDS if effects else {}), FORMATS | (_STATUS if has_status else {})
    header = Header(f"gpukit {gpukit.__version__}", contigs, {}, {}, filters, info, formats, samples, origin)
    names = Ragged.of([name.encode() for name in reference.names])

    def text(records: Records, rows: slice) -> bytes:
        variants = records.variants.take(np.arange(*rows.indices(records.variants.size)))
        columns = [*_site(variants, reference, names), integers(records.quality[rows]), _TAB]
        columns += [chosen(_FILTERS, records.filters[rows]), constant("\tMQ="), integers(records.mapq[rows])]
        if effects:
            columns += [constant(";"), Texts.of(effects(variants))]
        by_sample = Genotypes.joined([genotypes.take(rows) for genotypes in records.samples])
        by_site = by_sample.take(np.arange(len(by_sample.copies)).reshape(len(samples), -1).T.ravel())
        cells = paste([*_sample(by_site, has_status)], len(by_site.copies))
        columns += [constant("\t" + ":".join(formats)), Texts.of(Ragged(cells.values, cells.offsets[:: len(samples)]))]
        return paste([*columns, _NEWLINE], variants.size).values.tobytes()

    step = max(_CELLS_AT_ONCE // len(samples), 1)
    texts = (
        functools.partial(text, records, slice(at, at + step))
        for records in blocks
        for at in range(0, records.variants.size, step)
    )
    head = "".join(f"{line}\n" for line in header_lines(header))
    write_blocks(path, itertools.chain([head.encode], texts), max(contigs.values()), threads)


def _site(variants: Variants, reference: Reference, names: Ragged) -> list[Texts]:
    """CHROM to ALT. An indel is anchored by the base before it, or at a contig's start by the one after."""
    contig, position = reference.locate(variants.offset)
    is_indel = ~variants.is_snv
    before = is_indel & (position > 0)
    old = slices(reference.bases, variants.offset - before, variants.deleted + is_indel)
    first, last = (Texts(old.values, starts, 1) for starts in (old.offsets[:-1], old.offsets[1:] - 1))
    new = [first.only(before), Texts.of(variants.inserted), last.only(is_indel & ~before)]
    place = [chosen(names, contig), _TAB, integers(position + 1 - before), constant("\t.\t")]
    return [*place, Texts.of(old), _TAB, *new, _TAB]


def _sample(calls: Genotypes, has_status: bool) -> Iterator[Texts]:
    is_known, missing = calls.copies >= 0, constant(".").only(calls.copies < 0)
    yield from (_TAB, chosen(_GENOTYPES, calls.ploidy * len(_COPIES) + calls.copies + 1), _COLON)
    yield from (integers(calls.genotype_quality).only(is_known), missing, _COLON, integers(calls.depth), _COLON)
    yield from (integers(calls.reference_depth), _COMMA, integers(calls.alternative_depth), _COLON)
    fraction = np.rint(calls.fraction * (_FRACTIONS.size - 1)).astype(np.int64)
    yield from (chosen(_FRACTIONS, fraction).only(is_known), missing, _COLON, missing)
    for copies in range(int(calls.ploidy.max()) + 1):
        is_used = is_known & (copies <= calls.ploidy)
        yield from (_COMMA.only(is_used & (copies > 0)), integers(calls.likelihoods[:, copies] * is_used).only(is_used))
    if has_status:
        yield from (
            _COLON,
            chosen(_FILTERS, calls.filters).only(calls.copies > 0),
            constant(".").only(calls.copies <= 0),
        )
