"""The whole method, for one region on one processor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device.twin.launch import Processor
from gpukit.genome.bases import Bases
from gpukit.genome.ragged import Int64s, Ragged, offsets_of
from gpukit.genome.slices import take_many
from gpukit.snv.calling.alleles import find_alleles
from gpukit.snv.calling.candidates import find_candidates, left_aligned
from gpukit.snv.calling.errors import ErrorModel
from gpukit.snv.calling.evidence import Alleles, Counts, Evidence, Floats, weigh_variants
from gpukit.snv.calling.filters import Case, own_filters
from gpukit.snv.calling.genotypes import genotype, genotype_quality, priors_of
from gpukit.snv.calling.reads import Allocate, Axis
from gpukit.snv.calling.regions import Pileup, RegionReads
from gpukit.snv.calling.replacements import find_replacements, proposed
from gpukit.snv.calling.spelling import respelled
from gpukit.snv.calling.windows import Touching, Windows, touching_reads
from gpukit.snv.kernels.model import Costs, Haplotypes
from gpukit.snv.kernels.pileup import FARTHEST_SHIFT
from gpukit.snv.kernels.realign import Pairs, realign
from gpukit.snv.model.calls import Genotypes
from gpukit.snv.model.ploidies import Ploidies
from gpukit.snv.model.settings import SmallSettings
from gpukit.snv.model.thresholds import LIMITS
from gpukit.snv.model.variants import OFFSET_SHIFT, Variants


class Weighed(NamedTuple):
    """What the reads say of a region's variants."""

    inserted: Ragged  # as in `Candidates`
    shifts: Int64s  # by which these bases lie to the right of the variant
    keys: Int64s  # on the reference
    bases: Bases  # of the reference
    spans: Int64s  # with the repeat
    ploidy: Int64s
    counts: Int64s  # a column for each field of `Counts`
    likelihoods: Floats


class Called(NamedTuple):
    end: int  # of the region
    weighed: Weighed | None
    unknown_bases: int  # of the reference, under reads


class RegionCaller(NamedTuple):
    axis: Axis
    errors: ErrorModel
    ploidies: Ploidies
    settings: SmallSettings
    given: Variants | None  # with keys on the axis. If any are given, they alone are genotyped.

    def call(self, region: RegionReads, processor: Processor, allocate: Allocate) -> Called:
        bounds = np.array([region.start, region.end]) << OFFSET_SHIFT
        if self.given and not np.diff(self.given.keys.searchsorted(bounds))[0]:
            return Called(region.end, None, 0)
        pileup = Pileup(region, self.axis, processor, allocate)
        return Called(region.end, self._call(pileup), pileup.covered_unknown())

    def judge(self, regions: Sequence[Weighed]) -> tuple[Variants, Genotypes]:
        """The records. It takes hundreds of steps that hold the GIL, and so is best given many regions."""
        inserted, *columns = zip(*regions, strict=True)
        own = Weighed(Ragged.joined(inserted), *map(np.concatenate, columns))
        counts, priors = Counts._make(own.counts.T), priors_of(own.keys, own.bases, own.spans)
        genotypes, is_subclonal = genotype(own.likelihoods, counts, priors, own.ploidy, self.settings.is_mixed)
        genotypes = genotypes._replace(filters=own_filters(Case(genotypes, counts, is_subclonal, self.settings)))
        if self.given:
            kept = np.arange(len(own.keys))
            # A trace that does not pass is no copy. AD still shows it.
            traces = np.flatnonzero(is_subclonal & (genotypes.filters != 0))
            genotypes.copies[traces] = genotypes.filters[traces] = 0
            genotypes.genotype_quality[traces] = genotype_quality(genotypes.likelihoods[traces], 0 * traces)
        else:
            kept = np.flatnonzero(genotypes.copies > 0)
        return Variants(own.keys[kept], left_aligned(own.inserted.take(kept), own.shifts[kept])), genotypes.take(kept)

    def _call(self, pileup: Pileup) -> Weighed | None:
        found = pileup.differences(self.errors.least_quality)
        least = self.settings.min_allele_fraction
        fraction = LIMITS.candidate_fraction * min(2 / self.ploidies.most, 1)
        fraction = fraction if least is None else min(fraction, least * LIMITS.candidate_share)
        candidates = find_candidates(pileup, found, fraction, self.given)
        replacements = [*find_replacements(pileup, fraction, self.settings.shared.min_size)]
        if not (len(candidates.keys) or replacements):
            return None
        errors = candidates.count_others(found, len(pileup.starts))
        if replacements:
            found, candidates = proposed(pileup, found, candidates, replacements)
        candidates, windows = respelled(pileup, found, candidates)
        keys = self.axis.to_reference(candidates.variant_keys + pileup.origin * (1 << OFFSET_SHIFT))
        # Longer ones are structural, but must be among the haplotypes.
        is_small = np.maximum(windows.changes.sizes, 1) < self.settings.shared.min_size
        ploidy, is_allowed = self.ploidies.at(keys >> OFFSET_SHIFT), candidates.is_given if self.given else is_small
        rows, alleles = find_alleles(pileup, windows, replacements, ploidy, is_allowed)
        evidence = Evidence(*pileup.reads, errors, self.errors.mismatch, self.errors.least_quality)
        touching = touching_reads(pileup, windows)
        costs = self._realign(pileup, windows, touching)
        return Weighed(
            take_many(candidates.inserted, rows),
            candidates.keys[rows] & FARTHEST_SHIFT,
            keys[rows],
            pileup.reference[alleles.starts - pileup.origin],
            alleles.ends - alleles.starts,
            alleles.ploidy,
            *self._weigh(evidence, windows, touching, alleles, costs),
        )

    def _realign(self, pileup: Pileup, windows: Windows, touching: Touching) -> NDArray[np.int16]:
        processor, upload, errors = pileup.processor, pileup.processor.upload, self.errors
        window = np.repeat(np.arange(len(windows.table), dtype=np.int32), np.diff(touching.offsets))
        offsets = offsets_of(windows.table["haplotypes"][window])
        out = processor.xp.empty(int(offsets[-1]), np.int16)
        processor.run(
            realign,
            len(window),
            Pairs(*map(upload, (touching.reads, window, offsets))),
            pileup.pile,
            upload(windows.table.view(np.int64)),
            Haplotypes(*map(upload, windows.haplotypes)),
            Costs(upload(errors.mismatch), upload(errors.slip), errors.further_slip, errors.gap, errors.further_gap),
            out,
        )
        return processor.download(out)

    def _weigh(
        self, evidence: Evidence, windows: Windows, touching: Touching, alleles: Alleles, costs: NDArray[np.int16]
    ) -> tuple[Int64s, Floats]:
        reads, haplotypes = int(np.diff(touching.offsets).max()), int(windows.table["haplotypes"].max())
        slots, fragments = np.empty(2 * reads + 1, np.int64), np.empty((reads, 3 + haplotypes), np.int64)
        scratch = slots, fragments, np.empty(haplotypes), np.empty(haplotypes), np.empty(reads)
        counts = np.zeros((len(alleles.masks), len(Counts._fields)), np.int64)
        likelihoods = np.zeros((len(alleles.masks), self.ploidies.most + 2))
        tables = windows.table, *touching, costs, windows.masks, windows.shown
        weigh_variants(evidence, *tables, alleles, scratch, counts, likelihoods)
        return counts, likelihoods
