"""A library's Python package as a wheel. It has no extension module, so one serves every Python."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from kernelkiln.abi.manifest import Json, variants
from kernelkiln.build.published import MANIFEST, manifest_bytes, read_published
from kernelkiln.loader.requirements import oldest
from kernelkiln.targets import Targets
from kernelkiln.targets.systems import OLDEST_GLIBC

VERSION_PATTERN = re.compile(
    r"N(\.N)*((a|b|rc)N)?(\.postN)?(\.devN)?(\+[a-z0-9]+(\.[a-z0-9]+)*)?".replace(
        "N", "(0|[1-9][0-9]*)"
    )
)
"""PEP 440's normal form, which is the only one that a wheel's name may have."""


def make_wheel(folder: Path, version: str) -> tuple[str, bytes]:
    """Its file name and its contents, which depend on nothing but the library and the version."""
    manifest, files = read_published(folder)
    package = manifest["name"]
    files.pop(f"lib{package}.a", None)
    files = {name: data for name, data in files.items() if not name.startswith("llvm/")}
    manifest["files"] = {name: manifest["files"][name] for name in files}
    files[MANIFEST] = manifest_bytes(manifest)

    project = re.sub("_+", "_", package).strip("_").lower()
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
    record = f"{info}/RECORD"
    members[record] = _lines(*(_record(*member) for member in members.items()), f"{record},,")
    return f"{project}-{version}-py3-none-{'.'.join(platforms)}.whl", _zipped(members)


def _metadata(manifest: Json, project: str, version: str) -> Iterator[str]:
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


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}"


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _zipped(members: Mapping[str, bytes]) -> bytes:
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as wheel:
        for name, data in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return contents.getvalue()
