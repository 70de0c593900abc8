"""The general call: any arguments that NumPy would take, and the errors for all others."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from . import _abi, native
from .errors import DeviceError

Array = np.ndarray[Any, Any]

_KEYWORDS = ("out", "device", "stream")
_ADAPTS_TO: dict[type, str] = {bool: "biufc", int: "iufc", float: "fc", complex: "c"}


@dataclass(frozen=True)
class Variant:
    number: int
    parameters: list[np.dtype[Any]]
    results: list[np.dtype[Any]]
    run: Callable[..., Any]


class Kernel:
    def __init__(self, library: _abi.Library, description: Mapping[str, Any], first: int) -> None:
        """`first` is the number of its first variant in the library."""
        self._library, self._description = library, description
        self.name: str = description["name"]
        self._returns_tuple = description["returns_tuple"]
        self._parameters = description["variants"][0]["parameters"]
        self._signature = python_signature([parameter["name"] for parameter in self._parameters])
        self._variants = [
            Variant(
                number,
                [native.dtype_of(parameter["type"]) for parameter in variant["parameters"]],
                [native.dtype_of(result["type"]) for result in variant["results"]],
                native.builtin(library, self.name, [number], self._returns_tuple),
            )
            for number, variant in enumerate(description["variants"], first)
        ]

    def as_builtin(self, owner: object) -> Callable[..., Any]:
        """The runtime picks the variant itself only where the arrays' types leave no choice."""
        is_array = [parameter["shape"] is not None for parameter in self._parameters]
        choices = {tuple(compress(v.parameters, is_array)) for v in self._variants}
        decided = self._variants if len(choices) == len(self._variants) else []
        return native.builtin(
            self._library,
            self.name,
            [variant.number for variant in decided],
            self._returns_tuple,
            doc=f"{self.name}{self._signature}\n--\n\n{self._description['doc']}",
            owner=owner,
            slow_path=self.call,
        )

    def call(
        self, /, *args: Any, out: Any = None, device: Any = None, stream: Any = None, **named: Any
    ) -> Any:
        if named or len(args) != len(self._parameters):
            try:
                args = self._signature.bind(*args, **named).args
            except TypeError as fault:
                raise TypeError(f"{self.name}{self._signature}: {fault}") from None
        if device not in (None, "cpu"):
            raise DeviceError(f"cannot run on the device {device!r}: the only one is 'cpu'")
        if stream is not None:
            raise ValueError("the CPU has no streams")
        operands = [value if type(value) in _ADAPTS_TO else _native(value) for value in args]
        variant = self._choose(operands)
        arrays = list(map(np.asarray, operands, variant.parameters))
        return variant.run(*arrays) if out is None else self._run_into(variant, arrays, out)

    def _choose(self, operands: Sequence[Any]) -> Variant:
        fitting = [v for v in self._variants if all(map(_fits, operands, v.parameters))]
        if len(fitting) > 1:
            return max(fitting, key=lambda variant: _preference(operands, variant))
        if fitting:
            return fitting[0]
        given = ", ".join(str(getattr(o, "dtype", type(o).__name__)) for o in operands)
        built = "; ".join(f"({', '.join(map(str, v.parameters))})" for v in self._variants)
        raise TypeError(f"{self.name} has no variant for ({given}); it has {built}")

    def _run_into(self, variant: Variant, arrays: list[Array], out: Any) -> Any:
        outputs = out if isinstance(out, tuple) else (out,)
        if len(outputs) != len(variant.results):
            raise TypeError(f"out must be a tuple of {len(variant.results)}, one for each result")
        for number, (output, dtype) in enumerate(zip(outputs, variant.results, strict=True)):
            _check_output(f"out[{number}]" if len(outputs) > 1 else "out", output, dtype)
        written = tuple(map(_native, outputs))
        variant.run(*arrays, out=written if self._returns_tuple else written[0])
        for output, result in zip(outputs, written, strict=True):
            if not output.dtype.isnative:
                output[...] = result
        return outputs if self._returns_tuple else outputs[0]


def python_signature(names: Sequence[str]) -> inspect.Signature:
    parameters = []
    for name in names:
        renamed = name
        while renamed in _KEYWORDS or (renamed != name and renamed in names):
            renamed += "_"
        parameters.append(inspect.Parameter(renamed, inspect.Parameter.POSITIONAL_OR_KEYWORD))
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature(
        parameters + [inspect.Parameter(name, keyword, default=None) for name in _KEYWORDS]
    )


def _native(value: Any) -> Array:
    """An ndarray in this machine's byte order. Any strides and alignment will do."""
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _kind(dtype: np.dtype[Any]) -> str:
    return "f" if dtype.name == "bfloat16" else dtype.kind


def _fits(operand: Any, dtype: np.dtype[Any]) -> bool:
    if isinstance(operand, np.ndarray):
        return bool(operand.dtype == dtype)
    return _kind(dtype) in _ADAPTS_TO[type(operand)]


def _preference(operands: Sequence[Any], variant: Variant) -> tuple[int, ...]:
    """A Python number would best take NumPy's promoted type, else its own kind, and the widest."""
    numbers = [
        (operand, dtype)
        for operand, dtype in zip(operands, variant.parameters, strict=True)
        if not isinstance(operand, np.ndarray)
    ]
    promoted = np.result_type(*operands)
    return (
        sum(dtype == promoted for _, dtype in numbers),
        -sum(_ADAPTS_TO[type(number)].index(_kind(dtype)) for number, dtype in numbers),
        sum(dtype.itemsize for _, dtype in numbers),
    )


def _check_output(name: str, output: Any, dtype: np.dtype[Any]) -> None:
    if not isinstance(output, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(output).__name__}")
    if output.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{name} has the type {output.dtype}; expected {dtype}")
    if not output.flags.writeable:
        raise ValueError(f"{name} is read-only")
