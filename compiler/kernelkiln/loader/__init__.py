"""Calls a built library from Python, with ctypes and NumPy alone.

This package is copied into each generated one, so its imports are relative.
"""

from . import requirements as requirements  # First, since the rest may not import without them.
from .errors import DeviceError
from .library import Library, load

__all__ = ["DeviceError", "Library", "load"]
