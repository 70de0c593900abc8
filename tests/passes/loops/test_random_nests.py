"""Random loop nests must do exactly what Python does: results, exceptions and changed arguments.

KERNELKILN_NESTS=first:count runs other seeds than the usual few.
"""

import os
import random

import numpy as np
import pytest

import support

FIRST, COUNT = map(int, os.environ.get("KERNELKILN_NESTS", "0:6").split(":"))
SIGNATURE = "f64[n], f64[n], i32[n], f64[n, w], f64[m], i64"
TEMPLATE = """
def nest{seed}(x, y, ids, grid, changed, s):
    n, w = grid.shape
    made = np.zeros(n + 2)
    table = np.zeros((n, w))
    total, bits, place, last = 0, 0, -1, -1
    best = {best}
    for i in {turns}:
        t = {value}
{body}
    return made, table, total, bits, place, last, best

kernel{seed} = kk.kernel("{signature}")(nest{seed})
"""


class Writer:
    def __init__(self, seed):
        self.seed, self.chance = seed, random.Random(seed)
        self.target = self.pick("made", "made", "changed")
        self.place = self.pick("i", "i", "i", "i + 1", "n - 1 - i", "i + s", "i - 1", "i // 2")

    def pick(self, *choices):
        return self.chance.choice(choices)

    def index(self, counters):
        i = self.pick(*counters)
        return self.pick(
            i, i, i, i, f"{i} + 1", f"{i} - 1", f"{i} + s", f"n - 1 - {i}", f"-1 - {i}",
            f"{i} // 2", f"({i} + s) % n", f"min(max({i} + s, 0), n - 1)", "ids[i]", "s",
            f"(2 * {i}) % n", f"{i} & 3",
        )  # fmt: skip

    def value(self, counters, depth=2):
        if depth and self.chance.random() < 0.6:
            a, b = self.value(counters, depth - 1), self.value(counters, depth - 1)
            return self.pick(f"({a} + {b})", f"({a} - {b})", f"{a} * {b}", f"max({a}, {b})")
        at = self.index(counters)
        if self.chance.random() < 0.04:
            return f"{self.target}[{self.place} {self.pick('+ 1', '- 1', '+ s')}]"
        rare = self.pick(f"{self.target}[{self.place}]", f"{self.target}[{at}]", "grid[i, 0]")
        return self.pick(f"x[{at}]", f"x[{at}]", f"y[{at}]", "y[i]", "x[i]", "0.5", rare)

    def condition(self, counters):
        i, value = self.pick(*counters), self.value(counters, 1)
        return self.pick(
            f"{value} > 0", f"t < {value}", f"{i} > 0", f"{i} != s", f"0 <= {i} + s < n",
            "ids[i] % 3 == 0", f"{i} < n - 1 and x[{i} + 1] > t", "s > 1", f"t > 0 or {value} > 0",
        )  # fmt: skip

    def block(self, counters, depth):
        lines = [
            line
            for _ in range(self.chance.randint(1, 3))
            for line in self.statement(counters, depth)
        ]
        return [f"    {line}" for line in lines]

    def statement(self, counters, depth):
        value, condition = self.value(counters), self.condition(counters)
        if depth and self.chance.random() < 0.5:
            j = f"j{depth}"
            turns = self.pick("n", "i", "i, min(i + 3, n)", "3", "ids[i]", "s, n, 5")
            inner, plain = self.block([*counters, j], depth - 1), self.block(counters, depth - 1)
            leave = [f"    if {condition}:", f"        {self.pick('break', 'continue')}"]
            return self.pick(
                [f"if {condition}:", *plain],
                [f"if {condition}:", *plain, "else:", *self.block(counters, depth - 1)],
                [f"for {j} in range({turns}):", *inner],
                [f"for {j} in range({turns}):", *leave, *inner],
                [f"for {j} in range(w):", f"    table[i, {j}] = grid[i, {j}] * t"],
                [f"table[{self.index(counters)}] = grid[i] * t + table[i][::-1]"],
                [f"{j} = 0", f"while {j} < 5 and t < 1.5:", *inner, f"    {j} += 1"],
            )
        return self.pick(
            [f"t = t * 0.5 + {value}"],
            [f"t += {value}"],
            [f"{self.target}[{self.place}] = t"],
            [f"{self.target}[{self.place}] += {value}"],
            [f"total += {self.pick('1', '-2', 'int(ids[i])')}"],
            [f"bits ^= {self.pick(*counters)}"],
            [f"if t {self.comparison} best:", f"    best, place = t, {counters[-1]}"],
            [f"if {condition}:", f"    last = {counters[-1]}"],
            [f"if {value} == 1.25:", f"    {self.pick('raise ValueError(str())', 'break')}"],
        )

    def program(self):
        self.comparison = self.pick("<", ">", "<=", ">=")
        body = [*self.block(["i"], 2), f"    {self.target}[{self.place}] += t"]
        turns = self.pick(
            "n", "n", "1, n - 1", "1, n - 1", "n - 1, -1, -1", "s, n, 2", "len(changed)", "s, n - s"
        )
        return TEMPLATE.format(
            seed=self.seed,
            best=self.pick("0.0", "-0.0", "0.25"),
            turns=f"range({turns})",
            value=self.value(["i"]),
            body="\n".join(f"    {line}" for line in body[: self.pick(None, None, -1)]),
            signature=SIGNATURE,
        ).replace("str()", '"found"')


