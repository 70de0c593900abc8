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
assertions stay behind, so that a call with wrong shapes compiles nothing.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, jit, shape
from kernelkiln.ir.core import Region, Value, building, inline, types_of


def cluster_jit(module: builtin.Module) -> None:
    options = module.options
    for function in module.functions:
        region = function.region
        if options.defers(types_of(region.args)) and not region.find(jit.Execute):
            _cluster(function)


def _cluster(function: builtin.Func) -> None:
    region, cluster = function.region, Region()
    assertions = [op for op in region.ops if isinstance(op, shape.Assert)]
    region.ops = [op for op in region.ops if not isinstance(op, shape.Assert)]
    cluster.args = [Value(argument.type, hint=argument.hint) for argument in region.args]
    with building(cluster, function.location):
        jit.Yield.build(inline(region, cluster.args))
    region.ops = [*assertions]
    with building(region, function.location):
        callable_ = jit.Compile.build((), [jit.CALLABLE], [cluster]).result
        call = jit.Execute.build([callable_, *region.args], types_of(cluster.yielded))
        builtin.Return.build(call.results)
