"""One kernel of an NVVM or ROCDL module, as LLVM IR for the host.

    %x = load float, ptr addrspace(1) %p, align 4
becomes
    %host = call ptr %access(ptr %p, i32 4, i32 4, i32 <kind>, i32 <line>)
    %x = load float, ptr %host, align 4

llvmlite cannot edit a parsed module, so this works on the text, which has one instruction a line.
What it does not understand, and so could not check, it refuses.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernelkiln.diagnostics import CompileError
from kernelkiln.simulator import bf16
from kernelkiln.simulator.group_intrinsics import GROUP_INTRINSICS, as_intrinsic
from kernelkiln.simulator.intrinsics import SUPPORT, THREAD_INTRINSICS, service
from kernelkiln.simulator.matrix_intrinsics import MATRIX_INTRINSICS

INTRINSICS = THREAD_INTRINSICS | MATRIX_INTRINSICS | GROUP_INTRINSICS

_MAX_THREADS = 1024
# As in driver/access.c.
_MAX_ARRAYS, _SHARED_TAG, _PRIVATE_TAG = 256, 7, 9

_NAME = r'@(?:"[^"]*"|[\w.$]+)'
_TYPE = r"<\d+ x \w+>|\w+"
_SPACE = re.compile(r" addrspace\(\d+\)")
_DEFINITION = re.compile(
    rf"^(?:(?P<data>{_NAME}) = .*|define [^@\n]*(?P<function>{_NAME})\((?s:.*?)\n}})", re.MULTILINE
)
_HEAD = re.compile(rf"define .*?(?P<result>{_TYPE}) {_NAME}\((?P<parameters>[^()]*)\)")
_ACCESS = re.compile(
    rf"(?P<before>(?:%\S+ = load|(?P<store>store))(?: volatile)? (?P<type>{_TYPE}).*?), "
    r"ptr(?: addrspace\((?P<space>\d+)\))? (?P<address>.+?)(?:, align (?P<align>\d+))?"
)
_ARRAY = re.compile(
    rf"(?P<name>\S+) = (?P<kind>alloca|.*?\b(?:global|constant)) "
    rf"\[(?P<count>\d+) x (?P<type>{_TYPE})\]"
)
_DIVISION = re.compile(rf"%\S+ = ([su])(?:div|rem)(?: exact)? ({_TYPE}) (<.*?>|\S+), (.+)")
_ATOMIC = re.compile(
    r"(?P<before>(?:%\S+ = )?(?P<store>atomicrmw) (?:add|and|or|xor|u?min|u?max)) "
    r"ptr(?: addrspace\((?P<space>\d+)\))? (?P<address>.+?), (?P<type>i32|i64) (?P<operand>\S+)"
    r'(?: syncscope\("[\w-]*"\))? monotonic(?:, align (?P<align>\d+))?'
)
_INTRINSIC = re.compile(r"@(llvm\.[\w.]+)\((.*)\)")
_TOUCHES_MEMORY = re.compile(r"(?:%\S+ = )?(?:load|store|alloca|atomicrmw|cmpxchg|call .*\basm) ")
# Each flag only permits. Without them, hasty and optimised code give the same results.
_PERMISSIONS = re.compile(r" (?:contract|reassoc|arcp|nsz|afn)\b|, ![\w.]+ !\d+")


@dataclass(frozen=True)
class HostKernel:
    text: str
    first_line: int
    """Of its definition in the module. Its code counts lines from there."""
    max_threads: int
    is_cooperative: bool
    flushes_denormals: bool
    parameter_sizes: list[int]
    shared_sizes: list[int]


class GpuModule:
    def __init__(self, text: str) -> None:
        self._definitions: dict[str, tuple[int, str]] = {}
        line, position = 1, 0
        for found in _DEFINITION.finditer(text):
            line += text.count("\n", position, found.start())
            position = found.start()
            self._definitions[found["data"] or found["function"]] = line, found[0]

    def has_kernel(self, name: str) -> bool:
        _, text = self._definitions.get(f"@{name}", (0, ""))
        return bool(re.match(r"define [^@]*\b(ptx|amdgpu)_kernel ", text))

    def translate(self, name: str) -> HostKernel:
        first_line, source = self._definitions[f"@{name}"]
        translator, parts = _Translator(), []
        for symbol in self._reached_from(f"@{name}"):
            line, text = self._definitions[symbol]
            parts.append(translator.definition(symbol, text, line - first_line))
        text = translator.place_arrays(_SPACE.sub("", "\n".join(parts)))
        text = bf16.as_integers(text)
        used = {called: rule for called, rule in INTRINSICS.items() if f".{called}(" in text}
        shims = [rule.definition(f"simulator.{called}") for called, rule in used.items()]
        head = source.partition("\n")[0]
        types = [type_ for type_, _ in _signature(head)[1]]
        promise = re.search(r'(?:maxntid|reqntid|flat-work-group-size)"="(?:\d+,)?(\d+)"', head)
        return HostKernel(
            "\n".join([SUPPORT, text, *shims, *_entry(f"@{name}", types, translator.prologue)]),
            first_line,
            int(promise[1]) if promise else _MAX_THREADS,
            any(rule.waits for rule in used.values()),
            # A GPU flushes only f32, but a host's mode would flush f64 too.
            "preserve-sign" in head and "double" not in text,
            [_size(type_) for type_ in types],
            translator.shared_sizes,
        )

    def _reached_from(self, root: str) -> list[str]:
        reached = [root]
        for symbol in reached:
            named = dict.fromkeys(re.findall(_NAME, self._definitions[symbol][1]))
            reached += [name for name in named if name in self._definitions and name not in reached]
        return reached


def _signature(head: str) -> tuple[str, list[tuple[str, str]]]:
    """The result's type, and each parameter's type and name."""
    found = _HEAD.match(re.sub(r" (?:addrspace|dereferenceable|captures)\(\w+\)", "", head))
    if not found:
        raise CompileError(f"the simulator cannot read `{head}`")
    return found["result"], re.findall(rf"({_TYPE})[^,]* (%[\w.]+)", found["parameters"])


class _Translator:
    """An array's name comes to stand for an address that says which array it is."""

    def __init__(self) -> None:
        self.shared_sizes: list[int] = []
        self.prologue: list[str] = []
        self._private_count = 0
        self._addresses: dict[str, str] = {}

    def definition(self, symbol: str, text: str, first_line: int) -> str:
        if not text.startswith("define"):
            return self._data(symbol, text)
        head, *lines = text.split("\n")
        result, parameters = _signature(head)
        listed = ", ".join(map(" ".join, parameters))
        body = (
            self._instruction(_PERMISSIONS.sub("", instruction.partition(";")[0].strip()), line)
            for line, instruction in enumerate(map(as_intrinsic, lines), first_line + 1)
        )
        return "\n".join([f"define internal {result} {symbol}({listed}) nounwind {{", *body])

    def place_arrays(self, text: str) -> str:
        return re.sub(_NAME, lambda name: self._addresses.get(name[0], name[0]), text)

    def _data(self, symbol: str, text: str) -> str:
        array = _ARRAY.match(text)
        if array and "addrspace(3)" in array["kind"]:
            self._addresses[symbol] = _address(_SHARED_TAG, len(self.shared_sizes))
            self.shared_sizes.append(_array_size(array))
            return ""
        if not array or not array["kind"].endswith("constant"):
            raise CompileError(f"the simulator cannot check the use of {symbol}")
        storage = f"@simulator.constant.{self._private_count}"
        self._addresses[symbol], declaration = self._private(array, storage)
        self.prologue.append(declaration)
        return storage + text.removeprefix(symbol)

    def _private(self, array: re.Match[str], storage: str) -> tuple[str, str]:
        """Its address, and the call that tells the driver of it."""
        number, is_constant = self._private_count, int(array["kind"] != "alloca")
        self._private_count += 1
        operands = f"i32 {number}, ptr {storage}, i32 {_array_size(array)}, i32 {is_constant}"
        return _address(_PRIVATE_TAG, number), f"call void @simulator.declare_array({operands})"

    def _instruction(self, text: str, line: int) -> str:
        if access := _ACCESS.fullmatch(text):
            align = access["align"] or _size(access["type"])
            on_host = f"{access['before']}, ptr %host.{line}, align {align}"
            return _checked_address(access, line) + on_host
        if atomic := _ATOMIC.fullmatch(text):
            operands = f"ptr %host.{line}, {atomic['type']} {atomic['operand']}"
            return f"{_checked_address(atomic, line)}{atomic['before']} {operands} monotonic"
        if " alloca " in text and (array := _ARRAY.match(text)):
            address, declaration = self._private(array, f"%local.{line}")
            return (
                f"%local.{line} = alloca [{_array_size(array)} x i8], align 64\n"
                f"{declaration}\n{array['name']} = bitcast ptr {address} to ptr"
            )
        if _TOUCHES_MEMORY.match(text):
            raise CompileError(f"the simulator cannot check `{text}`")
        if "bfloat" in text and (expanded := bf16.expand(text, line)):
            return expanded
        if division := _DIVISION.fullmatch(text):
            return _check_division(division, line) + text
        if call := _INTRINSIC.search(text):
            return text.replace(call[0], _host_call(call[1], call[2], line))
        # Threads take turns on one core, so memory needs no ordering.
        return "" if text.startswith("fence ") else text.replace("addrspacecast", "bitcast")


