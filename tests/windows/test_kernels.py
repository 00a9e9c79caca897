"""Every kernel builds for the oldest card and for Hopper, within the shared memory that each has."""

import numpy as np
import pytest

from gpukit.windows import _programs
from tests.nvrtc import TARGETS, compile_program, every_compiler

INT32, FLOAT64 = np.dtype(np.int32), np.dtype(np.float64)
PROGRAMS = {
    "std": lambda target: _programs.plan(_programs.moment_totals(INT32, 1, 1, True), 200, 1, target).program,
    "float mean": lambda target: _programs.plan(_programs.moment_totals(FLOAT64, 2, 0), 200, 50, target).program,
    "max": lambda target: _programs.plan(_programs.extreme_totals(FLOAT64, True), 200, 1, target).program,
    "quantile": lambda target: _programs.quantile_plan(INT32, 200, 1, target).program,
    "wavelet": lambda target: _programs.wavelet_program(8),
}


@every_compiler
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_compiles(name, version, capability):
    assert compile_program(PROGRAMS[name](TARGETS[capability]), version, capability).startswith(b"\x7fELF")


@pytest.mark.parametrize("target", TARGETS.values())
def test_every_tile_fits_shared_memory(target):
    sums = [_programs.moment_totals(FLOAT64, n, squares) for n in (1, 2, 4, 8, 34) for squares in (0, 2 * n)]
    sums += [_programs.moment_totals(INT32, 1, squares) for squares in (0, 1, 2)]
    for totals in [*sums, _programs.extreme_totals(INT32, True), _programs.extreme_totals(FLOAT64, True)]:
        for size in (1, 200, 3000, 10_000, 2**30):
            for step in (*range(1, 70), 200, 512, 1024):
                plan = _programs.plan(totals, size, step, target)
                assert plan.shared_bytes + _programs.static_shared_bytes(totals, plan.threads) <= target.shared_bytes
