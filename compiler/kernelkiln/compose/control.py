"""Branches and loops over tensors. Those that depend on data make the host wait for the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kernelkiln.abi import Status
from kernelkiln.compose import exceptions
from kernelkiln.dialects import arith, hlo, scf
from kernelkiln.dialects.num import Num, nums, values
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I64, Tensor

Tensors = Sequence[Value]

_MOST_HOST_STEPS = 5


def on_host(tensor: Value) -> Num:
    """A bool or an integer of rank 0, as an i64 scalar. What the host has is not fetched."""
    if _host_has(tensor):
        return Num(_as_scalar(tensor)).to(I64)
    return Num(hlo.Extract.build([Num(tensor).to(I64).value], [I64]).result)


def _host_has(tensor: Value, steps: int = _MOST_HOST_STEPS) -> bool:
    """Whether it is a scalar or an extent, or a short integer formula of those."""
    op = tensor.op
    if not (steps and isinstance(op, arith.Elementwise)):
        return isinstance(op, hlo.Splat)
    is_plain = op.name.startswith("arith.") or (op.name == "math.cast" and tensor.element is I64)
    return is_plain and all(
        operand.element.kind in "biu" and _host_has(operand, steps - 1) for operand in op.operands
    )


def _as_scalar(tensor: Value) -> Value:
    op = tensor.op
    assert op
    if isinstance(op, hlo.Splat):
        return op.operands[0]
    name = "arith.convert" if op.name == "math.cast" else op.name
    return arith.elementwise(name, *map(_as_scalar, op.operands), to=tensor.element)


def branch(
    condition: Value, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
) -> list[Value]:
    """Both branches must give tensors of the same types."""
    chosen = scf.choose(on_host(condition).ne(0), lambda: nums(then()), lambda: nums(otherwise()))
    return values(chosen)


def while_loop(
    first: Tensors,
    condition: Callable[[list[Value]], Value],
    body: Callable[[list[Value]], Tensors],
) -> list[Value]:
    return values(
        scf.repeat(
            nums(first),
            lambda carried: on_host(condition(values(carried))).ne(0),
            lambda carried: nums(body(values(carried))),
        )
    )


def for_loop(
    start: Value, stop: Value, first: Tensors, body: Callable[[Value, list[Value]], Tensors]
) -> list[Value]:
    """The bounds have rank 0. `body` gets the counter as a tensor<i64>."""

    def turn(counter: Num, carried: list[Num]) -> list[Num]:
        return nums(body(hlo.splat(counter.value, ()), values(carried)))

    return values(scf.fold(on_host(start), on_host(stop), 1, nums(first), turn))


def anywhere(truths: Num) -> Num:
    """Whether any element of a bool tensor is set."""
    every_axis = range(len(truths.value.shaped.shape))
    return Num(hlo.reduce_by("arith.or", truths.value, every_axis, False)) if every_axis else truths


def fail_if(is_bad: Num, status: Status, message: str) -> None:
    """Fail the call if a bool scalar is set, or any element of a bool tensor."""
    if isinstance(is_bad.type, Tensor):
        is_bad = anywhere(is_bad)
        is_bad = Num(_as_scalar(is_bad.value)) if _host_has(is_bad.value) else is_bad
    hlo.Check.build([is_bad.to(I64).value], status=status.name, message=message)


def raise_if(is_bad: Num, exception: type[BaseException], parts: Sequence[exceptions.Part]) -> None:
    """Raise it in the caller if a bool scalar is set. The parts, joined, are its whole message."""
    template, words = exceptions.spell_message(parts)
    hlo.Check.build(
        values([is_bad.to(I64), *words]),
        status=exceptions.status_of(exception).name,
        exception=exceptions.spell_class(exception),
        message=template,
    )
