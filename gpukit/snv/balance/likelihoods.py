"""The chance of an SNV's counts, for a given share of its alternative allele."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.genome.ragged import Int64s

Floats = NDArray[np.float64]

DEEPEST = 250  # fragments; more are scaled down, since the library's own scatter then outweighs that of counting
LEAST_SCATTER = 0.002  # the correlation of two fragments of one site: a deviation of 0.02 around one half

# Where a person has two alternative alleles, an unrelated one has no, one or two reference alleles this often, if
# alleles are as frequent as neutral drift makes them.
_FOREIGN_DOSES = {0.0: 1 / 2, 0.5: 1 / 3, 1.0: 1 / 6}


class Counts(NamedTuple):
    """The distinct pairs of counts, of which there are few, and the pair of each SNV."""

    alternative: Int64s
    total: Int64s
    of_snv: Int64s

    @classmethod
    def of(cls, alternative: Int64s, total: Int64s) -> "Counts":
        codes, deep = total * (DEEPEST + 1) + alternative, np.flatnonzero(total > DEEPEST)
        codes[deep] = DEEPEST * (DEEPEST + 1) + np.rint(alternative[deep] * (DEEPEST / total[deep]))
        is_seen = np.bincount(codes) > 0
        pairs = np.flatnonzero(is_seen)
        return cls(pairs % (DEEPEST + 1), pairs // (DEEPEST + 1), (np.cumsum(is_seen) - 1)[codes])

    def chance(self, share: float, scatter: float = LEAST_SCATTER) -> Floats:
        """Beta-binomial."""

        def rising(start: float) -> Floats:
            return np.concatenate([[0], np.cumsum(np.log(start + np.arange(DEEPEST)))])

        size, others, orders = 1 / scatter - 1, self.total - self.alternative, rising(1)
        ways = orders[self.total] - orders[self.alternative] - orders[others]
        own = rising(share * size)[self.alternative] + rising((1 - share) * size)[others] - rising(size)[self.total]
        chances: Floats = np.exp(ways + own)
        return chances

    @property
    def chance_of_any(self) -> Floats:
        """For an SNV that the model does not fit, as in a repeat."""
        return 1 / (self.total + 1)

    def chance_if_homozygous(self, error: float, contamination: float) -> Floats:
        chances = [weight * self.chance(1 - error - contamination * dose) for dose, weight in _FOREIGN_DOSES.items()]
        total: Floats = np.sum(chances, axis=0)
        return total

    def chance_if_heterozygous(self, major: float, error: float, bias: float, scatter: float) -> Floats:
        """Either allele may be the commoner one. `bias` is the odds with which the alternative's reads are mapped."""
        shares = (min(max(own * bias / (own * bias + 1 - own), error), 1 - error) for own in (major, 1 - major))
        return (self.chance(next(shares), scatter) + self.chance(next(shares), scatter)) / 2
