"""Letters to codes, at memory speed."""

import numpy as np
from numpy.typing import NDArray

from gpukit.device._jit import jit


@jit
def encode(letters: NDArray[np.uint8], table: NDArray[np.uint8], codes: NDArray[np.uint8]) -> int:
    """Fill `codes`, and return the set of them as bits."""
    seen = 0
    for at in range(len(letters)):
        code = table[letters[at]]
        codes[at] = code
        seen |= 1 << int(code)
    return seen
