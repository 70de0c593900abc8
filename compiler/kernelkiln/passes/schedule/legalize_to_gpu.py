"""Turn each dispatch of the GPU program into launches, and the host code that sizes them.

    seq.dispatch_nest %nest {...}
becomes
    %count = seqll.nest_count %nest, ...
    %blocks = <enough for %count>
    gpu.launch %blocks {threads = 256} {
      <a loop over this thread's elements>
    }
"""

from __future__ import annotations

from kernelkiln.abi import INDEX_ERROR, VERDICTS, WORD, Status
from kernelkiln.dialects import builtin, gpu, matmul, ptr, scf, seq, seqll
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value, insert
from kernelkiln.ir.rewriter import Patterns, convert_partially, remove_dead_ops
from kernelkiln.ir.types import I64, PTR, MemRef
from kernelkiln.schedules.gpu import delivery, elementwise, reduce, serial
from kernelkiln.schedules.gpu.matmul import schedule_matmul


def legalize_to_gpu(module: builtin.Module) -> None:
    options = module.options

    def launch(op: seq.DispatchNest) -> list[Value]:
        pattern = serial if op.serial else reduce if op.has_rows else elementwise
        pattern.schedule(op, options)
        return []

    def multiply(op: matmul.OfNest) -> list[Value]:
        schedule_matmul(op)
        for epilogue in op.region.body:
            insert(epilogue)
        return []

    def check(op: seq.Check) -> list[Value] | None:
        if not _is_on_device(op):
            return None
        _report_later(op, module.sym_name)
        return []

    patterns: Patterns = {seq.DispatchNest: launch, matmul.OfNest: multiply, seq.Check: check}
    for function in module.functions:
        if function.device == "gpu":
            # Work goes on after a failed check on the device, so it must not overwrite arguments.
            if any(map(_is_on_device, function.region.find(seq.Check))):
                for output in function.region.find(seq.Output):
                    output.in_place = ()
            convert_partially(function, patterns)
            remove_dead_ops(function.region)


def _is_on_device(check: seq.Check) -> bool:
    return isinstance(check.operands[0].type, MemRef)


def _report_later(op: seq.Check, variant: str) -> None:
    """Record a failure on the device. The host need not wait: each access checks its own bounds."""
    verdict = ptr.cast(Num(seq.Data.build(op.operands, [PTR]).result), gpu.GLOBAL)
    word = ptr.cast(seqll.IndexErrorWord.call(), gpu.GLOBAL)
    error = ptr.as_integer(ptr.address_of(INDEX_ERROR.words(message=op.message, variant=variant)))
    delivery.offer()
    with gpu.launch("verdict", 1, 1), scf.when(ptr.load(I64, verdict, align=WORD).ne(0)):
        delivery.post(error + VERDICTS.index(Status[op.status]), word)
