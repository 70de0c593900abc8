"""The shipped kernels against their own specs in f64, over shapes that reach every schedule."""

import numpy as np
import pytest
from kernels.fused import elementwise, reductions, rows

from support import assert_same, f32

SHAPES = [(1, 1), (3, 7), (700, 10), (2, 3, 129), (40, 1024), (2, 20_001), (0, 5)]
VIEWS = {
    "plain": lambda x: x,
    "reversed": lambda x: x[::-1, ..., ::-1],
    "fortran": np.asfortranarray,
}
CASES = {
    rows.softmax: lambda x, row: (x,),
    rows.logsumexp: lambda x, row: (x,),
    rows.layer_norm: lambda x, row: (x, row, row[::-1]),
    rows.rms_norm: lambda x, row: (x, row),
    elementwise.axpy: lambda x, row: (2.5, x, row),
    elementwise.bias_gelu: lambda x, row: (x, row),
    elementwise.black_scholes: lambda x, row: (abs(x) + 1, abs(row) + 1, abs(x), 0.25, 0.5),
    reductions.sum: lambda x, row: (abs(x),),
    reductions.column_sum: lambda x, row: (abs(x),),
    reductions.argmax: lambda x, row: (x,),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spec", CASES, ids=lambda spec: spec.__name__)
def test_a_kernel_matches_its_spec(fused, rng, spec, dtype):
    tolerance = 40 * np.finfo(dtype).eps
    for shape in SHAPES:
        for name, view in VIEWS.items():
            x, row = view(rng.standard_normal(shape, dtype)), rng.standard_normal(shape[-1], dtype)
            arguments = CASES[spec](x, row)
            actual = getattr(fused, spec.__name__)(*arguments)
            expected = spec(*(np.array(a, np.float64, order="C") for a in arguments))
            assert actual.dtype == (np.int64 if spec is reductions.argmax else dtype)
            assert actual.shape == expected.shape
            np.testing.assert_allclose(
                actual, expected, tolerance, tolerance, err_msg=f"{shape} {name}"
            )


def test_softmax_of_minus_infinity(fused):
    x = f32([-np.inf, -np.inf], [-np.inf, 2])
    assert_same(fused.softmax(x), f32([np.nan, np.nan], [0, 1]))
    assert_same(fused.logsumexp(x), f32(-np.inf, 2))
