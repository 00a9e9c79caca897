"""How the memory for sorting a sample is shared out."""

import os
from dataclasses import dataclass
from pathlib import Path

from gpukit._errors import InputError

_MOST_BY_DEFAULT = 30 * 10**9  # with the mapper beside it, a human genome then stays within 48 GB


@dataclass(frozen=True)
class Budget:
    """In bytes, but for `open_runs`."""

    run: int  # of records that are sorted together
    open_runs: int  # runs that are sorted side by side
    piece: int  # of a run, packed together. The merge holds one piece of every run.
    task: int  # of records or signatures that a thread takes at a time, once all are in
    plain: int  # of records that are kept without packing them
    kept: int  # all that waits in memory; the rest waits on disk

    @staticmethod
    def of(memory: int | None, threads: int) -> "Budget":
        if memory is None:
            memory = min(usable_memory() // 3, _MOST_BY_DEFAULT)
        if memory < 1:
            raise InputError(f"The memory for sorting must be more than {memory} bytes.")
        run = min(memory // (8 * min(threads, 8)) + 1, 1 << 27)
        open_runs = min(threads, memory // (8 * run) + 1)
        return Budget(
            run=run,
            open_runs=open_runs,
            piece=min(run // 16 + 1, 1 << 18),
            task=min(memory // (32 * threads) + 1, 1 << 25),
            plain=memory // 16,
            kept=memory - 2 * run * (open_runs + 1),
        )


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's, or less if a container or a scheduler has put this process in a control group with a limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            base = root / "sys/fs/cgroup" / controllers / folder.relative_to("/")
            for file in filter(Path.exists, (base / "memory.max", base / "memory.limit_in_bytes")):
                if (text := file.read_text().strip()).isdigit():
                    limits.append(int(text))
    return min(limits)
