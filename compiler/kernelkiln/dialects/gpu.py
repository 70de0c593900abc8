"""GPU kernels, for both vendors. Grids and blocks have one dimension."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernelkiln.dialects import ptr
from kernelkiln.dialects.builtin import Container
from kernelkiln.dialects.num import Num, i64, nums, values
from kernelkiln.ir.core import Attribute, Op, Region, SymbolRef, building
from kernelkiln.ir.types import BOOL, I32, I64, Pointer, Type
from kernelkiln.targets.matrix_cores import MATRIX_CORES, MatrixCore

GLOBAL = Pointer(1)
SHARED = Pointer(3)
PRIVATE = Pointer(5)
MAX_SHARED = 40 << 10
"""The bytes of shared memory that a schedule may ask for. Drivers allow 48 KiB."""


class Module(Container, name="gpu.module"):
    """The kernels of one variant. Once lowered for a vendor, it names its targets."""

    targets = Attribute[tuple[str, ...]](())


class Launch(Op, name="gpu.launch"):
    """Runs its region in every thread. Its first operand is the number of blocks; 0 does nothing.

    A second is the number of threads in each, if that may be below `threads`.
    With `abi.OFFER` blocks the runtime launches it, and gives the region its arguments.
    """

    terminator = "gpu.terminator"
    arity = (None, 0, 1)
    kernel = Attribute[str]()
    """What to call the kernel, after the variant's name."""
    threads = Attribute[int]()
    keeps_rows = Attribute(False)
    """On a target without `LARGE_TEAMS` it has half of `threads` at most."""
    blocks_together = Attribute(1)
    """So many blocks should fit in the registers of one of NVIDIA's multiprocessors."""


class TargetHas(Op, name="gpu.target_has"):
    """On the host: what `arith.has` gives in the image that will run."""

    arity = (0, 1, 0)
    feature = Attribute[str]()


class Terminator(Op, name="gpu.terminator"):
    arity = (0, 0, 0)


class LaunchFunc(Op, name="gpu.launch_func"):
    """Operands: the number of blocks, that of threads in each, and the kernel's arguments."""

    arity = (None, 0, 0)
    kernel = Attribute[SymbolRef]()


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


class AddAtomically(Op, name="gpu.add_atomically"):
    """Operands: an integer, and an address in global or shared memory. It orders nothing else."""

    arity = (2, 0, 0)


class MatrixProduct(Op, name="gpu.matrix_product"):
    """A row of `MATRIX_CORES`, on this lane's parts of two factors and of the sums so far."""

    arity = (3, 1, 0)
    family = Attribute[str]()

    @property
    def core(self) -> MatrixCore:
        return MATRIX_CORES[self.family, (self.operands[0].element, self.operands[1].element)]


class StartGroupProduct(Op, name="gpu.start_group_product"):
    """Four waves start to add the product of two slabs to their sums, which are 64 rows.

    Operands: where their lines of each slab start, and this thread's sums. Those are not to be
    used, but by another of these, until a wait has given them back. A slab is 128 bytes deep.
    """

    arity = (None, None, 0)
    factors = Attribute[tuple[str, str]]()
    along_depth = Attribute[tuple[bool, bool]]()


class AwaitGroupProducts(Op, name="gpu.await_group_products"):
    """It passes its operands on, which are sums."""

    arity = (None, None, 0)


class ShowCopies(Op, name="gpu.show_copies"):
    """After this and a barrier, group products see what this thread has put in shared memory."""

    arity = (0, 0, 0)


class LoadMatrices(Op, name="gpu.load_matrices"):
    """Four matrices of 8 by 8 pairs of bytes.

    Lane l gives the address of row l % 8 of matrix l // 8. Of each, it gets the word l % 4 of row
    l // 4: as stored, or once transposed.
    """

    arity = (1, 1, 0)
    transposed = Attribute(False)


class CopyAsync(Op, name="gpu.copy_async"):
    """Starts to fill 16 bytes of shared memory: with so many of global memory, and then zeros."""

    arity = (3, 0, 0)


class CommitCopies(Op, name="gpu.commit_copies"):
    """The copies that this thread has started since the last of these are a group."""

    arity = (0, 0, 0)


class AwaitCopies(Op, name="gpu.await_copies"):
    arity = (0, 0, 0)
    pending = Attribute[int]()
    """How many of this thread's latest groups may still be under way afterwards."""


class Shared(Op, name="gpu.shared"):
    """Memory that the threads of a block share."""

    arity = (0, 1, 0)
    bytes = Attribute[int]()
    align = Attribute(16)


class LoadAtLaunch(Op, name="gpu.load_at_launch"):
    """On the host, for a launch to use: what is at a device's address when that launch runs."""

    pure = True
    arity = (1, 1, 0)


@contextmanager
def launch(
    kernel: str,
    blocks: Num | int,
    threads: int,
    parameters: Sequence[Type] = (),
    *,
    threads_used: Num | None = None,
    **attrs: int,
) -> Iterator[list[Num]]:
    sizes = [i64(blocks)] if threads_used is None else [i64(blocks), threads_used.to(I64)]
    op = Launch.build(
        values(sizes), (), [Region(parameters)], kernel=kernel, threads=threads, **attrs
    )
    with building(op.region):
        yield nums(op.region.args)
        Terminator.build()


def target_has(feature: str) -> Num:
    return Num(TargetHas.build((), [BOOL], feature=feature).result)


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


def shared(size: int, **attrs: int) -> Num:
    return Num(Shared.build((), [SHARED], bytes=size, **attrs).result)


def private(size: int) -> Num:
    """Memory of the thread's own."""
    return Num(ptr.Stack.build((), [PRIVATE], bytes=size).result)


def load_at_launch(type_: Type, address: Num) -> Num:
    return Num(LoadAtLaunch.build([address.value], [type_]).result)
