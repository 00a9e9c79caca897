"""Base calls against the codes of a sequence, eight in a word."""

from gpukit.device.twin.bits import shift_in_zeros
from gpukit.device.twin.language import Byte, Pointer
from gpukit.device.twin.on_cpu import twin
from gpukit.snv.kernels.model import NO_BASE, QUALITIES

AT_ONCE = 64  # bases, for `mismatches`

_LOW_BITS = 0x0101010101010101  # of each byte
_GATHER = 0x0102040810204080  # a factor that brings these bits together in the top byte


@twin
def _word(at: Pointer[Byte]) -> int:
    """The CPU loads it in one step."""
    return at[0] | at[1] << 8 | at[2] << 16 | at[3] << 24 | at[4] << 32 | at[5] << 40 | at[6] << 48 | at[7] << 56


@twin
def eight_match(calls: Pointer[Byte], codes: Pointer[Byte]) -> bool:
    return _word(calls) & 3 * _LOW_BITS == _word(codes)


@twin
def _eight_mismatches(calls: Pointer[Byte], codes: Pointer[Byte], least_quality: int) -> int:
    word, bases = _word(calls), _word(codes)
    # A quality has six bits, so one that is high enough carries into the seventh.
    good = ((word >> 2 & (QUALITIES - 1) * _LOW_BITS) + (QUALITIES - least_quality) * _LOW_BITS) >> 6
    known, unlike = ~(bases >> 2), word ^ bases
    return shift_in_zeros(((unlike | unlike >> 1) & good & known & _LOW_BITS) * _GATHER, 56)


@twin
def mismatches(calls: Pointer[Byte], codes: Pointer[Byte], size: int, least_quality: int) -> int:
    """A bit for each of the first `AT_ONCE` calls that has at least that quality, and differs from a known base."""
    bits, size = 0, min(size, AT_ONCE)
    if size < 8:
        for at in range(size):
            bits |= int(calls[at] & 3 != codes[at] and calls[at] >> 2 >= least_quality and codes[at] != NO_BASE) << at
        return bits
    for step in range(0, size, 8):
        at = min(step, size - 8)
        if not eight_match(calls + at, codes + at):
            bits |= _eight_mismatches(calls + at, codes + at, least_quality) << at
    return bits
