"""What the pool costs, on a real HTCondor on loopback, and from that an estimate for pools of other sizes.

make benchmark-pool
"""

import contextlib
import io
import math
import os
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.schedulers.condor import Desktop, Pool
from tests.schedulers.lab import Lab
from tests.schedulers.machines import Workflow, site, wait_for

SHARDS, EVICTIONS, KEPT_MB = 40, 10, 2500
SHARD_SECONDS, CORES = 60, 8
PROFILE = ["--profile", "profiles/pool"]

KEEPING = """
config.update(outdir="kept", device="cpu", pool=dict(requirements=None, recompute=False, straggler_seconds=1000))

rule keep:
    input: index="large"
    output: done="kept/done"
    log: "kept/log"
    resources: mem_mb=100, pool_shard=1, pool_kept="index"
    script: "keep.py"
"""


def cpu_seconds(process: psutil.Process) -> float:
    """With its descendants, running or ended."""
    return sum(sum(member.cpu_times()[:4]) for member in (process, *process.children(recursive=True)))


def sensor_percent(desktop: Desktop) -> float:
    """With every source of input, and the relay that hands its readings to HTCondor."""
    sources = ["x11", "logind", "/dev/tty[0-9]*", "/dev/pts/[0-9]*", desktop.keyboard]
    desktop.gpukit("tune", *(word for source in sources for word in ("--input", source)))
    family = desktop.master.children(recursive=True)
    watchers = [member for member in family if re.search(r"_sensor|relay\.sh", " ".join(member.cmdline()))]
    before, seconds = sum(map(cpu_seconds, watchers)), 30
    time.sleep(seconds)
    used = sum(map(cpu_seconds, watchers)) - before
    desktop.gpukit("tune", "--input", desktop.keyboard)
    return 100 * used / seconds


def overheads(pool: Pool, lab: Lab) -> tuple[float, float, float, float]:
    """For each of many tiny shards on one core: its wall time, and the CPU of desktop, HTCondor and Snakemake."""
    workflow = lab.snakemake("search", *PROFILE, outdir="many")
    wait_for(lambda: "rule search_shard" in workflow.said, "the first shard")
    snakemake = psutil.Process(workflow.process.pid)

    def clocks() -> list[float]:
        return [cpu_seconds(pool.desktops[0].master), cpu_seconds(pool.master), sum(snakemake.cpu_times()[:2])]

    def finished(count: int) -> float:
        wait_for(lambda: workflow.said.count("(Rule: search_shard)") >= count, f"{count} shards", 900)
        return time.monotonic()

    before, first = clocks(), finished(1)
    last, after = finished(SHARDS), clocks()
    workflow.finish()
    desktop, condor, main = ((end - start) / SHARDS for start, end in zip(before, after, strict=True))
    return (last - first) / (SHARDS - 1), desktop, condor, main


def evictions(pool: Pool, lab: Lab) -> tuple[list[float], list[float]]:
    """Seconds from an owner's input to the task's end, and from the desktop's being idle again to the next task."""
    desktop, gone, back = pool.desktops[0], [], []
    desktop.prefix_tasks("trap '' TERM; sleep 600")
    workflow = lab.snakemake("search", *PROFILE, outdir="evicted", config=["search={queries: first.fa}"])
    wait_for(desktop.tasks, "a task")
    for trial in range(EVICTIONS):
        time.sleep(1 + 0.13 * trial)  # at every phase of the sensor's and HTCondor's polling
        desktop.owner_returns()
        started = time.monotonic()
        wait_for(lambda: not desktop.tasks(), "the task to end")
        gone.append(time.monotonic() - started)
        if trial == EVICTIONS - 1:
            desktop.prefix_tasks(None)
        desktop.owner_leaves()
        wait_for(lambda: (desktop.folder / "state").read_text() == "idle", "the desktop to be idle")
        started = time.monotonic()
        wait_for(desktop.tasks, "the task to start again")
        back.append(time.monotonic() - started)
    workflow.finish()
    return gone, back


def fetch_rate(lab: Lab) -> float:
    """MB/s into a desktop's cache, with encryption, hashing and the disk."""
    lab.write("keep.smk", KEEPING)
    lab.write("keep.py", "open(snakemake.output.done, 'w').close()")
    with (lab.folder / "large").open("wb") as file:
        file.truncate(KEPT_MB * 10**6)
    Workflow(lab.folder, ["--snakefile", "keep.smk", *PROFILE], lab.variables).finish()
    seconds, size = re.findall(r"in (\S+) s, fetching (\d+)", (lab.folder / "kept/log").read_text())[0]
    return int(size) / 1e6 / float(seconds)


def useful_share(mean_idle_seconds: float, overhead: float, delay: float) -> float:
    """Of idle time, with exponential idle periods: the last shard of each is lost, and the first starts late."""
    finished = math.exp(-delay / mean_idle_seconds) / math.expm1((SHARD_SECONDS + overhead) / mean_idle_seconds)
    return finished * SHARD_SECONDS / mean_idle_seconds


def main() -> None:
    with site() as folder, contextlib.redirect_stdout(io.StringIO()):  # a Workflow prints all that Snakemake says
        pool, desktop = Pool(folder), Desktop(folder, "ada")
        desktop.join(pool.invitation)
        pool.desktops.append(desktop)
        shutil.copytree(desktop.folder / "cache", folder / "compiled")
        lab = Lab(folder, SHARDS)
        sensor = sensor_percent(desktop)
        slot, on_desktop, in_condor, in_snakemake = overheads(pool, lab)
        gone, back = evictions(pool, lab)
        rate = fetch_rate(lab)
        desktop.gpukit("leave")
        pool.gpukit("leave", "--manager")

    print(f"load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")
    print(f"sensor: {sensor:.2f}% of a core")
    print(f"a tiny shard holds its core for {slot:.2f} s")
    print(f"CPU for it: desktop {on_desktop:.2f} s, HTCondor {in_condor:.3f} s, Snakemake {in_snakemake:.3f} s")
    print(f"input to task gone: median {statistics.median(gone):.1f} s, longest {max(gone):.1f} s")
    print(f"idle to task running: median {statistics.median(back):.1f} s, longest {max(back):.1f} s")
    print(f"into the cache: {rate:.0f} MB/s")
    print(f"Estimate for {SHARD_SECONDS} s shards on idle desktops of {CORES} cores:")
    for minutes in (12, 20):
        share = useful_share(60 * minutes, slot, statistics.median(back))
        for desktops in (32, 1000):
            cores = desktops * CORES * share
            shards = cores / SHARD_SECONDS
            print(
                f"  {minutes} min, {desktops} desktops: {share:.0%} useful, {cores:.0f} cores, {shards:.1f} shards/s, "
                f"for which HTCondor needs {shards * in_condor:.1f} cores and Snakemake {shards * in_snakemake:.1f}"
            )


if __name__ == "__main__":
    main()
