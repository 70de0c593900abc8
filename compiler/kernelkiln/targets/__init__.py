"""The machines that we generate code for.

LLVM only warns about a processor that it does not know, so every name is checked here.
"""

from __future__ import annotations

import platform
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kernelkiln.diagnostics import CompileError
from kernelkiln.targets.cpus import CPU_LEVELS, CpuLevel
from kernelkiln.targets.gpus import GPUS, Gpu
from kernelkiln.targets.systems import LINUX, System, system_named

_ARCHITECTURES = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Targets:
    """All the targets of one library, in a fixed order."""

    cpus: tuple[CpuLevel, ...]
    gpus: tuple[Gpu, ...]
    system: System

    @staticmethod
    def of(names: Iterable[str], platform: str | None = None) -> Targets:
        """With no platform, they are for this machine's."""
        system = system_named(platform)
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
        gpus = tuple(gpu for name, gpu in GPUS.items() if name in wanted)
        if useless := [gpu for gpu in gpus if gpu.device not in system.gpu_devices]:
            raise CompileError(
                f"a library for {system.name} cannot load the driver of {useless[0].name}",
                note="leave that target out, or build for another platform",
            )
        return Targets(cpus, gpus, system)

    @staticmethod
    def of_manifest(manifest: Mapping[str, Any]) -> Targets:
        """One that names no platform is of a release that had only Linux."""
        return Targets.of(manifest["targets"], manifest.get("platform", LINUX.name))

    def for_system(self, system: System) -> Targets:
        """Without the GPUs whose drivers it lacks."""
        gpus = tuple(gpu for gpu in self.gpus if gpu.device in system.gpu_devices)
        if not (self.cpus or gpus):
            raise CompileError(f"no target can run on {system.name}", note="add the target cpu")
        return Targets(self.cpus, gpus, system)

    @property
    def names(self) -> tuple[str, ...]:
        return (*(cpu.name for cpu in self.cpus), *(gpu.name for gpu in self.gpus))

    @property
    def host(self) -> CpuLevel:
        """The baseline of the library's architecture, for all code but the CPU kernels."""
        architecture = self.cpus[0].architecture if self.cpus else host_architecture()
        return next(cpu for cpu in CPU_LEVELS.values() if cpu.architecture == architecture)

    @property
    def triple(self) -> str:
        """LLVM's, for the host code."""
        return self.system.triple.format(self.host.architecture)

    @property
    def gpu_devices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(gpu.device for gpu in self.gpus))

    def images(self, device: str) -> dict[str, Gpu]:
        """Those that each variant embeds for one vendor, by their names, in order."""
        return {image: gpu for gpu in self.gpus if gpu.device == device for image in gpu.images}

    @property
    def devices(self) -> tuple[str, ...]:
        return ("cpu", *self.gpu_devices) if self.cpus else self.gpu_devices


def host_architecture() -> str:
    """That of this Python, which on Windows need not be the processor's."""
    kind, _, own = sysconfig.get_platform().partition("-")
    machine = own if kind == "win" else platform.machine()
    if machine not in _ARCHITECTURES:
        raise CompileError(
            f"this machine's architecture, {machine}, is not supported",
            note="name a target to cross-compile for, such as x86-64 or aarch64",
        )
    return _ARCHITECTURES[machine]
