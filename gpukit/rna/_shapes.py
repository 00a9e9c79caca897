"""Abstract shapes (Giegerich, Voss and Rehmsmeier 2004): a structure's helices, without their lengths."""

import functools
from typing import Any, Unpack

from gpukit import adp
from gpukit._errors import InputError
from gpukit.rna._batch import GuidedOne, Sequence
from gpukit.rna._folding import one_input
from gpukit.rna._models import program


class Shapes(adp.Classify):
    """A helix runs on through bulges and internal loops at level 5, through bulges at 4, and through neither at 3."""

    def __init__(self, level: int = 5) -> None:
        if level not in (3, 4, 5):
            raise InputError(f"The level of shapes must be 3, 4 or 5, not {level!r}.")
        self._level = level

    def empty(self, nothing: str) -> str:
        return ""

    def hairpin(self, i: str, loop: str, j: str) -> str:
        return "[]"

    def stacked(self, i: str, x: str, j: str) -> str:
        return x

    def loop(self, i: str, left: str, x: str, right: str, j: str) -> str:
        return f"[{x}]" if bool(left) + bool(right) >= self._level - 2 else x

    def multi(self, i: str, x: str, j: str) -> str:
        return f"[{x}]"

    def join(self, x: str, y: str) -> str:
        return x + y

    def exterior(self, stem: str) -> str:
        return stem

    def trailing(self, x: str, base: str) -> str:
        return x

    def leading(self, base: str, x: str) -> str:
        return x

    branch, free = exterior, trailing


def shapes(
    sequence: Sequence, level: int = 5, cutoff: float = 1e-6, *, device: str = "auto", **options: Unpack[GuidedOne]
) -> dict[str, float]:
    """The probability of each shape, highest first. The open chain is `_`.

    Parts of structures that are less likely than `cutoff` are left out, so the sum falls short of 1 by what was lost.
    """
    model, text = one_input(sequence, options, device)
    found: dict[Any, Any] = program(model, "sample", _classifier(level)).classes(text, cutoff=cutoff, device=device)
    return {shape or "_": probability for shape, probability in found.items()}


_classifier = functools.cache(Shapes)
