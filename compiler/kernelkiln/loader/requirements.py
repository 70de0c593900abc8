"""What the loader needs. A package that was copied, and not installed, has had no other check."""

import sys

import numpy as np

OLDEST = {"Python": (3, 10), "NumPy": (2, 1)}


def oldest(name: str) -> str:
    return ".".join(map(str, OLDEST[name]))


def _check(name: str, version: str) -> None:
    if tuple(map(int, version.split(".")[:2])) < OLDEST[name]:
        raise ImportError(
            f"{__name__.partition('.')[0]} needs {name} {oldest(name)} or later, but this is "
            f"{name} {version}; upgrade {name}"
        )


_check("Python", ".".join(map(str, sys.version_info[:3])))
_check("NumPy", np.__version__)
