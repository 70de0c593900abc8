"""How a contender's process calls a program, which may change its arguments."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass

from benchmarks.programs.program import Arguments, Function, Outcome, outcome

_CALLS_IN_A_TURN = 5


@dataclass(frozen=True)
class Call:
    function: Function
    arguments: Arguments

    def __call__(self) -> Outcome:
        return outcome(self.function, self.arguments)

    def seconds(self) -> float:
        own = copy.deepcopy(self.arguments)
        start = time.perf_counter()
        self.function(*own)
        return time.perf_counter() - start


def fastest(call: Call) -> float:
    return min(call.seconds() for _ in range(_CALLS_IN_A_TURN))
