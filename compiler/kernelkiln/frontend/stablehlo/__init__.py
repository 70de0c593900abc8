"""StableHLO and CHLO text as a spec: each public function is a kernel.

`reader` turns the text into a `program`. `importer` goes through its ops, folding those that
compute shapes (`folding`, `facts`) and handing each of the others to the module of its family.
"""

from __future__ import annotations

import inspect
import re
from pathlib import Path
from typing import Any

from kernelkiln.abi import MAX_RANK
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects.shape import Assert
from kernelkiln.frontend.operands import as_value
from kernelkiln.frontend.signature import Parameter
from kernelkiln.frontend.spec import Declaration, Kernel
from kernelkiln.frontend.stablehlo import control, indexing, products
from kernelkiln.frontend.stablehlo.importer import Importer
from kernelkiln.frontend.stablehlo.program import Declared, Operation
from kernelkiln.frontend.stablehlo.reader import read_functions
from kernelkiln.frontend.traced import Traced, current_trace
from kernelkiln.ir.extent import Extent, Symbol

_HANDLER_MODULES = (control, indexing, products)
"""Imported for what they register, as are the families that they import."""

_BYTECODE = b"ML\xefR"
_HOW_TO_EXPORT = (
    "write text instead: in JAX, export.export(jit(f))(*shapes).mlir_module();"
    " from a file, stablehlo-translate --deserialize"
)


def read_kernels(path: Path) -> dict[str, Kernel]:
    """By name. A function called `main` is named after the file."""
    functions = read_functions(_text_of(path), str(path))
    # JAX leaves the combiners of its custom calls public.
    combiners = {
        name
        for function in functions.values()
        for op in function.blocks[0].walk()
        if isinstance(called := op.attrs.get("called_computations"), tuple)
        for name in called
    }
    kernels = {}
    for own, function in functions.items():
        if function.attrs.get("sym_visibility", "public") == "public" and own not in combiners:
            name = path.stem if own == "main" else own
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in kernels:
                note = "rename the function, or for @main the file: use ASCII letters, digits and _"
                raise CompileError(f"'{name}' cannot name this kernel", function.location, note)
            kernels[name] = _kernel(functions, own)
    if not kernels:
        raise CompileError(f"there is no public function in {path}")
    return kernels


def _text_of(path: Path) -> str:
    try:
        raw = path.read_bytes()
        if raw.startswith(_BYTECODE):
            raise CompileError(f"{path} is MLIR bytecode", note=_HOW_TO_EXPORT)
        return raw.decode("utf-8-sig")
    except OSError as fault:
        raise CompileError(f"cannot read {path}: {fault.strerror}") from None
    except UnicodeDecodeError:
        raise CompileError(f"{path} is not text", note=_HOW_TO_EXPORT) from None


def _kernel(functions: dict[str, Operation], name: str) -> Kernel:
    function = functions[name]
    types = [declared for _, declared in function.blocks[0].arguments]
    if not function.types:
        raise CompileError(f"@{name} returns nothing", function.location)
    if any(len(declared.sizes) > MAX_RANK for declared in types + function.types):
        raise CompileError(f"an array has at most {MAX_RANK} axes", function.location)

    def run(*arguments: Any) -> Traced | tuple[Traced, ...]:
        if current_trace.get(None) is None:
            raise CompileError(f"@{name} is StableHLO, which NumPy cannot run", function.location)
        importer = Importer(functions)
        try:
            results = importer.call(name, [as_value(argument) for argument in arguments])
        except ValueError as fault:
            raise CompileError(f"@{name}: {fault}", function.location) from None
        # At the top level, wherever they arose, so that they come before anything is written.
        for extent, message in importer.facts.checks:
            Assert.build(value=extent, message=message)
        return Traced(results[0]) if len(results) == 1 else tuple(map(Traced, results))

    names = [f"arg{number}" for number in range(len(types))]
    positional = [inspect.Parameter(own, inspect.Parameter.POSITIONAL_ONLY) for own in names]
    vars(run)["__signature__"] = inspect.Signature(positional)
    parameters = [_parameter(*pair) for pair in zip(names, types, strict=True)]
    signature = ", ".join(f"{p.element}{list(p.extents or ())}" for p in parameters)
    return Kernel(run, Declaration(signature, parameters, {}, {}, function.location))


def _parameter(name: str, declared: Declared) -> Parameter:
    extents = (
        Extent.of(Symbol(f"{name}_dim{number}") if size is None else size)
        for number, size in enumerate(declared.sizes)
    )
    return Parameter(declared.element.name, tuple(extents))
