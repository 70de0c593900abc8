"""Give each kind of device among the targets its own copy of the host program.

    func.func @softmax(...)
becomes
    func.func @softmax(...) attributes {device = "cpu"}
    func.func @softmax(...) attributes {device = "gpu"}

Both vendors share the GPU copy until `lower-to-library-call`, which also gives each its symbol.
The stub of a deferred variant touches no array, so one copy, for `host`, serves every device.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, jit
from kernelkiln.ir.core import Value, insert
from kernelkiln.ir.rewriter import convert_partially


def assign_devices(module: builtin.Module) -> None:
    targets = module.targets
    devices = [name for name, used in (("cpu", targets.cpus), ("gpu", targets.gpus)) if used]

    def copy_for_each_device(function: builtin.Func) -> list[Value] | None:
        if function.device:
            return None
        for device in ["host"] if function.region.find(jit.Execute) else devices:
            insert(function.clone({})).device = device
        return []

    convert_partially(module, {builtin.Func: copy_for_each_device})
