"""Verifies a variant that has scalar loops, changes its arguments, or raises.

Such a spec cannot run in wider types: its scalars pass through `math`, and it stores into arrays of
types that it names. So the reference is the spec as it is, and its rounding noise is how far its
results move when its arguments are moved by a few units in the last place.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln.audit.cases import Array, Case, copy_alike
from kernelkiln.audit.errors import Errors
from kernelkiln.audit.freedoms import disturbed_libraries
from kernelkiln.audit.reference import is_inexact, last_place, moved, widest
from kernelkiln.audit.time_limit import TooLong, time_limit
from kernelkiln.audit.verification import (
    Outcome,
    arrays_of,
    is_own_refusal,
    is_repeated,
    misfit,
    spelled_fault,
    worst_beyond_noise,
)
from kernelkiln.loader.errors import DeviceError

_SPEC_SECONDS = 0.25
_RERUN_SECONDS = 4 * _SPEC_SECONDS
_KERNEL_SECONDS = 60
"""A simulated GPU may need far longer than Python."""
_MOST_RESULT_ELEMENTS = 1 << 22
_SHAPE_TRIALS = 8
_DISTURBANCE = 4
"""In units in the last place. It stands for the rounding of all the steps."""


@dataclass(frozen=True)
class _Run:
    changed: list[Array]
    """The arguments that either side may write, afterwards."""
    returned: Any = None
    fault: Exception | None = None

    @property
    def arrays(self) -> list[Array]:
        return self.changed + arrays_of(self.returned)


@dataclass(frozen=True)
class ProgramVerifier:
    spec: Callable[..., Any]
    built: Callable[..., Any]
    names: Sequence[str]
    scalars: Collection[int]
    written: Sequence[int]
    tolerance: float
    flushes_denormals: bool

    def run(self, cases: Iterable[Case]) -> Outcome:
        outcome = Outcome()
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            for case in cases:
                wanted = self._call(self.spec, case.arguments, _SPEC_SECONDS)
                if wanted is None or _is_too_big(wanted):
                    outcome.refusal = outcome.refusal or "it needs too much time or memory"
                    continue
                outcome.cases += 1
                self._judge(case, wanted, outcome)
                again = self._call(self.spec, case.arguments, _RERUN_SECONDS)
                if again and not is_repeated(
                    wanted.fault or wanted.arrays, again.fault or again.arrays
                ):
                    outcome.note_unrepeated(case)
                    break
        return outcome

    def _call(
        self, function: Callable[..., Any], arguments: Sequence[Array], seconds: float
    ) -> _Run | None:
        """On fresh copies. None if it runs too long."""
        own = [a[()] if n in self.scalars else copy_alike(a) for n, a in enumerate(arguments)]
        changed = [own[position] for position in self.written]
        try:
            with time_limit(seconds):
                return _Run(changed, function(*own))
        except TooLong:
            return None
        except DeviceError:
            raise
        except Exception as fault:
            return _Run(changed, fault=fault)

    def _judge(self, case: Case, wanted: _Run, outcome: Outcome) -> None:
        given = self._call(self.built, case.arguments, _KERNEL_SECONDS)
        if wanted.fault:
            outcome.refusal = spelled_fault(wanted.fault)
        else:
            outcome.has_results = True
        if given is None:
            outcome.note(np.inf, case, "only the spec comes to an end")
        elif not _is_same_class(given.fault, wanted.fault):
            self._note_other_fault(case, given.fault, wanted.fault, outcome)
        elif problem := misfit(_as_narrow(given.returned, wanted.returned), wanted.returned):
            if self._has_unsteady_shapes(case, wanted):
                outcome.note_unproven("rounding decides the shapes of the spec's results")
            else:
                outcome.note(np.inf, case, problem)
        else:
            narrowed = _Run(given.changed, _as_narrow(given.returned, wanted.returned))
            self._compare(case, narrowed, wanted, outcome)

    def _has_unsteady_shapes(self, case: Case, wanted: _Run) -> bool:
        rng, shapes = np.random.default_rng(0), [array.shape for array in wanted.arrays]
        runs = (self._disturbed(case, rng) for _ in range(_SHAPE_TRIALS))
        return any(run and [array.shape for array in run] != shapes for run in runs)

    def _note_other_fault(
        self, case: Case, given: Exception | None, wanted: Exception | None, outcome: Outcome
    ) -> None:
        if given and (is_own_refusal(given) or isinstance(given, MemoryError)):
            outcome.note_unproven(f"the kernel raises {spelled_fault(given)}")
        else:
            ours, theirs = (spelled_fault(f) if f else "nothing" for f in (given, wanted))
            outcome.note(np.inf, case, f"the kernel raises {ours}; the spec, {theirs}")

    def _compare(self, case: Case, given: _Run, wanted: _Run, outcome: Outcome) -> None:
        labels = [f"in {self.names[position]}, " for position in self.written]
        labels += [""] * (len(wanted.arrays) - len(labels))
        results = [
            Errors(actual, own, own, self.flushes_denormals, label)
            for actual, own, label in zip(given.arrays, wanted.arrays, labels, strict=True)
        ]
        if results:
            error, where = worst_beyond_noise(
                results, self.tolerance, lambda rng: self._disturbed(case, rng)
            )
            outcome.note(error, case, where)
        if not wanted.fault:
            outcome.count_evidence(results, wanted.arrays, self.tolerance)

    def _disturbed(self, case: Case, rng: np.random.Generator) -> list[Array]:
        arguments = [_nudged(argument, rng) for argument in case.arguments]
        with disturbed_libraries(rng):
            run = self._call(self.spec, arguments, _RERUN_SECONDS)
        if run is None or _is_too_big(run):
            return []
        if any(is_inexact(argument.dtype) for argument in arguments):
            return run.arrays
        return list(map(_blurred, run.arrays))


def _nudged(values: Array, rng: np.random.Generator) -> Array:
    """Zeros stay, since programs test for them."""
    if not is_inexact(values.dtype):
        return values
    nearby = moved(widest(values), values.dtype, rng, _DISTURBANCE).astype(values.dtype)
    return np.where(values == 0, values, nearby)


def _blurred(result: Array) -> Array:
    """With no float among the arguments to move, the noise goes by the largest element."""
    if not is_inexact(result.dtype):
        return result
    scale = abs(widest(result))[np.isfinite(result)].max(initial=0)
    return np.asarray(widest(result) + _DISTURBANCE * last_place(scale, result.dtype))


def _is_too_big(run: _Run) -> bool:
    sizes = [array.size for array in run.arrays]
    return isinstance(run.fault, MemoryError) or max(sizes, default=0) > _MOST_RESULT_ELEMENTS


def _is_same_class(given: Exception | None, wanted: Exception | None) -> bool:
    """A spec's own class arrives as another of its name. NumPy's own arrive as built-in ones."""
    is_numpys = type(wanted).__module__.startswith("numpy") and isinstance(wanted, type(given))
    return is_numpys or type(given).__name__ == type(wanted).__name__


def _as_narrow(given: Any, wanted: Any) -> Any:
    """A variable has one type in a kernel, which holds each of those that it has in Python."""
    if isinstance(given, tuple) and isinstance(wanted, tuple) and len(given) == len(wanted):
        return tuple(map(_as_narrow, given, wanted))
    if isinstance(wanted, np.generic) and isinstance(given, np.ndarray) and not given.ndim:
        narrow = given.astype(wanted.dtype)
        is_kept = narrow == given or wanted.dtype.kind == given.dtype.kind in "fc"
        if np.can_cast(wanted.dtype, given.dtype) and is_kept:
            return narrow
    return given
