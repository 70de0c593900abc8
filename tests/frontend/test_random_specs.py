"""A random spec gives NumPy's answer or a clear error.

`KERNELKILN_RANDOM_SPECS=5000` makes a long run. Its seeds start at `KERNELKILN_FIRST_SEED`.
"""

import os
import re
import warnings
from functools import cache, partial

import numpy as np
import pytest

import support
from kernelkiln.interpreter import interpret
from kernelkiln.ir.extent import FUNCTIONS
from random_specs import RAISED, generate

FIRST = int(os.environ.get("KERNELKILN_FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("KERNELKILN_RANDOM_SPECS", 80)))
BUILT = SEEDS[::10]
spec_of = cache(generate)


def outcome(run, arguments):
    try:
        return run(*arguments)
    except RAISED as fault:
        return fault


def check(spec, run):
    """How many of the calls gave an answer."""
    answers = 0
    for shape in spec.shapes:
        got = outcome(run, spec.arguments(shape))
        with warnings.catch_warnings(action="ignore"):
            wanted = outcome(spec.kernel(), spec.arguments(shape))
        where = f"{shape}\n{spec.source()}"
        if isinstance(got, Exception):
            assert isinstance(wanted, Exception) or is_a_stated_limit(got, shape), (
                f"{got!r} at {where}"
            )
        else:
            assert not isinstance(wanted, Exception), f"NumPy raises {wanted!r} at {where}"
            for name, one, other in zip(spec.results, got, wanted, strict=True):
                assert_alike(one, other, f"{name} at {where}")
            answers += 1
    return answers


def is_a_stated_limit(fault, shape):
    """A Python number does not fit or would be complex; an index or a diagonal reaches into an
    empty axis; or NumPy, which gives an answer, has stretched an extent that is not written as 1.
    """
    if isinstance(fault, IndexError) or "a diagonal of" in str(fault):
        return 0 in shape
    if found := re.search(r"cannot broadcast the shapes .*: ([^?]*) is not ([^?]*)$", str(fault)):
        names = FUNCTIONS | dict(zip("mn", shape, strict=True))
        return 1 in (eval(formula, names) for formula in found.groups())
    return isinstance(fault, OverflowError) or "is complex" in str(fault)


def assert_alike(got, wanted, where):
    wanted = np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(got, wanted, where)
    else:
        noise = 1e-5 * np.max(abs(wanted), initial=1, where=np.isfinite(wanted))
        np.testing.assert_allclose(got, wanted, 1e-5, noise, err_msg=where)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_traced_code_gives_numpys_answer_or_an_error(seed):
    function = spec_of(seed).traced()
    check(spec_of(seed), lambda *arguments: interpret(function, arguments))


@pytest.mark.parametrize("machine", [support.LEVELS[-1], "cuda"])
def test_the_built_code_does_too_and_most_calls_get_an_answer(machine):
    file = support.BUILDS / f"random_specs_{FIRST}.py"
    file.parent.mkdir(parents=True, exist_ok=True)
    sources = [spec_of(seed).source(f"f{seed}") for seed in BUILT]
    file.write_text("import copy\nimport numpy as np\nimport kernelkiln as kk\n" + "".join(sources))
    targets = ("sm_90",) if machine == "cuda" else (machine,)
    lib = support.load_on(machine, support.build(file, targets, under=support.BUILDS / machine))
    answers = sum(check(spec_of(seed), partial(getattr(lib, f"f{seed}"))) for seed in BUILT)
    assert answers > sum(len(spec_of(seed).shapes) for seed in BUILT) / 2
