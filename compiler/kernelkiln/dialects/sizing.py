"""When the shapes of a function's results are known. It reads a function as it was imported."""

from __future__ import annotations

from kernelkiln.abi import Sizing
from kernelkiln.dialects import arith, builtin, hlo, memref, scf, shape
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import Extent, Variable
from kernelkiln.ir.types import MemRef, Scalar, Shaped

_OF_SCALARS = (
    arith.Constant, arith.Elementwise, hlo.Splat, hlo.Extract, memref.Load, shape.ExtentOf,
    shape.Bind, shape.Failing, scf.If, scf.For, scf.While, scf.Yield,
)  # fmt: skip


def sizing_of(function: builtin.Func) -> Sizing:
    wanted = {v for result in function.region.yielded for v in _variables_in(result)}
    if not wanted:
        return Sizing.SHAPES
    bound = {op.variable for op in early_ops(function) if isinstance(op, shape.Bind)}
    return Sizing.VALUES if wanted <= bound else Sizing.DATA


def early_ops(function: builtin.Func) -> list[Op]:
    """Those of its own region that need only its scalar arguments and its arguments' shapes."""
    known = {argument for argument in function.region.args if isinstance(argument.type, Scalar)}
    bound: set[Variable] = set()
    early = []
    for op in function.region.body:
        within = [op, *(inner for region in op.regions for inner in region.walk())]
        if not (known.issuperset(op.uses()) and all(map(_is_of_scalars, within))):
            continue
        own = {inner.variable for inner in within if isinstance(inner, shape.Bind)}
        extents = [a for inner in within for a in inner.attrs.values() if isinstance(a, Extent)]
        if all(extent.variables() <= bound | own for extent in extents):
            early.append(op)
            known.update(op.results)
            bound |= own if isinstance(op, shape.Bind) else set()
    return early


def parameters_by_variable(function: builtin.Func) -> dict[Variable, int]:
    """The positions of the scalar arguments that are bound to variables just as they are."""
    found = {}
    for bind in function.region.ops:
        if isinstance(bind, shape.Bind):
            number = bind.operands[0]
            while number.op and _keeps_its_value(number.op):
                number = number.op.operands[0]
            if number in function.region.args and isinstance(number.type, Scalar):
                found[bind.variable] = function.region.args.index(number)
    return found


def _keeps_its_value(op: Op) -> bool:
    if op.name in ("arith.convert", "math.cast"):
        source = op.operands[0].element
        return source.kind in "iu" and source.size <= op.result.element.size
    return isinstance(op, hlo.Splat | hlo.Extract | memref.Load) and len(op.operands) == 1


def _variables_in(value: Value) -> set[Variable]:
    extents = value.type.shape if isinstance(value.type, Shaped) else ()
    return {variable for extent in extents for variable in extent.variables()}


def _is_of_scalars(op: Op) -> bool:
    """Front ends build scalar work on tensors of rank 0 too."""
    types = [result.type for result in op.results]
    has_arrays = any(isinstance(t, MemRef) or (isinstance(t, Shaped) and t.shape) for t in types)
    return isinstance(op, _OF_SCALARS) and not has_arrays
