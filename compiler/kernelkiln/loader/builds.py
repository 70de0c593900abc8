"""One build of a library in this process, and how long it stays there.

Its kernels hold it. Its table alone keeps the code loaded, for device arrays that outlive them.
"""

from __future__ import annotations

import functools
import hashlib
import json
import weakref
from pathlib import Path

from . import buffers, native
from .context import CPU, Context, Runtime
from .deferred import install_hook
from .shared_object import open_library


class Build:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.table, self._contents = open_library(
            file, file.name.removeprefix("lib").partition(".")[0]
        )
        self.descriptions = json.loads(self.table.manifest)["kernels"]
        variants = [variant for kernel in self.descriptions for variant in kernel["variants"]]
        types = {array["type"] for v in variants for array in v["parameters"] + v["results"]}
        native.connect(self.table, types)
        install_hook(self.table)
        buffers.forget_shapes()
        self.runtime = Runtime(self.table)
        weakref.finalize(self, self.runtime.context.cache_clear).atexit = False
        self.kernels: weakref.WeakSet[object] = weakref.WeakSet()
        self._is_in_a_graph = False

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._contents).hexdigest()

    def note_use(self, context: Context) -> None:
        if context.device != CPU:
            _on_gpus.add(self)
            # Nothing tells when a graph is destroyed, and until then it needs the code.
            self._is_in_a_graph = self._is_in_a_graph or context.is_capturing()

    def is_idle(self) -> bool:
        """Whether it has no kernel left, and nothing on a GPU."""
        if self.kernels or self._is_in_a_graph:
            return False
        self.runtime.release_finished()
        self.runtime.context.cache_clear()
        return not self.runtime.contexts


_builds: weakref.WeakValueDictionary[tuple[Path, int, int], Build] = weakref.WeakValueDictionary()
_on_gpus: set[Build] = set()
"""Unloading these waits for the GPU, which would spoil a capture. So only a new load does it."""


def build_at(file: Path) -> Build:
    """As it is on disk now."""
    status = file.stat()
    key = file, status.st_ino, status.st_size
    build = _builds.get(key)
    if build is None:
        _on_gpus.difference_update([old for old in list(_on_gpus) if old.is_idle()])
        build = _builds.setdefault(key, Build(file))
    return build


def loaded_builds() -> list[Build]:
    return [build for reference in _builds.valuerefs() if (build := reference())]