@pytest.fixture(scope="module")
def spec():
    programs = (Writer(seed).program() for seed in range(FIRST, FIRST + COUNT))
    path = support.BUILDS / f"random_nests_{FIRST}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("import numpy as np\nimport kernelkiln as kk\n" + "\n".join(programs))
    return path


def inputs(rng):
    n = int(rng.choice([0, 1, 2, 3, 7, 8, 9, 16, 17, 33, 47, 70]))

    def floats(*shape):
        """With ties, both zeros and sometimes a NaN. Most are contiguous."""
        step = int(rng.choice([1] * 10 + [2, -1]))
        array = rng.integers(-5, 6 if rng.random() < 0.3 else 5, (*shape[:-1], 2 * shape[-1])) / 4
        array[rng.random(array.shape) < 0.1] = -0.0
        array[rng.random(array.shape) < 0.002] = np.nan
        return array[..., ::step][..., : shape[-1]]

    ids = rng.integers(-n * (rng.random() < 0.3), n + (rng.random() < 0.2) + (n == 0), n)
    changed = floats(max(0, n + int(rng.choice([-3, 0, 0, 2, 5, 5]))))
    arrays = floats(n), floats(n), ids.astype(np.int32), floats(n, int(rng.choice([1, 5, 19])))
    return *arrays, changed, np.int64(rng.choice([0, 0, 1, 1, 2, 3, -1, -2, 9, 2**63 - 3]))


def outcome(function, seed):
    arguments = inputs(np.random.default_rng(seed))
    try:
        results = function(*arguments)
    except (IndexError, ValueError, ZeroDivisionError) as fault:
        results = [[isinstance(fault, kind) for kind in (IndexError, ZeroDivisionError)]]
    arrays = [np.asarray(each, np.float64) for each in (*results, arguments[4])]
    return [np.where(np.isnan(each), np.nan, each).view(np.int64).tolist() for each in arrays]


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_nest_does_what_python_does(spec, libraries, seed):
    source, plain = Writer(seed).program(), {"np": np}
    exec(source.partition("\nkernel")[0], plain)
    for trial in range(60):
        wanted = outcome(plain[f"nest{seed}"], trial)
        for level, library in libraries.items():
            given = outcome(getattr(library, f"kernel{seed}"), trial)
            assert given == wanted, f"trial {trial} on {level} of\n{source}"


@pytest.fixture(scope="module")
def libraries(spec):
    return {level: support.library_on(level, spec) for level in support.LEVELS}
