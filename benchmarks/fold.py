"""Speed of gpukit.rna beside ViennaRNA, from Python strings to results on the host.

python benchmarks/fold.py GENOME.fa[.gz]            # all timed parts; GENOME is E. coli K-12 MG1655
python benchmarks/fold.py GENOME.fa[.gz] cpu long   # some of them; all but `cpu` need a GPU
python benchmarks/fold.py GENOME.fa[.gz] accuracy --others A.fa B.fa   # tRNAs against ARAGORN, from the PATH
"""

import argparse
import gc
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import RNA

from gpukit import rna
from gpukit.formats.sequences.fasta import read_fasta, write_fasta_record

SIZE = 120


def timed(work, repeats=3):
    """The seconds of the first call, which may compile, the median of the later ones, and the result."""
    times = []
    for _ in range(repeats + 1):
        result = None
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return times[0], statistics.median(times[1:] or times), result


def report(work, times, figure):
    print(f"| {work} | {times[0]:.3f} | {times[1]:.4f} | {figure} |", flush=True)


def windows(genome, count):
    starts = random.Random(1).choices(range(len(genome) - SIZE), k=count)
    return [genome[start : start + SIZE] for start in starts]


def batches(genome, device, threads, count, label):
    sequences = windows(genome, count)
    *_, seconds, expected = timed(lambda: [RNA.fold(sequence) for sequence in sequences[:50]], repeats=1)
    report("ViennaRNA, 50 x 120 nt, one core", (seconds, seconds), f"{50 / seconds:.0f}/s")
    for function in (rna.energies, rna.fold):
        *times, found = timed(lambda: function(sequences, device=device, threads=threads))  # noqa: B023
        for mine, (structure, energy) in zip(found, expected, strict=False):
            assert mine == ((structure, round(energy, 2)) if function is rna.fold else round(energy, 2))
        rate = count / times[1]
        report(
            f"{function.__name__}, {count:,} x 120 nt, {label}", times, f"{rate:,.0f}/s, {rate * seconds / 50:,.0f}x"
        )


def vienna_probabilities(sequence):
    compound = RNA.fold_compound(sequence)
    compound.pf()
    return compound


def pair_probabilities(genome, device, threads, count, label):
    sequences = windows(genome, count)
    *_, seconds, compounds = timed(lambda: list(map(vienna_probabilities, sequences[:50])), repeats=1)
    report("ViennaRNA with pair probabilities, 50 x 120 nt, one core", (seconds, seconds), f"{50 / seconds:.0f}/s")
    *times, found = timed(lambda: rna.pair_probabilities(sequences, device, threads=threads))
    error = max(abs(mine - np.array(each.bpp())[1:, 1:]).max() for mine, each in zip(found, compounds, strict=False))
    rate = count / times[1]
    figure = f"{rate:,.0f}/s, {rate * seconds / 50:,.1f}x; largest difference {error:.0e}"
    report(f"pair_probabilities, {count:,} x 120 nt, {label}", times, figure)


def probabilities(genome):
    pair_probabilities(genome, "gpu", None, 50_000, "GPU")


def cpu(genome):
    batches(genome, "cpu", 1, 2000, "one core")
    pair_probabilities(genome, "cpu", 1, 500, "one core")
    # RNALfold's time is linear in the length, so a tenth is enough.
    *_, seconds, _ = timed(lambda: RNA.Lfold_cb(genome[:16_000], 80, lambda *hit: None, None), repeats=0)
    report("RNALfold, 16 kb, span 80", (seconds, seconds), "")
    *times, _ = timed(lambda: rna.scan(genome[:160_000], 80, device="cpu", threads=1))
    report("scan, 160 kb, windows of 80, one core", times, f"{10 * seconds / times[1]:.0f}x")
    *times, (found,) = timed(lambda: rna.find_trnas([genome], device="cpu"), repeats=1)
    report("find_trnas, both strands, all cores", times, f"{len(found)} genes")


