"""One simulation: a folder with the drivers, the libraries, and what each process leaves behind."""

from __future__ import annotations

import os
import shlex
import struct
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelkiln.build.fingerprint import digest
from kernelkiln.build.simulated_images import SESSION_VARIABLE, library_folders
from kernelkiln.simulator import host_code
from kernelkiln.targets.gpus import Gpu

# Every name that a program may try, so that no real driver or BLAS is found first.
_ALIASES = {
    "cuda": ("libcuda.so", "libcublas.so.13", "libcublas.so.12"),
    "hip": ("libamdhip64.so", "libamdhip64.so.6", "libamdhip64.so.8", "libhipblas.so.3"),
}
_SERVER_VARIABLES = ("HOME", "KERNELKILN_", "LD_LIBRARY_PATH", "PYTHON", "TMPDIR", "XDG_", "ZIG_")
# `ledger` in driver/driver.h.
_LEDGER = struct.Struct("4q")


class Session:
    def __init__(self, folder: Path, gpus: Sequence[Gpu], architecture: str) -> None:
        """`folder` is empty, and private. Each of `gpus` becomes a device."""
        self._folder, self._gpus = folder.resolve(), gpus
        for made in (self._folder / "drivers", self._folder / "ledgers", library_folders(folder)):
            made.mkdir()
        (self._folder / "server").write_text(self._server_script())
        for device, aliases in _ALIASES.items():
            self.driver(device).write_bytes(host_code.driver(device, architecture))
            for alias in aliases:
                self.driver(device).with_name(alias).symlink_to(self.driver(device))

    def driver(self, device: str) -> Path:
        return self._folder / "drivers" / host_code.SONAMES[device]

    def add_library(self, folder: Path) -> None:
        link = library_folders(self._folder) / digest(str(folder.resolve()))
        if not link.is_symlink():
            link.symlink_to(folder.resolve())

    @property
    def settings(self) -> dict[str, str]:
        """The variables that a driver reads when it starts."""
        settings = {SESSION_VARIABLE: str(self._folder)}
        for device in _ALIASES:
            gpus = (
                f"{gpu.processor}:{gpu.wave_size}" for gpu in self._gpus if gpu.device == device
            )
            settings[f"KERNELKILN_SIMULATOR_{device.upper()}"] = " ".join(gpus)
        return settings

    @property
    def environment(self) -> dict[str, str]:
        """For a program that is to find the stand-ins in place of any real driver."""
        search = filter(None, [str(self._folder / "drivers"), os.getenv("LD_LIBRARY_PATH")])
        return {**os.environ, **self.settings, "LD_LIBRARY_PATH": ":".join(search)}

    def problems(self) -> Iterator[str]:
        """Of the processes that have used a driver. One that was killed had no chance to free."""
        for ledger in sorted((self._folder / "ledgers").iterdir()):
            vendor, process, _ = ledger.name.split(".")
            recorded = ledger.read_bytes().ljust(_LEDGER.size, b"\0")
            allocations, size, faults, has_exited = _LEDGER.unpack(recorded)
            if faults:
                yield f"process {process} had {faults} {vendor} fault{'s' * (faults > 1)}"
            if allocations and has_exited:
                count = f"{allocations} allocation{'s' * (allocations > 1)}"
                yield f"leak: process {process} left {size} bytes of {vendor} memory in {count}"

    def _server_script(self) -> str:
        """A background job would get no input, but for the detour through descriptor 3."""
        variables = [f"{k}={v}" for k, v in os.environ.items() if k.startswith(_SERVER_VARIABLES)]
        server = sys.executable, "-P", "-m", "kernelkiln.simulator.server"
        command = shlex.join(["env", *variables, *server, str(self._folder)])
        return f'cd {shlex.quote(str(Path.cwd()))}\nexec 3<&0\n{command} "$1" <&3 3<&- &\n'
