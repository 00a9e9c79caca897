"""Speed of gpukit.windows beside a device copy, CuPy, NumPy and bottleneck.

python benchmarks/windows.py                      # all parts; all but `cpu` need a GPU
python benchmarks/windows.py steps --plot FILE    # one part
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from gpukit.windows import rolling

SIZE = 200
LONG_SIZE = 10_000
STEPS = (1, 2, 5, 10, 20, 50, 100, 200)
STREAMING = ("mean", "std", "max")


def depths(length):
    """Reads of 150 bases at 30x, with a pile-up at 100 times that depth in every megabase. It repeats after 16 Mb."""
    rates = np.where(np.arange(min(length, 16_000_057) + 150) % 1_000_000 < 2000, 20, 0.2)
    started = np.random.default_rng(1).poisson(rates).cumsum()
    period, values = (started[150:] - started[:-150]).astype(np.int32), np.empty(length, np.int32)
    with ThreadPoolExecutor() as pool:
        parts = np.split(values, range(len(period), length, len(period)))
        list(pool.map(lambda part: np.copyto(part, period[: len(part)]), parts))
    return values


def seconds(work, repeats=3, clock=time.perf_counter):
    """The median of a few runs, after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = clock()
        result = work()
        times.append(clock() - start)
        del result
    return statistics.median(times[1:])


def gpu_seconds(work, repeats=15):
    """The whole call, Python included, from an idle card to an idle card."""
    import cupy

    stream = cupy.cuda.get_current_stream()
    return seconds(lambda: (work(), stream.synchronize()), repeats)


def table(titles, rows):
    print("", f"| {' | '.join(titles)} |", "|---" * len(titles) + "|", sep="\n")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def cumsum_mean(xp, values):
    sums = xp.cumsum(values, dtype=np.int64)
    return (sums[SIZE:] - sums[:-SIZE]) / SIZE


