"""Whole tensors. With the elementwise ops, this is what a front end produces."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from mmap import mmap
from typing import Any

import numpy as np

from kernelkiln.dialects import arith
from kernelkiln.dialects.shape import Checking
from kernelkiln.ir.core import Attribute, Op, Region, Value, building, insert, types_of
from kernelkiln.ir.extent import ONE, ZERO, Axis, Extent, Shape, axis, identity
from kernelkiln.ir.types import I64, SCALAR_OF_DTYPE, Scalar, Tensor


class Constant(Op, name="hlo.constant"):
    pure = True
    arity = (0, 1, 0)
    value = Attribute[np.ndarray[Any, Any]]()

    def verify(self) -> None:
        self.require(_type_of(self.value) == self.result.type, "needs a value of its result's type")


class Stored(Op):
    """A constant whose bytes go around the compiler, straight into the library."""

    pure = True
    arity = (0, 1, 0)
    key = Attribute[str]()
    """Its name: a hash of its bytes, or of its recipe."""
    recipe = Attribute[dict[str, Any]]({})
    """See `weights/recipes.py`."""
    lowest_nibble = Attribute[int | None](None)
    """If set, its integers are at least this, and at most 15 more."""


class Weight(Stored, name="hlo.weight"):
    pass


class Splat(Op, name="hlo.splat"):
    """A scalar in every element."""

    pure = True
    arity = (1, 1, 0)

    def verify(self) -> None:
        self.require(self.operands[0].type is self.result.shaped.element, "needs one element")


class Positions(Op, name="hlo.positions"):
    """0, 1, 2, ... in row-major order. Views of it give every kind of iota."""

    pure = True
    arity = (0, 1, 0)

    def verify(self) -> None:
        self.require(self.result.shaped.element is I64, "gives i64")


class Indexing(Op):
    """`result[$0, $1, ...] = operand[index]`, where the index is linear in the `$` axes.

    That covers broadcasts, transposes, slices, reversals and sliding windows. `...` axes are
    indexed by `$0`, which broadcasts them by NumPy's rules, or by 0 if they are all 1.
    """

    pure = True
    arity = (1, 1, 0)
    index = Attribute[Shape]()

    def axes(self) -> set[int]:
        """The result's axes along which its elements differ."""
        return {number for entry in self.index for number in entry.axes()}

    def verify(self) -> None:
        source, result = self.operands[0].shaped, self.result.shaped
        self.require(source.element is result.element, "changes the element type")
        self.require(len(self.index) == len(source.shape), "needs an index for each axis")
        self.require(self.axes() <= set(range(len(result.shape))), "uses an axis that it lacks")


class View(Indexing, name="hlo.view"):
    is_portion = Attribute(False)
    """A hint: the loops around it take each element of its operand once."""


class Reshape(Op, name="hlo.reshape"):
    """The same elements in row-major order, in any shape that holds as many, `...` included.

    Nothing fuses through it. In return it copies only what is not contiguous when the kernel runs.
    """

    pure = True
    arity = (1, 1, 0)

    def verify(self) -> None:
        self.require(self.operands[0].element is self.result.element, "changes the element type")


class Combining(Op):
    """Folds several operands at once.

    Its region, the combiner, takes two sets of scalars and yields one, with nothing from outside.
    """

    pure = True
    isolated = True
    terminator = "hlo.yield"
    arity = (None, None, 1)

    def verify(self) -> None:
        elements = [operand.element for operand in self.operands]
        self.require(elements, "needs an operand")
        self.require(types_of(self.region.args) == elements * 2, "has the wrong combiner arguments")
        self.require(types_of(self.region.yielded) == elements, "has the wrong combiner results")
        self.require([value.element for value in self.results] == elements, "has the wrong results")


class Reduction(Combining):
    """Its combiner is associative and commutative, and `identities` leave anything unchanged."""

    identities = Attribute[tuple[Any, ...]]()
    extreme = Attribute("")
    """A hint, maximum or minimum: the combiner picks that of its first operand, or else a NaN. If
    a second operand holds positions, the first of equals wins."""
    of_exponentials = Attribute(False)
    """A hint: its operand is `exp(x - greatest)`, where a reduction before has found that of x."""
    of_softmax = Attribute(False)
    """It is the greatest score or the sum of a softmax, to which hidden columns add nothing."""

    @property
    def is_sum(self) -> bool:
        adds = [step.name for step in self.region.body] == ["arith.add"] and self.identities == (0,)
        return adds and {*self.region.body[0].operands} == {*self.region.args}

    def verify(self) -> None:
        super().verify()
        elements = [operand.element for operand in self.operands]
        identities = [SCALAR_OF_DTYPE[value.dtype] for value in self.identities]
        self.require(identities == elements, "needs an identity of each operand's type")


