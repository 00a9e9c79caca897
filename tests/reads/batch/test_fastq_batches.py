import gzip
import os
import random
import threading
from itertools import pairwise

import numpy as np
import pytest
from Bio import SeqIO

from gpukit import InputError
from gpukit.device.buffers import Buffers
from gpukit.formats.bgzf.blocks import END_MARKER, compress
from gpukit.reads.batch import fastq_batches
from gpukit.reads.batch.fastq_batches import read_batches
from gpukit.reads.batch.fastq_text import fastq_text
from gpukit.reads.batch.read_batch import ReadBatch

PACKERS = [bytes, gzip.compress, lambda text: compress(memoryview(text), 1) + END_MARKER]


def random_fastq(rng, names, mate):
    lines, width = [], rng.choice([7, 60, 10_000])
    for name in names:
        length = rng.choice([1, 2, 50, rng.randint(1, 300), 5000 if rng.random() < 0.02 else 150])
        bases, qualities = "".join(rng.choices("ACGTNacgt", k=length)), "".join(rng.choices("!+@I~", k=length))
        wrapped = [[line[at : at + width] for at in range(0, length, width)] for line in (bases, qualities)]
        lines += [f"@{name}/{mate}" + rng.choice(["", " a comment", "\tBC:Z:AC"]), *wrapped[0], "+", *wrapped[1]]
    return rng.choice(["\n", "\r\n"]).join(lines).encode()


def reads_of(batch):
    names = [batch.names[start:end].tobytes().decode() for start, end in pairwise(batch.name_offsets)]
    return [
        (names[read >> batch.paired], batch.bases[start:end].tobytes().decode(), batch.qualities[start:end].tolist())
        for read, (start, end) in enumerate(pairwise(batch.offsets))
    ]


@pytest.mark.parametrize("seed", range(12))
def test_batches_hold_what_biopython_reads(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(fastq_batches, "_BLOCK_BYTES", (least := rng.choice([300, 5000, 70_000]), least + 1))
    names = ["x" * rng.randint(0, 240) * (seed % 4 == 0) + str(number) for number in range(700)]
    paths, expected = [tmp_path / f"R{mate}" for mate in (1, 2)[: 1 + seed % 2]], []
    for mate, path in enumerate(paths, 1):
        path.write_bytes(text := random_fastq(rng, names, mate))
        reads = SeqIO.parse(path, "fastq")
        expected.append([(r.id[:-2], str(r.seq).upper(), r.letter_annotations["phred_quality"]) for r in reads])
        path.write_bytes(rng.choice(PACKERS)(text))

    batch_bases, taken = [1, 2000, 10**6][seed % 3], []
    batches = list(read_batches(*[*paths, None][:2], batch_bases, [1, 2, 16][seed // 4], taken.append))
    assert all(len(batch.bases) <= batch_bases or batch.fragments == 1 for batch in batches)
    assert sum(taken) == sum(path.stat().st_size for path in paths)
    lane = ReadBatch.joined(batches)
    assert reads_of(lane) == [read for mates in zip(*expected, strict=True) for read in mates]
    assert reads_of(lane.part(5, 9)) == reads_of(lane)[5 * len(paths) : 9 * len(paths)]


def test_a_file_of_our_own_is_taken_as_written(tmp_path):
    text = "".join(f"@{name}\nACGT\n+\nhhhh\n" for name in ("a/1", "a/2", "b/1", "b/2")).encode()
    (path := tmp_path / "chunk").write_bytes(text)
    [guessed], [told] = read_batches(path, None, 100, 1), read_batches(path, None, 100, 1, paired=False)
    assert (guessed.paired, reads_of(guessed)[3]) == (True, ("b", "ACGT", [40] * 4))
    assert (told.paired, fastq_text(told).tobytes()) == (False, text)


@pytest.mark.parametrize("threads", [1, 4])
def test_one_program_may_write_both_pipes(tmp_path, threads):
    def write():
        with paths[1].open("w") as two, paths[0].open("w") as one:
            for number in range(20_000):
                one.write(f"@r{number}\nACGT\n+\nIIII\n")
                two.write(f"@r{number}\n{'C' * 100}\n+\n{'I' * 100}\n")

    paths = [tmp_path / "one", tmp_path / "two"]
    for path in paths:
        os.mkfifo(path)
    threading.Thread(target=write, daemon=True).start()
    assert sum(len(batch.bases) for batch in read_batches(*paths, 10**5, threads)) == 20_000 * 104


def test_reading_keeps_near_its_user_and_ends_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(fastq_batches, "_BLOCK_BYTES", (1000, 1000))
    monkeypatch.setattr(fastq_batches, "_AHEAD_BYTES", 4000)
    (path := tmp_path / "reads").write_text("".join(f"@r{number}\nACGT\n+\nIIII\n" for number in range(50_000)))
    before, taken = set(threading.enumerate()), []
    batches = read_batches(path, None, 100, 4, taken.append)
    next(batches)
    batches.close()
    assert 0 < sum(taken) < 30_000
    with pytest.raises(InputError, match="none: cannot be read"):
        next(read_batches(path, tmp_path / "none", 100, 4))
    assert set(threading.enumerate()) <= before


def test_memory_is_used_again_only_when_no_view_is_left():
    memory = Buffers()
    view = memory.empty(100)[10:][10:].view(np.int64)
    address = view.ctypes.data - 20
    assert (other := memory.empty(100)).ctypes.data != address
    del view
    assert memory.empty(100).ctypes.data == address != other.ctypes.data


@pytest.mark.parametrize("faulty", [0, 81, 82, 600, 999])
def test_the_first_faulty_read_is_named_wherever_it_lies(tmp_path, faulty):
    bases = ["E" + "A" * 99 if number in (faulty, 999) else "A" * 100 for number in range(1000)]
    (path := tmp_path / "R1").write_text("".join(f"@r{n}\n{read}\n+\n{'I' * 100}\n" for n, read in enumerate(bases)))
    with pytest.raises(InputError, match=rf"record {faulty + 1:,} \('r{faulty}'\) has a letter that is no IUPAC"):
        list(read_batches(path, None, 10**6, 1))
