"""What the benchmark's floors count and move. No time is judged."""

import ctypes
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest
from benchmarks.suite.floors import native, peaks, traffic
from benchmarks.suite.floors.counting import WorkCounter
from benchmarks.suite.floors.listing import vector_work

# Multiplies x by itself n times, and takes a square root in the odd rounds. The flags and rax are
# live across each instruction that is long enough to be diverted.
POWER = """
.intel_syntax noprefix
.globl power
power:  xor eax, eax
        movaps xmm8, xmm0
again:  inc rax
        test al, 1
        mulsd xmm0, xmm8
        jz even
        sqrtsd xmm9, xmm8
even:   cmp rax, rdi
        jne again
        ret
        nop
.section .note.GNU-stack, ""
"""


@pytest.mark.parametrize(
    ("text", "work"),
    [
        ("add rax,qword ptr [rdi]", {}),
        ("vfnmadd213ps ymm0,ymm1,ymmword ptr [rax]", {"any": 32, "multiply": 32, "load": 32}),
        ("vsubpd zmm0,zmm1,qword bcst [rax]", {"any": 64, "add": 64, "load": 8}),
        ("divss xmm0,xmm1", {"any": 16, "divide_f32": 16}),
        ("vpmovzxbd ymm0,qword ptr [rax]", {"any": 32, "load": 8}),
        ("vextractf128 xmmword ptr [rax],ymm0,0x1", {"store": 16}),
        ("vbroadcastss ymm0,dword ptr [rax]", {"load": 4}),
        ("vmovaps ymm0,ymm1", {}),
        ("vxorps xmm0,xmm1,xmm1", {}),
        ("vxorps xmm0,xmm1,xmm11", {"any": 16}),
    ],
)
def test_an_instruction_counts_only_towards_the_units_that_it_must_use(text, work):
    assert vector_work(text) == work


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("objdump"), reason="needs x86-64 and objdump"
)
def test_instructions_are_counted_as_often_as_they_run_and_the_result_stands(tmp_path):
    (source := tmp_path / "power.s").write_text(POWER)
    compiler = [sys.executable, "-m", "ziglang", "cc", "-shared", "-nostdlib"]
    subprocess.run([*compiler, source, "-o", path := tmp_path / "power.so"], check=True)
    power = ctypes.CDLL(path).power
    power.argtypes, power.restype = (ctypes.c_double, ctypes.c_long), ctypes.c_double
    counter = WorkCounter(path)
    assert power(2, 5) == 64
    assert counter.take() == {"any": 8 * 16, "multiply": 5 * 16, "root_f64": 3 * 16}
    assert counter.take() == {}


def test_divides_and_roots_share_a_unit_and_other_units_work_beside_it(monkeypatch):
    monkeypatch.setattr(peaks, "peak", {"divide_f32": 2, "root_f32": 1, "add": 8}.get)
    floors = peaks.InstructionFloor({"divide_f32": 8, "root_f32": 3, "add": 16}).take_turn()
    assert (floors["divides"], floors["adds"], floors["loads"]) == (7, 2, 0)


@pytest.mark.skipif(not peaks.is_supported(), reason="needs AVX2 and objdump")
def test_every_kind_of_instruction_has_a_peak():
    assert all(0 < peaks.peak(kind) < np.inf for kinds in peaks.UNITS.values() for kind in kinds)


@pytest.mark.parametrize("way", traffic.WAYS)
@pytest.mark.parametrize(("read", "written"), [(0, 7), (5, 23), (23, 5)])
def test_the_memory_floor_fills_its_target_with_more_than_zeros(way, read, written):
    source, target = native.touched(256 * read), native.touched(256 * written + 64)
    source[:], target[:] = 0, 1
    traffic.seconds_to_move(source, target[:-64], *way)
    assert set(target[:-64].view(np.int64)) == {2}
    assert set(target[-64:]) == {1}


@pytest.mark.parametrize("way", traffic.WAYS)
def test_the_memory_floor_reads_every_line(way):
    """What it writes is the OR of what it has read, and here each line has a byte of its own."""
    source, target = native.touched(64 * 64), native.touched(1 << 20)
    source[:] = np.eye(64, dtype=np.uint8).reshape(-1)
    traffic.seconds_to_move(source, target, *way)
    assert (target & 1).reshape(-1, 64).any(0).all()
