"""Runs LLVM for the simulator, where most kernels take far longer to compile than to run."""

from __future__ import annotations

from functools import cache
from typing import Any

import llvmlite.binding as llvm

from kernelkiln.backend import codegen


def compile_to_object(text: str, triple: str, processor: str, optimise: bool) -> bytes:
    if optimise:
        return codegen.compile_to_object(text, triple, processor)
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return bytes(_hasty_machine(triple, processor).emit_object(module))


@cache
def _hasty_machine(triple: str, processor: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu=processor, opt=0, reloc="pic", codemodel="small")
