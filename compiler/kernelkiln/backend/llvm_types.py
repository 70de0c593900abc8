"""How LLVM spells types and constants."""

from __future__ import annotations

import re
import struct
from typing import Any

from kernelkiln.diagnostics import CompileError
from kernelkiln.ir.types import SCALAR_OF_DTYPE, Handle, Pointer, Scalar, Type, Vector

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_ESCAPED = [chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in range(256)]


def type_name(type_: Type) -> str:
    match type_:
        case Scalar(kind="b" | "i" | "u"):
            return f"i{type_.bits}"
        case Scalar(kind="f"):
            return _FLOATS[type_.name]
        case Vector(lanes, element):
            return f"<{lanes} x {type_name(element)}>"
        case Pointer(0) | Handle():
            return "ptr"
        case Pointer(space):
            return f"ptr addrspace({space})"
    raise CompileError(f"the type {type_} has no lowering to LLVM")


def overload(type_: Type) -> str:
    """The suffix that picks an intrinsic's instance for this type."""
    if isinstance(type_, Vector):
        return f"v{type_.lanes}{overload(type_.element)}"
    return type_.name if isinstance(type_, Scalar) and type_.kind == "f" else type_name(type_)


def literal(number: Any) -> str:
    scalar = SCALAR_OF_DTYPE[number.dtype]
    if scalar.kind == "b":
        return "true" if number else "false"
    if scalar.kind in "iu":
        return str(number.view(f"i{scalar.size}"))
    if scalar.size == 2:
        return f"0x{'H' if scalar.name == 'f16' else 'R'}{int(number.view('u2')):04X}"
    return "0x" + struct.pack(">d", number).hex().upper()


def filled(type_: Type, scalar_literal: str) -> str:
    """A constant of `type_` with this literal in every lane."""
    if isinstance(type_, Vector):
        return f"splat ({type_name(type_.element)} {scalar_literal})"
    return scalar_literal


def escaped(data: bytes) -> str:
    return '"' + "".join(map(_ESCAPED.__getitem__, data)) + '"'


def symbol(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name)
    return "@" + (name if is_plain else escaped(name.encode()))
