"""The body of one function as LLVM IR. Every target shares this lowering."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kernelkiln.backend.llvm import arith as llvm_arith
from kernelkiln.backend.llvm import masks, memory
from kernelkiln.backend.llvm.types import literal, overload, type_name
from kernelkiln.backend.llvm.writer import FunctionWriter, ModuleWriter, Typed
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith, builtin, llvm, num, ptr, ral, scf, vector
from kernelkiln.ir.core import Op, Region, Value, types_of
from kernelkiln.ir.types import BOOL, I32, Pointer

RARE_METADATA = '!0 = !{!"branch_weights", i32 1, i32 2000}'
UNROLL_METADATA = '!3 = distinct !{!3, !{!"llvm.loop.unroll.count", i32 4}}'

_PTX_REGISTERS = {"float": "f", "i32": "r", "i64": "l"}


class FunctionEmitter:
    def __init__(
        self, module: ModuleWriter, masked_sizes: frozenset[int], may_call: Callable[[str], bool]
    ) -> None:
        self._out = FunctionWriter(module)
        self._memory = memory.Memory(self._out, masked_sizes)
        self._may_call = may_call
        self._values: dict[Value, Typed] = {}

    def emit(self, function: builtin.Func) -> tuple[list[Typed], str]:
        """Its parameters, and the text of its blocks."""
        parameters = [self._define(argument) for argument in function.region.args]
        returned = self._region(function.region)
        self._out.do(f"ret {returned[0] if returned else 'void'}")
        return parameters, self._out.text()

    def _define(self, value: Value) -> Typed:
        self._values[value] = Typed(value.type, self._out.fresh("%v"))
        return self._values[value]

    def _region(self, region: Region) -> list[Typed]:
        for op in region.body:
            operands = [self._values[operand] for operand in op.operands]
            results = _EMITTERS.get(type(op), _refuse)(self, op, *operands)
            results = [results] if isinstance(results, Typed) else results or ()
            self._values.update(zip(op.results, results, strict=True))
        return [self._values[value] for value in region.yielded]

    def _loop(
        self, op: scf.For, start: Typed, stop: Typed, step: Typed, *first: Typed
    ) -> list[Typed]:
        """Tested at the bottom, behind a guard: the form that LLVM would rotate it into."""
        out, before = self._out, self._out.block
        body, after = out.fresh("loop"), out.fresh("after")
        enters = out.compute(BOOL, f"icmp slt {start}, {stop.name}")
        out.do(f"br {enters}, label %{body}, label %{after}")
        out.start_block(body)
        carried, phi_line = [self._define(argument) for argument in op.region.args], len(out.lines)
        out.lines.append("")
        last = self._region(op.region)
        following = out.compute(start.type, f"add nsw {carried[0]}, {step.name}")
        again = out.compute(BOOL, f"icmp slt {following}, {stop.name}")
        if op.breaks:
            again = out.compute(BOOL, f"select {last[0]}, i1 false, {again}")
        hint = ", !llvm.loop !3" if op.unrolls else ""
        out.do(f"br {again}, label %{body}, label %{after}{hint}")
        latch = out.block
        out.lines[phi_line] = _phis(carried, ([start, *first], before), ([following, *last], latch))
        return self._join(after, (first, before), (last, latch))

    def _repeat(self, op: scf.While, *first: Typed) -> list[Typed]:
        out, before, (test, turn) = self._out, self._out.block, op.regions
        head, body, after = out.fresh("test"), out.fresh("loop"), out.fresh("after")
        out.do(f"br label %{head}")
        out.start_block(head)
        carried, phi_line = [self._define(argument) for argument in test.args], len(out.lines)
        out.lines.append("")
        out.do(f"br {self._region(test)[0]}, label %{body}, label %{after}")
        out.start_block(body)
        self._values.update(zip(turn.args, carried, strict=True))
        last = self._region(turn)
        out.do(f"br label %{head}")
        out.lines[phi_line] = _phis(carried, (first, before), (last, out.block))
        out.start_block(after)
        return carried

    def _branch(self, op: scf.If, condition: Typed) -> list[Typed]:
        out = self._out
        labels, after = [out.fresh("then"), out.fresh("else")], out.fresh("after")
        weights = ", !prof !0" if op.rare else ""
        out.do(f"br {condition}, label %{labels[0]}, label %{labels[1]}{weights}")
        incoming = []
        for label, region in zip(labels, op.regions, strict=True):
            out.start_block(label)
            incoming.append((self._region(region), out.block))
            out.do(f"br label %{after}")
        return self._join(after, *incoming)

    def _leave(self, op: builtin.Leave) -> None:
        self._out.do("ret void")
        self._out.start_block(self._out.fresh("left"))

    def _join(
        self, label: str, first: tuple[Sequence[Typed], str], second: tuple[Sequence[Typed], str]
    ) -> list[Typed]:
        self._out.start_block(label)
        return [
            self._out.compute(a.type, _phi((a, first[1]), (b, second[1])))
            for a, b in zip(first[0], second[0], strict=True)
        ]

    def _call(self, op: llvm.Call | ral.Dispatch, *operands: Typed) -> list[Typed]:
        # LLVM dies of another target's intrinsic, and takes a misspelt one for a C function.
        op.require(self._may_call(op.callee), f"cannot call {op.callee} on this target")
        if op.callee.startswith("llvm."):
            operands = tuple(llvm_arith.as_float(self._out, each) for each in operands)
        if len(op.results) > 1:
            return self._out.call_for_struct(op.callee, types_of(op.results), *operands)
        if op.results:
            return [self._out.call(op.callee, op.result.type, *operands)]
        self._out.call_void(op.callee, *operands)
        return []

    def _assembly(self, op: llvm.Assembly, *operands: Typed) -> list[Typed]:
        count, kinds = len(op.results), [_PTX_REGISTERS[type_name(own.type)] for own in operands]
        outputs = (f"={kind}" for kind in kinds[:count])
        constraints = ",".join([*outputs, *map(str, range(count)), *kinds[count:], "~{memory}"])
        called = f'asm sideeffect "{op.text}", "{constraints}"({", ".join(map(str, operands))})'
        return self._out.fields_of(
            types_of(op.results), lambda own: f"call {own} {called} convergent"
        )

    def _advance(self, op: Op, address: Typed, offset: Typed) -> Typed:
        return self._out.compute(address.type, f"getelementptr i8, {address}, {offset}")

    def _cast(self, op: ptr.Cast, value: Typed) -> Typed:
        to = op.result.type
        pointers = isinstance(value.type, Pointer), isinstance(to, Pointer)
        instruction = (
            "addrspacecast" if all(pointers) else "ptrtoint" if pointers[0] else "inttoptr"
        )
        return self._out.compute(to, f"{instruction} {value} to {type_name(to)}")

    def _hide(self, op: Op, address: Typed) -> Typed:
        return self._out.compute(address.type, f'call ptr asm "", "=r,0"({address}) memory(none)')

    def _prefetch(self, op: ptr.Prefetch, address: Typed) -> None:
        read, nearness, data = (Typed(I32, flag) for flag in ("021" if op.far else "031"))
        self._out.call_void("llvm.prefetch.p0", address, read, nearness, data)

    def _shuffle(self, op: vector.Shuffle, first: Typed, second: Typed) -> Typed:
        return self._pick(op.result, first, second, op.lanes)

    def _pick(self, result: Value, first: Typed, second: Typed, lanes: Sequence[int]) -> Typed:
        if result.element.kind == "c":
            lanes = [2 * lane + part for lane in lanes for part in (0, 1)]
        return llvm_arith.shuffle(self._out, result.type, first, second, lanes)

    def _extract(self, op: vector.Extract, whole: Typed) -> Typed:
        if op.result.element.kind == "c":
            return self._pick(op.result, whole, whole, [op.lane])
        return self._out.compute(op.result.type, f"extractelement {whole}, i32 {op.lane}")

    def _from_elements(self, op: Op, *elements: Typed) -> Typed:
        whole = Typed(op.result.type, "poison")
        if part := arith.PARTS.get(op.result.element):
            elements = tuple(
                self._out.compute(part, f"extractelement {element}, i32 {position}")
                for element in elements
                for position in (0, 1)
            )
        for lane, element in enumerate(elements):
            whole = self._out.compute(whole.type, f"insertelement {whole}, {element}, i32 {lane}")
        return whole


def _phi(first: tuple[Typed, str], second: tuple[Typed, str]) -> str:
    incoming = ", ".join(f"[{value.name}, %{block}]" for value, block in (first, second))
    return f"phi {type_name(first[0].type)} {incoming}"


def _phis(
    named: Sequence[Typed], first: tuple[Sequence[Typed], str], second: tuple[Sequence[Typed], str]
) -> str:
    """For the top of a loop, whose values are named before its end is known."""
    each = zip(named, first[0], second[0], strict=True)
    return "\n".join(f"  {phi.name} = {_phi((a, first[1]), (b, second[1]))}" for phi, a, b in each)


def _refuse(emitter: FunctionEmitter, op: Op, *operands: Typed) -> None:
    raise CompileError(f"'{op.name}' has no lowering to LLVM", op.location)


_EMITTERS: dict[type[Op], Callable[..., Typed | Sequence[Typed] | None]] = {
    arith.Constant: lambda e, op: Typed(op.result.type, literal(op.value)),
    arith.Elementwise: lambda e, op, *operands: llvm_arith.emit(e._out, op, list(operands)),
    scf.For: FunctionEmitter._loop,
    scf.While: FunctionEmitter._repeat,
    scf.If: FunctionEmitter._branch,
    builtin.Leave: FunctionEmitter._leave,
    llvm.Assembly: FunctionEmitter._assembly,
    llvm.Call: FunctionEmitter._call,
    ral.Dispatch: FunctionEmitter._call,
    llvm.Undefined: lambda e, op: Typed(op.result.type, "undef"),
    llvm.Fence: lambda e, op: e._out.do(f'fence syncscope("{op.scope}") {op.ordering}'),
    llvm.AddAtomically: lambda e, op, term, address: e._out.do(
        f'atomicrmw add {address}, {term} syncscope("{op.scope}") monotonic'
    ),
    llvm.SharedMemory: lambda e, op: Typed(
        op.result.type, e._out.module.shared_memory(op.bytes, op.align)
    ),
    num.Advance: FunctionEmitter._advance,
    ptr.Load: lambda e, op, *operands: e._memory.load(op, *operands),
    ptr.Store: lambda e, op, *operands: e._memory.store(op, *operands),
    ptr.Prefetch: FunctionEmitter._prefetch,
    ptr.Stack: lambda e, op: e._out.alloca(op.bytes, op.align, op.result.type, zeroed=op.zeroed),
    ptr.Hide: FunctionEmitter._hide,
    ptr.Cast: FunctionEmitter._cast,
    ptr.AddressOf: lambda e, op: Typed(op.result.type, e._out.module.address(op.target)),
    num.Splat: lambda e, op, scalar: memory.splat(e._out, scalar, op.result.type),
    vector.Step: lambda e, op: memory.step(op.result.type),
    vector.Bitcast: lambda e, op, value: llvm_arith.bitcast(e._out, value, op.result.type),
    vector.Shuffle: FunctionEmitter._shuffle,
    vector.Extract: FunctionEmitter._extract,
    vector.FromElements: FunctionEmitter._from_elements,
    vector.Bits: lambda e, op, mask: masks.bits(e._out, mask),
    vector.Mask: lambda e, op, bits: masks.mask(e._out, bits, op.result.type),
    vector.Compress: lambda e, op, *operands: masks.compress(e._out, *operands),
    vector.Permute: lambda e, op, *operands: masks.permute(e._out, *operands),
    vector.Any: lambda e, op, v: e._out.call(f"llvm.vector.reduce.or.{overload(v.type)}", BOOL, v),
}
