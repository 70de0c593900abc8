"""Links a library, and puts its files in its folder."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelkiln.abi.exports import exported_symbols
from kernelkiln.backend.package.header import header
from kernelkiln.backend.package.pkg_config import pkg_config
from kernelkiln.backend.package.python_package import python_package
from kernelkiln.build import loop_report
from kernelkiln.build.archive import Archive
from kernelkiln.build.files import locked, replace_all
from kernelkiln.build.fingerprint import digest
from kernelkiln.build.library import Library
from kernelkiln.build.published import (
    MANIFEST,
    file_hash,
    listed_files,
    manifest_bytes,
    read_manifest,
)
from kernelkiln.build.workers import Workers
from kernelkiln.diagnostics import CompileError


def is_published(library: Library, folder: Path) -> bool:
    """Whether the folder holds exactly this library, with every file whole."""
    manifest = read_manifest(folder)
    try:
        return manifest.pop("build_key", None) == _build_key(library, manifest) and all(
            file_hash((folder / name).read_bytes()) == wanted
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
        "exports": sorted(exported_symbols(library.manifest)),
        "library_bytes": len(files[library.shared_object]),
        "files": {name: file_hash(data) for name, data in sorted(files.items())},
    }
    loops = {
        unit.name: loop_report.loops(archive.remarks, unit.places)
        for unit, archive in zip(library.units, archives, strict=True)
    }
    if any(loops.values()):
        manifest["loops"] = {name: own for name, own in loops.items() if own}
    manifest["build_key"] = _build_key(library, manifest)
    files = {MANIFEST: manifest_bytes(manifest), **files}
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        earlier = read_manifest(folder)
        if not earlier:
            _refuse_to_overwrite(folder, files)
        stale = [path for name, path in listed_files(folder, earlier).items() if name not in files]
        # In this order, a build that is killed leaves no file that the manifest does not list,
        # and Make, which goes by the shared library's date, runs it again.
        replace_all(dict.fromkeys(stale) | {folder / name: data for name, data in files.items()})
        for path in stale:
            with suppress(OSError):
                path.parent.rmdir()


def _files(library: Library, archives: Sequence[Archive], workers: Workers) -> dict[str, bytes]:
    """The shared library comes last."""
    shared_object = library.shared_object
    files = {name: data for archive in archives for name, data in archive.files.items()}
    files |= python_package(library.manifest)
    files[f"{library.name}.pc"] = pkg_config(library.name).encode()
    files[library.header] = header(library.manifest).encode()
    objects = [archive.object_code for archive in archives]
    files |= workers.run(shared_object, "link_library", library.manifest, objects, library.static)
    files[shared_object] = files.pop(shared_object)
    return files


def _build_key(library: Library, manifest: dict[str, Any]) -> str:
    """It covers the rest of the manifest too, for which no other hash vouches."""
    return digest(library.key, json.dumps(manifest))


def _refuse_to_overwrite(folder: Path, files: dict[str, bytes]) -> None:
    """With no manifest to go by, the files are ours only if one of them says so."""
    taken = [folder / name for name in files if (folder / name).is_file()]
    if taken and not any(b"Written by kernelkiln" in path.read_bytes()[:200] for path in taken):
        raise CompileError(
            f"{taken[0]} is in the way, and kernelkiln did not write it",
            note="build into another folder, or move the file",
        )
