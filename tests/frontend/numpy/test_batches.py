"""Reshapes that depend on the strides at run time: batches of routines, and those of `...`."""

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from support import assert_same, driver, interpreted

LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": np.asfortranarray,
    "gaps": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
}


def _ends(x):
    rows = stacked(x, 1)
    ends = np.empty((len(rows), 2))
    for at in range(len(rows)):
        ends[at] = rows[at, 0], rows[at, -1]
    return unstacked(ends, x, 1)


ends_of_rows = kk.kernel("f64[..., m, n]")(_ends)
ends_of_named_rows = kk.kernel("f64[a, b, n]")(_ends)


@kk.kernel("f64[..., n], i64")
def flattened_while_it_changes(x, turns):
    before = x.ravel() + 0
    for _ in range(turns):
        x[...] = x.reshape(-1)[::-1].reshape(x.shape) * 2
    x.flat[: x.shape[-1]] = 7
    return before, x.ravel()


@kk.kernel("f64[..., n]")
def first_row_set(x):
    x.reshape(-1, x.shape[-1])[0] = 7


@pytest.mark.parametrize("lead", [(), (3,), (2, 1, 3), (0, 2)])
def test_a_loop_runs_over_a_batch_of_any_rank_and_strides(lib, rng, lead):
    x = rng.normal(size=(*lead, 4, 5))
    for layout in LAYOUTS.values():
        assert_same(lib.ends_of_rows(layout(x)), x[..., [0, -1]])
    repeated = np.broadcast_to(x, (2, *x.shape))
    assert_same(lib.ends_of_rows(repeated), repeated[..., [0, -1]])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_batch_goes_into_an_output_of_any_strides(lib, rng, layout):
    x = rng.normal(size=(3, 4, 5))
    for kernel in lib.ends_of_rows, lib.ends_of_named_rows:
        out = layout(np.zeros((3, 4, 2)))
        kernel(layout(x), out=out)
        assert_same(out, x[..., [0, -1]])


@pytest.mark.gpu_only
def test_a_contiguous_batch_is_never_copied(lib, machine):
    for kernel in lib.ends_of_rows, lib.ends_of_named_rows:
        with driver(machine).launches() as launches:
            kernel(np.ones((3, 4, 5)))
        assert len(launches) == 1


def test_a_batch_may_go_into_its_own_argument(lib, rng):
    x = rng.normal(size=(3, 4, 2))
    expected = x[::-1].copy()
    assert_same(lib.ends_of_rows(x[::-1], out=x), expected)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_reshape_of_leading_axes_shows_earlier_changes(lib, rng, layout):
    x = rng.normal(size=(2, 3, 4))
    changed = layout(x.copy())
    results = lib.flattened_while_it_changes(changed, 3)
    for actual, expected in zip(results, flattened_while_it_changes(x, 3), strict=True):
        assert_same(actual, expected)
    assert_same(changed, x)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_reshape_of_leading_axes_is_written_through_only_if_they_are_contiguous(lib, layout):
    x, expected = layout(np.zeros((2, 3, 4))), np.zeros((2, 3, 4))
    if x.flags.c_contiguous:
        lib.first_row_set(x)
        first_row_set(expected)
    else:
        with pytest.raises(ValueError, match="x, which must be C-contiguous"):
            lib.first_row_set(x)
    assert_same(x, expected)


@pytest.mark.parametrize("shape", [(4,), (2, 3, 4), (0, 4)])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.flatten(),
        lambda x: x.reshape(-1, x.shape[-1]).T,
        lambda x: x.reshape(x.size // 2, 2),
        lambda x: np.cumsum(x.ravel()).reshape(x.shape),
        lambda x: x[..., 0].ravel() + np.ones(x[..., 0].size),
        lambda x: x[..., ::2].reshape(-1),
    ],
)
def test_leading_axes_can_be_merged_and_split(rng, function, shape):
    x = rng.integers(9, size=shape)
    assert_same(*interpreted("i64[..., n]", function, x), function(x))
