"""An index has no check where its formula keeps it in range, and else raises as NumPy does."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.dialects import hlo
from support import assert_same

SIGNATURE = "f32[n], f32[16], i64[m], f32[m, n]"
PROVED = {
    "masked": lambda a, b, i, x: b[i & 15],
    "narrowed": lambda a, b, i, x: b[(i & 15).astype(np.uint8)],
    "wrapped": lambda a, b, i, x: a[i % len(a)],
    "clipped": lambda a, b, i, x: b[np.maximum(np.minimum(i, 14), 0) + 1],
    "found": lambda a, b, i, x: a[x.argmax(1)],
    "counted": lambda a, b, i, x: x[np.arange(len(x)), 0],
}
CHECKED = {
    "by_a_wide_mask": lambda a, b, i, x: b[i & 31],
    "by_a_negative_mask": lambda a, b, i, x: b[i & -2],
    "by_another_length": lambda a, b, i, x: a[i % len(i)],
    "past_the_end": lambda a, b, i, x: a[i % len(a) + 1],
    "from_one_side": lambda a, b, i, x: b[np.minimum(i, 15)],
    "along_another_axis": lambda a, b, i, x: a[x.argmax(0)],
    "that_overflows": lambda a, b, i, x: b[np.maximum(np.minimum(i, 15) - 2**62, -16) + 2**62],
}


@kk.kernel(SIGNATURE)
def proved(a, b, i, x):
    return tuple([each(a, b, i, x) for each in PROVED.values()])


@kk.kernel("f32[n], i64[m]")
def wrapped(a, i):
    return a[i % len(a)]


@pytest.mark.parametrize("name", [*PROVED, *CHECKED])
def test_only_an_index_that_may_be_out_of_range_is_checked(name):
    module = support.traced(SIGNATURE, (PROVED | CHECKED)[name])
    assert bool(module.region.find(hlo.Check)) == (name in CHECKED)


def test_such_indices_give_numpys_elements(lib, rng):
    arguments = [rng.random(shape, np.float32) for shape in (7, 16, (40, 7))]
    arguments.insert(2, rng.integers(-(2**62), 2**62, 40))
    for pair in zip(lib.proved(*arguments), proved(*arguments), strict=True):
        assert_same(*pair)


def test_no_index_is_in_range_of_an_empty_axis(lib):
    assert lib.wrapped(np.zeros(0, np.float32), np.zeros(0, np.int64)).shape == (0,)
    with pytest.raises(IndexError):
        lib.wrapped(np.zeros(0, np.float32), np.zeros(1, np.int64))
