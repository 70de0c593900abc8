"""Worker processes. LLVM holds one lock for a whole process, and may abort it."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, Self

from kernelkiln.diagnostics import CompileError

_OUR_FAULT = "this is a fault in kernelkiln, not in the spec; please report it"


class Workers:
    """Runs the functions of `jobs`, with a process for each thread that is waiting for one."""

    def __init__(self) -> None:
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._all: list[_Worker] = []

    def start_one(self) -> None:
        """A worker takes a while to start, which can overlap with other work."""
        self._idle.put(self._new())

    def run(self, what: str, job: str, *arguments: Any) -> Any:
        worker = self._take()
        result = worker.run(what, job, arguments)
        self._idle.put(worker)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        while self._all:
            self._all.pop().stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _take(self) -> _Worker:
        """An idle worker may have been stopped meanwhile, as by Ctrl-C at a prompt."""
        try:
            while not (worker := self._idle.get_nowait()).is_running:
                pass
        except queue.Empty:
            return self._new()
        return worker

    def _new(self) -> _Worker:
        self._all.append(worker := _Worker())
        return worker


class _Worker:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        search_path = [str(Path(__file__).parents[2]), *filter(None, [os.getenv("PYTHONPATH")])]
        # -P keeps a file such as ./random.py of the user's from hiding a standard module.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "PYTHONPATH": ":".join(search_path), "OPENBLAS_NUM_THREADS": "1"},
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def run(self, what: str, job: str, arguments: tuple[Any, ...]) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            pickle.dump((job, arguments), requests)
            requests.flush()
            return pickle.load(replies)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            status = self._process.wait()
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        message = f"the compiler stopped with {cause} while building {what}"
        if not self._log.closed:
            self._log.seek(0)
            message += "\n" + self._log.read().decode(errors="replace")[-4000:]
        was_killed = -status in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
        raise CompileError(message.strip(), note=None if was_killed else _OUR_FAULT)

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()


def serve() -> None:
    from kernelkiln.build import jobs

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        job, arguments = pickle.load(requests)
        try:
            result = getattr(jobs, job)(*arguments)
        except (CompileError, OSError) as fault:
            result = fault
        except Exception:
            result = CompileError(f"internal error\n{traceback.format_exc()}", note=_OUR_FAULT)
        pickle.dump(result, replies)
        replies.flush()
