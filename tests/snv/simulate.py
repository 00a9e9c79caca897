"""Genomes with small variants, their reads, and the caller's records."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pysam

from gpukit.formats.sequences.reference import read_reference
from gpukit.formats.variants.vcf import Origin
from gpukit.snv.caller import call_small_variants
from gpukit.snv.calling.scan import Scan
from gpukit.snv.model.settings import SmallSettings
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings
from tests.sv.simulate import map_reads, parse_vcf, reverse

QUALITIES, SHARES = np.array([37, 25, 11]), [0.92, 0.05, 0.03]


def changed(sequence, changes):
    """Each change is a POS, a REF and an ALT, as in VCF."""
    for position, old, new in sorted(changes, reverse=True):
        assert sequence[position - 1 :].startswith(old)
        sequence = sequence[: position - 1] + new + sequence[position - 1 + len(old) :]
    return sequence


def snv(sequence, position):
    return position, sequence[position - 1], "CGTA"["ACGT".index(sequence[position - 1])]


def deletion(sequence, position, size):
    return left_aligned(sequence, position, sequence[position - 1 : position + size], sequence[position - 1])


def insertion(sequence, position, bases):
    return left_aligned(sequence, position, sequence[position - 1], sequence[position - 1] + bases)


def left_aligned(sequence, position, old, new):
    while old[-1] == new[-1]:
        position -= 1
        old, new = (sequence[position - 1] + allele[:-1] for allele in (old, new))
    return position, old, new


def sequenced(folder, reference, molecules, name="sample", fragment=350, slips=0.0, seed=1):
    """The BAM of pairs of 150 bases from molecules and their depths. Runs of ten or more slip at the rate `slips`."""
    random, work = np.random.default_rng(seed), Path(tempfile.mkdtemp(dir=folder))

    def slipped(run):
        return run[0] if random.random() >= slips else run[0][1:] if random.random() < 0.8 else run[0] + run[1]

    files = [work / "1.fastq", work / "2.fastq"]
    with files[0].open("w") as first, files[1].open("w") as second:
        for number, (molecule, depth) in enumerate(molecules):
            sizes = random.normal(fragment, fragment / 9, round(depth * len(molecule) / 300)).astype(int).clip(160)
            for serial, (start, size) in enumerate(zip(random.integers(len(molecule) - sizes + 1), sizes, strict=True)):
                piece = re.sub(r"(.)\1{9,}", slipped, molecule[start : start + size])
                for file, strand in zip(
                    (first, second), [piece, reverse(piece)][:: random.choice([1, -1])], strict=True
                ):
                    qualities, read = random.choice(QUALITIES, 150, p=SHARES), list(strand[:150])
                    for wrong in np.flatnonzero(random.random(150) < 10 ** (-qualities / 10)):
                        read[wrong] = random.choice([base for base in "ACGT" if base != read[wrong]])
                    file.write(f"@r{number}.{serial}\n{''.join(read)}\n+\n{bytes(list(qualities + 33)).decode()}\n")
    return map_reads(work, reference, files, name)


def written(path, lengths, reads):
    """A BAM of reads, each a dictionary of pysam's attributes."""
    header = {"SQ": [{"SN": name, "LN": size} for name, size in lengths.items()]}
    with pysam.AlignmentFile(path, "wb0", header=header) as file:
        for number, given in enumerate(sorted(reads, key=lambda r: (r.get("reference_id", 0), r["reference_start"]))):
            read, size = pysam.AlignedSegment(file.header), len(given["query_sequence"])
            usual = {"query_name": f"r{number}", "reference_id": 0, "mapping_quality": 60, "flag": 16 * (number % 2)}
            for name, value in (usual | {"cigarstring": f"{size}M"} | given).items():
                setattr(read, name, value)
            if "query_qualities" not in given:
                read.query_qualities = [30, *[37] * (size - 1)]
            file.write(read)
    return path


def tiled(sequence, start, end, step, length=100, **attributes):
    """Reads without gaps."""
    return [
        {"reference_start": at, "query_sequence": sequence[at : at + length], **attributes}
        for at in range(start, end - length + 1, step)
    ]


def small_settings(min_allele_fraction=None, **settings):
    return SmallSettings(
        Settings(min_allele_fraction=min_allele_fraction or 0.1, **settings), bool(min_allele_fraction)
    )


def scan_of(bam, reference, device="cpu", threads=1, **given):
    settings = small_settings(**given)
    return Scan(bam, Genome(read_reference(reference), settings.shared), settings, device, threads)


class Called:
    def __init__(self, bam, reference, control=None, annotation=None, device="cpu", **settings):
        folder = Path(tempfile.mkdtemp(dir=bam.parent))
        self.vcf, origin = folder / "calls.vcf", Origin(reference, ["gpukit"])
        arguments = annotation, small_settings(**settings), self.vcf, folder, device, 1, lambda share: None
        call_small_variants(bam, control, origin, *arguments)
        self.text = self.vcf.read_text()
        self.lines = {(line.position, line.ref, line.alt): line for line in parse_vcf(self.text)}
        self.passed = {key: line.sample["GT"] for key, line in self.lines.items() if line.filter == "PASS"}