def _address(tag: int, number: int) -> str:
    """The middle of a window, as driver/driver.h lays addresses out."""
    if number >= _MAX_ARRAYS:
        raise CompileError(f"the simulator allows a kernel {_MAX_ARRAYS} arrays of each kind")
    return f"inttoptr (i64 {tag << 55 | number << 36 | 1 << 35} to ptr)"


def _array_size(array: re.Match[str]) -> int:
    return int(array["count"]) * _size(array["type"])


def _checked_address(access: re.Match[str], line: int) -> str:
    """Leaves the host's address in `%host.<line>`."""
    size = _size(access["type"])
    align = access["align"] or size
    kind = 2 * int(access["space"] or 0) + bool(access["store"])
    operands = f"ptr {access['address']}, i32 {size}, i32 {align}, i32 {kind}, i32 {line}"
    call = f"%host.{line} = call ptr %access.{line}({operands})\n"
    return service("access", f"%access.{line}") + call


def _check_division(division: re.Match[str], line: int) -> str:
    """A GPU gives some number where x86 would trap."""
    sign, type_, left, right = division.groups()
    if right.isdecimal() and int(right):
        return ""
    lanes, element = _lanes(type_)
    is_vector = type_ != element
    flags = f"<{lanes} x i1>" if is_vector else "i1"

    def equals(name: str, operand: str, value: int) -> str:
        constant = f"splat ({element} {value})" if is_vector else value
        return f"%{name}.{line} = icmp eq {type_} {operand}, {constant}\n"

    text, bad = equals("zero", right, 0), f"%zero.{line}"
    if sign == "s":
        text += equals("least", left, -(1 << 8 * _size(element) - 1)) + equals("minus", right, -1)
        text += f"%overflow.{line} = and {flags} %least.{line}, %minus.{line}\n"
        text += f"%bad.{line} = or {flags} {bad}, %overflow.{line}\n"
        bad = f"%bad.{line}"
    if is_vector:
        text += f"%any.{line} = call i1 @llvm.vector.reduce.or.v{lanes}i1({flags} {bad})\n"
        bad = f"%any.{line}"
    return text + f"call void @simulator.check_division(i1 {bad}, i32 {line})\n"


