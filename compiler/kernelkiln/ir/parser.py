"""Text to IR: the forms that `printer` writes, and MLIR's generic form of any known op."""

from __future__ import annotations

import builtins
import re
from collections.abc import Sequence
from typing import Any

from kernelkiln.diagnostics import CompileError, Location
from kernelkiln.ir.attribute_parser import AttributeParser
from kernelkiln.ir.core import OP_CLASSES, Op, Region, Value, types_of
from kernelkiln.ir.types import Type

_VALUE_NAME = re.compile(r"%[\w$.-]+")
_VALUE_USE = re.compile(r"%[\w$.-]+(?:#[0-9]+)?")
_BLOCK_NAME = re.compile(r"\^[\w$.-]+")


def parse_ir(text: str, file: str = "<text>") -> list[Op]:
    """The top-level ops of `text`. An op without `loc` gets its position in the text."""
    parser = Parser(text, file)
    ops = []
    try:
        while not parser.at_end:
            ops.append(parser.op())
    except CompileError as fault:
        fault.location = fault.location or parser.location()
        raise
    return ops


class Parser(AttributeParser):
    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file)
        self._scopes: list[dict[str, Value]] = [{}]

    def op(self) -> Op:
        start = self.location()
        groups = []
        if self.peek("%"):
            groups = self.one_or_more(self._result_group)
            self.expect("=")
        count = sum(size for _, size in groups)
        named_at = self.location()
        is_generic = self.peek('"')
        name = self.word_or_string()
        name = "builtin.module" if name == "module" else name
        if name not in OP_CLASSES:
            raise CompileError(f"unknown op '{name}'", named_at)
        cls = OP_CLASSES[name]
        op = self._generic_form(cls, name) if is_generic else cls.parse(self, name, count)
        if count != len(op.results):
            raise CompileError(f"'{name}' has {len(op.results)} results, not {count}", start)
        names = (f"{stem}#{n}" if n else stem for stem, size in groups for n in range(size))
        for result_name, result in zip(names, op.results, strict=True):
            self._define(result_name, result, start)
        op.location = self._stated_location() or start
        return op

    def value_name(self) -> str:
        return self.token(_VALUE_NAME, "a value's name")

    def value(self) -> Value:
        start = self.location()
        name = self.token(_VALUE_USE, "a value")
        for scope in reversed(self._scopes):
            if found := scope.get(name.removesuffix("#0")):
                return found
        raise CompileError(f"{name} is not defined here", start)

    def region(self, arguments: Sequence[tuple[str, Type]] = ()) -> Region:
        start = self.location()
        self.expect("{")
        if self.match(_BLOCK_NAME):
            arguments = self.separated(self.argument, "(", ")") if self.peek("(") else []
            self.expect(":")
        region = Region(type_ for _, type_ in arguments)
        self._scopes.append({})
        for (name, _), value in zip(arguments, region.args, strict=True):
            self._define(name, value, start)
        with self.nested():
            while not self.accept("}"):
                region.ops.append(self.op())
        self._scopes.pop()
        return region

    def default_form(self, cls: builtins.type[Op], name: str, result_count: int) -> Op:
        has_operands = self.peek("%") and not self.at_new_line
        operands = self.one_or_more(self.value) if has_operands else []
        attrs = self.dictionary() if self.peek("{") else {}
        results: list[Type] = []
        if operands or result_count or self.peek(":"):
            self.expect(":")
            start = self.location()
            if self.peek("("):
                results = self._function_type(operands)
            elif result_count:
                results = self.one_or_more(self.type)
                self._check_types(operands, results[:1] * len(operands), start)
            else:
                self._check_types(operands, self.one_or_more(self.type), start)
        regions = []
        while self.peek("{"):
            regions.append(self.region())
        return cls(name, operands, results, attrs, regions, None)

    def _generic_form(self, cls: builtins.type[Op], name: str) -> Op:
        operands = self.separated(self.value, "(", ")")
        attrs: dict[str, Any] = {}
        if self.accept("<"):
            attrs = self.dictionary()
            self.expect(">")
        regions = self.separated(self.region, "(", ")") if self.peek("(") else []
        if self.peek("{"):
            attrs |= self.dictionary()
        self.expect(":")
        return cls(name, operands, self._function_type(operands), attrs, regions, None)

    def _function_type(self, operands: list[Value]) -> list[Type]:
        start = self.location()
        self._check_types(operands, self.separated(self.type, "(", ")"), start)
        self.expect("->")
        return self.result_types()

    def _check_types(self, operands: list[Value], stated: list[Type], start: Location) -> None:
        if types_of(operands) != stated:
            actual = ", ".join(map(str, types_of(operands)))
            raise CompileError(f"the operands' types are ({actual})", start)

    def argument(self) -> tuple[str, Type]:
        name = self.value_name()
        self.expect(":")
        return name, self.type()

    def _result_group(self) -> tuple[str, int]:
        """`%r:2` stands for two results."""
        return self.value_name(), self.integer() if self.accept(":") else 1

    def _define(self, name: str, value: Value, location: Location) -> None:
        if name in self._scopes[-1]:
            raise CompileError(f"{name} is defined twice", location)
        self._scopes[-1][name] = value
        value.hint = name[1:] if name[1:].isidentifier() else ""

    def _stated_location(self) -> Location | None:
        if not self.accept("loc("):
            return None
        file = self.string()
        self.expect(":")
        line = self.integer()
        self.expect(":")
        column = self.integer()
        end = self.integer() if self.accept("to :") else 0
        self.expect(")")
        return Location(file, line, column, end)
