"""What each polynomial of the math library stands for, and on which interval."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import mpmath as mp

from tools.minimax import Fit, Real

Function = Callable[[Real], Real]

HALF_LN2 = mp.log(2) / 2 * 1.002
QUARTER_PI = mp.pi / 4 * 1.02
"""Both are a little wide, as a reduction can round to the wrong side."""
ATANH_END = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
ERF_TAIL_START = 0.875
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


def all_fits() -> Iterator[Fit]:
    for family in (_exponentials, _logarithms, _circular, _error_functions, _gammas):
        yield from family()


def _both(
    name: str, terms: tuple[int, int], low: Real, high: Real, function: Function,
    weight: Function | None = None,
) -> Iterator[Fit]:  # fmt: skip
    for type_, count in zip(("F32", "F64"), terms, strict=True):
        yield Fit(name, type_, count, low, high, function, weight)


def _odd(name: str, terms: tuple[int, int], end: Real, function: Function) -> Iterator[Fit]:
    """f(x) = x + x³ P(x²)."""
    return _both(
        name, terms, 0, mp.mpf(end) ** 2,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )  # fmt: skip


def _even(name: str, terms: tuple[int, int], end: Real, function: Function) -> Iterator[Fit]:
    """f(x) = 1 + x² P(x²)."""
    return _both(
        name, terms, 0, end**2,
        lambda z: (function(mp.sqrt(z)) - 1) / z,
        lambda z: z / function(mp.sqrt(z)),
    )  # fmt: skip


def _exponentials() -> Iterator[Fit]:
    def quadratic_part(r: Real) -> Real:
        return (mp.expm1(r) - r) / r**2

    ends = -HALF_LN2, HALF_LN2
    yield from _both("EXP", (5, 10), *ends, quadratic_part, lambda r: r**2 / mp.exp(r))
    yield from _both("EXPM1", (6, 11), *ends, quadratic_part, lambda r: r**2 / mp.expm1(r))
    for name, terms in (("EXP2", (6, 11)), ("ROUGH_EXP2", (5, 10))):
        yield from _both(name, terms, -0.5, 0.5, lambda r: (2**r - 1) / r, lambda r: r / 2**r)
    yield from _odd("SINH", (3, 5), HALF_LN2, mp.sinh)
    yield from _even("COSH", (3, 5), HALF_LN2, mp.cosh)
    yield from _both(
        "TANH", (5, 10), -HALF_LN2 / 2, HALF_LN2 / 2,
        lambda r: 2 * quadratic_part(2 * r),
        lambda r: 2 * r**2 / mp.expm1(2 * r),
    )  # fmt: skip


def _logarithms() -> Iterator[Fit]:
    def series(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z

    yield from _both("LOG", (3, 7), 0, ATANH_END**2, series, lambda z: z / 2)
    # A power magnifies the error by up to the logarithm of the smallest float.
    for type_, terms, gain in (("F32", 3, 104), ("F64", 8, 745)):
        yield Fit(
            "LOG_PAIR", type_, terms, 0, ATANH_END**2,
            lambda z: (series(z) - mp.mpf(2) / 3) / z,
            _times(gain, lambda z: z**2 / 2),
        )  # fmt: skip


def _times(factor: int, function: Function) -> Function:
    return lambda x: factor * function(x)


def _circular() -> Iterator[Fit]:
    yield from _odd("SIN", (3, 6), QUARTER_PI, mp.sin)
    yield from _even("COS", (4, 7), QUARTER_PI, mp.cos)
    yield from _odd("TAN", (7, 15), QUARTER_PI, mp.tan)
    yield from _odd("ARCSIN", (5, 12), 0.5, mp.asin)
    yield from _odd("ARCTAN", (9, 20), 1, mp.atan)


def _error_functions() -> Iterator[Fit]:
    def scaled_erfc(centre: int) -> Function:
        def of(t: Real) -> Real:
            a = centre * (1 + t) / (1 - t)
            return mp.erfc(a) * mp.exp(a**2) * (1 + 2 * a) - 1

        return of

    def erfinv_ratio(w: Real) -> Real:
        y = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(y) / y

    def erfinv_tail(centre: float) -> Function:
        return lambda t: erfinv_ratio((t + centre) ** 2)

    yield from _both(
        "ERF_NEAR_ZERO", (6, 11), 0, ERF_TAIL_START**2,
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    )  # fmt: skip
    for type_, terms, saturated in (("F32", 9, 4), ("F64", 22, 6)):
        yield Fit(
            "ERF_TAIL", type_, terms, 0, saturated - ERF_TAIL_START,
            lambda t: mp.erfc(ERF_TAIL_START + t) ** 0.25,
            lambda t: 4 * mp.erfc(ERF_TAIL_START + t) ** 0.75 / mp.erf(ERF_TAIL_START + t),
        )  # fmt: skip
    yield Fit(
        "ROUGH_ERF", "F32", 8, 0, 4,
        lambda a: (mp.erfc(a) ** 0.25 - 1) / a,
        lambda a: 4 * a * mp.erfc(a) ** 0.75,
    )  # fmt: skip
    for type_, terms, middle, end in (("F32", 11, 2, 10.5), ("F64", 23, 3, 27.5)):
        last = (end - middle) / (end + middle)
        yield Fit("ERFC", type_, terms, -1, last, scaled_erfc(middle), lambda t: 1)
    yield from _both("ERFINV", (11, 24), -3, 3, lambda t: erfinv_ratio(t + 3))
    for type_, terms, centre, end in (("F32", 9, 3.25, 4), ("F64", 31, 4.25, 6.01)):
        first = mp.sqrt(6) - centre
        yield Fit("ERFINV_TAIL", type_, terms, first, end - centre, erfinv_tail(centre))


def _gammas() -> Iterator[Fit]:
    def stirling(z: Real) -> Real:
        a = 1 / mp.sqrt(z)
        return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)

    def digamma_far(z: Real) -> Real:
        a = 1 / mp.sqrt(z)
        return (mp.log(a) - 0.5 / a - mp.digamma(a)) / z

    def digamma_near(t: Real) -> Real:
        return mp.digamma(t + 1.5) / (t + 1.5 - DIGAMMA_ROOT)

    yield from _both("LGAMMA", (11, 20), -0.75, 0.25, lambda t: mp.loggamma(2 + t) / t)
    yield from _both("STIRLING", (2, 6), 0, 1 / 64, stirling, mp.sqrt)
    yield from _both("DIGAMMA", (11, 22), -0.5, 0.5, digamma_near)
    yield from _both("DIGAMMA_FAR", (3, 9), 0, 1 / 16, digamma_far, lambda z: z)
