"""Folders for unfinished work. What a killed process leaves behind, the next one removes.

A folder's owner holds a lock on it, and the system lets go of a lock however a process ends.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".kernelkiln-unfinished-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """By default, in the system's temporary folder."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # Until it is locked, another process may take it for abandoned.
        if (descriptor := _try_to_lock(folder)) is not None:
            break
    try:
        yield folder
    finally:
        _remove(folder, descriptor)


def remove_abandoned(parent: Path) -> None:
    with suppress(OSError):
        for name in os.listdir(parent):  # noqa: PTH208 (far quicker in a crowded folder)
            with suppress(OSError):  # It is another user's, or no folder.
                if name.startswith(_PREFIX) and (held := _try_to_lock(parent / name)) is not None:
                    _remove(parent / name, held)


def _try_to_lock(folder: Path) -> int | None:
    """The descriptor that holds the lock. None if the folder is in use, or gone."""
    from filelock import lock_descriptor  # Slow to import.

    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    is_held = False
    try:
        is_held = lock_descriptor(descriptor, blocking=False) and folder.exists()
    finally:
        if not is_held:
            os.close(descriptor)
    return descriptor if is_held else None


def _remove(folder: Path, descriptor: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(descriptor)
