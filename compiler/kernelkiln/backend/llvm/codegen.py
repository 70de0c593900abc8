"""Runs LLVM. Some of its errors end the process, so only workers call this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from kernelkiln.backend.llvm import quadratic


def compile_to_object(
    text: str,
    triple: str,
    processor: str,
    edit: Callable[[Any], None] | None = None,
    *,
    in_order: bool = False,
    has_loops: bool = False,
) -> bytes:
    """With `in_order`, the instructions keep the order that the text gives them.

    `has_loops` is for a user's own loops, whose repeated loads no schedule has removed.
    """
    machine = _machine(triple, processor)
    module = _optimised(text, machine, 2 if has_loops else 1, edit)
    if triple.startswith("x86_64") and quadratic.has_long_blocks(text):
        module = llvm.parse_assembly(quadratic.cut_long_blocks(str(module)), llvm.create_context())
    with (
        _switched("enable-misched", not in_order, usual=True),
        _switched("disable-machine-licm", quadratic.has_many_constants(text), usual=False),
        # It makes a branch of a choice that the next turn waits for, whatever the data are like.
        _switched("x86-cmov-converter", not has_loops, usual=True),
    ):
        return bytes(machine.emit_object(module))


def compile_in_haste(text: str, triple: str, processor: str) -> bytes:
    """For the simulator, where most kernels take far longer to compile than to run."""
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return bytes(_machine(triple, processor, effort=0).emit_object(module))


def compile_to_assembly(text: str, triple: str, processor: str) -> str:
    machine = _machine(triple, processor)
    return str(machine.emit_assembly(_optimised(text, machine)))


@contextmanager
def _switched(option: str, value: bool, *, usual: bool) -> Iterator[None]:
    """LLVM has such options only for the whole process."""
    llvm.set_option("", f"-{option}={value}")
    try:
        yield
    finally:
        llvm.set_option("", f"-{option}={usual}")


@cache
def _machine(triple: str, processor: str, effort: int = 2) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # This pass turns `q * q[:, 1:2]` into `q * q` if the channels are shuffled.
    llvm.set_option("", "-disable-vector-combine")
    # Once stated, it overrules a target's default, and PTX would depend on what came before.
    llvm.set_option("", "-enable-misched=True")
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=processor, opt=effort, reloc="pic", codemodel="small"
    )


def _optimised(
    text: str, machine: Any, effort: int = 1, edit: Callable[[Any], None] | None = None
) -> Any:
    module = llvm.parse_assembly(text, llvm.create_context())
    module.data_layout = str(machine.target_data)
    if edit:
        edit(module)
    module.verify()
    # The schedules have already vectorised and unrolled as they see fit.
    tuning = llvm.create_pipeline_tuning_options(speed_level=effort)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return module
