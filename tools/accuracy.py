"""How the error of a math function is measured: on which inputs, against what, and in what unit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special

from tools.math_kernels import GROUPS

Array = np.ndarray[Any, Any]
Sampler = Callable[[np.random.Generator, Any, int], list[Array]]


def anything(rng: np.random.Generator, dtype: Any, count: int) -> Array:
    """Each finite float is as likely as any other."""
    x = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    return np.where(np.isfinite(x), x, 1)


def _spread(rng: np.random.Generator, low: float, high: float, count: int) -> Array:
    """Of either sign, with a binary logarithm between `low` and `high`."""
    return np.asarray(rng.choice([-1, 1], count) * np.exp2(rng.uniform(low, high, count)))


def _mixed(rng: np.random.Generator, dtype: Any, count: int) -> Array:
    """Half are of everyday size. The others lie anywhere, or near where algorithms change."""
    limits = np.finfo(dtype)
    nudges = 1 + _spread(rng, -limits.nmant, -1, count)
    ends = np.log([float(limits.max), float(limits.tiny), float(limits.smallest_subnormal)])
    kinds = [
        rng.uniform(-1, 1, count),
        rng.uniform(-4, 4, count),
        _spread(rng, -4, 4, count),
        _spread(rng, -limits.nmant - 3, limits.nmant, count),
        anything(rng, dtype, count),
        rng.choice([-2, -1, -0.5, 0.5, 1, 2], count) * nudges,
        np.rint(_spread(rng, 0, limits.nmant, count)) * (math.pi / 2),
        rng.choice([*ends, *-ends, *ends / math.log(2)], count) + rng.uniform(-2, 2, count),
    ]
    return np.asarray(np.choose(rng.integers(len(kinds), size=count), kinds), dtype)


def _singles(rng: np.random.Generator, dtype: Any, count: int) -> list[Array]:
    return [_mixed(rng, dtype, count)]


def _pairs(rng: np.random.Generator, dtype: Any, count: int) -> list[Array]:
    x, y = _mixed(rng, dtype, count), _mixed(rng, dtype, count)
    alike = (x * rng.uniform(-1, 1, count)).astype(dtype)
    return [x, np.where(rng.random(count) < 0.5, y, alike)]


def _powers(rng: np.random.Generator, dtype: Any, count: int) -> list[Array]:
    """Half the exponents aim the result anywhere in the range, which magnifies errors the most."""
    x, limits = _mixed(rng, dtype, count), np.finfo(dtype)
    aimed = rng.uniform(limits.minexp - limits.nmant, limits.maxexp, count) / np.log2(abs(x))
    y = np.where((rng.random(count) < 0.5) & np.isfinite(aimed), aimed, _mixed(rng, dtype, count))
    return [x, np.where(x < 0, np.rint(y), y).astype(dtype)]


def _logarithms_of_terms(base: float) -> Sampler:
    """In a third of the pairs, the larger operand is about as big as what the other one adds."""

    def sampler(rng: np.random.Generator, dtype: Any, count: int) -> list[Array]:
        x, y = _pairs(rng, dtype, count)
        gap = abs(_spread(rng, -3, np.log2(-np.finfo(dtype).minexp) + 0.1, count))
        top = base**-gap * rng.uniform(-1.5, 1.5, count)
        is_close = rng.random(count) < 1 / 3
        return [
            np.where(is_close, new, old).astype(dtype) for new, old in ((top, x), (top - gap, y))
        ]

    return sampler


def _zeta_arguments(rng: np.random.Generator, dtype: Any, count: int) -> list[Array]:
    s, q = 1 + abs(_spread(rng, -12, 5, count)), abs(_spread(rng, -8, 12, count))
    return [s.astype(dtype), q.astype(dtype)]


def _polygamma_arguments(rng: np.random.Generator, dtype: Any, count: int) -> list[Array]:
    return [
        rng.integers(1, 51, count).astype(dtype),
        abs(_spread(rng, -8, 12, count)).astype(dtype),
    ]


def _reflection_term(x: Array) -> Array:
    return np.where(x < 0, 1 + np.log1p(abs(x)), 0)


def _larger_operand(x: Array, y: Array) -> Array:
    return np.asarray(abs(np.maximum(x, y)))


def _log_of_sum(base: Any) -> Callable[[Any, Any], Any]:
    def exact(x: Any, y: Any) -> Any:
        return max(x, y) + mp.log1p(base ** max(-abs(x - y), -5000)) / mp.log(base)

    return exact


def _hurwitz(s: Any, q: Any) -> Any:
    """mpmath's error is absolute, so it needs as many more bits as the result is small."""
    with mp.extraprec(max(0, int(s * mp.log(q, 2)))):
        return mp.zeta(s, q)


