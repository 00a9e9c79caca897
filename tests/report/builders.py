"""Made-up results of a run, and the reports of them."""

import base64
import dataclasses
import html
import json
import random
import re
import zlib
from collections import Counter

import numpy as np
import pysam

from gpukit.formats.files.stage_files import save
from gpukit.genome.bases import reverse_complement
from gpukit.report.cohort import write_cohort_report
from gpukit.report.sample import write_sample_report
from gpukit.report.wording import KINDS
from gpukit.snv.balance.results import Balance
from gpukit.snv.summary.model import GeneEffect, SmallCall, SmallEvent, SmallSummary
from gpukit.structures.table import StructureRow, write_structures
from gpukit.sv.model.settings import Settings
from gpukit.sv.output import summary as summaries

CONFIG = {"reference": "genome.fa", "annotation": None, "ploidy": 2, "circular": [], "windows": {"size": 200}}
FILTERS = {"LowSupport": "Too few fragments", "InControl": "The control has it too"}
FLANK = 150
STRUCTURE = "..((((..((((....))))..(((...((((.....))))..)))..)))).....(((((.......)))))." * 4
_FIELDS = [
    '##INFO=<ID=SVTYPE,Number=1,Type=String,Description="">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
    '##FORMAT=<ID=AF,Number=A,Type=Float,Description="">',
    '##FORMAT=<ID=FT,Number=1,Type=String,Description="">',
]


def dna(length, seed):
    return random.Random(seed).randbytes(length).translate(b"ACGT" * 64).decode()


def other_strand(sequence):
    return reverse_complement(sequence.encode()).decode()


def quality(**changes):
    sizes = np.arange(500)
    good = summaries.Quality(
        reads=15_000,
        mapped_share=0.99,
        duplicate_share=0.02,
        read_length=100,
        depth=30.0,
        paired=True,
        insert_median=350,
        insert_deviation=35.0,
        insert_counts=(90 * np.exp(-(((sizes - 350) / 50) ** 2))).astype(np.int64),
        gc_percent=np.arange(30, 61),
        gc_depth=np.linspace(0.9, 1.08, 31),
        origin_ratio=1.0,
        warnings=[],
    )
    return dataclasses.replace(good, **changes)


