"""How many passes over memory a kernel takes, and how many temporary arrays."""

import numpy as np
import pytest
from kernels.fused import elementwise, reductions, rows

import kernelkiln as kk
from kernelkiln import pipeline
from kernelkiln.dialects import builtin, seq
from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.trace import trace
from kernelkiln.ir.core import Region, building
from kernelkiln.ir.extent import without_units
from kernelkiln.passes.fuse.fusion_groups import MAX_READS
from kernelkiln.schedules.sweep_plan import SweepPlan


def sequenced(kernel, *, unrolled=False):
    with building(Region()):
        module = builtin.Module.build((), (), [Region()])
    with building(module.region):
        trace(next(variants_of("f", kernel)))
    first = ["simplify", "unroll-reductions"] if unrolled else ["simplify"]
    for name in (*first, "fuse", "sequence", "plan-buffers", "specialize-rank"):
        pipeline.PASSES[name](module)
    return module.region


def counts(kernel):
    region = sequenced(kernel)
    return len(region.find(seq.DispatchNest)), len(region.find(seq.AllocHeap))


def norm(x):
    return np.sqrt((x * x).sum(-1))


def with_statistics(x):
    mean = x.mean(-1, keepdims=True)
    scale = kk.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return (x - mean) * scale, mean, scale


def balance(x, rounds):
    for _ in [None] * rounds:  # A list is unrolled, however long.
        x = x / x.sum(0)
        x = x / x.sum(1, keepdims=True)
    return x


@pytest.mark.parametrize(
    "kernel",
    [rows.softmax, rows.logsumexp, rows.layer_norm, rows.rms_norm, reductions.sum,
     reductions.column_sum, reductions.argmax, elementwise.bias_gelu, elementwise.black_scholes],
)  # fmt: skip
def test_a_shipped_kernel_is_one_dispatch_with_no_temporary(kernel):
    assert counts(kernel) == (1, 0)


@pytest.mark.parametrize(
    ("signature", "function"),
    [
        ("f32[m, n]", lambda x: np.exp(x) / np.exp(x).sum(0)),
        ("f32[...]", lambda x: (x - x.mean()) / x.std()),
        ("f32[k, m, n]", lambda x: x - x.mean((0, 2), keepdims=True)),
        ("f32[..., n], f32[..., n]", lambda x, y: (x * y).sum(-1) / norm(x) / norm(y)),
        ("f32[..., n]", with_statistics),
        ("f32[n], f32[n]", lambda x, y: (x + y, x - y)),
        ("f32[n]", lambda x: tuple(x + k for k in range(20))),
        ("f32[n], f32", lambda x, a: (x * a, x * sum(a * k + 0.5 for k in range(2, 9)))),
        ("f32[m, n]", lambda x: (x.min(1), x.max(1), x * 2)),
        ("f32[n, n]", lambda x: x.T + x),
        ("f32[m, n]", lambda x: x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] + x[:-2, 1:-1]),
        ("f32[m, 3], f32[n, 3]", lambda a, b: ((a[:, None] - b) ** 2).sum(-1)),
    ],
)
def test_these_are_one_dispatch_too(signature, function):
    assert counts(kk.kernel(signature)(function)) == (1, 0)


def test_reductions_over_different_axes_take_at_most_two_dispatches_and_one_temporary():
    kernel = kk.kernel("f32[m, n]")(lambda x: x - x.mean(0) - x.mean(1, keepdims=True))
    dispatches, temporaries = counts(kernel)
    assert 1 <= dispatches <= 2 and temporaries <= 1


def test_a_reduction_that_comes_last_moves_up_to_share_a_costly_value():
    def with_grand_total(x):
        costly = np.exp(x)
        return (costly * x).sum(1).max(), np.stack([costly.sum(1), costly.max(1)], 1)

    region = sequenced(kk.kernel("f32[m, n]")(with_grand_total))
    assert len(region.find(seq.DispatchNest)) == 2
    assert [len(op.result.shaped.shape) for op in region.find(seq.AllocHeap)] == [1]


def test_rows_of_a_table_are_read_again_rather_than_stored():
    def centred(table, picks):
        rows = table[picks] * 2
        return (rows - rows.mean(1, keepdims=True)).sum(0), rows[:, ::2].max(1)

    region = sequenced(kk.kernel("f32[t, c], i64[n]")(centred))
    shapes = [without_units(op.result.shaped.shape) for op in region.find(seq.AllocHeap)]
    assert max(map(len, shapes)) == 1


def test_a_costly_value_is_stored_rather_than_computed_for_every_row():
    assert counts(kk.kernel("f32[m, n], f32[n]")(lambda x, w: x * np.exp(w))) == (2, 1)
    assert counts(kk.kernel("f32[m, n], f32[n]")(lambda x, w: x * (w + 1))) == (1, 0)


def test_a_reduction_is_not_repeated_for_each_copy_of_a_broadcast():
    assert counts(kk.kernel("f32[..., n], f32[...]")(lambda x, y: x.sum(-1) + y)) == (2, 1)


def test_a_long_chain_takes_linear_work_and_no_more_buffers_than_a_short_one():
    short, long = (kk.kernel("f32[m, n]")(lambda x, n=n: balance(x, n)) for n in (5, 25))
    assert counts(long)[0] <= 50
    assert counts(long)[1] == counts(short)[1]
    assert len(list(sequenced(long).walk())) < 6 * len(list(sequenced(short).walk()))


@pytest.mark.parametrize(
    ("signature", "function"),
    [
        ("f32[n, 6, 6, 9]", lambda x: x.sum(-1).sum(-1).sum(-1)),
        ("f32[8, 8]", lambda x: balance(x, 6)),
    ],
)
def test_short_reductions_within_each_other_do_not_multiply_the_reads(signature, function):
    region = sequenced(kk.kernel(signature)(function), unrolled=True)
    assert max(op.read_count for op in region.find(seq.DispatchNest)) <= MAX_READS


def test_the_terms_of_a_short_product_are_not_stored():
    def classify(x, w):
        scores = np.exp(np.tanh(x) @ w)
        return scores / scores.sum(-1, keepdims=True)

    region = sequenced(kk.kernel("f32[n, 8], f32[8, 2]")(classify), unrolled=True)
    assert not region.find(seq.AllocHeap)


def test_nested_sums_of_one_repeated_number_take_little_code():
    def nested(number):
        table = kk.full((6,) * 5, number)
        for _ in range(5):
            table = np.sin(table).sum(-1)
        return table

    assert len(list(sequenced(kk.kernel("f32")(nested), unrolled=True).walk())) < 1000


def test_softmax_computes_each_exponential_once():
    (dispatch,) = sequenced(rows.softmax).find(seq.DispatchNest)
    plan = SweepPlan.for_rows(dispatch, cache=True)
    steps = [op.name for sweep in plan.sweeps for op in sweep.steps]
    assert steps.count("math.exp") == 1
    assert len(steps) == len(set(steps)) and len(plan.sweeps) <= 3
