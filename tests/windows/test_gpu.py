"""What only the GPU path has: its tile shapes, resident arrays, budgets of memory and several cards."""

import numpy as np
import pytest

from gpukit import InputError
from gpukit.windows import rolling
from tests.windows.oracle import as_bytes

TILED = ["mean", "std", "min", "median", "quantile:0.9"]
EVERY = [*TILED, "sum", "mode", "above:20", "histogram"]
BINS = [0, 10, 25, 40]


def depths(length, dtype=np.int32):
    return np.random.default_rng(length).poisson(25, length).astype(dtype)


@pytest.mark.parametrize(
    ("size", "step"),
    [
        *((size, 1) for size in (1, 17, 18, 35, 1100, 2200, 3360, 4500, 10_000, 13_441, 70_000)),
        *((200, step) for step in (2, 8, 15, 16, 33, 200, 256, 1024, 1025)),
        *((size, step) for size in (10_000, 90_001) for step in (3, 50, 200, 4100)),
    ],
)
def test_every_shape_of_tile(gpu, size, step):
    values = depths(150_000)
    values[::4999] = 3_000_000
    options = {"offsets": [0, 3, 120_001, 150_000], "clip": True}
    expected = rolling(values, size, step, TILED, "cpu", **options)
    assert as_bytes(rolling(values, size, step, TILED, gpu, **options)) == as_bytes(expected)


@pytest.mark.parametrize("magnitudes", [120, 350, 2000])
@pytest.mark.parametrize(("size", "step"), [(5, 1), (700, 1), (50, 20), (1100, 2000)])
@pytest.mark.parametrize("stat", ["mean", "std"])
def test_sums_of_many_words_in_every_kernel(gpu, stat, size, step, magnitudes):
    random = np.random.default_rng(magnitudes)
    values = np.ldexp(random.normal(size=6000), np.sort(random.integers(-magnitudes // 2, magnitudes // 2, 6000)))
    assert rolling(values, size, step, stat, gpu).tobytes() == rolling(values, size, step, stat, "cpu").tobytes()


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_cupy_in_and_out(gpu, dtype):
    import cupy

    values = depths(6000, dtype)
    resident = cupy.asarray(values)
    for part in (slice(1, None), slice(None, None, -2), slice(0)):
        expected = as_bytes(rolling(values[part], 50, 3, EVERY, "cpu", bins=BINS))
        for device in (gpu, "auto", "cpu"):
            results = rolling(resident[part], 50, 3, EVERY, device, bins=BINS)
            assert as_bytes({name: result.get() for name, result in results.items()}) == expected


@pytest.mark.parametrize("cards", ["0", "0,0,0"])
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_streaming_in_small_pieces(gpu, monkeypatch, cards, dtype):
    monkeypatch.setenv("GPUKIT_GPUS", cards)
    values = depths(12_000, dtype)
    if dtype == np.float32:
        values[5000:5100] = np.nan
    options = {"offsets": [0, 70, 9000, 12_000], "clip": True, "bins": BINS}
    expected = rolling(values, 100, 7, EVERY, "cpu", **options)
    assert as_bytes(rolling(values, 100, 7, EVERY, gpu, max_memory=1 << 20, **options)) == as_bytes(expected)


@pytest.mark.parametrize("stat", ["std", "median", "quantile:0.3", "mode", "histogram"])
@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_the_budget_holds(gpu, stat, dtype):
    import cupy

    class Peak(cupy.cuda.MemoryHook):
        most = 0

        def malloc_postprocess(self, **details):
            self.most = max(self.most, cupy.get_default_memory_pool().used_bytes())

    values = depths(600_000, dtype)
    if dtype == np.float64:
        values = np.where(values == 20, np.nan, values / 3)
    resident, bins, budget = cupy.asarray(values), BINS if stat == "histogram" else None, 8 << 20
    before = cupy.get_default_memory_pool().used_bytes()
    with Peak() as peak:
        result = rolling(resident, 200, 1, stat, gpu, bins=bins, min_count=1, max_memory=budget)
    assert result.nbytes <= peak.most - before <= result.nbytes + budget
    assert result.get().tobytes() == rolling(values, 200, 1, stat, "cpu", bins=bins, min_count=1).tobytes()


def test_a_budget_too_small_for_one_window(gpu):
    with pytest.raises(InputError, match="Raise max_memory"):
        rolling(depths(100_000), 50_000, device=gpu, max_memory=100_000)
