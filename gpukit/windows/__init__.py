"""Exact statistics of sliding windows, with the same bits on the CPU and the GPU."""

from gpukit.windows._layout import Bounds
from gpukit.windows._rolling import rolling, rolling_stream, window_bounds

__all__ = ["Bounds", "rolling", "rolling_stream", "window_bounds"]
