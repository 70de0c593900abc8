"""IR to text, in MLIR's syntax. `parser` reads it back.

An op prints as `%results = name %operands {attributes} : types {regions}`, unless its class says
otherwise. The types are a plain list where that is unambiguous, and a function type elsewhere.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelkiln.ir.core import Op, Region, SymbolRef, Value, types_of
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import BOOL, SCALAR_OF_DTYPE, Tensor, Type

_BARE_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


def print_ir(op: Op, *, locations: bool = False, generic: bool = False) -> str:
    """With `generic`, every op is in the form that MLIR reads without knowing the dialect."""
    printer = _Printer(locations, generic)
    printer.op(op)
    return "".join(printer.parts).lstrip() + "\n"


def format_attribute(value: object) -> str:
    match value:
        case np.ndarray():
            shape = tuple(map(Extent.of, value.shape))
            tensor = Tensor(shape, SCALAR_OF_DTYPE[value.dtype])
            return f'dense<"0x{value.tobytes().hex().upper()}"> : {tensor}'
        case np.generic():
            scalar = SCALAR_OF_DTYPE[value.dtype]
            return f"{_number(value)} : {scalar}" if scalar is not BOOL else f"{int(value)} : i1"
        case bool():
            return "true" if value else "false"
        case int():
            return str(int(value))
        case str():
            return quote(value)
        case SymbolRef(name):
            return "@" + _name(name)
        case Extent():
            return f"#kk<{value}>"
        case tuple():
            return f"[{', '.join(map(format_attribute, value))}]"
        case dict():
            pairs = (f"{_name(key)} = {format_attribute(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        case Type():
            return str(value)
    raise TypeError(f"{value!r} cannot be an attribute")


def _format_results(types: Sequence[Type]) -> str:
    return str(types[0]) if len(types) == 1 else f"({_join(types)})"


def quote(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return "".join(f"\\{byte:02X}" for byte in found[0].encode(errors="surrogateescape"))

    return '"' + re.sub(r'[^ -~]|["\\]', escape, text) + '"'


def _name(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)


def _number(value: Any) -> str:
    kind = SCALAR_OF_DTYPE[value.dtype].kind
    if kind in "iu":
        return str(value)
    if kind == "c":
        return f"({_number(value.real)}, {_number(value.imag)})"
    if not math.isfinite(value):
        return "0x" + bytes(value.tobytes())[::-1].hex().upper()
    # The shortest digits are used only if they read back exactly, by way of f64.
    short = float(str(value))
    mantissa, e, exponent = repr(
        short if value.dtype.type(short) == value else float(value)
    ).partition("e")
    return mantissa + ("" if "." in mantissa else ".0") + e + exponent


def _join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _function_type(op: Op) -> str:
    return f"({_join(types_of(op.operands))}) -> {_format_results(types_of(op.results))}"


class _Printer:
    def __init__(self, locations: bool, generic: bool) -> None:
        self.parts: list[str] = []
        self._locations = locations
        self._generic = generic
        self._depth = 0
        self._names: dict[Value, str] = {}
        self._hints: set[str] = set()

    def write(self, text: str) -> None:
        self.parts.append(text)

    def value(self, value: Value) -> str:
        return self._names.get(value, "%<undefined>")

    def define(self, value: Value) -> str:
        if value.hint not in self._hints and _BARE_NAME.fullmatch(value.hint):
            self._hints.add(value.hint)
            self._names[value] = f"%{value.hint}"
        else:
            self._names[value] = f"%{len(self._names) - len(self._hints)}"
        return self._names[value]

    def symbol(self, name: str) -> str:
        return format_attribute(SymbolRef(name))

    def result_types(self, types: Sequence[Type]) -> str:
        return _format_results(types)

    def attribute(self, value: object) -> str:
        return format_attribute(value)

    def dictionary(self, attrs: Mapping[str, Any], without: Iterable[str] = ()) -> str:
        shown = {key: attrs[key] for key in sorted(attrs.keys() - set(without))}
        return " " + format_attribute(shown) if shown else ""

    def op(self, op: Op) -> None:
        self._new_line()
        if op.results:
            self.write(f"{_join(map(self.define, op.results))} = ")
        outer = self._names, self._hints
        if op.isolated and not op.operands:
            self._names, self._hints = {}, set()
        if self._generic:
            self._generic_form(op)
        else:
            self.write(op.name)
            op.print(self)
        self._names, self._hints = outer
        if self._locations and (at := op.location):
            end = f" to :{at.end}" if at.end else ""
            self.write(f" loc({quote(at.file)}:{at.line}:{at.column}{end})")

    def region(self, region: Region, *, label: bool = True) -> None:
        self.write("{")
        if region.args and label:
            self._new_line()
            self.write(f"^bb0({_join(f'{self.define(a)}: {a.type}' for a in region.args)}):")
        self._depth += 1
        for op in region.ops:
            self.op(op)
        self._depth -= 1
        self._new_line()
        self.write("}")

    def default_form(self, op: Op) -> None:
        operands, results = types_of(op.operands), types_of(op.results)
        if operands:
            self.write(" " + _join(map(self.value, op.operands)))
        self.write(self.dictionary(op.attrs))
        if operands and len(results) == 1 and all(t == results[0] for t in operands):
            self.write(f" : {results[0]}")
        elif bool(operands) != bool(results):
            self.write(f" : {_join(operands or results)}")
        elif operands or op.regions:
            self.write(f" : {_function_type(op)}")
        for region in op.regions:
            self.write(" ")
            self.region(region)

    def _generic_form(self, op: Op) -> None:
        self.write(f'"{op.name}"({_join(map(self.value, op.operands))})')
        for position, region in enumerate(op.regions):
            self.write(", " if position else " (")
            self.region(region)
        self.write(f"{')' if op.regions else ''}{self.dictionary(op.attrs)} : {_function_type(op)}")

    def _new_line(self) -> None:
        self.write("\n" + "  " * self._depth)
