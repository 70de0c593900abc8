"""Masks as bits, and lanes that are picked at run time."""

from __future__ import annotations

from kernelkiln.backend.llvm.types import overload, type_name
from kernelkiln.backend.llvm.writer import FunctionWriter, Typed
from kernelkiln.ir.types import U8, U32, U64, Vector


def bits(out: FunctionWriter, truths: Typed) -> Typed:
    lanes = _lanes(truths)
    own = out.compute(U64, f"bitcast {truths} to i{lanes}")
    return own if lanes == U64.bits else out.compute(U64, f"zext i{lanes} {own.name} to i64")


def mask(out: FunctionWriter, word: Typed, type_: Vector) -> Typed:
    own = word if type_.lanes == U64.bits else out.compute(U64, f"trunc {word} to i{type_.lanes}")
    return out.compute(type_, f"bitcast i{type_.lanes} {own.name} to {type_name(type_)}")


def compress(out: FunctionWriter, vector: Typed, truths: Typed) -> Typed:
    callee = f"llvm.experimental.vector.compress.{overload(vector.type)}"
    return out.call(callee, vector.type, vector, truths, Typed(vector.type, "zeroinitializer"))


def permute(out: FunctionWriter, vector: Typed, order: Typed) -> Typed:
    """LLVM has no instruction for this, but makes one of the target's from these."""
    if order.type == Vector(16, U8):  # For bytes it does so only now and then.
        return out.call("llvm.x86.ssse3.pshuf.b.128", vector.type, vector, order)
    parts = out.compute(order.type, f"bitcast {vector} to {type_name(order.type)}")
    whole = Typed(order.type, "poison")
    for lane in range(_lanes(order)):
        at = out.compute(U32, f"extractelement {order}, i32 {lane}")
        part = out.compute(U32, f"extractelement {parts}, {at}")
        whole = out.compute(order.type, f"insertelement {whole}, {part}, i32 {lane}")
    return out.compute(vector.type, f"bitcast {whole} to {type_name(vector.type)}")


def _lanes(vector: Typed) -> int:
    assert isinstance(vector.type, Vector)
    return vector.type.lanes
