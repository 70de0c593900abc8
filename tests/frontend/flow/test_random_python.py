"""Random programs with loops, branches, views and stores must do what plain Python does.

KERNELKILN_FIRST_SEED and KERNELKILN_RANDOM_PROGRAMS give a longer run.
"""

import importlib.util
import os
import random

import numpy as np
import pytest

import support
from kernelkiln.interpreter import interpret
from small_programs import assert_alike

FIRST = int(os.environ.get("KERNELKILN_FIRST_SEED", 0))
COUNT = int(os.environ.get("KERNELKILN_RANDOM_PROGRAMS", 24))
SEEDS = range(FIRST, FIRST + COUNT)
SIGNATURE = "i64[n], i64[n], f64[m, n], i64"


class Writer:
    """Its numbers stay small, and its floats are added in Python's order, so all is exact."""

    def __init__(self, seed):
        self.random, self.lines, self.loops = random.Random(seed), [], 0
        self.counters = []

    def pick(self, *forms):
        form = self.random.choice(forms)
        while "{" in form:
            before, _, rest = form.partition("{")
            name, _, after = rest.partition("}")
            form = before + getattr(self, name)() + after
        return form

    def small(self):
        return str(self.random.randint(-2, 4))

    def name(self):
        return self.pick("i", "j", "p", "{small}", *self.counters * 3)

    def array(self):
        return self.pick("a", "b", "c", "d")

    def index(self):
        return self.pick("{name} % n", "{name} % n", "({integer}) % n", "-1", "{name} % n - 1")

    def risky(self):
        return self.pick(*["{index}"] * 6, "{name}")

    def integer(self):
        return self.pick(
            "{name}", "{name}", "{name} + {small}", "{array}[{risky}]", "{name} * {name} % 5",
            "min({name}, {array}[{index}])", "max({name}, {name}) // 2", "len(v)", "v.sum() % 9",
            "({name} if {test} else {name})", "int({array}[{window}].sum()) % 7", "pick(a, {name})",
        )  # fmt: skip

    def window(self):
        return self.pick("{name}:", ":{name}", "{name}:{name}", "1:-1", "{name}::2", "{name}::-1")

    def real(self):
        return self.pick("x", "g[{name} % m, {risky}]", "x / 2 + {name}", "abs(x - g[0, {index}])")

    def test(self):
        return self.pick(
            "{name} < {name}", "{array}[{index}] % 2", "{real} > 1", "0 <= {name} < n",
            "not {name} == {name}", "({name} > 0 and {array}[{index}] > 2)", "({name} or x < 0)",
        )  # fmt: skip

    def simple(self):
        window, target = self.window(), self.array()
        return self.pick(
            "i = ({integer}) % 11 - 3", "j = ({integer}) % 6", "j += 1", "x = {real}",
            "x += {real}",
            "{array}[{risky}] = {integer}", "{array}[{index}] += 1", "i, j = j, i",
            "g[{name} % m, {index}] = {real}", "g[{name} % m] += {array}",
            f"{target}[{window}] = ({{array}}[{window}] + {{name}}) % 8",
            "{array}[1:] = ({array}[:-1] + {array}[1:]) % 8", "{array}[:] = {array}[::-1]",
            "c, d = d, c", "a, c = c, a", "d = ({array} * 3 + {array}) % 7", "c = {array}.copy()",
            "v = {array}[{window}]", "v = v[1:] + 1", "v += 1",
        )  # fmt: skip

    def block(self, depth, length):
        for _ in range(length):
            kinds = ["simple"] * 4 + ["branch", "loop", "loop", "jump"] * (depth < 4)
            kind = self.random.choice(kinds)
            self.add(depth, self.simple()) if kind == "simple" else getattr(self, kind)(depth)

    def add(self, depth, line):
        self.lines.append("    " * depth + line)

    def branch(self, depth):
        self.add(depth, self.pick("if {test}:"))
        self.block(depth + 1, self.random.randint(1, 2))
        if self.random.random() < 0.5:
            self.add(depth, self.pick("else:", "elif {test}:"))
            self.block(depth + 1, 1)

    def jump(self, depth):
        jumps = ["break", "continue"] * 3 * bool(self.loops)
        jump = self.pick(*jumps, "return i, x, c", "raise RuntimeError")
        # A kernel that raises whatever its arguments are is refused.
        self.add(depth, self.pick("if p and {test}:" if "raise" in jump else "if {test}:"))
        self.add(depth + 1, jump)

    def loop(self, depth):
        counter = f"k{depth}"
        head = self.pick(
            "range(n)", "range(n)", "range(1, n - 1)", "range({name}, {name})", "range(2)",
            "range(n - 1, -1, -2)", "{array}", "while",
        )  # fmt: skip
        if head == "while":
            self.add(depth, f"{counter} = 0")
            self.add(depth, self.pick(f"while {counter} < 5 and {{test}}:"))
            self.add(depth + 1, f"{counter} += 1")
        else:
            self.add(depth, f"for {counter} in {head}:")
        self.counters.append(counter)
        self.loops += 1
        self.block(depth + 1, self.random.randint(1, 3))
        self.loops -= 1
        self.counters.pop()
        if self.random.random() < 0.15:
            self.add(depth, "else:")
            self.block(depth + 1, 1)


HEAD = """
import numpy as np
import kernelkiln as kk

def pick(array, at):
    if at < 0 or at >= len(array):
        return -1
    return array[at]
"""


def program(seed):
    writer = Writer(seed)
    writer.block(1, 4)
    return "\n".join([
        f"@kk.kernel({SIGNATURE!r})",
        f"def program{seed}(a, b, g, p):",
        "    m, n = g.shape",
        "    i, j, x, c, d, v = 0, 1, 0.5, b + 1, np.zeros(n, np.int64), b[1:]",
        *writer.lines,
        "    return j + v.sum(), x, c + d",
    ])  # fmt: skip


def calls(seed):
    rng = np.random.default_rng(seed)
    for m, n in (2, 5), (3, 1), (2, 19):
        a, b = rng.integers(0, 5, (2, n))
        yield a, b.copy(), rng.integers(-8, 8, (m, n)) / 4, np.int64(rng.integers(-1, 4))


@pytest.fixture(scope="module")
def spec():
    path = support.BUILDS / f"random_python_{FIRST}_{COUNT}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join([HEAD, *map(program, SEEDS)]) + "\n")
    found = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


@pytest.mark.parametrize("seed", SEEDS)
def test_the_traced_code_does_what_python_does(spec, seed):
    kernel = getattr(spec, f"program{seed}")
    function = support.traced(SIGNATURE, kernel)
    for arguments in list(calls(seed))[:2]:
        assert_alike(lambda *own: interpret(function, own), kernel, arguments)


@pytest.fixture(scope="module", params=[support.LEVELS[-1], "cuda"])
def built(request, spec):
    if request.param in support.GPU_MACHINES:
        return support.library_on(request.param, spec.__file__)
    return support.load_on(request.param, support.build(spec.__file__, (request.param,)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_built_code_does_what_python_does(spec, built, seed):
    for arguments in calls(seed):
        assert_alike(getattr(built, f"program{seed}"), getattr(spec, f"program{seed}"), arguments)
