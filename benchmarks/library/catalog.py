"""Every family, by the name of its module."""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType

from benchmarks.library import families

NAMES = sorted(module.name for module in pkgutil.iter_modules(families.__path__))


def family(name: str) -> ModuleType:
    return importlib.import_module(f"{families.__name__}.{name}")
