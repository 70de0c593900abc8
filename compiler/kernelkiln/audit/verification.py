"""Holds one variant's results against its spec."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.audit.cases import Array, Case
from kernelkiln.audit.errors import Errors
from kernelkiln.audit.reference import (
    InterpretedReference,
    PythonReference,
    is_inexact,
    last_place,
    widest,
)
from kernelkiln.audit.time_limit import TooLong, time_limit
from kernelkiln.loader.variants import ADAPTS_TO

# Disturbed runs: enough to judge the noise at all, and so many that no right result is unlucky.
_FEWEST_RUNS, _MOST_RUNS = 4, 24
# NumPy's own errors on short, ordinary arguments stay within this many units.
_NUMPY_TOLERANCE = 128
# NumPy may take another loop, and so round otherwise, when its arrays lie elsewhere.
_RERUN_TOLERANCE = 8
_SPEC_SECONDS = 20

_REFUSALS = (ArithmeticError, IndexError, TypeError, ValueError)
_CHANGES_ENDS = re.compile(r"is 0, not from the end|is negative; count it from the start")


@dataclass
class Outcome:
    worst_error: float = 0
    """In units in the last place, or in the spec's own rounding noise where that is more."""
    where: str = ""
    cases: int = 0
    compared: int = 0
    """The cases whose numbers a wrong kernel could have failed on."""
    unproven: int = 0
    """Those on which the spec gives numbers, but which show nothing of the kernel's."""
    why_unproven: str = ""
    refusal: str = ""
    """What the spec last raised."""
    has_results: bool = False

    def note(self, error: float, case: Case, where: str) -> None:
        if error > self.worst_error:
            self.worst_error, self.where = error, f"{case}: {where}"

    def note_unproven(self, why: str) -> None:
        self.unproven, self.why_unproven = self.unproven + 1, why

    def note_unrepeated(self, case: Case) -> None:
        """What changes from run to run would pass for rounding noise."""
        self.worst_error = np.inf
        self.where = f"{case}: the spec gives other results from run to run"

    def count_evidence(
        self, results: Sequence[Errors], expected: Sequence[Array], tolerance: float
    ) -> None:
        telling = [r for r, own in zip(results, expected, strict=True) if np.isfinite(own).any()]
        if not all(result.is_drowned(tolerance) for result in telling):
            self.compared += 1
        elif telling:
            self.note_unproven("the spec's rounding noise is as great as its results")

    def doubt(self, *, is_always_empty: bool = False) -> str:
        """Why too little was compared, if it was."""
        if not self.has_results:
            return f"the spec refuses every case: {self.refusal}"
        if self.unproven > self.compared:
            return f"most cases prove nothing: {self.why_unproven}"
        if not self.compared and not is_always_empty:
            return "no case gives a finite number to compare; state a domain that does"
        return ""


@dataclass(frozen=True)
class Verifier:
    reference: PythonReference | InterpretedReference
    built: Callable[..., Any]
    tolerance: float
    flushes_denormals: bool
    compares_signs_of_zeros: bool = False

    def run(self, cases: Iterable[Case]) -> Outcome:
        outcome = Outcome()
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            for case in cases:
                wanted = self._expected(case)
                # These are the machine's answers, not the spec's.
                if isinstance(wanted, MemoryError | TimeoutError):
                    outcome.refusal = spelled_fault(wanted)
                    continue
                outcome.cases += 1
                self._judge(case, wanted, outcome)
                if not is_repeated(wanted, self._expected(case)):
                    outcome.note_unrepeated(case)
                    break
        return outcome

    def _expected(self, case: Case) -> Any:
        try:
            with time_limit(_SPEC_SECONDS):
                return _snapshot(self.reference.run(case.arguments))
        except TooLong:
            return TimeoutError("it runs too long")
        except Exception as fault:  # Such as the greatest of nothing, or a bad index.
            return fault

    def _judge(self, case: Case, wanted: Any, outcome: Outcome) -> None:
        try:
            given = self.built(*case.arguments)
        except _REFUSALS as fault:
            given = fault
        if isinstance(wanted, Exception):
            outcome.refusal = spelled_fault(wanted)
            if not isinstance(given, Exception):
                outcome.note(np.inf, case, f"the kernel gives a result for {outcome.refusal}")
            return
        outcome.has_results = True
        if isinstance(given, Exception):
            if is_own_refusal(given):
                outcome.note_unproven(f"the kernel raises {spelled_fault(given)}")
            else:
                outcome.note(np.inf, case, f"only the kernel raises {spelled_fault(given)}")
        elif problem := misfit(given, wanted):
            outcome.note(np.inf, case, problem)
        else:
            self._compare(case, arrays_of(given), arrays_of(wanted), outcome)

    def _compare(
        self, case: Case, actual: list[Array], in_numpy: list[Array], outcome: Outcome
    ) -> None:
        precise = self._widened(case, None)
        if len(precise) != len(in_numpy) or not self._is_same_function(case, in_numpy, precise):
            results, precise = self._errors(actual, in_numpy, in_numpy), in_numpy
            outcome.note(*self._worst(case, results, self.tolerance, most_runs=0))
        else:
            results = self._errors(actual, in_numpy, precise)
            outcome.note(*self._worst(case, results, self.tolerance))
        for result in results if self.compares_signs_of_zeros else ():
            if where := result.wrong_zero():
                outcome.note(np.inf, case, where)
        outcome.count_evidence(results, precise, self.tolerance)

    def _is_same_function(self, case: Case, in_numpy: list[Array], precise: list[Array]) -> bool:
        """A spec that looks at its arguments' types may compute something else in wider ones."""
        if not case.is_easy or self.reference.has_saturated:
            return True
        results = self._errors(in_numpy, precise, precise)
        is_finite = all(np.isfinite(own).all() for own in in_numpy)
        return not is_finite or self._worst(case, results, _NUMPY_TOLERANCE)[0] <= _NUMPY_TOLERANCE

    def _errors(self, *results: list[Array]) -> list[Errors]:
        return [Errors(a, b, c, self.flushes_denormals) for a, b, c in zip(*results, strict=True)]

    def _worst(
        self, case: Case, results: Sequence[Errors], tolerance: float, most_runs: int = _MOST_RUNS
    ) -> tuple[float, Case, str]:
        error, where = worst_beyond_noise(
            results, tolerance, partial(self._widened, case), most_runs
        )
        return error, case, where

    def _widened(self, case: Case, rng: np.random.Generator | None) -> list[Array]:
        try:
            with time_limit(_SPEC_SECONDS):
                return arrays_of(self.reference.run_widened(case.arguments, rng))
        except (Exception, TooLong):  # It works on its types' bits, say. NumPy's own must then do.
            return []


