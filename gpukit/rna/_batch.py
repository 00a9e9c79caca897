"""The sequences of one call, checked, with what is known of their structures."""

import bisect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukit import adp
from gpukit._errors import InputError
from gpukit.adp._language.inputs import as_bytes, check_letters
from gpukit.adp._runtime.lengths import Measured, list_lengths
from gpukit.rna._bases import RNA, as_rna
from gpukit.rna._grammars.constraints import constraint_annotations, up_to
from gpukit.rna._grammars.reactivities import DEIGAN, reactivity_annotations
from gpukit.rna._models import MAX_LENGTH, Model, Options, choose_model, program

Sequence = str | bytes


class Guided(Options, total=False):
    """The settings, with a constraint and reactivities for each sequence. None stands for one that has none."""

    constraints: Iterable[str | None] | None
    reactivities: Iterable[ArrayLike | None] | None
    deigan: tuple[float, float]


class GuidedOne(Options, total=False):
    """The same for a function of one sequence."""

    constraints: str | None
    reactivities: ArrayLike | None
    deigan: tuple[float, float]


@dataclass(frozen=True)
class Batch:
    model: Model
    inputs: list[Any]  # for the model's programs
    constraints: list[Any] | None = None
    names: list[str] | None = None  # for messages
    lengths: NDArray[np.int64] | None = None

    def measured(self) -> Iterable[Any]:
        """The inputs, which a program then need not measure again."""
        return self.inputs if self.lengths is None else Measured(self.inputs, self.lengths)

    def __getitem__(self, part: slice) -> "Batch":
        constraints, names = self.constraints and self.constraints[part], self.names and self.names[part]
        return Batch(self.model, self.inputs[part], constraints, names)

    def name(self, at: int) -> str:
        return self.names[at] if self.names else f"Sequence {at + 1:,}"

    def check_met(self, impossible: NDArray[np.bool_], purpose: str = "optimum") -> None:
        """Refuse the first constraint that no structure meets, by the first of its marks that cannot be added."""
        if not (self.constraints and impossible.any()):
            return
        at = int(impossible.argmax())
        text, constraint = self.inputs[at], self.constraints[at]

        def fails(stop: int) -> bool:
            relaxed = constraint_annotations(_spelt(text), up_to(constraint, stop))
            scores = program(self.model, purpose).scores([adp.Annotated(text, **text.annotations | relaxed)])
            return bool(np.isinf(scores[0]))

        demands = [place for place, mark in enumerate(constraint, 1) if mark in "|("]
        position = demands[bisect.bisect_left(demands, True, hi=len(demands) - 1, key=fails)]
        raise InputError(
            f"{self.name(at)}: no structure meets its constraint: the {constraint[position - 1]!r} at position "
            f"{position:,} cannot pair as the other marks stand. Relax the constraint."
        )


def batch_of(
    sequences: Iterable[Sequence], name: str, options: Mapping[str, Any], names: list[str] | None = None
) -> Batch:
    settings = dict(options)
    constraints, reactivities = settings.pop("constraints", None), settings.pop("reactivities", None)
    deigan = settings.pop("deigan", DEIGAN)
    model = choose_model(name, **settings)
    measured = checked(sequences, model)
    plain = Batch(model, measured.texts, names=names, lengths=measured.lengths)
    if constraints is None and reactivities is None:
        return plain
    if name != "rnafold":
        raise InputError(f"Constraints and reactivities are for the model rnafold, not for {name}.")
    if np.shape(deigan) != (2,) or not all(isinstance(each, int | float | np.number) for each in deigan):
        raise InputError(f"deigan is a slope and an intercept in kcal/mol, such as (1.8, -0.6); not {deigan!r}.")
    count = len(plain.inputs)
    model = replace(model, forbids=constraints is not None, probed=reactivities is not None)
    constraints, inputs = _one_each("constraints", constraints, count), []
    for at, (text, values) in enumerate(zip(plain.inputs, _one_each("reactivities", reactivities, count), strict=True)):
        check_letters(text, RNA, at)
        found, what = dict[str, Any](), "constraint"
        try:
            if model.forbids:
                constraints[at] = "." * len(text) if constraints[at] is None else as_bytes(constraints[at]).decode()
                found |= constraint_annotations(_spelt(text), constraints[at])
            if model.probed:
                what = "reactivities"
                found |= reactivity_annotations(len(text), values, deigan)
        except InputError as error:
            raise InputError(f"{plain.name(at)}: its {what} {error}.") from None
        inputs.append(adp.Annotated(text, **found))
    enforces = model.forbids and any(each.strip(".x<>") for each in constraints)
    return Batch(replace(model, enforces=enforces), inputs, constraints if model.forbids else None, names)


def batch_of_one(sequence: Sequence, options: Mapping[str, Any]) -> Batch:
    wrapped = {key: [options[key]] for key in ("constraints", "reactivities") if options.get(key) is not None}
    return batch_of([sequence], "rnafold", {**options, **wrapped})


def listed(sequences: Iterable[Sequence]) -> list[Any]:
    if hasattr(sequences, "upper"):  # any kind of text, Biopython's too
        raise InputError("Give a list of sequences, not one by itself: [sequence].")
    if isinstance(sequences, Mapping):
        raise InputError("Give a list of sequences, not a dict: its .values().")
    return sequences if isinstance(sequences, list) else list(sequences)


def checked(sequences: Iterable[Sequence], model: Model) -> Measured:
    sequences = listed(sequences)
    try:
        lengths = list_lengths(sequences)
    except InputError:
        raise InputError("Each sequence must be a string.") from None
    if lengths.max(initial=0) > MAX_LENGTH[model.name]:
        for number, sequence in enumerate(sequences, 1):
            model.check_length(len(sequence), f"Sequence {number:,}")
    return Measured(sequences, lengths)


def _one_each(what: str, given: Any, count: int) -> list[Any]:
    if given is None:
        return [None] * count
    if hasattr(given, "upper") or isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list, with an entry for each sequence.")
    if len(entries := list(given)) != count:
        raise InputError(f"{what} has {len(entries):,} entries for {count:,} sequences. Give one for each, or None.")
    return entries


def _spelt(text: Any) -> str:
    return as_rna(as_bytes(text)).decode()
