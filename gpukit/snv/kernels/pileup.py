"""The pile-up, as a list of the places where reads differ from the reference. Sorting it stacks the reads."""

from typing import NamedTuple

from gpukit.device.twin.bits import count_ones, trailing_zeros, without_lowest
from gpukit.device.twin.language import Byte, Int32, Int64, Pointer
from gpukit.device.twin.launch import kernel
from gpukit.device.twin.on_cpu import twin
from gpukit.reads.bam.record_layout import ALIGNED, ON_READ, ON_REFERENCE, SOFT_CLIP
from gpukit.reads.bam.record_layout import DELETION as DELETED
from gpukit.reads.bam.record_layout import INSERTION as INSERTED
from gpukit.snv.kernels.compare import AT_ONCE, eight_match, mismatches
from gpukit.snv.kernels.model import NO_BASE, Pile
from gpukit.snv.model.variants import DIGEST_BITS, DIGEST_PRIME, INSERTION, LONGEST, OFFSET_SHIFT, SNV

# A difference is a variant's key, with its offset from the pile's origin, and then how far it was moved to the left.
SHIFT_BITS = 8
FARTHEST_SHIFT = (1 << SHIFT_BITS) - 1
UNUSABLE = -1

# Mappers clip a read rather than open a long gap near its end. So the end of a clip is sought in the reference nearby.
_SEED = 12  # bases that must match
_FARTHEST_SEED, _LONGEST_HIDDEN = 80, 64
_OVERRUN = 20  # bases by which a mapper may have aligned beyond the gap
_MOST_MISMATCHES = 2


class _Clip(NamedTuple):
    """Both pointers are at the first clipped base; `step` leads away from the aligned part."""

    calls: Pointer[Byte]
    reference: Pointer[Byte]
    step: int


@twin
def _difference(place: int, kind: int, digest: int, shift: int) -> int:
    return (place - shift << OFFSET_SHIFT | kind << DIGEST_BITS | digest) << SHIFT_BITS | shift


@twin
def snv_at(place: int, call: int) -> int:
    return _difference(place, SNV, call & 3, 0)


@twin
def deletion_at(reference: Pointer[Byte], place: int, size: int) -> int:
    for step in range(size):
        if reference[place + step] == NO_BASE:
            return UNUSABLE
    for shift in range(FARTHEST_SHIFT + 1):
        if reference[place - shift - 1] != reference[place - shift - 1 + size]:
            return _difference(place, size, 0, shift)
    return UNUSABLE


@twin
def insertion_at(reference: Pointer[Byte], place: int, calls: Pointer[Byte], size: int) -> int:
    for step in range(size):
        if calls[step] < 4 or reference[place] == NO_BASE:
            return UNUSABLE
    for shift in range(FARTHEST_SHIFT + 1):
        if reference[place - shift - 1] != calls[(-shift - 1) % size] & 3:
            digest = 0
            for step in range(size):
                digest = (4 * digest + (calls[(step - shift) % size] & 3)) % DIGEST_PRIME
            return _difference(place, INSERTION + size, digest, shift)
    return UNUSABLE


@twin
def _misses(clip: _Clip, index: int, gap: int) -> int:
    return int(clip.calls[index * clip.step] & 3 != clip.reference[(index + gap) * clip.step])


@twin
def _find_gap(clip: _Clip, length: int, aligned: int) -> tuple[int, int]:
    """Where the gap starts, and the bases that it skips: negative for an insertion, and 0 if no gap fits."""
    fewest, best_start, best_gap, first = _MOST_MISMATCHES + 1, 0, 0, -min(aligned - 1, _OVERRUN)
    lowest = length - 8 if clip.step > 0 else 1 - length  # of the last eight bases, in memory
    for trial in range(2, 2 * _LONGEST_HIDDEN + 2):
        gap = trial >> 1 if trial & 1 else -(trial >> 1)
        if not eight_match(clip.calls + lowest, clip.reference + (lowest + gap * clip.step)):
            continue
        extra, seeded = max(-gap, 0), 0
        while seeded < _SEED and not _misses(clip, length - 1 - seeded, gap):
            seeded += 1
        if seeded < _SEED:
            continue
        misses = 0
        for index in range(first + extra, length):
            misses += _misses(clip, index, gap)
        for start in range(first, length - _SEED - extra + 1):
            if misses < fewest:
                fewest, best_start, best_gap = misses, start, gap
            misses += _misses(clip, start, 0) - _misses(clip, start + extra, gap)
    return best_start, best_gap


