"""Answers one driver's questions about GPU images, until that driver's process ends.

A request is a line, `VERB GPU NAME_BYTES IMAGE_BYTES`, then a kernel's name and an image. The reply
is a line: a driver status, then the answer or what went wrong. driver/compiler.c is the other end.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kernelkiln.build.files import replace_all
from kernelkiln.build.fingerprint import digest
from kernelkiln.build.simulated_images import library_folders
from kernelkiln.diagnostics import CompileError
from kernelkiln.simulator import host_code
from kernelkiln.simulator.translate import GpuModule, HostKernel
from kernelkiln.targets.gpus import GPUS, IMAGE_KINDS

_INVALID_IMAGE, _NO_BINARY_FOR_GPU, _NOT_FOUND = 200, 209, 500


class _Refusal(Exception):
    """A status, and a message."""


@dataclass(frozen=True)
class _Image:
    file: Path
    source: Path
    module: GpuModule

    def runs_on(self, gpu: str) -> bool:
        """PTX runs on any later GPU, a cubin within its generation, and an HSACO on its own."""
        built, device = GPUS[self.file.suffixes[-2][1:]], GPUS[gpu]
        if "hip" in (built.device, device.device):
            return built == device
        oldest, actual = built.capability, device.capability
        if built.is_specific:
            return actual == oldest
        return actual >= oldest and (self.file.suffix == ".ptx" or actual // 10 == oldest // 10)


class _Server:
    def __init__(self, session: Path, architecture: str) -> None:
        self._session, self._architecture = session, architecture
        self._images: dict[str, _Image] = {}
        self._files_by_size: dict[int, list[Path]] = {}

    def answer(self, verb: str, gpu: str, name: str, data: bytes) -> str:
        image = self._image(data)
        if not image.runs_on(gpu):
            raise _Refusal(_NO_BINARY_FOR_GPU, f"{image.file.name} cannot run on {gpu}")
        if verb == "load":
            return ""
        if not image.module.has_kernel(name):
            raise _Refusal(_NOT_FOUND, f"{image.file.name} has no kernel called {name}")
        kernel = _translated(image.module, name)
        if verb == "describe":
            return f"{_description(kernel)} {image.source}"
        code = host_code.kernel(kernel.text, self._architecture, optimise=verb == "optimise")
        # Each driver in a process sets the variables of its own copy.
        path = self._session / "kernels" / f"{digest(GPUS[gpu].device, code)}.so"
        replace_all({path: code})
        return str(path)

    def _image(self, data: bytes) -> _Image:
        key = digest(data)
        if key not in self._images:
            file = self._find(data) or self._find(data, afresh=True)
            if file is None:
                raise _Refusal(_INVALID_IMAGE, "the image is from no library that is simulated")
            source = file.parents[1].resolve() / "llvm" / f"{file.stem}.ll"
            self._images[key] = _Image(file, source, GpuModule(source.read_text()))
        return self._images[key]

    def _find(self, data: bytes, afresh: bool = False) -> Path | None:
        if afresh:
            self._files_by_size.clear()
            for kind in IMAGE_KINDS:
                for file in library_folders(self._session).glob(f"*/{kind}/*.{kind}"):
                    if file.exists():
                        self._files_by_size.setdefault(file.stat().st_size, []).append(file)
        alike = self._files_by_size.get(len(data), [])
        return next((file for file in alike if file.exists() and file.read_bytes() == data), None)


_translated = cache(GpuModule.translate)


def _description(kernel: HostKernel) -> str:
    """In the order in which driver/modules.c reads it."""
    numbers = [kernel.first_line, kernel.max_threads]
    numbers += [int(kernel.is_cooperative), int(kernel.flushes_denormals)]
    for sizes in (kernel.parameter_sizes, kernel.shared_sizes):
        numbers += [len(sizes), *sizes]
    return " ".join(map(str, numbers))


def serve(session: str, architecture: str) -> None:
    server, requests = _Server(Path(session), architecture), sys.stdin.buffer
    for line in requests:
        verb, gpu, name_bytes, image_bytes = line.decode().split()
        name = requests.read(int(name_bytes)).decode(errors="replace")
        try:
            status, reply = 0, server.answer(verb, gpu, name, requests.read(int(image_bytes)))
        except _Refusal as refusal:
            status, reply = refusal.args
        except (CompileError, OSError, RuntimeError) as fault:  # llvmlite raises the last.
            status, reply = _INVALID_IMAGE, str(fault).removeprefix("error: ")[:800]
        reply = reply.replace("\n", " ")
        sys.stdout.buffer.write(f"{status} {reply}\n".encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
