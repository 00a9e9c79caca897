"""Junctions: two places of the reference that lie side by side in the sample."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukit.genome.bases import UNKNOWN, reverse_complement
from gpukit.genome.ragged import Int64s
from gpukit.genome.reference import Reference
from gpukit.sv.model.contig_roles import ContigRoles
from gpukit.sv.model.mask import Mask
from gpukit.sv.model.settings import Settings
from gpukit.sv.model.thresholds import LIMITS

LEFT, RIGHT = 1, -1  # which side of a break is kept
TERMINAL_REPEATS, RETROTRANSPOSONS = range(150, 700), range(3_000, 12_000)  # lengths


class Breakend(NamedTuple):
    """One side of a junction. The break lies before the base `position`."""

    contig: int
    position: int
    side: int

    @property
    def base(self) -> int:
        """The last base that is kept, 1-based."""
        return max(self.position + (self.side == RIGHT), 1)

    def moved(self, bases: int) -> "Breakend":
        """This end with more bases kept, or with fewer if negative."""
        return Breakend(self.contig, self.position + self.side * bases, self.side)

    def gap_to(self, other: "Breakend") -> int | None:
        """For ends that face each other, the bases that neither keeps; negative if both keep some. Else None."""
        if self.contig != other.contig or self.side == other.side:
            return None
        return (other.position - self.position) * self.side


class Flank(NamedTuple):
    """How the assembly fits the reference on one side of a junction."""

    end: Breakend
    length: int
    differences: int
    leaves_again: bool  # at its far end the assembly leaves the reference again
    copies: list[Breakend]  # where `end` would be in other places that fit nearly as well
    bases: bytes = b""  # as assembled, read from `end` on


@dataclass(frozen=True)
class Junction:
    """The sample reads up to `first`, then `inserted`, then away from `second`.

    An open junction has no `second`: the assembly ended in sequence that the reference lacks, kept in `inserted`.
    """

    first: Breakend
    second: Breakend | None
    inserted: bytes = b""
    homology: int = 0  # the junction reads the same with `first` up to this many bases further on
    flanks: list[Flank] = field(default_factory=list)  # one for each end, if it was assembled
    repeat: bool = False  # another place fits as well as `second`, so that only `first` is sure
    resolved: bool = False  # other evidence has since chosen `second` among them
    inferred: bool = False  # from a direct repeat of the reference, not from reads
    assembly: bytes = b""  # around the junction, on either strand
    source: list[Breakend] = field(
        default_factory=list
    )  # the ends of the reference's copy of `inserted`, if it has one
    uncertainty: int = 0  # of a junction known from pairs alone, how far on each end may lie
    reads: int = 0  # assembled, or for pairs, clustered
    confirmed: bool = True  # by Smith-Waterman
    folds_back: bool = False  # `inserted` is from the other strand nearby
    follows_run: bool = False  # a long homopolymer lies just before `first`

    def changed(self, **fields: Any) -> "Junction":
        """`dataclasses.replace`, which takes eight times as long."""
        other = object.__new__(Junction)
        vars(other).update(vars(self), **fields)
        return other

    @property
    def key(self) -> str:
        """Equal for junctions that are genotyped alike, whichever sample gave them."""
        ends = (*self.first, *(self.second or ()), int(self.repeat), int(self.inferred), self.uncertainty)
        return " ".join([*map(str, ends), self.inserted.decode()])

    @property
    def gap(self) -> int | None:
        """Bases deleted, or if negative duplicated; None unless the junction goes on along its strand."""
        return None if self.second is None else self.first.gap_to(self.second)

    @property
    def tandem(self) -> bool:
        """Whether it goes back to repeat more bases than it inserts."""
        return self.gap is not None and not self.repeat and -self.gap > len(self.inserted)

    @property
    def between_repeats(self) -> bool:
        """Whether it joins two copies of a direct repeat, so that few reads can show it."""
        return self.inferred or (self.closed and self.gap is not None and self.homology >= LIMITS.long_homology)

    @property
    def closed(self) -> bool:
        """Whether both ends are known."""
        return self.second is not None and not self.repeat

    @property
    def copies(self) -> list[Breakend]:
        """Other places for `second`."""
        if self.second is None or not self.flanks:
            return []
        flank = self.flanks[1]
        return [copy.moved((self.second.position - flank.end.position) * flank.end.side) for copy in flank.copies]

    def ending_at(self, copy: Breakend) -> "Junction":
        assert self.second is not None
        others = [other for other in (self.second, *self.copies) if other != copy]
        return self.changed(second=copy, flanks=[self.flanks[0], self.flanks[1]._replace(end=copy, copies=others)])

    def views(self) -> list["Junction"]:
        """The junction as read from each end that is known."""
        return [self, self.flipped()] if self.closed else [self]

    def rightwards(self) -> "Junction":
        """A junction along the strand, as read on the forward strand. Its homology then lies to the right."""
        return self if self.first.side == LEFT else self.flipped()

    def flipped(self) -> "Junction":
        """The same junction read from its other end."""
        assert self.second is not None
        first, second = self.second.moved(-self.homology), self.first.moved(self.homology)
        inserted = reverse_complement(self.inserted)
        source, flanks = self.source[::-1], self.flanks[::-1]
        return self.changed(first=first, second=second, inserted=inserted, source=source, flanks=flanks)


class Genome:
    """The reference as seen from the ends of junctions. Reading wraps around circular contigs."""

    def __init__(self, reference: Reference, settings: Settings) -> None:
        settings.check_contigs(reference)
        self.reference = reference
        self._offsets: list[int] = reference.offsets.tolist()  # NumPy's numbers are slow, one at a time
        self.circular = {reference.index_of[name] for name in (*settings.circular, *reference.circular)}
        self.roles = ContigRoles(reference)
        self._unknown_ends: dict[int, tuple[int, int]] = {}
        self.excluded = Mask.of(reference, settings.exclude, self.roles.ignored)
        self.regions = Mask.of(
            reference, settings.regions, set() if settings.regions else set(range(len(reference.names)))
        )

    def is_searched(self, offsets: Int64s, margin: int) -> NDArray[np.bool_]:
        """Whether each place is near one of the user's regions, and is not excluded."""
        return self.regions.overlaps(offsets - margin, offsets + margin) & ~self.excluded.overlaps(offsets, offsets + 1)

    def length(self, contig: int) -> int:
        return self._offsets[contig + 1] - self._offsets[contig]

    def unknown_ends(self, contig: int) -> tuple[int, int]:
        """The lengths of the runs of N with which a contig starts and ends."""
        if contig not in self._unknown_ends:
            known = self.reference.contig(contig) != UNKNOWN
            ends = (int(known.argmax()), int(known[::-1].argmax())) if known.any() else (len(known), len(known))
            self._unknown_ends[contig] = ends
        return self._unknown_ends[contig]

    def offset(self, end: Breakend) -> int:
        return self._offsets[end.contig] + end.position

    def end_at(self, offset: int, side: int) -> Breakend:
        contig = int(self.reference.offsets.searchsorted(offset - (side == LEFT), "right")) - 1
        return Breakend(contig, offset - int(self.reference.offsets[contig]), side)

    def fetch(self, contig: int, start: int, end: int) -> bytes:
        first = self._offsets[contig]
        if 0 <= start <= end <= self._offsets[contig + 1] - first:
            return self.reference.bases[first + start : first + end].tobytes()
        bases = self.reference.fetch(contig, start, end)
        if contig in self.circular:
            length = self.length(contig)
            before = self.reference.fetch(contig, length + start, length + min(end, 0))
            return before + bases + self.reference.fetch(contig, start - length, end - length)
        return bases

    def kept(self, end: Breakend, bases: int) -> bytes:
        """The last bases before the break, read towards it."""
        if end.side == LEFT:
            return self.fetch(end.contig, end.position - bases, end.position)
        return reverse_complement(self.fetch(end.contig, end.position, end.position + bases))

    def lost(self, end: Breakend, bases: int) -> bytes:
        """The bases with which the reference goes on past the break."""
        if end.side == LEFT:
            return self.fetch(end.contig, end.position, end.position + bases)
        return reverse_complement(self.fetch(end.contig, end.position - bases, end.position))

    def room(self, end: Breakend) -> int:
        """Bases from the break on to the end of the contig."""
        return self.length(end.contig) - end.position if end.side == LEFT else end.position

    def at_origin(self, end: Breakend) -> bool:
        """Whether the reference goes on past the break only by way of a circle's origin."""
        return end.contig in self.circular and self.room(end) <= LIMITS.shortest_tail

    def across(self, junction: Junction, bases: int) -> bytes:
        """The sample's sequence past the first end: what is inserted, and then `bases` of the second end."""
        if junction.second is None:
            return junction.inserted
        return junction.inserted + reverse_complement(self.kept(junction.second, bases))

    def normalise(self, junction: Junction) -> Junction:
        """The canonical form of a junction: fewest inserted bases, the lower end first and as far back as it goes."""
        second = junction.second and self._wrapped(junction.second)
        junction = junction.changed(first=self._wrapped(junction.first), second=second)
        if junction.second is not None and not junction.repeat and junction.second < junction.first:
            junction = junction.flipped()
        first, second, inserted = junction.first, junction.second, junction.inserted
        if second is not None:
            taken = self._follows(second, reverse_complement(inserted))
            second, inserted = second.moved(taken), inserted[: len(inserted) - taken]
        taken = self._follows(first, inserted)
        first, inserted = first.moved(taken), inserted[taken:]
        homology = 0
        if second is not None and not inserted:
            back = self._slide(second, first)
            first, second = first.moved(-back), second.moved(back)
            homology = self._slide(first, second)
        normal = junction.changed(first=first, second=second, inserted=inserted, homology=homology)
        return self._past_origin(normal) if normal.tandem and first.contig in self.circular else normal

    def _past_origin(self, junction: Junction) -> Junction:
        """A loss at a circle's origin reads as a copy of all the rest, unless homology lets it slide off the origin."""
        for view in junction.views():
            assert view.second is not None
            first, second = view.first.moved(view.homology), view.second.moved(-view.homology)
            if not (self.room(first) or view.inserted) and self.lost(first, 1) == reverse_complement(
                self.kept(second, 1)
            ):
                beyond = view.changed(first=self._wrapped(first.moved(1)), second=second.moved(-1), homology=0)
                if (beyond.gap or 0) > 0:
                    return self.normalise(beyond)
        return junction

    def _wrapped(self, end: Breakend) -> Breakend:
        """An alignment may have run on past the origin of a circle."""
        length = self.length(end.contig)
        return end if 0 <= end.position <= length else end._replace(position=end.position % length)

    def _follows(self, end: Breakend, bases: bytes) -> int:
        return shared_prefix(self.lost(end, min(len(bases), self.room(end))), bases) if bases else 0

    def _slide(self, end: Breakend, other: Breakend) -> int:
        """How far `end` can move on while `other` draws back. The other end keeps a base for the VCF to name."""
        limit = min(self.length(other.contig) - self.room(other) - 1, LIMITS.longest_homology)
        for bases in (64, LIMITS.longest_homology):
            same = self._follows(end, reverse_complement(self.kept(other, min(bases, limit))))
            if same < bases:
                break
        return same


def shared_prefix(one: bytes, other: bytes) -> int:
    """N matches nothing."""
    size = min(len(one), len(other))
    same = size - ((int.from_bytes(one[:size]) ^ int.from_bytes(other[:size])).bit_length() + 7) // 8
    return same if (unknown := one.find(UNKNOWN, 0, same)) < 0 else unknown
