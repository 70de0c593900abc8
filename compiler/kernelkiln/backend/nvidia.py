"""PTX to a cubin, with no GPU and no toolkit."""

from __future__ import annotations

import re

from cuda.bindings import nvjitlink

from kernelkiln.diagnostics import CompileError

_REPORT = re.compile(
    r"Compiling entry function '(?P<kernel>\w+)'.*?(?P<spills>\d+) bytes spill stores"
    r".*?Used (?P<registers>\d+) registers(?P<rest>[^\n]*)",
    re.DOTALL,
)


def assemble(ptx: str, processor: str) -> tuple[bytes, dict[str, dict[str, int]]]:
    """The cubin, and what each kernel uses of the device."""
    flags = [f"-arch={processor}", "-verbose", "-Xptxas=-v", "-no-cache"]
    linker = nvjitlink.create(len(flags), flags)
    try:
        source = ptx.encode() + b"\0"
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, source, len(source), "kernels")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        log = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, log)
    except nvjitlink.nvJitLinkError as fault:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        details = log.decode(errors="replace").rstrip("\0\n")
        raise CompileError(f"the PTX for {processor} does not assemble:\n{details}") from fault
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin), _resources(log.decode(errors="replace"))


def _resources(log: str) -> dict[str, dict[str, int]]:
    resources = {}
    for found in _REPORT.finditer(log):
        shared = re.search(r"(\d+) bytes smem", found["rest"])
        resources[found["kernel"]] = {
            "registers": int(found["registers"]),
            "shared_bytes": int(shared[1]) if shared else 0,
            "spill_bytes": int(found["spills"]),
        }
    return dict(sorted(resources.items()))
