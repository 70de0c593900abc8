"""Loops written by hand for numba, in parallel and with `fastmath`."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np

from benchmarks.suite.cases import Case
from benchmarks.suite.contender import Call
from benchmarks.suite.peers import (
    loops_core,
    loops_fields,
    loops_practice_1,
    loops_practice_2,
    loops_practice_3,
    loops_practice_4,
    loops_unseen,
)

VERSION = numba.__version__

# Python's error model would test every divisor, and so keep those loops from being vectorised.
_compile = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
_PRACTICE = loops_practice_1, loops_practice_2, loops_practice_3, loops_practice_4
_MODULES = loops_core, loops_fields, *_PRACTICE, loops_unseen
_LOOPS = {name: loop for module in _MODULES for name, loop in vars(module).items()}


def prepare(case: Case, arguments: tuple[Any, ...]) -> Call:
    compiled = _compile(_LOOPS[case.kernel])
    given = [np.float32(each) if isinstance(each, float) else each for each in arguments]
    return lambda: compiled(*given)
