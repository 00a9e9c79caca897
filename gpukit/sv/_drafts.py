"""From an assembly's chain of pieces to the junctions that it proposes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpukit.formats._reference import reverse_complement
from gpukit.sv._chains import Piece, base_scores, best_chain, pieces_of
from gpukit.sv._junction import Genome, Junction
from gpukit.sv._sites import Assembly
from gpukit.sv._words import Packed, find_matches

SAME_SITE = 60  # ends that face each other across no more than this are the two sides of one insertion
_SHORTEST_TAIL = 20
_LOCAL_WORD = 10
_FLANK = 120
_MOST_COPIES = 50

Block = list[Piece]  # pieces that only small indels part


@dataclass(frozen=True)
class Draft:
    """A junction for Smith-Waterman to place: `bases` should follow `first_target`, jump, and follow `second_target`."""

    junction: Junction
    bases: bytes
    first_target: bytes
    first_kept: int  # how many of its bases the draft keeps
    second_target: bytes
    second_lost: int
    later: bytes  # the assembly after `bases`


@dataclass(frozen=True)
class _Reading:
    """An assembly, read in one direction."""

    bases: bytes
    pieces: dict[Piece, int]
    fragments: int
    genome: Genome

    def flipped(self) -> "_Reading":
        pieces = {piece.flipped(len(self.bases)): score for piece, score in self.pieces.items()}
        return replace(self, bases=reverse_complement(self.bases), pieces=pieces)

    def flip(self, blocks: list[Block]) -> list[Block]:
        return [[piece.flipped(len(self.bases)) for piece in block[::-1]] for block in blocks[::-1]]

    def rivals(self, piece: Piece) -> list[tuple[int, Piece]]:
        """Other places for a piece's bases that are nearly as good, with the score that each lacks."""
        reference = self.genome.reference
        score = int(base_scores(self.bases, piece, reference).sum())
        rivals = []
        for other, most in self.pieces.items():
            common = other._replace(start=max(other.start, piece.start), end=min(other.end, piece.end))
            if (
                other[2:] != piece[2:]
                and min(most, common.end - common.start) >= 0.8 * score - 5
                and common[1] > common[0]
            ):
                lack = score - int(base_scores(self.bases, common, reference).sum())
                if lack <= 0.2 * score + 5 and common.start <= piece.start + _SHORTEST_TAIL:
                    rivals.append((lack, other))
        return sorted(rivals)[:_MOST_COPIES]

    def is_repeat(self, piece: Piece) -> bool:
        return any(lack < 5 for lack, _ in self.rivals(piece))

    def leave(self, first: Piece, second: Piece | None, local: bool, through: Piece | None = None) -> Draft:
        """The junction out of `first`. A `local` second piece is believed, whatever copies it has elsewhere."""
        genome, junction = self.genome, Junction(first.exit(), None, reads=self.fragments)
        before = min(first.end - first.start, _FLANK)
        stop, second_target, second_lost = min(first.end + _FLANK, len(self.bases)), b"", 0
        if second is not None:
            stop = min(second.end, second.start + _FLANK)
            lost = genome.lost(second.entry(), before)
            second_target = reverse_complement(genome.kept(second.entry(), stop - second.start + 10) + lost)
            second_lost, rivals = len(lost), [] if local else self.rivals(second)
            junction = replace(
                junction,
                second=second.entry(),
                copies=[other.entry(second.start) for _, other in rivals],
                repeat=bool(rivals) and rivals[0][0] < 5,
                source=[through.entry(), through.exit()] if through else [],
            )
        kept = genome.kept(first.exit(), before + 10)
        first_target = kept + genome.lost(first.exit(), _FLANK)
        bases, later = self.bases[first.end - before : stop], self.bases[stop:]
        return Draft(junction, bases, first_target, len(kept), second_target, second_lost, later)

    def go_away(self, anchor: Block, onward: list[Block]) -> Iterator[Draft]:
        """The junction from a block at the locus to what follows it, if anything does."""
        first = anchor[-1]
        if onward and onward[0][0].start - first.end <= SAME_SITE:
            second = onward[0][0]
            mirror, length = self.flipped(), len(self.bases)
            if mirror.is_repeat(first.flipped(length)) and not self.is_repeat(second):
                yield mirror.leave(second.flipped(length), first.flipped(length), local=False)
            else:
                yield self.leave(first, second, local=False)
        elif len(self.bases[first.end :].replace(b"N", b"")) >= _SHORTEST_TAIL:
            if self.genome.room(first.exit()) > _SHORTEST_TAIL:
                yield self.leave(first, None, local=False)


