import csv
import random


def table(shared, name):
    with (shared / "data/rna" / name).open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def random_rna(length, seed=1, letters="ACGU"):
    return "".join(random.Random(f"{seed} {length}").choices(letters, k=length))


def hundredths(energies):
    return [round(100 * energy) for energy in energies]


# tRNA-Ala of E. coli K-12, without its discriminator and CCA.
ALANINE = "GGGGCUAUAGCUCAGCUGGGAGAGCGCCUGCUUUGCACGCAGGAGGUCUGCGGUUCGAUCCCGCAUAGCUCC"
