"""A compiled variant on disk. It is a cache: one that is stale or damaged is just made again."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelkiln.build.files import replace_all


@dataclass(frozen=True)
class Archive:
    key: str
    object_code: bytes
    files: dict[str, bytes]
    resources: dict[str, Any]

    def write(self, path: Path) -> None:
        index = json.dumps({"key": self.key, "resources": self.resources}).encode()
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for name, content in {"index": index, "object": self.object_code, **self.files}.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        replace_all({path: data.getvalue()})

    @staticmethod
    def read(path: Path, key: str) -> Archive | None:
        """None unless it is whole, and was made for this key."""
        try:
            with zipfile.ZipFile(path) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            index = json.loads(files.pop("index"))
            found = Archive(index["key"], files.pop("object"), files, index["resources"])
        except (OSError, zipfile.BadZipFile, KeyError, ValueError, EOFError, RuntimeError):
            return None
        return found if found.key == key else None


def archive_path(library_folder: Path, variant: str) -> Path:
    return library_folder.parent / ".objects" / library_folder.name / f"{variant}.zip"
