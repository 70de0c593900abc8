"""Hard arguments for a variant: awkward shapes, views, and special values. They are seeded."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from kernelkiln.abi import CACHE_LINE
from kernelkiln.abi.manifest import Json
from kernelkiln.audit.reference import float_limits
from kernelkiln.frontend.accuracy import Range
from kernelkiln.ir.types import SCALAR_OF_NAME

Array = np.ndarray[Any, Any]

# The `...` axes, and the named extents in turn: about the lengths of vectors, waves and tiles.
_SHAPES = (
    ((), (1,)),
    ((3,), (0, 2)),
    ((0,), (2, 0)),
    ((2, 3), (7, 5, 3)),
    ((5,), (33, 17, 2)),
    ((4,), (64, 16, 8)),
    ((67,), (2, 131, 3)),
    ((2,), (1031, 3, 2)),
    ((1031,), (3, 1, 2)),
    ((2, 1, 3, 2, 2, 2), (3, 2)),
    ((), (20011, 2, 1)),
    ((20011,), (2, 1)),
)
_MOST_ELEMENTS, _MOST_MODEST_ELEMENTS = 1 << 17, 1 << 11
_MOST_ROUTINE_ELEMENTS = 1 << 6
"""The interpreter takes a factorisation element by element."""
_MOST_PROGRAM_ELEMENTS, _MOST_COUNT, _SPREAD_COUNT_BITS = 1 << 12, 9, 20
_MOST_COMBINATIONS, _MOST_EASY_ELEMENTS = 4096, 256

_VIEWS: dict[str, Callable[[Array], Array]] = {
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "transposed": lambda a: a.T.copy().T,
    "strided": lambda a: np.stack([a, a, a], -1)[..., 1],
    "offset": lambda a: np.concatenate([np.zeros(1, a.dtype), a.ravel()])[1:].reshape(a.shape),
    "misaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}


@dataclass(frozen=True)
class Case:
    label: str
    arguments: list[Array]
    is_easy: bool = False
    """Its values are ordinary and few, so that NumPy's own result is accurate."""

    def __str__(self) -> str:
        return f"{self.label} of shapes {', '.join(str(a.shape) for a in self.arguments)}"