class Reduce(Reduction, name="hlo.reduce"):
    axes = Attribute[tuple[int, ...]]()
    of_products = Attribute(False)
    """It is a thin matrix product, whose terms may be fused and summed as any product's are."""

    def verify(self) -> None:
        super().verify()
        shape = self.operands[0].shaped.shape
        self.require(all(v.shaped.shape == shape for v in self.operands), "mixes operand shapes")
        in_order = [number for number in range(len(shape)) if number in self.axes]
        self.require(list(self.axes) == in_order, "needs its axes in order, and in range")
        kept = without_axes(shape, self.axes)
        self.require(all(v.shaped.shape == kept for v in self.results), "has the wrong shape")


class Scan(Combining, name="hlo.scan"):
    """Combines each element with the total before it along an axis, in order. Only for the CPU."""

    along = Attribute[int]()

    def verify(self) -> None:
        super().verify()
        shape = self.operands[0].shaped.shape
        self.require(
            all(v.shaped.shape == shape for v in self.operands + self.results), "mixes shapes"
        )
        is_named = 0 <= self.along < len(shape) and not shape[self.along].lead
        self.require(is_named and shape[self.along] != ONE, "needs a named axis that is not 1 long")


class Empty(Op, name="hlo.empty"):
    """A tensor with no values yet. It is not pure, so that each one is a buffer of its own."""

    only_reads = True
    arity = (0, 1, 0)


class Copy(Op, name="hlo.copy"):
    """The same values, computed by this point and held in memory of their own."""

    pure = True
    arity = (1, 1, 0)


class Update(Op, name="hlo.update"):
    """The first operand, with `result[index] = second[$0, $1, ...]`. No element is hit twice."""

    pure = True
    arity = (2, 1, 0)
    index = Attribute[Shape]()

    def verify(self) -> None:
        base, window = self.operands
        self.require(base.type == self.result.type, "changes its base's type")
        self.require(base.element is window.element, "mixes element types")
        self.require(len(self.index) == len(base.shaped.shape), "needs an index for each axis")


class Addresses(Op, name="hlo.addresses"):
    """Where each element of a tensor is in memory, for `mem.gather`."""

    pure = True
    arity = (1, 1, 0)


class Stride(Op, name="hlo.stride"):
    """The bytes between those addresses, along an axis that is not `...`."""

    pure = True
    arity = (1, 1, 0)
    axis = Attribute[int]()


class Procedure(Op, name="hlo.procedure"):
    """Runs scalar code with loops and stores once for each point of `space`, in any order.

    The operands are tensors, then scalars. The first tensors, one for each result, are changed. The
    region gets the address of each tensor's element at its entry in `indices`, then the byte
    strides of each tensor's axes after `...`, then the scalars. The last of those says about how
    many steps a point takes, and is 0 only if there is nothing to do.
    """

    pure = True
    isolated = True
    terminator = "fuse.yield"
    arity = (None, None, 1)
    space = Attribute[Shape]()
    indices = Attribute[tuple[Shape, ...]]()
    is_numbered = Attribute(False)
    """The last tensor is a vector of positions. The region gets its element, and no address."""
    has_teams = Attribute(False)
    """On a GPU: a team of threads runs each point. The last scalar is then the size of a team."""

    @property
    def tensors(self) -> list[Value]:
        return self.operands[: len(self.indices)]

    def verify(self) -> None:
        changed = self.operands[: len(self.results)]
        self.require(types_of(changed) == types_of(self.results), "changes a tensor's type")
        strides = sum(len(tensor.shaped.named_shape) for tensor in self.tensors)
        self.require(len(self.region.args) == len(self.operands) + strides, "has other arguments")


class Extract(Op, name="hlo.extract"):
    """An i64 of rank 0 as a scalar of the host program, which must wait for the device."""

    pure = True
    arity = (1, 1, 0)

    def verify(self) -> None:
        self.require(self.operands[0].type == Tensor((), I64), "takes a tensor<i64>")


class Check(Checking, name="hlo.check"):
    """The condition is an i64 or a tensor<i64>.

    A GPU reports a tensor's verdict later, so the work after the check still runs.
    """

    indexes = Attribute[Extent | None](None)
    """A hint: it fails just if the integers that its condition is reduced from do not all index
    an axis of this extent."""


class Yield(Op, name="hlo.yield"):
    arity = (None, 0, 0)


