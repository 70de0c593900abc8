"""The library as a guest in a C program. ci/check_sanitizers runs these tests again."""

import platform
import shutil

import pytest

import hard_use
import support
from hard_use import SANITIZERS, program, run
from kernelkiln.backend.link import RUNTIME

pytestmark = hard_use.needs_gcc
unsanitized = pytest.mark.skipif(bool(SANITIZERS), reason="a sanitizer changes what is tested")
replaces_libc = pytest.mark.skipif(SANITIZERS == "thread", reason="it replaces libc's functions")


@pytest.mark.parametrize(
    "case",
    [
        "many_threads",
        "exit_during_a_call",
        pytest.param("fork_during_a_call", marks=unsanitized),
        "call_at_exit",
        pytest.param("a_million_calls", marks=unsanitized),
        "signals_stay_the_applications",
        "a_workers_fault_reaches_the_handler",
        "float_mode_is_ignored_and_kept",
        "every_entry",
        pytest.param("a_small_stack", marks=unsanitized),
        "misaligned_pointers",
        "bad_descriptors",
    ],
)
def test_the_library_is_a_good_guest(case):
    run(program("in_a_host"), case)


def test_a_library_can_be_unloaded_while_its_pool_exists_and_the_process_can_then_fork(tmp_path):
    library = hard_use.folder() / "libhard.so"
    run(program("unloading", is_linked=False), library, shutil.copy(library, tmp_path))


@replaces_libc
def test_any_allocation_or_thread_creation_may_fail():
    output = run(program("failures", is_linked=False), hard_use.folder() / "libhard.so")
    assert min(map(int, output.split())) >= 2  # Each call had that many chances to fail.


V2 = "30 1 0:26 {root} {folder} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = "31 1 0:27 {root} {folder} rw - cgroup cgroup rw,cpu,cpuacct\n"
HYBRID = "3:cpuset:/b\n2:cpu,cpuacct:/a/b\n0::/\n"


@replaces_libc
@pytest.mark.parametrize(
    ("groups", "mount", "root", "quotas", "threads"),
    [
        ("0::/\n", V2, "/", {"": "max"}, 16),
        ("0::/\n", V2, "/", {"": 250_000}, 3),
        ("0::/a/b\n", V2, "/", {"a": "max", "a/b": 400_000}, 4),
        ("0::/a/b\n", V2, "/", {"a": 200_000, "a/b": 400_000, "c": 1000}, 2),
        ("0::/a:b c", V2, "/", {"a:b c": 1000}, 1),
        ("0::/pod/b\n", V2, "/pod", {"": 700_000, "b": 500_000}, 5),
        ("0::/pods\n", V2, "/pod", {"": 200_000}, 16),
        ("0::/\n", V2, "/", {"": 9_000_000}, 16),
        (HYBRID, V1, "/", {"": -1, "a": 600_000, "a/b": -1, "b": 1000}, 6),
        (HYBRID, V1, "/a/b", {"": 300_000}, 3),
        (HYBRID, V1.replace("cpu,", ""), "/", {"": 300_000}, 16),
        ("\n:\n0::/\n", "\n - \n1 - cgroup2 x y\n" + V2, "/", {"": "junk"}, 16),
        (None, V2, "/", {"": 1000}, 16),
    ],
)
def test_the_least_quota_above_the_process_caps_its_threads(
    tmp_path, groups, mount, root, quotas, threads
):
    folder = tmp_path / "mount point"
    for name, quota in quotas.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        files = {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 100_000}
        for file, text in ({"cpu.max": f"{quota} 100000"} if V2 in mount else files).items():
            (folder / name / file).write_text(f"{text}\n")
    if groups:
        (tmp_path / "cgroup").write_text(groups)
    escaped = str(folder).replace(" ", r"\040")
    (tmp_path / "mountinfo").write_text(mount.format(root=root, folder=escaped))
    assert run(program("limits"), threads=None, PRETENDED_PROC=str(tmp_path)) == f"{threads}\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="XCR0 is x86's")
def test_registers_that_the_system_does_not_save_are_not_used(tmp_path):
    sources = hard_use.SOURCES / "isa_level.c", *RUNTIME.glob("os/linux/*.c")
    hard_use.gcc(f"-I{RUNTIME}", *sources, "-o", tmp_path / "level")
    levels = run(tmp_path / "level", "0", "0x03", "0x07", "0x67", "0xE7").split()
    assert levels == ["x86-64", "x86-64", "x86-64-v3", "x86-64-v3", "x86-64-v4"]


EARLY_CALL = """
#include "early.h"
static int8_t x = 7;
__attribute__((constructor)) static void before_main(void) { early_flip(0, &x, &x, 1); }
int main(void) { return x != -7; }
"""


@unsanitized
def test_a_constructor_can_call_a_static_library(tmp_path):
    spec, source = tmp_path / "early.py", tmp_path / "main.c"
    spec.write_text('import kernelkiln as kk\n@kk.kernel("i8[n]")\ndef flip(x):\n    return -x\n')
    source.write_text(EARLY_CALL)
    target = f"--target={support.LEVELS[-1]}"
    done = support.kernelkiln("build", spec, "--static", target, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "early"
    hard_use.gcc(f"-I{folder}", source, folder / "libearly.a", "-o", tmp_path / "main")
    run(tmp_path / "main")
