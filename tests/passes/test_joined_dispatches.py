"""Neighbouring statements share a dispatch, unless one needs what another does at other points."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from kernelkiln.dialects import scf, seq
from support import assert_same

kernel = kk.kernel("i32[t, n], i32[n]")


@kernel
def with_a_stored_row(z, x):
    state, out = x * 2, np.empty_like(z)
    for t in range(len(z)):
        out[t] = state ^ z[t]
        state = state - out[t] * 3
    return out


@kernel
def from_the_row_before(z, x):
    a, b = z.copy(), z * 2
    for t in range(1, len(z)):
        pivot = a[t - 1] + x
        a[t] = pivot * 3
        b[t] += b[t - 1] ^ pivot
    return a + b


@kernel
def changed_and_replaced(z, x):
    stock, total = x.copy(), np.zeros_like(x)
    for t in range(len(z)):
        stock -= z[t]
        total += stock
        stock = np.where(stock < 0, x, stock)
    return total + stock


@kernel
def whose_first_state_has_another_name(z, x):
    first = stock = x.copy()
    for t in range(len(z)):
        stock -= z[t]
        stock = stock * 2
    return first * 100 + stock


@kernel
def with_an_older_state(z, x):
    now, before = x.copy(), x + 1
    for t in range(len(z)):
        now += z[t]
        now, before = now * 2 - before, now
    return now - before


@kernel
def from_a_neighbour(z, x):
    out = np.zeros_like(z)
    for t in range(len(z)):
        x += z[t]
        out[t] = x[::-1]
    return out


@kernel
def before_it_is_overwritten(z, x):
    out = np.zeros_like(z)
    for t in range(len(z)):
        out[t] = x[::-1] + z[t]
        x *= 3
    return out


@kernel
def through_a_table(z, x):
    out = np.zeros_like(z)
    for t in range(len(z)):
        x += z[t]
        out[t] = x[z[t].astype(np.int64) % len(x)]
    return out


JOINED = [with_a_stored_row, from_the_row_before, changed_and_replaced]
APART = [from_a_neighbour, before_it_is_overwritten, through_a_table]


@pytest.mark.parametrize("shape", [(0, 5), (1, 1), (6, 70), (3, 9001)])
@pytest.mark.parametrize(
    "spec",
    [*JOINED, *APART, whose_first_state_has_another_name, with_an_older_state],
    ids=lambda spec: spec.__name__,
)
def test_results_and_arguments_are_numpys(lib, rng, spec, shape):
    ours = [rng.integers(-99, 99, own).astype(np.int32) for own in (shape, shape[1:])]
    theirs = [own.copy() for own in ours]
    assert_same(getattr(lib, spec.__name__)(*ours), spec(*theirs))
    assert_same(ours[1], theirs[1])


def test_a_turn_of_pointwise_statements_is_one_dispatch(request):
    counts = {}
    for unit in read_library("t", [request.path], ["x86-64"], {}).units:
        (loop,) = support.lowered_through(unit, "merge-dispatches").region.find(scf.For)
        counts[unit.name] = len(loop.region.find(seq.Dispatch))
    assert [counts[spec.__name__] for spec in JOINED + APART] == [1, 1, 1, 2, 2, 2]
