"""Indexing by bools gives NumPy's results, and moves no elements where it need not."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, interpreted, refusal, traced

SIGNATURE = "f64[m, n], f64[m, n]"


def replaced(a, b):
    a = a.copy()
    a[a > 0] = np.sqrt(a[a > 0]) + np.where(b[a > 0] < 0, 1, b[a > 0].astype(int))
    return a


def added(a, b):
    a = a.copy()
    a[b < 0] += a[0, 0]
    a[b[:, 0] < 0, :] *= 2
    a[b[:, 1] < 0] = b[0]
    return a


def summed(a, b):
    chosen = a[b > -1]
    return chosen.sum(), chosen.max(), np.min(-chosen), (chosen > 0).any(), np.all(chosen < 9)


def averaged(a, b):
    return a[b > 0].mean(), a[b > 0].std(ddof=1), a[b[:, 0] < 1].mean(axis=0), len(a[b > 0])


def binned(a, b):
    totals = np.zeros(len(a))
    for i in range(len(a)):
        chosen = a[(i - 2 <= b) & (b < i - 1)]
        totals[i] = chosen.sum()
    return totals


def through_another_mask(a, b):
    a = a.copy()
    a[b > 0] = b[::-1][b[::-1] > 0]
    return a


def changed_meanwhile(a, b):
    a = a.copy()
    chosen = a[a > 0]
    a[:] = b
    for i in range(len(chosen)):
        chosen[i] += i
    return chosen, a[a > 0]


def among_other_indices(a, b):
    a = a.copy()
    a[b[:, 0] > 0, 1] = 7
    return a[:, b[0] > 0], a[..., b[1] > 0], a[b[:, 0] > 0, -1], a[:2][[True, False]]


def shrinking(a, b):
    kept = a[b < 1]
    while kept.size > 3:
        kept = kept[kept > kept.min()]
    return kept


def with_columns_cleared(a, b):
    a, cube = a.copy(), a[:, :, None] * b[0]
    a[:, b[0] > 0] = b[1, 1]
    cube[:, b[1] < 0, :] = 3
    cube[:, b[0][:, None] > b[1]] = -1
    return a, cube


LAZY = [replaced, added, summed, averaged, binned, with_columns_cleared]
MOVING = [
    through_another_mask,
    changed_meanwhile,
    among_other_indices,
    shrinking,
    lambda a, b: (a[b > 0], a[b[:, 0] > 0], a[a > 99], a[a > 0][::-1] + a[a > 0]),
    lambda a, b: (*np.nonzero(a > b), np.flatnonzero(a), *np.where(a[0] > 0), np.argwhere(b > 0)),
    lambda a, b: 2 ** a.astype(int)[a >= 0],
]


def inputs():
    return np.random.default_rng(1).integers(-8, 9, (2, 5, 6)) / 4


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("spec", LAZY + MOVING)
def test_masks_give_numpys_results(spec):
    actual = interpreted(SIGNATURE, spec, *inputs())
    for got, wanted in zip(actual, as_tuple(spec(*inputs())), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-14, strict=True)


@pytest.mark.parametrize("spec", LAZY)
def test_elements_stay_where_they_are(spec):
    assert "hlo.procedure" not in {op.name for op in traced(SIGNATURE, spec).region.walk()}


def test_a_mask_may_span_the_leading_axes():
    def spec(x):
        y = np.zeros(x.shape)
        y[x > 0] = 2 * x[x > 0]
        return y, x[x > 0].sum()

    for got, wanted in zip(interpreted("f64[..., n]", spec, inputs()), spec(inputs()), strict=True):
        assert_same(got, wanted)


def test_a_mask_and_its_values_must_fit():
    def assigned(x, y):
        x[x > 0] = y

    with pytest.raises(IndexError, match="a mask of the shape"):
        interpreted("f64[m], f64[n]", lambda x, y: x[y > 0], np.ones(3), np.ones(1))
    with pytest.raises(ValueError, match="cannot broadcast"):
        interpreted("f64[m], f64[n]", assigned, np.ones(3), np.ones(2))
    with pytest.raises(ValueError, match="none is chosen"):
        interpreted("f64[n]", lambda x: x[x > 1].max(), np.ones(3))
    assert "too many indices" in refusal("f64[n]", lambda x: x[x > 0, :]).message


@kk.kernel("f32[n]")
def peaks(x):
    is_peak = (x[1:-1] > x[:-2]) & (x[1:-1] > x[2:])
    return np.flatnonzero(is_peak) + 1, x[1:-1][is_peak], x[x > 0].max(initial=0)


@pytest.mark.parametrize("length", [0, 3, 2500])
def test_a_result_has_the_length_that_the_data_give_it(lib, length):
    x = np.random.default_rng(0).standard_normal(length, np.float32)
    for got, wanted in zip(lib.peaks(x), peaks(x), strict=True):
        assert_same(got, wanted)
