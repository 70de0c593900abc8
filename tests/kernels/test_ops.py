"""The op library. KERNELKILN_TEST_EVERY_VARIANT=1 compiles and checks all its deferred variants."""

import importlib
import json
import os
import shutil
from functools import cache

import numpy as np
import pytest

import kernelkiln as kk
import ops_reference
import support
from kernelkiln.build.library import read_library
from kernelkiln.loader.native import dtype_of
from support import assert_same, f32

SPECS = support.ROOT / "kernels/ops"
BUILT = support.ROOT / "generated/ops"
inf, nan = np.inf, np.nan

NAMES = """
    abs acos acosh angle asin asinh atan atanh ceil complex_abs conj cos cosh digamma erf erfc exp
    expm1 floor imag invert is_finite is_inf is_nan lgamma log log1p logical_not neg real reciprocal
    rint round rsqrt sigmoid sign sin sinh sqrt square tan tanh add atan2 bitwise_and bitwise_or
    bitwise_xor complex div div_no_nan truncate_div floor_div floor_mod equal not_equal greater
    greater_equal less less_equal left_shift right_shift logical_and logical_or maximum minimum mul
    mul_no_nan polygamma pow select squared_difference sub xdivy xlog1py xlogy zeta cast ones_like
    zeros_like next_after elu relu relu_grad selu softplus softsign
""".split()  # noqa: SIM905

EVERY_VARIANT = os.getenv("KERNELKILN_TEST_EVERY_VARIANT")
SOME_DEFERRED = {
    "div": "i8", "pow": "i64", "reciprocal": "u16", "right_shift": "i16", "selu": "bf16",
    "xlogy": "f16", "squared_difference": "c64", "sigmoid": "c128", "cast": "c64_u8",
    "complex": "f64",
}  # fmt: skip


@kk.kernel("f32[...], f32[...], f32[...]", max_supported_rank=2)
def multiply_add(x, y, z):
    return x * y + z


@pytest.fixture(scope="module")
def ops(machine):
    return support.load_on(machine, BUILT)


@cache
def read(specs=SPECS):
    return read_library("ops", sorted(specs.glob("*.py")), ["cpu"], {})


@cache
def built_variants():
    kernels = json.loads((BUILT / "manifest.json").read_text())["kernels"]
    return {kernel["name"]: kernel["variants"] for kernel in kernels}


def samples(name, variant):
    return ops_reference.samples(name, [dtype_of(p["type"]) for p in variant["parameters"]])


def check(function, name, variant):
    operands = samples(name, variant)
    actual = function(*operands)
    try:
        assert actual.dtype == dtype_of(variant["results"][0]["type"])
        ops_reference.assert_right(name, operands, actual)
    except AssertionError as fault:
        fault.add_note(f"in {variant['name']}")
        raise


def test_every_op_is_there_with_a_docstring_and_a_variant_built_ahead():
    kernels = read().manifest["kernels"]
    assert sorted(kernel["name"] for kernel in kernels) == sorted(NAMES)
    for kernel in kernels:
        assert kernel["doc"]
        assert not all(variant["deferred"] for variant in kernel["variants"])


@pytest.mark.parametrize("name", NAMES)
def test_each_op_that_is_built_ahead_is_right(ops, name):
    for variant in built_variants()[name]:
        if not variant["deferred"]:
            check(getattr(ops, name), name, variant)


@pytest.mark.parametrize("name", NAMES if EVERY_VARIANT else SOME_DEFERRED)
def test_deferred_variants_are_right(name):
    deferred = [variant for variant in built_variants()[name] if variant["deferred"]]
    if not EVERY_VARIANT:
        deferred = [{v["name"]: v for v in deferred}[f"{name}_{SOME_DEFERRED[name]}"]]
    for variant in deferred:
        check(getattr(kk.load(BUILT), name), name, variant)


def test_every_variant_traces_and_its_spec_is_right_in_numpy_too():
    specs = {}
    for path in SPECS.glob("[a-z]*.py"):
        specs |= vars(importlib.import_module(f"kernels.ops.{path.stem}"))
    for kernel in read().manifest["kernels"]:
        # NumPy's own cast does not saturate.
        for variant in kernel["variants"] if kernel["name"] != "cast" else ():
            check(specs[kernel["name"]], kernel["name"], variant)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("round", [f32(0.5, 1.5, 2.5, -0.5)], f32(0, 2, 2, -0.0)),
        ("floor_div", [f32(1, -7), f32(0.1, 2)], f32(10, -4)),
        ("mul_no_nan", [f32(nan, inf, 0), f32(0, -0.0, inf)], f32(0, 0, nan)),
        ("div_no_nan", [f32(nan, 1, 0), f32(0, -0.0, nan)], f32(0, 0, nan)),
        ("xlogy", [f32(0, -0.0, 1), f32(nan, -1, -1)], f32(0, 0, nan)),
        ("relu", [f32(nan, -1, 2)], f32(nan, 0, 2)),
        ("relu_grad", [f32(5, 5, nan, 5), f32(1, 0, -1, nan)], f32(5, 0, 0, 0)),
        ("sigmoid", [f32(-inf, inf, 0)], f32(0, 1, 0.5)),
        ("softplus", [f32(1e30, -inf)], f32(1e30, 0)),
        ("zeta", [f32(1, 0.5, 2, 2.5), f32(1, 1, -3, -0.5)], f32(inf, nan, inf, nan)),
        ("polygamma", [f32(-1, 0.5), f32(1, 1)], f32(nan, nan)),
        ("cast", [f32(nan, 3e9, -2.9), np.int32(0)], np.array([0, 2**31 - 1, -2], np.int32)),
    ],
)
def test_the_edges_have_tensorflows_meaning(ops, name, operands, expected):
    assert_same(getattr(ops, name)(*operands), expected)


def test_rank_8_broadcasts_rightly_with_a_highest_rank_of_2(lib, ops, rng):
    # No two neighbouring axes can be merged.
    shapes = (2, 1, 3, 1, 2, 1, 3, 1), (3, 1, 2, 1, 3, 1, 19), (2, 3, 1, 1, 2, 3, 1, 1)
    x, y, z = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
    assert_same(lib.multiply_add(x, y, z), x * y + z)
    assert_same(lib.multiply_add(x, y[..., ::-2], z[::-1]), x * y[..., ::-2] + z[::-1])
    assert_same(ops.select(x > 0, y, z), np.where(x > 0, y, z))


def test_changing_one_op_changes_only_its_own_units(tmp_path):
    copy = shutil.copytree(SPECS, tmp_path / "changed_ops")
    spec = copy / "arithmetic.py"
    spec.write_text(spec.read_text().replace("    return x + y\n", "\n\n    return y + x\n"))
    before = {unit.key for unit in read().units}
    changed = [unit.name for unit in read(copy).units if unit.key not in before]
    assert changed == ["add_f32", "add.deferred"]
