"""The sets of types that the ops take, and those that wait for their first call."""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any

INTEGERS = "i8 i16 i32 i64 u8 u16 u32 u64"
FLOATS = "f16 bf16 f32 f64"
COMPLEX = "c64 c128"
REALS = f"{INTEGERS} {FLOATS}"
INEXACT = f"{FLOATS} {COMPLEX}"
NUMBERS = f"{REALS} {COMPLEX}"
EVERY_TYPE = f"bool {NUMBERS}"


def all_but(*built_ahead: str) -> str:
    return " ".join(name for name in EVERY_TYPE.split() if name not in built_ahead)


NOT_F32 = all_but("f32")


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def rounded_once(formula: Callable[..., Array], *operands: Array) -> Array:
    """A formula of several steps. For 16-bit floats it runs in f32, and only its result rounds."""
    dtype = operands[0].dtype
    if dtype.itemsize > 2:
        return formula(*operands)
    return formula(*(operand.astype(np.float32) for operand in operands)).astype(dtype)
