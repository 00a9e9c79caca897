"""The fixed-point format in which the sums of one piece are exact.

Every finite value is a whole multiple of some power of two, so sums of values and of squares are integers. Both
processors add those integers without rounding, in any order, and round once at the end:

    sum = round(S)    mean = round(S) / n    var = round(n * Q - S * S) / (n * n)    std = sqrt(var)

The result therefore depends on the window's values alone, and not on the format, the piece or the processor.
"""

from typing import NamedTuple

from gpukit._errors import InputError

_LIMB_COUNTS = (1, 2, 4, 8, 34)  # few, since each is compiled apart; 34 spans all of float64


class FixedPoint(NamedTuple):
    unit: int  # values are multiples of 2 ** unit
    limbs: int  # words of 64 bits in a sum, sign included; squares take twice as many

    @classmethod
    def holding(cls, lowest_bit: int, highest_bit: int, size: int) -> "FixedPoint":
        """For sums of `size` values that are multiples of 2 ** lowest_bit, and at most 2 ** highest_bit in size."""
        if highest_bit < lowest_bit:
            return cls(0, 1)
        bits = highest_bit - lowest_bit + size.bit_length() + 1
        return cls(lowest_bit, next(limbs for limbs in _LIMB_COUNTS if 64 * limbs >= bits))


def overflow_error() -> InputError:
    return InputError("The sum of a window does not fit 64 bits. Ask for the mean, or convert the values to float64.")
