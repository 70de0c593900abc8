"""Which of our own kernels make a product: those that are built, and the one that a call takes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from kernelkiln.dialects import gpu, matmul, scf
from kernelkiln.dialects.num import Num, select, smaller
from kernelkiln.ir.types import I32
from kernelkiln.schedules.gpu.products.multipliers import ByCores, ByElements, ByGroups
from kernelkiln.schedules.gpu.products.operands import Operands, static
from kernelkiln.schedules.gpu.products.sides import Sides
from kernelkiln.schedules.gpu.products.tiles import FILLS_A_GPU, SHALLOWEST_SPLIT, Kernel, Tiles
from kernelkiln.targets.gpus import Gpu
from kernelkiln.targets.matrix_cores import MATRIX_CORES

_SMALL, _LARGE = 64, 128

_Choice = tuple[Num, Callable[[], None]]


class Kernels:
    """Made on the host."""

    def __init__(
        self, op: matmul.OfNest, operands: Operands, sides: Sides, targets: Sequence[Gpu]
    ) -> None:
        self._op, self._operands, self._sides = op, operands, sides
        self._factors = operands.left.element, operands.right.element
        self._families = dict.fromkeys(family for target in targets for family in target.cores)
        self._cores = {
            family: MATRIX_CORES[family, self._factors]
            for family in self._families
            if (family, self._factors) in MATRIX_CORES
        }

    def launch(self) -> None:
        """The first that applies, or else the one with small tiles, which takes anything."""
        choices = [*self._for_copies(), *self._with_large_tiles()]
        _first_of(choices, self._splitting(self._general(_SMALL)))

    def _for_copies(self) -> Iterator[_Choice]:
        operands, factors = self._operands, (self._operands.left, self._operands.right)
        is_of_bytes = self._factors[0].size == 1
        if "mma" not in self._cores or not all(own.is_copied for own in factors):
            return
        if is_of_bytes and not all(True in own.ways for own in factors):
            return
        tests = [own.is_wide for own in (*factors, operands.result)]
        tests += [own.along_depth for own in factors if is_of_bytes]
        m, n, depth = self._op.sizes
        for factor, lines in zip(factors, (m, n), strict=True):
            tests.append((select(factor.along_depth, depth, lines) % factor.width).eq(0))
        applies = reduce(operator.and_, tests, (n % operands.result.width).eq(0))
        square = _LARGE, _LARGE
        # Bytes of two types would need a newer PTX than driver 535 reads.
        has_groups = "wgmma" in self._families and len(set(self._factors)) == 1
        if has_groups:
            groups = [("wgmma", ByGroups(self._factors, _LARGE)), ("", None)]
            tiles = self._tiles(
                Kernel("matmul_wgmma", square, groups, copies=True, blocks_together=2)
            )
            yield applies & gpu.target_has("wgmma"), self._splitting(tiles)
        if self._may_be_large():
            unused = [("wgmma", None)] * has_groups
            cores = [*unused, ("mma", ByCores(self._cores["mma"], _LARGE)), ("", None)]
            tiles = self._tiles(Kernel("matmul_mma", square, cores, copies=True, blocks_together=2))
            yield applies & gpu.target_has("mma") & self._is_large(tiles), tiles.launch

    def _with_large_tiles(self) -> Iterator[_Choice]:
        if self._may_be_large():
            tiles = self._general(_LARGE)
            yield self._is_large(tiles), tiles.launch

    def _general(self, size: int) -> Tiles:
        by_cores = [(family, ByCores(core, size)) for family, core in self._cores.items()]
        multipliers = [*by_cores, ("", ByElements(self._factors, size))]
        kernel = Kernel(
            f"matmul{size}", (size, size), multipliers, blocks_together=2 if size == _LARGE else 1
        )
        return self._tiles(kernel)

    def _tiles(self, kernel: Kernel) -> Tiles:
        return Tiles(self._operands, self._sides, kernel)

    def _splitting(self, tiles: Tiles) -> Callable[[], None]:
        may_split = (static(self._sides.depth) or SHALLOWEST_SPLIT) >= SHALLOWEST_SPLIT
        return tiles.launch_split_if_deep if may_split else tiles.launch

    def _is_large(self, tiles: Tiles) -> Num:
        is_broad = smaller(self._sides.rows.count, self._sides.columns.count) > _SMALL
        return is_broad & (tiles.count >= FILLS_A_GPU)

    def _may_be_large(self) -> bool:
        """A large tile of f64 would not fit in the registers, and integers gain too little."""
        op = self._op
        if op.element.size > 4 or op.arrays[0].element is I32:
            return False
        m, n = map(static, op.sizes[:2])
        is_all_known = m and n and not op.arrays[0].shaped.shape
        if is_all_known and m and n and m * n < FILLS_A_GPU * _SMALL**2:
            return False
        return not (m and n and max(m, n) <= _SMALL)


def _first_of(choices: Sequence[_Choice], otherwise: Callable[[], None]) -> None:
    if choices:
        scf.either(*choices[0], partial(_first_of, choices[1:], otherwise))
    else:
        otherwise()
