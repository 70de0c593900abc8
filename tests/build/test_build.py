"""Building with the command line and with SCons: what is done again, and what survives."""

import ctypes
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.build.workers import Workers
from kernelkiln.cli import main
from support import kernelkiln

LEVEL = support.LEVELS[0]
SPEC = """\
import kernelkiln as kk
from settings import FACTOR

@kk.kernel("f32[n]")
def scale(x):
    return x * FACTOR

@kk.kernel("f32[n]")
def negate(x):
    return -x
"""
SCONSTRUCT = f"""\
import kernelkiln.scons
env = Environment(tools=[kernelkiln.scons.tool])
fast = ARGUMENTS.get("fast") == "1"
env.KernelLibrary("generated/demo", Glob("kernels/d*.py"), targets=["{LEVEL}"], fast_math=fast)
"""


class Project:
    def __init__(self, root):
        self.root, self.folder = root, root / "generated/demo"

    def edit(self, name, old, new):
        path = self.root / "kernels" / name
        path.write_text(path.read_text().replace(old, new))

    def run(self, tool, fast=False):
        if tool == "scons":
            command = [sys.executable, "-m", "SCons", "-Q", "-j2", f"fast={int(fast)}"]
            return subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        specs = sorted(self.root.glob("kernels/d*.py"))
        options = ["--name=demo", "--target", LEVEL, "--option", f"fast_math={fast}"]
        return kernelkiln("build", *specs, *options, cwd=self.root)

    def build(self, tool, fast=False):
        """The variants that were compiled, and `link` if the library was linked."""
        done = self.run(tool, fast)
        assert done.returncode == 0, done.stderr
        log = done.stdout + done.stderr
        return {*re.findall(r"compil\w+ demo\.(\w+)", log), *re.findall("(link)ing", log)}

    def files(self):
        paths = [path for path in self.folder.rglob("*") if path.is_file()]
        return {path.relative_to(self.folder): path.read_bytes() for path in paths}

    def scale(self):
        return kk.load(self.folder).scale(np.ones(1, np.float32)).item()


def new_project(root):
    (root / "kernels").mkdir(parents=True)
    (root / "kernels/demo.py").write_text(SPEC)
    (root / "kernels/settings.py").write_text("FACTOR = 2\n")
    (root / "SConstruct").write_text(SCONSTRUCT)
    return Project(root)


@pytest.fixture(scope="module")
def first_builds(tmp_path_factory):
    projects = {
        tool: new_project(tmp_path_factory.mktemp(tool) / "a b") for tool in ("cli", "scons")
    }
    for tool, project in projects.items():
        assert project.build(tool) == {"scale", "negate", "link"}
    return projects


@pytest.fixture(params=["cli", "scons"])
def tool(request):
    return request.param


@pytest.fixture
def project(first_builds, tool, tmp_path):
    """Already built once."""
    return Project(shutil.copytree(first_builds[tool].root, tmp_path / "c d"))


def test_both_tools_give_the_same_bytes(first_builds):
    assert first_builds["cli"].files() == first_builds["scons"].files()


def test_nothing_is_done_again_for_a_comment(project, tool):
    project.edit("demo.py", "import kernelkiln", "# A remark.\nimport kernelkiln")
    assert project.build(tool) == set()


def test_a_constant_in_an_imported_module_recompiles_only_its_kernel(project, tool):
    assert project.scale() == 2
    project.edit("settings.py", "2", "3")
    assert project.build(tool) == {"scale", "link"}
    assert project.scale() == 3


def test_an_option_recompiles_every_kernel(project, tool):
    assert project.build(tool, fast=True) == {"scale", "negate", "link"}


def test_a_renamed_spec_and_kernel_are_followed(project, tool):
    project.edit("demo.py", "def negate", "def opposite")
    (project.root / "kernels/demo.py").rename(project.root / "kernels/different.py")
    assert project.build(tool) == {"opposite", "link"}
    assert not hasattr(kk.load(project.folder), "negate")


def test_a_failed_build_leaves_the_last_good_library(project, tool):
    before = project.files()
    project.edit("demo.py", "return -x", "return -x if x else x")
    done = project.run(tool)
    assert done.returncode == 1
    assert re.match(r"kernels/demo.py:10:\d+: error: `if`", done.stderr)
    assert "Traceback" not in done.stderr
    assert project.files() == before


