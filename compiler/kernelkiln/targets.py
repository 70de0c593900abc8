"""The machines that we generate code for.

LLVM only warns about a processor that it does not know, so every name is checked here.
"""

from __future__ import annotations

import platform
from collections.abc import Iterable
from dataclasses import dataclass

from kernelkiln.diagnostics import CompileError


@dataclass(frozen=True)
class CpuLevel:
    name: str
    architecture: str
    llvm_cpu: str
    level: int
    """The runtime runs the highest level that is built and that the processor has."""
    vector_bytes: int
    features: frozenset[str]
    """What the math library may ask about with `arith.has`."""
    masked_sizes: frozenset[int] = frozenset()
    """Element sizes that have masked loads and stores."""


@dataclass(frozen=True)
class Gpu:
    name: str
    device: str
    """The driver that runs it: cuda or hip."""
    processor: str
    wave_size: int

    @property
    def ptx_only(self) -> bool:
        return self.name.startswith("compute_")


IMAGE_KINDS = ("ptx", "cubin", "hsaco")
"""A library's folder has each GPU image as `<kind>/<variant>.<target>.<kind>`."""

MODERN_FEATURES = frozenset({"fma", "rounding", "f16_conversion"})

CPU_LEVELS = {
    level.name: level
    for level in (
        CpuLevel("x86-64", "x86_64", "x86-64", 0, 16, frozenset()),
        CpuLevel("x86-64-v3", "x86_64", "x86-64-v3", 1, 32, MODERN_FEATURES, frozenset({4, 8})),
        CpuLevel(
            "x86-64-v4", "x86_64", "x86-64-v4", 2, 64, MODERN_FEATURES, frozenset({1, 2, 4, 8})
        ),
        CpuLevel("aarch64", "aarch64", "generic", 0, 16, MODERN_FEATURES),
    )
}

_NVIDIA = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
_AMD_WAVE_64 = ("906", "908", "90a", "942", "950")
_AMD_WAVE_32 = ("1030", "1100", "1101", "1102", "1103", "1150", "1151", "1200", "1201")

GPUS = {
    gpu.name: gpu
    for gpu in (
        *(Gpu(f"{kind}_{n}", "cuda", f"sm_{n}", 32) for kind in ("sm", "compute") for n in _NVIDIA),
        *(Gpu(f"gfx{n}", "hip", f"gfx{n}", 64) for n in _AMD_WAVE_64),
        *(Gpu(f"gfx{n}", "hip", f"gfx{n}", 32) for n in _AMD_WAVE_32),
    )
}


@dataclass(frozen=True)
class Targets:
    """All the targets of one library, in a fixed order."""

    cpus: tuple[CpuLevel, ...]
    gpus: tuple[Gpu, ...]

    @staticmethod
    def of(names: Iterable[str]) -> Targets:
        wanted = {name.strip().lower() for name in names} or {"cpu"}
        if "cpu" in wanted:
            wanted.remove("cpu")
            host = host_architecture()
            wanted |= {name for name, cpu in CPU_LEVELS.items() if cpu.architecture == host}
        if unknown := sorted(wanted - CPU_LEVELS.keys() - GPUS.keys()):
            known = ", ".join(["cpu", *CPU_LEVELS, *GPUS])
            raise CompileError(f"unknown target '{unknown[0]}'", note=f"the targets are {known}")
        cpus = tuple(cpu for name, cpu in CPU_LEVELS.items() if name in wanted)
        if len({cpu.architecture for cpu in cpus}) > 1:
            raise CompileError(
                "one library cannot hold both x86-64 and aarch64 code",
                note="build one library for each architecture",
            )
        return Targets(cpus, tuple(gpu for name, gpu in GPUS.items() if name in wanted))

    @property
    def names(self) -> tuple[str, ...]:
        return (*(cpu.name for cpu in self.cpus), *(gpu.name for gpu in self.gpus))

    @property
    def host(self) -> CpuLevel:
        """The baseline of the library's architecture, for all code but the CPU kernels."""
        architecture = self.cpus[0].architecture if self.cpus else host_architecture()
        return next(cpu for cpu in CPU_LEVELS.values() if cpu.architecture == architecture)

    @property
    def gpu_devices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(gpu.device for gpu in self.gpus))

    @property
    def devices(self) -> tuple[str, ...]:
        return ("cpu", *self.gpu_devices) if self.cpus else self.gpu_devices


def host_architecture() -> str:
    machine = platform.machine()
    if machine not in ("x86_64", "aarch64"):
        raise CompileError(
            f"this machine's architecture, {machine}, is not supported",
            note="name a target to cross-compile for, such as x86-64 or aarch64",
        )
    return machine
