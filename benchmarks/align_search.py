"""Database search on the GPU beside CUDASW++4.0, and on one core beside pyopal.

    python benchmarks/align_search.py gpu PROTEINS.fasta.gz --cudasw FOLDER
    python benchmarks/align_search.py process PROTEINS.fasta.gz --cudasw FOLDER
    python benchmarks/align_search.py cpu PROTEINS.fasta.gz

PROTEINS is `DB.fasta.gz` of the MMseqs2 examples. FOLDER holds the peer's `align`, `makedb` and `allqueries.fasta`.
"""

import argparse
import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices

from gpukit.align import Database, Scoring
from gpukit.device.choice import describe_gpus
from gpukit.formats.sequences.fasta import read_fasta

LENGTH, COPIES, EQUAL_SUBJECTS = 367, 10, 241_242
RESIDENT = "--uploadFull", "--prefetchDBFile"  # the peer's options
SCORING = Scoring("BLOSUM62", gap_open=10, gap_extend=1)  # the peer's 11 includes a gap's first residue


def timed(function, *arguments, clock=time.perf_counter, **options):
    start = clock()
    result = function(*arguments, **options)
    return clock() - start, result


def sequences_of(path):
    return [record.sequence.decode() for record in read_fasta(path)]


def write_fasta(path, sequences):
    path.write_text("".join(f">{number}\n{sequence}\n" for number, sequence in enumerate(sequences)))
    return path


def cropped(proteins, count):
    """Real queries, so that the hits to trace back are real too."""
    return [protein[:LENGTH] for protein in proteins if len(protein) >= LENGTH][:count]


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def run_peer(peer, queries, database, folder):
    """Its own "Total time" for the queries, given twice in one process; and its top scores."""
    log = run(*peer_command(peer, queries, database, folder), *RESIDENT, "--verbose", "--query", queries)
    cold, warm = map(float, re.findall(r"Total time: (\S+) s", log))
    run(*peer_command(peer, queries, database, folder), *RESIDENT)
    return cold, warm, peer_top_scores(folder)


def peer_command(peer, queries, database, folder):
    return peer / "align", "--db", database, "--dpx", "--tsv", "--of", folder / "peer.tsv", "--query", queries


def peer_top_scores(folder):
    with (folder / "peer.tsv").open() as file:
        return [int(row["Result score"]) for row in csv.DictReader(file, delimiter="\t")]


def pack_both(subjects, peer, stem):
    fasta = write_fasta(stem.with_suffix(".fa"), subjects)
    run(peer / "makedb", fasta, stem)
    Database(fasta).save(stem.with_suffix(".db"))
    return stem.with_suffix(".db")


def whole_processes(peer, stem, rounds=3):
    """From start to exit, in turns. This process leaves the card alone, so that each command finds it idle."""
    queries, folder = peer / "allqueries.fasta", stem.parent
    search = "search", queries, stem.with_suffix(".db"), "--gap-open", 10, "--outfmt", "6 std score"
    commands = {
        "gpukit search": (sys.executable, "-m", "gpukit", *search, "-o", folder / "ours.tsv"),
        "CUDASW++": peer_command(peer, queries, stem, folder),
        f"CUDASW++ {' '.join(RESIDENT)}": (*peer_command(peer, queries, stem, folder), *RESIDENT),
    }
    run(*commands["gpukit search"])  # compiles
    times = [[timed(run, *command)[0] for command in commands.values()] for _ in range(rounds)]
    print("whole process | median s | least, most")
    for name, seconds in zip(commands, zip(*times, strict=True), strict=True):
        print(f"{name} | {statistics.median(seconds):.3f} | {min(seconds):.3f}, {max(seconds):.3f}")
    scores = [int(line.split()[-1]) for line in (folder / "ours.tsv").read_text().splitlines()]
    print(f"equal scores: {np.equal(scores, peer_top_scores(folder)).sum()} of {len(scores)}")


def settle(query, subject, score, peer_score):
    aligner = PairwiseAligner(mode="local", open_gap_score=-11, extend_gap_score=-1)
    aligner.substitution_matrix = substitution_matrices.load("BLOSUM62")
    rare = sorted(set(query + subject) - set("ARNDCQEGHILKMFPSTWYV"))
    print(f"  {score}, the peer {peer_score}, Biopython {aligner.score(query, subject):g}; rare letters: {rare}")


