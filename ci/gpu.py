"""Test generated/fused on an NVIDIA GPU, and time it beside PyTorch and a plain copy.

It needs only NumPy and what `./dev build` has put in generated/. cuBLAS, PyTorch, CuPy and JAX are
used if they are there.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from ci.gpu_suite import benchmarks, checks, cuda, programs  # noqa: E402
from ci.gpu_suite.report import Report  # noqa: E402


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", type=Path, default=ROOT / "generated", metavar="DIR")
    parser.add_argument("--only", choices=["checks", "benchmarks"])
    parser.add_argument(
        "--small", action="store_true", help="small arrays and no speed goals, for a simulator"
    )
    options = parser.parse_args()
    if not (options.generated / "fused/__init__.py").is_file():
        parser.error(f"{options.generated / 'fused'} is not built; run ./dev build on any machine")
    sys.path.insert(0, str(options.generated))
    fused = importlib.import_module("fused")
    # JAX would take most of the GPU's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        print(cuda.start())
    except (OSError, cuda.DriverError) as fault:
        print(f"error: no usable NVIDIA GPU: {fault}", file=sys.stderr)
        return 1
    report = Report()
    if options.only != "benchmarks":
        for name, check in (*checks.listed(fused, options.small), *programs.listed(options.small)):
            if report.run(name, check):
                print(f"ok    {name}", flush=True)
    if options.only != "checks":
        report.run("benchmarks", partial(benchmarks.run, fused, options.small, report))
    print(report)
    return int(report.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
