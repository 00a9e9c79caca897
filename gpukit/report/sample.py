"""The report of one sample."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpukit.device.clock import timed
from gpukit.device.garbage import without_collections
from gpukit.formats.files.stage_files import load, save
from gpukit.report.balance import balance_track, imbalance_details, imbalance_row, imbalances, list_imbalance
from gpukit.report.calls import read_header, read_records
from gpukit.report.doubts import DOUBTS
from gpukit.report.events import event_details, event_row, list_event
from gpukit.report.findings import find, is_shared, not_sought
from gpukit.report.folds import leading_windows, read_folds
from gpukit.report.overview import Overview, SmallListing
from gpukit.report.page import pack, write_page
from gpukit.report.provenance import trace
from gpukit.report.quality import caveats, judge, quality_curves
from gpukit.report.small import list_small, small_details, small_row
from gpukit.report.wording import KINDS, STRUCTURAL
from gpukit.snv.summary.model import SmallSummary
from gpukit.sv.output.summary import ReadMark, Segment, Summary, load_summary

_Entry = tuple[dict[str, Any], Callable[[], dict[str, Any]]]  # an event's row, and what makes its details


@without_collections()
def write_sample_report(
    summary: Path,
    structures: Path,
    vcf: Path,
    config: Mapping[str, Any],
    log_folders: Sequence[str],
    *,
    page: Path,
    overview: Path,
    small_summary: Path | None = None,
    threads: int | None = 1,
) -> None:
    with timed("reading the calls and their structures"):
        calls, folds = load_summary(summary), read_folds(structures)
        small = load(SmallSummary, small_summary) if small_summary else None
    verdict = judge(calls.quality)
    findings = find(calls, small, verdict)
    contig_index = {contig.name: index for index, contig in enumerate(calls.contigs)}
    records = read_records(vcf)
    listings = [list_event(event, records[event.name], contig_index) for event in calls.events]
    entries: list[_Entry] = [
        (event_row(event, listing, calls, contig_index), partial(event_details, event, calls, folds))
        for event, listing in zip(calls.events, listings, strict=True)
    ]
    changes, carried = [segment for segment in calls.segments if segment.state != "normal"], []
    for event in small.events if small else ():
        listing = list_small(event, contig_index)
        entries.append((small_row(event, listing, calls), partial(small_details, event, calls)))
        if is_shared(event) or not (event.filters or event.is_lacking):
            carried.append(SmallListing(listing, event.contig, *event.record))
    if small:
        genes = dict(zip(small.balance.segments, small.segment_genes, strict=False))
        for part in imbalances(small.balance, calls):
            row = imbalance_row(list_imbalance(part, genes.get(part, []), contig_index))
            entries.append((row, partial(imbalance_details, part, calls)))
            changes.append(Segment(*part[:3], part.major or 2, "LOH"))
        entries.sort(key=lambda entry: (entry[0]["contig"], entry[0]["start"]))
    data = {
        "sample": calls.sample,
        "control": calls.control,
        "filters": read_header(vcf).filters,
        "annotated": bool(config.get("annotation")),
        "smallFilters": small and small.filters,
        "unlisted": findings.unlisted,
        **quality_curves(calls.quality),
        **_genome(calls, contig_index),
        "balance": small and balance_track(small.balance, contig_index),
        "events": [row for row, _ in entries],
        "doubts": DOUBTS,
        "readMarks": {mark.name: mark.value for mark in ReadMark},
        "windows": leading_windows(folds.windows),
    }
    write_page(
        "sample",
        page,
        data,
        details=pack([details for _, details in entries], threads),
        summary=calls,
        small=small,
        has_events=bool(entries),
        kinds=KINDS if small else STRUCTURAL,
        verdict=verdict,
        findings=findings,
        doubts=DOUBTS,
        not_sought=not_sought(calls, small) + folds.left_out,
        folded_windows=folds.windows,
        provenance=trace(config, log_folders),
    )
    brief = Overview(
        calls.sample,
        calls.control,
        calls.sex if calls.sex_contigs else None,
        verdict,
        findings.alarms + caveats(calls.quality, verdict) + (small.warnings if small else []),
        findings.counts,
        findings.shared_counts,
        findings.explanation,
        findings.leading,
        findings.doubtful,
        not_sought(calls, small),
        listings,
        changes,
        carried,
        small.cohort_counts if small else {},
    )
    save(brief, overview)


def _genome(calls: Summary, contig_index: Mapping[str, int]) -> dict[str, Any]:
    profile = calls.profile
    return {
        "contigs": [
            (contig.name, contig.length, contig.ploidy, round(contig.depth, 1), round(contig.copy_number, 2))
            for contig in calls.contigs
        ],
        "binSize": profile.bin_size,
        "bins": [profile.contig.tolist(), profile.start.tolist(), np.round(profile.copy_number, 2).tolist()],
        "segments": [
            (contig_index[segment.contig], segment.start, segment.end, round(segment.copy_number, 2), segment.state)
            for segment in calls.segments
        ],
    }
