"""The kernels against plain Python and pysam, and the GPU's records against the CPU's."""

import random
from collections import Counter

import numpy as np
import pysam
import pytest

from gpukit.device.twin.launch import Card, Processor
from gpukit.formats.sequences.reference import read_reference
from gpukit.genome.ragged import Ragged, offsets_of
from gpukit.reads.bam.reader import open_alignments
from gpukit.snv.calling.order import sort_pairs
from gpukit.snv.calling.reads import BASE_CODES, CONTIG_GAP, Axis, usable_reads
from gpukit.snv.calling.regions import Batch, Pileup, cut_regions
from gpukit.snv.kernels.model import HAPLOTYPE_MARGIN, LONGEST_UNIT, QUALITIES, TRACT_LENGTHS, Costs, Haplotypes
from gpukit.snv.kernels.pileup import SHIFT_BITS, count_differences, list_differences
from gpukit.snv.kernels.realign import Pairs, realign
from gpukit.snv.model.variants import DIGEST_BITS, OFFSET_SHIFT, Variants
from tests.nvrtc import compile_program, every_compiler
from tests.snv.simulate import deletion, insertion, scan_of, snv, written
from tests.sv.simulate import bases, write_fasta


@every_compiler
def test_kernels_compile(version, capability):
    for kernel in (count_differences, list_differences, realign):
        assert compile_program(kernel.program, version, capability)


def pileup_of(bam, reference, device):
    with open_alignments(bam, threads=1) as reader:
        axis = Axis(reader.header, read_reference(reference))
        (region,) = cut_regions(Batch.of(usable_reads(records, axis)) for records in reader.batches())
    return Pileup(region, axis, Processor() if device == "cpu" else Card())


def test_base_calls_of_every_length_code_and_quality(tmp_path):
    rng, genome = random.Random(2), bases(5, 200)
    reads = [
        {
            "reference_start": 10,
            "query_sequence": "".join(rng.choices("ACGT" * 9 + "NRB" + "=" * (length % 3 == 0), k=length)),
            "query_qualities": rng.choices(range(94), k=length) if length % 5 else None,
        }
        for length in range(1, 100)
    ]

    def calls(read):
        for at, letter in enumerate(read["query_sequence"]):
            code = "ACGT".find(genome[10 + at] if letter == "=" else letter)
            quality = min(max(read["query_qualities"][at], 1), 62) if read["query_qualities"] else 63
            yield 4 * quality + code if code >= 0 else 0

    bam = written(tmp_path / "reads.bam", {"one": len(genome)}, reads)
    pileup = pileup_of(bam, write_fasta(tmp_path / "reference.fa", {"one": genome}), "cpu")
    found = [pileup.reads.calls[read["calls"] :][: read["length"]].tolist() for read in pileup.reads.table]
    assert sorted(found, key=len) == [[*calls(read)] for read in reads]


@pytest.mark.parametrize("count", [0, 1, 9, 10, 1000])
def test_pairs_are_sorted_within_their_range(count):
    columns = np.random.default_rng(count).integers(-9, 9, (2, count + 6))
    rows = columns.T.tolist()
    sort_pairs(*columns, 3, count + 3)
    assert columns.T.tolist() == rows[:3] + sorted(rows[3:-3]) + rows[-3:]


def changes_of(read, genome, least_quality):
    at, place, sequence, qualities = 0, read.reference_start, read.query_sequence, read.query_qualities
    for kind, size in read.cigartuples:
        if kind == pysam.CMATCH:
            for step in range(size):
                if sequence[at + step] != genome[place + step] and qualities[at + step] >= least_quality:
                    yield place + step, 1, sequence[at + step].encode()
        elif kind in (pysam.CDEL, pysam.CINS):
            gap = (
                deletion(genome, place, size) if kind == pysam.CDEL else insertion(genome, place, sequence[at:][:size])
            )
            yield gap[0], len(gap[1]) - 1, gap[2][1:].encode()
        at += size * (kind in (pysam.CMATCH, pysam.CINS, pysam.CSOFT_CLIP))
        place += size * (kind in (pysam.CMATCH, pysam.CDEL))


def test_the_differences_are_those_that_pysam_shows(individual, device):
    with pysam.AlignmentFile(individual.bam) as file:
        reads = [read for read in file if not read.flag & 0xF04 and read.mapping_quality]
    changes = Counter(change for read in reads for change in changes_of(read, individual.genome, 20))
    pileup = pileup_of(individual.bam, individual.reference, device)
    keys = (pileup.differences(20).keys >> SHIFT_BITS) + (pileup.origin - CONTIG_GAP) * (1 << OFFSET_SHIFT)
    assert len(changes) > 400
    expected = Counter({Variants.of([change]).keys[0]: count for change, count in changes.items()})
    found = Counter(keys.tolist())
    assert not expected - found
    # The others are read out of clips, and each is a planted indel, perhaps with a wrong base.
    planted = Variants.of((at, len(old) - 1, new[1:].encode()) for at, old, new in individual.indels)
    assert (found - expected).total() > 5
    assert {key >> DIGEST_BITS for key in found - expected} <= set(planted.keys >> DIGEST_BITS)


