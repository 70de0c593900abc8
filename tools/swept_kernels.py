"""A kernel for each function that is tried on every f32, so that each has its own machine code."""

from __future__ import annotations

from itertools import chain
from typing import Any

import kernelkiln as kk
from tools.math_kernels import UNARY_GROUPS, function_named


def _kernel(name: str) -> Any:
    def call(x: Any) -> Any:
        return function_named(name)(x)

    call.__name__ = name
    return kk.kernel("f32[...]")(call)


globals().update({name: _kernel(name) for name in chain(*UNARY_GROUPS.values())})
