"""Explaining an assembled contig as a chain of pieces of the reference."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.device._jit import jit
from gpukit.formats._reference import Reference, reverse_complement
from gpukit.sv._junction import End
from gpukit.sv._words import MISMATCH, UNKNOWN, Int64s, Matches

_MOST_PIECES = 80
_JUMP = 8.0  # a jump costs this, and more for each doubling of its distance
_DOUBLING = 0.75
_AWAY = 6.0  # for starting elsewhere than where the reads were mapped


class Piece(NamedTuple):
    """The bases [start, end) of an assembly. Its boundary q lies at `origin + strand * q` of the contig."""

    start: int
    end: int
    contig: int
    strand: int
    origin: int

    def entry(self, at: int | None = None) -> End:
        return End(self.contig, self.origin + self.strand * (self.start if at is None else at), -self.strand)

    def exit(self, at: int | None = None) -> End:
        return End(self.contig, self.origin + self.strand * (self.end if at is None else at), self.strand)

    def flipped(self, length: int) -> "Piece":
        """The same piece of the assembly's reverse complement."""
        return Piece(
            length - self.end, length - self.start, self.contig, -self.strand, self.origin + self.strand * length
        )

    def is_near(self, contig: int, position: int, distance: int) -> bool:
        low, high = sorted((self.entry().position, self.exit().position))
        return self.contig == contig and low - distance <= position <= high + distance


def pieces_of(matches: Matches, rows: slice, length: int) -> dict[Piece, int]:
    """With their scores."""
    pieces = {}
    for _, reverse, start, end, contig, at, score in zip(*(column[rows].tolist() for column in matches), strict=True):
        piece = Piece(start, end, contig, 1, at - start)
        pieces[piece.flipped(length) if reverse else piece] = score
    return pieces


def base_scores(bases: bytes, piece: Piece, reference: Reference) -> NDArray[np.int8]:
    low, high = sorted((piece.entry().position, piece.exit().position))
    target = reference.fetch(piece.contig, low, high)
    theirs = np.frombuffer(target if piece.strand > 0 else reverse_complement(target), np.uint8)
    ours = np.frombuffer(bases, np.uint8)[piece.start : piece.end]
    return np.where(ours == UNKNOWN, 0, np.where(ours == theirs, 1, -MISMATCH)).astype(np.int8)


def best_chain(bases: bytes, scored: dict[Piece, int], home: set[Piece], reference: Reference) -> list[Piece]:
    """The pieces, trimmed and in order, whose matches less the cost of the jumps between them are highest."""
    pieces = sorted(scored, key=lambda piece: (piece not in home, -scored[piece], piece))
    pieces = pieces[: min(len(home), _MOST_PIECES) + _MOST_PIECES]
    if len(pieces) < 2:
        return pieces
    scores = np.zeros((len(pieces), len(bases)), np.int8)
    for row, piece in zip(scores, pieces, strict=True):
        row[piece.start : piece.end] = base_scores(bases, piece, reference)
    starts, ends, contigs, strands, origins = np.array(pieces).T.copy()
    distance = np.abs((origins + strands * ends)[:, None] - (origins + strands * starts))
    along = np.where(strands[:, None] == strands, np.abs(origins[:, None] - origins), distance)
    distance = np.where(contigs[:, None] == contigs, np.minimum(distance, along), 2 * len(reference.bases))
    openings = np.array([0.0 if piece in home else _AWAY for piece in pieces])
    steps = np.empty((len(bases), 3), np.int64)
    count = _find_chain(scores, starts, ends, openings, _JUMP + _DOUBLING * np.log2(1 + distance), steps)
    return [pieces[index]._replace(start=start, end=end) for index, start, end in steps[:count][::-1].tolist()]


@jit
def _find_chain(
    scores: NDArray[np.int8],
    starts: Int64s,
    ends: Int64s,
    openings: NDArray[np.float64],
    jumps: NDArray[np.float64],
    steps: Int64s,
) -> int:
    """Viterbi, in which bases between pieces cost nothing. Fills `steps` with piece, start and end, the last first."""
    count, length = scores.shape
    running, closed = np.zeros(count), np.zeros(count)  # the best chain that is in a piece here, or has left it
    closed_at = np.zeros(count, np.int64)
    came = np.zeros((count, length + 1, 3), np.int64)  # where the piece was entered, after which piece, left where
    for at in range(length):
        for piece in range(count):
            if starts[piece] <= at < ends[piece]:
                best, before = -openings[piece], -1
                for other in range(count):
                    if closed_at[other] and closed[other] - jumps[other, piece] > best:
                        best, before = closed[other] - jumps[other, piece], other
                if at == starts[piece] or best > running[piece]:
                    running[piece] = best
                    came[piece, at + 1, 0], came[piece, at + 1, 1] = at, before
                    came[piece, at + 1, 2] = closed_at[before]
                else:
                    for field in range(3):
                        came[piece, at + 1, field] = came[piece, at, field]
                running[piece] += scores[piece, at]
        for piece in range(count):
            if starts[piece] <= at < ends[piece] and (running[piece] > closed[piece] or not closed_at[piece]):
                closed[piece], closed_at[piece] = running[piece], at + 1
    piece = 0
    for other in range(count):
        piece = other if closed[other] > closed[piece] else piece
    end, found = closed_at[piece], 0
    while piece >= 0:
        steps[found, 0], steps[found, 1], steps[found, 2] = piece, came[piece, end, 0], end
        piece, end, found = came[piece, end, 1], came[piece, end, 2], found + 1
    return found
