"""Functions that JAX exports, with static and with symbolic shapes, compared with JAX itself."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import support
from kernelkiln.build.files import replace_all
from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.spec_file import open_spec
from kernelkiln.frontend.trace import trace
from kernelkiln.interpreter import interpret
from kernelkiln.ir.core import Region, building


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
    "einsum": lambda x, y, i: (jnp.einsum("bi,bj->bij", x, y), jnp.einsum("bi,bi", x, y)),
    "slices": lambda x, y, i: (x[:, 1:] - y[:, :-1], x[::-1, ::2], x[-1]),
    "reshape": lambda x, y, i: (x.T.reshape(-1), jnp.tile(y, (1, 2)).reshape(2, -1)),
    "pad": lambda x, y, i: lax.pad(x, 7.0, [(x.shape[0], 0, 0), (-1, 2, 1)]),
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
    "switch": lambda x, y, i: lax.switch(i[0], [lambda: x, lambda: x * y, lambda: -y]),
    "halve_until_small": halve_until_small,
    "scan": lambda x, y, i: lax.scan(lambda c, row: (c / 2 + row, c), y[0], x),
    "special": lambda x, y, i: (lax.erf(x), jnp.arctan(y), jax.nn.gelu(x), lax.bessel_i1e(9 * y)),
    "bits": lambda x, y, i: (
        lax.bitcast_convert_type(x, jnp.uint8),
        lax.bitcast_convert_type(jnp.stack([i, -i], 1).astype(jnp.int16), jnp.int32),
        lax.reduce_precision(x * 1e5, 5, 3),
        lax.clz(i),
    ),
}
COMPILED = ["attention", "pool_gradient", "scan", "halve_until_small"]


def arguments(shape):
    x, y = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    return x, y, np.array([1, 40, -2], np.int32)


def exported(function, dimensions):
    shape = export.symbolic_shape(dimensions, constraints=["n >= 3"] if "n" in dimensions else [])
    floats, indices = jax.ShapeDtypeStruct(shape, "float32"), jax.ShapeDtypeStruct((3,), "int32")
    return export.export(jax.jit(function, keep_unused=True))(floats, floats, indices).mlir_module()


@cache
def expected(name, shape):
    return jax.tree.leaves(jax.jit(CASES[name])(*arguments(shape)))


def assert_like_jax(results, names, shape):
    answers = [answer for name in names for answer in expected(name, shape)]
    for actual, wanted in zip(results, answers, strict=True):
        np.testing.assert_allclose(actual, np.asarray(wanted), 1e-5, 1e-5, strict=True)


@pytest.fixture(scope="module")
def kernel(machine):
    """The compiled cases share one function, since each library takes seconds to link."""
    text = exported(lambda *given: [CASES[name](*given) for name in COMPILED], "b, 2*n")
    path = support.BUILDS / "from_jax.mlir"
    replace_all({path: text.encode()})
    return support.library_on(machine, path).from_jax


@pytest.mark.parametrize(
    ("name", "dimensions"),
    [(name, dimensions) for name in CASES for dimensions in ("4, 6", "b, n")]
    + [(name, "b, 2*n") for name in ("pool", "reshape", "slices")],
)
def test_the_imported_function_means_what_jax_means(name, dimensions, tmp_path):
    (tmp_path / "f.mlir").write_text(exported(CASES[name], dimensions))
    with open_spec(tmp_path / "f.mlir") as kernels, building(Region()):
        function = trace(next(variants_of("f", kernels["f"])))
    assert_like_jax(interpret(function, arguments((4, 6))), [name], (4, 6))


@pytest.mark.parametrize("shape", [(4, 6), (19, 38)])
def test_one_library_serves_every_shape(kernel, shape):
    assert_like_jax(kernel(*arguments(shape)), COMPILED, shape)


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        ((2, 6), (3, 6), "inconsistency between dimension size"),
        ((2, 7), (2, 7), "Division had remainder"),
        ((0, 6), (0, 6), "Expected value >= 1 for dimension variable 'b'"),
        ((2, 4), (2, 4), "n >= 3"),
    ],
)
def test_shape_assertions_refuse_the_call(kernel, first, second, complaint):
    with pytest.raises(ValueError, match=complaint):
        kernel(arguments(first)[0], *arguments(second)[1:])