def _host_call(callee: str, operands: str, line: int) -> str:
    if ".mfma." in callee and not operands.endswith("i32 0, i32 0, i32 0"):
        raise CompileError(f"the simulator does not know the modifiers of {callee}")
    if callee in INTRINSICS:
        return f"@simulator.{callee}({', '.join(filter(None, [f'i32 {line}', operands]))})"
    if callee.startswith(("llvm.nvvm.", "llvm.amdgcn.")) or re.search(r"\bptr\b", operands):
        raise CompileError(f"the simulator does not know {callee}")
    # GPUs fuse it, whether or not this host can.
    return f"@{callee.replace('fmuladd', 'fma')}({operands})"


def _entry(symbol: str, types: list[str], prologue: list[str]) -> Iterator[str]:
    yield "define void @simulator.entry(ptr %words) nounwind {"
    yield from prologue
    word = 0
    for number, type_ in enumerate(types):
        yield f"%at{number} = getelementptr i64, ptr %words, i64 {word}"
        yield f"%a{number} = load {type_}, ptr %at{number}, align 8"
        word += -(-_size(type_) // 8)
    yield f"call void {symbol}({', '.join(f'{t} %a{n}' for n, t in enumerate(types))})"
    yield "ret void\n}"


def _lanes(type_: str) -> tuple[int, str]:
    vector = re.fullmatch(r"<(\d+) x (\w+)>", type_)
    return (int(vector[1]), vector[2]) if vector else (1, type_)


def _size(type_: str) -> int:
    lanes, element = _lanes(type_)
    bits = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "ptr": 64}.get(element)
    return -(-lanes * (bits or int(element.removeprefix("i"))) // 8)
