"""Reads of 150 bp against targets of 400 bp, resident on the card and from Python strings; then long pairs.

python benchmarks/align_pairs.py [--device cpu] [--pairs 1000000]
"""

import argparse
import functools
import statistics
import time

import numpy as np

from gpukit.align import Scoring, align_pairs, score_pairs
from gpukit.align._inputs.costs import LOCAL
from gpukit.align._inputs.sequences import Sequences
from gpukit.align._kernels.tasks import PairTask
from gpukit.align._pairwise.pairs import checked_pairs

READ, TARGET = 150, 400
SCORING = Scoring(match=2)


def median_seconds(function, *arguments, **options):
    seconds = []
    for _ in range(4):  # the first run compiles
        start = time.perf_counter()
        function(*arguments, **options)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def strings(letters, codes):
    text, length = codes.tobytes().translate(letters.encode().ljust(256)).decode(), codes.shape[1]
    return [text[start : start + length] for start in range(0, len(text), length)]


def read_pairs(rng, count):
    """Each read is from its target, with a 2 bp deletion and a substitution in 50 bases."""
    targets = rng.integers(0, 4, (count, TARGET), np.uint8)
    reads = np.hstack([targets[:, 100:170], targets[:, 172 : 102 + READ]])
    reads ^= rng.integers(0, 50, reads.shape, np.uint8) == 0
    return strings("ACGT", reads), strings("ACGT", targets)


def report(label, count, seconds):
    print(f"{label}: {count * READ * TARGET / seconds / 1e12:.3f} TCUPS, {count / seconds / 1e6:.2f} M pairs/s")


def resident(reads, targets):
    """From the launch until the results are on the host."""
    from gpukit.align._pairwise.gpu import Job

    def run(job):
        job.launch()
        job.results()

    pairs = checked_pairs(Sequences.of(reads, "reads"), Sequences.of(targets, "targets"), SCORING, LOCAL)
    for label, task in (("scores", PairTask.READS), ("CIGARs", PairTask.TRACE)):
        report(f"{label}, resident", len(reads), median_seconds(run, Job(task, pairs, SCORING._costs, LOCAL)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    measure = functools.partial(median_seconds, device=arguments.device)
    pairs = read_pairs(rng, arguments.pairs)
    if arguments.device == "gpu":
        resident(*pairs)
    report("scores, from strings", arguments.pairs, measure(score_pairs, *pairs, SCORING))
    report("CIGARs, from strings", arguments.pairs, measure(align_pairs, *pairs, SCORING))
    for letters, length in (("ARNDCQEGHILKMFPSTWYV", 35_213), ("ACGT", 100_000)):  # the first is titin's length
        long = strings(letters, rng.integers(0, len(letters), (1, length)).astype(np.uint8))
        print(f"{length:,} letters against themselves, with the CIGAR: {measure(align_pairs, long, long):.2f} s")
