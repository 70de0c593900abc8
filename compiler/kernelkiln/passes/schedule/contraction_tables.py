"""The tables of micro-kernels for a module's contractions. Each kernel is built once, if needed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kernelkiln import abi
from kernelkiln.abi import MATMUL_ROWS, PANEL_COLUMNS, PANEL_QUARTER
from kernelkiln.dialects import builtin
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import SymbolRef, building
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.ir.types import PTR
from kernelkiln.schedules.cpu.products.contraction import MicroKernel
from kernelkiln.schedules.features import fold_features
from kernelkiln.targets.cpus import CpuLevel
from kernelkiln.weights.formats import PLAIN, Format

_NARROW_HEIGHTS = (1, 2)


def describe_format(format_: Format) -> tuple[Any, ...]:
    return abi.WEIGHT_FORMAT.words(
        name=format_.name,
        unit=format_.unit,
        unit_bytes=format_.unit_bytes,
        a_size=1 if format_.dots else format_.sums.size,
        is_depthwise=format_.depthwise,
    )


class ContractionTables:
    def __init__(self, levels: tuple[CpuLevel, ...]) -> None:
        self._levels = levels
        self._defined: set[str] = set()

    def table(self, format_: Format, columns: int) -> tuple[Any, ...]:
        """Any new functions go where `building` points."""
        entries: list[tuple[Any, ...]] = (
            [(0,) * len(abi.CONTRACTION_KERNEL)] * 2 * abi.CPU_LEVEL_COUNT
        )
        for level in self._levels:
            for has_dots in False, True:
                uses_dots = has_dots and format_.dots and bool(level.byte_dots)
                model = MicroKernel(level, format_, has_byte_dots=uses_dots)
                entries[2 * level.level + has_dots] = self._entry(model, columns)
        return sum(entries, ())

    def _entry(self, model: MicroKernel, columns: int) -> tuple[Any, ...]:
        is_narrow = model.format.is_narrow
        wide = replace(model, format=PLAIN) if is_narrow else model
        whole = self._by_height(wide) if columns >= PANEL_COLUMNS else 0
        narrow = (self._symbol(replace(model, height=height)) for height in _NARROW_HEIGHTS)
        return abi.CONTRACTION_KERNEL.words(
            lanes=model.lanes,
            whole=whole,
            last=self._last(wide, columns % PANEL_COLUMNS) if columns % PANEL_COLUMNS else whole,
            widen=self._symbol(model) if is_narrow else 0,
            narrow=tuple(narrow) if is_narrow else 0,
        )

    def _by_height(self, model: MicroKernel) -> tuple[SymbolRef, ...]:
        """A kernel serves fewer rows too. The baseline of x86 is seldom run, and so has few."""
        is_plain = model.format.depthwise or not model.level.features
        heights = (1, MATMUL_ROWS) if is_plain else (1, 2, abi.MATMUL_LOW_ROWS, MATMUL_ROWS)
        fitting = (next(h for h in heights if h > rows) for rows in range(MATMUL_ROWS))
        return tuple(self._symbol(replace(model, height=height)) for height in fitting)

    def _last(self, model: MicroKernel, columns: int) -> tuple[SymbolRef, ...]:
        tall = replace(model, height=MATMUL_ROWS)
        if model.format.depthwise and columns % PANEL_QUARTER:
            tall = replace(tall, is_ragged=True)
        elif tall.vectors * tall.lanes > PANEL_QUARTER:
            tall = replace(tall, columns=columns + -columns % PANEL_QUARTER)
        return (self._symbol(tall),) * MATMUL_ROWS

    def _symbol(self, kernel: MicroKernel) -> SymbolRef:
        if kernel.name not in self._defined:
            self._defined.add(kernel.name)
            function = builtin.function(kernel.name, [PTR], level=kernel.level.name)
            if kernel.has_byte_dots:
                function.extension = kernel.level.dot_extension
            with building(function.region):
                kernel.build(Num(function.region.args[0]))
                builtin.Return.build()
            fold_features(function, kernel.level.features)
            remove_dead_ops(function.region)
        return SymbolRef(kernel.name)
