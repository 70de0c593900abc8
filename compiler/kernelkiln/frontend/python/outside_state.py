"""What Python code can reach and change besides its arguments.

A function is traced once, however often it will run. So a change to a `nonlocal`, to a list or to a
random generator would happen once, and its outcome would be compiled in.
"""

from __future__ import annotations

import array
import gc
import io
import marshal
import operator
import random
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.python.reflection import BUILTINS

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, np.generic)
_HOLDERS = ("argparse", "collections", "configparser", "queue", "types")
"""The modules of Python's own whose objects are there to hold a program's values."""
_NOT_THE_SPECS = (*source.INSTALLED_FOLDERS, source.COMPILER_FOLDER, "<frozen ")
_SHARED_GENERATORS = {"np.random": np.random.random, "random": random.random}
"""Each is a method of its module's own generator."""


class Snapshot:
    """The contents of all that a function reaches through its closure, defaults and globals."""

    def __init__(self, function: Callable[..., Any], cells: dict[int, Any] | None = None) -> None:
        """The `cells`, by their ids, count as holding these values whatever they hold now."""
        self._cells = cells or {}
        self._arrays: dict[int, tuple[Any, list[Any]]] = {}
        self._contents: dict[str, list[Any]] = {}
        """By the name of the variable that leads there."""
        self._seen: dict[int, Any] = {}
        self._pending: deque[tuple[str, Any]] = deque([("its own state", function)])
        self._pending.extend(_SHARED_GENERATORS.items())
        while self._pending:
            self._visit(*self._pending.popleft())

    def change_since(self, earlier: Snapshot) -> str | None:
        """The name of a variable that holds something else now."""
        before, now = earlier._contents, self._contents
        return next((name for name in now | before if now.get(name) != before.get(name)), None)

    def arrays_changed_since(self, earlier: Snapshot) -> list[Any]:
        both = ((own, earlier._arrays.get(key, own)) for key, own in self._arrays.items())
        return [now[0] for now, before in both if now[1] != before[1]]

    def _visit(self, name: str, thing: Any) -> None:
        own, contents = type(thing), self._contents.setdefault(name, [])
        if issubclass(own, _ATOMS):
            contents.append((own, thing if thing == thing else "nan"))
            return
        is_known = id(thing) in self._seen
        self._seen[id(thing)] = thing
        if is_known or not self._visit_namespace(thing):
            contents.append(_Identical(thing) if _is_traced(own) else own)
        if not is_known:
            parts = _parts(thing)
            self._pending.extend((name, part) for part in parts)
            if own is np.ndarray and not thing.dtype.hasobject:
                self._arrays[id(thing)] = thing, parts

    def _visit_namespace(self, thing: Any) -> bool:
        if type(thing) is FunctionType:
            self._pending.extend(_variables(thing, self._cells))
        elif type(thing) is ModuleType and _is_the_specs(thing):
            own = vars(thing).items()
            self._pending.extend((f"{thing.__name__}.{k}", v) for k, v in own if k[:2] != "__")
        else:
            return False
        return True


class _Identical:
    """A traced array cannot be compared at build time."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identical) and other.thing is self.thing


def _is_traced(own: type) -> bool:
    return own.__module__.startswith("kernelkiln.") and hasattr(own, "__array_function__")


def _is_the_specs(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    return file is not None and not file.startswith(_NOT_THE_SPECS)


def _variables(function: FunctionType, cells: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if id(cell) in cells:
            yield name, cells[id(cell)]
        else:
            with suppress(ValueError):  # It has no value yet.
                yield name, cell.cell_contents
    if not code.co_filename.startswith(_NOT_THE_SPECS):
        yield function.__name__, (function.__defaults__, function.__kwdefaults__, vars(function))
        own = function.__globals__
        yield from ((k, own[k]) for k in _names(code) if k in own and k not in BUILTINS)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _parts(thing: Any) -> list[Any]:
    """What it holds. Installed packages' own objects, such as loggers, are not looked into."""
    own = type(thing)
    if issubclass(own, np.ndarray) and not thing.dtype.hasobject:
        # One that is read-only may be a huge mapped file, of which the kernel takes a slice.
        own_bytes = (
            np.asarray(thing).ravel("K").view(np.uint8).data if thing.flags.writeable else b""
        )
        return [thing.shape, thing.dtype.str, zlib.crc32(own_bytes)]
    if issubclass(own, bytearray | array.array):
        return [zlib.crc32(thing)]
    if own in (list, tuple, dict):
        with suppress(ValueError):  # A table of plain numbers may have millions.
            return [zlib.crc32(marshal.dumps(thing, 2))]
    if issubclass(own, dict):
        return [part for pair in thing.items() for part in pair]
    if issubclass(own, list | tuple | set | frozenset | deque):
        return [len(thing), *thing]
    if issubclass(own, np.ndarray):
        return list(thing.flat)
    if issubclass(own, MethodType | BuiltinMethodType):
        return [thing.__self__, getattr(thing, "__func__", None)]
    if issubclass(own, partial):
        return [thing.func, thing.args, thing.keywords]
    if issubclass(own, random.Random) and not issubclass(own, random.SystemRandom):
        return [hash(thing.getstate()[1:])]
    if own.__module__.startswith("numpy.random"):
        return _generator_parts(thing)
    return _attributes(thing) if not issubclass(own, Iterator) else _progress(thing)


def _generator_parts(thing: Any) -> list[Any]:
    if hasattr(thing, "get_state"):
        return [thing.get_state(legacy=False)]
    return [getattr(thing, name, None) for name in ("bit_generator", "seed_seq", "state")]


def _progress(iterator: Any) -> list[Any]:
    if isinstance(iterator, io.IOBase):
        return []
    if isinstance(iterator, GeneratorType):
        return [iterator.gi_frame and iterator.gi_frame.f_lasti, *gc.get_referents(iterator)]
    return [operator.length_hint(iterator), repr(iterator), *gc.get_referents(iterator)]


def _attributes(thing: Any) -> list[Any]:
    own = type(thing)
    if issubclass(own, type):
        is_users = _is_the_specs(sys.modules.get(thing.__module__)) and not issubclass(thing, Enum)
        members = (v for k, v in vars(thing).items() if k[:2] != "__" or callable(v))
        return [*members, *thing.__bases__] if is_users else []
    if own.__module__ not in _HOLDERS and not _is_the_specs(sys.modules.get(own.__module__)):
        return [getattr(thing, "__dict__", {}).get("__wrapped__")]
    slots = [name for base in own.__mro__ for name in getattr(base, "__slots__", ())]
    fields = {name: getattr(thing, name, None) for name in slots} | getattr(thing, "__dict__", {})
    kept = {
        k: v for k, v in fields.items() if not isinstance(getattr(own, k, None), cached_property)
    }
    return [own, kept]
