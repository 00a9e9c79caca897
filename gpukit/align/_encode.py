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


@jit
def gather(codes: NDArray[np.uint8], starts: NDArray[np.int64], offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
    """The stretches from `starts` on, laid end to end at `offsets`."""
    gathered = np.empty(offsets[-1], np.uint8)
    for number in range(len(starts)):
        source, target = codes[starts[number] :], gathered[offsets[number] : offsets[number + 1]]
        for at in range(len(target)):
            target[at] = source[at]
    return gathered
