"""The arguments, types and errors of `np.fft`, on the interpreter."""

import numpy as np
import pytest

from support import assert_same, interpreted, refusal

ONE_AXIS = ["fft", "ifft", "rfft", "ihfft", "irfft", "hfft"]
SEVERAL_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]


def sample(rng, name, shape):
    """A type and an array that the function takes."""
    if name.startswith(("rfft", "ihfft")):
        return "f64", rng.normal(size=shape)
    return "c128", rng.normal(size=shape) + 1j * rng.normal(size=shape)


def assert_as_numpy(signature, function, *arguments):
    (actual,), expected = interpreted(signature, function, *arguments), function(*arguments)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    room = 8 * np.finfo(expected.dtype).eps * abs(expected).max(initial=0)
    assert abs(actual - expected).max(initial=0) <= room


@pytest.mark.parametrize("name", ONE_AXIS)
@pytest.mark.parametrize(
    "keywords",
    [{}, {"n": 1}, {"n": 3, "norm": "ortho"}, {"n": 8, "norm": "forward"}, {"axis": 0, "n": 7}],
    ids=str,
)
def test_one_axis_takes_numpys_keywords(rng, name, keywords):
    element, x = sample(rng, name, (2, 6))
    assert_as_numpy(f"{element}[m, n]", lambda x: getattr(np.fft, name)(x, **keywords), x)


@pytest.mark.parametrize("name", SEVERAL_AXES)
@pytest.mark.parametrize(
    "keywords",
    [
        {"norm": "ortho"},
        {"axes": (2, 0), "s": (-1, 3), "norm": "forward"},
        {"axes": (0, 1, 2), "s": (1, 4, 3)},
        {"axes": (1, 1), "s": (4, 2)},
        {"axes": [1]},
    ],
    ids=str,
)
def test_several_axes_take_numpys_keywords(rng, name, keywords):
    element, x = sample(rng, name, (2, 3, 2))
    assert_as_numpy(f"{element}[k, m, n]", lambda x: getattr(np.fft, name)(x, **keywords), x)


@pytest.mark.parametrize("name", ["fft2", "ifft2", "rfft2", "irfft2"])
@pytest.mark.parametrize("lead", [(), (2, 1), (0,)])
def test_two_axes_follow_any_leading_ones(rng, name, lead):
    element, x = sample(rng, name, (*lead, 2, 3))
    assert_as_numpy(f"{element}[..., m, n]", lambda x: getattr(np.fft, name)(x), x)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32"])
def test_the_result_has_numpys_type(name, dtype):
    x = np.array([3, 0, 1, 2], dtype)
    assert_as_numpy(f"{dtype}[4]", lambda x: getattr(np.fft, name)(x), x)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [2, 7, 9, 14, 24, 49])
def test_a_static_length_has_the_code_that_it_needs(rng, name, n):
    element, x = sample(rng, name, n)
    assert_as_numpy(f"{element}[{n}]", lambda x: getattr(np.fft, name)(x, n), x)


@pytest.mark.parametrize("size", [-1, 2, 4])
def test_a_size_may_be_known_only_at_run_time(rng, size):
    _, x = sample(rng, "fft", (2, 3))
    assert_as_numpy("c128[m, n], i64", lambda x, k: np.fft.fft2(x, (2, k)), x, np.int64(size))


def test_an_empty_axis_may_be_padded():
    assert_as_numpy("f64[m, n]", lambda x: np.fft.fft(x, 3), np.zeros((2, 0)))


def test_out_may_be_the_operand(rng):
    def in_place(x):
        y = x * 2
        assert np.fft.fft(y, out=y) is y
        return y

    assert_as_numpy("c128[n]", in_place, sample(rng, "fft", 6)[1])


@pytest.mark.parametrize("name", ONE_AXIS)
@pytest.mark.parametrize("n", [0, -1])
def test_a_transform_of_no_points_raises(name, n):
    with pytest.raises(ValueError, match="at least one data point"):
        interpreted("f64[n], i64", lambda x, k: getattr(np.fft, name)(x, k), np.ones(3), n)


@pytest.mark.parametrize(
    ("signature", "function", "complaint"),
    [
        ("c64[n]", lambda x: np.fft.rfft(x), "takes real numbers"),
        ("f32[n]", lambda x: np.fft.fft(x, norm="both"), "no norm 'both'"),
        ("f32[n]", lambda x: np.fft.fft(x, 2.5), "integer"),
        ("f32[n]", lambda x: np.fft.fft2(x), "axis -2 is out of range"),
        ("f32[1]", lambda x: np.fft.irfft(x), "at least one data point"),
        ("f32[m, n]", lambda x: np.fft.fft2(x, (2,)), "different lengths"),
        ("f32[..., n]", lambda x: np.fft.fftn(x), "a transform of all axes"),
        ("f32[n]", lambda x: np.fft.fft(x, out=x), "complex"),
    ],
)
def test_what_numpy_refuses_is_refused(signature, function, complaint):
    assert complaint in str(refusal(signature, function))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_are_numpys(name, n):
    def function(x, step):
        return getattr(np.fft, name)(len(x), step) + getattr(np.fft, name)(n, 0.3 * len(x))

    arguments = np.ones(n), np.float32(0.1)
    assert_same(interpreted("f64[n], f32", function, *arguments)[0], function(*arguments))


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 0, (-1,), (1, 1)])
@pytest.mark.parametrize("shape", [(4, 5), (0, 3)])
def test_shifts_are_numpys(rng, name, axes, shape):
    x = rng.integers(99, size=shape)
    (y,) = interpreted("i64[m, n]", lambda x: getattr(np.fft, name)(x, axes), x)
    assert_same(y, getattr(np.fft, name)(x, axes))
