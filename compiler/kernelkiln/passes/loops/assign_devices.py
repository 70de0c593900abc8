"""Give each kind of device among the targets its own copy of the host program.

    func.func @softmax(...)
becomes
    func.func @softmax(...) attributes {device = "cpu"}
    func.func @softmax(...) attributes {device = "gpu"}

Both vendors share the GPU copy until `lower-to-library-call`, which also gives each its symbol.
The stub of a deferred variant touches no array, so one copy, for `host`, serves every device.
Each copy gets the answer to `arith.has "gpu"`, before its loops are analysed.
"""

from __future__ import annotations

from functools import partial

from kernelkiln.dialects import arith, builtin, jit
from kernelkiln.dialects.num import as_num
from kernelkiln.ir.core import Value, insert
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL


def assign_devices(module: builtin.Module) -> None:
    targets = module.targets
    devices = [name for name, used in (("cpu", targets.cpus), ("gpu", targets.gpus)) if used]

    def copy_for_each_device(function: builtin.Func) -> list[Value] | None:
        if function.device:
            return None
        for device in ["host"] if function.region.find(jit.Execute) else devices:
            copy = insert(function.clone({}))
            copy.device = device
            convert_partially(copy, {arith.Has: partial(_answer, device)})
        return []

    convert_partially(module, {builtin.Func: copy_for_each_device})


def _answer(device: str, question: arith.Has) -> list[Value] | None:
    return [as_num(device == "gpu", BOOL).value] if question.feature == "gpu" else None
