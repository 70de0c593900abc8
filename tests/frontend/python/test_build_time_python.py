"""A spec's own Python runs once. It then sees what it would in NumPy, or is refused."""

import argparse
import contextlib
import copy
import datetime
import functools
import itertools
import logging
import numbers
import os
import random
import runpy
import time
import uuid
import warnings
from collections.abc import Iterable
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from support import assert_same, f32, interpreted, refusal

X = f32(1, -2, 3, 4)
GENERATOR, OLD_STYLE, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
COUNTER, SETTINGS, TABLES, STEPS = itertools.count(), SimpleNamespace(calls=0), {}, np.zeros(1)
OPTIONS = argparse.Namespace(step=0)
now = time.time


def counted():
    SETTINGS.calls += 1
    return SETTINGS.calls > 100


def stepped():
    STEPS[0] += 1
    return 0


@pytest.mark.parametrize(
    ("cause", "value"),
    [
        ("`np.random`", lambda: np.random.rand(4)),
        ("`np.random`", lambda: scipy.stats.norm.rvs(size=4)),
        ("`random`", lambda: random.random() < 2),
        ("`GENERATOR`", lambda: GENERATOR.random(4)),
        ("`OLD_STYLE`", lambda: OLD_STYLE.rand()),
        ("`PYTHONS`", lambda: PYTHONS.gauss()),
        ("`COUNTER`", lambda: next(COUNTER)),
        ("`SETTINGS`", counted),
        ("`STEPS`", stepped),
        ("random number", lambda: np.random.default_rng().random()),
        ("random number", lambda: random.Random().random()),
        ("random number", lambda: os.urandom(1)[0]),
        ("random number", lambda: uuid.uuid4().int % 2),
        ("`OPTIONS`", lambda: setattr(OPTIONS, "step", OPTIONS.step + 1) or 0),
        ("clock", lambda: now()),
        ("clock", lambda: time.perf_counter_ns() > 0),
        ("clock", lambda: datetime.date.today().year),
        ("clock", lambda: datetime.datetime.now().hour),
    ],
)
def test_what_differs_from_call_to_call_is_refused(cause, value):
    assert cause in refusal("f32[4]", lambda x: x + value()).message
    in_a_loop = refusal("f64[4]", lambda x: kk.fori_loop(0, 2, lambda i, s: s + value(), x))
    assert cause in in_a_loop.message


def test_a_generator_that_a_package_hides_is_found_by_tracing_again():
    hidden = scipy.stats.qmc.LatinHypercube(4, rng=0)
    assert "when it runs again" in refusal("f32[4]", lambda x: x + hidden.random()).message


def reseeded():
    np.random.seed(1)
    return np.random.rand(4)


@functools.cache
def cached():
    return np.arange(4)


def logged():
    logging.getLogger(__name__).warning("tracing")
    return 1


@pytest.mark.parametrize(
    "value",
    [
        lambda: np.random.default_rng(1).random(4),
        lambda: random.Random(1).random(),
        lambda: np.random.RandomState(1).rand(4),
        lambda: copy.deepcopy(np.random.Generator(np.random.Philox(key=1))).random(4),
        lambda: scipy.stats.norm.rvs(size=4, random_state=1),
        reseeded,
        cached,
        logged,
        lambda: TABLES.setdefault("ramp", np.arange(4)),
    ],
)
def test_what_is_the_same_at_every_call_is_a_constant(value):
    assert_same(interpreted("f32[4]", lambda x: x + value(), X)[0], X + value())


def halving(x):
    weight = 1.0

    def body(i, s):
        nonlocal weight
        weight *= 0.5
        return s + weight * x

    return kk.fori_loop(0, 5, body, x)


def counting_branches(x):
    taken = []
    return kk.cond(x.any(), lambda: taken.append(1) or x, lambda: x) * len(taken)


def noise_in_a_loop(x):
    rng = np.random.default_rng(0)
    return kk.fori_loop(0, 5, lambda i, s: s + rng.random(4, np.float32), x)


