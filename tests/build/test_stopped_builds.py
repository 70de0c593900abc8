"""Builds that are killed, interrupted, short of disk space, or run twice at once."""

import errno
import itertools
import json
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import pytest

import support
from kernelkiln import CompileError
from kernelkiln.backend.scratch import scratch_folder
from kernelkiln.build import publish, steps
from kernelkiln.build.archive import Archive
from kernelkiln.build.library import read_library
from kernelkiln.build.workers import Workers

SPEC = 'import kernelkiln as kk\n@kk.kernel("i32[n]", unroll_factors=1)\ndef {}(x): return -x\n'
BUILD = [sys.executable, "-m", "kernelkiln", "build", "demo.py", f"--target={support.LEVELS[0]}"]
SCONSTRUCT = f"""\
import kernelkiln.scons
env = Environment(tools=[kernelkiln.scons.tool])
env.KernelLibrary("generated/demo", ["demo.py"], targets=["{support.LEVELS[0]}"])
"""
PATIENCE_SECONDS = 300
"""Only a test that is failing waits this long."""


class InstantWorkers:
    """They make up their results, so that a build can be repeated a few hundred times."""

    def run(self, what, job, *arguments):
        if job == "link_library":
            return {what: b"".join(arguments[1])}
        return Archive(arguments[1], what.encode(), {f"ptx/{what}.ptx": b"PTX"}, {})


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    """Two versions of one library, which differ in every file that can."""
    whole = publish.python_package

    def without_loader(manifest):
        return {name: data for name, data in whole(manifest).items() if "/" not in name}

    monkeypatch.setattr(publish, "python_package", without_loader)
    found = {}
    for name in ("old", "new"):
        (tmp_path / "demo.py").write_text(SPEC.format(name))
        found[name] = read_library("demo", [tmp_path / "demo.py"], ["x86-64"], {})
    return found


def build(library, output):
    steps.build(library, output / "demo", InstantWorkers(), 1, None, lambda message: None)
    return output


def tree(folder):
    paths = sorted(folder.rglob("*"))
    return {str(path.relative_to(folder)): path.is_dir() or path.read_bytes() for path in paths}


def fails_at(step, fault, work):
    """Whether `work`, in a child, gets as far as its `step`th change of a file."""
    changes = itertools.count()

    def hook(event, details):
        is_write = event == "open" and details[2] & os.O_ACCMODE != os.O_RDONLY
        is_change = is_write or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir")
        if is_change and next(changes) == step:
            fault()

    if not (child := os.fork()):
        try:
            sys.addaudithook(hook)
            with suppress(OSError):
                work()
            os._exit(int(next(changes) > step))
        finally:
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1, -signal.SIGKILL)
    return status != 0


def be_killed():
    os.kill(os.getpid(), signal.SIGKILL)


def run_out_of_space():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("fault", "is_first"), [(be_killed, True), (be_killed, False), (run_out_of_space, False)]
)
def test_a_build_may_stop_at_any_step(libraries, tmp_path, fault, is_first):
    clean = {name: tree(build(library, tmp_path / name)) for name, library in libraries.items()}
    output = tmp_path / "output"
    for step in itertools.count():
        shutil.rmtree(output, ignore_errors=True)
        if not is_first:
            shutil.copytree(tmp_path / "old", output)
        if not fails_at(step, fault, lambda: build(libraries["new"], output)):
            break
        left = tree(output)
        # Make goes by the shared library, so a new one must vouch for all the other files.
        if left.get("demo/libdemo.so") == b"new":
            assert left.items() >= clean["new"].items()
        else:
            assert left.get("demo/libdemo.so") == (None if is_first else b"old")
            assert not publish.is_published(libraries["new"], output / "demo")
        following = ("old", "new")[step % 2]
        assert tree(build(libraries[following], output)) == clean[following], step
    assert step > 20


def test_two_builds_at_once_leave_one_whole_library(libraries, tmp_path):
    clean = [tree(build(library, tmp_path / name) / "demo") for name, library in libraries.items()]
    output = tmp_path / "output"
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            list(pool.map(build, [*libraries.values()] * 2, [output] * 4))
            assert tree(output / "demo") in clean


