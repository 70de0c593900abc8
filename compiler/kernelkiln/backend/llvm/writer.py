"""Collects the text of one LLVM module: its data, its declarations and its instructions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln import abi
from kernelkiln.backend.llvm.types import escaped, symbol, type_name
from kernelkiln.ir.core import SymbolRef
from kernelkiln.ir.types import BOOL, I8, I64, PTR, Pointer, Type

_SEE_NO_ARRAYS = {abi.RUNTIME[name].symbol("host") for name in ("is_running", "has_failed")}
"""Native loops call these, and may keep elements in registers meanwhile."""


@dataclass(frozen=True, slots=True)
class Typed:
    """An LLVM operand."""

    type: Type
    name: str

    def __str__(self) -> str:
        return f"{type_name(self.type)} {self.name}"


class ModuleWriter:
    def __init__(self, defined: set[str]) -> None:
        self.definitions: list[str] = []
        self._defined = defined
        self._declarations: dict[str, str] = {}
        self._data: dict[str, str] = {}

    def text(self) -> str:
        data = (f"{name} = private unnamed_addr constant {d}" for d, name in self._data.items())
        return "\n".join([*data, *self._declarations.values(), *self.definitions]) + "\n"

    def declare(self, name: str, result: str, parameters: Sequence[Type]) -> None:
        if name in self._defined:
            return
        visibility = "" if name.startswith("llvm.") else "hidden "
        effects = " memory(inaccessiblemem: readwrite)" if name in _SEE_NO_ARRAYS else ""
        signature = f"{symbol(name)}({', '.join(map(type_name, parameters))})"
        self._declarations[name] = f"declare {visibility}{result} {signature} nounwind{effects}"

    def address(self, target: Any) -> str:
        """Of a symbol, or of constant data as `ptr.global` describes it."""
        if isinstance(target, SymbolRef):
            if target.name not in self._defined:
                self._declarations[target.name] = (
                    f"{symbol(target.name)} = external hidden global i8"
                )
            return symbol(target.name)
        if isinstance(target, tuple):
            definition = self.words(target) + ", align 8"
        elif isinstance(target, np.ndarray):
            definition = _bytes(target.tobytes()) + ", align 64"
        else:
            definition = _bytes(target.encode(errors="surrogateescape") + b"\0")
        return self._data.setdefault(definition, f"@data.{len(self._data)}")

    def words(self, words: tuple[Any, ...]) -> str:
        """The type and the value of a table."""
        items = [
            f"i64 {int(word)}" if isinstance(word, int) else f"ptr {self.address(word)}"
            for word in words
        ]
        return f"{{{', '.join(item[:3] for item in items)}}} {{{', '.join(items)}}}"

    def shared_memory(self, size: int, align: int) -> str:
        name = f"@shared_{len(self.definitions)}"
        self.definitions.append(
            f"{name} = internal addrspace(3) global [{size} x i8] undef, align {align}"
        )
        return name


def _bytes(data: bytes) -> str:
    return f"[{len(data)} x i8] c{escaped(data)}"


class FunctionWriter:
    def __init__(self, module: ModuleWriter) -> None:
        self.module = module
        self.lines: list[str] = []
        self.block = "entry"
        self._allocas: list[str] = []
        self._count = 0

    def text(self) -> str:
        return "\n".join(["entry:", *self._allocas, *self.lines])

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append("  " + instruction)

    def compute(self, type_: Type, instruction: str) -> Typed:
        name = self.fresh("%v")
        self.lines.append(f"  {name} = {instruction}")
        return Typed(type_, name)

    def start_block(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def alloca(self, size: int, align: int, type_: Pointer = PTR, *, zeroed: bool = False) -> Typed:
        name = self.fresh("%stack")
        space = f", addrspace({type_.space})" if type_.space else ""
        self._allocas.append(f"  {name} = alloca [{size} x i8], align {align}{space}")
        if zeroed:
            operands = Typed(PTR, name), Typed(I8, "0"), Typed(I64, str(size)), Typed(BOOL, "false")
            self._allocas.append("  " + self._call("llvm.memset.p0.i64", "void", operands))
        return Typed(type_, name)

    def call(self, callee: str, result: Type, *operands: Typed) -> Typed:
        return self.compute(result, self._call(callee, type_name(result), operands))

    def call_void(self, callee: str, *operands: Typed) -> None:
        self.do(self._call(callee, "void", operands))

    def call_for_struct(self, callee: str, fields: Sequence[Type], *operands: Typed) -> list[Typed]:
        return self.fields_of(fields, lambda struct: self._call(callee, struct, operands))

    def fields_of(self, fields: Sequence[Type], instruction: Callable[[str], str]) -> list[Typed]:
        """Of the struct that an instruction gives, which is written from that struct's type."""
        struct = f"{{{', '.join(map(type_name, fields))}}}"
        whole, parts = self.compute(fields[0], instruction(struct)).name, enumerate(fields)
        return [self.compute(own, f"extractvalue {struct} {whole}, {n}") for n, own in parts]

    def _call(self, callee: str, result: str, operands: Sequence[Typed]) -> str:
        self.module.declare(callee, result, [operand.type for operand in operands])
        return f"call {result} {symbol(callee)}({', '.join(map(str, operands))})"
