"""The models by name, with their settings and limits."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TypedDict

import numpy as np

from gpukit import adp
from gpukit._errors import InputError
from gpukit.rna._bases import pairs
from gpukit.rna._grammars import constraints, nested
from gpukit.rna._grammars.cloverleaf import cloverleaf
from gpukit.rna._grammars.parameters import ZERO_CELSIUS, Parameters, parse, read_text, turner2004
from gpukit.rna._grammars.pknots import Knots, pknots
from gpukit.rna._grammars.reactivities import Probed
from gpukit.rna._grammars.turner import MAX_LOOP, MAX_SPAN, Turner

MAX_LENGTH = MappingProxyType({"rnafold": MAX_SPAN, "nussinov": MAX_SPAN, "pknots": 1000})
_GAS_CONSTANT = 0.198717  # in 0.01 kcal/mol per kelvin


class Options(TypedDict, total=False):
    """The settings of the energy model."""

    temperature: float
    dangles: int
    lonely_pairs: bool
    parameters: str | os.PathLike[str] | None


@dataclass(frozen=True)
class Model:
    name: str
    temperature: float
    dangles: int
    lonely_pairs: bool
    parameter_file: tuple[str, str] | None  # text and name; the text is kept since the file may change
    forbids: bool = False  # constraints rule some pairs out
    enforces: bool = False  # and make some bases pair, which takes slower kernels
    probed: bool = False  # sequences have reactivities

    @property
    def per_kcal(self) -> int:
        """The score that stands for 1 kcal/mol."""
        return 1 if self.name == "nussinov" else 100

    @property
    def thermal_energy(self) -> float:
        return _GAS_CONSTANT * (self.temperature + ZERO_CELSIUS)

    def parameters(self) -> Parameters:
        return parse(*self.parameter_file, turner2004()) if self.parameter_file else turner2004()

    def check_length(self, length: int, name: str, remedy: str = "Leave it out, or scan it in windows.") -> None:
        if length > MAX_LENGTH[self.name]:
            raise InputError(
                f"{name} has {length:,} bases, and the model {self.name} folds at most {MAX_LENGTH[self.name]:,}. "
                + remedy
            )

    def check_window(self, size: int) -> None:
        if not isinstance(size, int | np.integer):
            raise InputError(f"size must be a whole number of 1 or more, not {size!r}.")
        self.check_length(size, "A window", "Choose a smaller size.")


def choose_model(
    name: str,
    temperature: float = 37.0,
    dangles: int = 2,
    lonely_pairs: bool = True,
    parameters: str | os.PathLike[str] | None = None,
    known: tuple[str, ...] = tuple(MAX_LENGTH),
    **unknown: object,
) -> Model:
    if unknown:
        raise TypeError(f"Unknown keyword {min(unknown)!r}. Choose from: {', '.join(Options.__annotations__)}.")
    if name not in known:
        raise InputError(f"Unknown model {name!r}. Choose from: {', '.join(known)}.")
    if not -ZERO_CELSIUS < temperature <= 200:
        raise InputError(f"The temperature is in degrees Celsius, above -273.15 and up to 200; not {temperature}.")
    if dangles not in (0, 2):
        raise InputError(f"dangles must be 0 or 2, not {dangles!r}.")
    if name != "rnafold" and (dangles != 2 or not lonely_pairs):
        raise InputError(f"Dangles and lonely pairs are settings of the model rnafold; {name} has rules of its own.")
    if name == "nussinov" and (temperature != 37 or parameters):
        raise InputError("The model nussinov counts pairs: it has neither a temperature nor energy parameters.")
    file = None if parameters is None else (read_text(Path(parameters)), str(parameters))
    return Model(name, float(temperature), dangles, bool(lonely_pairs), file)


@functools.lru_cache(maxsize=32)
def program(model: Model, purpose: str = "optimum", classifier: adp.Classify | None = None) -> adp.Program:
    """`purpose` is `optimum`; `alternatives`, which derives each structure once; `sample`; `ensemble`; or
    `any_structure`, which evaluates those with lonely pairs and with internal loops of any size too.
    """
    if model.name == "nussinov":
        return nested.nussinov()
    parameters = model.parameters()
    if model.name == "pknots":
        return pknots(Knots(parameters, model.temperature))
    weighted, max_loop = purpose in ("sample", "ensemble"), MAX_SPAN if purpose == "any_structure" else MAX_LOOP
    energies = (Probed if model.probed else Turner)(parameters, model.temperature, model.dangles, weighted, max_loop)
    if model.name == "trna":
        return cloverleaf(energies)
    lonely_pairs = model.lonely_pairs or purpose in ("ensemble", "any_structure")
    may_pair = nested.could_stack if purpose == "ensemble" and not model.lonely_pairs else pairs
    grammar = nested.rnafold(
        lonely_pairs,
        unambiguous=purpose not in ("optimum", "any_structure"),
        may_pair=constraints.narrowed(may_pair) if model.forbids else may_pair,
        may_be_unpaired=constraints.may_be_unpaired if model.enforces else None,
        max_loop=max_loop,
    )
    algebra = adp.Boltzmann(energies, model.thermal_energy) if weighted else energies
    return adp.compile(grammar, classifier * algebra if classifier else algebra, nested.notation(lonely_pairs))
