"""Print the table of docs/limits.md: what a build costs at a usual size, and at ten times that."""

from __future__ import annotations

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kernelkiln.build import jobs
from kernelkiln.build.library import read_library

_HEAD = "import numpy as np, kernelkiln as kk\n"
_SPECS = {
    "elementwise steps": (
        50,
        '@kk.kernel("f32[n]")\ndef f(x):\n for i in range({}): x = x * x + i\n return x',
    ),
    "reductions that cannot fuse": (
        2,
        '@kk.kernel("f32[m, n]")\ndef f(x):\n'
        " for i in range({}): x = x - x.sum(i % 2, keepdims=True)\n return x",
    ),
    "MiB of constants": (
        1,
        'T = np.arange({} << 18, dtype="f4")\nf = kk.kernel(f"f32[{{len(T)}}]")(lambda x: x + T)',
    ),
    "variants": (5, 'for i in range({}): vars()[f"f{{i}}"] = kk.kernel("f32[n]")(lambda x: -x)'),
}


def _cost(text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "spec.py")).write_text(_HEAD + text)
        start = time.process_time()
        for unit in read_library("growth", [spec], ["x86-64-v3"], {}).units:
            jobs.compile_variant(unit.text, unit.key, None)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return f"{time.process_time() - start:.2f} s, {megabytes} MiB"


def main() -> None:
    print("| Input | Cost | At ten times the size |\n| --- | --- | --- |")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_processes:
        for what, (usual, text) in _SPECS.items():
            small, large = fresh_processes.map(_cost, [text.format(usual), text.format(10 * usual)])
            print(f"| {usual} {what} | {small} | {large} |")


if __name__ == "__main__":
    main()
