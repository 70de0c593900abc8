"""A faster loop for reductions that look for a position, such as argmax.

Their combiners only compare positions with each other, and choose between them. Each lane meets its
positions in rising order, so those comparisons are known beforehand. The loop then carries only
the number of the iteration that won, in lanes as narrow as the data's, in place of an i64.
"""

from __future__ import annotations

from collections.abc import Callable

from kernelkiln.dialects import fuse, scf
from kernelkiln.dialects.num import Num, as_num, select
from kernelkiln.ir.types import I64, Scalar
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Array, Sweep

COSTLIEST_SEARCH = 60
"""The first iteration is written out apart. A costlier body would gain little by that copy."""

_COMPARISONS = {"arith.eq", "arith.ne", "arith.lt", "arith.le", "arith.gt", "arith.ge"}


def searched_positions(sweep: Sweep) -> dict[int, Array]:
    """The sweep's operands, by number, that can be carried as iteration numbers."""
    if sweep.adds_floats or sweep.cost > COSTLIEST_SEARCH:
        return {}
    rising = {array.value: array for array in sweep.reads if array.rises}
    slots = [(op, slot) for op in sweep.reductions for slot in range(len(op.operands))]
    return {
        number: rising[op.operands[slot]]
        for number, (op, slot) in enumerate(slots)
        if op.operands[slot] in rising and _only_order_matters(op, slot)
    }


def _only_order_matters(reduction: fuse.Reduce, slot: int) -> bool:
    combiner = reduction.region
    positions = set(combiner.args[slot :: len(reduction.operands)])
    for op in combiner.body:
        uses = [value in positions for value in op.uses()]
        if op.name == "arith.select" and uses == [False, True, True]:
            positions.add(op.result)
        elif any(uses) and not (op.name in _COMPARISONS and all(uses)):
            return False
    return [n for n, value in enumerate(combiner.yielded) if value in positions] == [slot]


def search(
    lanes: Lanes,
    sweep: Sweep,
    bounds: tuple[Num, Num, Num],
    elements: Callable[[Num], list[Spread]],
    advances: dict[int, Num],
    counter: Scalar,
) -> list[Spread]:
    """Like `accumulate`. `advances` says how much each searched operand grows in an iteration."""
    start, stop, step = bounds

    def with_positions(spreads: list[Spread], position: Num) -> list[Spread]:
        return [lanes.spread(position) if n in advances else s for n, s in enumerate(spreads)]

    def iteration(at: Num, carried: list[Num]) -> list[Num]:
        number, best = carried[0] + 1, lanes.regroup(carried[1:])
        earlier, later = as_num(0, I64), as_num(1, I64)
        won = lanes.combine(
            sweep, with_positions(best, earlier), with_positions(elements(at), later)
        )
        for n in advances:
            won[n] = [select(w.eq(1), number, b) for w, b in zip(won[n], best[n], strict=True)]
        return [number, *flatten(won)]

    def run() -> list[Num]:
        first, zero = elements(start), as_num(0, counter)
        carried = [lanes.spread(zero)[0], *flatten(with_positions(first, zero))]
        best = lanes.regroup(scf.fold(start + step, stop, step, carried, iteration)[1:])
        for n, advance in advances.items():
            parts = zip(first[n], best[n], lanes.spread(advance), strict=True)
            best[n] = [position + number.to(I64) * each for position, number, each in parts]
        return flatten(best)

    return lanes.regroup(scf.choose(start < stop, run, lambda: flatten(lanes.identities(sweep))))
