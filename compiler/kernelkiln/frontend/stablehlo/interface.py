"""How a kernel's parameters become the arguments of its function.

JAX leaves out the arguments that a function does not use, and adds some of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.stablehlo.files import Contents
from kernelkiln.frontend.stablehlo.platforms import PLATFORM_INDEX, chosen_platform
from kernelkiln.frontend.stablehlo.program import Array, Block, Declared, Operation

_MOST_NAMED = 12
_KEEP_UNUSED = (
    "JAX drops the arguments that a function does not use, and its text does not say which. To "
    "keep them, export jit(f, keep_unused=True), or build what exported.serialize() gives."
)


@dataclass(frozen=True)
class Interface:
    parameters: list[Declared]
    sources: list[int | Array]
    """For each argument of the function: the number of a parameter, or a constant."""
    dimensions: list[str]
    """The symbolic dimensions that are left for the caller to pass."""
    usage: str
    """For a caller who may expect other parameters."""


def interface_of(functions: dict[str, Operation], name: str, contents: Contents) -> Interface:
    function = functions[name]
    body, export = function.blocks[0], contents.export if name == "main" else None
    own = [pair for pair in body.arguments if body.global_constants.get(pair[0]) != PLATFORM_INDEX]
    originals = export.arguments if export else [None] * len(own)
    kept = [number for number, dropped in enumerate(originals) if dropped is None]
    if len(kept) != len(own):
        complaint = f"the export lists {len(kept)} arguments for @{name}, which takes {len(own)}"
        raise CompileError(complaint, function.location, "export it again, with a newer JAX")
    numbers = {argument: number for (argument, _), number in zip(own, kept, strict=True)}
    types = (declared for _, declared in own)
    platforms = export.platforms if export else []
    sources = [
        numbers[argument]
        if argument in numbers
        else np.array(chosen_platform(functions, name, platforms), declared.element.dtype)
        for argument, declared in body.arguments
    ]
    dimensions = [body.global_constants[n] for n in numbers if n in body.global_constants]
    # An export with symbolic shapes keeps every argument.
    is_whole = export or "@_wrapped_jax_export_main" in contents.text
    is_in_doubt = name == "main" and "jax.result_info" in contents.text and not is_whole
    usage = _usage(body, list(numbers)) if is_in_doubt or dimensions else ""
    return Interface([dropped or next(types) for dropped in originals], sources, dimensions, usage)


def _usage(body: Block, arguments: Sequence[str]) -> str:
    labels = body.labels | {n: f"the dimension {own}" for n, own in body.global_constants.items()}
    named = [f"arg{n} is {labels[own]}" for n, own in enumerate(arguments) if own in labels]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = ["and so on"]
    return (
        f"Of the exported function, {', '.join(named)}. {_KEEP_UNUSED}" if named else _KEEP_UNUSED
    )
