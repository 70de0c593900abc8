"""The kernel that copies a result out of its temporary, unless a check of the call has failed.

A driver's copy cannot depend on data, and a host that waited for the check could not be captured in
a graph. Only the runtime knows which results have temporaries, so it launches this kernel
(runtime/gpu/copy.c).
"""

from __future__ import annotations

from kernelkiln.abi import DELIVERY_THREADS, OFFER, WORD
from kernelkiln.dialects import gpu, ptr, scf
from kernelkiln.dialects.num import Num
from kernelkiln.ir.types import I8, I16, I32, I64


def offer() -> None:
    """Hand the kernel to the runtime, without launching it."""
    parameters = [gpu.GLOBAL] * 4 + [I64] * 6
    with gpu.launch("deliver", OFFER, DELIVERY_THREADS, parameters) as arguments:
        word, mailbox, to, source, to_pitch, source_pitch, unit, width, count, threads = arguments
        verdict = ptr.load(I64, word, align=WORD)
        first = gpu.block_id().to(I64) * DELIVERY_THREADS + gpu.thread_id().to(I64)
        with scf.when(verdict.ne(0) & first.eq(0) & ptr.as_integer(mailbox).ne(0)):
            post(verdict, mailbox)
        for element in (I8, I16, I32, I64):
            with (
                scf.when(verdict.eq(0) & unit.eq(element.size)),
                scf.loop(first, count, threads) as position,
            ):
                row = position // width
                offset = (position - row * width) * element.size
                value = ptr.load(element, source + row * source_pitch + offset, align=element.size)
                ptr.store(value, to + row * to_pitch + offset, align=element.size)


def post(verdict: Num, word: Num) -> None:
    """Record a failure in `word`, unless it holds an earlier one."""
    with scf.when(ptr.load(I64, word, align=WORD).eq(0)):
        ptr.store(verdict, word, align=WORD)
