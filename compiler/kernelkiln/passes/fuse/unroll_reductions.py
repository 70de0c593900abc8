"""Write out each reduction over a few elements, if their number is known at build time.

    %s = hlo.reduce %x {axes = [1]} { arith.add }  // %x has the shape [n, 3]
becomes
    %a = hlo.view %x {index = [$0, 0]}
    %b = hlo.view %x {index = [$0, 1]}
    %c = hlo.view %x {index = [$0, 2]}
    %s = %a + %b + %c + 0

The sum is then elementwise, so it can fuse into a reduction over other axes, and needs no loop.
Like any other reduction, one of f16 or bf16 stays in f32 until its end.
"""

from __future__ import annotations

from itertools import product

from kernelkiln.compose import movement
from kernelkiln.dialects import arith, hlo, mem
from kernelkiln.dialects.builtin import Module
from kernelkiln.dialects.num import Num, as_num, select, values
from kernelkiln.ir.core import Region, Value, insert
from kernelkiln.ir.extent import ONE, Extent, Shape, axis, identity, without_units
from kernelkiln.ir.extent import product as size_of
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import Tensor, integer
from kernelkiln.passes.fusion_facts import is_short

_NEVER_MINUS_ZERO = ("arith.abs", "math.square", "math.exp")
_LARGEST_BLOCK, _FEW_TERMS = 27, 9
_MOST_CODE = 640
"""For all of more than a few terms. Costlier ones fill vectors well enough in a loop."""
_MOST_VIEWS = 24
"""Of the blocks of images. More would leave a reduction across those no room."""


def unroll_reductions(module: Module) -> None:
    convert_partially(module, {hlo.Reduce: unrolled, hlo.Scan: _unrolled_scan})


def _unrolled_scan(op: hlo.Scan) -> list[Value] | None:
    """Its totals are a stack, which `split-channels` takes apart."""
    whole = op.operands[0].shaped.shape
    has_halves = any(value.element in arith.HALVES for value in op.operands)
    count, is_last = whole[op.along].static or 0, op.along == len(whole) - 1
    if has_halves or not (is_short(whole[op.along]) and is_last and _has_plain_combiner(op)):
        return None
    if count * sum(map(arith.cost_of, op.region.body)) > _MOST_CODE:
        return None
    shape, totals = (*whole[:-1], ONE), list[list[Value]]()
    for place in range(count):
        index = (*identity(shape)[:-1], Extent.of(place))
        terms = [hlo.view(operand, shape, index) for operand in op.operands]
        totals.append(on_tensors(op.region, totals[-1] + terms, shape) if totals else terms)
    return [movement.concatenate(parts, op.along) for parts in zip(*totals, strict=True)]


