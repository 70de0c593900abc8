"""The kernel that copies a result from its stand-in, unless a check of the call has failed.

The driver's own copies cannot depend on data, and waiting for the verdict would rule out graphs.
Only the runtime knows which results have stand-ins, so it makes the launches (runtime/gpu/copy.c).
"""

from __future__ import annotations

from kernelkiln.abi import DELIVERY_THREADS, OFFER, WORD
from kernelkiln.dialects import gpu, ptr, scf
from kernelkiln.dialects.num import Num
from kernelkiln.ir.types import I8, I16, I32, I64


def offer() -> None:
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
    """The first stands."""
    with scf.when(ptr.load(I64, word, align=WORD).eq(0)):
        ptr.store(verdict, word, align=WORD)
