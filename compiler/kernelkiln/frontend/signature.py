"""Signatures, such as `"f32, T[..., n], T[n]"`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import prod

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.ir.extent import Extent, Lead, Symbol
from kernelkiln.ir.types import SCALAR_OF_NAME, SCALARS, Scalar, Tensor, Type

_BALANCED = re.compile(r"(?:[^\[\]]++|\[[^\[\]]*+\])*+")
_COMMA_OUTSIDE_BRACKETS = re.compile(r"((?:[^,\[]++|\[[^\]]*+\])*+),")
_PARAMETER = re.compile(r"([^\s\[]++)\s*+(?:\[([^\[\]]*+)\])?")
_FORMS = "write parameters as f32, f32[m, n], f32[n, 3] or f32[..., n], with commas between them"
_TYPES = f"the types are {' '.join(scalar.name for scalar in SCALARS)}"


@dataclass(frozen=True)
class Parameter:
    element: str
    """A type's name, or a type variable."""
    extents: tuple[Extent, ...] | None
    """The axes after `...`. None for a scalar."""
    has_lead: bool = False

    def type(self, name: str, bound: Mapping[str, Scalar]) -> Type:
        element = bound.get(self.element) or SCALAR_OF_NAME[self.element]
        if self.extents is None:
            return element
        lead = (Extent.of(Lead((name,))),) if self.has_lead else ()
        return Tensor(lead + self.extents, element)


def parse_signature(text: str, variables: Collection[str]) -> list[Parameter]:
    text = unicodedata.normalize("NFKC", text)  # As Python does with its own names.
    if not _BALANCED.fullmatch(text):
        raise CompileError(f"the brackets of the signature '{text}' do not match", note=_FORMS)
    pieces = [piece.strip() for piece in _COMMA_OUTSIDE_BRACKETS.findall(text + ",")]
    if pieces and not pieces[-1]:
        pieces.pop()
    limits.PARAMETERS.check(len(pieces))
    parameters = [_parse_parameter(piece, variables) for piece in pieces]
    for variable in variables:
        if variable in SCALAR_OF_NAME or all(p.element != variable for p in parameters):
            raise CompileError(
                f"'{variable}' is neither an option nor a type variable of the signature",
                note=f"remove it, or use it as in {variable}[n]",
            )
    return parameters


def parse_types(variable: str, listed: object) -> tuple[Scalar, ...]:
    """The values of a type variable, such as `"f32 f64"`."""
    names = listed.replace(",", " ").split() if isinstance(listed, str) else []
    if not names:
        raise CompileError(f'{variable} must list types, as in {variable}="f32 f64"', note=_TYPES)
    for name in names:
        if name not in SCALAR_OF_NAME:
            raise CompileError(f"unknown type '{name}' in {variable}", note=_TYPES)
    return tuple(dict.fromkeys(SCALAR_OF_NAME[name] for name in names))


def _parse_parameter(text: str, variables: Collection[str]) -> Parameter:
    found = _PARAMETER.fullmatch(text)
    if not (found and found[1].isidentifier()):
        raise CompileError(f"cannot read the parameter '{text}' of the signature", note=_FORMS)
    element, inside = found.groups()
    if element not in SCALAR_OF_NAME and element not in variables:
        note = f'{_TYPES}; a type variable needs its values, as in {element}="f32 f64"'
        raise CompileError(f"unknown type '{element}' in the signature", note=note)
    if inside is None:
        return Parameter(element, None)
    axes = [axis.strip() for axis in inside.split(",")]
    if not axes[-1]:
        axes.pop()
    has_lead = axes[:1] == ["..."]
    limits.RANK.check(len(axes))
    extents = tuple(_parse_axis(axis, text) for axis in axes[has_lead:])
    if prod(extent.static or 1 for extent in extents) >= 1 << 63:
        raise CompileError(f"'{text}' has more elements than any array can")
    return Parameter(element, extents, has_lead)


def _parse_axis(text: str, parameter: str) -> Extent:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return Extent.of(int(text))
    if text.isidentifier():
        return Extent.of(Symbol(text))
    note = "`...` can only come first" if text == "..." else "an axis is a name or a number"
    raise CompileError(f"cannot read the axis '{text}' of '{parameter}'", note=note)
