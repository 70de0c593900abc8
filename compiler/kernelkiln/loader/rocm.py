"""Where pip puts ROCm, which the dynamic linker does not know."""

from __future__ import annotations

import functools
import sys
from pathlib import Path

_PACKAGES = ("_rocm_sdk_core*", "_rocm_sdk_libraries*")
"""They hold the HIP runtime and hipBLAS. A name may end in a family of GPUs."""


@functools.cache
def package_folders() -> list[str]:
    return [
        str(folder)
        for root in filter(None, sys.path)
        for package in _PACKAGES
        for folder in sorted(Path(root).glob(f"{package}/lib"))
    ]
