"""Give each channel of a tensor a value of its own, where the channels are mixed.

    %t = <the stack of %a, %b and %c, along a last axis>
    %y = arith.mul %t, %v
    func.return %y
becomes
    %y = <the stack of %a * %v[:, 0], %b * %v[:, 1] and %c * %v[:, 2]>
    func.return %y

A channel is a position along each of the short, static axes. This is scalar replacement of
aggregates: cross products, small matrices and rows of a table then fuse, and nothing is stored.
"""

from __future__ import annotations

import math
from itertools import product

from kernelkiln.dialects import arith, builtin, hlo, mem, scf
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import ZERO, Extent, Shape, identity
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops, substitute
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.effects import regions_with_fixed_ops
from kernelkiln.passes.fuse.fusion_groups import MAX_REDUCTIONS
from kernelkiln.passes.fuse.simplify import fold_constant_element, simplify
from kernelkiln.passes.fusion_facts import MOST_STACKED, can_fuse, is_short, tensors_in
from kernelkiln.passes.joins import Place, joined, merged_from

Channel = tuple[int, ...]

_POINTWISE = (arith.Elementwise, mem.Gather, mem.Note)
_MOST_PARTS = 4000
"""In one region. Beyond them, the rest is left whole."""
_DEEPEST = 100
_ROUNDS = 3


def split_channels(module: builtin.Module) -> None:
    # A gather of one channel may turn into a view, which picks a channel of its table in turn.
    for _ in range(_ROUNDS):
        has_gathers = False
        for function in module.functions:
            for region, fixed in regions_with_fixed_ops(function.region):
                has_gathers |= _Splitter(region, fixed, function.region.args).run()
        if not has_gathers:
            break
        simplify(module)
    convert_partially(module, {hlo.View: fold_constant_element})
    merge_duplicates(module.region)
    remove_dead_ops(module.region)


def _channels(shape: Shape) -> list[Channel]:
    return list(product(*(range(extent.static or 0) for extent in shape if is_short(extent))))


def _count(shape: Shape) -> int:
    return math.prod(extent.static or 0 for extent in shape if is_short(extent))


def _rest(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if not is_short(extent))


def _index_of(shape: Shape, channel: Channel) -> Shape:
    fixed, rest = iter(channel), iter(identity(_rest(shape)))
    return tuple(Extent.of(next(fixed)) if is_short(extent) else next(rest) for extent in shape)


def _channel_at(shape: Shape, index: Shape) -> Channel | None:
    places = [at.static for at, extent in zip(index, shape, strict=True) if is_short(extent)]
    return None if None in places else tuple(place or 0 for place in places)


def _without_channel(shape: Shape, index: Shape) -> Shape:
    return tuple(at for at, extent in zip(index, shape, strict=True) if not is_short(extent))


