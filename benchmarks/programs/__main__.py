"""Builds ordinary Python programs unchanged, checks them, and times them beside numba.

A gain is numba's time over ours. numba runs the same source with its defaults, so on one thread
and with no checks of indices. It is installed in $KERNELKILN_BENCH_CACHE (.bench_cache).
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks import manual
from benchmarks.programs import ours
from benchmarks.programs.catalog import PROGRAMS
from benchmarks.programs.program import Program
from benchmarks.suite.contender import Contender
from benchmarks.suite.race import peers_python, settings_for
from benchmarks.timing import machine, spelled, table

_NUMBA, _ALONE, _TOGETHER = "numba", "one thread", "all threads"


@dataclass(frozen=True)
class Row:
    name: str
    build_seconds: float
    seconds: dict[str, float]

    def gain(self, contender: str) -> float:
        return self.seconds[_NUMBA] / self.seconds[contender]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench programs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    known = ", ".join(PROGRAMS)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"{known} (default: all)")
    parser.add_argument("--rounds", type=int, default=20, help="turns that each contender takes")
    parser.add_argument("--numba", metavar="PYTHON", type=Path, help="one with numba and SciPy")
    manual.add_argument(parser)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in PROGRAMS]:
        parser.error(f"there is no program {unknown[0]}; there are {known}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def start_contenders(numba: Path, folder: Path, stack: ExitStack) -> dict[str, Contender]:
    settings = settings_for(stock_malloc=False) | {ours.FOLDER_VARIABLE: str(folder)}
    alone = settings | {"KERNELKILN_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    python = Path(sys.executable)
    setups = {
        _NUMBA: (numba, f"{__package__}.with_numba", alone),
        _ALONE: (python, ours.__name__, alone),
        _TOGETHER: (python, ours.__name__, settings),
    }
    return {name: stack.enter_context(closing(Contender(*each))) for name, each in setups.items()}


def measure(program: Program, folder: Path, contenders: dict[str, Contender], rounds: int) -> Row:
    build_seconds = ours.build(program, folder)
    program.check(ours.load(program, folder))
    for contender in contenders.values():
        contender.prepare(program, "0")
    turns = [{name: each.take_turn() for name, each in contenders.items()} for _ in range(rounds)]
    least = {name: min(turn[name] for turn in turns) for name in contenders}
    return Row(program.name, build_seconds, least)


def report(rows: list[Row], numba: str) -> str:
    header = ["Program", "numba", f"Gain on {_ALONE}", f"Gain on {_TOGETHER}", "Build"]
    lines = [
        [
            f"`{row.name}`",
            spelled(row.seconds[_NUMBA]),
            *(f"{row.gain(name):.2f}" for name in (_ALONE, _TOGETHER)),
            f"{row.build_seconds:.1f} s",
        ]
        for row in rows
    ]
    means = (geometric_mean(row.gain(name) for row in rows) for name in (_ALONE, _TOGETHER))
    lines.append(["Geometric mean", "", *(f"{mean:.2f}" for mean in means), ""])
    return f"On {machine()}, beside numba {numba}.\n\n{table(header, lines)}"


def main() -> int:
    arguments = parse_arguments()
    numba = arguments.numba or peers_python("numba", "numpy", "scipy")
    names, rows = arguments.names or list(PROGRAMS), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = start_contenders(numba, folder, stack)
        version = contenders[_NUMBA].version()
        with tempfile.TemporaryDirectory() as scratch:  # The first link also builds the runtime.
            ours.build(next(iter(PROGRAMS.values())), Path(scratch))
        for name in names:
            try:
                rows.append(measure(PROGRAMS[name], folder, contenders, arguments.rounds))
            except subprocess.CalledProcessError as fault:
                print(f"error: {name} does not build\n{fault.stderr}", file=sys.stderr)
            except AssertionError as fault:
                print(f"error: {name} is wrong\n{fault}", file=sys.stderr)
    if rows:
        print(report(rows, version))
    if len(rows) < len(names):
        return 1
    if arguments.write_docs:
        manual.write("./dev bench programs", report(rows, version))
    return 0


if __name__ == "__main__":
    sys.exit(main())
