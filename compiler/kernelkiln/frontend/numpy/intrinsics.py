"""What routines may do that specs cannot, such as touching an element with no check."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from kernelkiln.abi import Status
from kernelkiln.compose import movement, runs, scattering
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.index_bounds import are_in_range
from kernelkiln.compose.teams import tallies
from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num, has, select
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy import operands
from kernelkiln.frontend.numpy.batches import stacked
from kernelkiln.frontend.numpy.constructors.arrays import asarray
from kernelkiln.frontend.numpy.operands import as_traced, as_value
from kernelkiln.frontend.numpy.traced import Traced, extent_of
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.extent import ONE, ZERO, Extent, axis, identity
from kernelkiln.ir.types import BOOL, I64, Tensor


def intrinsic(handler: Callable[..., Any]) -> Callable[..., Any]:
    """A function by which a routine calls a handler."""

    def call(*args: Any, **named: Any) -> Any:
        return dispatch(call, *args, **named)

    handles(call)(handler)
    return call


def is_static(thing: Any) -> bool:
    """Whether it is known when the kernel is built."""
    return not operands.holds_traced(thing)


@intrinsic
def flat(given: Any, dtype: Any = None) -> Any:
    """A copy with one axis, also of an array with `...`."""
    return stacked(asarray(given, dtype), 0)


@intrinsic
def vector(given: Any, dtype: Any = None) -> Traced:
    array = asarray(given, dtype)
    if array.has_lead or len(array.extents) != 1:
        raise source.error(f"a vector is needed here, not the shape {describe(array.extents)}")
    # An element of a view that merges axes would take a division to find.
    return Traced(array.value)


@intrinsic
def refuse_if(is_bad: Any, complaint: str, status: Status = Status.BAD_VALUE) -> None:
    """If any element is set. Unlike after an `if`, the host does not wait for a GPU to tell."""
    fail_if(Num(as_value(is_bad, BOOL)), status, complaint)


@intrinsic
def shaped(given: Any, shape: Any, complaint: str) -> Traced:
    """A copy whose extents go by the names that they have in `shape`. They must be equal."""
    value, wanted = as_value(given), operands.as_shape(shape)
    own = value.shaped.shape
    if [bool(extent.lead) for extent in own] != [bool(extent.lead) for extent in wanted]:
        raise source.error(complaint)
    for pair in zip(own, wanted, strict=True):
        operands.require_equal(*pair, complaint)
    return Traced(
        operands.broadcast_to(value, wanted)
        if any(e.lead for e in own)
        else operands.with_shape(value, wanted)
    )


@intrinsic
def nearest(table: Any, places: Any, along: int = -1) -> Traced:
    """`np.take_along_axis` with clipped places, and 0 from an empty axis. It has no check.

    The places of a vector may have any shape.
    """
    source_, at = as_value(table), as_value(places, I64)
    own = source_.shaped.shape
    along, index = along % len(own), [ZERO]
    if len(own) > 1:
        shape = operands.broadcast_shapes((*own[:along], ONE, *own[along + 1 :]), at.shaped.shape)
        at, index = hlo.broadcast(at, shape), list(identity(own))
        index[along] = ZERO
    offsets = movement.clamped(Num(at), own[along] - 1)
    valid = movement.is_within(offsets, own[along])
    return Traced(movement.gather(source_, at.shaped.shape, index, {along: offsets}, valid))


@intrinsic
def are_below(numbers: Traced, bound: int) -> bool:
    """Whether the way they are computed proves that none is negative or reaches the bound."""
    return bound > 0 and are_in_range(numbers.value, Extent.of(bound), from_either_end=False)


@intrinsic
def with_next(table: Traced, places: Traced) -> tuple[Traced, Traced]:
    """A vector's elements at these places, and those after them. With no check: 0 if outside."""
    first = Num(as_value(places, I64))

    def at(offsets: Num) -> Traced:
        valid = movement.is_within(offsets, table.extents[0])
        return Traced(movement.gather(table.value, places.extents, [ZERO], {0: offsets}, valid))

    return at(first), at(first + 1)


