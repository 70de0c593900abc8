"""What an attempt at tracing learns too late to act on. The next attempt knows it from the start.

An array is a constant until something stores a run-time value in it, and a loop is plain Python
until it turns out to need the IR. Starting again keeps each of those cases simple.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterable
from enum import Enum, auto
from typing import NoReturn

from kernelkiln.frontend import source

Site = tuple[str, ...]
"""A place in the spec, with the calls that lead there, outermost first."""


class Decision(Enum):
    IN_MEMORY = auto()
    """The argument is changed, or passed on by reference."""
    TRACED = auto()
    """The NumPy array that is made here will hold run-time values."""
    BY_REFERENCE = auto()
    """The branch or the loop passes on arrays themselves, and not only their values."""
    TAKEN_OVER = auto()
    """A reshape that it passes on is changed, or its origin is. Only the reshape is of use then."""
    ROLLED = auto()
    """The loop goes into the IR, though Python could run it, or its first turns."""
    OPTIONAL = auto()
    """It is rolled only for speed, so none of its numbers may outgrow the IR's types."""
    UNROLLED = auto()
    """It cannot go there: its turns differ at build time."""
    GUARDED = auto()
    """Taking its next item changes an array, or may fail, so that must not follow a `break`."""
    DOUBTED = auto()
    """As a trial, the array that is made here may be a view or a copy."""
    SHARED = auto()
    """It must be a view, so the call tests the layout of its arguments."""
    PEELED = auto()
    """Its first turn stands by itself, since that changes a variable's type."""


class Restart(BaseException):
    pass


class Decisions:
    def __init__(self) -> None:
        self._made: set[tuple[Decision, Site]] = set()
        self.is_outdated = False
        """The attempt in progress is void, even if the spec has caught `Restart`."""
        self.setback: Exception | None = None
        """Why a long loop could not go into the IR."""

    def has(self, decision: Decision, site: Site) -> bool:
        return (decision, site) in self._made

    def add(self, decision: Decision, sites: Iterable[Site]) -> None:
        self._made.update((decision, site) for site in sites)

    def copy(self) -> Decisions:
        twin = Decisions()
        twin._made = set(self._made)
        return twin

    def restart(self, decision: Decision, site: Site) -> NoReturn:
        if not self.is_outdated:
            self._made.add((decision, site))
        self.is_outdated = True
        raise Restart

    def forget_within(self, decision: Decision, site: Site) -> None:
        self._made -= self.within(decision, site)

    def within(self, decision: Decision, site: Site) -> set[tuple[Decision, Site]]:
        inner = ((kind, own) for kind, own in self._made if own[: len(site)] == site != own)
        return {(kind, own) for kind, own in inner if kind is decision}


def current_site() -> Site:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    site = []
    for frame in frames:
        code = frame.f_code
        if code.co_filename.endswith("frontend/trace.py") and not source.is_users(code):
            break
        if source.is_users(code) or "_kk_" in code.co_freevars:
            site.append(f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}:{frame.f_lasti}")
    return tuple(reversed(site))
