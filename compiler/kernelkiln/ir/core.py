"""Values, ops and regions, and the place where new ops go.

Control flow is structured, so a region is a single block. Values keep no list of their uses:
passes go through a region once, in order, and substitute as they go (see `rewriter`).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from kernelkiln.diagnostics import CompileError, Location
from kernelkiln.ir.syntax import OpParser, OpPrinter
from kernelkiln.ir.types import Scalar, Shaped, Type, element_of

T = TypeVar("T")
OpT = TypeVar("OpT", bound="Op")


class Value:
    """The result of an op, or an argument of a region."""

    __slots__ = ("hint", "op", "type")

    def __init__(self, type_: Type, op: Op | None = None, hint: str = "") -> None:
        self.type = type_
        self.op = op
        self.hint = hint

    @property
    def element(self) -> Scalar:
        return element_of(self.type)

    @property
    def shaped(self) -> Shaped:
        if not isinstance(self.type, Shaped):
            raise TypeError(f"{self.type} has no shape")
        return self.type


@dataclass(frozen=True, slots=True)
class SymbolRef:
    """An attribute that names a function or a global."""

    name: str


class Attribute(Generic[T]):
    """Declares an attribute of an op class. Without a default, the verifier requires it."""

    def __init__(self, *default: T) -> None:
        self.default = default

    def __set_name__(self, owner: type[Op], name: str) -> None:
        self.name = name
        if not self.default:
            owner.required = (*owner.required, name)

    def __get__(self, op: Op, owner: type[Op]) -> T:
        value: T = op.attrs.get(self.name, *self.default) if self.default else op.attrs[self.name]
        return value

    def __set__(self, op: Op, value: T) -> None:
        op.attrs[self.name] = value


class Region:
    __slots__ = ("args", "ops")

    def __init__(self, argument_types: Iterable[Type] = ()) -> None:
        self.args = [Value(type_) for type_ in argument_types]
        self.ops: list[Op] = []

    @property
    def body(self) -> list[Op]:
        """The ops before the terminator."""
        return self.ops[:-1]

    @property
    def yielded(self) -> list[Value]:
        return self.ops[-1].operands

    def walk(self) -> Iterator[Op]:
        """Every op at any depth, each before the ops inside it."""
        # Nested generators would hand each op up through every level.
        pending: list[Iterator[Op]] = [iter(self.ops)]
        while pending:
            for op in pending[-1]:
                yield op
                if op.regions:
                    pending += (iter(region.ops) for region in reversed(op.regions))
                    break
            else:
                pending.pop()

    def find(self, kind: type[OpT]) -> list[OpT]:
        return [op for op in self.walk() if isinstance(op, kind)]

    def free_values(self) -> list[Value]:
        """The values from outside that are used inside, in order of first use."""
        defined = set(self.args)
        free: dict[Value, None] = {}
        for op in self.ops:
            free.update((value, None) for value in op.uses() if value not in defined)
            defined.update(op.results)
        return list(free)

    def clone(self, mapping: dict[Value, Value]) -> Region:
        copy = Region()
        copy.args = [Value(arg.type, hint=arg.hint) for arg in self.args]
        mapping.update(zip(self.args, copy.args, strict=True))
        copy.ops = [op.clone(mapping) for op in self.ops]
        return copy


OP_CLASSES: dict[str, type[Op]] = {}


class Op:
    """An operation. A dialect declares one as `class Load(Op, name="ptr.load")`."""

    name: str
    required: ClassVar[tuple[str, ...]] = ()
    pure: ClassVar[bool] = False
    """It has no effect, so it may be merged with its twin, or dropped when unused."""
    only_reads: ClassVar[bool] = False
    """It depends on memory, and so keeps its place, but it may be dropped when unused."""
    isolated: ClassVar[bool] = False
    """Its regions use no value from outside."""
    terminator: ClassVar[str | None] = None
    """The op that ends each of its regions."""
    arity: ClassVar[tuple[int | None, int | None, int]] = (None, None, 0)
    """How many operands, results and regions it has; None stands for any number."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name:
            cls.name = name
            OP_CLASSES[name] = cls

    def __init__(
        self,
        name: str,
        operands: Iterable[Value],
        result_types: Iterable[Type],
        attrs: dict[str, Any],
        regions: Iterable[Region],
        location: Location | None,
    ) -> None:
        self.name = name
        self.operands = list(operands)
        self.results = [Value(type_, self) for type_ in result_types]
        self.attrs = attrs
        self.regions = list(regions)
        self.location = location

    @classmethod
    def build(
        cls,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] = (),
        regions: Iterable[Region] = (),
        /,
        **attrs: Any,
    ) -> Self:
        """Add an op of this class where `building` points."""
        return insert(cls(cls.name, operands, result_types, attrs, regions, None))

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def region(self) -> Region:
        (region,) = self.regions
        return region

    def uses(self) -> list[Value]:
        """The operands, and whatever the regions use from outside."""
        if self.isolated or not self.regions:
            return self.operands
        return self.operands + [v for region in self.regions for v in region.free_values()]

    def clone(self, mapping: dict[Value, Value]) -> Self:
        """A deep copy that uses `mapping`'s values, and adds its own results to it."""
        copy = type(self)(
            self.name,
            [mapping.get(value, value) for value in self.operands],
            [result.type for result in self.results],
            dict(self.attrs),
            [region.clone(mapping) for region in self.regions],
            self.location,
        )
        mapping.update(zip(self.results, copy.results, strict=True))
        return copy

    def verify(self) -> None:
        """Check what is particular to this op, with `require`."""

    def require(self, condition: object, complaint: str) -> None:
        if not condition:
            raise CompileError(f"'{self.name}' {complaint}", self.location)

    def print(self, printer: OpPrinter) -> None:
        """Write what follows the op's name. Whoever overrides this overrides `parse` too."""
        printer.default_form(self)

    @classmethod
    def parse(cls, parser: OpParser, name: str, result_count: int) -> Op:
        op: Op = parser.default_form(cls, name, result_count)
        return op


@dataclass(slots=True)
class Cursor:
    """Where new ops go, and the source position that they get."""

    ops: list[Op]
    location: Location | None


_cursor: ContextVar[Cursor] = ContextVar("cursor")


@contextmanager
def building(region: Region, location: Location | None = None) -> Iterator[Cursor]:
    """Append the ops that are built in this block to `region`."""
    outer = _cursor.get(None)
    inner = Cursor(region.ops, location or (outer.location if outer else None))
    token = _cursor.set(inner)
    try:
        yield inner
    finally:
        _cursor.reset(token)


def cursor() -> Cursor:
    return _cursor.get()


def insert(op: OpT) -> OpT:
    here = _cursor.get()
    op.location = op.location or here.location
    here.ops.append(op)
    return op


def inline(region: Region, arguments: Sequence[Value]) -> list[Value]:
    """Build a copy of the region's body here, and give the values that it yields."""
    mapping = dict(zip(region.args, arguments, strict=True))
    for op in region.body:
        insert(op.clone(mapping))
    return [mapping.get(value, value) for value in region.yielded]


def types_of(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]
