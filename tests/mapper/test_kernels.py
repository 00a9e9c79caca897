"""Every kernel compiles, and the GPU's results are the CPU's, whatever the card's memory and the genome's size."""

import importlib
import pkgutil
import random

import numpy as np
import pytest
from Bio.Seq import reverse_complement

from gpukit.device.twin.launch import Card, Kernel
from gpukit.device.workers import gpu_workers
from gpukit.genome.packed import MARGIN_WORDS, PackedReference
from gpukit.mapper import kernels
from gpukit.mapper.indexing import build_index, index_of
from gpukit.mapper.mapping import Mapper
from gpukit.reads.batch.read_batch import ReadBatch
from tests.mapper.small_cases import map_reads, random_bases, write_fasta
from tests.nvrtc import compile_program, every_compiler


@every_compiler
def test_kernels_compile(version, capability):
    modules = [importlib.import_module(f"{kernels.__name__}.{m.name}") for m in pkgutil.iter_modules(kernels.__path__)]
    found = {value for module in modules for value in vars(module).values() if isinstance(value, Kernel)}
    assert len(found) > 20
    for kernel in found:
        assert compile_program(kernel.program, version, capability)


def noisy(rng, bases, rate):
    edits = ["", "", "A", "C", "G", "T", "N", "ACA"]
    return "".join(rng.choice(edits) if rng.random() < rate else base for base in bases) or "N"


@pytest.fixture(scope="module")
def repetitive(tmp_path_factory):
    """A genome of diverged, exact and tandem repeats, and pairs of all lengths and error rates."""
    rng = random.Random(0)
    family = random_bases(rng, 400)
    kinds = [
        lambda: random_bases(rng, 300),
        lambda: noisy(rng, family, rng.choice([0, 0.01, 0.1])),
        lambda: reverse_complement(noisy(rng, family, 0.03)),
        lambda: noisy(rng, random_bases(rng, rng.choice([1, 2, 5, 40])) * 30, 0.01),
    ]
    contigs = {f"c{n}": "".join(rng.choice(kinds)() for _ in range(size)) for n, size in enumerate([300, 1, 200, 2])}
    genome, reads = "".join(contigs.values()), []
    for _ in range(1500):
        start, length = rng.randrange(len(genome) - 600), rng.choice([30, 50, 64, 150, 150, 250, 600])
        fragment = (
            genome[start : start + int(rng.gauss(400, 40))]
            + genome[rng.randrange(len(genome)) :][: rng.choice([0, 0, 70])]
        )
        reads += [
            noisy(rng, mate[:length], rng.choice([0, 0.01, 0.08])) for mate in (fragment, reverse_complement(fragment))
        ]
    bases = np.frombuffer("".join(reads).encode(), np.uint8)
    qualities = np.random.default_rng(0).choice(np.array([2, 11, 37, 37], np.uint8), len(bases))
    names = np.full(len(reads) // 2, ord("r"), np.uint8)
    batch = ReadBatch(names, np.arange(len(names) + 1), bases, qualities, np.cumsum([0, *map(len, reads)]), True)
    fasta = write_fasta(tmp_path_factory.mktemp("repetitive") / "genome.fa", contigs)
    index = build_index(fasta, "cpu", 1)
    return fasta, index, batch, records(index, [batch], "cpu")


def records(index, batches, device, threads=1):
    mapper = Mapper(index, device, threads, 0)
    return b"".join(mapped.data.tobytes() for mapped in mapper.map_lane(batches, "lane"))


def test_the_index_does_not_depend_on_device_or_threads(repetitive, device):
    fasta, index, _, _ = repetitive
    other = build_index(fasta, device, 3)
    assert np.array_equal(other.entries, index.entries)
    assert np.array_equal(other.buckets, index.buckets)


def test_records_do_not_depend_on_device_or_batches(repetitive, device):
    _, index, batch, expected = repetitive
    parts = [batch.part(start, stop) for start, stop in [(0, 1), (1, 1), (1, 40), (40, 1500)]]
    assert records(index, parts, device, 3) == expected


def test_little_memory_changes_no_record(repetitive, monkeypatch):
    _, index, batch, expected = repetitive
    monkeypatch.setattr("gpukit.mapper.mapping._CPU_MEMORY", 2_000_000)
    assert records(index, [batch], "cpu") == expected


@pytest.mark.gpu
def test_an_index_that_the_card_cannot_hold_is_read_from_the_host(repetitive, monkeypatch):
    fasta, _, batch, expected = repetitive
    monkeypatch.setattr(Card, "free_memory", lambda card: 50_000_000)
    monkeypatch.setenv("GPUKIT_GPUS", "0,0")
    assert records(build_index(fasta, "gpu", 1), [batch], "gpu") == expected


@pytest.mark.gpu
def test_a_genome_beyond_four_billion_bases(tmp_path):
    bases = random_bases(random.Random(1), 6400)
    words = PackedReference.pack([("end", bases.encode())]).planes[MARGIN_WORDS:]
    unknown = np.tile(np.array([0, 0, -1]), (MARGIN_WORDS + 3 * (2**25 - 1), 1))
    lengths = np.array([2**31 - 64, 2**31 - 64, 2**31 - 64, len(bases)])
    nothing = np.empty(0, np.int64), np.empty(0, np.uint8)
    packed = PackedReference(("a", "b", "c", "end"), lengths, np.concatenate([unknown, words]), *nothing)
    index = gpu_workers()[0].submit(lambda: index_of(packed, np.zeros(4, np.uint8), Card())).result()
    for device in ("gpu", "cpu"):
        [[record]] = map_reads(tmp_path, None, [bases[1000:1060] + bases[1090:1180]], device, index)
        assert (record.reference_name, record.reference_start, record.reference_end) == ("end", 1000, 1180)
