"""Takes tuples and tokens apart as they are read, so that the importer meets only tensors.

    %t = stablehlo.tuple %a, %b
    %x = stablehlo.get_tuple_element %t[1]
leaves no op, and makes `%x` another name for `%b`. Any other op gets a tuple's tensors one by one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.stablehlo.program import Declared, Nested, Operation

OPS = tuple(
    f"stablehlo.{name}" for name in ("tuple", "get_tuple_element", "create_token", "after_all")
)

_Names = str | tuple["_Names", ...]


def leaves(nested: Any) -> Iterator[Any]:
    pending = [nested]
    while pending:
        if isinstance(item := pending.pop(), tuple | list):
            pending += reversed(item)
        else:
            yield item


class Tuples:
    """The tensors that each name of one function stands for, where that is not itself."""

    def __init__(self) -> None:
        self._meanings: dict[str, _Names] = {}

    def define(self, names: Sequence[str], types: Sequence[Nested]) -> list[tuple[str, Declared]]:
        def parts(name: str, type_: Nested) -> _Names:
            if isinstance(type_, Declared):
                return name
            return tuple(parts(f"{name}[{number}]", part) for number, part in enumerate(type_))

        meanings = [parts(*pair) for pair in zip(names, types, strict=False)]
        self._meanings.update(zip(names, meanings, strict=False))
        return list(zip(leaves(meanings), leaves(types), strict=False))

    def use(self, names: Sequence[str]) -> list[str]:
        return list(leaves(self._meanings_of(names)))

    def absorb(self, op: Operation, type_: Nested) -> None:
        """One of `OPS`, with its result's type."""
        operands = self._meanings_of(op.operands)
        meaning: _Names = operands if op.name == "stablehlo.tuple" else ()
        if op.name == "stablehlo.get_tuple_element":
            match operands, op.attrs.get("index"):
                case (tuple(whole),), int(index) if 0 <= index < len(whole):
                    meaning = whole[index]
                case _:
                    raise CompileError(f"'{op.name}' needs a tuple and an index in it", op.location)
        if not _fits(meaning, type_):
            raise CompileError(f"'{op.name}' is declared with another structure", op.location)
        self._meanings[op.results[0]] = meaning

    def _meanings_of(self, names: Sequence[str]) -> tuple[_Names, ...]:
        return tuple(self._meanings.get(name, name) for name in names)


def _fits(names: _Names, type_: Nested) -> bool:
    if isinstance(names, tuple) and isinstance(type_, tuple):
        return len(names) == len(type_) and all(map(_fits, names, type_))
    return isinstance(names, str) and isinstance(type_, Declared)
