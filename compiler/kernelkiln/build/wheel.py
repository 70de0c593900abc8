"""A library's Python package as a wheel. It has no extension module, so one serves every Python."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version
from wheel.wheelfile import WheelFile

from kernelkiln.abi.manifest import Json, variants
from kernelkiln.backend.scratch import scratch_folder
from kernelkiln.build.published import MANIFEST, manifest_bytes, read_published
from kernelkiln.loader.requirements import oldest
from kernelkiln.targets import Targets
from kernelkiln.targets.systems import OLDEST_GLIBC


def make_wheel(folder: Path, version: Version) -> tuple[str, bytes]:
    """Its file name and its contents, which depend on nothing but the library and the version."""
    manifest, files = read_published(folder)
    package = manifest["name"]
    files.pop(f"lib{package}.a", None)
    files = {name: data for name, data in files.items() if not name.startswith("llvm/")}
    manifest["files"] = {name: manifest["files"][name] for name in files}
    files[MANIFEST] = manifest_bytes(manifest)

    project = canonicalize_name(package.strip("_")).replace("-", "_")
    architecture = Targets.of(manifest["targets"]).host.architecture
    glibc = OLDEST_GLIBC.replace(".", "_")
    platforms = [f"manylinux2014_{architecture}", f"manylinux_{glibc}_{architecture}"]
    info = f"{project}-{version}.dist-info"
    members = {f"{package}/{name}": data for name, data in sorted(files.items())}
    members[f"{info}/METADATA"] = _lines(*_metadata(manifest, project, version))
    members[f"{info}/WHEEL"] = _lines(
        "Wheel-Version: 1.0",
        "Generator: kernelkiln",
        "Root-Is-Purelib: false",
        *(f"Tag: py3-none-{platform}" for platform in platforms),
    )
    file_name = f"{project}-{version}-py3-none-{'.'.join(platforms)}.whl"
    return file_name, _zipped(file_name, members)


def _metadata(manifest: Json, project: str, version: Version) -> Iterator[str]:
    described = variants(manifest).values()
    yield from ("Metadata-Version: 2.1", f"Name: {project}", f"Version: {version}")
    yield f"Summary: Compiled array kernels for {', '.join(manifest['targets'])}"
    yield f"Requires-Python: >={oldest('Python')}"
    yield f"Requires-Dist: numpy>={oldest('NumPy')}"
    # Whoever passes a bf16 array has the package already.
    if any(_has_bf16(v["results"]) and not _has_bf16(v["parameters"]) for v in described):
        yield "Requires-Dist: ml_dtypes>=0.5"
    if any(variant["deferred"] for variant in described):
        yield "Requires-Dist: kernelkiln"


def _has_bf16(arrays: Iterable[Json]) -> bool:
    return any(array["type"] == "bf16" for array in arrays)


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _zipped(file_name: str, members: Mapping[str, bytes]) -> bytes:
    with scratch_folder() as folder:
        with _UndatedWheel(folder / file_name, "w") as wheel:
            for name, data in members.items():
                wheel.writestr(name, data)
        return (folder / file_name).read_bytes()


class _UndatedWheel(WheelFile):
    """`WheelFile` adds the RECORD, but would stamp it and every member with the current time."""

    def writestr(self, zinfo_or_arcname: Any, data: Any, *_: Any, **__: Any) -> None:
        member = zipfile.ZipInfo(zinfo_or_arcname)
        member.external_attr = (0o100755 if member.filename.endswith(".so") else 0o100644) << 16
        super().writestr(member, data, zipfile.ZIP_DEFLATED)