def test_damaged_files_are_repaired(project, tool):
    before = project.files()
    (archive,) = project.root.glob("generated/.objects/demo/scale*")
    for path in (archive, *(project.folder / name for name in ("libdemo.so", "manifest.json"))):
        path.write_bytes(path.read_bytes()[:500])
    assert project.build(tool) == {"scale", "link"}
    assert project.files() == before


def test_a_change_to_the_compiler_recompiles_every_kernel(tmp_path, first_builds, monkeypatch):
    project = Project(shutil.copytree(first_builds["scons"].root, tmp_path / "project"))
    compiler = shutil.copytree(support.ROOT / "compiler", tmp_path / "compiler")
    monkeypatch.setenv("PYTHONPATH", str(compiler))
    assert project.build("scons") == set()
    with (compiler / "kernelkiln/passes/fuse/simplify.py").open("a") as source:
        source.write("# Changed.\n")
    done = subprocess.run(
        [sys.executable, "-m", "SCons", "-Qn"], cwd=project.root, capture_output=True, text=True
    )
    assert set(re.findall(r"compiling demo\.(\w+)", done.stdout)) == {"scale", "negate"}


def test_two_libraries_with_the_same_names_each_run_their_own_code(first_builds, tmp_path):
    first = first_builds["cli"]
    second = Project(shutil.copytree(first.root, tmp_path / "second"))
    second.edit("settings.py", "2", "5")
    second.build("cli")
    for project in (first, second):
        ctypes.CDLL(project.folder / "libdemo.so", ctypes.RTLD_GLOBAL)
    assert (first.scale(), second.scale()) == (2, 5)
    # Their names are now this process's too, which must not keep it from building them again.
    assert read_library("demo", [first.root / "kernels/demo.py"], [LEVEL], {}).units


def test_a_build_does_not_overwrite_the_users_own_package(tmp_path):
    project = new_project(tmp_path)
    project.folder.mkdir(parents=True)
    (project.folder / "__init__.py").write_text("mine = 1\n")
    done = project.run("cli")
    assert (done.returncode, "is in the way" in done.stderr) == (1, True)
    assert list(project.files().values()) == [b"mine = 1\n"]


def test_the_dump_has_a_file_for_each_pass_which_opt_reproduces(first_builds, tmp_path):
    project = first_builds["cli"]
    arguments = ["kernels/demo.py", "--target", LEVEL, "--dump-ir", tmp_path]
    assert kernelkiln("build", *arguments, cwd=project.root).returncode == 0
    dumps = sorted((tmp_path / "scale").iterdir())
    assert [path.stem[3:] for path in dumps] == ["import", *pipeline.PASSES]
    assert kernelkiln("opt", dumps[0], "--pass", *pipeline.PASSES).stdout == dumps[-1].read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["opt", "--list"], 0, "lower-sequencer"),
        (["opt", "x.mlir", "--pass", "melt"], 2, "unknown pass 'melt'"),
        (["opt", "missing.mlir"], 1, "No such file"),
        (["build", "missing.py"], 1, "does not exist"),
        (["build", "x.py", "-j0"], 2, "positive"),
        (["verify", "lib", "x.py", "--device=tpu"], 2, "the devices are cpu, cuda"),
        ([], 2, "usage"),
    ],
)
def test_the_exit_status_tells_failure_from_bad_usage(arguments, status, words, capsys):
    try:
        actual = main(arguments)
    except SystemExit as exit_:
        actual = exit_.code
    assert (actual, words in "".join(capsys.readouterr())) == (status, True)


def test_a_crash_in_a_worker_is_an_error_and_the_next_job_runs():
    class Abort:
        def __reduce__(self):
            return eval, ("__import__('os').abort()",)

    with Workers() as workers:
        with pytest.raises(kk.CompileError, match="stopped with SIGABRT while building f"):
            workers.run("f", "compile_variant", Abort())
        with pytest.raises(kk.CompileError, match="unknown op 'nonsense'"):
            workers.run("g", "compile_variant", "nonsense", "key", None)
