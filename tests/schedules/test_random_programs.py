"""Random programs against NumPy. KERNELKILN_TEST_SEEDS=100:400 runs others, on every machine."""

import os
import warnings
from functools import cache

import numpy as np
import pytest

import random_programs
import support
from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.trace import trace
from kernelkiln.interpreter import interpret
from kernelkiln.ir.core import Region, building

CHOSEN = os.environ.get("KERNELKILN_TEST_SEEDS")
SEEDS = range(*map(int, (CHOSEN or "0:60").split(":")))
CALLS, PROGRAMS_IN_A_LIBRARY = 25, 60
PROGRAMS = {seed: random_programs.program(seed) for seed in SEEDS}
# The vendors share all their schedules, so the short form gives each of them half the programs.
RUNS = dict.fromkeys(support.LEVELS, SEEDS) | {
    vendor: SEEDS if CHOSEN else SEEDS[half::2] for half, vendor in enumerate(support.GPUS)
}


@cache
def library(machine, seeds, folder):
    spec = folder / f"random_{seeds[0]}.py"
    spec.write_text(random_programs.spec_text(PROGRAMS[seed] for seed in seeds))
    if CHOSEN or machine not in support.GPUS:
        return support.library_on(machine, spec)
    target = {"cuda": "sm_90", "hip": "gfx942"}[machine]
    return support.load_on(machine, support.build(spec, (target,), under=support.BUILDS / target))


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


@pytest.mark.parametrize(("machine", "seed"), [(m, seed) for m in RUNS for seed in RUNS[m]])
def test_a_random_program_matches_numpy(machine, seed, tmp_path_factory):
    program, seeds = PROGRAMS[seed], RUNS[machine]
    first = seeds.index(seed) // PROGRAMS_IN_A_LIBRARY * PROGRAMS_IN_A_LIBRARY
    together = seeds[first : first + PROGRAMS_IN_A_LIBRARY]
    lib = library(machine, together, tmp_path_factory.getbasetemp())
    # That option has a GPU launched once for each line, which is slow under the simulator.
    launches_by_line = "max_supported_rank=1" in program.source and machine in support.GPUS
    compare(seed, getattr(lib, program.name), most_elements=600 if launches_by_line else 200_000)


@pytest.mark.parametrize("seed", PROGRAMS)
def test_the_interpreter_matches_numpy_too(seed):
    with building(Region()):
        function = trace(next(variants_of("f", reference(PROGRAMS[seed]))))
    compare(
        seed,
        lambda *arguments: interpret(function, arguments),
        most_elements=max(30, 4 * PROGRAMS[seed].largest(1, 1, 1, 1)),
    )
