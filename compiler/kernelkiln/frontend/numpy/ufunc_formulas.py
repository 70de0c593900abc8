"""The ufuncs of NumPy and SciPy that have no op of their own, written with those that do.

Each gets its operands in the types of the ufunc's own loop.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from kernelkiln.dialects import arith
from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.frontend import source
from kernelkiln.frontend.numpy.operands import broadcast_together
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.refusals import unsupported


def apply_op(name: str, *operands: Traced) -> Any:
    element = operands[-1].element
    if element.kind not in SCALAR_OPS[name].kinds:
        raise unsupported(f"{name.partition('.')[2]} of {element.name}")
    return Traced(arith.elementwise(name, *broadcast_together([x.value for x in operands])))


def widened(x: Traced) -> Any:
    """A 16-bit float as f32, so that a formula of several steps rounds to it only once."""
    return Traced(arith.widened(x.value)) if x.element in arith.HALVES else x


def _in_one_rounding(formula: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: formula(*map(widened, operands)).astype(operands[0].dtype)


def _modf(x: Any) -> tuple[Any, Any]:
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


def _frexp(x: Any) -> tuple[Any, Any]:
    return apply_op("math.frexp_fraction", x), apply_op("math.frexp_exponent", x).astype(np.int32)


def _ldexp(x: Any, exponent: Any) -> Any:
    return apply_op("math.ldexp", x, exponent.astype(x.dtype))


def _heaviside(x: Any, at_zero: Any) -> Any:
    return np.where(x == 0, at_zero, np.where(np.isnan(x), x, x > 0))


def _expit(x: Any) -> Any:
    small = np.exp(-abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _logit(p: Any) -> Any:
    nearer = np.minimum(p, 1 - p)
    excess = (1 - 2 * nearer) / nearer
    # The quotient overflows for a denormal, where 1 - nearer is 1.
    return np.copysign(np.where(np.isinf(excess), -np.log(nearer), np.log1p(excess)), p - 0.5)


def _riemann_zeta(_: Any) -> NoReturn:
    raise source.error(
        "Riemann's zeta function is not supported in a kernel",
        "for s > 1, scipy.special.zeta(s, 1) and kk.zeta(s) are the same function",
    )


def _ndtr(x: Any) -> Any:
    """In f64, as in SciPy: the far tail magnifies the rounding of x / √2 by x²."""
    return (0.5 * apply_op("math.erfc", x * -np.sqrt(0.5))).astype(x.dtype)


def _unless_zero(x: Any, y: Any, factor: Any) -> Any:
    return np.where((x == 0) & ~np.isnan(y), 0, x * factor)


FORMULAS: dict[str, Callable[..., Any]] = {
    "positive": lambda x: x,
    "conjugate": lambda x: apply_op("math.conjugate", x) if x.element.kind == "c" else x,
    "divmod": lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
    "float_power": np.power,
    "modf": _modf,
    "frexp": _frexp,
    "ldexp": _in_one_rounding(_ldexp),
    "heaviside": _heaviside,
    "bitwise_count": lambda x: apply_op("math.bitwise_count", x).astype(np.uint8),
    "expit": _in_one_rounding(_expit),
    "log_expit": lambda x: -np.logaddexp(0, -x),
    "logit": _in_one_rounding(_logit),
    "xlogy": _in_one_rounding(lambda x, y: _unless_zero(x, y, np.log(y))),
    "xlog1py": _in_one_rounding(lambda x, y: _unless_zero(x, y, np.log1p(y))),
    "exp10": lambda x: np.power(10, x),
    "_riemann_zeta": _riemann_zeta,
    "ndtr": _ndtr,
}
"""By the ufunc's name. `contractions` adds the matrix products."""
