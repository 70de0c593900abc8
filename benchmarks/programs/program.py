"""A plain function, what it is called with, and how a compiled form of it is checked."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
Outcome = list[np.ndarray[Any, Any]]


@dataclass(frozen=True)
class Program:
    function: Function
    signature: str
    make_inputs: Callable[[np.random.Generator], Arguments]
    fault: tuple[Arguments, type[Exception]] | None = None
    """A call that must raise."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def spec(self) -> str:
        """The text of a spec file that builds it."""
        module = self.function.__module__
        kernel = f"kk.kernel({self.signature!r})({module}.{self.name})"
        return f"import kernelkiln as kk\nimport {module}\n\n{self.name} = {kernel}\n"

    def arguments(self, seed: int | str = 0) -> Arguments:
        return self.make_inputs(np.random.default_rng(int(seed)))

    def check(self, compiled: Function, seed: int = 0) -> None:
        """Results and arguments: integers exactly, f64 to 1e-7 and f32 to 1e-3."""
        arguments = self.arguments(seed)
        pairs = zip(outcome(compiled, arguments), outcome(self.function, arguments), strict=True)
        for got, wanted in pairs:
            assert got.shape == wanted.shape, f"shape {got.shape}, expected {wanted.shape}"
            assert got.dtype == wanted.dtype or not got.ndim, f"{got.dtype} for {wanted.dtype}"
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(got, wanted)
            else:
                tolerance = 1e-3 if wanted.dtype == np.float32 else 1e-7
                np.testing.assert_allclose(got, wanted, rtol=tolerance)
        if self.fault:
            np.testing.assert_raises(self.fault[1], compiled, *copy.deepcopy(self.fault[0]))


def outcome(function: Function, arguments: Arguments) -> Outcome:
    """The results of a call on copies of the arguments, and then those copies."""
    own = copy.deepcopy(arguments)
    result = function(*own)
    results = () if result is None else result if isinstance(result, tuple) else (result,)
    return [np.asarray(value) for value in (*results, *own)]
