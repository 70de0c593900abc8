"""Fourier transforms, whose lengths are known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.fft

import kernelkiln as kk
from benchmarks.library.case import Arguments, Case, Group

TRANSFORMS = Group("Fourier transforms", each=0.6, mean=1.2)


@kk.kernel("c128[..., n]")
def fft(x: Any) -> Any:
    return np.fft.fft(x)


@kk.kernel("c64[..., n]")
def fft_c64(x: Any) -> Any:
    return np.fft.fft(x)


@kk.kernel("f64[..., n]")
def rfft(x: Any) -> Any:
    return np.fft.rfft(x)


@kk.kernel("c128[m, n]")
def fft2(x: Any) -> Any:
    return np.fft.fft2(x)


def _case(spec: Any, dtype: type[np.inexact[Any]], *shape: int) -> Case:
    def make(rng: np.random.Generator) -> Arguments:
        x = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        return ((x if np.dtype(dtype).kind == "c" else x.real).astype(dtype),)

    label = " by ".join(f"{extent:,}" for extent in shape)
    return Case(TRANSFORMS, spec, label, make, getattr(scipy.fft, spec.__name__.partition("_")[0]))


_POWERS_OF_TWO = [4**k for k in range(3, 11)]
_SMOOTH, _PRIME = (1000, 44_100, 1_000_000), (97, 1009, 100_003)

CASES = [
    *(_case(fft, np.complex128, n) for n in (*_POWERS_OF_TWO, *_SMOOTH, *_PRIME)),
    *(_case(fft_c64, np.complex64, n) for n in (1024, 65_536)),
    *(_case(rfft, np.float64, n) for n in (64, 1024, 65_536, 1_048_576)),
    _case(fft, np.complex128, 1000, 256),
    _case(fft2, np.complex128, 512, 512),
]
