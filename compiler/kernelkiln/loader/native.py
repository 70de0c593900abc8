"""Makes builtin functions out of the runtime's `kk_python_call`."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _abi
from .errors import EXCEPTIONS

_FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
_NEW_FROM_DESCR = 94
"""Its place in NumPy's C API table, which never changes."""
_SLOW_PATH = sys.intern("_call")
_OUT = sys.intern("out")

_BARE_BFLOAT16 = np.dtype([("bfloat16", "V2")])

_forever: list[object] = []
"""What C code points to. Libraries are never unloaded, so neither is this."""


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Handle(int):
    """The `self` of a builtin: the address of its `kk_python_kernel`.

    A builtin pickles as an attribute of its `self`, so this stands in for the library there.
    """

    _owner: Any
    _call: Callable[..., Any]

    def __reduce__(self) -> Any:
        return self._owner.__reduce__()

    def __reduce_ex__(self, protocol: object) -> Any:
        return self.__reduce__()


@functools.cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    if type_name == "bf16":
        try:
            import ml_dtypes
        except ImportError:  # Then no NumPy array has this type, though a DLPack one may.
            return _BARE_BFLOAT16
        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    dtype: np.dtype[Any] = np.dtype(_abi.DTYPES[_abi.TYPES.index(type_name)])
    return dtype


@functools.cache
def name_of(dtype: np.dtype[Any]) -> str:
    return "bfloat16" if dtype == _BARE_BFLOAT16 else dtype.name


def connect(library: _abi.Library, type_names: set[str]) -> None:
    """Give the library's runtime what it needs of this interpreter."""
    api = _abi.Python.from_address(library.python)
    api.head_size = object.__basicsize__
    for field, value in {
        "ndarray": np.ndarray, "float_type": float, "int_type": int, "tuple_type": tuple,
        "true_object": True, "false_object": False, "out_keyword": _OUT,
    }.items():  # fmt: skip
        setattr(api, field, id(value))
    api.dtypes = _array([id(dtype_of(name)) if name in type_names else 0 for name in _abi.TYPES])
    api.exceptions = _array([id(EXCEPTIONS.get(status, RuntimeError)) for status in _abi.STATUSES])
    api.PyArray_NewFromDescr = _numpy_api()[_NEW_FROM_DESCR]
    for field, *_ in _abi.Python._fields_:
        if field.startswith("Py") and not field.startswith("PyArray"):
            setattr(api, field, ctypes.cast(ctypes.pythonapi[field], ctypes.c_void_p))


def builtin(
    library: _abi.Library,
    name: str,
    variants: Sequence[int],
    returns_tuple: bool,
    *,
    doc: str = "",
    owner: object = None,
    slow_path: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Without a slow path, it trusts that each argument is an array of the right type."""
    addresses = ctypes.cast(library.variants, ctypes.POINTER(ctypes.c_void_p))
    kernel = _abi.PythonKernel(
        variant_count=len(variants),
        variants=_array([addresses[number] for number in variants]),
        returns_tuple=returns_tuple,
        slow_path=id(_SLOW_PATH) if slow_path else None,
    )
    definition = _MethodDefinition(
        name.encode(), library.python_call, _FASTCALL_WITH_KEYWORDS, doc.encode(errors="replace")
    )
    _forever.extend((kernel, definition))
    handle = Handle(ctypes.addressof(kernel))
    handle._owner = owner
    if slow_path:
        handle._call = slow_path
    signature = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    create = ctypes.PYFUNCTYPE(*signature)(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = create(ctypes.addressof(definition), handle, None)
    return function


def _array(words: list[int]) -> int:
    array = (ctypes.c_void_p * len(words))(*words)
    _forever.append(array)
    return ctypes.addressof(array)


def _numpy_api() -> Any:
    capsule = sys.modules["numpy._core._multiarray_umath"]._ARRAY_API
    signature = ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    return ctypes.PYFUNCTYPE(*signature)(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
