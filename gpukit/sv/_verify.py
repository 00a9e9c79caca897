"""Smith-Waterman with one free jump, which places each candidate's junction to the base or rejects it."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gpukit.align import Scoring
from gpukit.align._jump import align_jumps
from gpukit.align._pairs import score_indexed
from gpukit.align._sequences import Sequences
from gpukit.sv._candidates import Candidates
from gpukit.sv._junction import Junction
from gpukit.sv._words import MISMATCH, Packed

SCORING = Scoring(match=1, mismatch=-MISMATCH, gap_open=6, gap_extend=1)
_LEAST_GAIN = 8
_LEAST_PART = 10


@dataclass(frozen=True)
class Verified:
    VERSION: ClassVar[int] = 1

    junctions: list[Junction]


def verify_candidates(candidates: Candidates, device: str, threads: int | None) -> Verified:
    drafts = candidates.drafts
    queries = Sequences.from_ascii(*Packed.of([draft.bases for draft in drafts]))
    pairs = [target for draft in drafts for target in (draft.first_target, draft.second_target)]
    targets, rows = Sequences.from_ascii(*Packed.of(pairs)), np.arange(len(drafts))
    jumps = align_jumps(queries, targets, rows, 2 * rows, 2 * rows + 1, SCORING, device, threads=threads)
    alone = score_indexed(queries, targets, rows.repeat(2), None, SCORING, "local", device, threads=threads)
    gains = jumps.score - alone.reshape(-1, 2).max(axis=1)

    junctions = []
    for row, draft in enumerate(drafts):
        junction, leaves, resumes = draft.junction, int(jumps.left.query_end[row]), int(jumps.right.query_start[row])
        onward = draft.bases[leaves:] + draft.later
        first = junction.first.moved(int(jumps.left.target_end[row]) - draft.first_kept)
        if junction.second is None:
            confirmed = len(onward) >= 2 * _LEAST_PART and jumps.left.score[row] >= _LEAST_PART
            placed = replace(junction, first=first, inserted=onward, onward=onward)
        else:
            confirmed = gains[row] >= _LEAST_GAIN and min(jumps.left.score[row], jumps.right.score[row]) >= _LEAST_PART
            shift = draft.second_lost - int(jumps.right.target_start[row])
            second, *copies = (end.moved(shift) for end in (junction.second, *junction.copies))
            inserted = draft.bases[leaves:resumes]
            placed = replace(junction, first=first, second=second, copies=copies, inserted=inserted, onward=onward)
        junctions.append(placed if confirmed else replace(junction, confirmed=False))
    return Verified(junctions + candidates.from_pairs)