def test_any_one_damaged_file_is_repaired(libraries, tmp_path):
    output = tmp_path / "output"
    clean = tree(build(libraries["new"], output))
    for name, data in clean.items():
        for damaged in [data[: len(data) // 2], None] if isinstance(data, bytes) else []:
            (output / name).unlink() if damaged is None else (output / name).write_bytes(damaged)
            # An object is read only when there is something to link.
            if name.startswith(".objects"):
                (output / "demo/libdemo.so").unlink()
            assert tree(build(libraries["new"], output)) == clean, name
    manifest = output / "demo/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"kernels": []}))
    assert tree(build(libraries["new"], output)) == clean


def test_a_scratch_folder_is_swept_only_once_it_is_abandoned(tmp_path):
    (tmp_path / "mine").mkdir()
    with scratch_folder(tmp_path) as first:
        abandoned = shutil.copytree(first, f"{first}x")
        with scratch_folder(tmp_path):
            assert (first.exists(), os.path.exists(abandoned)) == (True, False)  # noqa: PTH110
    assert list(tree(tmp_path)) == ["mine"]


def test_an_alarm_that_raises_does_not_wait_for_a_living_worker():
    with (
        Workers() as workers,
        mock.patch("pickle.load", side_effect=TimeoutError),
        pytest.raises(TimeoutError),
    ):
        workers.run("nothing", "compile_variant", "", "", None)


def test_no_worker_starts_after_a_build_has_stopped():
    with Workers() as workers:
        pass
    with pytest.raises(CompileError, match="stopped"):
        workers.start_one()


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    root = tmp_path_factory.mktemp("compiled")
    (root / "demo.py").write_text(SPEC.format("negate"))
    (root / "SConstruct").write_text(SCONSTRUCT)
    (root / "tmp").mkdir()
    support.build(root / "demo.py", (support.LEVELS[0],), under=root / "generated")
    (root / "generated/demo/demo.h").unlink()
    return root


@pytest.fixture
def project(compiled, tmp_path, monkeypatch):
    """Its library works, but must be linked again."""
    root = shutil.copytree(compiled, tmp_path / "project")
    monkeypatch.setenv("TMPDIR", str(root / "tmp"))
    return root


@pytest.mark.parametrize("most_bytes", [100, 20_000])
def test_a_full_disk_is_an_error_that_changes_nothing(project, most_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    before = tree(project)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        BUILD, cwd=project, env=environment, capture_output=True, text=True, preexec_fn=limit
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "error: " in done.stderr
    assert tree(project) == before


def endless_linker(folder):
    """A zig that starts a child, names the worker and both of them in a pipe, and never ends."""
    (folder / "ziglang").mkdir()
    (folder / "ziglang/__init__.py").touch()
    os.mkfifo(pipe := folder / "started")
    child = f"echo $0 $PPID $$ > {pipe}; exec sleep {2 * PATIENCE_SECONDS}"
    (folder / "ziglang/zig").write_text(f"#!/bin/sh\nsh -c '{child}' $PPID\nexit 1\n")
    (folder / "ziglang/zig").chmod(0o755)
    return os.open(pipe, os.O_RDWR)


def wait_for(descriptor):
    assert select.select([descriptor], [], [], PATIENCE_SECONDS)[0]


@pytest.mark.parametrize(
    ("tool", "send", "signal_", "status"),
    [
        ("cli", os.killpg, signal.SIGINT, 130),
        ("cli", os.kill, signal.SIGINT, 130),
        ("cli", os.kill, signal.SIGKILL, -signal.SIGKILL),
        ("scons", os.killpg, signal.SIGINT, 2),
    ],
)
def test_the_workers_and_the_linker_end_with_the_build(
    project, tmp_path, tool, send, signal_, status
):
    started, before = endless_linker(tmp_path), tree(project / "generated/demo")
    build = subprocess.Popen(
        BUILD if tool == "cli" else [sys.executable, "-m", "SCons", "-j2"],
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(started)
    processes = [os.pidfd_open(int(number)) for number in os.read(started, 100).split()]
    send(build.pid, signal_)
    log, _ = build.communicate(timeout=PATIENCE_SECONDS)
    for process in processes:
        wait_for(process)
    for descriptor in (started, *processes):
        os.close(descriptor)
    assert (len(processes), build.returncode, "Traceback" in log) == (3, status, False)
    assert tree(project / "generated/demo") == before
    with scratch_folder(project / "tmp"):
        pass
    assert not tree(project / "tmp")
