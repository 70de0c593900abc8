"""Code that is written against the array API standard, revision 2025.12. Nothing is built."""

import numpy as np
import pytest
from scipy import integrate, special
from scipy._lib.array_api_compat import array_namespace, device

from kernelkiln.frontend.handlers import HANDLERS
from support import interpreted, refusal

MAIN = """abs acos acosh add all any arange argmax argmin argsort asarray asin asinh astype atan
atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift
bitwise_xor broadcast_arrays broadcast_shapes broadcast_to can_cast ceil clip concat conj copysign
cos cosh count_nonzero cumulative_prod cumulative_sum diff divide empty empty_like equal exp
expand_dims expm1 eye finfo flip floor floor_divide from_dlpack full full_like greater
greater_equal hypot iinfo imag isfinite isin isinf isnan less less_equal linspace log log10 log1p
log2 logaddexp logical_and logical_not logical_or logical_xor matmul matrix_transpose max maximum
mean meshgrid min minimum moveaxis multiply negative nextafter nonzero not_equal ones ones_like
permute_dims positive pow prod real reciprocal remainder repeat reshape result_type roll round
searchsorted sign signbit sin sinh sort sqrt square squeeze stack std subtract sum take
take_along_axis tan tanh tensordot tile tril triu trunc unique_all unique_counts unique_inverse
unique_values unstack var vecdot where zeros zeros_like"""
"""All but `isdtype`, which takes no array."""
LINALG = """cholesky cross det diagonal eig eigh eigvals eigvalsh inv matmul matrix_norm
matrix_power matrix_rank matrix_transpose outer pinv qr slogdet solve svd svdvals tensordot trace
vecdot vector_norm"""
FFT = "fft fftfreq fftn fftshift hfft ifft ifftn ifftshift ihfft irfft irfftn rfft rfftfreq rfftn"


@pytest.mark.parametrize(("module", "names"), [(np, MAIN), (np.linalg, LINALG), (np.fft, FFT)])
def test_every_function_of_the_standard_traces(module, names):
    functions = {name: getattr(module, name) for name in names.split()}
    assert not [n for n, f in functions.items() if not (isinstance(f, np.ufunc) or f in HANDLERS)]


def creation(xp, x):
    (m, n), where = x.shape, {"device": device(x)}
    return (
        xp.arange(n, dtype=xp.int32, **where),
        xp.eye(m, n, k=1, **where),
        xp.linspace(0, 1, n, endpoint=False, **where),
        xp.full((m,), 2, **where),
        xp.ones(n, dtype=xp.bool, **where),
        xp.zeros_like(x, **where),
        xp.empty_like(x, **where)[:0],
        xp.asarray(x, copy=False, **where),
        xp.asarray(x, dtype=xp.float32, copy=None),
        xp.from_dlpack(x, copy=True, **where),
        xp.astype(x, xp.int8, copy=False, **where),
        x.to_device(x.device),
    )


def types(xp, x):
    info = xp.__array_namespace_info__()
    return (
        x + xp.finfo(x.dtype).eps,
        xp.isdtype(x.dtype, "real floating"),
        xp.can_cast(x, xp.float32),
        xp.astype(x, xp.result_type(x, 1j)),
        xp.astype(x, info.default_dtypes(device=x.device)["indexing"]),
    )


def manipulation(xp, x):
    return (
        xp.concat([x, x], axis=None),
        xp.permute_dims(x, (1, 0)).mT,
        xp.reshape(x, (-1,), copy=True),
        xp.squeeze(xp.expand_dims(x, axis=(0, -1)), axis=0),
        xp.squeeze(x[:1], axis=0),
        xp.roll(x, (1, 2), axis=(0, 1)),
        xp.broadcast_to(x[0], xp.broadcast_shapes(x.shape, (2, 1, 1))),
        xp.take(x, xp.asarray([1, 0]), axis=1),
        xp.take_along_axis(x, xp.argsort(x, stable=True), axis=-1),
        *xp.unstack(xp.stack([x, -x], axis=1), axis=1),
    )


def statistics(xp, x):
    return (
        xp.std(x, axis=0, correction=1, keepdims=True),
        xp.cumulative_sum(x, axis=1, include_initial=True),
        xp.diff(x, axis=0, prepend=x[:1], append=x),
        xp.count_nonzero(x > 1, axis=(0, 1), keepdims=True),
        xp.clip(x, min=1.0, max=x[0]),
        xp.vecdot(x, x, axis=-2),
        xp.linalg.trace(x, offset=1),
        xp.sort(x, axis=0, stable=False),
    )


def same_as_numpy(function, x):
    actual, expected = interpreted("f64[m, n]", function, x.copy()), function(x)
    for own, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(own, wanted, rtol=1e-13, atol=1e-14, strict=True)


@pytest.fixture
def x(rng):
    return rng.random((4, 5)) * 3 + 0.1


@pytest.mark.parametrize("uses", [creation, types, manipulation, statistics])
def test_an_arrays_own_namespace_takes_the_standards_keywords(uses, x):
    same_as_numpy(lambda x: uses(x.__array_namespace__(api_version="2023.12"), x), x)


@pytest.mark.parametrize("uses", [creation, types, manipulation, statistics])
def test_so_does_that_of_array_api_compat(uses, x):
    same_as_numpy(lambda x: uses(array_namespace(x, 1.0), x), x)


@pytest.mark.parametrize(
    "function",
    [special.softmax, special.log_softmax, integrate.trapezoid, integrate.cumulative_trapezoid],
)
def test_scipys_functions_of_the_standard_trace(function, x):
    same_as_numpy(lambda x: [function(x, axis=1)], x)


def test_the_limits_of_an_array_are_those_of_its_type(x):
    limits = interpreted("f32[m, n]", lambda x: (np.finfo(x).max, np.iinfo(x.argmax(0)).max), x)
    assert limits == [np.finfo(np.float32).max, 2**63 - 1]


def test_an_unknown_revision_or_device_is_refused():
    assert "1999.12" in str(
        refusal("f32[n]", lambda x: x.__array_namespace__(api_version="1999.12"))
    )
    assert "cuda" in str(refusal("f32[n]", lambda x: x.to_device("cuda")))
    assert "cuda" in str(refusal("f32[n]", lambda x: np.zeros(len(x), device="cuda")))


def test_a_set_of_shapes_has_one_member_only_if_they_are_sure_to_agree(x):
    def count(a, b):
        return len({own.shape for own in (a, b, a + 1)})

    assert interpreted("f64[m, n], f64[m, n]", count, x, x) == [1]
    assert "a dict or a set" in str(refusal("f64[m, n], f64[m, k]", count))