class _Splitter:
    def __init__(self, region: Region, left_whole: set[Op], arguments: list[Value]) -> None:
        self._region, self._left_whole, self._arguments = region, left_whole, arguments
        self._depths: dict[Value, int] = {}
        """Of the tensors that can be taken apart: the longest chain of such that ends in each."""
        self._mixed: set[Value] = set()
        self._numbered: set[Value] = set()
        """What is computed from the channels' numbers, or from a constant for each."""
        self._parts: dict[tuple[Value, Channel], Value] = {}

    def run(self) -> bool:
        """Whether it has split a gather whose indices are fixed for each channel."""
        ops, self._region.ops = self._region.ops, []
        replaced: dict[Value, Value] = {}
        # The results must be computed before the flags of their checks are read.
        ends = mem.ReadFlag, builtin.Return, scf.Yield
        end = next((op for op in ops if isinstance(op, ends)), None)
        with building(self._region) as cursor:
            for op in ops:
                cursor.location = op.location
                substitute(op, replaced)
                if op is end:
                    substitute(ops[-1], replaced)
                    ops[-1].operands = list(map(self._restacked, ops[-1].operands))
                if isinstance(op, hlo.Update) and self._merges_channels(op):
                    base, window = op.operands
                    replaced[op.result] = joined(base, self._parts_at(window, op.index))
                    continue
                if isinstance(op, hlo.Reduce) and self._keeps_channels(op):
                    replaced.update(zip(op.results, self._reduced_apart(op), strict=True))
                    continue
                insert(op)
                if tensors_in(op.results[:1]) and op not in self._left_whole:
                    self._survey(op)
                    if isinstance(op, hlo.View) and self._is_one_channel(op):
                        replaced[op.result] = self._of_view(op, ())
                        self._mixed.add(replaced[op.result])
        return any(isinstance(v.op, mem.Gather) and v in self._numbered for v, _ in self._parts)

    def _survey(self, op: Op) -> None:
        if not (isinstance(op, (*_POINTWISE, hlo.View, hlo.Splat)) or self._is_stack(op)):
            return
        result, sources = op.result, tensors_in(op.operands)
        shape, depth = (
            result.shaped.shape,
            max((self._depths.get(v, 0) for v in sources), default=0),
        )
        is_mixing = isinstance(op, hlo.Update) or (isinstance(op, hlo.View) and self._picks(op))
        if _numbers_channels(op) or not self._numbered.isdisjoint(sources):
            self._numbered.add(result)
            is_mixing |= isinstance(op, mem.Gather)
        if is_mixing or not self._mixed.isdisjoint(sources):
            self._mixed.add(result)
        is_large = not all(extent.is_unit for extent in _rest(shape))
        if is_large and _count(shape) > 1 and depth < _DEEPEST:
            self._depths[result] = depth + 1

    def _is_computed(self, value: Value) -> bool:
        return value in self._depths and not isinstance(value.op, hlo.View | hlo.Splat)

    def _picks(self, op: hlo.View) -> bool:
        pairs = zip(op.index, op.operands[0].shaped.shape, strict=True)
        is_fixed = any(is_short(extent) and at.static is not None for at, extent in pairs)
        return is_fixed and self._is_computed(op.operands[0])

    def _is_one_channel(self, op: hlo.View) -> bool:
        is_whole = _count(op.result.shaped.shape) == 1
        return is_whole and self._picks(op) and len(self._parts) < _MOST_PARTS

    def _is_stack(self, op: Op) -> bool:
        """Whether it replaces whole channels, of a tensor that need not be in memory."""
        if not isinstance(op, hlo.Update):
            return False
        base, window = op.operands
        is_new = isinstance(base.op, hlo.Empty | hlo.Splat) or base in self._depths
        # What a loop carries is changed in place.
        is_new |= base in self._arguments or bool(base.op and can_fuse(base.op))
        if not is_new or not 1 < _count(base.shaped.shape) <= MOST_STACKED:
            return False
        if _count(window.shaped.shape) > _count(base.shaped.shape):
            return False
        shape, own = base.shaped.shape, _rest(window.shaped.shape)
        long = [(at, extent) for at, extent in zip(identity(own), own, strict=True) if at != ZERO]
        for _, index in _placed(op):
            pairs = zip(_without_channel(shape, index), _rest(shape), strict=True)
            if _channel_at(shape, index) is None or [p for p in pairs if not p[1].is_unit] != long:
                return False
        return True

    def _is_mixed(self, tensor: Value) -> bool:
        if not (tensor in self._mixed and self._is_computed(tensor)):
            return False
        return _count(tensor.shaped.shape) <= MOST_STACKED and len(self._parts) < _MOST_PARTS

    def _keeps_channels(self, op: hlo.Reduce) -> bool:
        """Whether it reduces mixed channels along long axes, each by itself."""
        shape = op.operands[0].shaped.shape
        return (
            op not in self._left_whole
            and any(map(self._is_mixed, op.operands))
            and not (op.of_softmax or any(is_short(shape[number]) for number in op.axes))
            and _count(shape) * len(op.results) <= MAX_REDUCTIONS
        )

    def _reduced_apart(self, op: hlo.Reduce) -> list[Value]:
        source, shape = op.operands[0].shaped.shape, op.results[0].shaped.shape
        axes = tuple(len(_rest(source[:number])) for number in op.axes)
        types = [Tensor(_rest(shape), result.element) for result in op.results]
        stacks = [hlo.empty(shape, result.element) for result in op.results]
        for channel in _channels(shape):
            terms = [self._part(operand, channel) for operand in op.operands]
            own = hlo.Reduce.build(terms, types, [op.region.clone({})], **op.attrs | {"axes": axes})
            for number, total in enumerate(own.results):
                stacks[number] = hlo.update(stacks[number], total, _index_of(shape, channel))
                self._survey(self._region.ops[-1])
        return stacks

    def _merges_channels(self, op: hlo.Update) -> bool:
        return (
            op not in self._left_whole and self._is_mixed(op.operands[1]) and bool(merged_from(op))
        )

    def _restacked(self, result: Value) -> Value:
        if not self._is_mixed(result):
            return result
        shape = result.shaped.shape
        parts = self._parts_at(result, identity(shape))
        return joined(hlo.empty(shape, result.element), parts)

    def _parts_at(self, window: Value, index: Shape) -> list[tuple[Place, Value]]:
        """Each channel, and where it goes if the whole goes to this index."""
        shape = window.shaped.shape
        places = {own: Place(_rest(shape), _index_of(shape, own)) for own in _channels(shape)}
        whole = Place(shape, index)
        return [(place.within(whole), self._part(window, own)) for own, place in places.items()]

    def _part(self, value: Value, channel: Channel) -> Value:
        """It lacks the short axes."""
        if (value, channel) not in self._parts:
            self._parts[value, channel] = self._new_part(value, channel)
        return self._parts[value, channel]

    def _new_part(self, value: Value, channel: Channel) -> Value:
        op, shape = value.op, value.shaped.shape
        if op is None or value not in self._depths:
            return hlo.view(value, _rest(shape), _index_of(shape, channel))
        with building(self._region, op.location):
            if isinstance(op, hlo.Splat):
                return hlo.splat(op.operands[0], _rest(shape))
            if isinstance(op, hlo.View):
                return self._of_view(op, channel)
            if isinstance(op, hlo.Update):
                return self._of_stack(op, channel)
            return hlo.like(op, [self._part(operand, channel) for operand in op.operands])

    def _of_view(self, op: hlo.View, channel: Channel) -> Value:
        (source,), shape = op.operands, op.result.shaped.shape
        own, point = source.shaped.shape, _index_of(shape, channel)
        index = tuple(entry.at(point) for entry in op.index)
        if source not in self._depths or (theirs := _channel_at(own, index)) is None:
            return hlo.view(source, _rest(shape), index)
        return hlo.view(self._part(source, theirs), _rest(shape), _without_channel(own, index))

    def _of_stack(self, op: hlo.Update, channel: Channel) -> Value:
        base, window = op.operands
        shape, own = base.shaped.shape, _rest(window.shaped.shape)
        for theirs, index in _placed(op):
            if _channel_at(shape, index) == channel:
                long = (at for at in identity(_rest(shape)) if at != ZERO)
                moved = [ZERO if extent.is_unit else next(long) for extent in own]
                return hlo.view(self._part(window, theirs), _rest(shape), moved)
        return self._part(base, channel)


def _numbers_channels(op: Op) -> bool:
    if not (isinstance(op, hlo.View) and op.result.element.kind in "iu" and op.axes()):
        return False
    is_fixed = isinstance(op.operands[0].op, hlo.Positions | hlo.Constant)
    return is_fixed and all(is_short(op.result.shaped.shape[number]) for number in op.axes())


def _placed(op: hlo.Update) -> list[tuple[Channel, Shape]]:
    """Each channel of the window, and where it goes."""
    shape = op.operands[1].shaped.shape
    return [
        (own, tuple(at.at(_index_of(shape, own)) for at in op.index)) for own in _channels(shape)
    ]
