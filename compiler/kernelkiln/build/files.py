"""Writing files so that a reader, or a build that is killed, never sees half of one."""

from __future__ import annotations

import fcntl
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def replace_all(contents: Mapping[Path, bytes], mode: int = 0o666) -> None:
    """Write every file aside, and only then move each into place, in order."""
    aside = {path: path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}") for path in contents}
    try:
        for path, data in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            aside[path].touch(mode, exist_ok=False)
            aside[path].write_bytes(data)
        for path, partial in aside.items():
            partial.replace(path)
    finally:
        for partial in aside.values():
            if partial.exists():
                partial.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
