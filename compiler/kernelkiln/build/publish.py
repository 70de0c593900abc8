"""Links a library, and puts its files in its folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelkiln.abi.exports import exported_symbols
from kernelkiln.backend.header import header
from kernelkiln.backend.link import link
from kernelkiln.backend.pkg_config import pkg_config
from kernelkiln.backend.python_package import python_package
from kernelkiln.backend.static_archive import static_archive
from kernelkiln.build.archive import Archive
from kernelkiln.build.files import PARTIAL_SUFFIX, locked, replace_all
from kernelkiln.build.library import MANIFEST_VERSION, Library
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
        return manifest.get("build_key") == library.key and all(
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
        if manifest["format_version"] != MANIFEST_VERSION:
            raise CompileError(f"{folder} was built by a newer kernelkiln", note="upgrade this one")
        files = {name: path.read_bytes() for name, path in _listed(folder, manifest).items()}
    for name, wanted in manifest["files"].items():
        if name not in files or _hash(files[name]) != wanted:
            raise CompileError(f"{folder / name} is missing or damaged", note="build it again")
    return manifest, files


def cleanable(folder: Path) -> list[Path]:
    """The folder, unless the user has put something in it. Then, only what a build wrote."""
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
        "build_key": library.key,
        "files": {name: _hash(data) for name, data in sorted(files.items())},
    }
    # Last, so that it never vouches for a file that is not yet in place.
    files[MANIFEST] = json.dumps(manifest, indent=1).encode() + b"\n"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        earlier = _read_manifest(folder)
        previous = _listed(folder, earlier)
        if not earlier:
            _refuse_to_overwrite(folder, files)
        for leftover in folder.rglob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        replace_all({folder / name: data for name, data in files.items()})
        for name in previous.keys() - files.keys():
            _remove(previous[name])


def _files(library: Library, archives: Sequence[Archive], workers: Workers) -> dict[str, bytes]:
    shared_object, header_name, _, *archive_names = main_files(library)
    variants = [v["name"] for kernel in library.manifest["kernels"] for v in kernel["variants"]]
    embedded = json.dumps(library.manifest, separators=(",", ":"))
    table = workers.run(
        library.name, "compile_library_table", library.name, library.targets, variants, embedded
    )
    objects = [table, *(archive.object_code for archive in archives)]
    files = {name: data for archive in archives for name, data in archive.files.items()}
    files |= python_package(library.manifest)
    files[f"{library.name}.pc"] = pkg_config(library.name).encode()
    files[header_name] = header(library.manifest).encode()
    architecture = library.targets.host.architecture
    files[shared_object] = link(shared_object, architecture, objects)
    for name in archive_names:
        files[name] = static_archive(library.name, architecture, objects)
    return files


def _refuse_to_overwrite(folder: Path, files: dict[str, bytes]) -> None:
    """With no manifest to go by, the files are ours only if one of them says so."""
    taken = [folder / name for name in files if (folder / name).is_file()]
    if taken and not any(b"Written by kernelkiln" in path.read_bytes()[:200] for path in taken):
        raise CompileError(
            f"{taken[0]} is in the way, and kernelkiln did not write it",
            note="build into another folder, or move the file",
        )


def _remove(path: Path) -> None:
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
