"""Which ops can be imported, and by what."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from kernelkiln.diagnostics import CompileError, Location
from kernelkiln.ir.core import Value

Handler = Callable[..., Value | Sequence[Value]]
"""It takes the importer's `Step`."""
HandlerT = TypeVar("HandlerT", bound=Handler)

HANDLERS: dict[str, Handler] = {}
"""By an op's name, or by `@` and the target of a custom call."""
POINTWISE: set[str] = set()
"""The ops that a combiner may hold. Their handlers take scalars as well as tensors."""

_REFUSED = {
    "random-bit generation is not supported": "rng rng_bit_generator"
    " @stablehlo.dynamic_rng_bit_generator",
    "quantised types are not supported": "uniform_quantize uniform_dequantize",
    "collectives are not supported": "all_gather all_reduce all_to_all collective_broadcast"
    " collective_permute cross-replica-sum partition_id reduce_scatter replica_id"
    " async_start async_done",
    "a kernel talks to no host and no other process": "infeed outfeed recv send",
}
_ADVICE = {
    r"@(lapack|blas)_[a-z0-9]+$|@(dynamic_)?ducc_fft": "export it again, with a newer JAX",
    r"@(cu|hip|Eigh|Qr|LuDecomposition|ProductOf)": "export it with platforms=['cpu']",
}


def full_name(name: str) -> str:
    return name if "." in name or name.startswith("@") else f"stablehlo.{name}"


def imports(*names: str, pointwise: bool = False) -> Callable[[HandlerT], HandlerT]:
    """A name without a dialect is StableHLO's."""

    def register(handler: HandlerT) -> HandlerT:
        HANDLERS.update(dict.fromkeys(map(full_name, names), handler))
        POINTWISE.update(map(full_name, names if pointwise else ()))
        return handler

    return register


def require_supported(name: str, location: Location) -> None:
    if name in HANDLERS:
        return
    for reason, names in _REFUSED.items():
        if name in map(full_name, names.split()):
            note = "compute it outside the kernel, and pass its result in"
            raise CompileError(f"'{name}' is refused: {reason}", location, note)
    kind = "custom call" if name.startswith("@") else "op"
    advice = (note for pattern, note in _ADVICE.items() if re.match(pattern, name))
    raise CompileError(f"the {kind} '{name}' is not supported", location, next(advice, None))
