"""`load`, and the object that it gives."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import native
from .context import runtime_of, stream_handle
from .deferred import install_hook
from .kernel import Kernel
from .shared_object import open_library

_PACKAGE = Path(__file__).resolve().parents[1]
"""The generated package, if this is its copy of the loader."""


class Library:
    """A built library. Each of its kernels is an attribute."""

    def __init__(self, file: Path) -> None:
        self._file = file
        table = open_library(file, file.name.removeprefix("lib").partition(".")[0])
        kernels = json.loads(table.manifest)["kernels"]
        variants = [variant for kernel in kernels for variant in kernel["variants"]]
        native.connect(table, {a["type"] for v in variants for a in v["parameters"] + v["results"]})
        install_hook(table)
        self._table = table
        addresses = iter((ctypes.c_size_t * table.variant_count).from_address(table.variants))
        self._kernels = {
            kernel["name"]: Kernel(table, kernel, addresses).as_builtin(self) for kernel in kernels
        }
        vars(self).update(self._kernels)

    def synchronize(self, device: str, stream: Any = None) -> None:
        """Wait for the work in a GPU's stream, and raise any error of that work."""
        handle = 0 if stream is None else stream_handle(stream)
        runtime_of(self._table).context(str(device), handle).run("context_synchronize")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        kernels = ", ".join(vars(self).get("_kernels", ()))
        raise AttributeError(f"the library has no kernel '{name}'; it has {kernels}")

    def __reduce__(self) -> tuple[Callable[[str], Library], tuple[str]]:
        # Another process may have this package installed somewhere else.
        if self._file.parent == _PACKAGE:
            return _load_from_package, (self._file.name,)
        return load, (str(self._file),)

    def __repr__(self) -> str:
        return f"<kernelkiln library {self._file}>"


_loaded: dict[tuple[Path, int, int], Library] = {}


def load(path: str | os.PathLike[str]) -> Library:
    """Load a library from its folder or its `.so` file, as it is on disk now."""
    file = find_library(Path(path))
    status = file.stat()
    key = file, status.st_ino, status.st_size
    if key not in _loaded:
        _loaded[key] = Library(file)
    return _loaded[key]


def _load_from_package(file_name: str) -> Library:
    return load(_PACKAGE / file_name)


def find_library(path: Path) -> Path:
    path = path.resolve()
    if path.is_file():
        return path
    files = sorted(path.glob("lib*.so"))
    if len(files) != 1:
        found = f"{len(files)} files like lib*.so" if path.is_dir() else "nothing"
        raise FileNotFoundError(f"expected a built library at {path}, found {found}")
    return files[0].resolve()
