"""Compute complex numbers part by part, as `mathlib` defines each op.

    %w = math.conjugate %z : complex<f32>
becomes
    %0 = arith.real %z : (complex<f32>) -> f32
    %1 = arith.imag %z : (complex<f32>) -> f32
    %2 = arith.neg %1 : f32
    %w = arith.complex %0, %2 : (f32, f32) -> complex<f32>

A complex scalar enters a region as two reals, and a complex reduction becomes one of twice as many
reals. The host's branches and loops pass on two reals too. What stays complex is what is loaded and
stored, and the sums of those, which need no parts.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kernelkiln.dialects import arith, fuse, hlo, scf
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num, values
from kernelkiln.ir.core import Op, Region, Value, building, inline, insert, types_of
from kernelkiln.ir.rewriter import (
    Patterns,
    convert_partially,
    merge_duplicates,
    remove_dead_ops,
    substitute,
)
from kernelkiln.ir.types import Scalar, Type
from kernelkiln.mathlib.complex.axes import is_null
from kernelkiln.mathlib.complex.functions import COMPLEX_EXPANSIONS
from kernelkiln.mathlib.complex.numbers import Complex
from kernelkiln.passes.aliases import STRUCTURED
from kernelkiln.passes.effects import host_ops


def split_complex(module: Module) -> None:
    if not any(_is_complex(v) for op in module.region.walk() for v in op.operands + op.results):
        return
    on_host = {op for function in module.functions for op in host_ops(function.region)}
    convert_partially(
        module, dict.fromkeys(STRUCTURED, lambda op: _carried(op) if op in on_host else None)
    )
    folds: Patterns = {fuse.Reduce: _fold, fuse.Scan: _fold}
    convert_partially(module, {arith.Elementwise: _elementwise, fuse.Fused: _scalars, **folds})
    merge_duplicates(module.region)
    remove_dead_ops(module.region)


def _elementwise(op: arith.Elementwise) -> list[Value] | None:
    if op.name == "arith.complex" or not any(map(_is_complex, op.operands + op.results)):
        return None
    if op.name in ("arith.real", "arith.imag", "arith.add", "arith.sub") and not any(
        map(_is_in_parts, op.operands)
    ):
        return None
    name = op.name.partition(".")[2]
    op.require(name in COMPLEX_EXPANSIONS, "is not defined for complex numbers")
    operands = [Complex(*map(Num, _parts([v]))) if _is_complex(v) else Num(v) for v in op.operands]
    stated = [op.result.element] if op.definition.result == "stated" else []
    result = COMPLEX_EXPANSIONS[name](*operands, *stated)
    if isinstance(result, Complex):
        return [arith.elementwise("arith.complex", *values(result))]
    return [result.value]


def _carried(op: Op) -> list[Value] | None:
    if not any(map(_is_complex, op.results)):
        return None
    for region in op.regions:
        (*ops, terminator), arguments = region.ops, region.args
        region.ops, region.args = [], [Value(type_) for type_ in _part_types(arguments)]
        with building(region):
            wholes = dict(zip(arguments, _wholes(region.args, arguments), strict=True))
            for inner in ops:
                substitute(insert(inner), wholes)
            scf.Yield.build(_parts(wholes.get(value, value) for value in terminator.operands))
    split = type(op).build(_parts(op.operands), _part_types(op.results), op.regions, **op.attrs)
    return _wholes(split.results, op.results)


def _part_types(mixed: list[Value]) -> list[Type]:
    pairs = ([arith.PARTS[v.element]] * 2 if _is_complex(v) else [v.type] for v in mixed)
    return [type_ for pair in pairs for type_ in pair]


def _scalars(op: fuse.Fused) -> list[Value] | None:
    """The runtime passes each scalar in one word, which cannot hold a c128."""
    if not any(map(_is_complex, op.scalars)):
        return None
    count, scalars = len(op.tensors), _parts(op.scalars)
    body = Region(types_of(op.region.args[:count] + scalars))
    with building(body):
        passed = map(_as_known, body.args[count:], scalars)
        arguments = body.args[:count] + _wholes(list(passed), op.scalars)
        fuse.Yield.build(inline(op.region, arguments))
    return fuse.Fused.build(op.tensors + scalars, types_of(op.results), [body], **op.attrs).results


def _as_known(argument: Value, scalar: Value) -> Value:
    """Times 0, a null stays as it is, and is seen to be one."""
    is_zero = scalar.element.kind == "f" and is_null(Num(scalar))
    return (Num(argument) * 0).value if is_zero else argument


def _fold(op: hlo.Combining) -> list[Value] | None:
    if not any(map(_is_complex, op.operands)):
        return None
    operands = _parts(op.operands)
    combiner = Region(types_of(operands) * 2)
    with building(combiner):
        hlo.Yield.build(_parts(inline(op.region, _wholes(combiner.args, op.region.args))))
    identities = tuple(
        part
        for number in op.attrs.get("identities", ())
        for part in ((number.real, number.imag) if number.dtype.kind == "c" else (number,))
    )
    attrs = {"identities": identities} if identities else {}
    split = type(op).build(operands, types_of(operands), [combiner], **attrs)
    return _wholes(split.results, op.results)


def _parts(mixed: Iterable[Value]) -> list[Value]:
    """Each complex value is replaced by two."""
    parts = []
    for value in mixed:
        if not _is_complex(value):
            parts.append(value)
        elif (number := arith.constant_of(value)) is not None:
            part = arith.PARTS[value.element]
            parts += [arith.constant(number.real, part), arith.constant(number.imag, part)]
        elif value.op and value.op.name == "arith.complex":
            parts += value.op.operands
        else:
            parts += arith.parts(value)
    return parts


def _wholes(parts: Sequence[Value], like: Iterable[Value]) -> list[Value]:
    """The inverse of `_parts`."""
    rest = iter(parts)
    return [
        arith.elementwise("arith.complex", next(rest), next(rest)) if _is_complex(v) else next(rest)
        for v in like
    ]


def _is_in_parts(value: Value) -> bool:
    return value.op is not None and value.op.name in ("arith.complex", "arith.constant")


def _is_complex(value: Value) -> bool:
    return isinstance(value.type, Scalar) and value.type.kind == "c"
