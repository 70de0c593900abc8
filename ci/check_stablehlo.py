"""Runs StableHLO's public test programs, which are not part of this repository.

    python ci/check_stablehlo.py FOLDER

The folder holds the programs and their runner, `run.py`. Only the programs that
ci/stablehlo_failures.txt lists may fail.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

KNOWN = Path(__file__).with_name("stablehlo_failures.txt")


def _names(path: Path) -> set[str]:
    lines = path.read_text().splitlines()
    return {line.split()[0] for line in lines if line and not line.startswith("#")}


def main(folder: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "failures")
        subprocess.run([sys.executable, folder / "run.py", folder, "--failures", report])
        failed = _names(report)
    for name in sorted(failed - _names(KNOWN)):
        print(f"{name} fails", file=sys.stderr)
    for name in sorted(_names(KNOWN) - failed):
        print(f"{name} did not fail, though {KNOWN.name} lists it", file=sys.stderr)
    return 1 if failed - _names(KNOWN) else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
