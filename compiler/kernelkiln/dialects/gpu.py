"""GPU kernels, for both vendors. Grids and blocks have one dimension."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernelkiln.dialects import ptr
from kernelkiln.dialects.builtin import Container
from kernelkiln.dialects.num import Num, i64, nums, values
from kernelkiln.ir.core import Attribute, Op, Region, SymbolRef, building
from kernelkiln.ir.types import I32, Pointer, Type

GLOBAL = Pointer(1)
SHARED = Pointer(3)
PRIVATE = Pointer(5)
MAX_SHARED = 40 << 10
"""The bytes of shared memory that a schedule may ask for. Drivers allow 48 KiB."""


class Module(Container, name="gpu.module"):
    """The kernels of one variant. Once lowered for a vendor, it names its targets."""

    targets = Attribute[tuple[str, ...]](())


class Launch(Op, name="gpu.launch"):
    """Runs its region in every thread. Its operand is the number of blocks; 0 does nothing.

    With `abi.OFFER` blocks the runtime launches it, and gives the region its arguments.
    """

    terminator = "gpu.terminator"
    arity = (1, 0, 1)
    kernel = Attribute[str]()
    """What to call the kernel, after the variant's name."""
    threads = Attribute[int]()


class Terminator(Op, name="gpu.terminator"):
    arity = (0, 0, 0)


class LaunchFunc(Op, name="gpu.launch_func"):
    """Operands: the number of blocks, then the kernel's arguments."""

    arity = (None, 0, 0)
    kernel = Attribute[SymbolRef]()
    threads = Attribute[int]()


class Query(Op):
    pure = True
    arity = (0, 1, 0)


class ThreadId(Query, name="gpu.thread_id"):
    pass


class BlockId(Query, name="gpu.block_id"):
    pass


class WaveSize(Query, name="gpu.subgroup_size"):
    pass


class Barrier(Op, name="gpu.barrier"):
    """Every thread of the block must reach it. It orders their use of memory."""

    arity = (0, 0, 0)


class ShuffleXor(Op, name="gpu.shuffle_xor"):
    """The value in the lane whose number is ours xor the second operand. The whole wave runs it."""

    arity = (2, 1, 0)


class Shared(Op, name="gpu.shared"):
    """Memory that the threads of a block share, aligned to 16 bytes."""

    arity = (0, 1, 0)
    bytes = Attribute[int]()


class LoadAtLaunch(Op, name="gpu.load_at_launch"):
    """On the host, for a launch to use: what is at a device's address when that launch runs."""

    pure = True
    arity = (1, 1, 0)


@contextmanager
def launch(
    kernel: str, blocks: Num | int, threads: int, parameters: Sequence[Type] = ()
) -> Iterator[list[Num]]:
    op = Launch.build([i64(blocks).value], (), [Region(parameters)], kernel=kernel, threads=threads)
    with building(op.region):
        yield nums(op.region.args)
        Terminator.build()


def thread_id() -> Num:
    return Num(ThreadId.build((), [I32]).result)


def block_id() -> Num:
    return Num(BlockId.build((), [I32]).result)


def wave_size() -> Num:
    return Num(WaveSize.build((), [I32]).result)


def barrier() -> None:
    Barrier.build()


def shuffle_xor(value: Num, distance: Num) -> Num:
    return Num(ShuffleXor.build(values([value, distance]), [value.type]).result)


def shared(size: int) -> Num:
    return Num(Shared.build((), [SHARED], bytes=size).result)


def private(size: int) -> Num:
    """Memory of the thread's own."""
    return Num(ptr.Stack.build((), [PRIVATE], bytes=size).result)


def load_at_launch(type_: Type, address: Num) -> Num:
    return Num(LoadAtLaunch.build([address.value], [type_]).result)
