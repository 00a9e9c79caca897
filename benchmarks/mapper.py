"""The mapper's speed: the index, the kernels alone, and the whole command, beside bwa mem if that is asked for.

    python benchmarks/mapper.py REFERENCE FQ1 FQ2 --folder WORK --device gpu --steps index kernels caps command

`kernels` maps the first reads with them already on the device, and leaves the alignments there. `caps` maps them again
with every limit ten times as high, and counts the places that change. `bwa` needs bwa on the PATH.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from gpukit.device.choice import describe_gpus
from gpukit.device.twin.launch import Card, Processor
from gpukit.device.workers import Worker, gpu_workers
from gpukit.mapper.batch import Batch, LoadedIndex
from gpukit.mapper.index import Index
from gpukit.mapper.kernels.model import Limits
from gpukit.mapper.mapping import WORKERS_A_CARD, Mapper
from gpukit.reads.bam.records import Records
from gpukit.reads.batch import flags
from gpukit.reads.batch.fastq_batches import read_batches

STEPS = ("index", "kernels", "caps", "records", "bwa", "command")


def timed_process(label: str, *command: object, **options) -> float:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{label}: {seconds:.1f} s, {cpu_seconds:.1f} CPU s, {usage.ru_maxrss / 1e6:.1f} GB", flush=True)
    return cpu_seconds


def first_batches(options, batch_bases: int) -> list:
    taken, reads = [], 0
    with contextlib.closing(read_batches(options.first, options.second, batch_bases, options.threads)) as batches:
        while reads < options.reads and (batch := next(batches, None)):
            taken.append(batch)
            reads += len(batch.offsets) - 1
    return taken


def time_kernels(index: Index, options) -> None:
    mapper = Mapper(index, options.device, 1, 0)
    sources = first_batches(options, mapper.batch_bases)
    inserts, reads = mapper.measure_inserts(sources[0]), sum(len(source.offsets) - 1 for source in sources)
    del mapper
    on_gpu, seconds = options.device == "gpu", Counter()
    workers, kind = (gpu_workers(WORKERS_A_CARD), Card) if on_gpu else ([Worker(None)], Processor)

    def wait() -> None:
        if on_gpu:
            Card().xp.cuda.get_current_stream().synchronize()

    class Timed(kind):
        def run(self, kernel, *arguments):
            wait()
            start = time.perf_counter()
            super().run(kernel, *arguments)
            wait()
            seconds[kernel.function.__name__] += time.perf_counter() - start

    def align(source, processor):
        batch = Batch(source, loaded, inserts, Limits(), processor(), 1 << 34)
        wait()
        return lambda: (batch.trace(batch.place()), wait())[1]

    def rate(chosen: list[Worker], processor) -> float:
        turns = [chosen[number % len(chosen)] for number in range(len(sources))]
        tasks = [
            worker.submit(align, source, processor).result() for worker, source in zip(turns, sources, strict=True)
        ]
        start = time.perf_counter()
        for running in [worker.submit(task) for worker, task in zip(turns, tasks, strict=True)]:
            running.result()
        return reads / (time.perf_counter() - start)

    loaded = workers[0].submit(lambda: LoadedIndex.load(index, kind())).result()
    rates = [rate(workers, kind) / 1e6 for _ in range(3)]
    print(f"kernels, {reads:,} reads: {rates[0]:.3f} M reads/s cold, {max(rates[1:]):.3f} warm")
    rate(workers[:1], kind)
    whole = reads / rate(workers[:1], Timed)
    seconds["sorting, copying and waiting"] = whole - seconds.total()
    print("ns a read, one at a time:", ", ".join(f"{name} {1e9 * s / reads:.1f}" for name, s in seconds.most_common()))


def primary_places(index: Index, options, limits: Limits) -> np.ndarray:
    mapper, places = Mapper(index, options.device, options.threads, 0, limits), []
    for mapped in mapper.map_lane(first_batches(options, 1 << 24), "lane"):
        records = Records(mapped.data, mapped.offsets, len(index.contigs.names))
        starts = records.start - records.details().left_clip
        places.append(np.stack([records.contig, starts, records.mapq], 1)[records.flag & flags.SUPPLEMENTARY == 0])
    return np.concatenate(places)


def compare_caps(index: Index, options) -> None:
    usual, raised = (primary_places(index, options, Limits(*(factor * cap for cap in Limits()))) for factor in (1, 10))
    moved = (usual[:, 0] != raised[:, 0]) | (abs(usual[:, 1] - raised[:, 1]) > 20)
    placed, sure = np.maximum(usual[:, 2], raised[:, 2]) > 0, usual[:, 2] >= 20
    print(
        f"caps x10, {len(usual):,} reads: {100 * moved.mean():.3f}% move; {100 * (moved & placed).mean():.3f}% with "
        f"MAPQ above 0 in either run; {100 * (moved & sure).mean():.4f}% with MAPQ 20 or more"
    )


def time_records(index: Index, options) -> float:
    """CPU seconds from FASTQ to unsorted records, as bwa mem gives them."""
    start, cpu_start = time.perf_counter(), time.process_time()
    mapper = Mapper(index, options.device, options.threads, 0)
    batches = read_batches(options.first, options.second, mapper.batch_bases, options.threads)
    count = sum(len(mapped.offsets) - 1 for mapped in mapper.map_lane(batches, "lane"))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"FASTQ to {count:,} records: {seconds:.1f} s, {cpu_seconds:.1f} CPU s", flush=True)
    return cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("reference", "first", "second"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="for the index and the BAM")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--reads", type=int, default=5_000_000, help="for `kernels` and `caps`")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=["index", "kernels", "command"])
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    path, steps, reads = options.folder / "genome.index", options.steps, (options.first, options.second)
    gpukit, common = (sys.executable, "-m", "gpukit"), ("--device", options.device, "--threads", options.threads)
    if "index" in steps:
        timed_process("gpukit index", *gpukit, "index", options.reference, "-o", path, *common)
    if "command" in steps:
        timed_process("gpukit map", *gpukit, "map", path, *reads, "-o", options.folder / "reads.bam", *common)
        print(f"BAM: {(options.folder / 'reads.bam').stat().st_size / 1e9:.3f} GB")
    if options.device == "gpu":
        print(*describe_gpus())
    index = Index.open(path)
    if "kernels" in steps:
        time_kernels(index, options)
    if "caps" in steps:
        compare_caps(index, options)
    ours = time_records(index, options) if {"records", "bwa"} & set(steps) else 0
    if "bwa" in steps:
        quiet, prefix = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}, options.folder / "bwa"
        timed_process("bwa index", "bwa", "index", "-p", prefix, options.reference, **quiet)
        theirs = timed_process("bwa mem", "bwa", "mem", "-t", options.threads, prefix, *reads, **quiet)
        print(f"gpukit takes 1/{theirs / ours:.1f} of bwa mem's CPU time")


if __name__ == "__main__":
    main()
