"""A procedure on the CPU: its body runs for one point of the tile after another."""

from __future__ import annotations

from kernelkiln.dialects import arith, scf, seq
from kernelkiln.dialects.num import Num, as_num, values
from kernelkiln.ir.core import cursor, inline
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL
from kernelkiln.schedules.cpu_tile import Tile, Vectors
from kernelkiln.schedules.plan import Plan


def schedule(op: seq.DispatchNest, plan: Plan, tile: Tile, vectors: Vectors) -> None:
    lanes = tile.scope(vectors)
    scalars = [lanes[scalar][0] for scalar in plan.scalars]
    with scf.loop(0, tile.rows) as row, scf.loop(0, tile.width) as column:
        addresses: list[Num] = [tile.position(array, row, column) for array in plan.arrays]
        inline(op.region, values(addresses + scalars))
    convert_partially(
        cursor().ops[-1],
        {arith.Has: lambda has: [as_num(has.feature in lanes.features, BOOL).value]},
    )
