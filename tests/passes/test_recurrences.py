"""A loop whose turns are elementwise is one dispatch, which rounds as the loop does."""

import math

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from kernelkiln.dialects import fuse
from support import assert_same, driver

kernel = kk.kernel("f32[n, t], f32[n]")


@kernel
def smoothed(z, x):
    y = np.zeros_like(z)
    for t in range(1, z.shape[1]):
        y[:, t] = 0.25 * z[:, t] + x * y[:, t - 1]
    return y


@kernel
def from_three_turns_ago(z, x):
    y = z.astype(np.float64)
    for t in range(3, z.shape[1]):
        y[:, t] += 0.5 * y[:, t - 1] - x * y[:, t - 3]
    return y


@kernel
def backwards_in_place(z, x):
    for t in range(z.shape[1] - 2, -1, -1):
        z[:, t] += x * z[:, t + 1]
        x[:] = -x


@kernel
def down_the_rows(z, x):
    high, count = np.zeros(z.shape[1], np.float32), np.zeros(z.shape[1], np.int16)
    first = np.full(z.shape[1], -1)
    for t, row in enumerate(z):
        high = np.maximum(0, high + row - x[t] / 4)
        alarm = high > 1
        first[alarm & (first < 0)] = t
        count += alarm
        high[alarm] = 0
    return first, count


@kernel
def of_several_types(z, x):
    level, is_on, turned = np.zeros(len(x), np.uint8), x > 0, x + 1j
    levels, states = np.empty(z.shape, np.uint8), np.empty(z.shape, bool)
    for t in range(z.shape[1]):
        is_on = np.where(is_on, z[:, t] > -0.5, z[:, t] > 0.5)
        level, turned = level * 3 + is_on, turned.conj() + z[:, t]
        levels[:, t], states[:, t] = level, is_on
    return levels, states, turned


@kernel
def with_channels(z, x):
    state, path = np.stack([x, -x], axis=1), np.empty((*z.shape, 2), np.float32)
    for t in range(z.shape[1]):
        state = state + 0.125 * np.stack([state[:, 1], z[:, t] - state[:, 0]], axis=1)
        path[:, t] = state
    return state, path


@kernel
def with_a_clock(z, x):
    clock, y, last = np.float32(0), x.copy(), x * 2
    for t in range(z.shape[1]):
        clock += np.float32(0.5)
        y, last = last, y * 0.5 + clock * z[:, t]
    return y, last, clock


@kernel
def for_every_pair(z, x):
    y = np.zeros((len(z), len(x[:19])), np.float32)
    for t in range(z.shape[1]):
        y = y * x[:19] + z[:, t, None]
    return y


@kernel
def from_a_computed_start(z, x):
    y = x.copy()
    for t in range(int((x > 0).sum()) % 5, z.shape[1]):
        y = y * 0.5 + np.float32(t)
    return y


@kernel
def through_a_table(z, x):
    at, table = np.zeros(len(x), np.int32), np.int32([2, 0, 3, 1])
    for t in range(z.shape[1]):
        at = table[(at + (z[:, t] > 0)) & 3]
    return at


@kernel
def through_a_turning_window(z, x):
    y, shift = x.copy(), np.int64(0)
    for t in range(z.shape[1]):
        y, shift = np.sqrt(y * y + 1) / 3 + np.roll(x, shift) * z[:, t], shift + 3
    return y


@kernel
def beside_reductions(z, x):
    centred, y = z - z.max(1, keepdims=True, initial=0), np.empty_like(z)
    for t in range(z.shape[1]):
        x = x * 0.5 + centred[:, t]
        y[:, t] = x
    return y.min(1, initial=9)


@kernel
def of_many_static_turns(z, x):
    y = x
    for _ in range(40):
        y = np.abs(y * 0.75 - x) + 0.125
    return y


@kernel
def with_a_huge_factor_from_outside(z, x):
    y = x.astype(np.float64)
    for order in range(22, 26):
        for _ in range(40):
            y = np.abs(y * 0.75 - x) + 1e22 / math.factorial(order)
    return y


@kernel
def within_another_loop(z, x):
    y = x.copy()
    for _ in range(len(x) % 3):
        for t in range(z.shape[1]):
            y = y * 0.5 + z[:, t]
        y = y[::-1] + 1
    return y


@kernel
def from_a_neighbour(z, x):
    y = z.copy()
    for t in range(1, z.shape[1]):
        y[1:, t] += y[:-1, t - 1]
    return y


@kernel
def from_the_next_turn(z, x):
    for t in range(z.shape[1] - 1):
        z[:, t] += z[:, t + 1] * x
        x *= -1


