"""Random fused programs against NumPy. KERNELKILN_TEST_SEEDS=100:400 runs other programs."""

import os
import warnings

import numpy as np
import pytest

import random_programs
import support
from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.trace import trace
from kernelkiln.interpreter import interpret
from kernelkiln.ir.core import Region, building

FIRST, END = map(int, os.environ.get("KERNELKILN_TEST_SEEDS", "0:60").split(":"))
PROGRAMS = {seed: random_programs.program(seed) for seed in range(FIRST, END)}
CALLS = 25


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "random_spec.py"
    path.write_text(random_programs.spec_text(PROGRAMS.values()))
    return path


@pytest.fixture(scope="module")
def lib(spec, machine):
    return support.library_on(machine, spec)


def reference(program):
    scope = {}
    exec(random_programs.spec_text([program]), scope)
    return scope[program.name]


def compare(seed, built, most_elements):
    program, rng = PROGRAMS[seed], np.random.default_rng(seed)
    print(program.source)
    in_numpy = reference(program)
    for _ in range(CALLS):
        arguments = random_programs.arguments(program, rng, most_elements)
        print([(argument.shape, argument.strides) for argument in arguments])
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = in_numpy(*arguments)
        except ValueError:  # The extreme of nothing.
            with pytest.raises(ValueError, match="at least one element"):
                built(*arguments)
            continue
        for actual, wanted, slack in zip(built(*arguments), expected, program.slacks, strict=True):
            if slack:
                # NumPy adds up an outer axis one element after another, so its own error grows.
                longest = max(argument.size for argument in arguments)
                tolerance = slack * np.finfo(np.float32).eps * (2 + longest / 100)
                np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, strict=True)
            else:
                support.assert_same(actual, wanted)


@pytest.mark.parametrize("seed", PROGRAMS)
def test_a_random_program_matches_numpy(lib, seed):
    program = PROGRAMS[seed]
    # That option has a GPU launched once for each line, and the simulator takes minutes over that.
    launches_by_line = "max_supported_rank=1" in program.source
    compare(seed, getattr(lib, program.name), most_elements=600 if launches_by_line else 200_000)


@pytest.mark.parametrize("seed", PROGRAMS)
def test_the_interpreter_matches_numpy_too(seed):
    with building(Region()):
        function = trace(next(variants_of("f", reference(PROGRAMS[seed]))))
    compare(seed, lambda *arguments: interpret(function, arguments), most_elements=30)
