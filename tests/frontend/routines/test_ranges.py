"""The ranges by which a routine steers the compilation of its loops."""

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.dialects import scf
from kernelkiln.frontend.flow.routines import any_order, in_order, rolled
from support import traced


@kk.kernel("f64[n]")
def doubled_and_total(x):
    y, total = np.empty_like(x), np.float64(0)
    for i in reversed(in_order(len(x))):
        y[i] = 2 * x[i]
    for i in any_order(1, len(x)):
        total += y[i]
    return y, total


@pytest.mark.parametrize("n", [0, 1, 7, 100])
def test_their_loops_visit_what_a_range_does(lib, n):
    y, total = lib.doubled_and_total(x := np.arange(1.0, n + 1))
    assert (list(y), total) == (list(2 * x), 2 * x[1:].sum())


@pytest.mark.parametrize(
    ("turns", "marks"), [(rolled, set()), (in_order, {"stays_scalar"}), (any_order, {"reorders"})]
)
def test_a_short_constant_loop_stays_a_loop_and_is_marked(turns, marks):
    def total(x):
        result = np.float64(0)
        for i in turns(2):
            result += x[i]
        return result

    (loop,) = traced("f64[2]", total).region.find(scf.For)
    assert set(loop.attrs) == marks
