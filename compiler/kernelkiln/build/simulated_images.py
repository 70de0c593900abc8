"""Tells a running simulator about GPU images that are in no library's folder."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from kernelkiln.build.archive import Archive
from kernelkiln.build.files import replace_all

SESSION_VARIABLE = "KERNELKILN_SIMULATOR_SESSION"


def library_folders(session: Path) -> Path:
    """Holds a folder, or a link to one, for each library whose images the simulator may run."""
    return session / "libraries"


def offer(archive: Archive) -> None:
    if session := os.getenv(SESSION_VARIABLE):
        folder = library_folders(Path(session)) / archive.key
        # A call on the CPU must not fail for this. On a GPU, the driver will say what it lacks.
        with suppress(OSError):
            replace_all({folder / name: data for name, data in archive.files.items()})
