"""Choose the arrangements of its arrays for which each dispatch gets code of its own.

    seq.dispatch_nest %nest {spans = ["pr", "r", "p"]} {...}
gains
    layouts = [{lanes = "reduced", uniform = [2]}, {lanes = "parallel", uniform = [1]}]

At run time the strides pick one. Any strides fit the last: the runtime packs what is not adjacent.
"""

from __future__ import annotations

from dataclasses import asdict

from kernelkiln.dialects import builtin, seq


def specialize_layout(module: builtin.Module) -> None:
    for op in module.region.find(seq.DispatchNest):
        layouts = _with_rows(op) if op.has_rows else _elementwise(op)
        op.attrs["layouts"] = tuple(map(asdict, dict.fromkeys(layouts)))


def _lacking(letter: str, op: seq.DispatchNest) -> tuple[int, ...]:
    return tuple(number for number, span in enumerate(op.spans) if letter not in span)


def _constant_along(axis: int, op: seq.DispatchNest) -> tuple[int, ...]:
    reads = op.arrays[: op.read_count]
    return tuple(n for n, array in enumerate(reads) if axis not in seq.varying_axes(array))


def _with_rows(op: seq.DispatchNest) -> list[seq.Layout]:
    """Lanes go along a row; or across rows, which suits columns and short rows."""
    layouts = [seq.Layout("reduced", _lacking("r", op))]
    if any("p" in span for span in op.spans):
        axes = range(len(op.arrays[0].shaped.shape))
        hoisted = _constant_along(max(set(axes).difference(op.reduced)), op)
        # It takes an array that is read at every step to pay for more code.
        if any(op.spans[number] == "pr" for number in hoisted):
            layouts.append(seq.Layout("parallel", hoisted))
        layouts.append(seq.Layout("parallel", _lacking("p", op)))
    return layouts


def _elementwise(op: seq.DispatchNest) -> list[seq.Layout]:
    """When the lanes lie along the last axis, what is broadcast along it is hoisted."""
    if op.serial:
        return [seq.Layout("parallel", ())]
    hoisted = _constant_along(len(op.arrays[0].shaped.shape) - 1, op)
    scalars = tuple(number for number in range(op.read_count) if not op.spans[number])
    return [seq.Layout("parallel", hoisted), seq.Layout("parallel", scalars)]
