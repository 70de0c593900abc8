"""Combiners that do not commute, and arithmetic on extents that wraps, compared with JAX."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import support
from kernelkiln.frontend.stablehlo.ops import reductions
from stablehlo_support import kernels_on

CPU = support.LEVELS[-1]


def first_nonzero(a, b):
    return lax.select(a != 0, a, b)


def compose_lines(f, g):
    return f[0] * g[0], f[1] * g[0] + g[1]


def last_nonzero_and_place(a, b):
    return lax.select(b[0] != 0, b[0], a[0]), lax.select(b[0] != 0, b[1], a[1])


def from_the_end(x):
    head = lax.slice_in_dim(x, 0, 3, axis=1)
    return lax.reduce_window(head, 0, first_nonzero, (1, 3), (1, 1), [(0, 0), (0, 2)])


def large(x):
    return jnp.int32(x.shape[1]) * 1_000_000_007


def pool_gradient(x):
    def pooled(values):
        return lax.reduce_window(values, -jnp.inf, lax.max, (3, 4), (1, 2), [(1, 1), (2, 1)]).sum()

    return jax.grad(pooled)(jnp.where(x > 60, jnp.nan, x))


CASES = {
    "rows": lambda x: lax.reduce(x, 0, first_nonzero, (1,)),
    "columns": lambda x: lax.reduce(x, 0, first_nonzero, (0,)),
    "whole": lambda x: lax.reduce(x, 0, first_nonzero, (0, 1)),
    "no_elements": lambda x: lax.reduce(x[:0], 0, first_nonzero, (0,)),
    "lines": lambda x: lax.reduce((x | 1, x), (1, 0), compose_lines, (1,)),
    "places": lambda x: lax.reduce(
        (x, lax.broadcasted_iota("int32", x.shape, 1)), (0, 0), last_nonzero_and_place, (1,)
    ),
    "windows": lambda x: lax.reduce_window(x, 0, first_nonzero, (3, 4), (1, 1), "SAME"),
    "from_the_end": from_the_end,
    "pool_gradient_with_nans": pool_gradient,
    "padding": lambda x: lax.reduce_window(x, 5, lax.add, (2, 3), (1, 1), [(1, 0), (2, 2)]),
    "wrapped": lambda x: (large(x) // 7, large(x) % 1000, large(x) < 0, abs(large(x))),
    "wrapped_index": lambda x: lax.dynamic_slice_in_dim(x, large(x) % 3, 1, 1),
    "wrapped_start": lambda x: lax.dynamic_slice_in_dim(x, large(x), 1, 1),
}
OTHERS = {
    "halved": lambda x: jnp.arange(x.shape[1] * 2**20 // (x.shape[0] * 2**20 + 1)),
    "length": lambda x: x.sum() / x.shape[1],
    "total": lambda x: x[0, 0],
}


@cache
def exported(function):
    shape = jax.ShapeDtypeStruct(export.symbolic_shape("b, n", constraints=["n >= 3"]), "int32")
    return export.export(jax.jit(function, keep_unused=True))(shape)


@cache
def kernels(machine):
    texts = {name: exported(f).mlir_module() for name, f in (CASES | OTHERS).items()}
    return kernels_on(machine, "order_and_overflow", texts)


def argument(shape):
    rng = np.random.default_rng(0)
    return rng.integers(1, 99, shape, np.int32) * (rng.random(shape) < 0.3)


@cache
def expected(name, shape):
    return jax.tree.leaves(exported(CASES[name]).call(argument(shape)))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("machine", [CPU, "cuda"])
def test_the_result_is_that_of_jax(machine, name):
    for shape in [(3, 7), (23, 30)]:
        results = jax.tree.leaves(kernels(machine)[name](argument(shape)))
        for actual, wanted in zip(results, expected(name, shape), strict=True):
            support.assert_same(actual, wanted)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.argmax(1), x.astype("float32").argmin(0)),
        lambda x: lax.reduce(x, 0, lambda a, b: a + b + a * b, (1,)),
    ],
)
def test_a_combiner_that_allows_any_order_needs_no_scan(function, monkeypatch):
    monkeypatch.delattr(reductions.Folder, "_reduce_in_order")
    texts = {"unordered": exported(function).mlir_module()}
    kernels_on("interpreter", "order_and_overflow", texts)["unordered"](argument((3, 7)))


def test_a_shape_whose_arithmetic_overflows_refuses_the_call():
    support.assert_same(kernels(CPU)["halved"](argument((2, 9))), np.arange(4, dtype=np.int32))
    with pytest.raises(ValueError, match="arithmetic on its extents overflows"):
        kernels(CPU)["halved"](argument((2, 5000)))


def test_an_extent_beyond_i32_is_a_shape_but_no_number():
    long = np.broadcast_to(np.int32(1), (1, 2**31))
    with pytest.raises(ValueError, match="does not fit an i32"):
        kernels(CPU)["length"](long)
    assert kernels(CPU)["total"](long) == 1
