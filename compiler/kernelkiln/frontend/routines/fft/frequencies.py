"""The frequencies that a transform's results belong to, and their order."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements


@implements(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Any:
    step = _step(n, d, device)
    if n < 0:
        raise ValueError("negative dimensions are not allowed")
    k = np.arange(n)
    return np.where(k < (n + 1) // 2, k, k - n) * step


@implements(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Any:
    step = _step(n, d, device)
    return np.arange(n // 2 + 1) * step


def _step(n: Any, d: Any, device: Any) -> Any:
    if np.ndim(n) or np.result_type(n).kind not in "iu":
        raise ValueError("n should be an integer")
    if device not in (None, "cpu"):
        raise ValueError(f'the only device is "cpu", not {device!r}')
    return 1.0 / (n * d)


@implements(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> Any:
    return _rolled_by_half(np.asarray(x), axes, 1)


@implements(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _rolled_by_half(np.asarray(x), axes, -1)


def _rolled_by_half(x: Any, axes: Any, sign: int) -> Any:
    if axes is None:
        axes = range(x.ndim)
    axes = [axes] if isinstance(axes, int | np.integer) else list(axes)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)
