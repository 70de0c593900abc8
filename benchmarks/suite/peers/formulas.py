"""Lets a peer run the specs themselves."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from kernels.fused import elementwise, reductions, rows

from benchmarks.suite.cases import Array, Case
from benchmarks.suite.specs import (
    core,
    fields,
    practice_1,
    practice_2,
    practice_3,
    practice_4,
    unseen,
)

Function = Callable[..., Any]


def run_specs_with(numpy: ModuleType | SimpleNamespace, *, erf: Function, rsqrt: Function) -> None:
    """Replaces `np` and `kk` in the specs, for the rest of this process."""
    practice = practice_1, practice_2, practice_3, practice_4
    for module in (core, fields, *practice, unseen, elementwise, reductions, rows):
        vars(module).update(np=numpy, kk=SimpleNamespace(erf=erf, rsqrt=rsqrt))


def specialised(case: Case, arguments: tuple[Any, ...]) -> tuple[Function, list[Array]]:
    """The formula as a function of its arrays alone. Its scalars become constants."""
    formula = case.spec.__wrapped__
    scalars = [None if isinstance(each, np.ndarray) else each for each in arguments]

    def of_arrays(*arrays: Any) -> Any:
        rest = list(arrays)
        return formula(*[rest.pop(0) if scalar is None else scalar for scalar in scalars])

    return of_arrays, [each for each in arguments if isinstance(each, np.ndarray)]
