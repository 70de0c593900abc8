"""What the ops of a host program change, before `sequence` and after it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from kernelkiln.dialects import attention, builtin, hlo, matmul, memref, prologue, scf, seq, shape
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.aliases import STRUCTURED, arrays_in


def host_ops(region: Region) -> list[Op]:
    """Every op of the host program at any depth, but none from the body of a dispatch."""
    return [each for op in region.ops for each in ops_within(op)]


def host_regions(region: Region) -> Iterator[Region]:
    """It, and the bodies of its branches and loops. Inner ones come first."""
    for op in region.ops:
        for inner in () if op.isolated else op.regions:
            yield from host_regions(inner)
    yield region


def regions_with_fixed_ops(body: Region) -> Iterator[tuple[Region, set[Op]]]:
    """Each of `host_regions`, with the ops that a later write keeps from being computed later."""
    from_arrays: set[Op] = set()
    for op in host_ops(body):
        is_derived = any(v.op in from_arrays for v in op.operands if isinstance(v.type, Tensor))
        if isinstance(op, memref.Read) or (is_derived and not isinstance(op, hlo.Copy)):
            from_arrays.add(op)
    for region in host_regions(body):
        after_writes = takewhile(lambda op: not written_by(op), reversed(region.ops))
        yield region, from_arrays.difference(after_writes)


def ops_within(op: Op) -> list[Op]:
    """The op itself, and the host program's ops inside it."""
    inner = [] if op.isolated else op.regions
    return [op, *(each for region in inner for each in host_ops(region))]


def is_imperative(function: builtin.Func) -> bool:
    """Whether it computes on the host, or changes arrays. Then the order of its checks matters.

    `scalarize` notes the answer, so that it stays the same when later passes fold the evidence.
    """
    return bool(
        function.attrs.get("imperative") or any(map(_is_imperative, host_ops(function.region)))
    )


def _is_imperative(op: Op) -> bool:
    if isinstance(op, STRUCTURED):
        is_bare = not op.results and isinstance(op, scf.If)
        return is_bare or not all(isinstance(value.type, Tensor) for value in op.results)
    return isinstance(op, shape.Bind) or op.name.startswith("memref.")


def written_by(op: Op) -> list[Value]:
    """The arrays that the op, or any op inside it, may write."""
    written: list[Value] = []
    for each in ops_within(op):
        if isinstance(each, memref.Store):
            written.append(each.array)
        elif isinstance(each, memref.Assign):
            written.append(each.operands[0])
        elif isinstance(each, matmul.OfBuffers | prologue.OfBuffers):
            written.append(each.operands[2])
        elif isinstance(each, attention.OfBuffers):
            written.append(each.operands[3])
        elif isinstance(each, seq.Dispatch):
            written += arrays_in(each.operands) if each.serial else each.arrays[each.read_count :]
    return list(dict.fromkeys(written))
