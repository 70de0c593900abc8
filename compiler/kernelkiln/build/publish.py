"""Links a library, and puts its files in its folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelkiln.abi.exports import exported_symbols
from kernelkiln.backend.header import header
from kernelkiln.backend.pkg_config import pkg_config
from kernelkiln.backend.python_package import python_package
from kernelkiln.backend.scratch import remove_abandoned
from kernelkiln.build.archive import Archive
from kernelkiln.build.files import locked, replace_all
from kernelkiln.build.fingerprint import digest
from kernelkiln.build.library import Library
from kernelkiln.build.workers import Workers
from kernelkiln.diagnostics import CompileError

MANIFEST = "manifest.json"


def main_files(library: Library) -> list[str]:
    archive = [f"lib{library.name}.a"] * library.static
    return [f"lib{library.name}.so", f"{library.name}.h", MANIFEST, *archive]


def is_published(library: Library, folder: Path) -> bool:
    """Whether the folder holds exactly this library, with every file whole."""
    manifest = _read_manifest(folder)
    try:
        return manifest.pop("build_key", None) == _build_key(library, manifest) and all(
            _hash((folder / name).read_bytes()) == wanted
            for name, wanted in manifest["files"].items()
        )
    except OSError:
        return False


def read_published(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and the other files of a built library, which must be whole."""
    with locked(folder):
        manifest = _read_manifest(folder)
        if not manifest:
            raise CompileError(f"{folder / MANIFEST} is missing or damaged", note="build it again")
        files = {name: path.read_bytes() for name, path in _listed(folder, manifest).items()}
    for name, wanted in manifest["files"].items():
        if name not in files or _hash(files[name]) != wanted:
            raise CompileError(f"{folder / name} is missing or damaged", note="build it again")
    return manifest, files


def cleanable(folder: Path) -> list[Path]:
    """The folder, unless the user has put something in it. Then, only what a build wrote."""
    remove_abandoned(folder)
    ours = {folder / MANIFEST, *_listed(folder, _read_manifest(folder)).values()}
    present = {path for path in folder.rglob("*") if not path.is_dir() and path.suffix != ".pyc"}
    return [folder] if present <= ours else sorted(ours)


def _listed(folder: Path, manifest: dict[str, Any]) -> dict[str, Path]:
    """The manifest's files that exist, and that are really inside the folder."""
    paths = {
        name: folder / name for name in manifest.get("files", ()) if ".." not in name.split("/")
    }
    inside = folder.resolve()
    return {n: p for n, p in paths.items() if p.is_file() and p.resolve().is_relative_to(inside)}


def publish(library: Library, archives: Sequence[Archive], folder: Path, workers: Workers) -> None:
    files = _files(library, archives, workers)
    shared_object = files[main_files(library)[0]]
    manifest = library.manifest | {
        "gpu_resources": {
            unit.name: archive.resources
            for unit, archive in zip(library.units, archives, strict=True)
            if archive.resources
        },
        "exports": sorted(exported_symbols(library.manifest)),
        "library_bytes": len(shared_object),
        "files": {name: _hash(data) for name, data in sorted(files.items())},
    }
    manifest["build_key"] = _build_key(library, manifest)
    files = {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n", **files}
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        earlier = _read_manifest(folder)
        if not earlier:
            _refuse_to_overwrite(folder, files)
        stale = [path for name, path in _listed(folder, earlier).items() if name not in files]
        # In this order, a build that is killed leaves no file that the manifest does not list,
        # and Make, which goes by the shared library's date, runs it again.
        replace_all(dict.fromkeys(stale) | {folder / name: data for name, data in files.items()})
        for path in stale:
            with suppress(OSError):
                path.parent.rmdir()


def _files(library: Library, archives: Sequence[Archive], workers: Workers) -> dict[str, bytes]:
    """The shared library comes last."""
    shared_object, header_name, *_ = main_files(library)
    files = {name: data for archive in archives for name, data in archive.files.items()}
    files |= python_package(library.manifest)
    files[f"{library.name}.pc"] = pkg_config(library.name).encode()
    files[header_name] = header(library.manifest).encode()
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


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    is_ours = isinstance(manifest, dict) and "format_version" in manifest
    return manifest if is_ours and isinstance(manifest.get("files"), dict) else {}


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
