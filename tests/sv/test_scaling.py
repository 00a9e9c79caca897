"""The short cuts that a large genome needs, each against the plain way."""

import itertools

import numpy as np
import pysam
import pytest

from gpukit.formats.files.stage_files import load
from gpukit.formats.sequences.reference import read_reference
from gpukit.genome import kmer_places
from gpukit.genome.kmers import SECTION, match_rows
from gpukit.genome.ragged import Ragged
from gpukit.reads.bam import bookmarks, reader
from gpukit.sv.discovery import chaining
from gpukit.sv.evidence import library
from gpukit.sv.evidence.revisit import revisit
from gpukit.sv.evidence.scan import SampleEvidence, scan_alignments
from gpukit.sv.model.settings import Settings
from tests.sv.simulate import bases, mutated, reverse, write_fasta


@pytest.mark.parametrize(("threads", "region", "stride"), [(1, 1 << 20, 1), (3, 97, 1), (2, 700, 3)])
def test_one_pass_for_all_queries_finds_the_matches_of_each(monkeypatch, threads, region, stride):
    monkeypatch.setattr(kmer_places, "REGION", region)
    repeat = bases(1, 200)
    contigs = ["".join(bases(10 * n + k, 300) + mutated(repeat, 0.05, k) for k in range(9)) + "NN" for n in (1, 2)]
    queries = [contigs[0][250:600], reverse(contigs[1][1000:1200]) + "N" + contigs[0][:90], bases(3, 100), "ACG"]
    genome, queries = Ragged.of([contig.encode() for contig in contigs]), [query.encode() for query in queries]
    places = kmer_places.KmerPlaces(Ragged.of(queries), genome, 14, 5, stride, threads)
    strands = [Ragged.of([query]).both_strands() for query in queries]
    found = [set(map(tuple, places.match_rows(both).tolist())) for both in strands]
    assert found == [set(map(tuple, match_rows(both, genome, 14, 5, stride).tolist())) for both in strands]
    assert [len(own) > 1 for own in found] == [True, True, False, False]


def test_threads_fill_their_own_sections_of_a_large_table():
    genome = Ragged.of([bases(1, 400_000).encode()])
    queries = [genome.item(0)[start : start + 1000] for start in range(0, 400_000, 1000)]
    places = kmer_places.KmerPlaces(Ragged.of(queries), genome, 20, 5, 1, 3)
    assert len(places._keys) > SECTION
    found = places.match_rows(Ragged.of([query[500:520] for query in queries]))
    assert found[:, 4].tolist() == list(range(500, 400_000, 1000))


def _stretch(ours, theirs):
    score = best = length = 0
    for taken, (one, other) in enumerate(zip(ours, theirs, strict=False), 1):
        score += 0 if one == "N" else 1 if one == other else -4
        if score > best:
            length, best = taken, score
        elif score < best - 20:
            break
    return length, best


@pytest.mark.parametrize("seed", range(20))
def test_skipping_equal_bases_and_known_matches_loses_none(seed):
    size, plain = 8, bases(seed, 400)
    query, target = (own[:90] + "NN" + own[92:] for own in (plain, mutated(plain, 0.05 + seed / 100, seed)))
    expected = set()
    for at, there in itertools.product(range(len(query) - size + 1), range(len(target) - size + 1)):
        if (kmer := query[at : at + size]) == target[there : there + size] and "N" not in kmer:
            back, before = _stretch(query[:at][::-1], target[:there][::-1])
            on, after = _stretch(query[at + size :], target[there + size :])
            expected.add((0, at - back, at + size + on, 0, there - back, before + size + after))
    queries, targets = Ragged.of([query.encode()]), Ragged.of([target.encode()])
    places = kmer_places.KmerPlaces(queries, targets, size, 50, 1, 1)
    for found in (places.match_rows(queries), match_rows(queries, targets, size, 50)):
        assert set(map(tuple, found.tolist())) == expected


@pytest.mark.parametrize("seed", range(30))
def test_the_chain_has_the_best_score(seed):
    random, length = np.random.default_rng(seed), 60
    starts = random.integers(0, 45, count := 1 + seed % 9)
    ends = np.minimum(starts + random.integers(5, 60, count), length)
    scores = random.choice(np.int8([1, -4]), (count, length), p=[0.9, 0.1])
    openings, jumps = random.choice([0.0, 6.0], count), random.integers(1, 12, (count, count)).astype(float)
    inside = np.full((count, length), -np.inf)  # the best chain whose last base is this one, in this piece
    for at in range(length):
        for piece in np.flatnonzero((starts <= at) & (at < ends)):
            entered = (inside[:, :at].max(axis=1, initial=-np.inf) - jumps[:, piece]).max()
            inside[piece, at] = (
                max(inside[piece, at - 1] if at else -np.inf, entered, -openings[piece]) + scores[piece, at]
            )
    steps = np.empty((length, 3), np.int64)
    chain = steps[: chaining._find_chain(scores, starts, ends, openings, jumps, steps)][::-1]
    costs = openings[chain[0, 0]] + jumps[chain[:-1, 0], chain[1:, 0]].sum()
    assert sum(scores[piece, start:end].sum() for piece, start, end in chain) - costs == inside.max()


