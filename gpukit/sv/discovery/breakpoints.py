"""From an assembly's chain of pieces to the junctions that it proposes."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpukit.genome.bases import reverse_complement
from gpukit.genome.kmers import match_rows
from gpukit.genome.ragged import Int64s, Ragged
from gpukit.sv.discovery.assembly import Depth
from gpukit.sv.discovery.chaining import Piece, Pieces, as_table, best_chain
from gpukit.sv.discovery.replacements import is_replacement
from gpukit.sv.discovery.split_reads import Assembly
from gpukit.sv.evidence.library import Library
from gpukit.sv.model.junction import RETROTRANSPOSONS, RIGHT, TERMINAL_REPEATS, Breakend, Flank, Genome, Junction
from gpukit.sv.model.thresholds import LIMITS

_LOCAL_KMER = 10
_FLANK = 120

Block = list[Piece]  # pieces that only small indels part


@dataclass(frozen=True)
class BreakpointCandidate:
    """A junction for Smith-Waterman to place: `bases` should jump from `first_target` to `second_target`."""

    junction: Junction
    bases: bytes
    first_target: bytes
    first_kept: int  # how many of its bases the candidate keeps
    second_target: bytes
    second_lost: int
    later: bytes  # the assembly after `bases`
    crossing: int = 0  # reads that agree with the assembly a little past the break


@dataclass(frozen=True)
class _AlignedAssembly:
    """An assembly, read in one direction."""

    bases: bytes
    depth: Depth
    pieces: Pieces
    blocks: list[Block]
    fragments: int
    genome: Genome

    @functools.cached_property
    def mirror(self) -> "_AlignedAssembly":
        length = len(self.bases)
        blocks = [[piece.flipped(length) for piece in block[::-1]] for block in self.blocks[::-1]]
        bases, depth = reverse_complement(self.bases), self.depth[::-1]
        return _AlignedAssembly(bases, depth, self.pieces.flipped(), blocks, self.fragments, self.genome)

    def mirrored(self, block: int) -> int:
        return len(self.blocks) - 1 - block

    def flank(self, index: int) -> tuple[Flank, bool]:
        """A block as the flank of a junction that leads into it, and whether another place fits as well."""
        block = self.blocks[index]
        rivals = self.pieces.rivals(block[0], LIMITS.listed_copies)
        shared = self.depth >= 2  # one read's difference is likelier its error
        differences = sum(
            int(np.count_nonzero((self.pieces.scores_of(piece) < 0) & shared[piece.start : piece.end]))
            for piece in block
        )
        for before, after in itertools.pairwise(block):
            if shared[before.end - 1 : after.start + 1].all():
                differences += 1 + (after.start - before.end) // 4
        # What few reads agree on may be one chimera.
        solid = np.count_nonzero(self.depth[block[-1].end :] >= max(self.depth.max() / LIMITS.uneven_assembly, 3))
        leaves_again = min(int(solid), self.genome.room(block[-1].exit())) > LIMITS.shortest_tail
        copies = [
            Breakend(contig, origin + strand * block[0].start, -strand) for _, _, _, contig, strand, origin in rivals
        ]
        bases = self.bases[block[0].start : block[-1].end]
        flank = Flank(block[0].entry(), len(bases), differences, leaves_again, copies, bases)
        return flank, bool(rivals) and rivals[0][0] < LIMITS.unique_margin

    def is_terminal_repeat(self, index: int) -> bool:
        """Whether a block could be both ends of a retrotransposon, which an assembly takes for one."""
        flank, _ = self.flank(index)
        apart = (abs(copy.position - flank.end.position) for copy in flank.copies if copy[::2] == flank.end[::2])
        return flank.length in TERMINAL_REPEATS and any(distance in RETROTRANSPOSONS for distance in apart)

    def leave(
        self, here: int, there: int | None, local: bool = False, through: Piece | None = None
    ) -> BreakpointCandidate:
        """The junction between two blocks. A `local` second block is believed, whatever copies it has elsewhere."""
        genome, first = self.genome, self.blocks[here][-1]
        near, near_repeat = self.mirror.flank(self.mirrored(here))
        junction = Junction(first.exit(), None, flanks=[near], reads=self.fragments)
        before = min(first.end - first.start, _FLANK)
        stop, second_target, second_lost = min(first.end + _FLANK, len(self.bases)), b"", 0
        if there is not None:
            second, (far, repeat) = self.blocks[there][0], self.flank(there)
            if near_repeat and not (repeat or local):
                return self.mirror.leave(self.mirrored(there), self.mirrored(here))
            stop = min(second.end, second.start + _FLANK)
            lost = genome.lost(second.entry(), before)
            second_target = reverse_complement(genome.kept(second.entry(), stop - second.start + 10) + lost)
            second_lost = len(lost)
            junction = junction.changed(
                second=second.entry(),
                flanks=[near, far],
                repeat=repeat and not local,
                source=[through.entry(), through.exit()] if through else [],
            )
            junction = junction.changed(assembly=self.bases) if junction.tandem else junction
        kept = genome.kept(first.exit(), before + 10)
        first_target = kept + genome.lost(first.exit(), _FLANK)
        bases, later = self.bases[first.end - before : stop], self.bases[stop:]
        crossing = int(self.depth[min(first.end + LIMITS.split_part, len(self.bases) - 1)])
        return BreakpointCandidate(
            junction, bases, first_target, len(kept), second_target, second_lost, later, crossing
        )

    def go_away(self, here: int) -> Iterator[BreakpointCandidate]:
        """The junction from a block at the locus to what follows it, if anything does."""
        first = self.blocks[here][-1]
        tail = len(self.bases[first.end :].replace(b"N", b""))
        room = tail if first.contig in self.genome.circular else self.genome.room(first.exit())
        if here + 1 < len(self.blocks) and self.blocks[here + 1][0].start - first.end <= LIMITS.same_site:
            yield self.leave(here, here + 1)
        elif min(tail, first.end - self.blocks[here][0].start, room) >= LIMITS.shortest_tail:
            yield self.leave(here, None)


def propose_breakpoints(
    assembly: Assembly, both: Ragged, far: Int64s, genome: Genome, library: Library, min_size: int
) -> list[BreakpointCandidate]:
    """`far` holds the matches of `both` strands in the genome. Those near the locus are sought with shorter k-mers."""
    contig, position, bases, depth, fragments = assembly
    reach = 2 * library.reach + 500
    start = max(position - reach, 0)
    window = Ragged.of([genome.reference.fetch(contig, start, position + reach)])
    near = match_rows(both, window, _LOCAL_KMER, max_hits=30)
    near[:, 3:5] += contig, start
    table = as_table(np.concatenate([far, near[near[:, 5] > _LOCAL_KMER + 1]]), len(bases))
    chain, pieces = best_chain(bases, table, Breakend(contig, position, RIGHT), reach, genome.reference)
    seeded = [piece for piece in chain if piece.is_near(contig, position, LIMITS.same_site)]
    if sum(piece.end - piece.start for piece in seeded) < min(LIMITS.shortest_anchor, library.read_length // 2):
        return []  # the reads belong elsewhere
    aligned = _AlignedAssembly(bases, depth, pieces, _blocks(chain, bases, genome, min_size), fragments, genome)
    if max(seeded, key=lambda piece: piece.end - piece.start).strand < 0:
        aligned = aligned.mirror
    blocks, mirror = aligned.blocks, aligned.mirror

    anchors = [
        index for index, block in enumerate(blocks) if block[0].strand > 0 and block[0].is_near(contig, position, reach)
    ]
    if not anchors:
        return []
    proposed = [*mirror.go_away(aligned.mirrored(anchors[0])), *aligned.go_away(anchors[-1])]
    here = anchors[0]
    while later := [index for index in anchors if index > here]:
        first = blocks[here][-1]
        back = [
            index
            for index in later
            if abs(blocks[index][0].entry().position - first.exit().position) <= LIMITS.same_site
        ]
        there = back[-1] if back else later[0]
        second, between = blocks[there][0], blocks[here + 1 : there]
        inverted = (
            len(between) == 1
            and between[0][0].strand < 0
            and between[0][0].is_near(contig, first.exit().position, LIMITS.same_site)
        )
        # If far fewer reads lead back than away, the two junctions are of different molecules.
        fewer, more = sorted(aligned.depth[[first.end - 1, second.start]])
        apart = (
            not back
            or more > LIMITS.uneven_assembly * fewer
            or (len(between) == 1 and aligned.is_terminal_repeat(here + 1))
        )
        if between and (inverted or apart):
            proposed += [*aligned.go_away(here), *mirror.go_away(aligned.mirrored(there))]
        else:
            copied = len(between) == 1 and between[0][-1].end - between[0][0].start >= 0.8 * (second.start - first.end)
            through = max(between[0], key=lambda piece: piece.end - piece.start) if copied else None
            proposed.append(aligned.leave(here, there, local=True, through=through))
        here = there
    return proposed


def _blocks(chain: list[Piece], bases: bytes, genome: Genome, min_size: int) -> list[Block]:
    def is_small(before: Piece, after: Piece) -> bool:
        if before[2:4] != after[2:4] or abs(before.origin - after.origin) >= min_size // 2:
            return False
        lost, new = (after.entry().position - before.exit().position) * after.strand, bases[before.end : after.start]
        return lost < min_size or not is_replacement(genome.lost(before.exit(), lost), new)

    # A short piece among unaligned bases is chance.
    gaps = [0, *(after.start - before.end for before, after in itertools.pairwise(chain)), 0]
    ends = (0, len(chain) - 1)
    chain = [
        piece
        for index, piece in enumerate(chain)
        if piece.end - piece.start >= 25
        or (max(gaps[index : index + 2]) <= 25 and (index in ends or piece.end - piece.start >= 15))
    ]
    chain = _without_added_units(chain, min_size)
    blocks: list[Block] = []
    for index, piece in enumerate(chain):
        if _is_stepping_stone(chain[max(index - 1, 0) : index + 2], min_size):
            continue
        if blocks and is_small(blocks[-1][-1], piece):
            blocks[-1].append(piece)
        else:
            blocks.append([piece])
    return blocks


def _without_added_units(chain: list[Piece], min_size: int) -> list[Piece]:
    """A short tandem array that has grown is read again and again, in steps back that are each too small to count."""

    def steps_back(index: int) -> bool:
        before, after = chain[index : index + 2]
        return before[2:4] == after[2:4] and 0 < (before.origin - after.origin) * after.strand < min_size

    dropped: set[int] = set()
    first = 0
    for last in range(1, len(chain)):
        if not steps_back(last - 1):
            first = last
        elif last + 1 == len(chain) or chain[last].end - chain[last].start >= min_size or not steps_back(last):
            if abs(chain[last].origin - chain[first].origin) >= min_size:
                dropped.update(range(first + 1, last))
            first = last
    return [piece for index, piece in enumerate(chain) if index not in dropped]


def _is_stepping_stone(pieces: list[Piece], min_size: int) -> bool:
    """Whether the middle one of three only cuts an indel in two, of which one at least is too small to count."""
    if len(pieces) < 3 or pieces[1].end - pieces[1].start >= min_size or len({piece[2:4] for piece in pieces}) > 1:
        return False
    first, second = (after.origin - before.origin for before, after in itertools.pairwise(pieces))
    return first * second > 0 and min(abs(first), abs(second)) < min_size <= abs(first + second) < 4 * min_size
