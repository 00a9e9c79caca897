"""Purity and the copies of each allele, from the simulated reads of a tumour at several purities and of its normal.

    python benchmarks/balance.py HUMANLIKE 20.fa.gz --folder WORK --megabases 6 --individual 31

HUMANLIKE is the folder of the human-like simulator. A purity of 0 is a second sample of the normal.
"""

import argparse
import dataclasses
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gpukit.formats.sequences.reference import read_reference
from gpukit.snv.balance.analysis import analyse
from gpukit.snv.calling.scan import Scan
from gpukit.snv.model.settings import SmallSettings
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings

# The tumour's copies of each haplotype, in equal parts of the genome.
COPIES = np.array([(1, 1), (2, 0), (2, 0), (1, 1), (1, 0), (1, 1), (1, 2), (1, 1), (1, 1), (3, 1)])
CELLS = 10


def molecules(donor, size: int, purity: float, gap: int) -> np.ndarray:
    """The DNA of CELLS cells, with a gap between any two pieces."""
    starts, origins = (column[donor.block_origins >= 0] for column in (donor.block_starts, donor.block_origins))
    second = np.flatnonzero(np.diff(origins) < -size // 2)[0] + 1
    pieces = [donor.bases[donor.block_starts[-1] :]] * CELLS  # what the reference lacks
    for haplotype, blocks in enumerate((slice(second), slice(second, None))):
        cuts = np.interp(np.linspace(0, size, len(COPIES) + 1), origins[blocks], starts[blocks]).astype(int)
        for start, end, copies in zip(cuts[:-1], cuts[1:], COPIES[:, haplotype], strict=True):
            pieces += [donor.bases[start:end]] * round(CELLS * (purity * copies + 1 - purity))
    return np.concatenate([part for piece in pieces for part in (piece, np.full(1, gap, np.uint8))])


def right_share(balance, size: int, purity: float) -> float:
    """Of the genome, that has the right copies of both alleles."""
    places = np.arange(0, size, 1000)
    truth = -np.sort(-COPIES[places * len(COPIES) // size]) if purity else np.ones((len(places), 2))
    right = sum(
        np.sum((places >= own.start) & (places < own.end) & (truth == (own.major, own.minor)).all(axis=1))
        for own in balance.segments
    )
    return right / len(places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("simulator", type=Path)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--megabases", type=float, default=6)
    parser.add_argument("--skip", type=float, default=36)
    parser.add_argument("--individual", type=int, default=31)
    parser.add_argument("--depth", type=float, default=40, help="of two copies in the tumour; the normal has 30")
    parser.add_argument("--purities", type=float, nargs="+", default=[0, 0.3, 0.6, 1])
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    sys.path.insert(0, str(given.simulator))
    import make
    from reference import N

    size, fasta, pool = int(given.megabases * 1e6), given.folder / "ref.fa", ThreadPoolExecutor(given.threads)
    given.folder.mkdir(parents=True, exist_ok=True)
    make.write_fasta(fasta, reference := make.read_reference(given.sequence, int(given.skip * 1e6), size, 1))
    donor, settings = make.make_donor(reference, given.individual, pool), SmallSettings(Settings())
    genome = Genome(read_reference(fasta), settings.shared)

    def sequenced(name: str, purity: float, depth: float, seed: int) -> Scan:
        if not (bam := given.folder / f"{name}.bam").exists():
            dna, fastq = molecules(donor, size, purity, N), [given.folder / f"R{mate}.fastq.gz" for mate in (1, 2)]
            cells = donor._replace(bases=dna, block_starts=np.zeros(1, np.int64), block_origins=np.full(1, -1))
            library = argparse.Namespace(long=None, read_length=150, fragment=420, seed=seed, **vars(given))
            make.write_reads(fastq, make.deflated_reads(cells, depth * len(dna) / 2 / CELLS, library, pool))
            command = [sys.executable, "-m", "gpukit", "map", fasta, *fastq, "-o", bam, "--threads", given.threads]
            subprocess.run(list(map(str, command)), check=True)
        return Scan(bam, genome, settings, "cpu", given.threads)

    normal = sequenced("normal", 0, 30, 1)
    print("purity\tcontrol\tfound\tploidy\tfound\tright, %\tcontamination\twarnings\tCPU s")
    for seed, purity in enumerate(given.purities, 2):
        variants, genotypes, _ = sequenced(f"tumour{purity}", purity, given.depth, seed).discover()
        for control in (normal.genotype(variants), None):
            started = time.process_time()
            balance = analyse(variants, genotypes, control, genome.reference, "cpu", given.threads)
            found = {name: value or 0 for name, value in dataclasses.asdict(balance).items() if name != "points"}
            print(
                f"{purity}\t{control is not None}\t{found['purity']:.2f}\t{COPIES.sum(axis=1).mean():.2f}\t"
                f"{found['ploidy']:.2f}\t{100 * right_share(balance, size, purity):.1f}\t{found['contamination']:.3f}\t"
                f"{len(balance.warnings)}\t{time.process_time() - started:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
