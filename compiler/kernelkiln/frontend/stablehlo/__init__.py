"""StableHLO and CHLO text as a spec: each public function is a kernel.

`reader` turns the text into a `program`. `importer` goes through its ops, folding those that
compute shapes (`folding`, `facts`) and handing each of the others to the module of its family.
"""

from __future__ import annotations

import codecs
import inspect
import re
from pathlib import Path
from typing import Any

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError, Location
from kernelkiln.dialects.shape import Assert
from kernelkiln.frontend.handlers import current_trace
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.signature import Parameter
from kernelkiln.frontend.spec import Declaration, Kernel
from kernelkiln.frontend.stablehlo.importer import Importer
from kernelkiln.frontend.stablehlo.inlining import check_inlining, combiners_of
from kernelkiln.frontend.stablehlo.ops import (
    batch_norm,
    bit_patterns,
    cholesky,
    control,
    einsum,
    indexing,
    products,
    sorting,
    windows,
)
from kernelkiln.frontend.stablehlo.program import Declared, Malformed, Operation
from kernelkiln.frontend.stablehlo.reader import read_functions
from kernelkiln.ir.extent import Extent, Symbol

_HANDLER_MODULES = (
    batch_norm, bit_patterns, cholesky, control, einsum, indexing, products, sorting, windows,
)  # fmt: skip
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
        for name in combiners_of(op)
    }
    kernels = {}
    for own, function in functions.items():
        visibility = function.attrs.get("sym_visibility", "public")
        if isinstance(visibility, str) and visibility == "public" and own not in combiners:
            name = path.stem if own == "main" else own
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in kernels:
                note = "rename the function, or for @main the file: use ASCII letters, digits and _"
                raise CompileError(f"'{name}' cannot name this kernel", function.location, note)
            kernels[name] = _kernel(functions, own)
    if not kernels:
        raise CompileError("there is no public function", Location(str(path), 1, 1))
    return kernels


def _text_of(path: Path) -> str:
    try:
        raw = limits.read_file(path)
    except OSError as fault:
        raise CompileError(f"cannot read {path}: {fault.strerror}") from None
    if raw.startswith(_BYTECODE):
        raise CompileError(f"{path} is MLIR bytecode", note=_HOW_TO_EXPORT)
    # Windows' shell writes UTF-16 when it redirects a program's output.
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return (
            raw.decode("utf-16" if is_wide else "utf-8-sig")
            .replace("\r\n", "\n")
            .replace("\r", "\n")
        )
    except UnicodeDecodeError as fault:
        before = fault.object[: fault.start]
        where = Location(str(path), before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        note = f"save it as UTF-8; if it is binary, {_HOW_TO_EXPORT}"
        raise CompileError("this is not UTF-8 text", where, note) from None


def _kernel(functions: dict[str, Operation], name: str) -> Kernel:
    function = functions[name]
    types = [declared for _, declared in function.blocks[0].arguments]
    if not function.types:
        raise CompileError(f"@{name} returns nothing", function.location)
    limits.PARAMETERS.check(max(len(types), len(function.types)), function.location)
    check_inlining(functions, name)

    def run(*arguments: Any) -> Traced | tuple[Traced, ...]:
        if current_trace.get(None) is None:
            raise CompileError(f"@{name} is StableHLO, which NumPy cannot run", function.location)
        importer = Importer(functions)
        try:
            results = importer.call(name, [as_value(argument) for argument in arguments])
        except Malformed as fault:
            raise CompileError(f"@{name}: {fault}", function.location) from None
        for result in results:
            importer.require_measurable(result)
        # At the top level, wherever they arose, so that they come before anything is written.
        for extent, message in importer.facts.checks:
            Assert.build(value=extent, message=message)
        return Traced(results[0]) if len(results) == 1 else tuple(map(Traced, results))

    names = [f"arg{number}" for number in range(len(types))]
    positional = [inspect.Parameter(own, inspect.Parameter.POSITIONAL_ONLY) for own in names]
    vars(run)["__signature__"] = inspect.Signature(positional)
    parameters = [_parameter(*pair) for pair in zip(names, types, strict=True)]
    signature = ", ".join(f"{p.element}{list(p.extents or ())}" for p in parameters)
    return Kernel(
        run, Declaration(signature, parameters, {}, {}, function.location, is_python=False)
    )


def _parameter(name: str, declared: Declared) -> Parameter:
    extents = (
        Extent.of(Symbol(f"{name}_dim{number}") if size is None else size)
        for number, size in enumerate(declared.sizes)
    )
    return Parameter(declared.element.name, tuple(extents))
