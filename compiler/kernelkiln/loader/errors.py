"""The exception for each status of the runtime, and those that a program raises itself.

Such an exception is a text, and a 64-bit word for each run-time number in its message. The text's
first line is the name of a built-in class, or a new name followed by those of its bases. The rest
is the message, in the syntax of `str.format`, where a field's name is NumPy's code for its type:

    Diverged ArithmeticError
    the error is {d:.3f} after {i:} steps

`b`, `i` and `u` are words as they are. `e`, `f` and `d` are all stored as doubles, and `F` and `D`
as two. `{#0}` is the character with that number, for those that a C string cannot hold.
"""

from __future__ import annotations

import builtins
import ctypes
import functools
import string
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import numpy as np

from . import _abi


class DeviceError(RuntimeError):
    """The device is missing, has no code in this library, or has failed."""


class MixedDevicesError(DeviceError, ValueError):
    """The arrays of a call are not all where it runs."""


_EXCEPTIONS: dict[str, type[BaseException]] = {
    "WRONG_TYPE": TypeError,
    "WRONG_SHAPE": ValueError,
    "BAD_INDEX": IndexError,
    "NO_MEMORY": MemoryError,
    "DEVICE_ERROR": DeviceError,
    "BAD_ARGUMENT": ValueError,
    "INTERRUPTED": KeyboardInterrupt,
    "BAD_VALUE": ValueError,
    "OVERFLOW": OverflowError,
    "ZERO_DIVISION": ZeroDivisionError,
}


def exception_for(status: int) -> type[BaseException]:
    return _EXCEPTIONS.get(_abi.STATUSES[status], RuntimeError)


def own_exception(text: str, words: Iterable[int]) -> BaseException:
    names, _, template = text.partition("\n")
    remaining, message = iter(words), ""
    for literal, kind, spec, _ in string.Formatter().parse(template):
        message += literal
        if kind and kind.startswith("#"):
            message += chr(int(kind[1:]))
        elif kind:
            number = _number(kind, remaining)
            message += format(number, spec) if spec else str(number)
    cls, arguments = _class_of(*names.split()), [message] * bool(message)
    try:
        return cls(*arguments)
    except TypeError:  # A few, such as UnicodeDecodeError, want more than a message.
        return cls.__new__(cls, *arguments)


def raise_own(address: int) -> NoReturn:
    """From the runtime's `kk_raised`."""
    record = (ctypes.c_int64 * (1 + _abi.MESSAGE_WORDS)).from_address(address)
    text, *words = record
    raise own_exception(ctypes.string_at(text).decode(), words)


def _number(kind: str, words: Iterator[int]) -> Any:
    if kind in "biu":
        word = next(words)
        return bool(word) if kind == "b" else word % 2**64 if kind == "u" else word
    parts = np.array([next(words) for _ in range(1 + kind.isupper())], np.int64)
    number = parts.view(np.complex128 if kind.isupper() else np.float64).item()
    return number if kind in "dD" else np.dtype(kind).type(number)


@functools.cache
def _class_of(name: str, *bases: str) -> type[BaseException]:
    """The user's own class cannot be imported here, so one of the same name stands for it."""
    if bases:
        return type(name, tuple(map(_class_of, bases)), {"__reduce__": _reduce_stand_in})
    # A later Python may have built the library.
    return np.linalg.LinAlgError if name == "LinAlgError" else getattr(builtins, name, Exception)


def _reduce_stand_in(error: BaseException) -> tuple[Any, ...]:
    """A pool's worker pickles what it raises, and no module has this class."""
    names = [cls.__name__ for cls in (type(error), *type(error).__bases__)]
    return _stand_in, (names, error.args), vars(error)


def _stand_in(names: list[str], arguments: tuple[Any, ...]) -> BaseException:
    return _class_of(*names)(*arguments)