def draft_junctions(
    assembly: Assembly, far: dict[Piece, int], genome: Genome, reach: int, min_size: int
) -> list[Draft]:
    """`far` holds the assembly's matches in the whole genome. Those near its locus are sought with shorter words."""
    contig, position, bases, fragments = assembly
    start = max(position - reach, 0)
    window = Packed.of([genome.reference.fetch(contig, start, position + reach)])
    found = find_matches(Packed.of([bases]), window, _LOCAL_WORD, max_hits=30)
    near = pieces_of(
        found._replace(target=found.target + contig, target_start=found.target_start + start), slice(None), len(bases)
    )
    pieces = far | {piece: score for piece, score in near.items() if score > _LOCAL_WORD + 1}
    home = {piece for piece in pieces if piece.is_near(contig, position, reach)}
    chain = best_chain(bases, pieces, home, genome.reference)
    seeded = [piece for piece in chain if piece.is_near(contig, position, SAME_SITE)]
    if not seeded:
        return []  # the reads belong elsewhere
    reading, blocks = _Reading(bases, pieces, fragments, genome), _blocks(chain, min_size)
    if max(seeded, key=lambda piece: piece.end - piece.start).strand < 0:
        reading, blocks = reading.flipped(), reading.flip(blocks)

    anchors = [
        index for index, block in enumerate(blocks) if block[0].strand > 0 and block[0].is_near(contig, position, reach)
    ]
    if not anchors:
        return []
    mirror = reading.flipped()
    drafts = [
        *mirror.go_away(reading.flip([blocks[anchors[0]]])[0], reading.flip(blocks[: anchors[0]])),
        *reading.go_away(blocks[anchors[-1]], blocks[anchors[-1] + 1 :]),
    ]
    here = anchors[0]
    while later := [index for index in anchors if index > here]:
        first = blocks[here][-1]
        back = [index for index in later if abs(blocks[index][0].entry().position - first.exit().position) <= SAME_SITE]
        there = back[-1] if back else later[0]
        second, between = blocks[there][0], blocks[here + 1 : there]
        inverted = (
            len(between) == 1
            and between[0][0].strand < 0
            and between[0][0].is_near(contig, first.exit().position, SAME_SITE)
        )
        if between and (inverted or not back):
            drafts += reading.go_away(blocks[here], between)
            drafts += mirror.go_away(reading.flip([blocks[there]])[0], reading.flip(between))
        else:
            copied = len(between) == 1 and between[0][-1].end - between[0][0].start >= 0.8 * (second.start - first.end)
            through = max(between[0], key=lambda piece: piece.end - piece.start) if copied else None
            drafts.append(reading.leave(first, second, local=True, through=through))
        here = there
    return drafts


def _blocks(chain: list[Piece], min_size: int) -> list[Block]:
    # A short piece among unaligned bases is chance.
    gaps = [0, *(after.start - before.end for before, after in itertools.pairwise(chain)), 0]
    ends = (0, len(chain) - 1)
    chain = [
        piece
        for index, piece in enumerate(chain)
        if piece.end - piece.start >= 25
        or (max(gaps[index : index + 2]) <= 25 and (index in ends or piece.end - piece.start >= 15))
    ]
    blocks: list[Block] = []
    for piece in chain:
        last = blocks[-1][-1] if blocks else None
        if last and last[2:4] == piece[2:4] and abs(last.origin - piece.origin) < min_size * 0.8:
            blocks[-1].append(piece)
        else:
            blocks.append([piece])
    return blocks