def on_gpu(proteins, peer, folder):
    real = proteins * COPIES
    letters = "".join(real)
    equal = [letters[start : start + LENGTH] for start in range(0, LENGTH * EQUAL_SUBJECTS, LENGTH)]
    work = {
        "real": (real, [cropped(proteins, 64), sequences_of(peer / "allqueries.fasta"), cropped(proteins, 1)]),
        "equal": (equal, [cropped(proteins, 64)]),
    }
    print(*describe_gpus(), sep="\n")
    print("database queries | warm ms, TCUPS | peer's | ratio | first ms, peer's | equal scores")
    for name, (subjects, query_sets) in work.items():
        packed = pack_both(subjects, peer, folder / name)
        for queries in query_sets:
            query_file, cells = write_fasta(folder / "q.fa", queries), sum(map(len, queries)) * sum(map(len, subjects))
            peer_first, peer_warm, peer_scores = run_peer(peer, query_file, folder / name, folder)
            Database(packed, "gpu").search(queries, SCORING)  # compiles
            database = Database(packed, "gpu")
            first, hits = timed(database.search, queries, SCORING)  # with the database's copy to the card
            warm = statistics.median(timed(database.search, queries, SCORING)[0] for _ in range(3))
            same = np.equal([hit.score for each in hits for hit in each], peer_scores)
            peer_best = min(peer_first, peer_warm)
            print(
                f"{name} {len(queries)} | {1e3 * warm:.1f}, {cells / warm / 1e12:.2f} | "
                f"{1e3 * peer_best:.1f}, {cells / peer_best / 1e12:.2f} | {peer_best / warm:.2f} | "
                f"{1e3 * first:.0f}, {1e3 * peer_first:.0f} | {same.sum()} of {len(same)}"
            )
            for place in np.flatnonzero(~same)[:10]:
                hit = hits[place // 10][place % 10]
                settle(queries[place // 10], subjects[hit.subject], hit.score, peer_scores[place])
    other_ways(folder / "real.db", cropped(proteins, 16))


def other_ways(packed, queries):
    ways = {
        "resident": ({}, {}),
        "streamed through 40 MiB": ({}, {"max_memory": 40 << 20}),
        "portable kernels": ({"GPUKIT_PORTABLE_KERNELS": "1"}, {}),
        "two workers on one card": ({"GPUKIT_GPUS": "0,0"}, {}),
    }
    expected = None
    for way, (environment, options) in ways.items():
        with mock.patch.dict(os.environ, environment):
            database = Database(packed, "gpu", **options)
            database.search(queries, SCORING)
            seconds, hits = timed(database.search, queries, SCORING)
        expected = expected or hits
        print(f"real {len(queries)}, {way}: {1e3 * seconds:.1f} ms, the same hits: {hits == expected}")


def on_cpu(proteins):
    import pyopal

    ours, theirs = Database(proteins, "cpu", threads=1), pyopal.Database(proteins)
    aligner = pyopal.Aligner("BLOSUM62", gap_open=11, gap_extend=1)
    ours.search(cropped(proteins, 1), SCORING)  # compiles

    def quickest(*call):
        return min((timed(*call, clock=time.process_time) for _ in range(2)), key=lambda run: run[0])

    def peer_scores(queries):
        return [[result.score for result in aligner.align(query, theirs, algorithm="sw")] for query in queries]

    print("queries | GCUPS with top ten and tracebacks | pyopal's, scores only | ratio | equal top scores")
    for queries in (cropped(proteins, 1), cropped(proteins, 3)):
        cells = sum(map(len, queries)) * sum(map(len, proteins))
        seconds, hits = quickest(ours.search, queries, SCORING)
        peer_seconds, scores = quickest(peer_scores, queries)
        same = np.equal([[hit.score for hit in each] for each in hits], np.sort(scores)[:, :-11:-1])
        print(
            f"{len(queries)} | {cells / seconds / 1e9:.1f} | {cells / peer_seconds / 1e9:.1f} | "
            f"{peer_seconds / seconds:.2f} | {same.sum()} of {same.size}"
        )
    queries = cropped(proteins, 32)
    seconds, _ = timed(Database(proteins, "cpu").search, queries, SCORING)
    print(f"32 queries on all cores: {32 * LENGTH * sum(map(len, proteins)) / seconds / 1e9:.0f} GCUPS")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["gpu", "process", "cpu"])
    parser.add_argument("proteins", type=Path)
    parser.add_argument("--cudasw", type=Path)
    arguments = parser.parse_args()
    if arguments.part == "cpu":
        on_cpu(sequences_of(arguments.proteins))
    elif arguments.cudasw is None:
        parser.error(f"{arguments.part} needs --cudasw")
    else:
        with tempfile.TemporaryDirectory() as folder:
            proteins, peer = sequences_of(arguments.proteins), arguments.cudasw.resolve()
            if arguments.part == "gpu":
                on_gpu(proteins, peer, Path(folder))
            else:
                pack_both(proteins * COPIES, peer, Path(folder, "real"))
                whole_processes(peer, Path(folder, "real"))
