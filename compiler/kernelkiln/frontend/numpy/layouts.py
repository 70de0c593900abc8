"""Where NumPy's result depends on how the caller has laid out the arguments.

A spec is traced as if they were contiguous and in C order. If that makes a difference, the call
tests it. Whether `(x + 1).ravel()` is a view makes one only if an array changes and the other is
then used. `trace` finds that out by tracing again with a `ViewOrCopy` in the view's place.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from kernelkiln.abi import Status
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects import memref
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import Decision, current_site
from kernelkiln.frontend.handlers import open_scopes, the_trace
from kernelkiln.frontend.numpy.aliases import TracedView, ViewOrCopy, holder_of
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.ir.core import building
from kernelkiln.ir.extent import ONE
from kernelkiln.ir.types import BOOL, Shaped


def is_flat(array: Traced) -> bool:
    return sum(2 if extent.lead else extent != ONE for extent in array.extents) < 2


def ordered_by(array: Traced) -> frozenset[str]:
    """The arguments from which NumPy takes the order of its axes in memory."""
    whole = _whole(array)
    if is_flat(array) or is_flat(whole):
        return frozenset()
    if whole.follows is not None:
        return whole.follows
    return frozenset(
        str(each.hint)
        for each in open_scopes()[0].region.args
        if isinstance(each.type, Shaped) and (each.type.lead or len(each.type.shape) > 1)
    )


def is_dense_argument(array: Traced) -> Num | None:
    """Whether the caller has passed it contiguous and in C order. None if it is no argument."""
    if len(array.owners.arguments) != 1 or array.is_passed_on:
        return None
    return _is_in_c_order(*array.owners.arguments, may_have_gaps=False)


def rely_on_c_order(array: Traced) -> None:
    """For what shows an array's layout. The call fails if its arguments have given it another."""
    holder = holder_of(array)
    _require(holder.owners.arguments, "C-contiguous", may_have_gaps=False)
    _require(ordered_by(holder) - holder.owners.arguments, "in C order", may_have_gaps=True)


def unless_copied(result: Traced, origin: Traced) -> Traced:
    """For a result that may be a view of its origin, where with other strides NumPy would copy."""
    whole, trace = _whole(origin), the_trace()
    is_at_stake = _whole(result) is whole and (whole.owners.arguments or ordered_by(whole))
    if not is_at_stake or not origin.extents or source.is_in_routine():
        return result
    site = current_site()
    if trace.decisions.has(Decision.DOUBTED, site):
        either = ViewOrCopy(origin, result.value)
        either.order, either.is_fortran = result.order, result.is_fortran
        either.follows = frozenset()
        return either.as_array()
    if trace.decisions.has(Decision.SHARED, site):
        rely_on_c_order(origin)
    else:
        trace.presumed_views.append((site, partial(_may_have_changed, whole, whole.changes)))
    return result


def _may_have_changed(array: Traced, changes: int) -> bool:
    """In memory, it may change under another name, or earlier in the next turn of a loop."""
    if array.owners.arguments and not array.is_passed_on:
        return bool(array.owners.arguments & the_trace().written)
    return array.changes != changes or array.is_in_memory


def _whole(array: Traced) -> Traced:
    return _whole(array.whole) if isinstance(array, TracedView) else array


def _require(names: Iterable[str], layout: str, *, may_have_gaps: bool) -> None:
    for name in sorted(names):
        complaint = f"the kernel depends on the layout of {name}, which must be {layout}"
        is_fit = _is_in_c_order(name, may_have_gaps=may_have_gaps)
        fail_if(~is_fit, Status.BAD_VALUE, complaint + source.at_line())


def _is_in_c_order(name: str, *, may_have_gaps: bool) -> Num:
    body = open_scopes()[0]
    if (key := (memref.IsDense, name, may_have_gaps)) not in body.memo:
        (parameter,) = (each for each in body.region.args if each.hint == name)
        stated = {"may_have_gaps": True} if may_have_gaps else {}
        with building(body.region):
            body.memo[key] = memref.IsDense.build([parameter], [BOOL], **stated).result
    return Num(body.memo[key])