def event(kind, contig, start, length, **changes):
    """Its junction joins `start` to `start + length`, whatever its kind."""
    end = start + length
    left, right = dna(2 * FLANK, start), dna(2 * FLANK, -end - 10**9)
    variant = left[:FLANK] + right[FLANK:]
    first, second = left[120:150] + left[150:180].lower(), right[120:150].lower() + right[150:180]
    depth = [30.0 + index % 7 - 15 * (30 <= index < 90) for index in range(120)]
    made = summaries.EventSummary(
        name=f"{kind}_{start}",
        kind=kind,
        contig=contig,
        start=start,
        end=start if kind == "BND" else end,
        far_contig=None,
        far_position=None,
        breakends=[start] if kind == "BND" else [],
        length=None if kind == "BND" else length,
        description="translocation: joined" if kind == "BND" else f"{KINDS[kind]} of {length:,} bp",
        filters=[],
        quality=100,
        genotype="0/1",
        allele_fraction=0.5,
        split_reads=9,
        pairs=14,
        reference_fragments=23,
        copy_number={"DEL": 1.0, "DUP": 3.0}.get(kind),
        precise=True,
        homology="",
        inserted="",
        genes=[],
        depth_plots=[summaries.DepthPlot(contig, start - length // 2, max(length // 60, 1), depth, [])],
        alignments=[
            summaries.JunctionAlignment(
                f"{contig}:{start} (+)", first, variant[120:180], f"{contig}:{end + 1} (+)", second
            )
        ],
        breakpoints=[
            summaries.Breakpoint(contig, position, position - FLANK, position + FLANK, reference, variant)
            for position, reference in ((start, left), (end, right))
        ],
    )
    return dataclasses.replace(made, **changes)


def pileup(contig, position, *splits, seed=0):
    """For the sample and its control, that many reads that are clipped at `position`, and as many of odd pairs."""
    random, reference, piles = np.random.default_rng(seed), dna(60, position), []
    for count in splits:
        kept, starts = random.integers(20, 90, count).tolist(), random.integers(100, 400, count).tolist()
        rows = [(500 - length, length, 0, 100 - length, 0, summaries.ReadMark.SPLIT) for length in kept]
        rows += [(start, 100, 0, 0, 0, summaries.ReadMark.PAIR | summaries.ReadMark.ODD_MATE) for start in starts]
        variant = reference[:30] + reference[30:].translate(str.maketrans("ACGT", "CGTA"))
        reads = [variant[: 130 - length].ljust(60) for length in kept]
        spelled = [summaries.SpelledBreak(position, reference, reads)] if count else []
        piles.append(summaries.Pile(count, count, 0, 30.0, np.array(rows, np.int32).reshape(-1, 6), spelled))
    return summaries.Pileup(contig, position - 500, position + 500, [position], piles)


def summary(sample="a", events=(), contigs=None, **changes):
    contigs = contigs or {"chr1": 50_000, "chr2": 30_000}
    bin_size = max(sum(contigs.values()) // 20_000, 200)
    bins = np.array([(index, at) for index, length in enumerate(contigs.values()) for at in range(0, length, bin_size)])
    copies = np.random.default_rng(1).normal(2, 0.15, len(bins))
    states = {"DEL": (1.0, "loss"), "DUP": (3.0, "gain")}
    made = summaries.Summary(
        sample=sample,
        control=None,
        settings=Settings(),
        quality=quality(),
        contigs=[summaries.Contig(name, length, False, 2, 30.0, 2.0) for name, length in contigs.items()],
        flagged=[],
        profile=summaries.Profile(bin_size, bins[:, 0], bins[:, 1], copies),
        segments=[summaries.Segment(name, 0, length, 2.0, "normal") for name, length in contigs.items()]
        + [summaries.Segment(e.contig, e.start, e.end, *states[e.kind]) for e in events if e.kind in states],
        events=list(events),
    )
    return dataclasses.replace(made, **changes)


def small_event(start, old, new, *effect, **changes):
    """On chr1. `effect` is its term, gene, change of the protein and codons, and its distance from the gene."""
    term, gene, protein, codons, distance = *effect, *("intergenic_region", "a-b", "", "", None)[len(effect) :]
    kind, flanks = "SNV" if old and new else "INDEL", (dna(FLANK, start), dna(FLANK, -start - 10**9))
    made = SmallEvent(
        *(f"{kind}_{start + 1}", "chr1", start, old, new, len(old), *flanks, [], 300),
        own=SmallCall("0/1", 0.5, 20, 20),
        in_control=SmallCall("0/0", 0.0, 0, 35),
        is_lacking=False,
        effects=[GeneEffect([term], gene, "t1", "c.1A>G", protein, codons, distance)],
        product="",
    )
    return made._replace(**changes)


def small_summary(events=(), **changes):
    def by_kind(filters):
        return dict(Counter(own.kind for own in events if own.filters in filters and not own.is_lacking))

    counts = by_kind([[]]), by_kind([["InControl"]]), by_kind([[], ["InControl"]])
    filtered = dict(Counter(own.filters[0] for own in events if own.filters not in ([], ["InControl"])))
    lacking, filters = sum(own.is_lacking for own in events), {"StrandBias": "One strand", "InControl": "Shared"}
    made = SmallSummary(*counts, filtered, lacking, list(events), filters, None, [], Balance([], None), [])
    return dataclasses.replace(made, **changes)


def fold_rows(calls, **changes):
    for found in calls.events:
        for point in () if found.filters else found.breakpoints:
            for allele, energy in (("reference", -50.0), ("variant", -57.5)):
                forward = getattr(point, allele)
                for strand, sequence in (("+", forward), ("-", other_strand(forward))) if forward else ():
                    place = point.contig, point.start, point.end, strand
                    row = StructureRow(
                        *place, allele, sequence, STRUCTURE, energy, -7.5, -1.2, found.name, point.position
                    )
                    yield row._replace(**changes)


def write_reports(folder, *samples, rows=fold_rows, config=CONFIG, small=None):
    """Lays the files out as a run does. Returns the samples' pages, and last the cohort's. `small` is by name."""
    vcf, logs = folder / "cohort.vcf", [str(folder / "logs")]
    _write_cohort(vcf, samples)
    for calls in samples:
        own = folder / calls.sample
        own.mkdir()
        save(calls, own / "summary")
        write_structures(rows(calls), own / "structures.tsv")
        inputs = own / "summary", own / "structures.tsv", vcf
        if small:
            save(small[calls.sample], own / "small")
        files = {"page": own / "report.html", "overview": own / "overview", "small_summary": small and own / "small"}
        write_sample_report(*inputs, config, logs, **files)
    small_vcf = small and _write_small_cohort(folder / "small.vcf", small)
    overviews = [folder / calls.sample / "overview" for calls in samples]
    write_cohort_report(overviews, vcf, config, logs, page=folder / "report.html", small_vcf=small_vcf)
    return [*(folder / calls.sample / "report.html" for calls in samples), folder / "report.html"]


def text_of(page):
    markup = re.sub(r"<(script|style)\b.*?</\1>", "", page.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text("utf-8"))[1])


def details_of(page):
    first_block = re.search(r'class="packed">(.*?)</script>', page.read_text("utf-8"))[1]
    return json.loads(zlib.decompress(base64.b64decode(first_block)))


def _write_cohort(path, samples):
    lines = [
        "##fileformat=VCFv4.2",
        *(f'##contig=<ID={contig.name},length={contig.length},copy_number="2,2">' for contig in samples[0].contigs),
        *(f'##FILTER=<ID={name},Description="{text}">' for name, text in FILTERS.items()),
        *_FIELDS,
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *(calls.sample for calls in samples)]),
    ]
    by_sample = [{found.name: found for found in calls.events} for calls in samples]
    for name in {name: None for events in by_sample for name in events}:
        own = [events.get(name) for events in by_sample]
        best = min(filter(None, own), key=lambda found: len(found.filters))
        cells = [f"{found.genotype}:{found.allele_fraction}:{_status(found)}" if found else "0/0:0:." for found in own]
        ends = zip((best.contig, best.far_contig), best.breakends, strict=False)
        records = [(*end, f"{name}_{number}") for number, end in enumerate(ends, 1)] or [
            (best.contig, best.start, name)
        ]
        status = "PASS" if best.filters == ["InControl"] else _status(best)
        columns = "N", "<DEL>", 1, status, f"SVTYPE={best.kind}", "GT:AF:FT", *cells
        lines += ["\t".join(map(str, (*record, *columns))) for record in records]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def _write_small_cohort(path, small):
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=chr1,length=50000>", *_FIELDS]
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *small]))
    by_sample = [{own.record: own for own in one.events if not own.is_lacking} for one in small.values()]
    for position, old, new in sorted(set().union(*by_sample)):
        found = (events.get((position, old, new)) for events in by_sample)
        cells = [f"{own.own.genotype}:{own.own.allele_fraction}:{_status(own)}" if own else "0/0:0:." for own in found]
        lines.append("\t".join(["chr1", str(position), ".", old, new, "1", "PASS", ".", "GT:AF:FT", *cells]))
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path.with_name(pysam.tabix_index(str(path), preset="vcf").rpartition("/")[2])


def _status(found):
    return ";".join(found.filters) or "PASS"
