"""`kk.complex`, and NumPy's questions about imaginary parts."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy.operands import as_value, common_type
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufuncs import apply

_ONLY_REALS = "kk.complex takes two real numbers"


def complex(real: Any, imag: Any) -> Any:
    """The number with these parts. Unlike `real + 1j * imag`, it keeps infinities and -0.0."""
    if isinstance(real, Traced) or isinstance(imag, Traced):
        return dispatch(complex, real, imag)
    if np.iscomplexobj(real) or np.iscomplexobj(imag):
        raise TypeError(_ONLY_REALS)
    real, imag = (part if np.isscalar(part) else np.asarray(part) for part in (real, imag))
    dtype = np.result_type(np.result_type(real, imag), np.complex64)
    whole = np.empty(np.broadcast(real, imag).shape, dtype)
    whole.real, whole.imag = real, imag
    return whole[()]


@handles(complex)
def _trace_complex(real: Any, imag: Any) -> Traced:
    own = common_type(real, imag)
    if own.kind == "c":
        raise TypeError(_ONLY_REALS)
    part = common_type(own.dtype.type(0), np.float32(0))
    return Traced(apply("arith.complex", as_value(real, part), as_value(imag, part)))


@handles(np.isreal)
def is_real(x: Any) -> Any:
    return np.imag(x) == 0


@handles(np.iscomplex)
def is_complex(x: Any) -> Any:
    return np.imag(x) != 0


handles(np.iscomplexobj)(lambda x: x.element.kind == "c")
handles(np.isrealobj)(lambda x: x.element.kind != "c")
