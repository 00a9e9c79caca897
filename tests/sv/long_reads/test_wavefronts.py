"""The edit-distance kernels and the consensus, against the textbook's table."""

import numpy as np
import pytest

from gpukit.genome.ragged import Ragged
from gpukit.sv.long_reads import wavefronts
from gpukit.sv.long_reads.consensus import consensus_of
from gpukit.sv.long_reads.support import realign
from gpukit.sv.long_reads.thresholds import LONG
from tests.nvrtc import compile_program, every_compiler
from tests.sv.long_reads.sequencer import with_errors
from tests.sv.simulate import bases


@every_compiler
def test_kernels_compile(version, capability):
    for kernel in (wavefronts.compare_alleles, wavefronts.align_to_draft):
        assert compile_program(kernel.program, version, capability)


def edits_until_one_ends(read, allele):
    letters, steps = np.frombuffer(allele, np.uint8), np.arange(len(allele) + 1)
    row, best = steps, len(allele)
    for base in read:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (letters != base)))
        row = np.minimum.accumulate(row - steps) + steps
        best = min(best, row[-1])
    return int(min(best, row.min()))


def test_a_reads_lead_is_that_of_the_edit_distances(device):
    random, reads, alleles, expected = np.random.default_rng(1), [], [], []
    for seed in range(200):
        reference = bases(seed, int(random.integers(0, 200)))
        pair = [reference, with_errors(reference, random.choice([0.01, 0.04, 0.3]), random)]
        read = with_errors(random.choice([*pair, bases(seed + 1000, 150)]), random.choice([0, 0.05, 0.15]), random)
        reads.append(read[: random.integers(0, 250)].encode())
        alleles += [allele.encode() for allele in pair]
        distances = [edits_until_one_ends(reads[-1], allele) for allele in alleles[-2:]]
        cap = min(*distances, int(LONG.unrelated * len(reads[-1]))) + LONG.allele_margin
        expected.append(min(distances[0], cap) - min(distances[1], cap))
    assert len(set(expected)) > 12
    assert realign(Ragged.of(reads), np.arange(200), Ragged.of(alleles), 0.05, device, 2).tolist() == expected


@pytest.mark.parametrize(("rate", "reads", "wrong"), [(0.002, 3, 0), (0.03, 9, 0), (0.12, 15, 0.005)])
@pytest.mark.parametrize("is_open", [False, True])
def test_the_consensus_is_the_molecule(device, rate, reads, wrong, is_open):
    random, molecules = np.random.default_rng(2), [bases(seed, 200 + 100 * seed) for seed in range(8)]
    groups = [[with_errors(molecule, rate, random).encode() for _ in range(reads)] for molecule in molecules]
    if is_open:  # most reads end early
        groups = [group + [read[: random.integers(50, 200)] for read in group * 2] for group in groups]
    found = consensus_of(groups, [is_open] * 8, rate, device, 2)
    assert found == consensus_of(groups, [is_open] * 8, rate, "cpu", 1)
    edits = sum(edits_until_one_ends(own, molecule.encode()) for own, molecule in zip(found, molecules, strict=True))
    assert edits <= wrong * sum(map(len, molecules))
    assert (
        max(abs(len(own) - len(molecule)) for own, molecule in zip(found, molecules, strict=True)) <= 1 + 1000 * wrong
    )


def test_a_long_consensus_survives_bursts_of_errors(device):
    random, molecule = np.random.default_rng(3), bases(1, 6000)
    bursts = [molecule[:at] + bases(at, 150) + molecule[at:] for at in range(500, 6000, 500)]
    (found,) = consensus_of([[with_errors(read, 0.06, random).encode() for read in bursts]], [False], 0.06, device, 1)
    assert len(found) == pytest.approx(len(molecule), abs=10)
    assert edits_until_one_ends(found, molecule.encode()) <= 15
