"""What a row of the table is. Each file in `families/` adds its own, by calling `row`."""

import importlib
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

INTEGERS = "i8 i16 i32 i64 u8 u16 u32 u64"
FLOATS = "f16 f32 f64"
COMPLEX = "c64 c128"
INEXACT = f"{FLOATS} {COMPLEX}"
REALS = f"bool {INTEGERS} {FLOATS}"
ALL = f"{REALS} {COMPLEX}"

_ROWS = []
_COUNTS = Counter()


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    function: Callable
    signature: str
    call: Callable
    types: str = ALL
    """For `T` in the signature. `U` is another of them."""
    error: float = 0
    """In units of `eps * max(1, abs(expected))`. With 0, even the signs of zeros must agree."""
    values: str = ""
    """Of `plain ties nan special extreme`: see `cases.py`. By default, what `error` allows."""
    sizes: dict = field(default_factory=dict)
    """For an extent's name, the sizes to take in place of the usual ones."""
    given: Callable | None = None
    """Turns the drawn arguments into valid ones, such as sorted arrays or indices in range."""
    is_slow: bool = False
    """It takes the interpreter long, as sorts do, so no type of it is among the quick tests."""

    def random(self, *more):
        """It does not depend on the other rows."""
        return np.random.default_rng(zlib.crc32(repr((self.name, more)).encode()))

    def signature_for(self, element):
        other = self.random(element).choice(self.types.split())
        return re.sub(r"\b[TU]\b", lambda at: element if at[0] == "T" else other, self.signature)


def row(functions, signature, call=lambda f, *arguments: f(*arguments), **options):
    """Compare `call(function, *arguments)` with NumPy, for a function or each of a list.

    The signature is a kernel's, with `T` and `U` as types, and the options are fields of `Row`.
    """
    family = Path(sys._getframe(1).f_code.co_filename).stem
    types = options.pop("types", ALL if re.search(r"\bT\b", signature) else "f64")
    for function in functions if isinstance(functions, list) else [functions]:
        name = f"{family}_{getattr(function, '__name__', type(function).__name__)}"
        _COUNTS[name] += 1
        _ROWS.append(Row(f"{name}_{_COUNTS[name]}", function, signature, call, types, **options))


@cache
def table():
    for file in sorted(Path(__file__).with_name("families").glob("*.py")):
        importlib.import_module(f"function_table.families.{file.stem}")
    return _ROWS
