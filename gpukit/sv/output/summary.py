"""All that is known about one sample after calling, for the folding stage and the report.

Intervals are 0-based and half-open. Copy numbers are in copies, so the normal level is the contig's ploidy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpukit.formats.files.stage_files import load
from gpukit.sv.model.settings import Settings

ALLELE_FLANK = 150
LETTER_FLANK = 30


@dataclass(frozen=True)
class Quality:
    reads: int  # primary records
    mapped_share: float
    duplicate_share: float
    read_length: int
    depth: float  # at the normal copy number
    paired: bool  # whether pairs could serve as evidence
    insert_median: int  # 0 without pairs
    insert_deviation: float
    insert_counts: NDArray[np.int64]  # pairs by fragment length, from 0
    gc_percent: NDArray[np.int64]  # the GC bias curve: GC content,
    gc_depth: NDArray[np.float64]  # and depth there relative to the genome's
    origin_ratio: float  # depth at the origin of replication over that at the terminus; 1 if there is no slope
    warnings: list[str]  # whole sentences


@dataclass(frozen=True)
class Contig:
    name: str
    length: int
    circular: bool
    ploidy: int  # 0 if the sample should lack it, or if nothing is expected of it
    depth: float
    copy_number: float


@dataclass(frozen=True)
class Flagged:
    """Overlapping flagged windows of one kind, joined."""

    contig: str
    start: int
    end: int
    kind: str  # gain or loss; from the further signals, span_gap, aberrant, ratio_gain or ratio_loss
    copy_number: float


@dataclass(frozen=True)
class Segment:
    """A stretch of one copy number. The segments of a contig tile it."""

    contig: str
    start: int
    end: int
    copy_number: float
    state: str  # gain, loss or normal


@dataclass(frozen=True)
class Profile:
    """Copy number in bins, at most about 20,000 and one for each contig. Bins without usable bases are left out."""

    bin_size: int
    contig: NDArray[np.int64]  # index into the summary's contigs
    start: NDArray[np.int64]
    copy_number: NDArray[np.float64]


@dataclass(frozen=True)
class DepthPlot:
    """Mean depth in equal bins from `start`."""

    contig: str
    start: int
    bin_size: int
    depth: list[float]
    control_depth: list[float]  # empty without a control


@dataclass(frozen=True)
class Breakpoint:
    """Both alleles around one breakpoint, on the contig's forward strand, up to ALLELE_FLANK bases either side."""

    contig: str
    position: int  # the break lies before this base
    start: int  # the interval of `reference`
    end: int
    reference: str
    variant: str  # the side that is kept, and what now lies across the break; empty for a call from depth alone
    junction: int = 0  # which of the event's alignments shows it


@dataclass(frozen=True)
class JunctionAlignment:
    """Three rows of equal length. Bases that the junction uses are in upper case, the rest in lower case."""

    first_label: str  # such as "chr1:21737 (+)": the last base before the junction, 1-based
    first: str
    variant: str
    second_label: str  # empty where the far side is not in the reference
    second: str


class ReadMark(IntEnum):
    """Bits that describe a read of a pile."""

    SPLIT = 1  # it is clipped or gapped at one of the event's breaks
    PAIR = 2  # it faces a break, and its mate lies where the event would put it
    REVERSE = 4
    AMBIGUOUS = 8  # its mapping quality is under min_mapq
    ODD_MATE = 16
    NO_MATE = 32


@dataclass(frozen=True)
class SpelledBreak:
    """LETTER_FLANK bases either side of a break, of the reference and of split reads. Spaces pad a short read."""

    position: int
    reference: str
    reads: list[str]


@dataclass(frozen=True)
class Pile:
    """One sample's clipped, gapped and discordant reads in a window. The counts include those that are not kept."""

    split: int
    pairs: int
    others: int
    depth: float  # of all reads
    reads: NDArray[np.int32]  # rows of: start within the window, aligned length, both clips, start of a gap, ReadMarks
    spelled: list[SpelledBreak]


@dataclass(frozen=True)
class Pileup:
    contig: str
    start: int
    end: int
    breaks: list[int]
    piles: list[Pile]  # the sample's, and then any control's


@dataclass(frozen=True)
class ControlCall:
    """One of the sample's events, genotyped in its control."""

    genotype: str
    allele_fraction: float | None
    fragments: int
    reference_fragments: int
    copy_number: float | None


@dataclass(frozen=True)
class EventSummary:
    """The sequences are most of a summary, and few stages read them, so the caller seals them."""

    name: str  # the VCF's EVENT, the same in every sample
    kind: str  # DEL, DUP, INV, INS or BND
    contig: str
    start: int  # for a BND, start and end are its first breakpoint
    end: int
    far_contig: str | None  # the other end of a BND, or the source of an inserted copy
    far_position: int | None
    breakends: list[int]  # of a BND, the VCF's POS of the ends of its first junction; else empty
    length: int | None
    description: str  # such as "insertion of chr2:101-1300 (-), target-site duplication of 9 bp"
    filters: list[str]  # empty: PASS
    quality: int
    genotype: str
    allele_fraction: float | None
    split_reads: int
    pairs: int
    reference_fragments: int
    copy_number: float | None
    precise: bool
    homology: str
    inserted: str
    genes: list[str]
    depth_plots: Sequence[DepthPlot]  # one, or two for a BND
    alignments: list[JunctionAlignment]
    breakpoints: Sequence[Breakpoint]
    inverted_genes: list[str] = field(default_factory=list)
    in_control: ControlCall | None = None
    pileups: Sequence[Pileup] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    VERSION: ClassVar[int] = 4

    sample: str
    control: str | None
    settings: Settings
    quality: Quality
    contigs: list[Contig]
    flagged: list[Flagged]
    profile: Profile
    segments: list[Segment]
    events: list[EventSummary]  # in the VCF's order, filtered ones included
    lacking: list[str] = field(default_factory=list)  # names of the control's events that the sample lacks
    sex: str | None = None  # as in the settings, or else as inferred
    sex_contigs: list[int] = field(default_factory=list)  # X and Y, as indices into `contigs`


def load_summary(path: Path) -> Summary:
    return load(Summary, path)