@dataclass(frozen=True)
class Function:
    name: str
    exact: Callable[..., Any]
    """In mpmath."""
    bound: float = 2
    sampler: Sampler = _singles
    in_scipy: Callable[..., Any] | None = None
    """For the functions that NumPy lacks. Its zeros, infinities and NaNs are taken on trust."""
    floor: Callable[..., Array] | None = None
    """Where terms of this size cancel, the error is counted in their last place."""

    def samples(self, dtype: Any, count: int, seed: int = 0) -> list[Array]:
        with np.errstate(all="ignore"):
            return self.sampler(np.random.default_rng(seed), dtype, count)

    def run(self, lib: Any, *operands: Array) -> Array:
        group = next(group for group, names in GROUPS.items() if self.name in names)
        return np.asarray(getattr(lib, group)(*operands)[GROUPS[group].index(self.name)])

    def has_wide_form(self, dtype: Any) -> bool:
        return self.in_scipy is None or dtype == np.float32

    def in_wider_type(self, *operands: Array) -> Array:
        """By NumPy or SciPy: in f64 for f32, and for f64 in `long double`, which SciPy lacks."""
        wide = np.float64 if operands[0].dtype == np.float32 or self.in_scipy else np.longdouble
        with np.errstate(all="ignore"):
            function = self.in_scipy or getattr(np, self.name)
            return np.asarray(function(*(operand.astype(wide) for operand in operands)))

    def in_mpmath(self, *operands: Array) -> Array:
        """As `long double`. It is not asked for zeros, infinities and NaNs, which it lacks."""
        results = self.in_wider_type(*operands).astype(np.longdouble)
        with mp.workprec(128):
            for at in np.flatnonzero(np.isfinite(results) & (results != 0)):
                exact = self.exact(*(mp.mpf(float(operand[at])) for operand in operands))
                fraction, exponent = mp.frexp(mp.re(exact))
                head = float(fraction)
                results[at] = np.ldexp(np.longdouble(head) + float(fraction - head), exponent)
        return results

    def errors(self, actual: Array, exact: Array, *operands: Array) -> Array:
        return ulps(actual, exact, self.floor(*operands) if self.floor else 0)

    def worst_error(self, actual: Array, exact: Array, *operands: Array) -> float:
        """Most results are correctly rounded, and it saves much time to set those aside."""
        with np.errstate(all="ignore"):
            is_right = actual == exact.astype(actual.dtype)
            is_right &= np.signbit(actual) == np.signbit(exact)
            at = np.flatnonzero(~(is_right | (np.isnan(actual) & np.isnan(exact))))
            errors = self.errors(actual[at], exact[at], *(operand[at] for operand in operands))
        return float(errors.max(initial=0.5))


def ulps(actual: Array, exact: Array, floor: Any = 0) -> Array:
    """The error in last places of the exact value. A wrong NaN or sign of zero is infinite."""
    limits, wide = np.finfo(actual.dtype), exact.dtype.type
    with np.errstate(all="ignore"):
        # Infinity stands for the next number after the largest, and for all beyond.
        beyond = np.ldexp(wide(1), limits.maxexp)
        got, wanted = (np.clip(x.astype(wide), -beyond, beyond) for x in (actual, exact))
        size = np.clip(np.maximum(abs(wanted), floor), limits.tiny, limits.max)
        errors = np.ldexp(abs(got - wanted), limits.nmant + 1 - np.frexp(size)[1]).astype(float)
    is_wrong = (exact == 0) & (np.signbit(actual) != np.signbit(exact))
    is_wrong |= np.isnan(errors) | (np.isinf(exact) & (actual != exact))
    errors[is_wrong] = np.inf
    errors[np.isnan(actual) & np.isnan(exact)] = 0
    return np.asarray(errors)


def _erfc(x: Array) -> Array:
    """SciPy gives 0 for most of the results that are denormal."""
    with np.errstate(all="ignore"):
        tail = scipy.special.erfcx(x) * np.exp(-x * x)
    return np.asarray(np.where(x > 26, tail, scipy.special.erfc(x)))


def _lgamma(x: Array) -> Array:
    """SciPy departs from C99 at minus infinity, and overflows early at both ends of the range."""
    usual = scipy.special.gammaln(np.where(x == -np.inf, np.inf, x))
    with np.errstate(all="ignore"):
        usual = np.where(x > 1e300, x * (np.log(x) - 1), usual)
        return np.asarray(np.where(abs(x) < 1e-300, -np.log(abs(x)), usual))


_ALL = (
    Function("exp", mp.exp),
    Function("exp2", lambda x: 2**x),
    Function("expm1", mp.expm1),
    Function("log", mp.log),
    Function("log2", lambda x: mp.log(x, 2)),
    Function("log10", mp.log10),
    Function("log1p", mp.log1p),
    Function("sin", mp.sin),
    Function("cos", mp.cos),
    Function("tan", mp.tan),
    Function("arcsin", mp.asin),
    Function("arccos", mp.acos),
    Function("arctan", mp.atan),
    Function("arctan2", mp.atan2, sampler=_pairs),
    Function("sinh", mp.sinh),
    Function("cosh", mp.cosh),
    Function("tanh", mp.tanh),
    Function("arcsinh", mp.asinh),
    Function("arccosh", mp.acosh),
    Function("arctanh", mp.atanh),
    Function("power", mp.power, sampler=_powers),
    Function("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    Function("hypot", mp.hypot, sampler=_pairs),
    Function(
        "logaddexp", _log_of_sum(mp.e), 3, _logarithms_of_terms(math.e), floor=_larger_operand
    ),
    Function(
        "logaddexp2", _log_of_sum(mp.mpf(2)), 3, _logarithms_of_terms(2.0), floor=_larger_operand
    ),
    Function("erf", mp.erf, in_scipy=scipy.special.erf),
    Function("erfc", mp.erfc, 5, in_scipy=_erfc),
    Function("erfinv", mp.erfinv, 4, in_scipy=lambda y: np.copysign(scipy.special.erfinv(y), y)),
    Function("lgamma", mp.loggamma, 8, in_scipy=_lgamma, floor=_reflection_term),
    Function("digamma", mp.digamma, 8, in_scipy=scipy.special.psi, floor=_reflection_term),
    Function("zeta", _hurwitz, 6, _zeta_arguments, scipy.special.zeta),
    Function(
        "polygamma",
        lambda n, x: (-1) ** (n + 1) * mp.factorial(n) * _hurwitz(n + 1, x),
        6,
        _polygamma_arguments,
        scipy.special.polygamma,
    ),
)
FUNCTIONS = {function.name: function for function in _ALL}
