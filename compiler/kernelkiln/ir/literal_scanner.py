"""What the types and attributes of our IR have in common with those of StableHLO."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kernelkiln import limits
from kernelkiln.ir.scanner import Scanner
from kernelkiln.ir.types import SCALARS, Scalar

SCALAR_NAMED = {scalar.mlir: scalar for scalar in SCALARS}
NUMBER = re.compile(r"0x[0-9A-Fa-f]{1,16}|[-+]?[0-9]{1,400}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")

_INTEGER = re.compile(r"[-+]?[0-9]+|0x\w+")
_DIMENSION = re.compile(r"(?:[0-9]{1,19}|\?|\*)x")
_HEX_BYTES = re.compile(r'"0x(?:[0-9A-Fa-f]{2})*+"')


class LiteralScanner(Scanner, ABC):
    @abstractmethod
    def attribute(self) -> Any: ...

    def symbol(self) -> str:
        self.expect("@")
        return self.word_or_string()

    def dictionary(self, opener: str = "{", closer: str = "}") -> dict[str, Any]:
        def entry() -> tuple[str, Any]:
            return self.word_or_string(), self.attribute() if self.accept("=") else True

        return dict(self.separated(entry, opener, closer))

    def dimensions(self) -> list[str]:
        """What stands before a shaped type's element: numbers, `?` and `*`."""
        start, sizes = self.location(), []
        while dimension := self.match(_DIMENSION):
            sizes.append(dimension[:-1])
            limits.RANK.check(len(sizes), start)
        return sizes

    def hex_bytes(self) -> bytes:
        return bytes.fromhex(self.token(_HEX_BYTES, "a string of hexadecimal bytes")[3:-1])


def is_integer(digits: str) -> bool:
    return bool(_INTEGER.fullmatch(digits))


def integer_of(digits: str) -> int:
    return int(digits, 16 if digits.startswith("0x") else 10)


def from_bits(bits: int, scalar: Scalar) -> Any:
    return np.array(bits, f"u{scalar.size}").view(scalar.dtype)[()]
