"""What the process of kernelkiln, NumPy or SciPy runs for one family."""

from __future__ import annotations

import os
from functools import partial

import scipy.fft

from benchmarks import duel, timing
from benchmarks.library import FAMILY_VARIABLE, PEER_VARIABLE, catalog
from benchmarks.library.case import Arguments, Case
from benchmarks.suite.contender import Call

CASES = {case.name: case for case in catalog.family(os.environ[FAMILY_VARIABLE]).CASES}


def prepare(case: Case, arguments: Arguments) -> Call | None:
    if built := duel.library():
        return partial(getattr(built, case.kernel), *arguments)
    if os.environ[PEER_VARIABLE] == "NumPy":
        return partial(case.spec.__wrapped__, *arguments)
    return partial(case.scipy, *arguments) if case.scipy else None


def fastest(call: Call) -> float:
    with scipy.fft.set_workers(len(os.sched_getaffinity(0))):
        return timing.fastest(call)
