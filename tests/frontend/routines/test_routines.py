"""What all routines rest on."""

import numpy as np
import pytest

import kernelkiln as kk
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from support import assert_same, interpreted


@kk.kernel("f64[..., m, n]")
def ends_of_rows(x):
    rows = stacked(x, 1)
    ends = np.empty((len(rows), 2))
    for at in range(len(rows)):
        ends[at] = rows[at, 0], rows[at, -1]
    return unstacked(ends, x, 1)


@pytest.mark.parametrize("lead", [(), (3,), (2, 1, 3), (0, 2)])
def test_a_loop_runs_over_a_batch_of_any_rank_and_strides(lib, rng, lead):
    x = rng.normal(size=(5, 4, *lead[::-1])).T
    assert_same(lib.ends_of_rows(x), x[..., [0, -1]])


def test_a_routine_may_loop_over_run_time_values(rng):
    p, x = rng.normal(size=12), rng.normal(size=(2, 3))
    (y,) = interpreted("f64[k], f64[..., n]", lambda p, x: np.polyval(p, x), p, x)
    assert_same(y, np.polyval(p, x))