def batch(genome):
    batches(genome, "gpu", None, 500_000, "GPU")


def scan(genome):
    *times, found = timed(lambda: rna.scan(genome, SIZE, device="gpu"))
    assert (found[::4999] == rna.scan(genome, SIZE, 4999, device="cpu")).all()
    report("scan, every window of 120, GPU", times, f"{len(found) / times[1]:,.0f} windows/s")


def pknots(genome):
    for size in (80, 160):
        *times, found = timed(lambda: rna.scan(genome[:20_000], size, model="pknots", device="gpu"))  # noqa: B023
        assert (found[::499] == rna.scan(genome[:20_000], size, 499, "pknots", "cpu")).all()
        report(f"scan, pknots, 20 kb, windows of {size}, GPU", times, "")


def trna(genome):
    *times, (found,) = timed(lambda: rna.find_trnas([genome], device="gpu"))
    report("find_trnas, both strands, GPU", times, f"{len(found)} genes")


def long(genome):
    *times, (found,) = timed(lambda: rna.fold([genome[:5000]], device="gpu"))
    report("fold, 5,000 nt, GPU", times, "")
    *_, seconds, (structure, energy) = timed(lambda: RNA.fold(genome[:5000]), repeats=0)
    assert found == (structure, round(energy, 2))
    report("ViennaRNA, 5,000 nt, one core", (seconds, seconds), f"{seconds / times[1]:.0f}x slower")


def aragorn(contig):
    """Start, end, strand and anticodon of each tRNA gene, with the contig read as linear."""
    with tempfile.NamedTemporaryFile(suffix=".fa") as file:
        write_fasta_record(file, "contig", contig)
        file.flush()
        command = ["aragorn", "-t", "-gcbact", "-l", "-w", file.name]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [
        (int(first) - 1, int(last), "-" if reverse else "+", anticodon.upper().replace("T", "U"))
        for reverse, first, last, anticodon in re.findall(r"(c?)\[(-?\d+),(\d+)\]\s+\d+\s+\((\w+)\)", listing)
    ]


def accuracy(paths):
    """A hit finds a gene if it lies on its strand and covers more than half of it."""
    print("| Genome | Mb | ARAGORN's genes | Found | With its anticodon | Other hits |\n|---|---|---|---|---|---|")
    for path in paths:
        contigs = [record.sequence for record in read_fasta(path)]
        genes = found = named = others = 0
        for contig, hits in zip(contigs, rna.find_trnas(contigs), strict=True):
            for start, end, strand, anticodon in aragorn(contig):
                genes += 1
                for hit in hits:
                    if hit.strand == strand and 2 * (min(hit.end, end) - max(hit.start, start)) > end - start:
                        found, named = found + 1, named + (hit.anticodon == anticodon)
                        hits.remove(hit)
                        break
            others += len(hits)
        name, size = path.name.split(".")[0], sum(map(len, contigs)) / 1e6
        print(f"| {name} | {size:.2f} | {genes} | {found} | {named} | {others} |", flush=True)


PARTS = {part.__name__: part for part in (cpu, batch, probabilities, scan, pknots, trna, long)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("genome", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join([*PARTS, "accuracy"]))
    parser.add_argument("--others", nargs="+", type=Path, default=[], help="more genomes for `accuracy`")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "accuracy"}:
        parser.error(f"there is no part {min(unknown)!r}")
    if "accuracy" in options.parts and not shutil.which("aragorn"):
        parser.error("the part `accuracy` needs aragorn on the PATH")
    if timed_parts := [name for name in options.parts or PARTS if name in PARTS]:
        bases = next(read_fasta(options.genome)).sequence.decode().upper().replace("T", "U")
        print("| Work | First call, s | Later calls, s | |\n|---|---|---|---|")
        for name in timed_parts:
            PARTS[name](bases)
    if "accuracy" in options.parts:
        accuracy([options.genome, *options.others])
