"""Reads StableHLO's types and attributes."""

from __future__ import annotations

import re
from math import prod
from typing import Any

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects.arith import PARTS
from kernelkiln.frontend.stablehlo.program import Array, Declared
from kernelkiln.ir.scanner import Scanner
from kernelkiln.ir.types import SCALARS, Scalar

_SCALARS = {scalar.mlir: scalar for scalar in SCALARS}
_SCALARS |= {f"s{scalar.mlir}": scalar for scalar in SCALARS if scalar.kind == "i"}
_TYPE_NAME = re.compile(r"complex<\w+>|!?[A-Za-z][\w.]*")
_DIMENSION = re.compile(r"(?:[0-9]{1,18}|\?)x")
_NUMBER = re.compile(r"0x[0-9A-Fa-f]{1,16}|[-+]?[0-9]{1,400}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?[0-9]+|0x\w+")
_HEX_BYTES = re.compile(r'"0x(?:[0-9A-Fa-f]{2})*+"')
_ELEMENTS = re.compile(r'[^<>"]*+')
_ELEMENT = re.compile(r"[^\s,\[\]()]+")
_SKIPPED = re.compile(r'->|"(?:[^"\\]++|\\.)*+"|[^-"<>(){}\[\]]++|.', re.DOTALL)
_STRUCTS = ("stablehlo.gather", "stablehlo.scatter", "stablehlo.dot")


class LiteralReader(Scanner):
    def tensor_type(self) -> Declared:
        if not self.accept("tensor<"):
            start, name = self.location(), self.token(_TYPE_NAME, "a type")
            raise CompileError(f"the type {name} is not supported", start, "use only tensors")
        if self.peek("*"):
            raise CompileError("tensors of unknown rank are not supported", self.location())
        sizes = []
        while dimension := self.match(_DIMENSION):
            sizes.append(None if dimension == "?x" else int(dimension[:-1]))
        element = self._element()
        if self.accept(","):
            self.attribute()  # Bounds on the extents, which nothing here needs.
        self.expect(">")
        return Declared(tuple(sizes), element)

    def types(self) -> list[Declared]:
        if self.peek("("):
            return self.separated(self.tensor_type, "(", ")")
        return self.one_or_more(self.tensor_type)

    def symbol(self) -> str:
        self.expect("@")
        return self.word_or_string()

    def dictionary(self, opener: str = "{", closer: str = "}") -> dict[str, Any]:
        def entry() -> tuple[str, Any]:
            return self.word_or_string(), self.attribute() if self.accept("=") else True

        return dict(self.separated(entry, opener, closer))

    def attribute(self, *, typed: bool = True) -> Any:
        """Enums, symbols and strings all give a `str`. Only a `typed` number has a `: type`."""
        if self.peek('"'):
            return self.string()
        if self.peek("@"):
            return self.symbol()
        if self.peek("["):
            return tuple(self.separated(self.attribute, "[", "]"))
        if self.peek("{"):
            return self.dictionary()
        if self.accept("#"):
            return self._dialect_attribute()
        if self.peek("<"):
            return self.skip_brackets()
        if self.peek("("):
            return self._function_results()
        if self.accept("dense<"):
            return self._dense()
        if self.accept("array<"):
            self.word()
            entries = self.one_or_more(self.attribute) if self.accept(":") else []
            self.expect(">")
            return tuple(entries)
        if self.peek("dense_resource"):
            note = "print the module with its large constants in place"
            raise CompileError("dense_resource is not supported", self.location(), note)
        if digits := self.match(_NUMBER):
            return self._number(digits, typed)
        word = self.word()
        return {"true": True, "false": False}.get(word, word)

    def convolution_layouts(self) -> tuple[Any, ...]:
        """As in `[b, 0, f]x[0, i, o]->[b, 0, f]`."""
        image = self.attribute()
        self.expect("x")
        kernel = self.attribute()
        self.expect("->")
        return image, kernel, self.attribute()

    def skip_brackets(self) -> str:
        """Pass over an opening bracket and all up to its partner."""
        depth = 0
        while True:
            piece = self.token(_SKIPPED, "a closing bracket")
            depth += (piece in ("(", "[", "{", "<")) - (piece in (")", "]", "}", ">"))
            if depth <= 0:
                return ""

    def skip_location(self) -> None:
        if self.accept("loc"):
            self.skip_brackets()

    def _element(self) -> Scalar:
        start, name = self.location(), self.token(_TYPE_NAME, "an element type")
        if name not in _SCALARS:
            kind = "quantised" if name.startswith("!quant") else "element"
            note = f"the types are {' '.join(scalar.mlir for scalar in SCALARS)}"
            raise CompileError(f"the {kind} type {name} is not supported", start, note)
        return _SCALARS[name]

    def _function_results(self) -> list[Declared]:
        self.types()
        self.expect("->")
        return self.types() if self.peek("(") else [self.tensor_type()]

    def _dialect_attribute(self) -> Any:
        name = self.word()
        if name in _STRUCTS:
            return self.dictionary("<", ">")
        if name not in ("stablehlo", "chlo", "stablehlo.conv"):
            return self.skip_brackets() if self.peek("<") else name
        self.expect("<")
        if name == "stablehlo.conv":
            value: Any = self.convolution_layouts()
        else:
            _enum, value = self.word(), self.word()
        self.expect(">")
        return value

    def _number(self, digits: str, typed: bool) -> Any:
        start = self.location()
        element = _SCALARS.get(self.word()) if typed and self.accept(":") else None
        try:
            if element and element.kind == "f":
                return _value_of(digits, element)
            return _integer(digits) if _INTEGER.fullmatch(digits) else float(digits)
        except (ValueError, OverflowError):
            raise CompileError(f"{digits} is not a value of {element}", start) from None

    def _dense(self) -> Array:
        start = self.location()
        raw = self.match(_HEX_BYTES)
        listed = "" if raw else self.match(_ELEMENTS) or ""
        self.expect(">")
        self.expect(":")
        declared = self.tensor_type()
        shape = tuple(-1 if size is None else size for size in declared.sizes)
        try:
            if raw:
                flat = _from_bytes(bytes.fromhex(raw[3:-1]), declared.element, prod(shape))
            else:
                flat = _from_text(listed, declared.element)
            if None in declared.sizes:
                raise ValueError("its extents must be known")
            if flat.size == 1 and not listed.startswith("["):
                return np.broadcast_to(flat[0], shape)
            return flat.reshape(shape)
        except (ValueError, OverflowError) as fault:
            raise CompileError(f"this is not a constant of {declared}: {fault}", start) from None


