"""Print the table of docs/limits.md: what a build costs at a usual size, and at ten times that."""

from __future__ import annotations

import resource
import tempfile
import time
from collections.abc import Callable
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


def _stablehlo_steps(count: int) -> str:
    steps = "".join(f"%{n + 1} = stablehlo.multiply %{n}, %0 : T\n" for n in range(count))
    text = f"func.func @main(%0: T) -> T {{\n{steps}return %{count} : T }}"
    return text.replace("T", "tensor<?xf32>")


def _stablehlo_numbers(thousands: int) -> str:
    listed = ", ".join(f"{n}.5" for n in range(1000 * thousands))
    text = (
        f"func.func @main() -> T {{ %0 = stablehlo.constant dense<[{listed}]> : T return %0 : T }}"
    )
    return text.replace("T", f"tensor<{1000 * thousands}xf32>")


_PROGRAMS = {
    "steps of StableHLO": (100, _stablehlo_steps),
    "thousand numbers listed in StableHLO": (100, _stablehlo_numbers),
}


def _cost(name: str, text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, name)).write_text(text)
        start = time.process_time()
        for unit in read_library("growth", [spec], ["x86-64-v3"], {}).units:
            jobs.compile_variant(unit.text, unit.key, None)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return f"{time.process_time() - start:.2f} s, {megabytes} MiB"


def main() -> None:
    print("| Input | Cost | At ten times the size |\n| --- | --- | --- |")
    inputs: list[tuple[str, int, str, Callable[[int], str]]]
    inputs = [(what, n, "spec.py", (_HEAD + text).format) for what, (n, text) in _SPECS.items()]
    inputs += [(what, n, "spec.mlir", write) for what, (n, write) in _PROGRAMS.items()]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_processes:
        for what, usual, name, write in inputs:
            small, large = fresh_processes.map(_cost, [name] * 2, [write(usual), write(10 * usual)])
            print(f"| {usual} {what} | {small} | {large} |")


if __name__ == "__main__":
    main()
