"""Runs `kernelkiln check` and `verify` on generated/, against the manifests in ci/baseline/.

After a deliberate change, `--update` writes those again from what `./dev build` has made.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from kernelkiln import cli
from kernelkiln.abi.manifest import Json
from kernelkiln.audit.manifest import Built, as_baseline

ROOT = Path(__file__).parents[1]
BUDGETS = {"fused": ["--max-spill-bytes=0"], "ops": []}
GROWTH_PERCENT = 10


def baseline_text(manifest: Json) -> str:
    """A line for each kernel, variant or symbol, so that a change makes a small diff."""

    def compact(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    def field(value: object) -> str:
        if isinstance(value, dict):
            return (
                "{\n" + ",\n".join(f"{compact(k)}:{compact(v)}" for k, v in value.items()) + "\n}"
            )
        if isinstance(value, list):
            return "[\n" + ",\n".join(map(compact, value)) + "\n]"
        return compact(value)

    fields = (f'"{name}":{field(value)}' for name, value in as_baseline(manifest).items())
    return "{\n" + ",\n".join(fields) + "\n}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the baselines first")
    updates = parser.parse_args().update
    statuses = []
    for name, budgets in BUDGETS.items():
        folder, baseline = ROOT / "generated" / name, ROOT / "ci/baseline" / f"{name}.json"
        if updates:
            baseline.parent.mkdir(exist_ok=True)
            baseline.write_text(baseline_text(Built.at(folder).manifest))
        print(f"generated/{name}", flush=True)
        limits = [f"--against={baseline}", f"--growth={GROWTH_PERCENT}", *budgets]
        statuses.append(cli.main(["check", str(folder), *limits]))
    if any(statuses):
        print("if a change is meant, run: .venv/bin/python ci/check_generated.py --update")
    # Not kernels/ops, where this would compile every deferred variant.
    specs = sorted((ROOT / "kernels/fused").glob("*.py"))
    statuses.append(cli.main(["verify", str(ROOT / "generated/fused"), *map(str, specs)]))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
