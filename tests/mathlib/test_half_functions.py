"""Every unary op of the op table, on every f16 and every bf16."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.dialects.scalar_ops import SCALAR_OPS
from kernelkiln.frontend.numpy.ufunc_formulas import apply_op

UNARY = [
    op
    for op in SCALAR_OPS.values()
    if op.arity == 1 and "f" in op.kinds and op.has_reference and op.result != "stated"
]


@kk.kernel("T[n]", T="f16 bf16", unroll_factors=1)
def every_op(x):
    return [apply_op(op.name, x) for op in UNARY]


@cache
def references(half):
    """In f64, but for the one op whose meaning depends on the type."""
    x = np.arange(1 << 16, dtype=np.uint16).view(half)
    return x, [op.evaluate(x if op.name == "math.spacing" else x.astype(float)) for op in UNARY]


def worst_error(actual, exact):
    """In last places. Infinity counts as the number after the largest."""
    limits = ml_dtypes.finfo(actual.dtype)
    got, wanted = (
        np.clip(x.astype(float), -(2.0**limits.maxexp), 2.0**limits.maxexp) for x in (actual, exact)
    )
    size = np.clip(abs(wanted), float(limits.tiny), float(limits.max))
    errors = np.ldexp(abs(got - wanted), limits.nmant + 1 - np.frexp(size)[1])
    errors[(np.isnan(got) != np.isnan(wanted)) | (wanted == 0) & (1 / got != 1 / wanted)] = np.inf
    return np.nanmax(errors)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_every_unary_op_is_within_1_ulp_on_every_input(lib, half):
    x, expected = references(half)
    errors = {}
    for op, actual, exact in zip(UNARY, lib.every_op(x), expected, strict=True):
        assert actual.dtype == (bool if op.result == "bool" else half)
        errors[op.name] = (
            (actual != exact).sum() * 2 if op.result == "bool" else worst_error(actual, exact)
        )
    assert {name: error for name, error in errors.items() if error > 1} == {}
