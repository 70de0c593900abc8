"""Turn each dispatch of the CPU program into vector loops, which the runtime runs tile by tile.

    seq.dispatch_nest %nest, %scale {...}
becomes
    %kernel = ptr.address_of {target = @softmax.kernel0}
    seqll.dynamic_dispatch %kernel, %nest, <an array of words with %scale>
beside a function for each layout and ISA level, and the `kk_kernel` table that lists them.
Tables that need equal functions share them.
The matrix products of one type share a table of micro-kernels, one for each ISA level.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

from kernelkiln import abi
from kernelkiln.dialects import (
    arith,
    attention,
    builtin,
    contraction,
    matmul,
    prologue,
    ptr,
    seq,
    seqll,
)
from kernelkiln.dialects.num import Num, i64, nums
from kernelkiln.ir.core import Region, SymbolRef, Value, building, insert
from kernelkiln.ir.rewriter import (
    Patterns,
    are_twins,
    convert_partially,
    remove_dead_ops,
    structure_of,
)
from kernelkiln.ir.types import I64, PTR, SCALAR_OF_NAME, Scalar, Type
from kernelkiln.passes.schedule.contraction_tables import ContractionTables, describe_format
from kernelkiln.schedules import indices
from kernelkiln.schedules.cpu import abreast, across_rows, along_rows, elementwise, serial, sweeps
from kernelkiln.schedules.cpu.products.matmul import geometry, micro_kernels
from kernelkiln.schedules.cpu.sweep_plan import is_long_chain, plan_of, with_features_of
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.vectors import Vectors, choose_vectors
from kernelkiln.schedules.sweep_plan import SweepPlan, last_axis, rises
from kernelkiln.targets.cpus import CpuLevel
from kernelkiln.weights.formats import Format

_PRODUCT_MATRICES, _ATTENTION_MATRICES = 3, 4
_STEP_COST = 4
"""A guess, for each step of a procedure."""


def legalize_to_cpu(module: builtin.Module) -> None:
    lowering = _Lowering(module)
    for function in module.functions:
        if function.device == "cpu":
            lowering.run(function)
    module.region.ops += lowering.kernels.ops


class _Lowering:
    def __init__(self, module: builtin.Module) -> None:
        self.kernels = Region()
        self._module, self._prefix = module, ""
        self._functions, self._contractions = _Functions(), ContractionTables(module.targets.cpus)
        self._tables: dict[Hashable, str] = {}

    def run(self, function: builtin.Func) -> None:
        self._prefix = function.sym_name
        patterns: Patterns = {
            seq.DispatchNest: self._dispatch,
            matmul.OfNest: self._matmul,
            contraction.OfNest: self._contract,
            prologue.OfNest: self._matmul_in_tiles,
            attention.OfNest: self._attend,
        }
        convert_partially(function, patterns)

    def _table(self, key: Hashable, name: str, words: Callable[[], tuple[Any, ...]]) -> Num:
        """The address of a table, which is made at the first use of its key."""
        if key not in self._tables:
            self._tables[key] = name
            with building(self.kernels):
                ptr.Global.build(sym_name=name, words=words())
        return ptr.address_of_symbol(self._tables[key])

    def _kernel(self, op: seq.DispatchNest) -> tuple[Num, Num]:
        """The addresses of its table and of its scalars. Equal layers of a model share a table."""
        name = f"{self._prefix}.kernel{sum(isinstance(key, tuple) for key in self._tables)}"
        make = partial(_Kernel, self._module, self._functions, op, name)
        return self._table(_likeness(op), name, lambda: make().table()), ptr.words(nums(op.scalars))

    def _dispatch(self, op: seq.DispatchNest) -> list[Value]:
        kernel, scalars = self._kernel(op)
        seqll.DynamicDispatch.run(kernel, Num(op.nest), scalars)
        return []

    def _matmul(self, op: matmul.OfNest) -> list[Value]:
        for dispatch in op.region.find(seq.DispatchNest):
            # The product decides which way the strips lie, so no array is known to be uniform.
            dispatch.attrs["layouts"] = (asdict(seq.Layout("parallel", ())),)
        epilogues = op.region.find(seq.DispatchNest)
        work = self._product(op.element, op.sizes, op.operands[4:], epilogues, op.adds)
        seqll.MATMULS[op.element.name].run(work, op.nest)
        return []

    def _product(
        self,
        element: Scalar,
        sizes: Sequence[Num],
        strides: Sequence[Value],
        epilogues: Sequence[seq.DispatchNest],
        adds: int = 0,
    ) -> Num:
        """A `kk_matmul`."""
        name = f"matmul.{element.name}"
        make = partial(_matmul_table, self._module, self._functions, element, name)
        kernels = self._table(name, name, make)
        epilogue, scalars = self._kernel(*epilogues) if epilogues else (ptr.null(), ptr.null())
        m, n, depth = sizes
        work = abi.MATMUL.words(
            kernels=kernels,
            m=m,
            n=n,
            depth=depth,
            strides=ptr.words(nums(strides)),
            epilogue=epilogue,
            scalars=scalars,
            adds=i64(adds),
        )
        return ptr.words(work)

    def _matmul_in_tiles(self, op: prologue.OfNest) -> list[Value]:
        nest, *sizes, block = nums(op.operands[:5])
        first, *epilogues = op.region.find(seq.DispatchNest)
        element, strides = SCALAR_OF_NAME[op.type], op.operands[5:]
        kernel, scalars = self._kernel(first)
        count = _PRODUCT_MATRICES + sum(len(each.access) for each in epilogues)
        work = abi.PROLOGUE.words(
            product=self._product(element, sizes, strides[: 2 * count], epilogues),
            size=i64(element.size),
            kernel=kernel,
            scalars=scalars,
            first=i64(count),
            block=block,
            along_depth=i64(op.along_depth),
            strides=ptr.words(nums(strides[2 * count :])),
        )
        seqll.PrologueMatmul.run(ptr.words(work), nest)
        return []

    def _contract(self, op: contraction.OfNest) -> list[Value]:
        format_, (nest, *strides) = Format(**op.format), nums(op.operands)
        columns = min(op.columns, op.columns % abi.PANEL_COLUMNS + abi.PANEL_COLUMNS)
        name = f"contract.{format_.name}.{columns}"
        epilogue, scalars = self._kernel(*op.region.find(seq.DispatchNest))
        work = abi.CONTRACTION.words(
            kernels=self._table(name, name, partial(self._contractions.table, format_, columns)),
            format=ptr.address_of(describe_format(format_)),
            columns=i64(op.columns),
            depth_rank=i64(len(op.depth)),
            depth_sizes=ptr.address_of(op.depth),
            depth_strides=ptr.words(strides[: len(op.depth)]),
            steps=ptr.words(strides[len(op.depth) :]),
            epilogue=epilogue,
            scalars=scalars,
            sums_at=i64(op.sums_at),
        )
        seqll.Contract.run(ptr.words(work), nest)
        return []

    def _attend(self, op: attention.OfNest) -> list[Value]:
        nest, queries, keys, key_width, value_width = nums(op.operands[:5])
        softmax, *epilogues = op.region.find(seq.DispatchNest)
        element, strides = SCALAR_OF_NAME[op.type], op.operands[5:]
        kernel, scalars = self._kernel(softmax)
        start = _ATTENTION_MATRICES + sum(len(each.access) for each in epilogues)
        work = abi.ATTENTION.words(
            second=self._product(element, [queries, value_width, keys], strides, epilogues),
            key_width=key_width,
            size=i64(element.size),
            softmax=kernel,
            softmax_at=i64(start),
            scalars=scalars,
            scores_at=i64(start + op.scores_at[0]),
            weights_at=i64(start + op.scores_at[-1]),
            ranges_at=i64((start + len(softmax.access)) * op.has_ranges),
        )
        seqll.Attend.run(ptr.words(work), nest)
        return []


def _likeness(op: seq.DispatchNest) -> tuple[object, ...]:
    """All that its schedules can look at: its body, and how it sees each of its arrays."""
    last_axes: dict[Hashable, int] = {}
    views = []
    for number, array in enumerate(op.arrays):
        space, base = array.shaped.shape, seq.base_of(array)
        elements = base.op.operands[0].element if isinstance(base.op, seq.Addresses) else None
        own = last_axis(op, number)
        last = own and last_axes.setdefault(own, len(last_axes))
        axes = frozenset(seq.varying_axes(array))
        views.append((len(space), axes, elements, last, rises(op, number)))
    return structure_of(op), op.reduced, tuple(views)


class _Functions:
    """Equal functions are defined once. They are compared as scheduled, since a schedule looks
    at more than a dispatch's body."""

    def __init__(self) -> None:
        self._defined: dict[tuple[str, int], list[builtin.Func]] = defaultdict(list)

    def define(
        self, name: str, level: CpuLevel, parameters: list[Type], body: Callable[..., None]
    ) -> SymbolRef:
        with building(Region()):
            function = builtin.function(name, parameters, level=level.name)
            with building(function.region):
                body(level, *nums(function.region.args))
                builtin.Return.build()
        remove_dead_ops(function.region)
        similar = self._defined[level.name, len(function.region.ops)]
        for other in similar:
            if are_twins(function.region, other.region):
                return SymbolRef(other.sym_name)
        similar.append(insert(function))
        return SymbolRef(name)