def worst_beyond_noise(
    results: Sequence[Errors],
    tolerance: float,
    run_disturbed: Callable[[np.random.Generator], list[Array]],
    most_runs: int = _MOST_RUNS,
) -> tuple[float, str]:
    rng = np.random.default_rng(0)
    for runs in range(most_runs + 1):
        error, where = max(result.worst(tolerance) for result in results)
        # More runs can only lower the figure, and matter only while it is near the limit.
        is_low = error <= min(1 if runs < _FEWEST_RUNS else np.inf, tolerance / 2)
        if is_low or runs == most_runs:
            break
        for result, disturbed in zip(results, run_disturbed(rng), strict=False):
            result.allow(disturbed)
    return error, where


def is_own_refusal(fault: Exception) -> bool:
    """Whether a kernel may raise it where its spec does not."""
    return isinstance(fault, OverflowError) or bool(_CHANGES_ENDS.search(str(fault)))


def spelled_fault(fault: Exception) -> str:
    return f"{type(fault).__name__}: {fault}"


def _is_tuple(returned: Any) -> bool:
    return isinstance(returned, tuple | list)


def _listed(returned: Any) -> list[Any]:
    return list(returned) if _is_tuple(returned) else [] if returned is None else [returned]


def arrays_of(returned: Any) -> list[Array]:
    return list(map(np.asarray, _listed(returned)))


def _snapshot(returned: Any) -> Any:
    """A spec may return an array that its next run changes."""
    if _is_tuple(returned):
        return tuple(map(_snapshot, returned))
    return returned.copy() if isinstance(returned, np.ndarray) else returned


def misfit(given: Any, wanted: Any) -> str:
    """How the results differ in anything but their numbers."""
    forms = [_form(given), _form(wanted)]
    if forms[0] != forms[1]:
        return f"the kernel gives {forms[0]}; expected {forms[1]}"
    actual, expected = arrays_of(given), arrays_of(wanted)
    if (shapes := [a.shape for a in actual]) != (others := [a.shape for a in expected]):
        return f"the results have the shapes {shapes}; expected {others}"
    if not all(map(_has_type, actual, _listed(wanted))):
        types = (", ".join(str(a.dtype) for a in arrays) for arrays in (actual, expected))
        return "the results have the types {}; expected {}".format(*types)
    return ""


def _form(returned: Any) -> str:
    if _is_tuple(returned):
        return f"a tuple of {len(returned)}"
    return "nothing" if returned is None else "one array"


def _has_type(actual: Array, wanted: Any) -> bool:
    """A Python number, as a loop of no turns may return, adapts to the arrays that it meets."""
    if type(wanted) in ADAPTS_TO:
        kind = "f" if actual.dtype.name == "bfloat16" else actual.dtype.kind
        return kind in ADAPTS_TO[type(wanted)] and np.asarray(wanted).dtype != object
    return bool(actual.dtype == np.asarray(wanted).dtype)


def is_repeated(first: Any, second: Any) -> bool:
    if isinstance(first, Exception) or isinstance(second, Exception):
        return type(first) is type(second) or isinstance(second, MemoryError | TimeoutError)
    ones, others = arrays_of(first), arrays_of(second)
    return len(ones) == len(others) and all(map(_is_near, ones, others))


def _is_near(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    is_same = (a == b) | ((a != a) & (b != b))
    if is_inexact(a.dtype) and not is_same.all():
        scale = abs(widest(a))[np.isfinite(a)].max(initial=0)
        is_same |= abs(widest(a) - widest(b)) <= _RERUN_TOLERANCE * last_place(scale, a.dtype)
    return bool(np.all(is_same))
