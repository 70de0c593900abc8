"""Random specs in which arrays share memory, change in place, and meet Python's own numbers.

A spec grows a statement at a time. Each is run in NumPy first, and left out if it is refused, so
what remains must give NumPy's answer.
"""

import copy
import random
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import kernelkiln as kk
from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.trace import trace
from kernelkiln.ir.core import Region, building

# A is an array or a NumPy scalar, and B another; N is a Python number, and I a whole one.
VIEWS = """
    A | A.T | A[1:] | A[::-1] | A[::2] | A[:, 1:] | A[:, ::2] | A[..., ::-1] | A[0] | A[:, 0]
    A[-1] | A[...] | A[()] | A[None] | A[..., None] | A[0, 0, ...] | A[0, ...] | A[:1] | A[0, 0]
    A[:, :1] | A.ravel() | A.reshape(-1) | A.reshape(-1, 1) | A.reshape(A.shape[::-1])
    A.reshape(A.shape) | np.ravel(A) | A.reshape(()) | A.real | A.imag | A.conj() | A.conjugate()
    np.real(A) | A.mT | np.swapaxes(A, 0, -1) | np.moveaxis(A, 0, -1) | np.expand_dims(A, 0)
    np.flip(A) | np.flipud(A) | np.squeeze(A[None], 0) | kk.asarray(A) | kk.asarray(A, T)
    A.astype(T, copy=False) | A.astype(A.dtype, "C", copy=False) | np.diff(A, 0)
    np.split(A, [1])[1] | np.transpose(A) | np.einsum("ij->ji", A)
    np.einsum("...->...", A, dtype=T) | np.einsum("ii->i", A) | np.broadcast_to(A, (2, *A.shape))
    np.broadcast_arrays(A, B)[0] | np.nan_to_num(A, copy=False)
"""
COPIES = """
    A.copy() | A.copy("K") | A.copy("F") | np.copy(A) | copy.copy(A) | copy.deepcopy(A) | +A
    A.flatten() | A.astype(T) | A.astype(T, "F") | np.conj(A) | A + B | A * 2 | A - B.T | -A | A > B
    A[[0, 0]] | A[:, [0, 0]] | A[[0], ..., [0]] | np.take(A, [0], -1) | np.sort(A) | np.round(A)
    np.tile(A, 1) | np.repeat(A, 2, 0) | np.roll(A, 1) | np.roll(A, I, -1) | np.pad(A, 1)
    np.concatenate([A, B]) | np.stack([A, B], -1) | np.where(A > 1, A, B) | np.zeros_like(A)
    np.clip(A, N, N) | np.clip(A, B, N) | A.sum(0) | A.sum() | A.max(-1) | np.cumsum(A, 0) | A @ B.T
    np.einsum("ij,kj->ki", A, B) | np.tensordot(A, B, 0) | np.triu(A) | np.diff(A) | np.append(A, N)
    kk.asarray([A, B]) | kk.full((), N, T) | kk.full(A.shape, N) | np.full_like(A, I) | A + 1j
    np.where(A > 1, A, N) | A + N | N - A | A * N | A > N | A == I | A ** (B > 1) | A // I | A >> I
    np.power(A, B % 4 - 1) | A ** (I % 3) | np.average(A, -1, B) | np.maximum(A, N) | A.argmax(-1)
    np.nanargmax(np.where(A > 0, A, np.nan), -1) | kk.asarray(np.arange(3)) | kk.asarray(N, T)
"""
TYPED = """
    np.add(A, B, dtype=T) | np.multiply(A, N, dtype=T) | np.abs(A, dtype=T)
    np.sqrt(A * A, dtype=T) | np.isnan(A, dtype=bool) | np.signbit(A, dtype=bool)
    np.less(A, B, dtype=bool) | np.square(A, dtype=T) | np.divide(A, 4, dtype=T)
    np.negative(A, dtype=T) | np.logical_or(A, B, dtype=T) | A.sum(0, T) | np.power(A, 2, dtype=T)
    np.ldexp(A, 2, dtype=T) | np.matmul(A, B.T, dtype=T) | A.mean(0, T) | np.cumsum(A, -1, T)
    np.einsum("ij,ij->i", A, B, dtype=T) | np.concatenate([A, B], dtype=T)
    np.maximum.reduce(A, 0, T) | np.bitwise_count(A, dtype=T) | np.left_shift(A, 3, dtype=T)
"""
# Each gets an `out=` of its own shape: a new array of some type, or one that is there.
WITH_OUT = """
    np.add(A, B, out=O) | np.multiply(A, N, out=O) | np.abs(A, out=O) | np.less(A, B, out=O)
    np.sum(A, 0, out=O) | A.sum(out=O) | np.prod(A[:2], 0, out=O) | np.max(A, -1, out=O)
    np.any(A, 0, out=O) | np.mean(A, 0, out=O) | np.var(A, -1, out=O) | np.ptp(A, 0, out=O)
    np.cumsum(A, 0, out=O) | np.add.accumulate(A, -1, out=O) | np.nansum(A, 0, out=O)
    np.einsum("ij->i", A, out=O) | np.einsum("ij,ij->j", A, B, out=O)
    np.einsum("ij->ji", A, out=O) | np.matmul(A, B.T, out=O) | np.dot(A, B.T, out=O)
    np.outer(A, B, out=O) | np.argmax(A, 0, out=O) | np.concatenate([A, B], out=O)
    np.stack([A, B], out=O) | np.take(A, [0], 0, out=O) | np.clip(A, 0, 3, out=O)
    np.round(A, -1, out=O) | np.sum(A, 0, T, O) | np.add(A, B, O, dtype=T)
"""
UPDATES = """
    A.flat = B | A[0] = B.max() | A[[0]] = B.max() | A.fill(B.sum())
    A += 1 | A *= 2 | A -= B | A += N | A += B[0] | A[0] = 7 | A[...] = B | A[1:] += 3 | A[:, 0] = I
    A[-1] = A[0] | A[()] = 5 | A[[0, 0]] += 1 | A[A > 2] = 0 | A.flat = 9 | A.fill(I) | A.sort()
    A.real = 4 | A.imag = 6 | np.add.at(A, [0, 0], 1) | np.invert(A, out=A) | A[::-1] = A
    A.T[0] += 2 | A.ravel()[0] = 8 | A.reshape(-1)[-1] = 3 | A[I % 2] = 1 | for e in A: e += 1
    for e in A: A[-1] += e
"""
NUMBERS = """
    A.shape[0] | A.shape[-1] | A.size | N + N | N - N | N * N | -N | abs(N) | N / N | N // N | N % N
    I * I * I | I ** 2 | I ** 5 | I ** 11 | 2 ** (I % 99) | 2 ** -(I % 9) * 1.0 | 3 ** (m - 3)
    (-1) ** abs(I) | I ** -1 | I << I % 70 | I >> 1 | 1 << I % 99 | I & I | I ^ I | ~I | I - 4
    I * 2**61 | I + 250 | I % 2**32 | I > I | N == N | N ** 0.5 | 0.5 ** I | N * 0.25
    divmod(I, I)[1] | I * (I**2 - 1) / 6 | (I > 2) + (I > 1)
    kk.fori_loop(0, 3, lambda i, s: s + i * I, 0) | kk.fori_loop(1, 4, lambda i, s: s * I + i, 1)
    kk.fori_loop(0, m, lambda i, s: s + i, 0) | kk.fori_loop(0, n, lambda i, s: 3 + s, 1)
    kk.fori_loop(0, 3, lambda i, s: s + 2**-i, 0) | kk.cond(I > 3, lambda: I, lambda: I - 9)
    kk.while_loop(lambda s: s < 5, lambda s: s + 2, 0) | kk.fori_loop(-1, 2, lambda i, s: 6 // i, 0)
"""
CONTROL = """
    kk.fori_loop(0, 3, lambda i, s: s + A * 2**-i, A * 0.5)
    kk.fori_loop(0, 2, lambda i, s: s + i, A) | kk.fori_loop(126, 130, lambda i, s: s + i, A)
    kk.fori_loop(254, 258, lambda i, s: s.clip(0, i), A)
    kk.cond(B.sum() > 3, lambda v: v, lambda v: v[::-1], A)
    kk.fori_loop(0, I % 3, lambda i, s: s, A) | kk.fori_loop(0, 2, lambda i, s: s * 3 + A.max(), 1)
    kk.fori_loop(0, 2, lambda i, s: A.min(), 300)
"""
MENUS = {VIEWS: 5, COPIES: 4, TYPED: 1, WITH_OUT: 2, UPDATES: 6, NUMBERS: 4, CONTROL: 1}
TYPES = ["bool", "int8", "uint8", "int32", "int64", "float32", "float64", "complex64"]
SHAPES = [(3, 4), (3, 3), (1, 3), (2, 1), (0, 2), (2, 70)]
NAMESPACE = {"np": np, "kk": kk, "copy": copy}
RAISED = (ArithmeticError, AttributeError, IndexError, TypeError, ValueError, Warning)


