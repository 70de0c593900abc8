"""After a build, another must change no file of `generated/`."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def _snapshot() -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in (ROOT / "generated").rglob("*")}


def main() -> int:
    before = _snapshot()
    subprocess.run([ROOT / "dev", "build"], check=True)
    changed = sorted({path for path, _ in before ^ _snapshot()})
    for path in changed:
        print(f"a second build changed {path}", file=sys.stderr)
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
