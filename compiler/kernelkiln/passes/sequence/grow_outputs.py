"""Let a result that starts with a whole argument grow in place, as a cache of keys does.

    %y = seq.output {index = 0}
    seq.dispatch <copies %past to the start of %y>
    seq.dispatch <writes the rest of %y>
becomes
    %y = seq.output {index = 0, extends = 1}
    scf.if <%y does not start where %past does> { seq.dispatch <copies> }
    seq.dispatch <writes the rest of %y>

A caller who passes `cache[:, :n]`, with `out=cache[:, :n + 1]`, then pays for the new part alone.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, ptr, scf, seq
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import identity, without_units
from kernelkiln.ir.types import PTR
from kernelkiln.passes.aliases import Aliases, base_of
from kernelkiln.passes.effects import written_by
from kernelkiln.passes.sequence.overlaps import are_apart, in_base


def grow_outputs(module: builtin.Module) -> None:
    for function in module.functions:
        region = function.region
        starts = [op for op in region.ops if copies_a_start(op, region.args)]
        if not starts or function.attrs.get("written"):
            continue
        aliases = Aliases(region)
        writes: dict[Value, list[Value]] = {}
        for array in (array for op in region.ops for array in written_by(op)):
            for root in aliases.roots(array):
                writes.setdefault(root, []).append(array)
        for copy in starts:
            start = copy.operands[1]
            if all(own is start or are_apart(own, start) for own in writes[base_of(start)]):
                _skip_if_in_place(region, copy)


def copies_a_start(op: Op, parameters: list[Value]) -> bool:
    if not (isinstance(op, seq.Dispatch) and op.access == ("read", "write")) or op.region.body:
        return False
    space = op.arrays[0].shaped.shape
    (source, at), (target, to) = (in_base(array, identity(space)) for array in op.arrays)
    if source not in parameters or not isinstance(target.op, seq.Output) or source.shaped.lead:
        return False
    own = source.shaped.shape
    is_whole = without_units(own) == space and [e for e in at if e.terms] == list(identity(space))
    is_copy = op.region.yielded == op.region.args
    return is_copy and is_whole and at == to and own != target.shaped.shape


def _skip_if_in_place(region: Region, copy: Op) -> None:
    source, target = map(base_of, copy.operands)
    assert isinstance(target.op, seq.Output)
    target.op.extends = region.args.index(source)
    guarded = Region()
    with building(guarded, copy.location):
        old, new = (
            ptr.as_integer(Num(seq.Data.build([own], [PTR]).result)) for own in (source, target)
        )
        with scf.when(old.ne(new)):
            insert(copy)
    place = region.ops.index(copy)
    region.ops[place : place + 1] = guarded.ops