@dataclass
class Spec:
    types: tuple[str, str]
    shapes: list[tuple[int, int]]
    """One if the signature is static."""
    lines: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    refusals: Counter = field(default_factory=Counter)

    @property
    def signature(self):
        axes = "m, n" if len(self.shapes) > 1 else "{}, {}".format(*self.shapes[0])
        return f"{self.types[0]}[{axes}], {self.types[1]}[{axes}], {self.types[0]}[], int32"

    def source(self, name="f", lines=(), results=None):
        body = [*self.lines, *lines, f"return {', '.join(results or self.results)},"]
        head = f'@kk.kernel("{self.signature}", unroll_factors=1)\ndef {name}(x, y, z, a):\n'
        return head + "".join(f"    {line}\n" for line in body)

    def kernel(self, lines=(), results=None):
        namespace = dict(NAMESPACE)
        exec(self.source("f", lines, results), namespace)
        return namespace["f"]

    def traced(self, lines=(), results=None):
        with building(Region()):
            return trace(next(variants_of("f", self.kernel(lines, results))))

    def is_accepted(self, lines, results):
        try:
            function = self.traced(lines, results)
        except kk.CompileError as refusal:
            self.refusals[refusal.message] += 1
            return False
        # NumPy leaves it open what becomes of a float that an integer cannot hold.
        casts = [op for op in function.region.walk() if op.name == "math.cast"]
        kinds = {op.operands[0].element.kind + op.result.element.kind for op in casts}
        return not kinds & {"fi", "fu", "ci", "cu"}

    def arguments(self, shape):
        rng = np.random.default_rng(shape)
        x, y = (rng.integers(-3, 9, shape) * (12 if t == "int8" else 1) for t in self.types)
        first, second = self.types
        return x.astype(first), y.astype(second), np.array(3, first), np.int32(2)


