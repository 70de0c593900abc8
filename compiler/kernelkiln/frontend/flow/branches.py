"""Traces both arms of a branch, and joins what they give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.num import Num, as_num, select
from kernelkiln.frontend import source
from kernelkiln.frontend.flow.failures import Raised, outcome_of
from kernelkiln.frontend.flow.forms import Form
from kernelkiln.frontend.flow.merging import Merger
from kernelkiln.frontend.handlers import entered, open_scopes
from kernelkiln.frontend.scopes import Scope
from kernelkiln.ir.core import Op, Region, Value, cursor, types_of
from kernelkiln.ir.types import BOOL, Scalar, Shaped

Arm = Callable[[], Sequence[Any]]

_CHEAP = 8
"""The cost up to which the arms of an expression both run, and a select picks between them."""


@dataclass
class _Path:
    scope: Scope
    outcome: Any
    forms: list[Form]


def branch(
    truth: Num, then: Arm, otherwise: Arm, merger: Merger, *, may_select: bool = False
) -> Sequence[Any]:
    """What either arm gives. If one always raises, the other is simply what comes next."""
    location = source.here()
    first = _traced(then, merger)
    if isinstance(first.outcome, Raised):
        _raise_when(truth, first)
        return otherwise()
    second = _traced(otherwise, merger)
    if isinstance(second.outcome, Raised):
        _raise_when(~truth, second)
        open_scopes()[-1].absorb(first.scope)
        outcome: Sequence[Any] = first.outcome
        return outcome
    cursor().location = location
    forms = list(map(merger.joined, first.forms, second.forms))
    for path in first, second:
        with entered(path.scope):
            scf.Yield.build(stored(forms, path.outcome))
    regions = [first.scope.region, second.scope.region]
    if may_select and all(map(_is_cheap, regions)):
        return restored(forms, _selected(truth, regions))
    return restored(
        forms, scf.If.build([truth.value], types_of(regions[0].yielded), regions).results
    )


def stored(forms: Sequence[Form], things: Sequence[Any]) -> list[Value]:
    return [value for form, own in zip(forms, things, strict=True) for value in form.stored(own)]


def restored(forms: Sequence[Form], values: Sequence[Value]) -> list[Any]:
    each = iter(values)
    return [form.restored(each) for form in forms]


def _traced(arm: Arm, merger: Merger) -> _Path:
    scope = Scope(Region())
    with entered(scope):
        outcome = outcome_of(arm)
        forms = [] if isinstance(outcome, Raised) else list(map(merger.form_of, outcome))
    return _Path(scope, outcome, forms)


def _raise_when(truth: Num, path: _Path) -> None:
    if not path.scope.region.ops:
        path.outcome.when(truth)
        return
    with scf.when(truth, rare=True):
        cursor().ops.extend(path.scope.region.ops)
        path.outcome.when(as_num(True, BOOL))


def _is_cheap(region: Region) -> bool:
    is_scalar = all(isinstance(value.type, Scalar) for value in region.yielded)
    cost = sum(map(arith.cost_of, region.body))
    return is_scalar and all(map(_may_always_run, region.body)) and cost <= _CHEAP


def _may_always_run(op: Op) -> bool:
    types = types_of([*op.operands, *op.results])
    has_axes = any(isinstance(type_, Shaped) and type_.shape for type_ in types)
    return op.pure and not op.regions and not has_axes


def _selected(truth: Num, regions: Sequence[Region]) -> list[Value]:
    cursor().ops.extend(op for region in regions for op in region.body)
    chosen = []
    for a, b in zip(*(region.yielded for region in regions), strict=True):
        if a.type is BOOL and b is truth.value:
            chosen.append(truth & Num(a))
        elif a.type is BOOL and a is truth.value:
            chosen.append(truth | Num(b))
        else:
            chosen.append(select(truth, Num(a), Num(b)))
    return [number.value for number in chosen]
