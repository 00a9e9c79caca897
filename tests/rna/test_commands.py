import gzip
import subprocess
import sys

import pytest

from gpukit import rna
from gpukit.rna import _genome
from gpukit.rna._bases import reverse_complement
from tests.commands import gpukit, refusal
from tests.rna.data import ALANINE, random_rna

FOLDED = ">one first\nGGGGAAAACCCC\n((((....)))) ( -5.40)\n>two\nACGUN\n..... (  0.00)\n"


def fasta(tmp_path, **records):
    path = tmp_path / "in.fa"
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records.items()))
    return path


def test_fold_writes_rnafolds_format_from_a_file_as_people_have_it(tmp_path):
    path = tmp_path / "in.fa.gz"
    path.write_bytes(gzip.compress(b"\xef\xbb\xbf\r\n>one first\r\nggggAAA\r\nACCCC\r\n\r\n>two\r\nACGTN"))
    assert gpukit("fold", path) == FOLDED


def test_fold_takes_the_settings():
    lines = gpukit("fold", "-", "-T", 20, "-d", 0, "--ensemble", stdin=">a\nGGGGAAAACCCC\n").splitlines()
    options = {"temperature": 20, "dangles": 0, "device": "cpu"}
    assert lines[2].endswith(f"({rna.energies(['GGGGAAAACCCC'], **options)[0]:6.2f})")
    assert (
        lines[3] == f" free energy of ensemble = {rna.ensemble_energies(['GGGGAAAACCCC'], **options)[0]:6.2f} kcal/mol"
    )


def test_a_sequence_past_the_models_limit_is_refused_by_name(tmp_path):
    path = fasta(tmp_path, short="ACGU", transcript="GC" * 501)
    message = refusal("fold", path, "--model", "pknots", "-o", tmp_path / "out.txt")
    assert "transcript has 1,002 bases" in message
    assert list(tmp_path.iterdir()) == [path]


def test_a_sequence_past_the_chosen_limit_is_reported_as_skipped(tmp_path):
    path = fasta(tmp_path, short="ACGU", transcript="GC" * 501)
    command = [sys.executable, "-m", "gpukit", "fold", path, "--max-length", "1000"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == ">short\nACGU\n.... (  0.00)\n"
    assert "transcript is skipped" in result.stderr


@pytest.mark.parametrize("command", [["fold"], ["scan", "--size", 2]])
def test_protein_is_refused(tmp_path, command):
    assert "enzyme: 'E' at position 3" in refusal(*command, fasta(tmp_path, good="ACGU", enzyme="MKEL"))


def test_scan_needs_a_size(tmp_path):
    assert "--size" in refusal("scan", fasta(tmp_path, a="ACGU"))


@pytest.mark.parametrize(("max_energy", "structures"), [(None, True), (-3, True), (None, False)])
def test_scan_gives_each_window_of_both_strands_whatever_the_blocks(tmp_path, monkeypatch, max_energy, structures):
    monkeypatch.setattr(_genome, "_BASES_AT_ONCE", 50)
    monkeypatch.setattr(_genome, "_WINDOW_BASES_AT_ONCE", 500)
    contigs, expected = {"chr:1": random_rna(200), "tiny": "ACGU", "other": random_rna(47)}, []
    for name, sequence in contigs.items():
        for start in range(0, len(sequence) - 39, 7):
            window = sequence[start : start + 40].encode()
            for strand, bases in zip("+-", [window, reverse_complement(window)], strict=True):
                ((structure, energy),), (z,) = (
                    rna.fold([bases], device="cpu"),
                    rna.z_scores([bases], 10, 3, device="cpu"),
                )
                if max_energy is None or energy <= max_energy:
                    fields = (
                        name,
                        start,
                        start + 40,
                        "rnafold",
                        f"{energy:.2f}",
                        strand,
                        structure if structures else ".",
                        f"{z:z.2f}".replace("nan", "."),
                    )
                    expected.append("\t".join(map(str, fields)))
    scan = _genome.Scan("rnafold", {}, 40, 7, True, max_energy, structures, 10, 3, "cpu", 1)
    assert "".join(text for text, _ in scan.run(fasta(tmp_path, **contigs))).splitlines() == expected


def test_scan_finds_trnas(tmp_path):
    path = fasta(tmp_path, plasmid=random_rna(100) + reverse_complement(ALANINE.encode()).decode())
    structure = "(((((((..((((........)))).(((((.......))))).....(((((.......))))))))))))"
    assert gpukit("scan", path, "--model", "trna") == f"plasmid\t100\t172\ttRNA-Ala-UGC\t-27.50\t-\t{structure}\n"
