"""Views that NumPy makes only if the arguments are in C order, and copies otherwise."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, interpreted

LAYOUTS = {
    "contiguous": lambda x: x,
    "gaps": lambda x: np.repeat(x, 2, 1)[:, : x.shape[1]],
    "backwards": lambda x: x[::-1, ::-1],
    "columns": np.asfortranarray,
}
ANY, ROWS, DENSE = [*LAYOUTS], ["contiguous", "gaps", "backwards"], ["contiguous"]


@kk.kernel("f32[m, n], f32[m, n]")
def through_reshape(x, other):
    y = x + 1
    y.reshape(-1)[::2] = 0
    return y + other


@kk.kernel("f32[..., n], f32[m, n]")
def through_ravel_of_any_rank(x, other):
    y = np.zeros_like(x)
    y.ravel()[::2] = 1
    return y


@kk.kernel("f32[m, n], f32[m, n]")
def origin_changes_in_a_loop(x, other):
    y = x * 2
    flat, total = y.ravel(), np.float32(0)
    for row in range(len(y)):
        total += flat[0]
        y[0, 0] += row
    return total


@kk.kernel("f32[m, n], f32[m, n]")
def argument_through_ravel(x, other):
    x.ravel()[1] = -1
    return other


@kk.kernel("f32[m, n], f32[m, n]")
def made_contiguous(x, other):
    y = np.ascontiguousarray(x)
    y[0] = -1
    return y


@kk.kernel("f32[m, n], f32[m, n]")
def cast_without_a_copy(x, other):
    y = x + 1
    y.astype(np.float32, order="C", copy=False)[0] = -1
    return y


@kk.kernel("f32[m, n], f32[m, n]")
def only_the_reshape_is_used(x, other):
    flat = (x + 1).reshape(-1)
    flat[::2] = 0
    for at in range(len(x)):
        flat[at] += at
    return flat


@kk.kernel("f32[m, n], f32[m, n]")
def in_an_order_of_its_own(x, other):
    copy, fresh, dense = x.copy(), np.zeros(x.shape, np.float32), np.ascontiguousarray(x + 1)
    fresh += x
    for each in copy, fresh, dense:
        each.ravel()[::2] = 0
    return copy + fresh + dense


@kk.kernel("f32[m, n], f32[m, n]")
def another_argument_changes(x, other):
    flat = x.ravel()
    for at in range(len(other)):
        other[at, 0] = flat[at]
    return flat


@kk.kernel("f32[m, n], f32[m, n]")
def always_written_through(x, other):
    x.flat[1] = -1
    np.put(x, [2], -2)
    np.fill_diagonal(x, -3, wrap=True)
    return x


TAKES = {
    through_reshape: ROWS,
    through_ravel_of_any_rank: ROWS,
    origin_changes_in_a_loop: ROWS,
    argument_through_ravel: DENSE,
    made_contiguous: DENSE,
    cast_without_a_copy: ROWS,
    only_the_reshape_is_used: ANY,
    in_an_order_of_its_own: ANY,
    another_argument_changes: ANY,
    always_written_through: ANY,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", TAKES, ids=lambda kernel: kernel.__name__)
def test_a_call_gives_numpys_result_or_names_the_layout(lib, kernel, layout):
    def arguments():
        x = np.arange(20, dtype=np.float32).reshape(5, 4)
        return LAYOUTS[layout](x), np.asfortranarray(x * 3)

    ours, theirs, compiled = arguments(), arguments(), getattr(lib, kernel.__name__)
    if layout in TAKES[kernel]:
        assert_same(compiled(*ours), np.asarray(kernel.__wrapped__(*theirs)))
    else:
        with pytest.raises(ValueError, match="depends on the layout of x"):
            compiled(*ours)
    for own, expected in zip(ours, theirs, strict=True):
        assert_same(own, expected)


def test_the_order_of_leading_axes_counts(lib):
    x = np.zeros((2, 3, 4), np.float32).transpose(1, 0, 2)
    with pytest.raises(ValueError, match="depends on the layout of x"):
        lib.through_ravel_of_any_rank(x, x[0])


def test_the_interpreter_tests_the_same_layouts():
    x, signature = np.ones((3, 4), np.float32), "f32[m, n], f32[m, n]"
    function = through_reshape.__wrapped__
    assert_same(interpreted(signature, function, x[::-1], x)[0], function(x[::-1], x))
    with pytest.raises(ValueError, match="depends on the layout of x"):
        interpreted(signature, function, np.asfortranarray(x), x)