class Cases:
    def __init__(
        self,
        parameters: Sequence[Json],
        domain: Mapping[str, Range],
        options: Json,
        *,
        is_modest: bool = False,
        is_program: bool = False,
        has_routines: bool = False,
    ) -> None:
        """Modest cases are small, and suit parameters whose extents must agree unstated.

        A program's are small too, and so are its integers, which may be counts and sizes.
        """
        self._is_modest, self._is_program = is_modest, is_program
        most = _MOST_PROGRAM_ELEMENTS if is_program else _MOST_ELEMENTS
        modest = _MOST_ROUTINE_ELEMENTS if has_routines else _MOST_MODEST_ELEMENTS
        self._most_elements = modest if is_modest else most
        self._parameters, self._domain = parameters, domain
        # These options give up denormals, and the first also the order that avoids an overflow.
        self._is_tame = bool(options.get("fast_math") or options.get("enable_ftz"))
        self._rng = np.random.default_rng(0)
        self._tied_values: dict[object, Array] = {}
        axes = (axis for parameter in parameters for axis in parameter["shape"] or ())
        self._extents = [axis for axis in dict.fromkeys(axes) if _is_named(axis)]

    def __iter__(self) -> Iterator[Case]:
        views = itertools.cycle(_VIEWS)
        seen: list[object] = []
        for shapes in self._awkward_shapes():
            if shapes in seen or (seen and self._is_too_big(shapes)):
                continue
            seen.append(shapes)
            is_easy = max(map(prod, shapes), default=0) <= _MOST_EASY_ELEMENTS
            yield Case("ordinary values", self._each(self._ordinary, shapes), is_easy)
            yield _viewed(next(views), self._each(self._ordinary, shapes))
        shapes = self._shapes((3, 4), (19, 5, 3))
        if self._is_too_big(shapes):
            shapes = self._shapes((3, 4), (2,))
        for view in _VIEWS:
            yield _viewed(view, self._each(self._spread, shapes))
        yield Case("some special values", self._each(self._sprinkled, shapes))
        yield Case("tied values", self._each(self._tied, shapes))
        yield from self._broadcast(shapes)
        yield from self._special_combinations()

    def ordinary(self, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
        """Contiguous arguments of these shapes, with no special values."""
        return self._each(self._ordinary, shapes)

    def _awkward_shapes(self) -> Iterator[list[tuple[int, ...]]]:
        for lead, lengths in _SHAPES:
            yield self._shapes(lead, lengths)
        if self._is_modest:
            # Lengths go by the axis, from either end; then each extent has its own.
            listed = [parameter["shape"] or () for parameter in self._parameters]
            for place in (
                lambda shape, n: n,
                lambda shape, n: len(shape) - n,
                lambda shape, n: self._extents.index(shape[n]),
            ):
                yield [
                    tuple(2 + place(s, n) % 5 if _is_named(e) else e for n, e in enumerate(s))
                    for s in listed
                ]

    def _is_too_big(self, shapes: Sequence[tuple[int, ...]]) -> bool:
        return max(map(prod, shapes), default=0) > self._most_elements

    def _shapes(self, lead: tuple[int, ...], lengths: Sequence[int]) -> list[tuple[int, ...]]:
        named = dict(
            zip(self._extents, itertools.cycle(lengths[:1] if self._is_modest else lengths))
        )
        parts = {"...": lead} | {name: (length,) for name, length in named.items()}
        return [
            sum((parts.get(axis, (axis,)) for axis in parameter["shape"] or ()), ())
            for parameter in self._parameters
        ]

    def _each(
        self, make: Callable[[Json, tuple[int, ...]], Any], shapes: Sequence[tuple[int, ...]]
    ) -> list[Array]:
        # Small integers are then valid indices into any axis.
        self._index_limit = min((n for shape in shapes for n in shape if n), default=3)
        pairs = zip(self._parameters, shapes, strict=True)
        return [np.asarray(make(p, shape)).astype(_dtype(p)) for p, shape in pairs]

    def _broadcast(self, shapes: Sequence[tuple[int, ...]]) -> Iterator[Case]:
        has_lead = [(parameter["shape"] or ())[:1] == ["..."] for parameter in self._parameters]
        leads = itertools.cycle([(3, 1), (4,), (1, 1)])
        if sum(has_lead) > 1:
            narrowed = [
                next(leads) + shape[2:] if has and not parameter.get("written") else shape
                for has, shape, parameter in zip(has_lead, shapes, self._parameters, strict=True)
            ]
            yield Case("broadcast arrays", self._each(self._ordinary, narrowed))

    def _ordinary(self, parameter: Json, shape: tuple[int, ...]) -> Any:
        kind, bounds = _kind(parameter), self._bounds(parameter)
        if kind in "iub":
            low, high = bounds or (0, 1 if kind == "b" else min(self._index_limit - 1, 100))
            if self._is_program and kind != "b" and not (bounds or shape):
                # Some are valid as indices, and some are large enough to be of interest.
                is_index = high >= 1 and self._rng.random() < 0.5
                low, high = (0, min(high, _MOST_COUNT)) if is_index else (1, _MOST_COUNT)
            return self._rng.integers(low, high, shape, _dtype(parameter), endpoint=True)
        low, high = bounds or (-np.inf, np.inf)
        centre = min(max(0, low + 3), high - 3)
        if high - low > 6:
            low, high = centre - 3, centre + 3
        return _parts(kind, lambda: self._rng.uniform(low, high, shape))

    def _spread(self, parameter: Json, shape: tuple[int, ...]) -> Any:
        """Over many magnitudes. An integer scalar stays small, since it may be a loop's count."""
        kind, dtype = _kind(parameter), _dtype(parameter)
        if kind in "iu" and shape and not self._bounds(parameter):
            limits = np.iinfo(dtype)
            drawn = self._rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
            least = max(limits.bits - _SPREAD_COUNT_BITS, 0) if self._is_program else 0
            return drawn >> self._rng.integers(least, limits.bits, shape, dtype)
        ordinary = self._ordinary(parameter, shape)
        if kind in "iub":
            return ordinary
        reach = float_limits(dtype).maxexp ** 0.5
        scaled = ordinary * np.exp2(self._rng.uniform(-reach, min(reach, 12), shape))
        return np.where(self._is_allowed(parameter, scaled), scaled, ordinary)

    def _sprinkled(self, parameter: Json, shape: tuple[int, ...]) -> Array:
        """None is huge, because whether a sum of those overflows depends on its order."""
        specials = self._specials(parameter, has_extremes=False)
        ordinary = np.asarray(self._ordinary(parameter, shape)).astype(specials.dtype)
        return np.where(self._rng.random(shape) < 0.02, self._rng.choice(specials, shape), ordinary)

    def _tied(self, parameter: Json, shape: tuple[int, ...]) -> Any:
        """Parameters of one type and domain share their few values, and so tie with each other."""
        alike = parameter["type"], self._bounds(parameter)
        few = self._tied_values.setdefault(alike, self._ordinary(parameter, (3,)))
        return self._rng.choice(few, shape)

    def _special_combinations(self) -> Iterator[Case]:
        """Each special value of one array beside each of the others, along one free axis."""
        specials = [self._specials(p, bool(p["shape"])) for p in self._parameters]
        has_lead = any("..." in (p["shape"] or ()) for p in self._parameters)
        count = min(prod(map(len, specials)), _MOST_COMBINATIONS)
        lengths = [1] if has_lead else [count] + [1] * len(self._extents)
        shapes = self._shapes((count,), lengths)
        if self._is_too_big(shapes):
            return
        picks = np.indices(list(map(len, specials))) if count < _MOST_COMBINATIONS else None
        for round_ in range(1 if all(count in shape for shape in shapes) else 8):
            arguments = []
            for number, (values, shape) in enumerate(zip(specials, shapes, strict=True)):
                if picks is not None and prod(shape) == count:
                    arguments.append(values[picks[number]].reshape(shape))
                elif round_:
                    arguments.append(np.asarray(self._rng.choice(values, shape)))
                else:
                    arguments.append(self._each(self._ordinary, shapes)[number])
            yield Case("special values", arguments)

    def _specials(self, parameter: Json, has_extremes: bool) -> Array:
        kind, dtype, bounds = _kind(parameter), _dtype(parameter), self._bounds(parameter)
        values: list[Any] = [0, 1, *(bounds or ())]
        if kind in "iu":
            limits = np.iinfo(dtype)
            values += [2, -1, _MOST_COUNT if self._is_program else limits.bits] + [
                limits.min,
                limits.max,
            ] * has_extremes
            low, high = bounds or (limits.min, limits.max)
            return np.array([value for value in values if low <= value <= high], dtype)
        if kind in "fc":
            info = float_limits(dtype)
            values += [0.5, np.inf, np.nan]
            if not self._is_tame:
                values += [info.smallest_subnormal, float(info.tiny) / 3, info.tiny]
                values += [info.max] * has_extremes
            reals = np.array([sign * float(value) for value in values for sign in (1, -1)])
            values = list(reals[self._is_allowed(parameter, reals)])
        if kind == "c":
            values = [complex(real, imaginary) for real in values for imaginary in values]
        return np.array(values).astype(dtype)

    def _bounds(self, parameter: Json) -> tuple[Any, Any] | None:
        """The part of its domain that its type can hold."""
        if parameter["name"] not in self._domain or _kind(parameter) == "b":
            return None
        low, high = self._domain[parameter["name"]]
        if _kind(parameter) in "fc":
            return low, high
        limits = np.iinfo(_dtype(parameter))
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
        return -int(-low // 1), max(int(high // 1), -int(-low // 1))

    def _is_allowed(self, parameter: Json, values: Any) -> Any:
        if not (bounds := self._bounds(parameter)):
            return np.ones(np.shape(values), bool)
        parts = (values.real, values.imag) if np.iscomplexobj(values) else (values,)
        return np.all([(bounds[0] <= part) & (part <= bounds[1]) for part in parts], axis=0)


def copy_alike(array: Array) -> Array:
    """A writable copy with the same strides and the same alignment."""
    if not array.size:
        return array.copy()
    low, high = np.lib.array_utils.byte_bounds(array)
    memory = np.zeros(high - low + CACHE_LINE, np.uint8)
    offset = (low - memory.ctypes.data) % CACHE_LINE + array.ctypes.data - low
    copy: Array = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
    copy[...] = array
    return copy


def _viewed(view: str, arrays: Sequence[Array]) -> Case:
    return Case(f"{view} views", [_VIEWS[view](a) if a.ndim and a.size else a for a in arrays])


def _parts(kind: str, draw: Callable[[], Any]) -> Any:
    return draw() + 1j * draw() if kind == "c" else draw()


def _is_named(axis: object) -> bool:
    return isinstance(axis, str) and axis != "..."


def _kind(parameter: Json) -> str:
    return SCALAR_OF_NAME[parameter["type"]].kind


def _dtype(parameter: Json) -> np.dtype[Any]:
    return SCALAR_OF_NAME[parameter["type"]].dtype
