"""What each op of kernels/ops should give, without its spec."""

import itertools
import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
from scipy import special


def _zero_where(is_zero, value):
    value = np.array(value)
    value[is_zero] = 0
    return value


def _toward_zero(x, y):
    return math.trunc(Fraction(x, y)) if y else 0


def _integer_power(x, y):
    return pow(x, y, 1 << 64) if y >= 0 else x ** (y % 2) if abs(x) == 1 else 0


def _polygamma(a, x):
    is_valid = (a >= 0) & (a == np.floor(a))
    return np.where(is_valid, special.polygamma(np.where(is_valid, a, 0).astype(int), x), np.nan)


def _squared_difference(x, y):
    return (x - y) * (x - y)


_ON_ANY_NUMBER = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg, "abs": abs,
    "equal": operator.eq, "not_equal": operator.ne, "less": operator.lt, "less_equal": operator.le,
    "greater": operator.gt, "greater_equal": operator.ge, "square": lambda x: x * x,
    "squared_difference": _squared_difference,
}  # fmt: skip

# On Python's integers. The result is wrapped afterwards.
_INTEGER = _ON_ANY_NUMBER | {
    "sign": lambda x: (x > 0) - (x < 0),
    "reciprocal": lambda x: _toward_zero(1, x),
    "div": _toward_zero,
    "truncate_div": _toward_zero,
    "floor_div": lambda x, y: x // y if y else 0,
    "floor_mod": lambda x, y: x % y if y else 0,
    "pow": _integer_power,
    "maximum": max, "minimum": min, "round": round,
    "invert": operator.invert,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "left_shift": lambda x, y: x << y if 0 <= y < 64 else 0,
    "right_shift": lambda x, y: x >> (y if 0 <= y < 64 else 64),
    "logical_not": operator.not_, "logical_and": min, "logical_or": max,
    "select": lambda condition, t, e: t if condition else e,
    "zeros_like": lambda x: 0, "ones_like": lambda x: 1,
    "relu": lambda x: max(x, 0),
    "relu_grad": lambda gradient, feature: gradient * (feature > 0),
}  # fmt: skip

# In the operands' own type, to the last bit.
_EXACT = _ON_ANY_NUMBER | {
    "sign": np.sign, "sqrt": np.sqrt, "div": np.divide, "reciprocal": np.reciprocal,
    "div_no_nan": lambda x, y: _zero_where(y == 0, x / y),
    "mul_no_nan": lambda x, y: _zero_where(y == 0, x * y),
    "xdivy": lambda x, y: _zero_where(x == 0, x / y),
    "truncate_div": lambda x, y: np.trunc(x / y),
    "floor_div": lambda x, y: np.floor(x / y),
    "floor_mod": np.mod, "maximum": np.maximum, "minimum": np.minimum,
    "ceil": np.ceil, "floor": np.floor, "rint": np.rint, "round": np.rint,
    "next_after": np.nextafter, "is_finite": np.isfinite, "is_inf": np.isinf, "is_nan": np.isnan,
    "select": np.where, "zeros_like": np.zeros_like, "ones_like": np.ones_like,
    "complex": np.vectorize(complex), "real": np.real, "imag": np.imag, "conj": np.conj,
    "relu": lambda x: _zero_where(x < 0, x),
    "relu_grad": lambda gradients, features: _zero_where(~(features > 0), gradients),
}  # fmt: skip

