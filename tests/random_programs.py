"""Random kernels, and hard arguments for them.

Any order of summation is allowed, so each value carries what is known of its error. Only values
that must match NumPy bit for bit go into comparisons, casts and other ops with jumps.
"""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

TYPES = {"f32": "float32", "f64": "float64", "i8": "int8", "i16": "int16", "i32": "int32",
         "i64": "int64", "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
         "bool": "bool"}  # fmt: skip
SHAPES = [("...",), ("...", "n"), ("...", "m", "n"), ("n",), ("m", "n"), ("n", "m"), ("n", "n"),
          ("k", "m", "n"), ("m", 3), ("m", 1), (), None]  # fmt: skip
EXTENTS = [0, 1, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 130, 300]
LARGEST_INPUT = 4


@dataclass(frozen=True)
class Term:
    name: str
    shape: tuple
    sample: np.ndarray
    """Its value for tiny arguments, which tells its type."""
    whole: float | None = None
    """If all its finite elements are whole numbers, a bound on them. Sums of these are exact."""
    slack: float = 0
    """If it may differ from NumPy, a bound on its magnitude times the roundings that it has had."""

    @property
    def kind(self):
        return self.sample.dtype.kind

    @property
    def sums_exactly(self):
        return not self.slack and (self.kind != "f" or (self.whole or np.inf) <= 32)


@dataclass(frozen=True)
class Program:
    name: str
    parameters: list
    largest: Callable
    """From `lead`, k, m and n: the most elements of a value, or multiplies of a product."""
    slacks: list
    source: str