@twin
def _hidden_gap(pile: Pile, at: int, place: int, step: int, clipped: int, aligned: int) -> tuple[int, int]:
    """The difference and the source of an indel that explains a clip."""
    start, gap = _find_gap(_Clip(pile.calls + at, pile.reference + place, step), min(clipped, _FARTHEST_SEED), aligned)
    place = place + start if step > 0 else place - start - max(gap, 0) + 1
    at = at + start if step > 0 else at - start - max(-gap, 0) + 1
    if gap == 0:
        return UNUSABLE, 0
    if gap > 0:
        return deletion_at(pile.reference, place, gap), at
    return insertion_at(pile.reference, place, pile.calls + at, -gap), at


@kernel
def count_differences(row: int, pile: Pile, least_quality: int, counts: Pointer[Int32]) -> None:
    """Gaps, long clips, and mismatches of at least that quality."""
    read = pile.reads[row]
    calls, reference, count = pile.calls + read.calls, pile.reference + (read.start - pile.origin), 0
    for operation in range(read.operations):
        code = pile.cigars[read.cigar + operation]
        kind, size = code & 15, code >> 4
        if ALIGNED >> kind & 1:
            for step in range(0, size, AT_ONCE):
                count += count_ones(mismatches(calls + step, reference + step, size - step, least_quality))
        count += int(INSERTED <= kind <= DELETED)
        calls = calls + size * (ON_READ >> kind & 1)
        reference = reference + size * (ON_REFERENCE >> kind & 1)
    counts[row] = count + int(read.left_clip >= _SEED) + int(read.right_clip >= _SEED)


@kernel
def list_differences(
    row: int,
    pile: Pile,
    least_quality: int,
    offsets: Pointer[Int64],
    differences: Pointer[Int64],
    sources: Pointer[Int64],
) -> None:
    """A source is the first base call that a difference holds."""
    read, out = pile.reads[row], offsets[row]
    at, place, is_first = read.calls, read.start - pile.origin, True
    for operation in range(read.operations):
        if out == offsets[row + 1]:
            return
        code = pile.cigars[read.cigar + operation]
        kind, size = code & 15, code >> 4
        if ALIGNED >> kind & 1:
            for first in range(0, size, AT_ONCE):
                calls, reference = pile.calls + (at + first), pile.reference + (place + first)
                bits = mismatches(calls, reference, size - first, least_quality)
                while bits:
                    step, bits = first + trailing_zeros(bits), without_lowest(bits)
                    differences[out], sources[out] = snv_at(place + step, pile.calls[at + step]), at + step
                    out += 1
        elif INSERTED <= kind <= DELETED:
            differences[out], sources[out] = UNUSABLE, at
            if 0 < size <= LONGEST and read.start < place + pile.origin < read.end:
                if kind == DELETED:
                    differences[out] = deletion_at(pile.reference, place, size)
                else:
                    differences[out] = insertion_at(pile.reference, place, pile.calls + at, size)
            out += 1
        elif kind == SOFT_CLIP and (read.left_clip if is_first else read.right_clip) >= _SEED:
            step = -1 if is_first else 1
            beside = pile.cigars[read.cigar + operation - step]
            aligned = (beside >> 4) * (ALIGNED >> (beside & 15) & 1)
            difference, source = _hidden_gap(
                pile, at + (size - 1) * int(is_first), place - int(is_first), step, size, max(aligned, 1)
            )
            differences[out], sources[out] = difference, source
            out += 1
        is_first = is_first and not ALIGNED >> kind & 1
        at += size * (ON_READ >> kind & 1)
        place += size * (ON_REFERENCE >> kind & 1)
