"""The transforms of `np.fft`: their arguments, their types and their norms."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.compose.fourier.transforms import Transforms
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import as_traced, axis_number
from kernelkiln.frontend.numpy.traced import Traced, extent_of, size
from kernelkiln.frontend.numpy.ufuncs import store_result
from kernelkiln.frontend.routines.axes import from_end
from kernelkiln.frontend.routines.fft.axes import along_axes, along_axis
from kernelkiln.frontend.variables import is_never_negative
from kernelkiln.ir.extent import ONE, call

_POWERS = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}
"""Of the length, by which the forward transform divides."""


def _power(norm: Any, *, is_inverse: bool) -> float:
    if not (norm is None or isinstance(norm, str)) or norm not in _POWERS:
        raise source.error(f"there is no norm {norm!r}", 'use "backward", "ortho" or "forward"')
    return 1 - _POWERS[norm] if is_inverse else _POWERS[norm]


def _extent(a: Traced, axis: Any) -> Any:
    return size(a.extents[axis_number(axis, a.extents)])


def _complex(
    is_inverse: bool, /, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None
) -> Any:
    a, method = as_traced(a), partial(Transforms.of_complex, is_inverse=is_inverse)
    n = _extent(a, axis) if n is None else n
    return store_result(along_axis(method, a, n, axis, _power(norm, is_inverse=is_inverse)), out)


def _of_real(
    is_inverse: bool, /, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None
) -> Any:
    if (a := as_traced(a)).element.kind == "c":
        raise source.error("this transform takes real numbers", "take .real, or use np.fft.fft")
    n = _extent(a, axis) if n is None else n
    result: Any = along_axis(Transforms.of_real, a, n, axis, _power(norm, is_inverse=is_inverse))
    return store_result(np.conjugate(result) if is_inverse else result, out)


def _to_real(
    is_inverse: bool, /, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None
) -> Any:
    a = as_traced(a)
    n = (_extent(a, axis) - 1) * 2 if n is None else n
    spectrum = a if is_inverse or a.element.kind != "c" else np.conjugate(a)
    power = _power(norm, is_inverse=is_inverse)
    result: Any = along_axis(Transforms.to_real, spectrum, n, axis, power)
    # Of all the transforms, only this one can keep a type of 16 bits.
    return store_result(result.astype(np.result_type(a.real.dtype, 1.0), copy=False), out)


def _sizes_and_axes(a: Traced, s: Any, axes: Any) -> tuple[list[Any], list[Any]]:
    """A size of None is left to the transform along its axis."""
    if axes is None:
        axes = range(-(a.require_rank("a transform of all axes") if s is None else len(s)), 0)
    axes = [from_end(axis, a) for axis in axes]
    if s is None:
        return [None] * len(axes), axes
    if len(s) != len(axes):
        raise source.error("`s` and `axes` have different lengths")
    return [_whole_if_minus_one(n, _extent(a, axis)) for n, axis in zip(s, axes, strict=True)], axes


def _whole_if_minus_one(n: Any, whole: Any) -> Any:
    if n is None or is_never_negative(given := extent_of(n)):
        return n
    is_minus_one = ONE - call("min", call("max", given + 1, -given - 1), ONE)
    return size(given + is_minus_one * (extent_of(whole) + 1))


def _several(is_inverse: bool, a: Any, sizes: list[Any], axes: list[Any], norm: Any) -> Any:
    """In the order of the lists, which matters only if an axis is named twice."""
    if len(set(axes)) == len(axes) > 1:
        pairs = zip(sizes, axes, strict=True)
        wanted = {at: _extent(a, at) if n is None else n for n, at in pairs}
        axes, sizes = sorted(wanted), [wanted[at] for at in sorted(wanted)]
        power = _power(norm, is_inverse=is_inverse)
        return along_axes(a, sizes, axes, power, is_inverse=is_inverse)
    for n, axis in zip(sizes, axes, strict=True):
        a = _complex(is_inverse, a, n, axis, norm)
    return a


def _complex_nd(is_inverse: bool, a: Any, s: Any, axes: Any, norm: Any, out: Any) -> Any:
    sizes, axes = _sizes_and_axes(a, s, axes)
    return store_result(_several(is_inverse, a, sizes[::-1], axes[::-1], norm), out) if axes else a


def _of_real_nd(a: Any, s: Any, axes: Any, norm: Any, out: Any) -> Any:
    sizes, axes = _at_least_one(*_sizes_and_axes(a, s, axes))
    if s is None:
        sizes = [_extent(a, axis) for axis in axes]
    half = _of_real(False, a, sizes[-1], axes[-1], norm)
    return store_result(_several(False, half, sizes[-2::-1], axes[-2::-1], norm), out)


def _to_real_nd(a: Any, s: Any, axes: Any, norm: Any, out: Any) -> Any:
    sizes, axes = _at_least_one(*_sizes_and_axes(a, s, axes))
    half = _several(True, a, sizes[:-1], axes[:-1], norm)
    return _to_real(True, half, sizes[-1], axes[-1], norm, out)


def _at_least_one(sizes: list[Any], axes: list[Any]) -> tuple[list[Any], list[Any]]:
    if not axes:
        raise source.error("a real transform needs at least one axis")
    return sizes, axes


def _with_defaults(transform: Callable[..., Any], usual_axes: Any) -> Callable[..., Any]:
    def handler(
        a: Any, s: Any = None, axes: Any = usual_axes, norm: Any = None, out: Any = None
    ) -> Any:
        return transform(as_traced(a), s, axes, norm, out)

    return handler


for _name, _handler in {
    "fft": partial(_complex, False),
    "ifft": partial(_complex, True),
    "rfft": partial(_of_real, False),
    "ihfft": partial(_of_real, True),
    "hfft": partial(_to_real, False),
    "irfft": partial(_to_real, True),
}.items():
    handles(getattr(np.fft, _name))(_handler)

for _name, _handler in {
    "fft": partial(_complex_nd, False),
    "ifft": partial(_complex_nd, True),
    "rfft": partial(_of_real_nd),
    "irfft": partial(_to_real_nd),
}.items():
    handles(getattr(np.fft, f"{_name}2"))(_with_defaults(_handler, (-2, -1)))
    handles(getattr(np.fft, f"{_name}n"))(_with_defaults(_handler, None))
