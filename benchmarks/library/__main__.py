"""Checks library functions, and times them beside the faster of NumPy and SciPy.

All three may use every CPU. A gain is the peer's time over ours. It fails if one misses its goal.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import kernelkiln as kk
from benchmarks import duel, manual
from benchmarks.library import FAMILY_VARIABLE, PEER_VARIABLE, catalog, report
from benchmarks.library.case import Case
from benchmarks.suite.contender import Contender
from benchmarks.suite.ours import LIBRARY_VARIABLE
from benchmarks.suite.race import settings_for

_OURS = "kernelkiln"
# A slow case stops taking turns after this many seconds, once it has had the fewest rounds.
_PATIENCE, _FEWEST_ROUNDS = 1.5, 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench library", description=__doc__)
    known = ", ".join(catalog.NAMES)
    parser.add_argument("families", metavar="FAMILY", nargs="*", help=f"{known} (default: all)")
    parser.add_argument("--match", metavar="TEXT", default="", help="only cases with it in a name")
    parser.add_argument("--rounds", type=int, default=10, help="0 only compiles and checks")
    manual.add_argument(parser)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.families if name not in catalog.NAMES]:
        parser.error(f"there is no family {unknown[0]}; there are {known}")
    if arguments.write_docs and (arguments.families or arguments.match or arguments.rounds < 1):
        parser.error("--write-docs needs a run of all the cases")
    return arguments


def right_ones(cases: list[Case], built: Path) -> Iterator[Case]:
    library = kk.load(built)
    for case in cases:
        try:
            case.verify(getattr(library, case.kernel))
        except AssertionError as fault:
            print(f"error: {case.name} is wrong\n{fault}", file=sys.stderr)
        else:
            yield case


def start_contenders(family: str, built: Path, stack: ExitStack) -> dict[str, Contender]:
    """NumPy and SciPy each have a BLAS whose idle threads spin, so each has its own process."""
    settings = settings_for(stock_malloc=False) | {FAMILY_VARIABLE: family}
    roles = {_OURS: {LIBRARY_VARIABLE: str(built)}}
    roles |= {peer: {PEER_VARIABLE: peer} for peer in ("NumPy", "SciPy")}
    python, module = Path(sys.executable), f"{__package__}.contender"
    return {
        name: stack.enter_context(closing(Contender(python, module, settings | role)))
        for name, role in roles.items()
    }


def measure(case: Case, contenders: dict[str, Contender], rounds: int) -> report.Row:
    least = {name: float("inf") for name, each in contenders.items() if each.prepare(case, "0")}
    deadline = time.perf_counter() + _PATIENCE
    for done in range(rounds):
        if done >= _FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        least = {name: min(best, contenders[name].take_turn()) for name, best in least.items()}
    ours, peer = least.pop(_OURS), min(least, key=least.__getitem__)
    return report.Row(case, ours, least[peer], peer)


def main() -> int:
    arguments, rows, wrong = parse_arguments(), [], 0
    for name in arguments.families or catalog.NAMES:
        family = catalog.family(name)
        if not (cases := [case for case in family.CASES if arguments.match in case.name]):
            continue
        built = duel.build(Path(str(family.__file__)))
        right = list(right_ones(cases, built))
        wrong += len(cases) - len(right)
        if arguments.rounds > 0:
            with ExitStack() as stack:
                contenders = start_contenders(name, built, stack)
                rows += [measure(case, contenders, arguments.rounds) for case in right]
    missed = [f"missed: {miss}" for miss in report.misses(rows)]
    if rows:
        print(report.text(rows), *missed, sep="\n")
    if arguments.write_docs and not wrong:
        manual.write("./dev bench library", report.text(rows))
    return 1 if wrong or missed else 0


if __name__ == "__main__":
    sys.exit(main())
