"""The operating systems that a library can be built for."""

from __future__ import annotations

from dataclasses import dataclass

OLDEST_GLIBC = "2.17"


@dataclass(frozen=True)
class System:
    name: str
    zig_target: str
    """What follows the architecture in zig's name for the target."""
    runtime_folders: tuple[str, ...]
    """The folders of `runtime/os/` that together implement each of its headers once."""


LINUX = System("linux", f"linux-gnu.{OLDEST_GLIBC}", ("linux", "posix"))

SYSTEMS = {system.name: system for system in (LINUX,)}
