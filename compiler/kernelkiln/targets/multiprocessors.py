"""What one multiprocessor of each GPU holds at once, and so a kernel's occupancy.

NVIDIA's figures are those of CUDA's `cuda_occupancy.h` and libcu++'s architecture traits. AMD's are
those of ROCm's hardware specifications and LLVM's AMDGPU back end, for a compute unit or, from
gfx10 on, a workgroup processor.
"""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.targets.gpus import Gpu

_KIB = 1024
_PARTITIONS = 4
"""Each has registers of its own, and a wave lives in one of them."""


@dataclass(frozen=True)
class Multiprocessor:
    waves: int
    blocks: int
    shared_bytes: int
    shared_step: int
    """A block's share is rounded up to a multiple of this."""
    registers: int = 512
    """For each lane of a partition."""
    register_step: int = 8
    reserved_bytes: int = 0
    """Of shared memory, which the driver adds to each block's."""


@dataclass(frozen=True)
class Occupancy:
    blocks: int
    """On a multiprocessor at once."""
    share: float
    """Of the waves that it can hold."""
    limit: str
    """What keeps a further block out."""


def _nvidia(waves: int, blocks: int, shared_kib: int) -> Multiprocessor:
    return Multiprocessor(waves, blocks, shared_kib * _KIB, 128, reserved_bytes=_KIB)


_GCN = Multiprocessor(40, 16, 64 * _KIB, 512, registers=256, register_step=4)
_CDNA = Multiprocessor(32, 16, 64 * _KIB, 512)
_RDNA = Multiprocessor(64, 32, 128 * _KIB, 512, registers=1024, register_step=16)
_LARGE_RDNA = Multiprocessor(64, 32, 128 * _KIB, 512, registers=1536, register_step=24)

MULTIPROCESSORS = {
    processor: multiprocessor
    for processors, multiprocessor in {
        "sm_75": Multiprocessor(32, 16, 64 * _KIB, 256),
        "sm_80": _nvidia(64, 32, 164),
        "sm_86": _nvidia(48, 16, 100),
        "sm_87": _nvidia(48, 16, 164),
        "sm_89 sm_120 sm_121": _nvidia(48, 24, 100),
        "sm_90 sm_90a sm_100 sm_103": _nvidia(64, 32, 228),
        "sm_110": _nvidia(48, 24, 228),
        "gfx906 gfx908": _GCN,
        "gfx90a gfx942": _CDNA,
        "gfx950": Multiprocessor(32, 16, 160 * _KIB, 1280),
        "gfx1030 gfx1102 gfx1103 gfx1150": _RDNA,
        "gfx1100 gfx1101 gfx1151 gfx1200 gfx1201": _LARGE_RDNA,
    }.items()
    for processor in processors.split()
}


def occupancy(gpu: Gpu, threads: int, registers: int, shared_bytes: int) -> Occupancy:
    """Of blocks of `threads`, if there are enough of them to fill the device."""
    own = MULTIPROCESSORS[gpu.processor]
    waves = -(-threads // gpu.wave_size)
    waves_in_registers = own.registers // _rounded_up(max(registers, 1), own.register_step)
    most_blocks = {"threads": own.waves // waves}
    # AMD's limit is one of barriers, and a block of one wave needs none.
    if gpu.device == "cuda" or waves > 1:
        most_blocks["blocks"] = own.blocks
    most_blocks["registers"] = waves_in_registers * _PARTITIONS // waves
    if taken := _rounded_up(shared_bytes + own.reserved_bytes, own.shared_step):
        most_blocks["shared memory"] = own.shared_bytes // taken
    limit = min(most_blocks, key=most_blocks.__getitem__)
    return Occupancy(most_blocks[limit], most_blocks[limit] * waves / own.waves, limit)


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
