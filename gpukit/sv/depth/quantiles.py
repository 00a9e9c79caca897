"""NumPy's own quantiles select several ranks at once, which takes five times as long as one."""

import numpy as np

from gpukit.sv.evidence.bins import Floats


def around_rank(values: Floats, share: float) -> tuple[Floats, float]:
    """The values below and above a quantile, and how far between them it lies. None may be NaN."""
    rank, beyond = divmod(share * (len(values) - 1), 1)
    upper = np.partition(values, int(rank))[int(rank) :]
    return np.array([upper[0], upper[bool(beyond) :].min()]), beyond


def median(values: Floats) -> float:
    return float(around_rank(values, 0.5)[0].mean())
