"""The SNVs whose counts can be trusted, and the depth that is expected at each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.jit import jit
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s
from gpukit.genome.reference import Reference
from gpukit.snv.balance.likelihoods import Floats
from gpukit.snv.model.calls import OF_CONTROL, Genotypes
from gpukit.snv.model.variants import Variants

LEAST_DEPTH = 8  # fragments

_LEAST_MAPQ = 2 / 3  # of the usual one, which is 60 for most mappers, but 42 for Bowtie 2 and 37 for bwa samse
_SPACING = 200  # bases; closer SNVs share their reads, and would count as evidence twice
_RUN, _RARER, _DEVIATIONS = 15, 0.08, 3.5  # SNVs in a row, and by how much their alternative is rarer than usual
_GC_REACH, _GC_STEP = 150, 5
_C, _G = b"CG"
_GC_PRIOR = 30  # SNVs' worth of no bias, in each class of GC content


class Snvs(NamedTuple):
    offset: Int64s
    alternative: Int64s  # fragments in the sample
    total: Int64s  # of both alleles
    others: Int64s  # of a third
    # Of the one that chose them: the control, or without one the sample.
    ploidy: Int64s
    own_alternative: Int64s
    own_total: Int64s

    @classmethod
    def called_in(cls, chooser: Genotypes, sample: Genotypes, variants: Variants) -> "Snvs":
        total = chooser.reference_depth + chooser.alternative_depth
        good = variants.is_snv & (chooser.copies > 0) & (chooser.filters & ~OF_CONTROL == 0)
        rows = np.flatnonzero(good & (total >= LEAST_DEPTH))
        if len(rows):
            rows = rows[chooser.mapq[rows] >= _LEAST_MAPQ * np.percentile(chooser.mapq[rows], 90)]
        both = sample.reference_depth + sample.alternative_depth
        seen = variants.offset, sample.alternative_depth, both, sample.depth - both
        own = chooser.ploidy, chooser.alternative_depth, total
        return cls._make(column[rows].astype(np.int64) for column in (*seen, *own))

    @property
    def size(self) -> int:
        return len(self.offset)

    @property
    def error(self) -> float:
        """The chance that a fragment shows one given wrong base. The cap keeps out sites with a true third allele."""
        return max(float(np.minimum(self.others, 1 + self.total // 50).sum() / (2 * self.total.sum() + 1)), 0.0005)

    def only(self, chosen: NDArray[np.bool_] | Int64s) -> "Snvs":
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Snvs._make(column.take(rows) for column in self)

    def in_collapsed_repeats(self) -> NDArray[np.bool_]:
        """Reads of a copy that the reference lacks make the chooser's alternative rare at SNV after SNV."""
        run, share = np.ones(_RUN), self.own_alternative.sum() / self.own_total.sum()
        alternative, total = (np.convolve(own, run, "same") for own in (self.own_alternative, self.own_total))
        is_rare = share - alternative / total > np.maximum(_RARER, _DEVIATIONS * 0.5 / np.sqrt(total))
        return np.asarray(np.convolve(is_rare, run, "same") > 0)

    def spaced(self) -> "Snvs":
        return self.only(np.diff(self.offset // _SPACING, prepend=-1) != 0)


def gc_classes(offsets: Int64s, reference: Reference) -> Int64s:
    counts = np.zeros(len(offsets), np.int64)
    _count_gc(reference.bases, offsets, counts)
    return counts // 2


@jit
def _count_gc(bases: Bases, offsets: Int64s, counts: Int64s) -> None:
    for row, offset in enumerate(offsets):
        for place in range(offset - _GC_REACH, offset + _GC_REACH + 1, _GC_STEP):
            base = bases[min(max(place, 0), len(bases) - 1)]
            counts[row] += (base == _C) | (base == _G)


def gc_corrected(expected: Floats, depth: Floats, levels: Floats | float, classes: Int64s) -> Floats:
    """`levels` has the depth ratio of each SNV's segment, so that a gain that is rich in GC is not taken for bias."""
    prior = _GC_PRIOR * depth.mean()
    bias = (np.bincount(classes, depth) + prior) / (np.bincount(classes, expected * levels) + prior)
    corrected: Floats = expected * bias[classes]
    return corrected