@kernel
def from_one_column(z, x):
    y = z.copy()
    for t in range(z.shape[1]):
        y[:, t] += y[:, z.shape[1] // 2]
    return y


@kernel
def from_one_point(z, x):
    y = x.copy()
    for t in range(z.shape[1] * min(len(x), 1)):
        y = y * 0.5 + y[0] * 0.25 + z[:, t]
    return y


@kernel
def into_a_ring(z, x):
    ring = np.zeros((len(x), 20), np.float32)
    for t in range(z.shape[1]):
        ring[:, t % 20] = ring[:, (t + 19) % 20] * x + z[:, t]
    return ring


@kernel
def from_its_own_table(z, x):
    table, at = np.zeros((2, 32), np.int64), np.arange(32)
    for _ in range(z.shape[1]):
        table[1] += at
        at[:] = table[at & 1, at * 3 & 31] + 1
    return at


@kernel
def with_huge_integers(z, x):
    y, power = np.zeros(len(x)), np.ones(len(x))
    for t in range(1, 40):
        power = power * x * 20
        y = y + np.abs(power) / math.factorial(t)
    return y


RECURRING = [
    smoothed, from_three_turns_ago, backwards_in_place, down_the_rows, of_several_types,
    with_channels, with_a_clock, for_every_pair, from_a_computed_start, through_a_table,
    through_a_turning_window, beside_reductions, of_many_static_turns, within_another_loop,
]  # fmt: skip
OTHERS = [
    from_a_neighbour, from_the_next_turn, from_one_column, from_one_point, into_a_ring,
    from_its_own_table, with_huge_integers, with_a_huge_factor_from_outside,
]  # fmt: skip
LAYOUTS = {
    "rows": lambda z: z.copy(),
    "columns": lambda z: z.copy(order="F"),
    "gaps": lambda z: np.repeat(z, 2, axis=1)[:, ::2],
    "backwards": lambda z: z[::-1, ::-1].copy()[::-1, ::-1],
}
by_name = {"ids": lambda spec: spec.__name__}


def compare(lib, spec, z, x, layout):
    ours, theirs = ([layout(z), x.copy()] for _ in range(2))
    results = [getattr(lib, spec.__name__)(*ours), spec(*theirs)]
    results = [own if isinstance(own, tuple) else (own,) * (own is not None) for own in results]
    for actual, expected in zip([*results[0], *ours], [*results[1], *theirs], strict=True):
        assert_same(actual, np.asarray(expected))


def arguments(rng, n, t):
    return rng.standard_normal((n, t), np.float32), rng.uniform(-0.5, 0.5, n).astype(np.float32)


@pytest.mark.parametrize("spec", RECURRING + OTHERS, **by_name)
def test_results_and_arguments_have_numpys_bits(lib, rng, spec):
    for n, t in (0, 9), (5, 0), (1, 1), (3, 7), (37, 8), (70, 21):
        compare(lib, spec, *arguments(rng, n, t), LAYOUTS["rows"])


@pytest.mark.cpu_only
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("spec", RECURRING, **by_name)
def test_states_pass_through_pieces_strips_and_threads(lib, rng, spec, layout):
    for n, t in (67, 13), (35, 259), (2051, 131):
        compare(lib, spec, *arguments(rng, n, t), layout)


@pytest.mark.cpu_only
@pytest.mark.parametrize("spec", [smoothed, backwards_in_place], **by_name)
def test_the_last_piece_of_a_long_row_may_be_short(lib, rng, spec):
    compare(lib, spec, *arguments(rng, 2, (1 << 15) + 4), LAYOUTS["rows"])


@kk.kernel("f32[..., t], f32[...]")
def over_leading_axes(z, x):
    y = z[..., 0] * 0
    for t in range(z.shape[-1]):
        y = y * 0.5 + z[..., t]
    return y + x


@pytest.mark.parametrize("lead", [(), (5,), (3, 1, 37)])
def test_leading_axes_may_have_any_rank(lib, rng, lead):
    z = rng.standard_normal((*lead, 11), np.float32)
    compare(lib, over_leading_axes, z, np.ones(lead, np.float32), LAYOUTS["rows"])


@kk.kernel("f32[n, t], i64")
def for_some_turns(z, count):
    y = np.zeros(len(z), np.float32)
    for t in range(count):
        y = y * 0.5 + z[:, t] + z[:, 3]
    return y


def test_the_checks_of_every_turn_are_kept(lib, rng):
    z, _ = arguments(rng, 40, 9)
    for columns, count in (9, 9), (9, -1), (0, 0), (2, 0):
        assert_same(
            lib.for_some_turns(z[:, :columns], count), for_some_turns(z[:, :columns], count)
        )
    for columns, count in (9, 10), (2, 1):
        with pytest.raises(IndexError):
            lib.for_some_turns(z[:, :columns], count)


def test_only_loops_whose_points_are_apart_are_recurrences(request):
    units = read_library("t", [request.path], ["x86-64"], {}).units
    modules = {unit.name: support.lowered_through(unit, "find-recurrences") for unit in units}
    found = {name for name, module in modules.items() if module.region.find(fuse.Previous)}
    assert found == {spec.__name__ for spec in [*RECURRING, over_leading_axes, for_some_turns]}


@pytest.mark.gpu_only
def test_a_gpu_launches_as_often_for_any_count_of_turns(lib, rng, machine):
    counts = []
    for turns in 3, 30:
        with driver(machine).launches() as launches:
            lib.smoothed(*arguments(rng, 200, turns))
        counts.append(len(launches))
    assert counts[0] == counts[1]
