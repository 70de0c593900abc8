"""Runs StableHLO's public test programs, which are not part of this repository.

    python ci/check_stablehlo.py [--every N] FOLDER

The folder holds the programs and their runner, `run.py`. A few stored answers lie at the edge of
their tolerance, where a CPU with other instructions may round past it. So a few programs may give
other numbers, but none may be refused, crash, or give another shape or type.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

KNOWN = Path(__file__).with_name("stablehlo_failures.txt")
MOST_FAILURES = 15
"""Of 1,155 programs. XLA's CPU back end fails 25."""


def _rows(path: Path) -> dict[str, str]:
    lines = (line for line in path.read_text().splitlines() if line and not line.startswith("#"))
    return dict(line.split(maxsplit=1) for line in lines)


def complaints(failed: dict[str, str], most: int) -> list[str]:
    """`failed` has the runner's verdict on each program that failed."""
    broken = [name for name, verdict in failed.items() if not verdict.startswith("expect_")]
    too_many = [f"over {most} programs fail"] * (len(failed) > most)
    return [f"{name} does not run: {failed[name]}" for name in broken] + too_many


def main(folder: Path, every: int) -> int:
    if not (programs := sorted(folder.rglob("*.mlir"))[::every]):
        sys.exit(f"there are no programs in {folder}")
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "failures")
        subprocess.run([sys.executable, folder / "run.py", *programs, "--failures", report])
        if not report.exists():
            sys.exit("the runner did not finish")
        failed = _rows(report)
    for name in sorted(failed.keys() - _rows(KNOWN).keys()):
        print(f"warning: {KNOWN.name} does not explain {name}: {failed[name]}", file=sys.stderr)
    for complaint in (found := complaints(failed, MOST_FAILURES // every)):
        print(f"error: {complaint}", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run one program in N")
    sys.exit(main(**vars(parser.parse_args())))
