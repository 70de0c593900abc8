"""Hand the whole call over to its deferred code, once the caller's results have been checked.

    %y = jit.execute %callable, %x
    func.return %y
becomes
    jit.check_output {index = 0, type = <that of %y>}
    jit.execute %callable
    func.return

So deferred code runs just as it would have ahead of time, with no buffer or copy in between, and
the stages that follow find no tensor to fuse or to place.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, jit
from kernelkiln.ir.core import building


def forward_jit(module: builtin.Module) -> None:
    for function in module.functions:
        for call in function.region.find(jit.Execute):
            if call.results or len(call.operands) > 1:
                _forward(function, call)


def _forward(function: builtin.Func, call: jit.Execute) -> None:
    region = function.region
    callable_, *operands = call.operands
    call.require(
        region.body[-1] is call and operands == region.args and call.results == region.yielded,
        "must take its function's parameters, and give its results",
    )
    del region.ops[-2:]
    with building(region, call.location):
        for index, result in enumerate(call.results):
            check = jit.CheckOutput.build(index=index, type=result.shaped)
            if function.attrs.get("data_sized"):
                check.is_late = True
        jit.Execute.build([callable_])
        builtin.Return.build()
