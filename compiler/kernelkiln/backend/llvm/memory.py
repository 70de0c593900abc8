"""Loads and stores, of whole vectors and of their first lanes."""

from __future__ import annotations

from collections.abc import Iterator

from kernelkiln.backend.llvm.arith import convert, shuffle
from kernelkiln.backend.llvm.types import filled, interleaved, literal, overload, type_name
from kernelkiln.backend.llvm.writer import FunctionWriter, Typed
from kernelkiln.dialects import ptr
from kernelkiln.ir.types import BOOL, I64, PTR, U8, U32, Scalar, Type, Vector, integer, with_element

STREAMING_METADATA = "!1 = !{i32 1}"


class Memory:
    def __init__(self, out: FunctionWriter, masked_sizes: frozenset[int]) -> None:
        self._out = out
        self._masked_sizes = masked_sizes

    def load(self, op: ptr.Load, address: Typed, count: Typed | None = None) -> Typed:
        wanted = op.result.type
        stored = _in_memory(wanted)
        if count and isinstance(count.type, Vector):
            callee, zeros = f"llvm.masked.load.{overload(stored)}.p0", "zeroinitializer"
            value = self._out.call(callee, stored, address, count, Typed(stored, zeros))
        elif count and isinstance(stored, Vector):
            value = self._load_first(stored, address, count)
        else:
            load = "load volatile" if op.volatile else "load"
            place = f"{address}, align {op.align}{_alias_tag(op)}"
            value = self._out.compute(stored, f"{load} {type_name(stored)}, {place}")
        if stored == wanted:
            return value
        # Any byte but 0 is true, as in NumPy.
        return self._out.compute(wanted, f"icmp ne {value}, zeroinitializer")

    def store(
        self, op: ptr.Store, value: Typed, address: Typed, count: Typed | None = None
    ) -> None:
        stored = _in_memory(value.type)
        value = value if stored == value.type else convert(self._out, value, stored)
        if count and isinstance(count.type, Vector):
            self._out.call_void(f"llvm.masked.store.{overload(stored)}.p0", value, address, count)
        elif count and isinstance(stored, Vector):
            self._store_first(stored, value, address, count)
        else:
            hint = ", !nontemporal !1" if op.streaming else ""
            self._out.do(f"store {value}, {address}, align {op.align}{hint}{_alias_tag(op)}")

    def _load_first(self, type_: Vector, address: Typed, count: Typed) -> Typed:
        if type_.element.kind == "c":
            parts = self._load_first(interleaved(type_), address, self._doubled(count))
            return Typed(type_, parts.name)
        # Unused lanes hold 1, which sends no math function down its slow path.
        ones = Typed(type_, filled(type_, literal(type_.element.dtype.type(1))))
        if type_.element.size in self._masked_sizes:
            callee = f"llvm.masked.load.{overload(type_)}.p0"
            return self._out.call(callee, type_, address, self._mask(type_, count), ones)
        if words := self._as_words(type_):
            loaded = self._out.compute(
                type_,
                f"bitcast {self._load_words(words, type_, address, count)} to {type_name(type_)}",
            )
            return self._out.compute(type_, f"select {self._mask(type_, count)}, {loaded}, {ones}")
        spare = self._spill(type_, ones)
        self._copy(spare, address, count, type_.element)
        return self._out.compute(type_, f"load {type_name(type_)}, {spare}, align 16")

    def _store_first(self, type_: Vector, value: Typed, address: Typed, count: Typed) -> None:
        if type_.element.kind == "c":
            parts = interleaved(type_)
            self._store_first(parts, Typed(parts, value.name), address, self._doubled(count))
        elif type_.element.size in self._masked_sizes:
            callee = f"llvm.masked.store.{overload(type_)}.p0"
            self._out.call_void(callee, value, address, self._mask(type_, count))
        elif words := self._as_words(type_):
            whole, size = self._whole_words(type_, count), type_.element.size
            same = self._out.compute(words, f"bitcast {value} to {type_name(words)}")
            self._store_first(words, same, address, whole)
            spare, number = self._spill(type_, value), integer(8 * size)
            for offset, to in self._last_elements(type_, address, count):
                source = self._out.compute(PTR, f"getelementptr i8, {spare}, {offset}")
                element = self._out.compute(number, f"load {type_name(number)}, {source}, align 1")
                self._out.do(f"store {element}, {to}, align 1")
        else:
            self._copy(address, self._spill(type_, value), count, type_.element)

    def _as_words(self, type_: Vector) -> Vector | None:
        """AVX2 has masks only for words. The few elements after them are moved one by one."""
        count = type_.lanes * type_.element.size // U32.size
        is_due = U32.size in self._masked_sizes and type_.element.size < U32.size
        return Vector(count, U32) if is_due and count > 1 and type_.lanes.bit_count() == 1 else None

    def _whole_words(self, type_: Vector, count: Typed) -> Typed:
        return self._out.compute(I64, f"udiv {count}, {U32.size // type_.element.size}")

    def _load_words(self, words: Vector, type_: Vector, address: Typed, count: Typed) -> Typed:
        out, number, last = self._out, integer(type_.element.bits, signed=False), Typed(U32, "0")
        for place, (_, source) in enumerate(self._last_elements(type_, address, count)):
            element = out.compute(number, f"load {type_name(number)}, {source}, align 1")
            moved = out.compute(U32, f"shl {convert(out, element, U32)}, {place * number.bits}")
            last = out.compute(U32, f"or {last}, {moved.name}")
        mask = self._mask(words, self._whole_words(type_, count))
        callee = f"llvm.masked.load.{overload(words)}.p0"
        return out.call(callee, words, address, mask, splat(out, last, words))

    def _last_elements(
        self, type_: Vector, address: Typed, count: Typed
    ) -> Iterator[tuple[Typed, Typed]]:
        """The offset and address of each that a last word may hold, or else of the very last."""
        out, size = self._out, type_.element.size
        is_empty = out.compute(BOOL, f"icmp eq {count}, 0")
        start = out.compute(PTR, f"select {is_empty}, {out.alloca(size, 16)}, {address}")
        end = out.compute(I64, f"mul {count}, {size}")
        last = out.call("llvm.usub.sat.i64", I64, end, Typed(I64, str(size)))
        first = out.compute(I64, f"and {end}, {-U32.size}")
        for step_ in range(0, U32.size - size, size):
            offset = out.call("llvm.umin.i64", I64, out.compute(I64, f"add {first}, {step_}"), last)
            yield offset, out.compute(PTR, f"getelementptr i8, {start}, {offset}")

    def _doubled(self, count: Typed) -> Typed:
        return self._out.compute(count.type, f"shl {count}, 1")

    def _mask(self, type_: Vector, count: Typed) -> Typed:
        counters = Vector(type_.lanes, integer(type_.element.bits))
        limit = splat(self._out, convert(self._out, count, counters.element), counters)
        return self._out.compute(
            Vector(type_.lanes, BOOL), f"icmp slt {step(counters)}, {limit.name}"
        )

    def _spill(self, type_: Vector, value: Typed) -> Typed:
        spare = self._out.alloca(type_.lanes * type_.element.size, 16)
        self._out.do(f"store {value}, {spare}, align 16")
        return spare

    def _copy(self, to: Typed, source: Typed, count: Typed, element: Scalar) -> None:
        """Without masked moves, LLVM would branch on every lane. This is far less code."""
        size = self._out.compute(I64, f"mul {count}, {element.size}")
        self._out.call_void("llvm.memcpy.p0.p0.i64", to, source, size, Typed(BOOL, "false"))


def splat(out: FunctionWriter, scalar: Typed, type_: Vector) -> Typed:
    if type_.element.kind == "c":
        return shuffle(out, type_, scalar, scalar, [0, 1] * type_.lanes)
    if not scalar.name.startswith("%"):
        return Typed(type_, filled(type_, scalar.name))
    name = type_name(type_)
    first = out.compute(type_, f"insertelement {name} poison, {scalar}, i32 0")
    return out.compute(
        type_, f"shufflevector {first}, {name} poison, <{type_.lanes} x i32> zeroinitializer"
    )


def step(type_: Vector) -> Typed:
    element = type_name(type_.element)
    return Typed(type_, f"<{', '.join(f'{element} {lane}' for lane in range(type_.lanes))}>")


def _alias_tag(op: ptr.Load | ptr.Store) -> str:
    """To LLVM each class is a type of its own, and types do not alias."""
    if not op.alias_class:
        return ""
    type_ = f'!{{!"class {op.alias_class}", !{{!"arrays"}}, i64 0}}'
    return f", !tbaa !{{{type_}, {type_}, i64 0}}"


def _in_memory(type_: Type) -> Type:
    element = type_.element if isinstance(type_, Vector) else type_
    return with_element(type_, U8) if element is BOOL else type_