def _matmul_table(
    module: builtin.Module, functions: _Functions, element: Scalar, name: str
) -> tuple[Any, ...]:
    entries: list[tuple[Any, ...]] = [(0,) * len(abi.MATMUL_KERNEL)] * abi.CPU_LEVEL_COUNT
    for level in module.targets.cpus:
        symbols = {
            role: functions.define(f"{name}.{role}.{level.name}", level, [PTR], body)
            for role, body in micro_kernels(element).items()
        }
        entries[level.level] = abi.MATMUL_KERNEL.words(**geometry(level, element), **symbols)
    return sum(entries, ())


def _channels(layout: seq.Layout, array_count: int) -> tuple[Any, ...] | int:
    words = [abi.CHANNEL.words(count=1, number=0, first=array) for array in range(array_count)]
    for bundle in layout.bundles:
        for number, array in enumerate(bundle):
            words[array] = abi.CHANNEL.words(count=len(bundle), number=number, first=bundle[0])
    return sum(words, ()) if layout.bundles else 0


class _Arrangement(NamedTuple):
    layout: seq.Layout
    plans: dict[CpuLevel, SweepPlan]
    vectors: dict[CpuLevel, Vectors]
    """For the levels that get code for it."""


class _Kernel:
    def __init__(
        self, module: builtin.Module, functions: _Functions, op: seq.DispatchNest, name: str
    ) -> None:
        self._define = functions.define
        self._module, self._op, self._name = module, op, name
        self._options, self._levels = module.options, module.targets.cpus
        self._bodies = {level: with_features_of(level, op) for level in self._levels}

    def table(self) -> tuple[Any, ...]:
        arranged = [each for layout in self._op.layouts for each in self._arrangements(layout)]
        plan = arranged[-1].plans[self._levels[-1]]
        operands = (
            abi.KERNEL_OPERAND.words(access=a.access, size=a.element.size, span=a.span)
            for a in plan.arrays
        )
        return abi.KERNEL.words(
            operands=sum(operands, ()),
            layout_count=len(arranged),
            layouts=sum((self._layout(number, each) for number, each in enumerate(arranged)), ()),
            has_rows=self._op.has_rows,
            sweep_count=len(plan.reducing),
            state_bytes=max((sweep.state_bytes for sweep in plan.reducing), default=0),
            carry_bytes=max(
                sum(value.element.size for value in own.carried)
                for each in arranged
                for own in each.plans.values()
            ),
            recurs=self._op.recurs,
            scan_cost=sum(arith.cost_of(op) for sweep in plan.sweeps for op in sweep.scans),
            merge=self._merge_functions(arranged[-1].plans) if plan.reducing else 0,
            cost=_STEP_COST if self._op.serial else plan.cost,
            steps_at=len(self._op.scalars) - 1 if self._op.serial else -1,
            tile_size=self._options.tile_size or 0,
        )

    def _arrangements(self, layout: seq.Layout) -> Iterator[_Arrangement]:
        by_body = {body: plan_of(body, layout) for body in set(self._bodies.values())}
        plans = {level: by_body[body] for level, body in self._bodies.items()}
        # The runtime keeps rows whole on all levels, if any of them caches a value.
        for plan in plans.values():
            plan.has_long_rows = any(each.cached for each in plans.values())

        def vectors(across: bool) -> dict[CpuLevel, Vectors]:
            channels, unroll = max(map(len, layout.bundles), default=1), self._options.unroll_factor
            choose = partial(choose_vectors, unroll=unroll, across=across, channels=channels)
            return {level: choose(plan, level) for level, plan in plans.items()}

        plain = vectors(across=layout.lanes == "parallel")
        if layout.lanes == "reduced" and any(plan.carried for plan in plans.values()):
            plain = {level: replace(each, copies=1) for level, each in plain.items()}
        yield _Arrangement(layout, plans, plain)
        is_plain = layout.lanes == "reduced" and not layout.bundles
        if is_plain and all(map(abreast.suits, plans.values())):
            jammed = {level: each.abreast() for level, each in vectors(across=True).items()}
            jammed = {
                level: each
                for level, each in jammed.items()
                if each.rows > 1 and "fma" in level.features
            }
            if jammed:
                yield _Arrangement(layout, plans, jammed)

    def _layout(self, number: int, arrangement: _Arrangement) -> tuple[Any, ...]:
        layout, plans, vectors = arrangement
        is_along, rows = layout.lanes == "reduced", max(each.rows for each in vectors.values())

        def function(level: CpuLevel, address: Num) -> None:
            schedule: Callable[[SweepPlan, Tile, Vectors], None]
            if self._op.serial:
                schedule = partial(serial.schedule, self._bodies[level])
            elif not self._op.has_rows:
                schedule = elementwise.schedule
            elif rows > 1:
                schedule = abreast.schedule
            else:
                schedule = along_rows.schedule if is_along else across_rows.schedule
            schedule(plans[level], Tile(address, plans[level], layout), vectors[level])

        plan = plans[self._levels[-1]]
        if not self._op.serial and any(map(is_long_chain, plan.sweeps)):
            self._module.has_long_chains = True
        is_across = self._op.has_rows and not is_along
        widest = max(each.unrolled_width for each in vectors.values())
        cache_bytes = max(each.cache_bytes for each in plans.values())
        return abi.LAYOUT.words(
            lanes=abi.Group[layout.lanes.upper()],
            uniform=tuple(int(array.number in layout.uniform) for array in plan.arrays),
            transposed=(layout.transposed or 0)
            and tuple(dict(layout.transposed).get(array.number, 0) for array in plan.arrays),
            channels=_channels(layout, len(plan.arrays)),
            unrolled_width=widest,
            rows=rows,
            lookups=indices.count_lookups(plan, layout.uniform, is_across=is_across),
            cache_bytes=cache_bytes * (rows if is_along else widest)
            + serial.workspace_bytes(self._op, self._levels),
            functions=self._functions(f"layout{number}", [PTR], function, vectors),
        )

    def _merge_functions(self, plans: dict[CpuLevel, SweepPlan]) -> tuple[Any, ...]:
        return self._functions(
            "merge",
            [I64, PTR, PTR, I64],
            lambda level, *arguments: sweeps.merge(
                plans[level], choose_vectors(plans[level], level, 1), *arguments
            ),
            plans,
        )

    def _functions(
        self,
        role: str,
        parameters: list[Type],
        body: Callable[..., None],
        levels: Iterable[CpuLevel],
    ) -> tuple[Any, ...]:
        """One function for each ISA level, as an array that the level indexes."""
        symbols: list[Any] = [0] * abi.CPU_LEVEL_COUNT
        for level in levels:
            name = f"{self._name}.{role}.{level.name}"
            symbols[level.level] = self._define(name, level, parameters, body)
        return tuple(symbols)
