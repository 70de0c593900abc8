"""What all routines rest on."""

import numpy as np

from support import assert_same, interpreted


def test_a_routine_may_loop_over_run_time_values(rng):
    p, x = rng.normal(size=12), rng.normal(size=(2, 3))
    (y,) = interpreted("f64[k], f64[..., n]", lambda p, x: np.polyval(p, x), p, x)
    assert_same(y, np.polyval(p, x))
