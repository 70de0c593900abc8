"""Results that NumPy makes real or complex by their values, such as a real matrix's eigenvalues.

A kernel's types are fixed. So such a result is a real view of complex numbers, and any use of it
raises unless NumPy's would be real too. Only what has the same answer either way needs no test:

    abs(w), w.real, w.imag, np.angle(w), w.astype(complex)

Indexing and sorting give another such result.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.compose.control import raise_if
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import HANDLERS, OVERRIDES, current_trace, dispatch, handles
from kernelkiln.frontend.numpy.aliases import PartView
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import Scalar


class RealIfPossible(PartView):
    def __init__(self, z: Traced, is_complex: Num, complaint: str) -> None:
        super().__init__(z, 0)
        self._is_complex, self._complaint = is_complex, complaint
        self._is_0d_array, self.order = z.is_array, z.order or Order.CONTIGUOUS

    def of(self, z: Traced) -> RealIfPossible:
        return RealIfPossible(z, self._is_complex, self._complaint)

    @property
    def as_complex(self) -> Traced:
        return self.whole if self.is_array else Traced(self.whole.value)

    def __abs__(self) -> Any:
        return np.absolute(self.as_complex)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ufunc is np.absolute and inputs[0] is self:
            inputs = (self.as_complex, *inputs[1:])
        return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)

    def _require_real(self) -> None:
        if current_trace.get() is not None:
            check = partial(raise_if, self._is_complex, ValueError, [self._complaint])
            variables.remembered((RealIfPossible, self._is_complex.value), check)

    @property
    def element(self) -> Scalar:
        self._require_real()
        return super().element

    @property
    def value(self) -> Value:
        self._require_real()
        return super().value

    def read_element(self, indices: Sequence[Num]) -> Num:
        self._require_real()
        return super().read_element(indices)


def real_if_possible(z: Any, is_complex: Any, what: str) -> Any:
    return dispatch(real_if_possible, z, is_complex, what)


@handles(real_if_possible)
def _real_if_possible(z: Traced, is_complex: Traced, what: str) -> Traced:
    complaint = (
        f"some {what} are complex{source.at_line()}, but a kernel's types cannot depend on its "
        "data; make the argument or the result complex, with .astype(complex)"
    )
    return RealIfPossible(z, variables.scalar_of(is_complex.value), complaint)


def _either_way(function: Any, own: RealIfPossible, /, *args: Any, **named: Any) -> Any:
    return dispatch(function, own.as_complex, *args, **named)


def _still_open(function: Any, own: RealIfPossible, /, *args: Any, **named: Any) -> Any:
    return own.of(_either_way(function, own, *args, **named))


def _astype(own: RealIfPossible, dtype: Any, /, *args: Any, **named: Any) -> Any:
    given = Traced(own.whole.value) if np.dtype(dtype).kind == "c" else own
    return HANDLERS[np.astype](given, dtype, *args, **named)


OVERRIDES[RealIfPossible, np.astype] = _astype
_function: Any
for _function in np.real, np.imag, np.angle:
    OVERRIDES[RealIfPossible, _function] = partial(_either_way, _function)
for _function in operator.getitem, np.sort:
    OVERRIDES[RealIfPossible, _function] = partial(_still_open, _function)
