"""The arguments that a row is tried on."""

import re

import numpy as np

from kernelkiln.ir.types import SCALARS

DTYPES = {scalar.name: scalar.dtype for scalar in SCALARS}

_PARAMETER = re.compile(r"(\w+)(\[[^]]*\])?")
_SHAPES = {
    "plain": ((3, 5, 7, 2), (2,)),
    "ties": ((4, 6, 2, 5), (1, 3)),
    "special": ((5, 3, 4, 2), ()),
    "nan": ((3, 4, 2, 5), (2,)),
    "extreme": ((3, 4, 2, 5), (2,)),
}
"""For each kind of values: the sizes that named extents take, and the axes of `...`."""
_DRAWS_OF_SCALARS = 3


def cases(row, signature):
    """Each is a description, and the arguments."""
    rng, parameters = row.random(signature), _PARAMETER.findall(signature)
    names = sorted({name for _, axes in parameters for name in re.findall(r"[a-z]\w*", axes)})
    kinds = (row.values or "plain ties special" + " extreme" * (not row.error)).split()
    plans = []
    for kind in kinds:
        sizes, lead = _SHAPES[kind]
        plans.append((kind, np.resize(rng.permutation(sizes[: len(names)]), len(names)), lead))
    if names or "..." in signature:
        is_empty = np.arange(len(names)) == rng.integers(len(names) or 1)
        plans.append((kinds[0], np.ones(len(names), int), (1,)))
        plans.append((kinds[0], np.where(is_empty, 0, plans[0][1]), (2,) if names else (2, 0)))
        if len(names) + ("..." in signature) > 1:
            plans.append((kinds[0], np.where(is_empty, 2, 0), (0,)))
    elif "[" not in signature:
        plans *= _DRAWS_OF_SCALARS
    for turn, (kind, sizes, lead) in enumerate(plans):
        named = {name: [size] for name, size in zip(names, sizes.tolist(), strict=True)}
        named |= {name: [own[turn % len(own)]] for name, own in row.sizes.items()}
        arguments = [
            _argument(rng, kind, DTYPES[element], axes, named | {"...": lead})
            for element, axes in parameters
        ]
        if row.given:
            made = row.given(*arguments)
            made = made if isinstance(made, tuple) else (made,)
            arguments = [_like(new, old) for new, old in zip(made, arguments, strict=True)]
        yield f"{signature} with {kind} values: {arguments}", arguments


def _like(new, old):
    array = np.asarray(new).astype(old.dtype, order="C")
    return array if isinstance(old, np.ndarray) else array[()]


def _argument(rng, kind, dtype, axes, named):
    entries = re.findall(r"\w+|\.\.\.", axes)
    shape = [n for entry in entries for n in ([int(entry)] if entry.isdigit() else named[entry])]
    array = np.empty(shape, dtype)
    if dtype.kind == "c":
        array.real, array.imag = (_floats(rng, kind, array.real.dtype, shape) for _ in range(2))
    elif dtype.kind == "b":
        array[...] = rng.random(shape) < 0.5
    else:
        array[...] = (_integers if dtype.kind in "iu" else _floats)(rng, kind, dtype, shape)
    return array if axes else array[()]


def _floats(rng, kind, dtype, shape):
    if kind == "ties":
        return rng.integers(-2, 3, shape)
    room, plain = np.finfo(dtype), rng.normal(size=shape) * 2
    odd = {
        "plain": [],
        "special": [np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0],
        "nan": [np.nan],
        "extreme": [room.max, room.min, room.tiny, -room.smallest_subnormal, 1 / room.eps],
    }[kind]
    return np.where(rng.random(shape) < 0.3, rng.choice(odd, shape), plain) if odd else plain


def _integers(rng, kind, dtype, shape):
    room, reach = np.iinfo(dtype), {"plain": 9, "ties": 2}.get(kind, 4)
    plain = rng.integers(max(-reach, room.min), reach + 1, shape).astype(dtype)
    if kind != "extreme":
        return plain
    ends = rng.choice(np.array([room.min, room.max, room.max - 1], dtype), shape)
    return np.where(rng.random(shape) < 0.5, ends, plain)
