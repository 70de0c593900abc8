"""An exception of the program's own, in the form that `loader.errors` describes."""

from __future__ import annotations

import builtins
import re
from collections.abc import Sequence

import numpy as np

from kernelkiln.abi import MESSAGE_WORDS, Status
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith
from kernelkiln.dialects.num import Num, apply
from kernelkiln.ir.types import F64, I64

Part = str | Num | tuple[Num, str]
"""Text, a scalar, or a scalar and its format spec."""

_STATUSES = {
    IndexError: Status.BAD_INDEX,
    ValueError: Status.BAD_VALUE,
    OverflowError: Status.OVERFLOW,
    ZeroDivisionError: Status.ZERO_DIVISION,
}
_FLOAT_CODES = {"f16": "e", "bf16": "f", "f32": "f", "f64": "d"}
_NOT_IN_C_STRINGS = re.compile("[\0\ud800-\udfff]")


def status_of(exception: type[BaseException]) -> Status:
    return next((_STATUSES[cls] for cls in exception.__mro__ if cls in _STATUSES), Status.RAISED)


def spell_class(exception: type[BaseException]) -> str:
    known = [cls for cls in exception.__mro__ if _is_built_in(cls)]
    nearest = [cls for cls in known if not any(cls in other.__mro__[1:] for other in known)]
    named = dict.fromkeys([exception, *nearest])
    return " ".join(re.sub(r"\s", "_", cls.__name__) for cls in named)


def _is_built_in(cls: type) -> bool:
    is_known = cls is np.linalg.LinAlgError or getattr(builtins, cls.__name__, None) is cls
    return is_known and issubclass(cls, BaseException)


def spell_message(parts: Sequence[Part]) -> tuple[str, list[Num]]:
    """Its template, and the words for that."""
    template, words = "", []
    for part in parts:
        if isinstance(part, str):
            braced = part.replace("{", "{{").replace("}", "}}")
            template += _NOT_IN_C_STRINGS.sub(lambda found: f"{{#{ord(found[0])}}}", braced)
        else:
            number, spec = part if isinstance(part, tuple) else (part, "")
            _check_spec(number, spec)
            code, own = _as_words(number)
            template += f"{{{code}:{spec}}}"
            words += own
    if len(words) > MESSAGE_WORDS:
        raise CompileError(
            f"a message has over {MESSAGE_WORDS} run-time numbers", note="shorten the message"
        )
    return template, words


def _check_spec(number: Num, spec: str) -> None:
    sample = {"f": 0.0, "c": 0j}.get(number.element.kind, 0)
    try:
        if re.search("[{}]|c$", spec) or _NOT_IN_C_STRINGS.search(spec):
            raise ValueError("it is not supported")
        format(sample, spec)
    except ValueError as fault:
        raise CompileError(
            f"cannot format a run-time {number.element} as {spec!r}: {fault}",
            note="use a spec such as .3f, d, g or e",
        ) from None


def _as_words(number: Num) -> tuple[str, list[Num]]:
    element = number.element
    if element.kind in "biu":
        return element.kind, [number.to(I64)]
    if element.kind == "f":
        return _FLOAT_CODES[element.name], [_bits(number)]
    code = _FLOAT_CODES[arith.PARTS[element].name].upper()
    return code, [_bits(apply(part, number)) for part in ("arith.real", "arith.imag")]


def _bits(real: Num) -> Num:
    wide = real.value if real.element is F64 else arith.elementwise("math.cast", real.value, to=F64)
    return Num(wide).bitcast(I64)
