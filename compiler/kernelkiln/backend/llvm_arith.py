"""The `arith` primitives as LLVM instructions, the same for every target."""

from __future__ import annotations

from kernelkiln.backend.llvm_types import filled, overload, type_name
from kernelkiln.backend.llvm_writer import FunctionWriter, Typed
from kernelkiln.dialects import arith
from kernelkiln.ir.types import BOOL, Type, element_of

# For floats, for signed integers, and for unsigned integers and bools.
_INSTRUCTIONS = {
    "arith.add": ("fadd", "add", "add"),
    "arith.sub": ("fsub", "sub", "sub"),
    "arith.mul": ("fmul", "mul", "mul"),
    "arith.div": ("fdiv", "", ""),
    "arith.quotient": ("", "sdiv", "udiv"),
    "arith.rem": ("", "srem", "urem"),
    "arith.and": ("", "and", "and"),
    "arith.or": ("", "or", "or"),
    "arith.xor": ("", "xor", "xor"),
    "arith.shl": ("", "shl", "shl"),
    "arith.shr": ("", "ashr", "lshr"),
    "arith.eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "arith.ne": ("fcmp une", "icmp ne", "icmp ne"),
    "arith.lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "arith.le": ("fcmp ole", "icmp sle", "icmp ule"),
    "arith.gt": ("fcmp ogt", "icmp sgt", "icmp ugt"),
    "arith.ge": ("fcmp oge", "icmp sge", "icmp uge"),
}
_FLOAT_INTRINSICS = {
    "arith.abs": "fabs",
    "arith.sqrt": "sqrt",
    "arith.copysign": "copysign",
    "arith.fma": "fmuladd",
    "arith.floor": "floor",
    "arith.ceil": "ceil",
    "arith.trunc": "trunc",
    "arith.rint": "rint",
}
# Not `nnan` or `ninf`: even under fast_math, NaN and infinity stay values.
_FAST = "contract reassoc arcp nsz"


def emit(out: FunctionWriter, op: arith.Elementwise, operands: list[Typed]) -> Typed:
    result, x = op.result.type, operands[-1]
    kind, name = element_of(x.type).kind, op.name
    if name in _INSTRUCTIONS:
        instruction = _INSTRUCTIONS[name][{"f": 0, "i": 1}.get(kind, 2)]
        flags = f" {_FAST}" if op.fast else ""
        value = out.compute(result, f"{instruction}{flags} {operands[0]}, {x.name}")
        can_be_poison = name in ("arith.shl", "arith.shr") and x.name.startswith("%")
        return _frozen(out, value) if can_be_poison else value
    if kind == "f" and name in _FLOAT_INTRINSICS:
        return out.call(f"llvm.{_FLOAT_INTRINSICS[name]}.{overload(result)}", result, *operands)
    match name:
        case "arith.abs" if kind == "i":
            return out.call(f"llvm.abs.{overload(result)}", result, x, Typed(BOOL, "false"))
        case "arith.abs":
            return x
        case "arith.neg" if kind == "f":
            return out.compute(result, f"fneg {x}")
        case "arith.neg":
            return out.compute(result, f"sub {type_name(result)} zeroinitializer, {x.name}")
        case "arith.not":
            return out.compute(result, f"xor {x}, {filled(result, '-1')}")
        case "arith.select":
            return out.compute(result, f"select {', '.join(map(str, operands))}")
        case "arith.bitcast":
            return out.compute(result, f"bitcast {x} to {type_name(result)}")
    op.require(name == "arith.convert", "has no lowering to LLVM")
    return convert(out, x, result)


def convert(out: FunctionWriter, x: Typed, to: Type) -> Typed:
    old, new = element_of(x.type), element_of(to)
    if old.kind == "f" and new.kind == "f":
        instruction = "fpext" if new.bits > old.bits else "fptrunc"
    elif old.kind == "f":
        instruction = "fptosi" if new.kind == "i" else "fptoui"
        return _frozen(out, out.compute(to, f"{instruction} {x} to {type_name(to)}"))
    elif new.kind == "f":
        instruction = "sitofp" if old.kind == "i" else "uitofp"
    elif new.bits == old.bits:
        return Typed(to, x.name)
    else:
        instruction = "trunc" if new.bits < old.bits else "sext" if old.kind == "i" else "zext"
    return out.compute(to, f"{instruction} {x} to {type_name(to)}")


def _frozen(out: FunctionWriter, value: Typed) -> Typed:
    """Where LLVM would give poison, which spreads, give some ordinary value."""
    return out.compute(value.type, f"freeze {value}")