def generate(seed, length=12):
    chance = random.Random(seed)
    shapes = SHAPES if chance.random() < 0.75 else [chance.choice(SHAPES[:4])]
    spec = Spec((chance.choice(TYPES[1:]), chance.choice(TYPES)), shapes)
    spec.lines = ["p, q, r = x.copy(), y * y, z.copy()", "m, n = x.shape"]
    known = _run(spec, [])
    while len(spec.lines) < length:
        lines = _statement(chance, known, f"v{len(spec.lines)}")
        after = _run(spec, lines)
        # A statement that NumPy refuses ends the spec, which must then fail too.
        if (after or chance.random() < 0.02) and spec.is_accepted(lines, ["a"]):
            spec.lines += lines
            if not after:
                break
            known = after
    names = [name for name in known if name not in "xyza"]
    are_readable = spec.is_accepted([], names)
    spec.results = names if are_readable else [n for n in names if spec.is_accepted([], [n])]
    return spec


def _run(spec, lines):
    """The variables after these lines, in NumPy; or None if that raises an error."""
    variables = NAMESPACE | dict(zip("xyza", spec.arguments(spec.shapes[0]), strict=True))
    try:
        with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
            exec("\n".join([*spec.lines, *lines]), variables)
    except RAISED:
        return None
    own = {k: v for k, v in variables.items() if re.fullmatch(r"[a-df-z]|[vo]\d+", k)}
    is_tame = all(np.size(v) < 500 and np.all(abs(v + 0) < 10**38) for v in own.values())
    # A large Python integer may have made an array of objects, on which NumPy can even crash.
    has_objects = any(getattr(v, "dtype", None) == np.dtype(object) for v in own.values())
    return own if is_tame and not has_objects else None


def _statement(chance, known, name):
    (menu,) = chance.choices(list(MENUS), list(MENUS.values()))
    template = chance.choice(re.split(r" \| |\n +", menu.strip()))
    arrays = [k for k, v in known.items() if isinstance(v, np.ndarray | np.generic)]
    arrays = [k for k in arrays if k not in "xyz" or menu is not UPDATES]
    wholes = [k for k, v in known.items() if type(v) in (bool, int)]
    numbers = wholes + [k for k, v in known.items() if type(v) is float]
    chosen = {"A": _recent(chance, arrays), "B": _recent(chance, arrays)}

    def filled(match):
        letter = match[0]
        if letter in "NI":
            own = _recent(chance, numbers if letter == "N" else wholes)
            return own if chance.random() < 0.8 else chance.choice(["0", "1", "3", "(-2)", "200"])
        return f"np.{chance.choice(TYPES)}" if letter == "T" else chosen[letter]

    text = re.sub(r'(?<![\w."])[ABNIT]\b', filled, template)
    if menu is UPDATES:
        return [text]
    if menu is not WITH_OUT:
        return [f"{name} = {text}"]
    if chance.random() < 0.3:
        # NumPy crashes on a scan into an `out` without axes.
        outs = [k for k in arrays if known[k].ndim or not re.search("cumsum|accumulate", text)]
        return [f"{name} = {text.replace('O', _recent(chance, outs))}"]
    out, plain = name.replace("v", "o"), re.sub(r"(, )?(out=)?O\b", "", text)
    making = f"{out} = kk.zeros(np.shape({plain}), np.{chance.choice(TYPES)})"
    return [making, f"{name} = {text.replace('O', out)}"]


def _recent(chance, names):
    return names[-1 - min(int(chance.expovariate(0.3)), len(names) - 1)]