# In f64 or c128.
_APPROXIMATE = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "angle")},
    **{f"a{f}{h}": getattr(np, f"arc{f}{h}") for f in ("sin", "cos", "tan") for h in ("", "h")},
    "atan2": np.arctan2, "pow": np.power, "complex_abs": np.abs, "log1p": special.log1p,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "xlogy": lambda x, y: _zero_where(x == 0, x * np.log(y)),
    "xlog1py": lambda x, y: _zero_where(x == 0, x * special.log1p(y)),
    "erf": special.erf, "erfc": special.erfc, "digamma": special.psi, "zeta": special.zeta,
    "lgamma": lambda x: special.gammaln(np.where(x == -np.inf, np.inf, x)),
    "polygamma": _polygamma,
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "selu": lambda x: np.where(x > 0, 1.05070098735548049 * x, 1.75809934084737686 * np.expm1(x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: -special.log_expit(-x),
    "softsign": lambda x: x / (1 + abs(x)),
}  # fmt: skip

_APPROXIMATE_IF_COMPLEX = {
    "abs", "sign", "sqrt", "square", "reciprocal", "mul", "mul_no_nan", "div", "div_no_nan",
    "xdivy", "squared_difference",
}  # fmt: skip
_EPSILONS = {"lgamma": 16, "digamma": 16, "zeta": 16, "polygamma": 16, "erfc": 16}
"""The bound, where it is not 4 epsilons. `docs/numerics.md` has the functions' own accuracy."""
_FINITE = [0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -2.5, 3.0, 0.1, -0.3, 1e-3, 7.75, -9.25]


def samples(name, dtypes):
    """Every combination of some telling values of each type."""
    columns = [_values(name, dtype) for dtype in dtypes]
    picks = np.array(list(itertools.product(*(range(len(column)) for column in columns))))
    return [column[pick] for column, pick in zip(columns, picks.T, strict=True)]


def _values(name, dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        numbers = [0, 1, -1, 2, -2, 3, 7, -7, 9, limits.bits - 1, limits.bits, 100]
        return np.array([limits.min, limits.max, *(n for n in numbers if n >= limits.min)], dtype)
    if dtype.kind == "c":
        return np.array([0, 2, 0.5 + 1.5j, -0.75 + 0.25j, -2.5 - 1.25j, 0.125 - 3j], dtype)
    if name in ("zeta", "polygamma"):
        return np.array([0.5, 1.0, 2.0, 3.0, 0.1, 7.75], dtype)
    return np.array([*_FINITE, -0.0, 60.0, -60.0, np.inf, -np.inf, np.nan], dtype)


def assert_right(name, operands, actual):
    kind = operands[-1].dtype.kind
    if name == "cast":
        expected = _cast(operands[0], operands[1].dtype)
    elif kind in "biu":
        rows = zip(*(operand.tolist() for operand in operands), strict=True)
        expected = _wrapped([_INTEGER[name](*row) for row in rows], actual.dtype)
    elif name in _APPROXIMATE or (kind == "c" and name in _APPROXIMATE_IF_COMPLEX):
        _assert_close(name, operands, actual)
        return
    else:
        expected = _EXACT[name](*operands)
    np.testing.assert_array_equal(_widened(actual), _widened(expected))


def _assert_close(name, operands, actual):
    wide = list(map(_widened, operands))
    if name == "squared_difference":
        expected = abs(wide[0] - wide[1]) ** 2
    else:
        expected = (_APPROXIMATE.get(name) or _EXACT[name])(*wide)
    limits = ml_dtypes.finfo(actual.dtype)
    epsilons = _EPSILONS.get(name, 4) if limits.bits > 16 else 1
    if operands[0].dtype.kind == "c":
        # What is infinite at a pole, and what is NaN, is the complex functions' own tests' matter.
        is_finite = np.isfinite(expected)
        assert not np.isfinite(actual[~is_finite]).any()
        actual, expected = actual[is_finite], expected[is_finite]
        epsilons = 32 if name == "pow" else epsilons
    rtol, atol = epsilons * float(limits.eps), float(limits.smallest_subnormal)
    if name in ("lgamma", "digamma"):
        atol = rtol  # Near their negative zeros, only the absolute error is bounded.
    np.testing.assert_allclose(
        _widened(actual), _widened(expected.astype(actual.dtype)), rtol, atol
    )


def _cast(x, dtype):
    if x.dtype.kind in "biu" or dtype.kind in "bc":
        return x.astype(dtype)
    real = _widened(x).real
    if dtype.kind not in "iu":
        return real.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    clamped = [0 if math.isnan(n) else int(min(max(n, low), high)) for n in real.tolist()]
    return np.array(clamped, dtype)


def _wrapped(numbers, dtype):
    return np.array([number % (1 << 64) for number in numbers], np.uint64).astype(dtype)


def _widened(x):
    return x if x.dtype.kind in "biu" else x.astype(complex if x.dtype.kind == "c" else float)
