"""Arrays that change in place: the order of reads and writes, and the copies that it costs."""

import copy

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln import pipeline
from kernelkiln.dialects import seq
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.ir.printer import print_ir

SIGNATURE = "f64[n, n], f64[n], i64, i64"
kernel = kk.kernel(SIGNATURE)


@kernel
def shifts(a, x, i, k):
    x[1:] += x[:-1]
    a[i, k:] -= 0.5 * a[k, k:]
    a[:] = np.minimum(a, a[:, k, None] + a[i])
    return a[::-1, i] * x


@kernel
def reads_before_stores(a, x, i, k):
    row, total, first = a[i].copy(), a.sum(0), x[0]
    stretched = x * np.ones_like(a)
    for j in range(k):
        a[i, j], x[j] = x[j], row[j] + first
    return row + total, stretched


@kernel
def swaps(a, x, i, k):
    old, new = x, np.zeros_like(x)
    view = x[1:]
    for _ in range(k):
        new[1:] = old[:-1] + view
        old, new = new, old
    chosen = old if i > k else a[i]
    chosen[1:] += x[:-1]
    return old - new


@kernel
def permutes(a, x, i, k):
    order = (np.arange(len(x)) + i) % len(x)
    for _ in range(k):
        x[order] = x
        x[:] = x[order[::-1]] + a @ x
    return x


@kernel
def rebinds(a, x, i, k):
    for _ in range(k):
        for _ in range(i):
            x = a @ x / 8 + np.roll(x, 1)
        a = a.T + x
    return a, x


@kernel
def shrinks(a, x, i, k):
    kept = x
    for turn in range(k):
        kept = kept[1:] + kept[:-1] if turn != i else kept[1:]
        kept[0] += 1
    return kept


@kernel
def raises_in_order(a, x, i, k):
    x[0] = 7.0
    x[i] = 8.0
    assert k > 0
    return np.full(k, x[0])


@pytest.fixture(scope="module")
def built():
    return support.load_with(support.build(__file__, (support.LEVELS[0],)))


def outcome(function, arguments):
    own = copy.deepcopy(arguments)
    try:
        results = function(*own)
    except (IndexError, AssertionError) as fault:
        return type(fault), own
    return None, [*(results if isinstance(results, tuple) else [results]), *own]


def compare(built, function, arguments):
    expected = outcome(function, arguments)
    actual = outcome(getattr(built, function.__name__), arguments)
    assert actual[0] is expected[0]
    for got, wanted in zip(actual[1], expected[1], strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-12, strict=True)


@pytest.mark.parametrize(
    "function", [shifts, reads_before_stores, swaps, permutes, rebinds, shrinks]
)
@pytest.mark.parametrize(("n", "i", "k"), [(5, 1, 0), (5, 2, 2), (70, 1, 3), (70, 5, 4)])
def test_reads_and_writes_happen_in_pythons_order(built, rng, function, n, i, k):
    compare(built, function, [rng.random((n, n)), rng.random(n), i, k])


@pytest.mark.parametrize(("i", "k"), [(1, 2), (1, -1), (9, -1)])
def test_a_check_passes_neither_a_write_nor_another_check(built, rng, i, k):
    compare(built, raises_in_order, [rng.random((3, 3)), rng.random(3), i, k])


def sequenced(function):
    module = parse_module(print_ir(support.traced(SIGNATURE, function)))
    for name, run in pipeline.PASSES.items():
        run(module)
        if name == "plan-buffers":
            break
    return module.functions[0]


def from_another_array(a, x, i, k):
    a[i, 1:-1] = x[2:] + x[:-2]


def from_its_own_elements(a, x, i, k):
    a[i, :k] *= a[k, k]


def from_a_constant_row(a, x, i, k):
    a[1:] += a[0]


def from_its_neighbours(a, x, i, k):
    x[1:-1] += x[2:] + x[:-2]


def from_a_copy(a, x, i, k):
    old = x.copy()
    x[1:] = old[:-1] * 2
    return old


def from_a_range(a, x, i, k):
    for j, position in enumerate(np.linspace(0, 1, len(x))):
        x[j] += position


def between_swapped_arrays(a, x, i, k):
    old, new = x, a[0]
    for _ in range(k):
        new[1:-1] = old[2:] + old[:-2]
        old, new = new, old


@pytest.mark.parametrize(
    ("function", "dispatches", "temporaries"),
    [
        (from_another_array, 1, 0),
        (from_its_own_elements, 1, 0),
        (from_a_constant_row, 1, 0),
        (from_its_neighbours, 2, 1),
        (from_a_copy, 2, 0),
        (from_a_range, 0, 0),
        (between_swapped_arrays, 1, 0),
    ],
)
def test_an_assignment_copies_no_more_than_it_must(function, dispatches, temporaries):
    body = sequenced(function).region
    assert (len(body.find(seq.Dispatch)), len(body.find(seq.AllocHeap))) == (
        dispatches,
        temporaries,
    )


def test_an_output_sized_by_an_argument_comes_before_all_work():
    def filled(a, x, i, k):
        assert k > 0
        y = np.empty(2 * k)
        for j in range(2 * k):
            y[j] = x[0]
        return y

    function = sequenced(filled)
    assert "data_sized" not in function.attrs
    assert not function.region.find(seq.AllocHeap)


def test_an_output_sized_by_data_needs_no_copy():
    def filled(a, x, i, k):
        y = np.empty(int(x[0]))
        for j in range(len(y)):
            y[j] = j
        return y

    function = sequenced(filled)
    assert function.attrs["data_sized"]
    assert not function.region.find(seq.Dispatch)
