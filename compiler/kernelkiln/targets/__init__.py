"""The machines that we generate code for.

LLVM only warns about a processor that it does not know, so every name is checked here.
"""

from __future__ import annotations

import platform
from collections.abc import Iterable
from dataclasses import dataclass

from kernelkiln.diagnostics import CompileError
from kernelkiln.targets.cpus import CPU_LEVELS, CpuLevel
from kernelkiln.targets.gpus import GPUS, Gpu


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
