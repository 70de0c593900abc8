"""The `cmath` module, in c128. A call fails where CPython raises an error."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelkiln.dialects import arith
from kernelkiln.dialects.num import Num, apply, nums, select
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.traced import Number
from kernelkiln.frontend.python.builtin_functions import real, to_complex
from kernelkiln.frontend.python.math_functions import fail_in_domain, fail_in_range, is_close


def _complex(number: Any) -> Num:
    return Num(to_complex(number).value)


def _total(op: str, z: Any, /) -> Number:
    return Number(apply(op, _complex(z)).value)


def _with_poles(op: str, number: Any, /) -> Number:
    z = _complex(number)
    result = apply(op, z)
    fail_in_domain(apply("math.isinf", result) & apply("math.isfinite", z))
    return Number(result.value)


def _periodic(op: str, number: Any, /) -> Number:
    """An infinite angle has no sine."""
    z = _complex(number)
    result = apply(op, z)
    fail_in_range(apply("math.isinf", result) & apply("math.isfinite", z))
    fail_in_domain(apply("math.isnan", result) & ~apply("math.isnan", z))
    return Number(result.value)


_OPS: dict[Callable[..., Number], dict[object, str]] = {
    _total: {
        cmath.sqrt: "arith.sqrt", cmath.asin: "math.arcsin", cmath.acos: "math.arccos",
        cmath.asinh: "math.arcsinh", cmath.acosh: "math.arccosh", cmath.isnan: "math.isnan",
        cmath.isinf: "math.isinf", cmath.isfinite: "math.isfinite",
    },
    _with_poles: {
        cmath.log10: "math.log10", cmath.atan: "math.arctan", cmath.atanh: "math.arctanh",
    },
    _periodic: {
        cmath.exp: "math.exp", cmath.sin: "math.sin", cmath.cos: "math.cos", cmath.tan: "math.tan",
        cmath.sinh: "math.sinh", cmath.cosh: "math.cosh", cmath.tanh: "math.tanh",
    },
}  # fmt: skip
for _handler, _ops in _OPS.items():
    for _function, _op in _ops.items():
        handles(_function)(partial(_handler, _op))


@handles(cmath.log)
def log(z: Any, base: Any = None, /) -> Number:
    if base is None:
        return _with_poles("math.log", z)
    above, below = apply("math.log", _complex(z)), Num(log(base).value)
    fail_in_domain(below.eq(0))
    return Number((above / below).value)


@handles(cmath.phase)
def phase(z: Any, /) -> Number:
    x, y = nums(arith.parts(_complex(z).value))
    return Number(apply("math.arctan2", y, x).value)


@handles(cmath.polar)
def polar(number: Any, /) -> tuple[Number, Number]:
    z = _complex(number)
    radius = abs(z)
    fail_in_range(radius.eq(math.inf) & apply("math.isfinite", z))
    return Number(radius.value), phase(number)


@handles(cmath.rect)
def rectangular(radius: Any, angle: Any, /) -> Number:
    r, phi = real(radius), real(angle)
    fail_in_domain(abs(phi).eq(math.inf) & (abs(r) > 0))
    has_no_angle = ~(abs(phi) < math.inf)
    x = select(has_no_angle & (r.eq(0) | abs(r).eq(math.inf)), abs(r), r * apply("math.cos", phi))
    y = select(has_no_angle & r.eq(0), 0, r * apply("math.sin", phi))
    y = select(phi.eq(0), select(r < 0, -phi, phi), y)
    return Number(apply("arith.complex", x, y).value)


@handles(cmath.isclose)
def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Number:
    return is_close(_complex(a), _complex(b), rel_tol, abs_tol)