def _from_bytes(raw: bytes, element: Scalar, count: int) -> Array:
    if element.kind != "b":
        return np.frombuffer(raw, element.dtype)
    # Older writers pack eight bools into a byte, and spell a splat as one byte of equal bits.
    octets = np.frombuffer(raw, np.uint8)
    if len(raw) == (count + 7) // 8 and count > 1:
        octets = np.unpackbits(octets, count=count, bitorder="little")
    return octets.astype(np.bool_)


def _from_text(text: str, element: Scalar) -> Array:
    part = PARTS.get(element, element)
    numbers = [_value_of(token, part) for token in _ELEMENT.findall(text)]
    return np.array(numbers, part.dtype).view(element.dtype)


def _value_of(token: str, element: Scalar) -> Any:
    if element.kind == "b" and token in ("true", "false"):
        return token == "true"
    if element.kind == "f" and not token.startswith("0x"):
        with np.errstate(over="ignore"):
            return element.dtype.type(float(token))
    # As MLIR's integers have no sign of their own, 255 is a way to write the i8 -1.
    number = _integer(token)
    if not -(1 << element.bits - 1) <= number < 1 << element.bits:
        raise ValueError(f"{token} is out of range")
    return np.array(number % (1 << element.bits), f"u{element.size}").view(element.dtype)[()]


def _integer(token: str) -> int:
    return int(token, 16 if token.startswith("0x") else 10)