def steps(options):
    import cupy

    values = cupy.asarray(depths(options.length))
    target = cupy.empty_like(values)
    copy_rate = 2 * values.nbytes / gpu_seconds(lambda: target.data.copy_from_async(values.data, values.nbytes))
    print(f"\nDevice copy: {copy_rate / 1e12:.2f} TB/s")
    rows, curves = [], {stat: [] for stat in STREAMING}
    for stat in STREAMING:
        for step in STEPS:
            short, long = (gpu_seconds(partial(rolling, values, size, step, stat)) for size in (SIZE, LONG_SIZE))
            share = (values.nbytes + rolling(values, SIZE, step, stat).nbytes) / short / copy_rate
            curves[stat].append((len(values) / short / 1e9, 100 * share))
            rows.append((stat, step, f"{1e3 * short:.3f}", f"{share:.0%}", f"{1e3 * long:.3f}", f"{long / short:.2f}"))
    table(["Statistic", "Step", "ms", "Of a copy's bandwidth", f"ms at window {LONG_SIZE:,}", "Ratio"], rows)
    if options.plot:
        plot(curves, options.plot)


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for column, (axes, label) in enumerate(
        zip(figure.subplots(1, 2), ("Billion values per second", "Per cent of a copy's bandwidth"), strict=True)
    ):
        for (stat, points), marker in zip(curves.items(), "os^", strict=True):
            axes.plot(STEPS, [point[column] for point in points], marker=marker, label=stat)
        axes.set(xscale="log", xlabel=f"Step (window {SIZE})", ylabel=label, ylim=(0, 105 if column else None))
        axes.set_xticks(STEPS, map(str, STEPS))
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def peers(options):
    import cupy
    from cupyx.scipy import ndimage

    values = cupy.asarray(depths(options.length))
    few = values[: options.length // 25]
    # For an even window, the filter gives the upper of the middle two.
    filtered = ndimage.median_filter(few[:100_000], SIZE + 1)[SIZE // 2 : -SIZE // 2]
    assert (rolling(few[:100_000], SIZE + 1, stat="median") == filtered).all()
    assert (rolling(few, SIZE)[1:] == cumsum_mean(cupy, few)).all()
    rows = []
    for stat, data, name, peer in (
        ("mean", values, "cumsum", partial(cumsum_mean, cupy)),
        ("max", values, "maximum_filter1d", partial(ndimage.maximum_filter1d, size=SIZE)),
        ("median", few, "median_filter", partial(ndimage.median_filter, size=SIZE)),
    ):
        ours, theirs = gpu_seconds(partial(rolling, data, SIZE, stat=stat)), gpu_seconds(partial(peer, data), 3)
        rows.append((stat, f"{len(data):,}", f"{1e3 * ours:.2f}", name, f"{1e3 * theirs:.1f}", f"{theirs / ours:.1f}x"))
    table(["Statistic", "Values", "ms", "CuPy's way", "ms", "Speed-up"], rows)


def others(options):
    import cupy

    values = cupy.asarray(depths(options.length // 5))
    floats, contigs = values / 7, np.linspace(0, len(values), 200_001).astype(np.int64)
    cases = {
        "median": (values, SIZE, 1, "median", {}),
        "median, step 50": (values, SIZE, 50, "median", {}),
        "median, window 10,000": (values, LONG_SIZE, 1, "median", {}),
        "median, window 1,000,000": (values, 1_000_000, 1, "median", {}),
        "mean, window 1,000,000": (values, 1_000_000, 1, "mean", {}),
        "mode": (values, SIZE, 1, "mode", {}),
        "above:20": (values, SIZE, 1, "above:20", {}),
        "histogram of 8 bins, step 50": (values, SIZE, 50, "histogram", {"bins": range(0, 81, 10)}),
        "mean, step 50, 200,000 contigs": (values, SIZE, 50, "mean", {"offsets": contigs, "clip": True}),
        **{f"{stat} of float64": (floats, SIZE, 1, stat, {}) for stat in (*STREAMING, "median")},
    }
    times = {name: gpu_seconds(partial(rolling, *case[:4], **case[4]), 3) for name, case in cases.items()}
    table([f"Work on {len(values):,} values", "ms"], [(name, f"{1e3 * taken:.2f}") for name, taken in times.items()])


def host(options):
    values = depths(options.length)
    start = time.perf_counter()
    rolling(values, SIZE, device="gpu")
    times = {"GPU, first call": time.perf_counter() - start}
    for device in ("gpu", "cpu"):
        times[device.upper()] = seconds(partial(rolling, values, SIZE, device=device), 5)
    times["NumPy's cumsum"] = peer = seconds(partial(cumsum_mean, np, values), 1)
    rows = [(name, f"{1e3 * taken:.0f}", f"{peer / taken:.1f}x") for name, taken in times.items()]
    table([f"Mean of {len(values):,} values, NumPy in and out", "ms", "Speed-up"], rows)


def genome(options):
    import cupy

    values, rows = depths(int(12.4 * options.length)), []
    for length in (len(values) // 4, len(values) // 2, len(values)):
        cupy.get_default_memory_pool().free_all_blocks()
        start = time.perf_counter()
        means = rolling(values[:length], SIZE, device="gpu", max_memory=2 * 10**9)
        taken, held = time.perf_counter() - start, cupy.get_default_memory_pool().total_bytes()
        with ThreadPoolExecutor() as pool:
            equal = all(pool.map(partial(equals_cpu, values, means), range(0, len(means), 1 << 20)))
        rows.append((f"{length:,}", f"{taken:.2f}", f"{1e9 * taken / length:.2f}", f"{held / 1e6:.0f}", equal))
        del means
    table(["Values, under a budget of 2 GB", "s", "ns per value", "MB held on the card", "Equal to the CPU's"], rows)


def equals_cpu(values, means, first):
    part = means[first : first + (1 << 20)]
    return np.array_equal(part, rolling(values[first : first + len(part) + SIZE - 1], SIZE, device="cpu", threads=1))


def cpu(options):
    import bottleneck

    random, length, rows = np.random.default_rng(2), options.length // 25, []
    for name, values in (
        ("depth", depths(length)),
        ("Poisson noise", random.poisson(30, length).astype(np.int32)),
        ("float64 noise", random.normal(size=length)),
    ):
        for stat in (*STREAMING, "median"):
            both = (
                partial(rolling, values, SIZE, 1, stat, "cpu", threads=1),
                partial(getattr(bottleneck, f"move_{stat}"), values, SIZE),
            )
            # In turns, since the cost of fresh memory drifts, and is most of the time for a mean.
            turns = [
                [seconds(work, 1, time.process_time) for work in both]
                for _ in range({"mean": 25, "median": 1}.get(stat, 3))
            ]
            ours, theirs = length / 1e6 / np.median(turns, axis=0)
            rows.append((name, stat, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}x"))
    table(["Values", "Statistic", "Million per second, one core", "bottleneck", "Ratio"], rows)


PARTS = {part.__name__: part for part in (host, steps, peers, others, genome, cpu)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--length", type=int, default=250_000_000, help="values in the main parts; the rest scale")
    parser.add_argument("--plot", help="the file for the plot of speed against step")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    for name in options.parts or PARTS:
        PARTS[name](options)


if __name__ == "__main__":
    main()