def costs_of(tmp_path, device, genome, reads, window, haplotypes):
    """A mismatch costs its quality, a slip 12 and 7 for each further unit, and another gap 45 and 3 for each base."""
    bam = written(tmp_path / "reads.bam", {"one": len(genome)}, reads)
    pileup = pileup_of(bam, write_fasta(tmp_path / "reference.fa", {"one": genome}), device)
    processor, (start, end), count = pileup.processor, window, len(reads)
    left, right = genome[start - HAPLOTYPE_MARGIN : start], genome[end : end + HAPLOTYPE_MARGIN]
    spelled = Ragged.of([(left + haplotype + right).encode() for haplotype in haplotypes])
    slips = np.tile(np.where(np.arange(TRACT_LENGTHS) >= 10, 12, 99), LONGEST_UNIT).astype(np.int16)
    pairs = np.arange(count, dtype=np.int32), np.zeros(count, np.int32), offsets_of([len(haplotypes)] * count)
    out = processor.xp.empty((count, len(haplotypes)), np.int16)
    processor.run(
        realign,
        count,
        Pairs(*map(processor.upload, pairs)),
        pileup.pile,
        processor.upload(np.array([start + CONTIG_GAP, end + CONTIG_GAP, len(haplotypes) << 32, 0])),
        Haplotypes(processor.upload(BASE_CODES[spelled.values]), processor.upload(spelled.offsets)),
        Costs(processor.upload(np.arange(QUALITIES, dtype=np.int16)), processor.upload(slips), 7, 45, 3),
        out,
    )
    return processor.download(out).tolist()


def test_a_read_costs_its_slips_even_where_the_mapper_showed_mismatches(tmp_path, device):
    left, right = bases(1, 199) + "G", "CGTCGT" + bases(2, 200)
    genome, short = left + "A" * 12 + right, left + "A" * 11 + right
    reads = [
        {"reference_start": 115, "query_sequence": short[115:215]},  # ends four bases after the run
        {"reference_start": 120, "query_sequence": short[120:210]},  # ends inside it
        {"reference_start": 150, "query_sequence": short[150:250], "cigarstring": "50M1D50M"},
        {"reference_start": 160, "query_sequence": genome[160:260]},
    ]
    haplotypes = [left[180:] + "A" * size + right[:20] for size in (12, 11, 14)]
    expected = [[12, 0, 26], [0, 0, 0], [12, 0, 26], [0, 12, 19]]
    assert costs_of(tmp_path, device, genome, reads, (180, 232), haplotypes) == expected


def test_without_gaps_a_read_costs_the_qualities_of_its_mismatches(tmp_path, device):
    rng, genome = random.Random(1), bases(4, 400)

    def noisy(text):
        return "".join(rng.choice("ACGT") if rng.random() < 0.1 else base for base in text)

    reads = [
        {
            "reference_start": at,
            "query_sequence": noisy(genome[at : at + 51]),
            "query_qualities": rng.sample(range(2, 60), 51),
        }
        for at in range(120, 240)
    ]
    haplotypes = [noisy(genome[180:220]) for _ in range(4)]

    def cost(read, haplotype):
        calls = enumerate(zip(read["query_sequence"], read["query_qualities"], strict=True), read["reference_start"])
        return sum(quality for at, (base, quality) in calls if 180 <= at < 220 and base != haplotype[at - 180])

    expected = [[cost(read, haplotype) for haplotype in haplotypes] for read in reads]
    assert costs_of(tmp_path, device, genome, reads, (180, 220), haplotypes) == expected


def columns(variants, genotypes, *_):
    return [column.tolist() for column in (variants.keys, *variants.inserted, *genotypes)]


@pytest.mark.parametrize("settings", [{}, {"ploidy": 4, "min_allele_fraction": 0.02}])
def test_records_do_not_depend_on_device_threads_or_regions(individual, device, settings, monkeypatch):
    whole = scan_of(individual.bam, individual.reference, **settings)
    variants, genotypes, _ = whole.discover()
    # So many sites make one chain across several tiles.
    dense = [snv(individual.genome, position) for position in range(9000, 13_500, 4)]
    sites = Variants.joined([variants, Variants.of((at - 1, 1, new.encode()) for at, _, new in dense)]).distinct()
    at_sites = whole.genotype(sites)
    monkeypatch.setattr("gpukit.reads.bam.reader.BATCH_BYTES", 1)
    monkeypatch.setattr("gpukit.snv.calling.regions._WIDEST", 701)
    in_pieces = whole._replace(device=device, threads=3, region_calls=1)
    assert variants.size > 100
    assert columns(*in_pieces.discover()) == columns(variants, genotypes)
    assert columns(sites, in_pieces.genotype(sites)) == columns(sites, at_sites)
