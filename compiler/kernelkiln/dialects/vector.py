"""Ops across the lanes of a vector. `vector.splat` is in `num`, which needs it for constants."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kernelkiln.dialects.num import Num, values
from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import BOOL, U64, Scalar, Vector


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


class Bits(Op, name="vector.bits"):
    """A mask as a u64, with the first lane lowest."""

    pure = True
    arity = (1, 1, 0)


class Mask(Op, name="vector.mask"):
    """The reverse of `vector.bits`."""

    pure = True
    arity = (1, 1, 0)


class Compress(Op, name="vector.compress"):
    """The lanes that a mask chooses, and then zeros. For a level that picks lanes by mask."""

    pure = True
    arity = (2, 1, 0)


class Permute(Op, name="vector.permute"):
    """Picks the parts of a vector by one of u32, or 16 bytes by u8. For a level with "permute"."""

    pure = True
    arity = (2, 1, 0)


class Bitcast(Op, name="vector.bitcast"):
    """The same bits, in lanes of another width."""

    pure = True
    arity = (1, 1, 0)


def bitcast(vector: Num, element: Scalar) -> Num:
    type_ = Vector(lane_count(vector) * vector.element.size // element.size, element)
    return Num(Bitcast.build([vector.value], [type_]).result)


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


def elements(vector: Num) -> list[Num]:
    return [extract(vector, lane) for lane in range(lane_count(vector))]


def part(vector: Num, start: int, lanes: int) -> Num:
    """Some neighbouring lanes; as a scalar if they are one."""
    if lanes == 1:
        return extract(vector, start)
    return shuffle(vector, vector, range(start, start + lanes))


def joined(parts: Sequence[Num]) -> Num:
    """A power of two of vectors, end to end."""
    while len(parts) > 1:
        lanes = range(2 * lane_count(parts[0]))
        parts = [shuffle(*pair, lanes) for pair in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def from_elements(elements: Sequence[Num]) -> Num:
    type_ = Vector(len(elements), elements[0].element)
    return Num(FromElements.build(values(elements), [type_]).result)


def any_lane(mask: Num) -> Num:
    return Num(Any.build([mask.value], [BOOL]).result)


def bits_of(mask: Num) -> Num:
    return Num(Bits.build([mask.value], [U64]).result)


def mask_of(bits: Num, lanes: int) -> Num:
    return Num(Mask.build([bits.value], [Vector(lanes, BOOL)]).result)


def compress(vector: Num, mask: Num) -> Num:
    return Num(Compress.build(values([vector, mask]), [vector.type]).result)


def permute(vector: Num, order: Num) -> Num:
    return Num(Permute.build(values([vector, order]), [vector.type]).result)
