"""Write NumPy, ship a C library.

The names below, the `kernelkiln` command, `kernelkiln.scons.tool` and the build backend
`kernelkiln.shipping` are the public interface. Every other module is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

# A name is imported at its first use: a program that only loads a library needs no compiler, and
# a build starts its workers sooner.
_NAMES_BY_MODULE = {
    "build.cached": "compile",
    "diagnostics": "CompileError",
    "frontend.numpy.complex_parts": "complex",
    "frontend.flow.combinators": "cond fori_loop while_loop",
    "frontend.numpy.reducing.custom_reduce": "reduce",
    "frontend.spec": "kernel",
    "frontend.numpy.additions": (
        "arange asarray digamma erf erfc erfinv full lgamma ones polygamma rsqrt zeros zeta"
    ),
    "loader": "DeviceError load",
}
_HOMES = {name: home for home, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from kernelkiln.build.cached import compile as compile
    from kernelkiln.diagnostics import CompileError as CompileError
    from kernelkiln.frontend.flow.combinators import cond as cond
    from kernelkiln.frontend.flow.combinators import fori_loop as fori_loop
    from kernelkiln.frontend.flow.combinators import while_loop as while_loop
    from kernelkiln.frontend.numpy.additions import arange as arange
    from kernelkiln.frontend.numpy.additions import asarray as asarray
    from kernelkiln.frontend.numpy.additions import digamma as digamma
    from kernelkiln.frontend.numpy.additions import erf as erf
    from kernelkiln.frontend.numpy.additions import erfc as erfc
    from kernelkiln.frontend.numpy.additions import erfinv as erfinv
    from kernelkiln.frontend.numpy.additions import full as full
    from kernelkiln.frontend.numpy.additions import lgamma as lgamma
    from kernelkiln.frontend.numpy.additions import ones as ones
    from kernelkiln.frontend.numpy.additions import polygamma as polygamma
    from kernelkiln.frontend.numpy.additions import rsqrt as rsqrt
    from kernelkiln.frontend.numpy.additions import zeros as zeros
    from kernelkiln.frontend.numpy.additions import zeta as zeta
    from kernelkiln.frontend.numpy.complex_parts import complex as complex
    from kernelkiln.frontend.numpy.reducing.custom_reduce import reduce as reduce
    from kernelkiln.frontend.spec import kernel as kernel
    from kernelkiln.loader import DeviceError as DeviceError
    from kernelkiln.loader import load as load
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'kernelkiln' has no attribute '{name}'")
        globals()[name] = getattr(_import_module(f"kernelkiln.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__
