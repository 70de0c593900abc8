"""How a kernel tells the host of a failed check. runtime/gpu/verdicts.h has the other half."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.abi import INDEX_ERROR, RAISING, VERDICTS, WORD, Status
from kernelkiln.dialects import gpu, ptr, seqll, shape
from kernelkiln.dialects.num import Num


def is_exception(check: shape.Failing) -> bool:
    """One of the program's own. The call waits for it, so that it reaches the caller as it is."""
    return isinstance(check, shape.Checking) and bool(check.exception)


def verdict_of(check: shape.Failing, variant: str) -> Num:
    """On the host: the word that stands for its failure."""
    status = Status[check.status]
    if isinstance(check, shape.Checking) and check.exception:
        count = len(check.operands) - 1
        words = RAISING.words(exception=check.raised, status=status.value, count=count)
        status = Status.RAISED
    else:
        words = INDEX_ERROR.words(message=check.message, variant=variant)
    return _verdict(words, status)


def interruption(variant: str) -> Num:
    """On the host: the verdict of a kernel that has given up."""
    words = INDEX_ERROR.words(message="the call was interrupted", variant=variant)
    return _verdict(words, Status.INTERRUPTED)


def _verdict(description: Sequence[object], status: Status) -> Num:
    return ptr.as_integer(ptr.address_of(description)) + VERDICTS.index(status)


def record(address: Num, words: Sequence[Num]) -> None:
    """A verdict, and then the numbers for its message."""
    for position, word in enumerate(words):
        ptr.store(word, address + WORD * position, align=WORD)


def own_word(*, is_awaited: bool = False) -> Num:
    """On the host: where this call's verdict goes. Later launches do nothing once it is set."""
    asked = seqll.OwnVerdict.run()
    if is_awaited:
        asked.attrs["is_awaited"] = True
    return ptr.cast(Num(asked.result), gpu.GLOBAL)


def wait() -> None:
    """On the host, for all that is queued. A check that has failed then fails the call."""
    seqll.Fetch.run(ptr.null(), ptr.null(), 0)
