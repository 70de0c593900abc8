"""examples/c_project through CMake, Meson and Make, and the parts of SCons that a farm uses."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import support
from kernelkiln.build import depfile
from kernelkiln.cli import main
from kernelkiln.diagnostics import CompileError

EXAMPLE = support.ROOT / "examples/c_project"
SCONS = [sys.executable, "-m", "SCons", "-Q"]


@pytest.fixture(autouse=True)
def kernelkiln_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "my project")


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{missing[0]} is not installed")


def run(command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("system", ["cmake with make", "cmake with ninja", "meson", "make"])
def test_a_c_project_builds_runs_and_follows_an_imported_module(system, project, capsys):
    need("cc", "pkg-config", "ninja", *system.split(" with "))
    main(["cmake-dir"])
    cmake = ["cmake", "-Bbuild", f"-Dkernelkiln_DIR={capsys.readouterr().out.strip()}"]
    configure, build, program = {
        "cmake with make": ([*cmake, "-GUnix Makefiles"], ["make", "-Cbuild"], "build/main"),
        "cmake with ninja": ([*cmake, "-GNinja"], ["ninja", "-Cbuild"], "build/main"),
        "meson": (["meson", "setup", "build"], ["ninja", "-Cbuild"], "build/main"),
        "make": (["true"], ["make"], "main"),
    }[system]
    run(configure, project)
    assert "compiled demo.scale" in run(build, project)
    assert run([project / program], project) == "2 4 6\n"

    again = run(build, project)
    assert "demo is up to date" not in again
    assert "compiled" not in again

    (project / "kernels/settings.py").write_text("FACTOR = 5\n")
    run(build, project)
    assert run([project / program], project) == "5 10 15\n"


def test_cmake_can_link_the_static_archive(project, capsys):
    need("cc", "cmake", "ninja")
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("cpu", f"{support.LEVELS[0]} STATIC"))
    main(["cmake-dir"])
    found = f"-Dkernelkiln_DIR={capsys.readouterr().out.strip()}"
    run(["cmake", "-Bbuild", "-GNinja", found], project)
    run(["ninja", "-Cbuild"], project)
    shutil.rmtree(project / "build/generated")
    assert run([project / "build/main"], project) == "2 4 6\n"


def test_the_depfile_lists_data_files_and_pkg_config_copes_with_spaces(project):
    need("pkg-config")
    (project / "factor.txt").write_text("3")
    (project / "kernels/settings.py").write_text("FACTOR = int(open('factor.txt').read())")
    target = f"--target={support.LEVELS[0]}"
    run(["kernelkiln", "build", "kernels/demo.py", target, "--depfile", "demo.d"], project)
    first, *inputs = shlex.split(
        (project / "demo.d").read_text().replace("\\\n", "").split("\n")[0]
    )
    assert first == "generated/demo/libdemo.so:"
    ours = {Path(name).name for name in inputs if Path(name).is_relative_to(project)}
    assert ours == {"demo.py", "settings.py", "factor.txt"}
    assert any(name.endswith("kernelkiln/pipeline.py") for name in inputs)

    folder = project / "generated/demo"
    flags = run(["env", f"PKG_CONFIG_PATH={folder}", "pkg-config", "--cflags", "demo"], project)
    assert shlex.split(flags) == [f"-I{folder}"]


@pytest.mark.parametrize("tool", ["make", "ninja"])
@pytest.mark.parametrize(
    ("name", "can_be_named"),
    [
        *((name, True) for name in ("a b", "a#b", "a$b", "$(X) é", "x (86) y")),
        *((name, False) for name in ("a;touch hit", "a:b", "a\nb", "a=b", "a%b", "a\\", "a(b)")),
    ],
)
def test_no_file_name_breaks_a_depfile(tool, name, can_be_named, tmp_path):
    """A name that has no spelling makes the rule run every time."""
    need(tool)
    source = tmp_path / name
    source.touch()
    (tmp_path / "out.d").write_bytes(depfile.rule(Path("out"), [source]))
    (tmp_path / "Makefile").write_text("out:\n\ttouch out\ninclude out.d\n")
    (tmp_path / "build.ninja").write_text(
        "rule r\n  command = touch out\n  depfile = out.d\nbuild out: r\n"
    )
    run([tool], tmp_path)
    assert ("touch out" not in run([tool], tmp_path)) == can_be_named
    os.utime(source, (2**32, 2**32))
    assert "touch out" in run([tool], tmp_path)
    assert not (tmp_path / "hit").exists()


def test_a_target_that_a_depfile_cannot_name_is_an_error():
    with pytest.raises(CompileError, match="a depfile cannot name a;b"):
        depfile.rule(Path("a;b"), [])


def test_scons_shares_objects_between_checkouts_and_cleans_only_its_own_files(project, tmp_path):
    (project / "SConstruct").write_text(
        "import kernelkiln.scons\n"
        f"CacheDir({str(tmp_path / 'cache')!r})\n"
        "env = Environment(tools=[kernelkiln.scons.tool])\n"
        "SConscript('kernels/SConscript', variant_dir='build', exports='env')\n"
    )
    (project / "kernels/SConscript").write_text(
        f"Import('env')\nenv.KernelLibrary('demo', ['demo.py'], targets='{support.LEVELS[0]}')\n"
    )
    other = shutil.copytree(project, tmp_path / "other")
    assert "compiling demo.scale" in run(SCONS, project)
    log = run(SCONS, other)
    assert "from cache" in log
    assert "compiling" not in log
    libraries = [(root / "build/demo/libdemo.so").read_bytes() for root in (project, other)]
    assert libraries[0] == libraries[1]

    (other / "build/demo/notes.txt").write_text("mine")
    # A spec that no longer builds must not stand in the way.
    (project / "kernels/demo.py").write_text("nonsense(")
    for root in (project, other):
        run([*SCONS, "-c"], root)
        assert not list(root.rglob("*.zip"))
    assert not (project / "build/demo").exists()
    assert [p.name for p in (other / "build/demo").rglob("*") if p.is_file()] == ["notes.txt"]


def test_the_starter_project_builds_and_runs(tmp_path):
    assert main(["init", str(tmp_path / "hello")]) == 0
    run(SCONS, tmp_path / "hello")
    output = run([sys.executable, "main.py"], tmp_path / "hello")
    assert "0.33333334" in output
    assert "[3. 6. 9.]" in output


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "main.py").write_text("mine")
    assert main(["init", str(tmp_path)]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