@intrinsic
def channels_at(table: Traced, rows: Traced) -> tuple[Traced, ...]:
    """Each column of a matrix, of a static few, at these rows. With no check: 0 if outside."""
    (height, width), at = table.extents, Num(as_value(rows, I64))
    valid = movement.is_within(at, height)
    return tuple(
        Traced(movement.gather(table.value, rows.extents, [ZERO, ZERO + column], {0: at}, valid))
        for column in range(width.static or 0)
    )


@intrinsic
def shifted(array: Traced, along: int, distance: int) -> Traced:
    """For each element, the one so much further along an axis, or else the nearest to that."""
    shape = array.extents
    along %= len(shape)
    places, last = movement.iota(shape, along) + distance, movement.filled(shape, shape[along] - 1)
    # Strict tests leave the stretches at the ends as short as can be.
    places = select(places < 0, 0, places) if distance < 0 else select(places > last, last, places)
    index = [ZERO if n == along else at for n, at in enumerate(identity(shape))]
    return Traced(movement.gather(array.value, shape, index, {along: places}, has_borders=True))


@intrinsic
def unpermuted(elements: Traced, order: Traced) -> Traced:
    """The vector whose elements at `order`, which is a permutation, are these."""
    empty, places = hlo.empty(elements.extents, elements.element), Num(order.value)
    valid = movement.is_within(places, elements.extents[0])
    (result,) = scattering.scatter(
        [empty], [elements.value], [ZERO], {0: places}, valid, lambda old, new: new, unique=True
    )
    return Traced(result)


@intrinsic
def peek(array: Traced, *indices: Any) -> Traced:
    """An element. The indices must be in range *whatever* the arguments hold."""
    return Traced(hlo.splat(array.read_element(_scalars(indices)).value, ()))


@intrinsic
def poke(array: Traced, indices: Sequence[Any], number: Any) -> None:
    """The store that goes with `peek`."""
    array.write_element(variables.scalar_of(as_value(number, array.element)), _scalars(indices))


@intrinsic
def portions(vectors: Sequence[Traced], start: Any, count: Any) -> list[Traced]:
    """That stretch of each, which must be in range. A loop must take each element only once: a
    vector that is not yet in memory may then be computed a portion at a time."""
    first, length = (
        variables.bind(variables.new_variable(), own.value) for own in _scalars([start, count])
    )
    views = (
        hlo.View.build(
            [own.value], [Tensor((length,), own.element)], index=(first + axis(0),), is_portion=True
        )
        for own in vectors
    )
    return [Traced(view.result) for view in views]


@intrinsic
def truncated(x: Any) -> Traced:
    """A float as an i64, which must hold it."""
    return Traced(Num(as_traced(x).value).to(I64).value)


@intrinsic
def is_gpu() -> Traced:
    """Of a branch on this, each device keeps only its own arm."""
    return Traced(hlo.splat(has("gpu").value, ()))


@intrinsic
def added_at(totals: Traced, places: Traced, terms: Any) -> Traced:
    """What `np.add.at` would make of a vector. Places beyond it are left out."""
    at = Num(places.value)
    given = hlo.broadcast(as_value(terms, totals.element), places.extents)
    valid = movement.is_within(at, totals.extents[0])
    (result,) = scattering.scatter(
        [totals.value], [given], [ZERO], {0: at}, valid, lambda a, b: [(Num(*a) + Num(*b)).value]
    )
    return Traced(result)


@intrinsic
def counts_of_parts(numbers: Traced, bins: Any) -> Traced:
    """For a GPU: a row for each part of a vector, whose numbers lie from 0 to `bins`."""
    return Traced(tallies.by_parts(numbers.value, extent_of(bins)))


@intrinsic
def in_runs(elements: Traced, ends: Traced, like: Traced) -> Traced:
    """For the CPU: a vector as long as `like`, with each element repeated up to its end."""
    return Traced(runs.in_runs(elements.value, ends.value, like.extents[0]))


def _scalars(indices: Sequence[Any]) -> list[Num]:
    return [variables.scalar_of(as_value(index, I64)) for index in indices]
