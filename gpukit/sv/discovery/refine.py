"""Smith-Waterman with one free jump, which places each candidate's junction to the base or rejects it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gpukit.align import Scoring
from gpukit.align._inputs.sequences import Sequences
from gpukit.align._pairwise.pairs import score_indexed
from gpukit.align._pairwise.split import Jumps, align_jumps
from gpukit.device.choice import use_gpu
from gpukit.device.clock import timed
from gpukit.device.threads import thread_count
from gpukit.genome.kmers import MISMATCH
from gpukit.genome.ragged import Ragged
from gpukit.sv.discovery.breakpoints import BreakpointCandidate
from gpukit.sv.discovery.candidates import Candidates
from gpukit.sv.model.junction import Junction, shared_prefix
from gpukit.sv.model.thresholds import LIMITS

SCORING = Scoring(match=1, mismatch=-MISMATCH, gap_open=6, gap_extend=1)
_SECONDS_A_READ = 3e-6  # of one core, roughly


@dataclass(frozen=True)
class Verified:
    VERSION: ClassVar[int] = 5

    junctions: list[Junction]


def warm_up(device: str, threads: int | None, reads: int) -> None:
    """Starts the GPU, if realigning a sample with so many abnormal reads repays that."""
    if use_gpu(device, "Smith-Waterman", reads * _SECONDS_A_READ / thread_count(threads)):
        with timed("starting the GPU"):
            read = Sequences.from_ascii(*Ragged.of([b"ACG" * 50]))
            score_indexed(read, read, None, None, SCORING, "local", "gpu", threads=threads)


def verify_candidates(candidates: Candidates, device: str, threads: int | None) -> Verified:
    proposed = candidates.breakpoints
    with timed("aligning the candidates"):
        queries = Sequences.from_ascii(*Ragged.of([candidate.bases for candidate in proposed]))
        pairs = [target for candidate in proposed for target in (candidate.first_target, candidate.second_target)]
        targets, rows = Sequences.from_ascii(*Ragged.of(pairs)), np.arange(len(proposed))
        jumps = align_jumps(queries, targets, rows, 2 * rows, 2 * rows + 1, SCORING, device, threads=threads)
        alone = score_indexed(queries, targets, rows.repeat(2), None, SCORING, "local", device, threads=threads)
    with timed("placing the junctions"):
        gains = jumps.score - alone.reshape(-1, 2).max(axis=1)
        return Verified([*_placed(proposed, jumps, gains), *candidates.unassembled])


def _placed(proposed: list[BreakpointCandidate], jumps: Jumps, gains: NDArray[Any]) -> Iterator[Junction]:
    one, other = jumps.left, jumps.right
    columns = one.query_end, one.target_end, other.query_start, other.target_start, one.score, other.score, gains
    for candidate, (leaves, left, resumes, right, left_score, right_score, gain) in zip(
        proposed, np.stack(columns, axis=1).tolist(), strict=True
    ):
        junction, bases = candidate.junction, candidate.bases
        if junction.second is None or leaves < resumes:
            # Next to untemplated bases, a match beyond a mismatch is more likely chance than a substitution.
            back = _after_mismatch(bases[:leaves][::-1], candidate.first_target[:left][::-1])
            on = _after_mismatch(bases[resumes:], candidate.second_target[right:])
            leaves, left, resumes, right = leaves - back, left - back, resumes + on, right + on
        first = junction.first.moved(left - candidate.first_kept)
        if junction.second is None:
            placed = junction.changed(first=first, inserted=(bases[leaves:] + candidate.later).rstrip(b"N"))
            confirmed = len(placed.inserted) >= 2 * LIMITS.split_part and left_score >= LIMITS.split_part
        else:
            second = junction.second.moved(candidate.second_lost - right)
            placed = junction.changed(first=first, second=second, inserted=bases[leaves:resumes])
            confirmed = gain >= LIMITS.split_gain and min(left_score, right_score) >= LIMITS.split_part
        yield placed if confirmed else junction.changed(confirmed=False)


def _after_mismatch(ours: bytes, theirs: bytes) -> int:
    same = shared_prefix(ours[: LIMITS.chance_match], theirs)
    return same + 1 if same < min(LIMITS.chance_match, len(ours), len(theirs)) else 0