PRELUDE = """\
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import kernelkiln as kk

def assigned(x, to, source):
    y = x.copy()
    y[to] = y[source]
    return y

def places(x):
    # Along its last axis. Some come twice, and all count from the end.
    n = x.shape[-1]
    return (kk.arange(n) * 6 + 1) % n - n

def scattered(ufunc, x):
    y = x.copy()
    ufunc.at(y, (..., places(x)), x)
    return y + 0

def padded(x, mode):
    return np.pad(np.pad(x, {-1: (1, 1)}), {-1: (3, 1)}, mode)[..., : x.shape[-1]]

"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.terms, self.lines, self.scope, self.work = [], [], {}, set()
        exec(PRELUDE, self.scope)

    def parameter(self, shape, type_name):
        sizes = [2 if axis == "..." or isinstance(axis, str) else axis for axis in shape or ()]
        sample = np.ones(sizes, TYPES[type_name])
        term = Term(f"x{len(self.terms)}", shape or (), sample, whole=LARGEST_INPUT)
        self.scope[term.name] = sample
        self.terms.append(term)

    def add(self, expression, shape, **facts):
        """Keep the expression if NumPy takes it, and gives a type that we have."""
        if shape is None:
            return
        try:
            with np.errstate(all="ignore"):
                sample = np.asarray(eval(expression, self.scope))
        except (TypeError, OverflowError):
            return
        if sample.dtype.name in TYPES.values():
            term = Term(f"x{len(self.terms)}", tuple(shape), sample, **facts)
            if term.kind != "f":  # Integers wrap, so only a bool keeps a small bound.
                term = replace(term, whole=1 if term.kind == "b" else None)
            self.scope[term.name] = sample
            self.terms.append(term)
            self.lines.append(f"{term.name} = {expression}")

    def pick(self, exact=False):
        terms = [term for term in self.terms if not (exact and term.slack)]
        return terms[-1 - min(int(self.random.expovariate(0.4)), len(terms) - 1)]

    def unary(self):
        x = self.pick(exact=True)
        form = self.random.choice([
            "-{}", "abs({})", "~{}", "np.sign({})", "np.sqrt({})", "np.floor({} / 3)",
            "np.isnan({})",
            "np.ceil({} * 0.7)", "np.rint({} * 1.5)", "{} * 0.3", "{} + 1", "{} > 1", "{} ** 2",
            "np.clip({}, 0, 2)", "{}.astype(np.float32)", "{}.astype(np.float64)", "({} != 0)",
            "({} * 0.3).astype(np.float16).astype(np.float32)",
            "np.conj({} + np.complex64(2j)).real",
        ])  # fmt: skip
        if x.kind == "b" and form == "{} ** 2":
            form = "np.power({}, 2)"  # In NumPy the operator's type depends on the rank.
        if x.kind != "f" and self.random.random() < 0.3:
            form = f"{{}}.astype(np.{self.random.choice(list(TYPES.values()))})"
        keeps_bound = form in ("-{}", "abs({})", "{}.astype(np.float32)", "{}.astype(np.float64)")
        self.add(form.format(x.name), x.shape, whole=x.whole if keeps_bound else None)

    def transcendental(self):
        x = self.pick(exact=True)
        forms = ["np.tanh({})", "kk.erf({})", "np.exp(-abs({}))", "np.log(np.clip({}, 0.5, 2))"]
        if x.kind == "f":
            self.add(self.random.choice(forms).format(x.name), x.shape, slack=2)

    def binary(self):
        x, y = self.pick(exact=True), self.pick(exact=True)
        forms = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "{} < {}", "{} == {}", "{} & {}",
                 "{} ^ {}", "(np.maximum({}, {}) + 0)", "np.where({0} > 0, {0}, {1})"]  # fmt: skip
        if np.result_type(x.sample, y.sample).kind in "iu":
            forms += ["{} // {}", "{} % {}", "{} << {}", "{} >> {}"]
        form, whole = self.random.choice(forms), None
        if x.whole and y.whole and form != "{} / {}":
            whole = max(x.whole + y.whole, x.whole * y.whole * (form == "{} * {}"))
        self.add(form.format(x.name, y.name), broadcast(x.shape, y.shape), whole=whole)

    def continuous(self):
        x, y = self.pick(), self.pick()
        bounds = [term.slack or term.whole for term in (x, y)]
        if all(bounds) and (x.slack or y.slack):
            form = self.random.choice(["{} + {}", "{} - {}", "np.maximum({}, {})"])
            self.add(
                form.format(x.name, y.name), broadcast(x.shape, y.shape), slack=2 * sum(bounds)
            )

    def view(self):
        x = self.pick()
        named = [axis for axis in x.shape if axis != "..."]
        choices = [("{}[..., None]", (*x.shape, 1))] if len(x.shape) < 4 else []
        if len(named) >= 2:
            choices.append(("{}.mT", (*x.shape[:-2], x.shape[-1], x.shape[-2])))
        if named:
            choices.append(("{}[..., ::-1]", x.shape))
        if named and len(named) == len(x.shape):
            choices.append(("{}.T", x.shape[::-1]))
        if choices:
            form, shape = self.random.choice(choices)
            self.add(form.format(x.name), shape, whole=x.whole, slack=x.slack)

    def along_an_axis(self, x, form, added="", **facts):
        """The form is written for the last axis. `added` says how that grows."""
        if not x.shape or x.shape[-1] == "...":
            return
        is_across = x.shape[-2:-1] not in ((), ("...",)) and self.random.random() < 0.4
        shape, axis = list(x.shape), -1 - is_across
        shape[axis] = f"({shape[axis]}{added})" if added else shape[axis]
        expression = f"{form.format(x.name + '.mT')}.mT" if is_across else form.format(x.name)
        self.add(expression, shape, **facts)

    def movement(self):
        x = self.pick(exact=True)
        forms = [
            "np.roll({0}, 2, -1)",
            "np.pad({0}, {{-1: (2, 0)}})[..., :-2]",
            "np.concatenate([{0}[..., :1], {0}[..., ::-1], {0}[..., 1:]], -1)[..., :{0}.shape[-1]]",
            "np.stack([{0}, {0}[..., ::-1]], -1)[..., 1]",
            "(np.sort({0}, -1) + 0)",
            "np.take_along_axis({0}, np.argsort({0}, -1, kind='stable'), -1)",
            "assigned({0}, np.s_[..., 1:], np.s_[..., :-1])",
            "assigned({0}, np.s_[..., ::-1], np.s_[...])",
            *(f"padded({{0}}, '{mode}')" for mode in ("edge", "reflect", "symmetric", "wrap")),
        ] + ["{0}.ravel()[::-1].reshape({0}.shape)"] * ("..." not in x.shape)
        self.along_an_axis(x, self.random.choice(forms), whole=x.whole)

    def growth(self):
        x = self.pick(exact=True)
        form, added = self.random.choice([
            ("np.concatenate([{0}, {0}[..., ::-1]], -1)", " * 2"),
            ("np.pad({0}, {{-1: (1, 2)}}, constant_values=1)", " + 3"),
            ("sliding_window_view(np.pad({0}, {{-1: (2, 2)}}), 3, -1)[..., ::2].max(-1)", " + 2"),
        ])  # fmt: skip
        self.along_an_axis(x, f"({form} + 0)", added, whole=x.whole)

    def indexing(self):
        x = self.pick(exact=True)
        forms = [
            "{0}[..., places({0})]",
            "np.take({0}, places({0}) * 2 + 3, -1, mode='wrap')",
            "np.take({0}, places({0}) + 3, -1, mode='clip')",
            "np.take_along_axis({0}, places({0}) + ({0} > 0), -1)",
            "scattered(np.maximum, {0})",
        ] + ["scattered(np.add, {0})"] * x.sums_exactly
        self.along_an_axis(x, self.random.choice(forms))

    def scan(self):
        x = self.pick(exact=True)
        functions = ["maximum.accumulate", "minimum.accumulate"]
        functions += ["cumsum"] * 2 * x.sums_exactly + ["cumprod"] * (x.kind != "f")
        self.along_an_axis(x, f"(np.{self.random.choice(functions)}({{0}}, -1) + 0)")

    def product(self):
        x, y = self.pick(exact=True), self.pick(exact=True)
        is_float = np.result_type(x.sample, y.sample).kind == "f"
        if is_float and (x.whole or np.inf) * (y.whole or np.inf) > 256:
            return
        if min(len(x.shape), len(y.shape)) < 2 or "..." in x.shape[-2:] + y.shape[-2:]:
            return
        batch = broadcast(x.shape[:-2], y.shape[:-2])
        if batch is not None and x.shape[-1] == y.shape[-1]:
            shape = (*batch, x.shape[-2], y.shape[-2])
            self.work.add((*shape, x.shape[-1]))
            self.add(f"{x.name} @ {y.name}.mT + 0", shape)

    def control(self):
        x, y = self.pick(exact=True), self.pick(exact=True)
        forms = [
            "kk.cond(({1} > 0).any(), lambda v: v * v, lambda v: v, {0})",
            "kk.fori_loop(0, 3, lambda i, s: (s[1], s[0] + s[1]), ({0}, {0} * {0}))[0]",
            "kk.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, s[1] + {0}), (0, {0}))[1]",
        ]
        if x.shape and x.shape[-1] != "...":
            forms += [
                "kk.fori_loop(0, np.minimum({0}.shape[-1], 3), "
                "lambda i, s: s + {0}[..., i][..., None], {0})",
                "kk.cond({0}.shape[-1] > 2, lambda v: v * v[..., 2][..., None], lambda v: v, {0})",
            ]
        self.add(self.random.choice(forms).format(x.name, y.name), x.shape)

    def reduction(self):
        x = self.pick()
        named = [n - len(x.shape) for n, axis in enumerate(x.shape) if axis != "..."]
        axes = tuple(self.random.sample(named, self.random.randint(0, len(named)))) or None
        functions = ["max", "min"] + ["any", "all", "argmax", "argmin"] * (not x.slack)
        functions += ["sum"] * 3 * x.sums_exactly + ["prod"] * (x.kind != "f")
        functions += ["mean"] * 2 * bool(x.slack or x.whole) + ["var"] * bool(x.whole)
        function, keep = self.random.choice(functions), self.random.random() < 0.6
        if function.startswith("arg") and axes:
            axes = axes[:1]
        gone = [axes is None or n - len(x.shape) in axes for n in range(len(x.shape))]
        shape = [
            1 if out and axis != "..." else axis for axis, out in zip(x.shape, gone, strict=True)
        ]
        shape = shape if keep else [axis for axis, out in zip(shape, gone, strict=True) if not out]
        axis = axes[0] if axes and len(axes) == 1 else axes
        # The sign of a zero that comes out of a reduction depends on the order.
        tidy = " + 0" if function in ("max", "min", "sum") and x.kind == "f" else ""
        bound = x.slack or x.whole or 0
        slack = {"mean": 2 * bound, "var": 8 * bound**2}.get(function, x.slack)
        whole = x.whole if function in ("max", "min") else None
        expression = f"{x.name}.{function}(axis={axis}, keepdims={keep}){tidy}"
        self.add(expression, shape, whole=whole, slack=slack)


def broadcast(first, second):
    short, long = sorted((first, second), key=len)
    if "..." in short and len(short) != len(long):
        return None
    merged = list(long[: len(long) - len(short)])
    for a, b in zip(long[len(merged) :], short, strict=True):
        if a != b and (1 not in (a, b) or "..." in (a, b)):
            return None
        merged.append(a if b == 1 else b)
    return merged


def program(seed):
    writer = Writer(seed)
    chance = writer.random
    main = chance.choice(SHAPES[:9])
    others = [
        chance.choice([main, main[-1:], chance.choice(SHAPES)]) for _ in range(chance.randint(0, 2))
    ]
    parameters = [
        (shape, chance.choice(["f32"] * 8 + ["f64"] * 3 + list(TYPES))) for shape in [*others, main]
    ]
    for shape, type_name in parameters:
        writer.parameter(shape, type_name)
    moves = [writer.unary, writer.transcendental, writer.view, writer.movement, writer.control,
             writer.growth, writer.indexing, writer.scan, writer.product, *[writer.continuous] * 2,
             *[writer.binary] * 4, *[writer.reduction] * 3]  # fmt: skip
    wanted = chance.randint(3, 14)
    while len(writer.lines) < wanted:
        chance.choice(moves)()
    used = set(re.findall(r"x\d+", " ".join(line.partition("=")[2] for line in writer.lines)))
    unused = [term for term in writer.terms[len(parameters) :] if term.name not in used]
    results = unused[-3:] + [writer.pick()] * (chance.random() < 0.3)
    signature = ", ".join(
        name + ("" if shape is None else f"[{', '.join(map(str, shape))}]")
        for shape, name in parameters
    )
    options = chance.choice(
        ["", "", "", ", max_supported_rank=1", ", unroll_factors=[3], tile_sizes=[64]"]
    )
    names = ", ".join(term.name for term in writer.terms[: len(parameters)])
    body = [*writer.lines, f"return {', '.join(term.name for term in results)},"]
    source = f'@kk.kernel("{signature}"{options})\ndef program{seed}({names}):\n'
    source += "".join(f"    {line}\n" for line in body)
    shapes = {term.shape for term in writer.terms} | writer.work
    counts = ("".join(f"max({axis}, 1) * " for axis in shape) + "1" for shape in shapes)
    largest = eval(f"lambda lead, k, m, n: max(1, {', '.join(counts)})".replace("...", "lead"))
    return Program(f"program{seed}", parameters, largest, [term.slack for term in results], source)


def spec_text(programs):
    return PRELUDE + "\n".join(p.source for p in programs)


def arguments(program, rng, most_elements):
    """Awkward extents, leading axes that broadcast, views of every kind, and special values."""

    def pick(choices):
        return choices[rng.integers(len(choices))]

    while True:
        extents = {name: pick(EXTENTS) for name in "kmn"}
        if rng.random() < 0.2:
            extents[pick("kmn")] = pick([1025, 5000, 17001, 40000])
        lead = [pick(EXTENTS[: pick([5, 13, 18])]) for _ in range(rng.integers(5))]
        if program.largest(math.prod(max(size, 1) for size in lead), **extents) <= most_elements:
            break
    shapes = [_concrete(shape, extents, lead, rng) for shape, _ in program.parameters]
    has_specials = rng.random() < 0.3
    return [
        _array(concrete, TYPES[name], has_specials, rng)
        if shape is not None
        else _array((), TYPES[name], False, rng)[()]
        for concrete, (shape, name) in zip(shapes, program.parameters, strict=True)
    ]


def _concrete(shape, extents, lead, rng):
    own = [1 if rng.random() < 0.25 else size for size in lead[rng.choice([0, 0, 1]) :]]
    return tuple(
        size
        for axis in shape or ()
        for size in (own if axis == "..." else [extents.get(axis, axis)])
    )


def _array(shape, dtype, has_specials, rng):
    is_plain = rng.random() < 0.4
    steps = [1 if is_plain else int(rng.choice([1, 1, 1, -1, 2, -3, 0])) for _ in shape]
    order = np.arange(len(shape)) if is_plain else rng.permutation(len(shape))
    stored = [
        max(size * abs(step), 1) + (not is_plain) for size, step in zip(shape, steps, strict=True)
    ]
    data = rng.integers(
        -LARGEST_INPUT * (dtype[0] in "fi"), LARGEST_INPUT + 1, [stored[a] for a in order]
    )
    data = np.array(data * (rng.random(data.shape) < 0.7 if dtype == "bool" else 1), dtype)
    if has_specials and data.dtype.kind == "f":
        specials = rng.choice([np.nan, np.inf, -np.inf, -0.0], data.shape)
        np.copyto(data, specials, where=rng.random(data.shape) < 3 / (data.size + 10))
    view = data.transpose(np.argsort(order))[
        (*(slice(None, None, step or 1) for step in steps), ...)
    ]
    view = view[
        (*(slice(size if step else 1) for size, step in zip(shape, steps, strict=True)), ...)
    ]
    return np.broadcast_to(view, shape)
