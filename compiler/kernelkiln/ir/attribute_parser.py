"""Reads types, attributes and symbolic extents."""

from __future__ import annotations

import re
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError, Location
from kernelkiln.ir import extent, types
from kernelkiln.ir.core import SymbolRef
from kernelkiln.ir.extent import Extent, Lead, Shape, Symbol, Variable
from kernelkiln.ir.literal_scanner import (
    NUMBER,
    SCALAR_NAMED,
    LiteralScanner,
    from_bits,
    integer_of,
    is_integer,
)
from kernelkiln.ir.types import Scalar, Shaped, Type

_SCALAR = re.compile("|".join(rf"{re.escape(name)}(?!\w)" for name in SCALAR_NAMED))
# No comment or string can be in it, so it ends where the type does.
_SHAPED = re.compile(r'(?:tensor|memref)<(?:[^<>/"]++|<[^<>/"]*+>)*+>')
_EXTENT = re.compile(r'#kk<[^<>/"]*+>')
_DIGITS = re.compile(r"[0-9]{1,19}")
_VARIABLE = re.compile(r"\$(?:size|int)")


class AttributeParser(LiteralScanner):
    @cached_property
    def _shaped_types(self) -> dict[str, Type]:
        """By their text. A program repeats a few of them, and they are slow to read."""
        return {}

    @cached_property
    def _extents(self) -> dict[str, Extent]:
        """Likewise."""
        return {}

    def type(self) -> Type:
        text = self.upcoming(_SHAPED)
        if text in self._shaped_types:
            self.expect(text)
            return self._shaped_types[text]
        for kind in (types.Tensor, types.MemRef):
            if self.accept(f"{kind.keyword}<"):
                shaped = kind(*self._shape_and_element())
                if text:
                    self._shaped_types[text] = shaped
                return shaped
        if self.accept("vector<"):
            lanes = self.token(_DIGITS, "a number of lanes")
            self.token(re.compile("x"), "'x'")
            vector = types.Vector(int(lanes), self.scalar())
            self.expect(">")
            return vector
        if self.accept("!llvm.ptr"):
            spaces = self.separated(self.integer, "<", ">") if self.peek("<") else []
            return types.Pointer(*spaces[:1])
        return types.Handle(self.word()) if self.accept("!") else self.scalar()

    def scalar(self) -> Scalar:
        return SCALAR_NAMED[self.token(_SCALAR, "a type")]

    def result_types(self) -> list[Type]:
        return self.separated(self.type, "(", ")") if self.peek("(") else [self.type()]

    def attribute(self) -> Any:
        if self.peek('"'):
            return self.string()
        if self.peek("["):
            return tuple(self.separated(self.attribute, "[", "]"))
        if self.peek("{"):
            return self.dictionary()
        if self.peek("@"):
            return SymbolRef(self.symbol())
        if self.peek("#kk<"):
            return self._extent_attribute()
        if self.accept("dense<"):
            return self._dense()
        if self.peek("("):
            return self._complex()
        for word, truth in (("true", True), ("false", False)):
            if self.accept(word):
                return truth
        digits = self.match(NUMBER)
        return self._number(digits) if digits else self.type()

    def _extent_attribute(self) -> Extent:
        text = self.upcoming(_EXTENT)
        if text in self._extents:
            self.expect(text)
            return self._extents[text]
        self.expect("#kk<")
        value = self.extent()
        self.expect(">")
        if text:
            self._extents[text] = value
        return value

    def extent(self) -> Extent:
        total = -self._term() if self.accept("-") else self._term()
        while (sign := 1 if self.accept("+") else -1 if self.accept("-") else 0) != 0:
            total += self._term() * sign
        return total

    def _term(self) -> Extent:
        term = self._factor()
        while self.accept("*"):
            term *= self._factor()
        return term

    def _factor(self) -> Extent:
        if digits := self.match(_DIGITS):
            return Extent.of(int(digits))
        if prefix := self.match(_VARIABLE):
            return Extent.of(Variable(self.integer(), may_be_negative=prefix == "$int"))
        if self.accept("$"):
            return extent.axis(self.integer())
        if self.accept("lead("):
            sized = () if self.peek(":") else tuple(self.one_or_more(self.word))
            ranked = tuple(self.one_or_more(self.word)) if self.accept(":") else ()
            self.expect(")")
            return Extent.of(Lead(sized) | Lead((), ranked))
        name = self.word()
        if name not in extent.FUNCTIONS or not self.peek("("):
            return Extent.of(Symbol(name))
        arguments = self.separated(self.extent, "(", ")")
        if len(arguments) != 2:
            raise CompileError(f"{name} takes two extents", self.location())
        return extent.call(name, *arguments)

    def _shape_and_element(self) -> tuple[Shape, Scalar]:
        start = self.location()
        sizes = self.dimensions()
        element = self.scalar()
        if self.accept(","):
            self.expect("#kk.shape")
            shape = tuple(self.separated(self.extent, "<", ">"))
        else:
            shape = tuple(Extent.of(int(size)) for size in sizes if size.isdigit())
        self.expect(">")
        limits.RANK.check(len(shape), start)
        stated = ["?" if size.static is None else str(size) for size in shape]
        if sizes != (["*"] if shape and shape[0].lead else stated):
            note = "name every run-time extent, as in tensor<?x4xf32, #kk.shape<n, 4>>"
            raise CompileError("the dimensions and #kk.shape disagree", start, note)
        return shape, element

    def _number(self, digits: str) -> Any:
        start = self.location()
        if is_integer(digits) and not self.peek(":"):
            return integer_of(digits)
        scalar = self.scalar() if self.accept(":") else types.F64
        return _value_of(digits, scalar, start)

    def _complex(self) -> Any:
        start = self.location()
        parts = self.separated(lambda: self.token(NUMBER, "a number"), "(", ")")
        self.expect(":")
        scalar = self.scalar()
        if scalar.kind != "c" or len(parts) != 2:
            raise CompileError(f"({', '.join(parts)}) is not a value of {scalar}", start)
        part = types.SCALAR_OF_DTYPE[np.finfo(scalar.dtype).dtype]
        return np.array([_value_of(digits, part, start) for digits in parts]).view(scalar.dtype)[0]

    def _dense(self) -> np.ndarray[Any, Any]:
        start = self.location()
        raw = self.hex_bytes()
        self.expect(">")
        self.expect(":")
        tensor = self.type()
        if isinstance(tensor, Shaped):
            shape = [size.static for size in tensor.shape if size.static is not None]
            if len(shape) == len(tensor.shape) and prod(shape) * tensor.element.size == len(raw):
                try:
                    return np.frombuffer(raw, tensor.element.dtype).reshape(shape)
                except ValueError:
                    pass
        raise CompileError(f"{len(raw)} bytes do not make a {tensor}", start)


def _value_of(digits: str, scalar: Scalar, start: Location) -> Any:
    try:
        if scalar.kind == "f" and digits.startswith("0x"):
            return from_bits(integer_of(digits), scalar)
        if scalar.kind == "f":
            with np.errstate(over="ignore"):
                if np.isfinite(value := scalar.dtype.type(float(digits))):
                    return value
        elif scalar.kind != "c":
            return scalar.dtype.type(integer_of(digits))
    except (ValueError, ArithmeticError):
        pass
    raise CompileError(f"{digits} is not a value of {scalar}", start)
