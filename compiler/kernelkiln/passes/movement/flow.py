"""What the passes on movement know of a region: who uses each tensor, and how it is computed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from kernelkiln.dialects import arith, builtin, hlo
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.rewriter import substitute
from kernelkiln.passes.effects import regions_with_fixed_ops
from kernelkiln.passes.fuse.simplify import simplify
from kernelkiln.passes.fusion_facts import can_fuse, tensors_in

_LONGEST_FORMULA = 100

Visit = Callable[[Op], Sequence[Value] | None]
"""It sees the ops as they were, and may build what stands for their results."""


@dataclass(frozen=True)
class Formula:
    """How elementwise ops compute a tensor from others of its shape."""

    steps: list[Op]
    leaves: list[Value]
    """Without the splats."""
    is_private: bool
    """Nothing else uses the steps before the last."""

    @property
    def cost(self) -> int:
        return sum(map(arith.cost_of, self.steps))


class Flow:
    def __init__(self, region: Region, fixed: set[Op]) -> None:
        self.region = region
        self.free = {op for op in region.ops if op not in fixed}
        """Its own ops, but for those that must not be computed any later than they are."""
        self.users: dict[Value, list[Op]] = defaultdict(list)
        for op in region.ops:
            for value in dict.fromkeys(tensors_in(op.uses())):
                self.users[value].append(op)

    def rewrite(self, visit: Visit) -> bool:
        """Whether it has replaced anything."""
        ops, self.region.ops = self.region.ops, []
        replaced: dict[Value, Value] = {}
        with building(self.region) as cursor:
            for op in ops:
                cursor.location = op.location
                insert(op)
                if op in self.free and (new := visit(op)):
                    replaced.update(zip(op.results, new, strict=True))
        for op in self.region.ops if replaced else ():
            substitute(op, replaced)
        return bool(replaced)

    def is_in_memory(self, value: Value) -> bool:
        while isinstance(value.op, hlo.View):
            value = value.op.operands[0]
        return not (value.op and (can_fuse(value.op) or isinstance(value.op, hlo.Positions)))

    def formula(
        self, value: Value, kinds: tuple[type[Op], ...] = (arith.Elementwise,)
    ) -> Formula | None:
        """Its steps are ops of these kinds. A roll or a pad is always a leaf."""
        seen, steps = [value], []
        for own in seen:
            if (
                isinstance(own.op, kinds)
                and own.op in self.free
                and not own.op.attrs.get("has_borders")
            ):
                steps.append(own.op)
                seen += [each for each in dict.fromkeys(own.op.operands) if each not in seen]
            if len(steps) > _LONGEST_FORMULA:
                return None
        leaves = [own for own in seen if own.op not in steps and not isinstance(own.op, hlo.Splat)]
        is_private = all(user in steps for op in steps[1:] for user in self.users[op.result])
        return Formula(steps, leaves, is_private)


def flows(module: builtin.Module, wanted: type[Op]) -> Iterator[Flow]:
    """Of each region for the CPU that has such an op."""
    for function in (function for function in module.functions if function.device == "cpu"):
        for region, fixed in regions_with_fixed_ops(function.region):
            if any(isinstance(op, wanted) for op in region.ops):
                yield Flow(region, fixed)


def rewrite_flows(
    module: builtin.Module, wanted: type[Op], visitor: Callable[[Flow], Visit], rounds: int = 1
) -> None:
    """Rewrite and simplify so many times, or until nothing changes."""
    for _ in range(rounds):
        changes = [flow.rewrite(visitor(flow)) for flow in list(flows(module, wanted))]
        if not any(changes):
            return
        simplify(module)


def computed_again(value: Value, shape: Shape, known: dict[Value, Value]) -> Value:
    """Its formula in another shape, from what stands for the leaves."""
    if value not in known:
        op = value.op
        assert op
        if isinstance(op, hlo.Splat):
            return hlo.splat(op.operands[0], shape)
        operands = [computed_again(operand, shape, known) for operand in op.operands]
        known[value] = hlo.like(op, operands)
    return known[value]