@pytest.mark.parametrize("seed", range(10))
def test_the_best_matches_are_those_of_a_sort(seed):
    table = np.random.default_rng(seed).integers(0, 3, (30 * seed, 6))
    best = np.empty((2, 21, 6), np.int64)
    counts = chaining._choose(table, 1, 0, 100, best)
    ordered = sorted(set(map(tuple, table.tolist())), key=lambda row: (-row[5], row))
    for far in (0, 1):
        assert best[far, : counts[far]].tolist() == [list(row) for row in ordered if (row[2] != 1) == far][:20]


def test_a_pile_at_the_start_of_a_file_does_not_set_the_fragment_size(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "_SAMPLE", 2000)
    monkeypatch.setattr(library, "_SPREAD_SAMPLE", 1000)
    sizes = np.random.default_rng(1).normal(400, 30, 2000).astype(int)
    telomere = [(10_001 + number // 20, 60 * (number % 2), 120) for number in range(3000)]
    with pysam.AlignmentFile(path := tmp_path / "pile.bam", "wb", header={"SQ": [{"SN": "1", "LN": 10**6}]}) as file:
        for start, mapq, size in [*telomere, *((20_000 + 20 * number, 60, size) for number, size in enumerate(sizes))]:
            line = f"r\t99\t1\t{start}\t{mapq}\t100M\t=\t{start + size - 100}\t{size}\t{'A' * 100}\t*"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))

    def measured():
        with reader.open_alignments(path, threads=1) as alignments:
            return library.measure_library(alignments.batches())

    assert (whole := measured()).fragment == pytest.approx(400, abs=10)
    monkeypatch.setattr(reader, "BATCH_BYTES", 1)
    assert measured() == whole


def test_neither_a_pile_nor_the_batches_set_the_error_rate_of_long_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "_SPREAD_BASES", 101 * 2000)
    telomere, others = [(10_001, 0, 400)] * 300, [(20_000 + 500 * number, 60, number) for number in range(400)]
    with pysam.AlignmentFile(path := tmp_path / "pile.bam", "wb", header={"SQ": [{"SN": "1", "LN": 10**6}]}) as file:
        for start, mapq, edits in telomere + others:
            line = f"r\t0\t1\t{start}\t{mapq}\t2000M\t*\t0\t0\t{'A' * 2000}\t*\tNM:i:{edits}"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    for batch_bytes in (1, reader.BATCH_BYTES):
        monkeypatch.setattr(reader, "BATCH_BYTES", batch_bytes)
        with reader.open_alignments(path, threads=1) as alignments:
            assert library.measure_library(alignments.batches()).edit_rate == 50 / 2000


def test_a_bam_may_have_the_contigs_in_another_order(tmp_path, monkeypatch):
    monkeypatch.setattr(bookmarks, "SPACING", 1)
    reference = read_reference(write_fasta(tmp_path / "ref.fa", {name: bases(1, 1000) for name in "abc"}))
    clipped = {(name, start): bases(ord(name) + start, 60 + start // 50) for name in "acb" for start in (100, 500)}
    header = {"SQ": [{"SN": name, "LN": 1000} for name in "acb"]}
    with pysam.AlignmentFile(path := tmp_path / "reads.bam", "wb", header=header) as file:
        for (name, start), read in clipped.items():
            line = f"r\t0\t{name}\t{start + 1}\t60\t20S{len(read) - 20}M\t*\t0\t0\t{read}\t*"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    scan_alignments(path, reference, Settings(), None, tmp_path / "survey", 1)
    evidence = load(SampleEvidence, tmp_path / "survey")
    assert evidence.abnormal.start.tolist() == [100, 500, 1100, 1500, 2100, 2500]
    assert [evidence.sequences.item(row).decode() for row in range(6)] == [clipped[key] for key in sorted(clipped)]

    def starts(records, spans):
        return (spans[records.contig, 0] + records.start).tolist()

    assert list(revisit(path, evidence, reference, np.array([1510]), np.array([1520]), starts, 1)) == [[1500]]