def schedule_in_a_condition(x):
    limits = (2.0**-k for k in range(99))
    return kk.while_loop(lambda s: s.max() > next(limits), lambda s: s / 4, x)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (halving, "weight"),
        (counting_branches, "taken"),
        (noise_in_a_loop, "rng"),
        (schedule_in_a_condition, "limits"),
    ],
)
def test_a_branch_or_a_loop_cannot_change_pythons_state(function, name):
    assert f"a branch or a loop changes `{name}`" in refusal("f32[4]", function).message


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: [1.0, 2.0][: x.argmax()],
        lambda x: sorted([x.max(), x.min()]),
        lambda x: {0.5: 2.0}[x.max()],
        lambda x: x.tobytes(),
        lambda x: np.array2string(x),
        lambda x: np.sort(x, -1, None, None),
        lambda x: float(x.max()).hex(),
    ],
)
def test_a_refusal_counts_even_if_the_spec_catches_it(attempt):
    def function(x):
        with contextlib.suppress(BaseException):
            return x / attempt(x)
        return x

    assert refusal("f32[n]", function).location.line == attempt.__code__.co_firstlineno


@functools.singledispatch
def dispatched(value):
    return 0


dispatched.register(np.ndarray, lambda value: 1)
dispatched.register(int, lambda value: 2)


def questions(value):
    classes = np.ndarray, np.generic, np.floating, int, float, bool, tuple, numbers.Real, Iterable
    names = "shape", "dtype", "__len__", "value", "unit", "__array_interface__"
    return [
        *(isinstance(value, own) for own in classes),
        *(type(value) is own for own in classes),
        *(hasattr(value, name) for name in names),
        getattr(value, "ndim", 7),
        np.isscalar(value),
        dispatched(value),
        isinstance(type(value), type),
    ]


def test_a_traced_value_says_that_it_is_what_numpy_would_have():
    def function(x, a, z):
        n = x.shape[0]
        values = (
            x,
            a,
            z,
            x[0],
            x[0, ...],
            x.sum(),
            z + 1,
            np.where(a, z, z),
            n,
            n / 2,
            n > 1,
            x.shape,
        )
        return np.array([questions(value) for value in values])

    arguments = X, np.float32(2), np.array(1.0)
    assert_same(interpreted("f32[n], f32, f64[]", function, *arguments)[0], function(*arguments))
    assert not {"type", "isinstance", "hasattr", "getattr"} & globals().keys()


def test_a_loop_may_be_the_first_to_ask_what_a_value_is():
    def body(i, s):
        return s + s.dtype.type(isinstance(i, int))

    assert_same(interpreted("f32[n]", lambda x: kk.fori_loop(0, 3, body, x), X)[0], X + 3)


def test_a_loop_may_be_the_first_to_use_np_random(tmp_path):
    body = "lambda i, s: s + np.random.default_rng(0).random(4)"
    (tmp_path / "spec.py").write_text(
        "import numpy as np, kernelkiln as kk\n"
        f'f = kk.kernel("f64[4]", jit=True)(lambda x: kk.fori_loop(0, 2, {body}, x))\n'
    )
    done = support.kernelkiln("build", tmp_path / "spec.py", "-o", tmp_path)
    assert done.returncode == 0, done.stderr


def test_an_unseeded_generator_of_the_old_kind_is_refused():
    assert "runs again" in refusal("f32[4]", lambda x: x + np.random.RandomState().rand(4)).message


def warnings_as_errors():
    return warnings.catch_warnings(action="error")


@pytest.mark.parametrize("strictly", [lambda: np.errstate(divide="raise"), warnings_as_errors])
def test_floats_cannot_be_asked_to_raise(strictly):
    def function(x):
        with strictly():
            return np.log(x)

    assert "cannot raise an error" in refusal("f32[n]", function).message


def test_the_error_state_of_one_spec_does_not_reach_the_next(tmp_path):
    text = 'import numpy as np, kernelkiln as kk\nf = kk.kernel("f32[n]")(lambda x: np.log(x))\n'
    (tmp_path / "strict.py").write_text(text + 'np.seterr(all="raise")')
    (tmp_path / "plain.py").write_text(text)
    with pytest.raises(kk.CompileError, match="cannot raise an error"):
        read_library("demo", [tmp_path / "strict.py"], ["cpu"], {})
    assert read_library("demo", [tmp_path / "plain.py"], ["cpu"], {}).units


def test_postponed_annotations_stay_postponed_in_a_rewritten_function(tmp_path):
    (spec := tmp_path / "postponed.py").write_text(
        "from __future__ import annotations\n"
        "def f(x):\n    def twice(y: Undefined): return y * 2\n    return twice(x)\n"
    )
    assert interpreted("f64", runpy.run_path(spec)["f"], np.float64(2)) == [4]
