"""What NumPy's factorisations and transforms leave open, as noise for a spec's disturbed runs.

Their results are right for arguments that are off by a rounding of the largest element, and are
themselves off by as much. The sign or phase of an eigenvector or a singular vector is arbitrary.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

from kernelkiln.audit.reference import Array, is_inexact, last_place

_FUNCTIONS = {
    np.linalg: "cholesky eig eigh eigvals eigvalsh inv lstsq pinv qr solve svd svdvals",
    np.fft: "fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn",
}


@contextmanager
def disturbed_libraries(rng: np.random.Generator) -> Iterator[None]:
    with ExitStack() as patches:
        for module, names in _FUNCTIONS.items():
            for name in names.split():
                patches.enter_context(patch.object(module, name, _noisy(vars(module)[name], rng)))
        yield


def _noisy(function: Callable[..., Any], rng: np.random.Generator) -> Callable[..., Any]:
    def call(*args: Any, **named: Any) -> Any:
        returned = function(*(_blurred(own, rng) for own in args), **named)
        if hasattr(returned, "eigenvectors"):
            returned.eigenvectors[...] *= _signs(returned.eigenvalues, rng)[..., None, :]
        elif hasattr(returned, "Vh"):
            signs, count = _signs(returned.S, rng), returned.S.shape[-1]
            returned.U[..., :count] *= signs[..., None, :]
            returned.Vh[..., :count, :] *= signs[..., None]
            # Any basis of what the values leave will do.
            returned.U[..., count:] = returned.Vh[..., count:, :] = 2
        for array in returned if isinstance(returned, tuple) else [returned]:
            if isinstance(array, np.ndarray):
                array[...] = _blurred(array, rng)
        return returned

    return call


def _blurred(array: Any, rng: np.random.Generator) -> Any:
    """By a unit in the last place of its largest element. Zeros stay."""
    if not (isinstance(array, np.ndarray) and is_inexact(array.dtype)):
        return array
    unit = last_place(abs(array)[np.isfinite(array)].max(initial=0), array.dtype)
    return (array + (array != 0) * unit * rng.uniform(-1, 1, array.shape)).astype(array.dtype)


def _signs(values: Array, rng: np.random.Generator) -> Array:
    return np.asarray(rng.choice([-1, 1], values.shape))
