"""Chains of elementwise ops. Each is one pass over memory."""

import math
from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any


@kk.kernel("T, T[...], T[...]", T="f32 f64")
def axpy(a: Array, x: Array, y: Array) -> Array:
    """a * x + y."""
    return a * x + y


@kk.kernel("T[..., n], T[n]", T="f32 f64")
def bias_gelu(x: Array, bias: Array) -> Array:
    """GELU of x + bias, in its tanh form."""
    h = x + bias
    return 0.5 * h * (1 + np.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h * h * h)))


def _normal_cdf(x: Array) -> Array:
    return 0.5 * (1 + kk.erf(x * math.sqrt(0.5)))


@kk.kernel("T[...], T[...], T[...], T, T", T="f32 f64")
def black_scholes(
    spot: Array, strike: Array, years: Array, rate: Array, volatility: Array
) -> Array:
    """The price of a European call option."""
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    return spot * _normal_cdf(d1) - strike * np.exp(-rate * years) * _normal_cdf(d1 - spread)
