"""Functions that JAX exports, with static and with symbolic shapes, compared with JAX itself."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import support
from stablehlo_support import kernels_on


def pool(x, window, strides, padding, **dilations):
    return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, padding, **dilations)


def convolve(x, y, **settings):
    image, kernel = jnp.stack([x, y, x * y, x - y], 1), jnp.arange(24.0).reshape(4, -1, 3) - 9
    kernel = kernel if "feature_group_count" in settings else jnp.tile(kernel, (1, 2, 1))
    image = jnp.concatenate([image, -image]) if "batch_group_count" in settings else image
    return lax.conv_general_dilated(image, kernel, (2,), [(2, 3)], **settings)


def halve_until_small(x, y, i):
    return lax.while_loop(
        lambda s: jnp.abs(s[0]).max() > 0.1, lambda s: (s[0] / 2, s[1] + 1), (x, 0)
    )


def attention(x, y, i):
    return jax.nn.softmax(x @ y.T / jnp.sqrt(x.shape[1])) @ y


def same_padding(x, y, i):
    convolved = lax.conv(x[:, None], y[:1, None, :3], (2,), "SAME")
    return lax.reduce_window(convolved, 0.0, lax.add, (1, 1, 3), (1, 1, 2), "SAME")


def nothing(x, y, i):
    return x[:, :0] @ y[:, :0].T, jnp.sort(x[:0], 0), x.at[i[:0]].add(1), lax.top_k(x, 0)


# Each takes two f32[b, n] and an i32[3] of indices, some of them out of range.
CASES = {
    "attention": attention,
    "mean": lambda x, y, i: (x + y).mean(1),
    "argmax": lambda x, y, i: (jnp.argmax(x.round(), 1), jnp.argmin(jnp.log(x), 1)),
    "custom_reduce": lambda x, y, i: lax.reduce(x, 0.0, lambda a, b: a + b + a * b, (1,)),
    "cumulative": lambda x, y, i: (jnp.cumsum(x, 1), lax.cummax(y, 0, reverse=True)),
    "pool": lambda x, y, i: pool(x, (2, 3), (1, 2), [(1, 0), (1, 1)]),
    "wide_pool": lambda x, y, i: pool(x, (3, 4), (1, 1), [(1, 1), (3, 3)], window_dilation=(1, 2)),
    "pool_gradient": lambda x, y, i: jax.grad(
        lambda v: (pool(v, (2, 3), (1, 2), [(1, 0), (1, 1)]) ** 2).sum()
    )(x.round()),
    "convolution": lambda x, y, i: convolve(x, y, lhs_dilation=(2,), rhs_dilation=(2,)),
    "feature_groups": lambda x, y, i: convolve(x, y, feature_group_count=2),
    "batch_groups": lambda x, y, i: convolve(x, y, batch_group_count=2),
    "same_padding": same_padding,
    "einsum": lambda x, y, i: (jnp.einsum("bi,bj->bij", x, y), jnp.einsum("bi,bi", x, y)),
    "slices": lambda x, y, i: (x[:, 1:] - y[:, :-1], x[::-1, ::2], x[-1]),
    "reshape": lambda x, y, i: (x.T.reshape(-1), jnp.tile(y, (1, 2)).reshape(2, -1)),
    "pad": lambda x, y, i: lax.pad(x, 7.0, [(x.shape[0], 0, x.shape[1]), (-1, 2, 1)]),
    "concatenate": lambda x, y, i: jnp.concatenate([x, y, x[:1]]) + 1,
    "roll": lambda x, y, i: (jnp.roll(x, 1, 1), jnp.roll(y, i[0], 1)),
    "triangle": lambda x, y, i: jnp.tril(x) + jnp.eye(*x.shape),
    "gather": lambda x, y, i: (x[i], y.at[:, i].get(mode="fill", fill_value=5)),
    "take_along": lambda x, y, i: jnp.take_along_axis(x, jnp.argsort(y, 1), 1),
    "scatter": lambda x, y, i: (x.at[i].add(y[0]), x.at[:, 1].set(y[:, 0])),
    "batched_scatter": lambda x, y, i: jax.vmap(lambda row, at: row.at[at].mul(3))(
        x, jnp.argmax(y, 1)
    ),
    "dynamic_slices": lambda x, y, i: lax.dynamic_update_slice(
        x, lax.dynamic_slice(y, (i[1], 0), (1, y.shape[1])), (i[0], 0)
    ),
    "sort": lambda x, y, i: lax.sort((x.round(), y), 1, num_keys=1),
    "top_k": lambda x, y, i: (*lax.top_k(x.round(), 2), *lax.top_k(y, y.shape[1] - 1)),
    "approximate_top_k": lambda x, y, i: lax.approx_min_k(y, x.shape[1] - 1),
    "nothing": nothing,
    "complex": lambda x, y, i: lax.complex(x, y).at[i].mul(2j).max(1),
    "halves": lambda x, y, i: jnp.argmax(x.astype("bfloat16") * y.astype("bfloat16"), 0),
    "random": lambda x, y, i: jax.random.uniform(jax.random.key(i[0]), x.shape),
    "switch": lambda x, y, i: lax.switch(i[0], [lambda: x, lambda: x * y, lambda: -y]),
    "halve_until_small": halve_until_small,
    "scan": lambda x, y, i: lax.scan(lambda c, row: (c / 2 + row, c), y[0], x),
    "special": lambda x, y, i: (lax.erf(x), jnp.arctan(y), jax.nn.gelu(x), lax.bessel_i1e(9 * y)),
    "bits": lambda x, y, i: (
        lax.bitcast_convert_type(x, jnp.uint8),
        lax.bitcast_convert_type(jnp.stack([i, -i], 1).astype(jnp.int16), jnp.int32),
        lax.reduce_precision(x * 1e5, 5, 3),
        lax.clz(i),
        lax.mulhi(i << 25, -i << 24),
    ),
}
STATIC, SYMBOLIC = "4, 6", "b, 2*n"
CPU = support.LEVELS[-1]
# To keep the build short, the simulated GPU shares the cases with the interpreter.
SHARES = {CPU: list(CASES), "cuda": list(CASES)[::2], "interpreter": list(CASES)[1::2]}


def arguments(shape):
    x, y = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    return x, y, np.array([1, 40, -2], np.int32)


def exported(function, dimensions):
    shape = export.symbolic_shape(dimensions, constraints=["n >= 3"] if "n" in dimensions else [])
    floats, indices = jax.ShapeDtypeStruct(shape, "float32"), jax.ShapeDtypeStruct((3,), "int32")
    return export.export(jax.jit(function, keep_unused=True))(floats, floats, indices).mlir_module()


@cache
def expected(name, shape):
    quickly = {"xla_backend_optimization_level": 0}
    return jax.tree.leaves(jax.jit(CASES[name], compiler_options=quickly)(*arguments(shape)))


def assert_like_jax(results, name, shape):
    for actual, wanted in zip(jax.tree.leaves(results), expected(name, shape), strict=True):
        np.testing.assert_allclose(actual, np.asarray(wanted), 1e-5, 1e-5, strict=True)


def form(name, machine):
    """Each case has symbolic shapes on the CPU and static ones elsewhere, or the reverse."""
    return SYMBOLIC if (list(CASES).index(name) % 3 > 0) == (machine == CPU) else STATIC


@cache
def kernels(machine):
    texts = {f"{name}_case": exported(CASES[name], form(name, machine)) for name in SHARES[machine]}
    return kernels_on(machine, "from_jax", texts)


def kernel(name, machine):
    return kernels(machine)[f"{name}_case"]


@pytest.mark.parametrize(("machine", "name"), [(m, name) for m in SHARES for name in SHARES[m]])
def test_the_exported_function_computes_what_jax_does(machine, name):
    is_any_shape = form(name, machine) == SYMBOLIC and machine != "interpreter"
    for shape in [(4, 6), (19, 38)] if is_any_shape else [(4, 6)]:
        assert_like_jax(kernel(name, machine)(*arguments(shape)), name, shape)


@cache
def for_any_shape(name):
    return kernels_on("interpreter", "from_jax", {name: exported(CASES[name], "b, n")})[name]


@pytest.mark.parametrize("shape", [(1, 3), (2, 4), (3, 5), (5, 10)])
@pytest.mark.parametrize("name", ["same_padding", "slices"])
def test_extents_round_as_in_jax(name, shape):
    assert_like_jax(for_any_shape(name)(*arguments(shape)), name, shape)


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        ((2, 6), (3, 6), "inconsistency between dimension size"),
        ((2, 7), (2, 7), "Division had remainder"),
        ((0, 6), (0, 6), "Expected value >= 1 for dimension variable 'b'"),
        ((2, 4), (2, 4), "n >= 3"),
    ],
)
@pytest.mark.parametrize(("name", "machine"), [("mean", CPU), ("attention", "cuda")])
def test_shape_assertions_refuse_the_call(name, machine, first, second, complaint):
    with pytest.raises(ValueError, match=complaint):
        kernel(name, machine)(arguments(first)[0], *arguments(second)[1:])
