"""The errors that any traced call may end in, and how they spell a shape."""

from __future__ import annotations

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend import source
from kernelkiln.ir.extent import Extent, Shape


def unsupported(what: str) -> CompileError:
    return source.error(
        f"{what} is not supported in a kernel",
        "write it with the functions that docs/functions.md lists, or apply it outside the kernel",
    )


def needs_rank(what: str) -> CompileError:
    return source.error(
        f"{what} depends on the rank, which `...` leaves open",
        "name the axes in the signature, as in f32[..., m, n], and count them from the end",
    )


def spelled(extent: Extent) -> str:
    """As a message names it. A variable has no name that the user knows."""
    return "..." if extent.lead else "?" if extent.variables() else str(extent)


def describe(shape: Shape, element: str = "") -> str:
    return f"{element}[{', '.join(map(spelled, shape))}]"
