"""Write NumPy, ship a C library.

The names below, the `kernelkiln` command and `kernelkiln.scons.tool` are the public interface.
Every other module is private.
"""

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.complex_parts import complex
from kernelkiln.frontend.control_flow import cond, fori_loop, while_loop
from kernelkiln.frontend.custom_reduce import reduce
from kernelkiln.frontend.spec import kernel
from kernelkiln.frontend.stand_ins import (
    arange,
    asarray,
    digamma,
    erf,
    erfc,
    erfinv,
    full,
    lgamma,
    ones,
    polygamma,
    rsqrt,
    zeros,
    zeta,
)
from kernelkiln.loader import DeviceError, load

__all__ = [
    "CompileError",
    "DeviceError",
    "arange",
    "asarray",
    "complex",
    "cond",
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "fori_loop",
    "full",
    "kernel",
    "lgamma",
    "load",
    "ones",
    "polygamma",
    "reduce",
    "rsqrt",
    "while_loop",
    "zeros",
    "zeta",
]
