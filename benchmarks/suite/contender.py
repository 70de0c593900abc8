"""A contender's process. It is stopped between its turns, since its idle threads may spin.

It runs a module with a `VERSION`, and a `prepare(case, arguments)` that gives the call to time, or
None if it has nothing for that case. The module may have `CASES` and a `fastest` of its own.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from benchmarks.suite.cases import CASES, Array
from benchmarks.timing import fastest

Call = Callable[[], Any]

ROOT = Path(__file__).parents[2]
_SAMPLED = 1 << 18
_PR_SET_PDEATHSIG = 1


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Contender:
    def __init__(self, python: Path, module: str, settings: Mapping[str, str]) -> None:
        self._module = module
        self._process = subprocess.Popen(
            [python, "-m", __name__, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env={**settings, "PYTHONPATH": str(ROOT / "compiler")},
        )

    def version(self) -> str:
        return str(self._ask("version"))

    def prepare(self, case: Named, size: str) -> list[Array] | None:
        """Compiles, and gives a sample of the results."""
        sampled: list[Array] | None = self._ask("prepare", case.name, size)
        return sampled

    def take_turn(self) -> float:
        """The seconds of the fastest call."""
        return float(self._ask("take_turn"))

    def vector_work(self) -> dict[str, int]:
        """Of the call that `prepare` made, if the module counts it."""
        return dict(self._ask("vector_work"))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _ask(self, *request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            ending = f"ended with status {self._process.wait()}"
            raise SystemExit(f"error: {self._module} {ending} at {request}") from None
        finally:
            self._process.send_signal(signal.SIGSTOP)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def sample(result: Any) -> Array:
    """All of a small result. Of a large one, elements at an odd stride, from the last."""
    flat = np.asarray(result).reshape(-1)
    return flat[:: -((flat.size - 1) // _SAMPLED | 1)].copy()


class _Server:
    def __init__(self, module: str) -> None:
        self._module = importlib.import_module(module)
        self._call: Call | None = None

    def version(self) -> str:
        return str(self._module.VERSION)

    def prepare(self, name: str, size: str) -> list[Array] | None:
        self._call = None  # Frees the last case's arrays first.
        case = getattr(self._module, "CASES", CASES)[name]
        self._call = self._module.prepare(case, case.arguments(size))
        return [sample(result) for result in as_tuple(self._call())] if self._call else None

    def take_turn(self) -> float:
        assert self._call
        return float(getattr(self._module, "fastest", fastest)(self._call))

    def vector_work(self) -> dict[str, int]:
        return dict(self._module.vector_work())


def _serve(module: str) -> None:
    # A stopped process would otherwise outlive a benchmark that is killed.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    server = _Server(module)
    while True:
        action, *arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(server, action)(*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
