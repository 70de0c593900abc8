"""`verify`, `bench` and `check --against` on kernels that change arguments, raise or loop."""

import math

import numpy as np
import pytest

import support
from kernelkiln.audit import programs
from kernelkiln.audit.cases import Cases
from kernelkiln.audit.interface import changes
from kernelkiln.build.describe import describe_variant
from kernelkiln.cli import main

SPEC = support.ROOT / "tests/program_kernels.py"


@pytest.fixture(scope="module")
def folder():
    return str(support.build(SPEC, (support.LEVELS[0],)))


def test_right_programs_pass(folder, capsys):
    assert main(["verify", folder, str(SPEC)]) == 0, capsys.readouterr().out


def test_they_are_timed(folder, capsys):
    chosen = ["--only=clear", "--only=table", "--only=positives"]
    assert main(["bench", folder, str(SPEC), *chosen, "--extent=n=8", "--extent=height=7"]) == 0
    assert "height=7" in capsys.readouterr().out


def halve(x, limit):
    for i in range(len(x)):
        if abs(x[i]) > 2.9:
            raise ArithmeticError
        x[i] = math.sin(x[i]) / 2


def outcome(spec, imitation):
    parameters = [
        {"name": "x", "type": "f64", "shape": ["n"], "written": True},
        {"name": "limit", "type": "i64", "shape": None},
    ]
    verifier = programs.ProgramVerifier(spec, imitation, ["x", "limit"], [1], [0], 8, False)
    return verifier.run(Cases(parameters, {}, {}, is_program=True))


def changes_nothing_if_it_raises(x, limit):
    halve(x.copy(), limit)
    halve(x, limit)


def raises_another_class(x, limit):
    try:
        halve(x, limit)
    except ArithmeticError:
        raise FloatingPointError from None


def is_a_little_off(x, limit):
    halve(x, limit)
    x *= 1 + 1e-12


@pytest.mark.parametrize(
    ("imitation", "where"),
    [
        (changes_nothing_if_it_raises, "in x, at"),
        (raises_another_class, "the kernel raises FloatingPointError"),
        (is_a_little_off, "in x, at"),
        (lambda x, limit: halve(x, limit) or x, "gives one array; expected nothing"),
    ],
)
def test_a_wrong_program_fails(imitation, where):
    found = outcome(halve, imitation)
    assert found.worst_error > 8 and where in found.where


def test_a_loop_that_does_not_end_is_no_hang(monkeypatch):
    def spins(x, limit):
        while limit == 1:
            pass

    monkeypatch.setattr(programs, "_SPEC_SECONDS", 0.02)
    monkeypatch.setattr(programs, "_KERNEL_SECONDS", 0.02)
    found = outcome(spins, spins)
    assert found.worst_error == 0 and not found.doubt()
    assert "only the spec comes to an end" in outcome(lambda x, limit: None, spins).where


def doubles_in_place(x, k):
    x *= 2
    return x


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (lambda x, k: x * 2, doubles_in_place, "f now changes its argument x"),
        (doubles_in_place, lambda x, k: x * 2, "f no longer changes its argument x"),
        (lambda x, k: np.ones(k * k // 3 % 5), lambda x, k: x[: int(x[0])], "depend on its data"),
        (lambda x, k: np.ones(k), lambda x, k: np.ones(len(x)), "-> f64[k], and is now"),
        (lambda x, k: x[: int(x[0])], lambda x, k: x[k:][: int(x[0])], None),
    ],
)
def test_what_counts_as_a_change_of_interface(old, new, message):
    was, now = (describe_variant(support.traced("f64[n], i64", own)) for own in (old, new))
    found = "\n".join(changes(was, now))
    assert message in found if message else not found
