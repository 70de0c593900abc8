"""Move the work of each variant that the `jit` option names into a region of its own.

    func.func @f(%x: tensor<?xf64>) {
      shape.assert ...
      %y = math.exp %x
      func.return %y
becomes
    func.func @f(%x: tensor<?xf64>) {
      shape.assert ...
      %callable = jit.compile {
      ^bb0(%x: tensor<?xf64>):
        %y = math.exp %x
        jit.yield %y
      }
      %y = jit.execute %callable, %x
      func.return %y

All the tensor ops form one run, so that they fuse as they would ahead of time. Every parameter
comes in, in its own order, since even one that is not read may be the source of an extent. The
assertions stay behind, so that a call with wrong shapes compiles nothing, unless
something that the caller would notice comes before them.
"""

from __future__ import annotations

from itertools import takewhile

from kernelkiln.dialects import builtin, jit, memref, shape
from kernelkiln.ir.core import Op, Region, Value, building, inline, types_of


def cluster_jit(module: builtin.Module) -> None:
    options = module.options
    for function in module.functions:
        region = function.region
        if options.defers(types_of(region.args)) and not region.find(jit.Execute):
            _cluster(function)


def _cluster(function: builtin.Func) -> None:
    region, cluster = function.region, Region()
    assertions = _early_assertions(function)
    region.ops = [op for op in region.ops if op not in assertions]
    if _sizes_results_late(function):
        function.attrs["data_sized"] = True
    cluster.args = [Value(argument.type, hint=argument.hint) for argument in region.args]
    with building(cluster, function.location):
        jit.Yield.build(inline(region, cluster.args))
    region.ops = [*assertions]
    with building(region, function.location):
        callable_ = jit.Compile.build((), [jit.CALLABLE], [cluster]).result
        call = jit.Execute.build([callable_, *region.args], types_of(cluster.yielded))
        builtin.Return.build(call.results)


def _sizes_results_late(function: builtin.Func) -> bool:
    """Whether a result's shape needs a variable, or an assertion, that goes into the region."""
    extents = [extent for result in function.region.yielded for extent in result.shaped.shape]
    has_assertions = any(isinstance(op, shape.Assert) for op in function.region.ops)
    return any(e.variables() or (has_assertions and not e.never_negative) for e in extents)


def _early_assertions(function: builtin.Func) -> list[Op]:
    def is_noticed(op: Op) -> bool:
        if isinstance(op, memref.Assign | memref.Store):
            return bool(function.attrs.get("written"))
        is_raise = isinstance(op, shape.Checking) and bool(op.exception)
        return is_raise or any(is_noticed(inner) for own in op.regions for inner in own.ops)

    first = takewhile(lambda op: not is_noticed(op), function.region.ops)
    return [op for op in first if isinstance(op, shape.Assert) and not op.value.variables()]
