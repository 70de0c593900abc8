"""Memory at addresses that a kernel computes. An address is an i64 until `lower-memory`."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.ir.core import Attribute, Op, Value
from kernelkiln.ir.types import BOOL, I64, with_element

WORD_BITS = 64
LARGEST_TEAM = 256


class Gather(Op, name="mem.gather"):
    """Elementwise: what is at `base + offset` where `valid`, and else 0, with no memory touched.

    Operands: valid, base, offset. The base is an element of `hlo.addresses`, which keeps the table
    alive and unchanged for as long as this op needs it.
    """

    pure = True
    arity = (3, 1, 0)
    has_borders = Attribute(False)
    """A hint, for a roll or a pad: a few stretches of each axis have linear indices."""
    scattered = Attribute(False)
    """It is not worth asking whether the lanes of a vector are adjacent."""

    def verify(self) -> None:
        wanted = [with_element(self.result.type, element) for element in (BOOL, I64, I64)]
        self.require([value.type for value in self.operands] == wanted, "has the wrong operands")


@dataclass(frozen=True)
class LookupAxis:
    index: Value
    """Of any integer type."""
    last: Value
    wrap: Value
    """It may be added to a negative index, in whose type it is."""
    stride: Value


class Lookup(Op, name="mem.lookup"):
    """In a body on the CPU: gives what its region yields, which are gathers from one table.

    The operands are a base, a truth, a `LookupAxis` for each index, and a displacement for each
    run. If the truth is set, and each index lies between 0 and its `last`, the results are those
    runs of adjacent elements, at their displacements from `base + index * stride + ...`.
    """

    pure = True
    terminator = "scf.yield"
    arity = (None, None, 1)
    runs = Attribute[tuple[int, ...]]()
    entries = Attribute(0)
    """If set, its one index picks among so many adjacent elements, and all of them may be read."""

    @property
    def base(self) -> Value:
        return self.operands[0]

    @property
    def is_usable(self) -> Value:
        return self.operands[1]

    @property
    def axes(self) -> list[LookupAxis]:
        starts = range(2, len(self.operands) - len(self.runs), 4)
        return [LookupAxis(*self.operands[at : at + 4]) for at in starts]

    @property
    def displacements(self) -> list[Value]:
        return self.operands[-len(self.runs) :]

    def verify(self) -> None:
        self.require(sum(self.runs) == len(self.results), "needs a result for each place in a run")


class Flag(Op, name="mem.flag"):
    """On the CPU's host: the address of a new word that holds 0."""

    arity = (0, 1, 0)


class Note(Op, name="mem.note"):
    """Elementwise: gives its first operand, and sets a `mem.flag` where that is out of range.

    The other operands are the least and the greatest value in range, and the flag.
    It counts as pure, so whoever builds it must know that every element of its result is needed.
    """

    pure = True
    arity = (4, 1, 0)


class ReadFlag(Op, name="mem.read_flag"):
    arity = (1, 1, 0)


class Read(Op, name="mem.read"):
    """Within a procedure, where reads and writes happen in order."""

    arity = (1, 1, 0)


class Write(Op, name="mem.write"):
    """Operands: the value, and the address."""

    arity = (2, 0, 0)


class PackTruths(Op, name="mem.pack_truths"):
    """A u64 with a bit for each bool, the first lowest. Operands: an address, a stride, a count."""

    arity = (3, 1, 0)


class Compress(Op, name="mem.compress"):
    """Copies the elements that the bits of a u64 choose, so that they follow one another.

    Operands: the bits; the source's address and stride; the target's; and its room. If that is not
    0, all 64 elements may be read, and that many of the target's may be overwritten with anything.
    """

    arity = (6, 0, 0)
    type = Attribute[str]()
    of_positions = Attribute(False)
    """The source is no address, but the first of the i64 to choose from. Its stride is 1."""


class Workspace(Op, name="mem.workspace"):
    """Gives an address and a stride for `count` elements of `size` bytes, as its operands do.

    A schedule may give memory of its own in their place, so they hold nothing before the point
    runs or after it. It stands at the top level of a procedure.
    """

    arity = (2, 2, 0)
    count = Attribute[int]()
    size = Attribute[int]()


class AddAtomically(Op, name="mem.add_atomically"):
    """On a GPU. Operands: an integer of 32 or 64 bits, and the address."""

    arity = (2, 0, 0)


class Member(Op, name="mem.member"):
    """This thread's number in its team, as an i32. It and the ops below are only for teams."""

    arity = (0, 1, 0)


class Barrier(Op, name="mem.barrier"):
    """Every member must reach it. It orders their use of memory."""

    arity = (0, 0, 0)


class Shared(Op, name="mem.shared"):
    """Memory of the team's, which holds nothing when a point begins."""

    arity = (0, 1, 0)
    bytes = Attribute[int]()


class ReadShared(Op, name="mem.read_shared"):
    """Operands: the memory, and the element's number."""

    arity = (2, 1, 0)


class AddShared(Op, name="mem.add_shared"):
    """Atomically. Operands: an integer, the memory, and the element's number."""

    arity = (3, 0, 0)


class WriteShared(Op, name="mem.write_shared"):
    """Operands: the value, the memory, and the element's number."""

    arity = (3, 0, 0)
