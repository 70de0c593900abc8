"""The activation functions of neural networks."""

import numpy as np

import kernelkiln as kk

from ._common import FLOATS, INEXACT, NOT_F32, REALS, Array, rounded_once

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772


@kk.kernel("T[...]", T=REALS, jit=NOT_F32)
def relu(features: Array) -> Array:
    """max(features, 0). NaN stays NaN."""
    return np.maximum(features, np.zeros_like(features))


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def relu_grad(gradients: Array, features: Array) -> Array:
    """The gradients where the features are positive, and 0 elsewhere."""
    return np.where(features > 0, gradients, np.zeros_like(gradients))


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def elu(features: Array) -> Array:
    """exp(features) - 1 where they are negative, and the features elsewhere."""
    return np.where(features < 0, np.expm1(features), features)


def _selu(x: Array) -> Array:
    return np.where(x < 0, _SELU_SCALE * _SELU_ALPHA * np.expm1(x), _SELU_SCALE * x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def selu(features: Array) -> Array:
    """`elu`, scaled so that a layer's mean stays 0 and its variance 1."""
    return rounded_once(_selu, features)


def _sigmoid(x: Array) -> Array:
    # exp(-x) would overflow while the result is still above 0.
    is_negative = x.real < 0
    small = np.exp(np.where(is_negative, x, -x))
    return np.where(is_negative, small, 1) / (1 + small)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    return rounded_once(_sigmoid, x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def softplus(features: Array) -> Array:
    """log(1 + exp(features)), without overflow on the way."""
    return np.logaddexp(features, np.zeros_like(features))


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def softsign(features: Array) -> Array:
    """features / (1 + |features|)."""
    return rounded_once(lambda x: x / (1 + np.abs(x)), features)