def unrolled(op: hlo.Reduce) -> list[Value] | None:
    source, shape = op.operands[0].shaped.shape, op.results[0].shaped.shape
    row = [source[number] for number in op.axes]
    if not (_has_plain_combiner(op) and (is_short(size_of(row)) or _is_small_block(row))):
        return None
    count = size_of(row).static or 0
    is_few = count <= _FEW_TERMS or _is_small_block(row)
    if not (is_few or _fits(_MOST_CODE // count, _MOST_VIEWS // count, op)):
        return None
    operands = op.operands
    if any(operand.element in arith.HALVES for operand in operands):
        if len(op.region.body) > 1:  # Its constants and casts are for `widen-halves` to convert.
            return None
        operands = [arith.widened(operand) for operand in operands]

    def slices(point: tuple[int, ...]) -> list[Value]:
        fixed, kept = dict(zip(op.axes, point, strict=True)), iter(range(len(shape)))
        index = [
            Extent.of(fixed[n]) if n in fixed else axis(next(kept)) for n in range(len(source))
        ]
        return [hlo.view(operand, shape, index) for operand in operands]

    def total(parts: list[list[Value]]) -> list[Value]:
        half = (len(parts) + 1) // 2
        if len(parts) == 1:
            return parts[0]
        return on_tensors(op.region, total(parts[:half]) + total(parts[half:]), shape)

    parts = [slices(point) for point in product(*(range(e.static or 0) for e in row))]
    results = _search(op.extreme, parts) if _counts_from_0(op) else total(parts)
    if _may_sum_to_minus_zero(op):
        results = [(Num(results[0]) + 0).value]
    return [arith.cast(new, old.element) for new, old in zip(results, op.results, strict=True)]


def _fits(budget: int, most_arrays: int, reduction: hlo.Reduce) -> bool:
    """Whether one term costs at most so much, and takes blocks of at most so many arrays.

    Every view computes its operand again.
    """
    needed: list[tuple[Value, tuple[hlo.View, ...]]] = [
        (tensor, ()) for tensor in reduction.operands
    ]
    for value, views in needed:
        if isinstance(op := value.op, hlo.View):
            needed.append((op.operands[0], (*views, op)))
        elif isinstance(op, arith.Elementwise | mem.Gather):
            if (budget := budget - max(arith.cost_of(op), 1)) < 0:
                return False
            needed += [
                (own, views) for own in dict.fromkeys(op.operands) if (own, views) not in needed
            ]
        elif not isinstance(op, hlo.Splat | hlo.Positions):
            most_arrays -= any(len(at.axes()) > 1 for view in views for at in view.index)
    return most_arrays >= 0


def _counts_from_0(op: hlo.Reduce) -> bool:
    """Whether it looks for the number of an extreme, along one axis."""
    view = op.operands[-1].op
    if not (op.extreme and len(op.operands) == 2 and isinstance(view, hlo.View)):
        return False
    is_numbered = isinstance(view.operands[0].op, hlo.Positions) and len(op.axes) == 1
    return is_numbered and view.index == (axis(op.axes[0]),)


def _search(extreme: str, parts: list[list[Value]]) -> list[Value]:
    """The positions are known to rise, so they need no comparing, and can be narrow."""
    element, shape = parts[0][0].element, parts[0][0].shaped.shape
    counter = integer(8 * element.size)

    def best(first: int, end: int) -> tuple[Num, Num]:
        if end - first == 1:
            return Num(parts[first][0]), as_num(first, Tensor(shape, counter))
        middle = (first + end + 1) // 2
        (x, i), (y, j) = best(first, middle), best(middle, end)
        stays = x >= y if extreme == "maximum" else x <= y
        stays = stays | x.ne(x) if element.kind == "f" else stays
        return select(stays, x, y), select(stays, i, j)

    return values(best(0, len(parts)))


def _is_small_block(row: list[Extent]) -> bool:
    """Such as a window of 5 by 5. A loop would have to stop after each of its short lines."""
    sides = without_units(tuple(row))
    return (
        len(sides) > 1
        and all(map(is_short, sides))
        and (size_of(sides).static or 0) <= _LARGEST_BLOCK
    )


def _may_sum_to_minus_zero(op: hlo.Reduce) -> bool:
    """Whether the unrolled sum could be -0, which NumPy's never is, as it starts from +0."""
    if [each.name for each in op.region.body] != ["arith.add"]:
        return False
    term, kind = op.operands[0].op, op.operands[0].element.kind
    is_square = term and term.name == "arith.mul" and term.operands[0] is term.operands[1]
    is_safe = is_square or (term and term.name in _NEVER_MINUS_ZERO)
    return kind == "c" or (kind == "f" and not is_safe)


def can_be_taken_apart(op: hlo.Reduce) -> bool:
    """Into reductions of some of its terms, whose totals `on_tensors` then combines."""
    # A total of 16-bit floats stays in f32 until its end.
    has_halves = any(value.element in arith.HALVES for value in op.operands)
    return _has_plain_combiner(op) and not (has_halves or op.of_softmax or op.of_exponentials)


def _has_plain_combiner(op: hlo.Combining) -> bool:
    return all(isinstance(each, arith.Elementwise | arith.Constant) for each in op.region.body)


def on_tensors(combiner: Region, arguments: list[Value], shape: Shape) -> list[Value]:
    tensors = dict(zip(combiner.args, arguments, strict=True))
    for op in combiner.body:
        if isinstance(op, arith.Constant):
            tensors[op.result] = hlo.splat(insert(op.clone({})).result, shape)
        else:
            operands = (tensors[operand] for operand in op.operands)
            tensors[op.result] = arith.elementwise(op.name, *operands, to=op.result.element)
    return [tensors[value] for value in combiner.yielded]
