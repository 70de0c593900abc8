"""Ops across the lanes of a vector. `vector.splat` is in `num`, which needs it for constants."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kernelkiln.dialects.num import Num, values
from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import BOOL, Scalar, Vector


class Step(Op, name="vector.step"):
    """0, 1, 2, ..."""

    pure = True
    arity = (0, 1, 0)


class Shuffle(Op, name="vector.shuffle"):
    """Picks lanes from two vectors laid end to end."""

    pure = True
    arity = (2, 1, 0)
    lanes = Attribute[tuple[int, ...]]()


class Extract(Op, name="vector.extract"):
    pure = True
    arity = (1, 1, 0)
    lane = Attribute[int]()


class FromElements(Op, name="vector.from_elements"):
    pure = True
    arity = (None, 1, 0)


class Any(Op, name="vector.any"):
    pure = True
    arity = (1, 1, 0)


def lane_count(vector: Num) -> int:
    if not isinstance(vector.type, Vector):
        raise TypeError(f"{vector.type} is not a vector")
    return vector.type.lanes


def step(lanes: int, element: Scalar) -> Num:
    return Num(Step.build((), [Vector(lanes, element)]).result)


def shuffle(first: Num, second: Num, lanes: Iterable[int]) -> Num:
    picked = tuple(lanes)
    type_ = Vector(len(picked), first.element)
    return Num(Shuffle.build(values([first, second]), [type_], lanes=picked).result)


def extract(vector: Num, lane: int) -> Num:
    return Num(Extract.build([vector.value], [vector.element], lane=lane).result)


def part(vector: Num, start: int, lanes: int) -> Num:
    """Some neighbouring lanes; as a scalar if they are one."""
    if lanes == 1:
        return extract(vector, start)
    return shuffle(vector, vector, range(start, start + lanes))


def from_elements(elements: Sequence[Num]) -> Num:
    type_ = Vector(len(elements), elements[0].element)
    return Num(FromElements.build(values(elements), [type_]).result)


def any_lane(mask: Num) -> Num:
    return Num(Any.build([mask.value], [BOOL]).result)
