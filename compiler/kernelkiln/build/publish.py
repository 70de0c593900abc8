"""Links a library, and puts its files in its folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelkiln.backend.header import header
from kernelkiln.backend.link import link
from kernelkiln.backend.python_package import python_package
from kernelkiln.build.archive import Archive
from kernelkiln.build.files import PARTIAL_SUFFIX, locked, replace_all
from kernelkiln.build.library import Library
from kernelkiln.build.workers import Workers
from kernelkiln.diagnostics import CompileError

MANIFEST = "manifest.json"


def main_files(library: Library) -> list[str]:
    return [f"lib{library.name}.so", f"{library.name}.h", MANIFEST]


def is_published(library: Library, folder: Path) -> bool:
    """Whether the folder holds exactly this library, with every file whole."""
    manifest = _read_manifest(folder)
    try:
        return manifest.get("build_key") == library.key and all(
            _hash((folder / name).read_bytes()) == wanted
            for name, wanted in manifest["files"].items()
        )
    except OSError:
        return False


def publish(library: Library, archives: Sequence[Archive], folder: Path, workers: Workers) -> None:
    files = _files(library, archives, workers)
    manifest = library.manifest | {
        "gpu_resources": {
            unit.name: archive.resources
            for unit, archive in zip(library.units, archives, strict=True)
            if archive.resources
        },
        "build_key": library.key,
        "files": {name: _hash(data) for name, data in sorted(files.items())},
    }
    # Last, so that it never vouches for a file that is not yet in place.
    files[MANIFEST] = json.dumps(manifest, indent=1).encode() + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        previous = _read_manifest(folder).get("files", {})
        if not previous:
            _refuse_to_overwrite(folder, files)
        for leftover in folder.rglob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        replace_all({folder / name: data for name, data in files.items()})
        for name in previous.keys() - files.keys():
            _remove(folder, name)


def _files(library: Library, archives: Sequence[Archive], workers: Workers) -> dict[str, bytes]:
    shared_object, header_name, _ = main_files(library)
    variants = [v["name"] for kernel in library.manifest["kernels"] for v in kernel["variants"]]
    embedded = json.dumps(library.manifest, separators=(",", ":"))
    table = workers.run(
        library.name, "compile_library_table", library.name, library.targets, variants, embedded
    )
    objects = [table, *(archive.object_code for archive in archives)]
    files = {name: data for archive in archives for name, data in archive.files.items()}
    files |= python_package(library.manifest)
    files[header_name] = header(library.manifest).encode()
    files[shared_object] = link(shared_object, library.targets.host.architecture, objects)
    return files


def _refuse_to_overwrite(folder: Path, files: dict[str, bytes]) -> None:
    """With no manifest to go by, the files are ours only if one of them says so."""
    taken = [folder / name for name in files if (folder / name).is_file()]
    if taken and not any(b"Written by kernelkiln" in path.read_bytes()[:200] for path in taken):
        raise CompileError(
            f"{taken[0]} is in the way, and kernelkiln did not write it",
            note="build into another folder, or move the file",
        )


def _remove(folder: Path, name: str) -> None:
    path = folder / name
    if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return {}
    is_ours = isinstance(manifest, dict) and "format_version" in manifest
    return manifest if is_ours and isinstance(manifest.get("files"), dict) else {}


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
