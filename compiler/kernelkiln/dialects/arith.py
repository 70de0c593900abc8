"""Constants and elementwise ops. `scalar_ops` lists the latter, the `math` ones included."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from kernelkiln.dialects import mem
from kernelkiln.dialects.scalar_ops import SCALAR_OPS, ScalarOp
from kernelkiln.ir.core import OP_CLASSES, Attribute, Op, Value, insert
from kernelkiln.ir.syntax import OpParser, OpPrinter
from kernelkiln.ir.types import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    SCALAR_OF_DTYPE,
    Scalar,
    Type,
    element_of,
    with_element,
)

HALVES = (F16, BF16)
"""The floats that are stored in their own format, and computed in f32."""
ON_HALVES = ("arith.add", "arith.sub", "arith.mul")
"""But for these, on a GPU."""
PARTS = {C64: F32, C128: F64}


class Constant(Op, name="arith.constant"):
    pure = True
    arity = (0, 1, 0)
    value = Attribute[Any]()
    """A NumPy scalar of the result's type."""

    def verify(self) -> None:
        is_scalar = isinstance(self.value, np.generic)
        self.require(
            is_scalar and SCALAR_OF_DTYPE[self.value.dtype] is self.result.type,
            "needs a value of its result's type",
        )

    def print(self, printer: OpPrinter) -> None:
        printer.write(" " + printer.attribute(self.value))

    @classmethod
    def parse(cls, parser: OpParser, name: str, result_count: int) -> Op:
        value = parser.attribute()
        value = np.bool_(value) if isinstance(value, bool) else value
        scalar = SCALAR_OF_DTYPE[value.dtype] if isinstance(value, np.generic) else BOOL
        return cls(name, (), [scalar], {"value": value}, (), None)


class Has(Op, name="arith.has"):
    """Whether the target has a feature (see `targets`). It is a constant once that is chosen."""

    pure = True
    arity = (0, 1, 0)
    feature = Attribute[str]()


class Elementwise(Op):
    """Any row of `SCALAR_OPS`."""

    pure = True
    arity = (None, 1, 0)
    fast = Attribute(False)
    """It may be contracted, reassociated, or computed through a reciprocal."""

    @property
    def definition(self) -> ScalarOp:
        return SCALAR_OPS[self.name]

    def verify(self) -> None:
        types = [value.type for value in self.operands]
        if complaint := _misfit(self.name, self.result.type, *types):
            self.require(False, complaint)


@lru_cache(maxsize=4096)
def _misfit(name: str, result: Type, *operands: Type) -> str | None:
    """Most ops are of this kind, and few of them differ in their types."""
    definition = SCALAR_OPS[name]
    if len(operands) != definition.arity:
        return f"takes {definition.arity} operands"
    type_ = operands[-1]
    wanted = [type_] * definition.arity
    if name == "arith.select":
        wanted[0] = with_element(type_, BOOL)
    if list(operands) != wanted:
        return "mixes operand types"
    if element_of(type_).kind not in definition.kinds:
        return f"does not take {type_}"
    element = _result_element(definition, element_of(type_), element_of(result))
    return None if result == with_element(type_, element) else "has the wrong result type"


OP_CLASSES.update(dict.fromkeys(SCALAR_OPS, Elementwise))


def constant(value: Any, scalar: Scalar) -> Value:
    return Constant.build((), [scalar], value=scalar.dtype.type(value)).result


def elementwise(name: str, *operands: Value, to: Scalar = BOOL) -> Value:
    """Build one of `SCALAR_OPS`. `to` is the result's element type, for the ops that state it."""
    last = operands[-1]
    type_ = with_element(last.type, _result_element(SCALAR_OPS[name], last.element, to))
    return insert(Elementwise(name, operands, [type_], {}, (), None)).result


def cast(value: Value, to: Scalar) -> Value:
    """As NumPy's `astype`, but a float saturates to an integer."""
    return value if value.element is to else elementwise("math.cast", value, to=to)


def before_widening(value: Value) -> Value:
    """The truth or the narrower integer that it is a cast of, or else itself."""
    source = value.op.operands[0] if value.op and value.op.name == "math.cast" else value
    is_narrow = source.element.kind in "biu" and source.element.size < value.element.size
    return source if is_narrow else value


def computed_in(element: Scalar) -> Scalar:
    return F32 if element in HALVES else element


def widened(value: Value) -> Value:
    return cast(value, computed_in(value.element))


def parts(z: Value) -> list[Value]:
    """The real one, and the imaginary one."""
    return [elementwise(name, z) for name in ("arith.real", "arith.imag")]


def constant_of(value: Value) -> Any | None:
    return value.op.value if isinstance(value.op, Constant) else None


_DIVISIONS = ("math.floor_divide", "math.remainder")


def cost_of(op: Op) -> int:
    """About how many simple instructions the op takes for one element."""
    if isinstance(op, Elementwise):
        if op.name in _DIVISIONS and (divisor := _constant_divisor(op)):
            return _cost_of_dividing(divisor, op.result.element)
        is_costlier = op.operands[-1].element in PARTS and op.name not in ("arith.add", "arith.sub")
        return op.definition.cost * (8 if is_costlier else 1)
    if isinstance(op, mem.Gather):
        return 10
    if isinstance(op, mem.Lookup):
        return 2 * len(op.axes) + 4 * len(op.runs) + 2 * len(op.results)
    if isinstance(op, mem.Note):
        return 3
    if op.attrs.get("rare"):
        return 1 + sum(map(cost_of, op.regions[1].ops))
    # Most targets have any feature that is asked about.
    asks_target = op.name == "scf.if" and isinstance(op.operands[0].op, Has)
    regions = op.regions[:1] if asks_target else op.regions
    return _turns(op) * sum(cost_of(inner) for region in regions for inner in region.ops)


def _constant_divisor(op: Op) -> int | None:
    divisor = op.operands[1]
    if divisor.op and divisor.op.name == "hlo.splat":
        (divisor,) = divisor.op.operands
    number = constant_of(divisor)
    return int(number) if number is not None and divisor.element.kind in "iu" else None


def _cost_of_dividing(divisor: int, element: Scalar) -> int:
    """It is a shift, or else a multiplication, which lanes of 64 bits lack."""
    return 1 if divisor > 0 and divisor.bit_count() == 1 else 8 if element.size < 8 else 20


def _turns(op: Op) -> int:
    """How often a loop with constant bounds goes round, and otherwise 1."""
    bounds: list[Any] = [constant_of(value) for value in op.operands[:3]]
    return len(range(*bounds)) if op.name == "scf.for" and None not in bounds else 1


def _result_element(definition: ScalarOp, own: Scalar, stated: Scalar) -> Scalar:
    match definition.result:
        case "bool":
            return BOOL
        case "stated":
            return stated
        case "real":
            return PARTS.get(own, own)
        case "complex":
            return C128 if own is F64 else C64
    return own
