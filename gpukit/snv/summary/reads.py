"""Some of the reads at a small variant, letter by letter under the reference."""

import itertools
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pysam

from gpukit.genome.reference import Reference
from gpukit.snv.summary.model import SmallEvent, SpelledRead, SpelledReads

MOST_READS = 30  # of a pile
MOST_UNLIKE = 20  # of them differ from the reference at the variant, unless there are no others

_FLANK = 30
_LONGEST_REPEAT = 60  # bases that are shown
_SHORTEST_CLIP = 8
_MOST_SEEN = 500  # records, among which those that are shown are chosen
_SKIPPED = pysam.FUNMAP | pysam.FSECONDARY | pysam.FQCFAIL | pysam.FDUP


class _Laid(NamedTuple):
    """A read along a window of the reference."""

    letters: str  # one for each base of the window
    inserted: dict[int, str]  # by the base that follows
    reverse: bool
    mapq: int

    def allele(self, first: int, last: int) -> str:
        inner = (self.inserted.get(at, "") + self.letters[at] for at in range(first, last))
        return "".join(inner) + self.inserted.get(last, "")


def spell_reads(
    event: SmallEvent, files: Sequence[pysam.AlignmentFile], reference: Reference, min_mapq: int
) -> SpelledReads:
    start, end = max(event.start - _FLANK, 0), event.start + max(min(event.repeat, _LONGEST_REPEAT), len(event.old))
    bases = reference.fetch(reference.index_of[event.contig], start, end + _FLANK).decode()
    first, last = event.start - start, end - start
    piles = [_choose(file, event.contig, start, bases, first, last) for file in files]
    widths = [0] * (len(bases) + 1)
    for read in itertools.chain(*piles):
        for at, inserted in read.inserted.items():
            widths[at] = max(widths[at], len(inserted))

    widened = [(at, width) for at, width in enumerate(widths[:-1]) if width]

    def row(letters: str, inserted: dict[int, str]) -> str:
        columns = list(letters)
        for at, width in widened:
            gap = " " if " " in letters[max(at - 1, 0) : at + 1] else "-"
            columns[at] = inserted.get(at, "").ljust(width, gap) + letters[at]
        return "".join(columns)

    return SpelledReads(
        row(bases, {}),
        first + sum(widths[:first]),
        last + sum(widths[: last + 1]),
        [[SpelledRead(row(*read[:2]), read.reverse, read.mapq < min_mapq) for read in pile] for pile in piles],
    )


def _choose(file: pysam.AlignmentFile, contig: str, start: int, bases: str, first: int, last: int) -> list[_Laid]:
    """Grouped by allele, with the reference's last. A name's hash favours no kind of read within a group."""
    if contig not in file.references:
        return []
    records = (own for own in file.fetch(contig, start, start + len(bases)) if not own.flag & _SKIPPED)
    near = (
        (own, clips)
        for own in records
        if (clips := _clips(own)) or own.reference_start <= start + first < (own.reference_end or 0)
    )
    usable = [(record, clips) for record, clips in itertools.islice(near, _MOST_SEEN) if record.query_sequence]
    usable.sort(key=lambda pair: zlib.crc32(str(pair[0].query_name).encode()))
    alike: list[_Laid] = []
    unlike: list[_Laid] = []
    sharing = Counter(clip for _, clips in usable for clip in clips)
    for record, clips in usable:
        # Most reads of a long indel are clipped. A clip that no other read has is a poor tail or an adapter.
        read = _lay(record, start, len(bases), {side for side, at in clips if sharing[side, at] > 1})
        if read.letters[first : max(last, first + 1)].strip():
            is_alike = all(
                own in (" ", base) for own, base in zip(read.letters[first:last], bases[first:], strict=False)
            )
            (alike if is_alike and not any(first <= at <= last for at in read.inserted) else unlike).append(read)
    unlike = unlike[: max(MOST_UNLIKE, MOST_READS - len(alike))]
    unlike.sort(key=lambda read: (read.allele(first, last), read.reverse))
    return unlike + sorted(alike[: MOST_READS - len(unlike)], key=lambda read: read.reverse)


def _clips(record: pysam.AlignedSegment) -> list[tuple[str, int | None]]:
    """The side and the place of each soft clip."""
    left, right = record.query_alignment_start, record.query_length - record.query_alignment_end
    sides = ("left", record.reference_start), ("right", record.reference_end)
    return [*itertools.compress(sides, (left >= _SHORTEST_CLIP, right >= _SHORTEST_CLIP))]


def _lay(record: pysam.AlignedSegment, start: int, length: int, unclipped: set[str]) -> _Laid:
    """The clips of the `unclipped` sides go straight on."""
    sequence, used = record.query_sequence or "", 0
    at = record.reference_start - start - record.query_alignment_start * ("left" in unclipped)
    pieces, inserted = [" " * min(at, length)], {}
    for operation, size in record.cigartuples or ():
        if at >= length:
            break
        is_shown = operation == pysam.CSOFT_CLIP and ("right" if used else "left") in unclipped
        if is_shown or operation in (pysam.CMATCH, pysam.CEQUAL, pysam.CDIFF):
            pieces.append(sequence[used : used + size][max(-at, 0) : length - at])
            used, at = used + size, at + size
        elif operation in (pysam.CDEL, pysam.CREF_SKIP):
            pieces.append("- "[operation == pysam.CREF_SKIP] * (min(at + size, length) - max(at, 0)))
            at += size
        elif operation in (pysam.CINS, pysam.CSOFT_CLIP):
            if operation == pysam.CINS and at >= 0:
                inserted[at] = sequence[used : used + min(size, _LONGEST_REPEAT)]
            used += size
    return _Laid("".join(pieces).ljust(length), inserted, record.is_reverse, record.mapping_quality)
