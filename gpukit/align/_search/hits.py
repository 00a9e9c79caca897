"""The results of a search."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpukit.align._inputs.alphabet import same_letters
from gpukit.align._inputs.scoring import Scoring
from gpukit.align._kernels.tasks import DELETION, INSERTION, MATCH, QUERY_END, RUN_COUNT, TARGET_END, Results
from gpukit.align._pairwise.pairs import as_alignments
from gpukit.align._search.packed import PackedDatabase
from gpukit.align._search.statistics import Sizes, statistics_of
from gpukit.genome.ragged import batches, offsets_of, ranges, starts_of

_TALLY_LETTERS = 1 << 15  # at a time, which stay in the cache


@dataclass(frozen=True, slots=True)
class Hit:
    """A subject's best local alignment with a query.

    Positions are 0-based and half-open, on both sequences as they were given. On the strand `-`, the CIGAR aligns the
    reverse complement of that part of the query with that part of the subject, as in PAF.

    In a translated search the positions count bases on the translated side, and `strand` is that side's. The CIGAR,
    `length` and `identities` count amino acids, in the direction in which the protein runs.
    """

    subject: int  # its place in the database's input
    name: str
    score: float  # an int, unless the scoring has decimals
    strand: str
    query_start: int
    query_end: int
    target_start: int
    target_end: int
    cigar: str
    length: int  # of the alignment, gaps included
    identities: int
    _scoring: Scoring = field(repr=False, compare=False)
    _sizes: Sizes = field(repr=False, compare=False)
    query_frame: int = 0  # if it was translated: 1 to 3, or -1 to -3, counted from the last base
    target_frame: int = 0

    @property
    def identity(self) -> float:
        """From 0 to 1."""
        return self.identities / self.length

    @property
    def bit_score(self) -> float:
        return statistics_of(self._scoring).bit_score(self.score)

    @property
    def evalue(self) -> float:
        """The number of hits with at least this score that the query would get in this database by chance."""
        return statistics_of(self._scoring).evalue(self.score, self._sizes)


def make_hits(
    packed: PackedDatabase,
    scoring: Scoring,
    queries: NDArray[np.uint8],
    spans: NDArray[np.int64],
    indices: NDArray[np.int64],
    forward: NDArray[np.int64],
    traces: Results,
) -> Iterator[Hit]:
    """`spans` has the start and length of each hit's strand in `queries`."""
    found, query_lengths = as_alignments(traces, scoring), spans[:, 1]
    ranks, whole = packed.ranks[indices], (len(packed.codes), len(packed.ranks))
    starts = np.column_stack([spans[:, 0], packed.offsets[ranks]])
    lengths = zip(query_lengths.tolist(), (packed.offsets[ranks + 1] - packed.offsets[ranks]).tolist(), strict=True)
    tallies = _tally(queries, packed.codes, starts, traces, same_letters(scoring.nucleotide))
    return map(
        Hit,
        indices.tolist(),
        map(packed.name, indices.tolist()),
        found.score.tolist(),
        ["-+"[each] for each in forward.tolist()],
        np.where(forward, found.query_start, query_lengths - found.query_end).tolist(),
        np.where(forward, found.query_end, query_lengths - found.query_start).tolist(),
        found.target_start.tolist(),
        found.target_end.tolist(),
        found.cigar,
        *tallies.tolist(),
        [scoring] * len(found),
        [Sizes(*own, *whole) for own in lengths],
    )


def _tally(
    queries: NDArray[np.uint8],
    subjects: NDArray[np.uint8],
    starts: NDArray[np.int64],
    traces: Results,
    same: NDArray[np.uint8],
) -> NDArray[np.int64]:
    """The length of each alignment, and its identities."""
    counts = traces.table[:, RUN_COUNT]
    runs, bounds = traces.details[ranges(traces.detail_starts, traces.detail_starts + counts)], offsets_of(counts)
    lengths, operations = (runs >> 4).astype(np.int64), runs & 15

    def run_starts(side: int, end: int, gap: int) -> NDArray[np.int64]:
        """The runs are stored last one first."""
        passed = offsets_of(lengths * (operations != gap))
        ends: NDArray[np.int64] = starts[:, side] + traces.table[:, end] + passed[bounds[:-1]]
        return np.repeat(ends, counts) - passed[1:]

    columns, rows = run_starts(0, QUERY_END, DELETION), run_starts(1, TARGET_END, INSERTION)
    identities, matches = np.zeros_like(lengths), np.flatnonzero(operations == MATCH)
    for part in batches(lengths[matches], _TALLY_LETTERS):
        own = matches[part]
        places = ranges(columns[own], columns[own] + lengths[own])
        letters = queries[places], subjects[places + np.repeat(rows[own] - columns[own], lengths[own])]
        equal = same.take(letters[0]) == same.take(letters[1])
        identities[own] = np.add.reduceat(equal, starts_of(lengths[own]), dtype=np.int64)
    return np.array([np.diff(offsets_of(values)[bounds]) for values in (lengths, identities)])
