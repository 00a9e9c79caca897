"""How many copies of each contig a sample should have: as the user says, or by its sex."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpukit.genome.contigs import Region
from gpukit.genome.ragged import Int64s
from gpukit.sv.depth.totals import usable_totals
from gpukit.sv.evidence.bins import Bins, Floats
from gpukit.sv.model.contig_roles import PSEUDOAUTOSOMAL
from gpukit.sv.model.junction import Genome
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS


def infer_sex(depth: Floats, unique: NDArray[np.bool_], bins: Bins, genome: Genome) -> str | None:
    """From the mean depth of unique sequence on X, Y and the rest. None if there is too little to tell."""
    roles = genome.roles
    sums, _, counts = usable_totals(depth, depth, unique, bins.first)
    rest = set(range(len(sums))) - roles.x - roles.y - roles.without_ploidy - genome.circular
    x, y, autosomes = (sums[list(own)].sum() / max(counts[list(own)].sum(), 1) for own in (roles.x, roles.y, rest))
    if not (roles.has_sex and autosomes and x):
        return None
    one_x = x < LIMITS.one_x * autosomes
    # Beside one X a trace of Y will do: an exome has few targets on it.
    has_y = y >= LIMITS.y_present * autosomes / (4 if one_x else 1)
    return "male" if (has_y if counts[list(roles.y)].any() else one_x) else "female"


def contig_ploidies(genome: Genome, settings: Settings, sex: str | None) -> Int64s:
    """0 for a contig that the sample should lack, or of which nothing is expected."""
    roles, ploidies = genome.roles, np.full(len(genome.reference.names), settings.ploidy)
    ploidies[list(roles.without_ploidy)] = 0
    if sex == "female":
        ploidies[list(roles.y)] = 0
    elif sex == "male":
        ploidies[list(roles.x | roles.y)] = max(settings.ploidy // 2, 1)
    for name, copies in settings.contig_ploidy.items():
        ploidies[genome.reference.index_of[name]] = copies
    return ploidies


def pseudoautosomal(genome: Genome) -> list[Region]:
    """The parts that X and Y share."""
    contigs = sorted(genome.roles.x | genome.roles.y)
    known = [Region(contig, *part) for contig in contigs for part in PSEUDOAUTOSOMAL.get(genome.length(contig), ())]
    return known or [Region(contig, *part) for contig in genome.roles.x for part in _masked_on_y(genome, contig)]


def _masked_on_y(genome: Genome, x: int) -> Iterator[tuple[int, int]]:
    """References for mapping hide Y's copy under N, so that as much at the same end of X has the reads of both."""
    length = genome.length(x)
    for y in genome.roles.y:
        first, last = genome.unknown_ends(y)
        if first < genome.length(y):
            yield from (
                part for part in ((0, min(first, length)), (max(length - last, 0), length)) if part[0] < part[1]
            )


def ploidy_warnings(genome: Genome, settings: Settings, ploidies: Int64s, measured: list[float]) -> list[str]:
    """Where depth contradicts what the user said."""
    reference, roles = genome.reference, genome.roles
    given = {contig: f"the sex is {settings.sex}" for contig in sorted(roles.x | roles.y) if settings.sex}
    given |= {reference.index_of[name]: f"its ploidy is {copies}" for name, copies in settings.contig_ploidy.items()}
    warnings = [
        f"Depth shows {measured[contig]:.1f} copies of {reference.names[contig]}, but as given, {said}."
        for contig, said in given.items()
        if abs(measured[contig] - ploidies[contig]) >= LIMITS.ploidy_conflict and contig not in genome.circular
    ]
    if settings.sex and not roles.x:
        warnings.append("A sex is given, but no contig is named X or chrX. Give such a contig's ploidy instead.")
    return warnings
