"""Give the CPU and the GPUs their own copies of a function that they run in different ways, early.

    func.func @model(...)
becomes
    func.func @model(...) attributes {device = "cpu"}
    func.func @model(...) attributes {device = "gpu"}

The CPU's copy gets packed weights, and the GPUs' narrow factors. Each keeps its own form of a scan,
a sort, a scatter, a stencil, a join or a check of indices. All of that changes what is fused.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, hlo, scf
from kernelkiln.ir.core import Op
from kernelkiln.ir.extent import ZERO
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.fuse.copy_frames import has_frame_to_copy
from kernelkiln.passes.fuse.split_reductions import first_stage
from kernelkiln.passes.joins import parts_of
from kernelkiln.passes.movement.pick_elements import picks_from_formula
from kernelkiln.passes.movement.stage_windows import slides_to_stage
from kernelkiln.passes.products.regrouping import is_product


def part_devices(module: builtin.Module) -> None:
    copy_for_each_device(module, lambda function: any(map(_differs, function.region.walk())))


def _differs(op: Op) -> bool:
    question = op.operands[0].op if isinstance(op, scf.If) else None
    is_check = isinstance(op, hlo.Check) and op.indexes is not None
    asks = isinstance(question, arith.Has) and question.feature == "gpu"
    if op.attrs.get("has_borders") or (isinstance(op, hlo.View) and _reads_neighbours(op)):
        return True
    if (
        (isinstance(op, hlo.Update) and parts_of(op))
        or slides_to_stage(op)
        or picks_from_formula(op)
    ):
        return True
    return asks or is_check or is_product(op) or bool(first_stage(op)) or has_frame_to_copy(op)


def _reads_neighbours(view: hlo.View) -> bool:
    """Of a computed value. A CPU may store that, where a GPU computes it again."""
    is_moved = (len(at.axes()) > 1 or (at.axes() and at.origin() != ZERO) for at in view.index)
    return view.operands[0].op is not None and any(is_moved)
