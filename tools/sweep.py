"""Finds the largest error of a function over every f32.

Every input goes through the kernel, and every result is compared. But the reference is far slower
than the kernel, so it is first asked for a few points of each block of consecutive floats, which
give an estimate of the others. A block is then compared with the reference itself if its estimate
is in doubt, or if its error may be the largest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tools.accuracy import Array, Function
from tools.screen_kernels import last_place

VERSION = 1
"""Of the results that are kept. Raise it when the measure or a reference changes."""
BINADES = 512
BLOCK = 1024

_BLOCKS_IN_CACHE = 128
_BLOCKS_MEASURED_AT_ONCE = 16
_NODES, _CHECKS = [0, 301, 722, BLOCK - 1], [130, 511, 893]
_STEPS = np.arange(BLOCK, dtype=np.uint32)
_TOLERANCE = 2.0**-37
"""Of an estimate, at the points where it is checked. It is at most 2^-13 ULP."""
_MARGIN = 2.0**-10
"""In ULP, for the points in between."""

Kernel = Callable[..., Array]
Screen = Callable[[Array, slice], Array]
"""About the largest error of each of these blocks, given their results. NaN if unknown."""


@dataclass(frozen=True)
class Blocks:
    """Runs of consecutive floats, all with the same sign and exponent."""

    first_bits: Array

    @staticmethod
    def of(binade: int, stride: int = 1) -> Blocks:
        return Blocks(np.arange(binade << 23, binade + 1 << 23, BLOCK * stride).astype(np.uint32))

    def inputs(self, blocks: Any = slice(None), steps: Any = slice(None)) -> Array:
        return np.asarray(self.first_bits[blocks, None] + _STEPS[steps]).view(np.float32)

    def in_batches(self) -> Iterator[tuple[slice, Array]]:
        """Some blocks and their inputs, which the next batch overwrites."""
        x = self.inputs(slice(_BLOCKS_IN_CACHE))
        for start in range(0, len(self.first_bits), _BLOCKS_IN_CACHE):
            patterns = x.view(np.uint32)
            patterns += self.first_bits[start] - patterns[0, 0]
            yield slice(start, start + _BLOCKS_IN_CACHE), x[: len(self.first_bits) - start]


def worst_errors(
    function: Function, kernels: Sequence[Kernel], screens: Any, blocks: Blocks
) -> list[float]:
    """One for each kernel, right once `rounded_up`. `screens` is `screen_kernels`, built."""
    is_wavy = function.name in ("sin", "cos", "tan") and 1 <= abs(blocks.inputs(0, 0)) < np.inf
    screened = np.empty((len(kernels), len(blocks.first_bits)))
    with np.errstate(all="ignore"):
        screen = (_by_addition_theorem if is_wavy else _by_cubic)(function, screens, blocks)
        for some, x in blocks.in_batches():
            screened[:, some] = [screen(kernel(x), some) for kernel in kernels]
    screened[np.isnan(screened)] = np.inf
    worst = np.full(len(kernels), 0.501)
    while (suspects := np.flatnonzero((rounded_up(worst) - _MARGIN < screened.T).any(1))).size:
        excess = (screened[:, suspects].T - worst).max(1)
        some_suspects = suspects[np.argsort(-excess)[:_BLOCKS_MEASURED_AT_ONCE]]
        x = blocks.inputs(some_suspects).ravel()
        exact = function.in_wider_type(x)
        worst = np.maximum(worst, [function.worst_error(kernel(x), exact, x) for kernel in kernels])
        screened[:, some_suspects] = 0
    return [float(error) for error in worst]


def rounded_up(error: Any) -> Any:
    return np.ceil(100 * error) / 100


def _by_cubic(function: Function, screens: Any, blocks: Blocks) -> Screen:
    t = _STEPS / BLOCK
    values = function.in_wider_type(blocks.inputs(steps=_NODES + _CHECKS))
    first, rises = values[:, :1], values - values[:, :1]
    solver = np.linalg.inv(np.vander(t[_NODES], increasing=True))
    cubics = np.einsum("bn,cn->cb", rises[:, :4], solver)
    misses = abs(np.polynomial.polynomial.polyval(t[_CHECKS], cubics) - rises[:, 4:]).max(1)
    cubics[0] = first[:, 0]
    size = np.clip((values * np.sign(first)).min(1), 2.0**-126, 2.0**128)
    # A distance says nothing about the sign of a zero.
    is_trusted = (misses <= _TOLERANCE * size) & (values != 0).all(1)
    unit = np.where(is_trusted, last_place(size), np.nan)
    rounded = values.astype(np.float32)
    is_flat = (rounded == rounded[:, :1]).all(1) | np.isnan(rounded).all(1)
    is_special = is_flat & (~np.isfinite(rounded[:, 0]) | (rounded[:, 0] == 0))

    def screen(actual: Array, some: slice) -> Array:
        if is_special[some].all():
            return np.asarray(screens.differ(actual, rounded[some, :1]))
        distance = screens.distance_from_cubic(actual, cubics[:, some, None], t)
        return np.asarray(distance / unit[some])

    return screen


def _by_addition_theorem(function: Function, screens: Any, blocks: Blocks) -> Screen:
    """No polynomial follows a wave whose period is a few floats, or far less than one."""
    starts, offsets = blocks.inputs(steps=[0]).astype(float), blocks.inputs(0).astype(float)
    offsets -= offsets[0]
    of_sine, of_cosine = [np.sin(starts), np.cos(starts)], [np.cos(starts), -np.sin(starts)]
    factors = np.array(of_cosine + of_sine if function.name == "cos" else of_sine + of_cosine)
    ulps = screens.ulps_from_tangent if function.name == "tan" else screens.ulps_from_sinusoid
    waves = np.cos(offsets), np.sin(offsets)
    return lambda actual, some: np.asarray(ulps(actual, factors[:, some], *waves))