def constant(array: np.ndarray[Any, Any]) -> Value:
    """An array that nobody can change is not copied, even if it is transposed."""
    order = sorted(range(array.ndim), key=lambda number: -array.strides[number])
    stored = array.transpose(order)
    if not (stored.flags.c_contiguous and _is_frozen(array)):
        return Constant.build((), [_type_of(array)], value=array.copy(order="C")).result
    whole = Constant.build((), [_type_of(stored)], value=stored).result
    return view(whole, _type_of(array).shape, [axis(number) for number in order])


def _is_frozen(array: np.ndarray[Any, Any]) -> bool:
    """An array's own flag proves nothing, since it can be set again."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, bytes | mmap) and memoryview(owner).readonly


def splat(scalar: Value, shape: Shape) -> Value:
    return Splat.build([scalar], [Tensor(shape, scalar.element)]).result


def splat_number(tensor: Value) -> Any:
    """The one constant that fills the tensor, or None."""
    return arith.constant_of(tensor.op.operands[0]) if isinstance(tensor.op, Splat) else None


def positions(shape: Shape) -> Value:
    return Positions.build((), [Tensor(shape, I64)]).result


def empty(shape: Shape, element: Scalar) -> Value:
    return Empty.build((), [Tensor(shape, element)]).result


def copy(tensor: Value) -> Value:
    return Copy.build([tensor], [tensor.type]).result


def canonical_index(into: Value, shape: Shape, index: Sequence[Extent]) -> Shape:
    """With one spelling for positions along unit axes, equal views have equal indices."""
    here = identity(shape)

    def is_stretched(entry: Extent, extent: Extent) -> bool:
        if not (isinstance(along := entry.atom, Axis) and extent.static is None):
            return False
        return shape[along.number] != extent and not extent.lead and extent.is_at_most_one

    return tuple(
        ZERO if (extent.lead and extent.is_unit) or is_stretched(entry, extent) else entry.at(here)
        for entry, extent in zip(index, into.shaped.shape, strict=True)
    )


def view(source: Value, shape: Shape, index: Sequence[Extent]) -> Value:
    own = source.shaped.shape
    index = canonical_index(source, shape, index)
    index = tuple(ZERO if size.is_unit else entry for entry, size in zip(index, own, strict=True))
    if own == shape and index == identity(shape):
        return source
    return View.build([source], [Tensor(shape, source.element)], index=index).result


def reshape(source: Value, shape: Shape) -> Value:
    if source.shaped.shape == shape:
        return source
    return Reshape.build([source], [Tensor(shape, source.element)]).result


def update(base: Value, window: Value, index: Sequence[Extent]) -> Value:
    index = canonical_index(base, window.shaped.shape, index)
    if window.type == base.type and index == identity(base.shaped.shape):
        return window
    return Update.build([base, window], [base.type], index=index).result


def like(op: Op, operands: list[Value]) -> Value:
    """The same pointwise op, on operands of any one shape."""
    type_ = Tensor(operands[0].shaped.shape, op.result.element)
    return insert(type(op)(op.name, operands, [type_], dict(op.attrs), (), None)).result


def broadcast(source: Value, shape: Shape) -> Value:
    """Stretch to `shape`, lining the axes up from the end."""
    own = source.shaped.shape
    return view(source, shape, [axis(n) for n in range(len(shape) - len(own), len(shape))])


def combiner(
    elements: list[Scalar], combine: Callable[[list[Value], list[Value]], Sequence[Value]]
) -> Region:
    region = Region(elements * 2)
    with building(region):
        Yield.build(combine(region.args[: len(elements)], region.args[len(elements) :]))
    return region


def reduce(
    operands: Sequence[Value],
    axes: Sequence[int],
    identities: Sequence[Any],
    combine: Callable[[list[Value], list[Value]], Sequence[Value]],
) -> list[Value]:
    elements = [operand.element for operand in operands]
    kept = without_axes(operands[0].shaped.shape, axes)
    return Reduce.build(
        operands,
        [Tensor(kept, element) for element in elements],
        [combiner(elements, combine)],
        axes=tuple(sorted(axes)),
        identities=tuple(e.dtype.type(i) for e, i in zip(elements, identities, strict=True)),
    ).results


def reduce_by(name: str, operand: Value, axes: Sequence[int], identity: Any) -> Value:
    """With one of `SCALAR_OPS` as the combiner."""
    return reduce([operand], axes, [identity], lambda a, b: [arith.elementwise(name, *a, *b)])[0]


def without_axes(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(extent for number, extent in enumerate(shape) if number not in axes)


def _type_of(array: np.ndarray[Any, Any]) -> Tensor:
    return Tensor(tuple(map(Extent.of, array.shape)), SCALAR_OF_DTYPE[array.dtype])
