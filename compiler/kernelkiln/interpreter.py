"""Runs `hlo` in NumPy: the reference for specs that are not Python, and for rewrites.

It is written to be plainly right. Procedures run one element at a time, so keep their arrays small.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith, builtin, hlo, matmul, mem, memref, scf, shape
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import FUNCTIONS, Atom, Call, Extent, Lead, Shape
from kernelkiln.ir.types import MemRef, Shaped
from kernelkiln.loader.errors import exception_for, own_exception

Array = np.ndarray[Any, Any]

_TABLE_BITS = 40
"""An address is the number of a table, and then that many bits for the element within it."""

_PRIMITIVES: dict[str, Callable[..., Any]] = {
    "arith.quotient": lambda a, b: (a - np.fmod(a, b)) // b,
    "arith.rem": np.fmod,
    "arith.count_ones": np.bitwise_count,
    "arith.shl": np.left_shift,
    "arith.shr": np.right_shift,
    "arith.convert": lambda x, dtype: x.astype(dtype),
}


Rounding = Callable[[Array, np.dtype[Any]], Array]

_ONLY_CHOOSE = ("select", "maximum", "minimum")


def interpret(
    function: builtin.Func,
    arguments: Sequence[Any],
    *,
    widen: bool = False,
    rounding: Rounding | None = None,
) -> list[Array]:
    """It changes the arguments that the function writes.

    With `widen`, all floats are computed in f64, for an answer to measure errors against.

    `rounding` may alter each computed float array. It is told the type that the op has.
    """
    with np.errstate(all="ignore"):
        interpreter = _Interpreter(function, arguments, widen, rounding)
        return [np.array(result) for result in interpreter.call(function.region, arguments)]


@dataclass(frozen=True)
class _Memory:
    """A memref. Its shape is that of its type, wherever it is used."""

    whole: Array
    origin: Array
    steps: Array
    """For each named axis of the whole, how far a step along each of its own goes."""

    @staticmethod
    def of(whole: Array, rank: int) -> _Memory:
        return _Memory(whole, np.zeros(rank, int), np.eye(rank, dtype=int))

    def key(self, indices: Sequence[Any]) -> tuple[Any, ...]:
        rows = zip(self.origin, self.steps, strict=True)
        return ..., *(first + sum(map(np.multiply, row, indices)) for first, row in rows)


class _Interpreter:
    def __init__(
        self,
        function: builtin.Func,
        arguments: Sequence[Any],
        widen: bool,
        rounding: Rounding | None,
    ) -> None:
        self._widen, self._rounding = widen, rounding
        self._values: dict[Value, Any] = {}
        self._symbols: dict[Atom | None, int] = {}
        self._leads: dict[str, tuple[int, ...]] = {}
        self._tables: list[Array] = []
        for parameter, argument in zip(function.region.args, arguments, strict=True):
            if isinstance(tensor := parameter.type, Shaped):
                sizes, split = np.shape(argument), np.ndim(argument) - len(tensor.named_shape)
                self._leads |= dict.fromkeys(
                    tensor.lead.sized if tensor.lead else (), sizes[:split]
                )
                self._symbols |= zip(
                    (e.atom for e in tensor.named_shape), sizes[split:], strict=True
                )

    def call(self, region: Region, arguments: Sequence[Any]) -> list[Array]:
        self._bind(region.args, arguments)
        for op in region.body:
            if type(op) not in _RULES:
                raise CompileError(f"'{op.name}' cannot be interpreted", op.location)
            results = _RULES[type(op)](self, op, *(self._values[value] for value in op.operands))
            self._bind(
                op.results, results if isinstance(results, list) else [results][: len(op.results)]
            )
        return [self._values[value] for value in region.yielded]

    def _bind(self, values: list[Value], arrays: Sequence[Any]) -> None:
        for value, array in zip(values, arrays, strict=True):
            if isinstance(value.type, MemRef):
                is_whole, rank = isinstance(array, np.ndarray), len(value.type.named_shape)
                self._values[value] = _Memory.of(array, rank) if is_whole else array
                continue
            wide = {"f": np.float64, "c": np.complex128}.get(value.element.kind)
            self._values[value] = np.asarray(
                array, wide if self._widen and wide else value.element.dtype
            )

    def _lead(self, lead: Lead) -> tuple[int, ...]:
        ones = [(1,) * len(self._leads[name]) for name in lead.ranked]
        return np.broadcast_shapes(*ones, *(self._leads[name] for name in lead.sized))

    def _number(self, extent: Extent) -> int:
        def value(atom: Atom) -> int:
            if isinstance(atom, Call):
                return FUNCTIONS[atom.function](self._number(atom.left), self._number(atom.right))
            return prod(self._lead(atom)) if isinstance(atom, Lead) else self._symbols[atom]

        return sum(factor * prod(map(value, atoms)) for atoms, factor in extent.terms)

    def _sizes(self, extents: Shape) -> tuple[int, ...]:
        groups = (self._lead(e.lead) if e.lead else (self._number(e),) for e in extents)
        return sum(groups, ())

    def _places(self, tensor: Value, index: Shape, space: Shape) -> Array:
        """For each point of `space`, the row-major position of `tensor[index]`."""
        sizes, named = self._sizes(space), len(tensor.shaped.named_shape)
        own = self._sizes(tensor.shaped.shape)
        lead, trailing = own[: len(own) - named], own[len(own) - named :]
        axes = [number for number, extent in enumerate(space) if not extent.lead]
        grids = np.indices(sizes[len(sizes) - len(axes) :], sparse=True)
        place = np.arange(prod(lead)).reshape(lead + (1,) * len(axes))
        for size, entry in zip(trailing, index[len(index) - named :], strict=True):
            steps = (
                self._number(entry.step(n)) * grid for n, grid in zip(axes, grids, strict=True)
            )
            place = place * size + self._number(entry.origin()) + sum(steps)
        spare = max(place.ndim - len(sizes), 0)  # Leading axes of extent 1 may be dropped.
        return np.broadcast_to(place.reshape(place.shape[spare:]), sizes)

    def _table(self, array: Array) -> int:
        """Gives a copy of the array an address."""
        self._tables.append(array.flatten())
        return (len(self._tables) - 1) << _TABLE_BITS

    def _locate(self, address: Any) -> tuple[Array, Any]:
        number = int(np.max(address)) >> _TABLE_BITS
        return self._tables[number], address - (number << _TABLE_BITS)

    def _elementwise(self, op: arith.Elementwise, *operands: Array) -> Any:
        definition, stated = op.definition, []
        if definition.result == "stated":
            is_widened = self._widen and op.result.element.kind in "fc" and op.name == "math.cast"
            own = op.result.element.dtype
            stated = [np.result_type(np.float64, own) if is_widened else own]
        if op.name == "arith.bitcast":
            operands = (operands[0].astype(op.operands[0].element.dtype),)
        evaluate: Callable[..., Any] = _PRIMITIVES.get(op.name, definition.evaluate)
        result, element = evaluate(*operands, *stated), op.result.element
        if self._rounding and element.kind in "fc" and not op.name.endswith(_ONLY_CHOOSE):
            return self._rounding(np.asarray(result), element.dtype)
        return result

    def _view(self, op: hlo.View, source: Array) -> Any:
        places = self._places(op.operands[0], op.index, op.result.shaped.shape)
        if isinstance(producer := op.operands[0].op, hlo.Addresses):
            return self._table(self._values[producer.operands[0]]) + places
        return source.reshape(-1)[places]

    def _positions(self, op: Op, *table: Array) -> Array:
        sizes = self._sizes(op.result.shaped.shape)
        return np.arange(prod(sizes)).reshape(sizes) + sum(map(self._table, table))

    def _stride(self, tensor: Value, axis: int) -> int:
        return prod(self._sizes(tensor.shaped.shape[axis + 1 :]))

    def _update(self, op: hlo.Update, base: Array, window: Array) -> Array:
        flat = base.flatten()
        flat[self._places(op.operands[0], op.index, op.operands[1].shaped.shape)] = window
        return flat.reshape(base.shape)

    def _gather(self, op: mem.Gather, valid: Array, base: Array, offset: Array) -> Array:
        if not valid.any():
            return np.zeros(valid.shape)
        table, places = self._locate((base + offset)[valid])
        result = np.zeros(valid.shape, table.dtype)
        result[valid] = table[places]
        return result

    def _reduce(self, op: hlo.Reduce, *operands: Array) -> list[Array]:
        extents, kept = op.operands[0].shaped.shape, self._sizes(op.results[0].shaped.shape)
        owners = [n for n, extent in enumerate(extents) for _ in self._sizes((extent,))]
        axes = [place for place, owner in enumerate(owners) if owner in op.axes]
        count = prod(operands[0].shape[place] for place in axes)
        rows = [np.moveaxis(x, axes, range(len(axes))).reshape(count, *kept) for x in operands]
        while count != 1:
            half = max(1, (count + 1) // 2)
            fills = [np.full((2 * half - count, *kept), identity) for identity in op.identities]
            rows = [np.concatenate(pair) for pair in zip(rows, fills, strict=True)]
            combined = self.call(op.region, [r[:half] for r in rows] + [r[half:] for r in rows])
            rows, count = [np.broadcast_to(each, (half, *kept)) for each in combined], half
        return [row[0] for row in rows]

    def _scan(self, op: hlo.Scan, *operands: Array) -> list[Array]:
        along = op.along - len(op.operands[0].shaped.shape)
        totals = [np.moveaxis(np.array(x), along, 0) for x in operands]
        for place in range(1, len(totals[0])):
            pair = [rows[at, ...] for at in (place - 1, place) for rows in totals]
            for rows, combined in zip(totals, self.call(op.region, pair), strict=True):
                rows[place] = combined
        return [np.moveaxis(rows, 0, along) for rows in totals]

    def _procedure(self, op: hlo.Procedure, *operands: Array) -> list[Array]:
        arrays, scalars = operands[: len(op.tensors)], operands[len(op.tensors) :]
        starts, strides = [self._table(array) for array in arrays], []
        addresses = []
        for tensor, index, start in zip(op.tensors, op.indices, starts, strict=True):
            addresses.append((start + self._places(tensor, index, op.space)).reshape(-1))
            axes = range(bool(tensor.shaped.lead), len(tensor.shaped.shape))
            strides += [self._stride(tensor, number) for number in axes]
        for point in zip(*addresses, strict=True):
            self.call(op.region, [*point, *strides, *scalars])
        changed = zip(starts[: len(op.results)], arrays, strict=False)
        return [self._locate(start)[0].reshape(array.shape) for start, array in changed]

    def _read(self, op: Op, address: Array) -> Any:
        table, place = self._locate(address)
        return table[place]

    def _write(self, op: Op, value: Array, address: Array) -> None:
        table, place = self._locate(address)
        table[place] = value

    def _pack_truths(self, op: mem.PackTruths, address: Array, stride: Array, count: Array) -> int:
        table, place = self._locate(address)
        return sum(int(table[place + at * stride]) << at for at in range(count))

    def _compress(self, op: mem.Compress, bits: Array, *operands: Array) -> None:
        source, stride, into, pitch, _ = operands
        chosen = (source + at * stride for at in range(mem.WORD_BITS) if int(bits) >> at & 1)
        for number, address in enumerate(chosen):
            element = address if op.of_positions else self._read(op, address)
            self._write(op, element, into + number * pitch)

    def _all_of(self, array: Value) -> tuple[Array, tuple[Any, ...]]:
        memory, sizes = self._values[array], self._sizes(array.shaped.named_shape)
        return memory.whole, memory.key(np.indices(sizes))

    def _read_memory(self, op: memref.Read, memory: _Memory) -> Array:
        whole, key = self._all_of(op.operands[0])
        sizes = self._sizes(op.result.shaped.shape)
        return np.broadcast_to(whole[key].copy(), sizes) if prod(sizes) else np.zeros(sizes)

    def _assign(self, op: memref.Assign, memory: _Memory, tensor: Array) -> None:
        whole, key = self._all_of(op.operands[0])
        if tensor.size:
            whole[key] = tensor.reshape(whole[key].shape)

    def _view_memory(self, op: memref.View, memory: _Memory) -> _Memory:
        own = op.result.shaped
        index, axes = op.index[bool(own.lead) :], range(bool(own.lead), len(own.shape))
        origin = np.array([self._number(entry.origin()) for entry in index], int)
        steps = np.array([self._number(entry.step(n)) for entry in index for n in axes], int)
        steps = steps.reshape(len(index), len(axes))
        return _Memory(memory.whole, memory.origin + memory.steps @ origin, memory.steps @ steps)

    def _element(self, op: memref.Access, indices: Sequence[Array]) -> tuple[Array, Any]:
        array, sizes = self._values[op.array], self._sizes(op.array.shaped.shape)
        op.require(
            all(0 <= at < n for at, n in zip(indices, sizes, strict=True)), "is out of range"
        )
        return (array.whole, array.key(indices)) if isinstance(array, _Memory) else (array, indices)

    def _load(self, op: memref.Load, array: Any, *indices: Array) -> Any:
        whole, key = self._element(op, indices)
        return whole[key].copy()

    def _store(self, op: memref.Store, scalar: Array, array: Any, *indices: Array) -> None:
        whole, key = self._element(op, indices)
        whole[key] = scalar

    def _bind_variable(self, op: shape.Bind, number: Array) -> None:
        op.require(number >= 0 or op.variable.may_be_negative, "gets a negative size")
        self._symbols[op.variable] = int(number)

    def _for(self, op: scf.For, start: Any, stop: Any, step: Any, *first: Array) -> list[Array]:
        carried = list(first)
        for counter in range(start, stop, step):
            carried = self.call(op.region, [counter, *carried])
            if op.breaks and carried[0]:
                break
        return carried

    def _while(self, op: scf.While, *first: Array) -> list[Array]:
        carried = list(first)
        while self.call(op.regions[0], carried)[0]:
            carried = self.call(op.regions[1], carried)
        return carried

    def _assert(self, op: shape.Assert) -> None:
        if self._number(op.value) < 0:
            raise exception_for(Status[op.status])(op.message)

    def _check(self, op: hlo.Check, is_bad: Array, *words: Array) -> None:
        if is_bad and op.exception:
            raise own_exception(op.raised, map(int, words))
        if is_bad:
            raise exception_for(Status[op.status])(op.message)


def _is_dense(op: memref.IsDense, array: np.ndarray[Any, Any]) -> bool:
    steps = [abs(step) for step, count in zip(array.strides, array.shape, strict=True) if count > 1]
    return array.flags.c_contiguous or (op.may_have_gaps and steps == sorted(steps, reverse=True))


_RULES: dict[type[Op], Callable[..., Any]] = {
    arith.Has: lambda self, op: np.False_,
    arith.Constant: lambda self, op: op.value,
    arith.Elementwise: _Interpreter._elementwise,
    shape.ExtentOf: lambda self, op: self._number(op.value),
    shape.Assert: _Interpreter._assert,
    hlo.Constant: lambda self, op: op.value,
    hlo.Copy: lambda self, op, x: x,
    hlo.Splat: lambda self, op, x: np.broadcast_to(x, self._sizes(op.result.shaped.shape)),
    hlo.Empty: lambda self, op: np.zeros(self._sizes(op.result.shaped.shape)),
    hlo.Positions: _Interpreter._positions,
    hlo.Addresses: _Interpreter._positions,
    hlo.Stride: lambda self, op, table: self._stride(op.operands[0], op.axis),
    hlo.View: _Interpreter._view,
    hlo.Reshape: lambda self, op, x: x.reshape(self._sizes(op.result.shaped.shape)),
    hlo.Update: _Interpreter._update,
    hlo.Reduce: _Interpreter._reduce,
    hlo.Scan: _Interpreter._scan,
    hlo.Procedure: _Interpreter._procedure,
    hlo.Extract: lambda self, op, x: x,
    hlo.Check: _Interpreter._check,
    matmul.OfTensors: lambda self, op, a, b: a @ b,
    mem.Gather: _Interpreter._gather,
    mem.Read: _Interpreter._read,
    mem.Write: _Interpreter._write,
    mem.PackTruths: _Interpreter._pack_truths,
    mem.Compress: _Interpreter._compress,
    mem.Workspace: lambda self, op, *place: list(place),
    memref.IsDense: lambda self, op, x: _is_dense(op, np.asarray(getattr(x, "whole", x))),
    memref.Of: lambda self, op, tensor: np.array(tensor),
    memref.Read: _Interpreter._read_memory,
    memref.Assign: _Interpreter._assign,
    memref.View: _Interpreter._view_memory,
    memref.Load: _Interpreter._load,
    memref.Store: _Interpreter._store,
    shape.Bind: _Interpreter._bind_variable,
    scf.If: lambda self, op, condition: self.call(op.regions[not condition], []),
    scf.For: _Interpreter._for,
    scf.While: _Interpreter._while,
}
