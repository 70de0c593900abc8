"""Reads StableHLO text, in the pretty or the generic syntax, into its functions."""

from __future__ import annotations

import re
from typing import Any

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.stablehlo.literals import LiteralReader
from kernelkiln.frontend.stablehlo.program import Block, Declared, Operation
from kernelkiln.frontend.stablehlo.registry import require_supported

_VALUE = re.compile(r"%[\w$.-]+(?:#[0-9]+)?")
_RESULT_COUNT = re.compile(r"[0-9]{1,4}")
_LABEL = re.compile(r"\^[\w$.-]+")
_REST_OF_LINE = re.compile(r".*")

_SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
_RETURNS = ("func.return", "stablehlo.return")
_CONTAINERS = ("builtin.module", "func.func")

# Where an attribute's name in the pretty syntax is not its generic one.
_GENERIC_NAMES = {
    "broadcast": {"sizes": "broadcast_sizes"},
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "concatenate": {"dim": "dimension"},
    "get_dimension_size": {"dim": "dimension"},
    "iota": {"dim": "iota_dimension"},
    "dynamic_iota": {"dim": "iota_dimension"},
    "dynamic_slice": {"sizes": "slice_sizes"},
    "reverse": {"dims": "dimensions"},
    "transpose": {"dims": "permutation"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "convolution": {
        "stride": "window_strides",
        "pad": "padding",
        "lhs_dilate": "lhs_dilation",
        "rhs_dilate": "rhs_dilation",
        "reverse": "window_reversal",
    },
}
# The attributes that the pretty syntax gives without a name, in order.
_UNNAMED = {
    "call": ["callee"],
    "compare": ["comparison_direction", "compare_type"],
    "composite": ["name"],
    "custom_call": ["call_target_name"],
}

Arguments = list[tuple[str, Declared]]


def read_functions(text: str, file: str) -> dict[str, Operation]:
    functions: dict[str, Operation] = {}
    pending = _Reader(text, file).file()
    while pending:
        op = pending.pop(0)
        name = op.attrs.get("sym_name")
        if op.name not in _CONTAINERS or len(op.blocks) != 1:
            raise CompileError(f"expected a function with a body, found '{op.name}'", op.location)
        if op.name == "builtin.module":
            pending[:0] = op.blocks[0].operations
        elif not isinstance(name, str) or name in functions:
            raise CompileError("a function needs a name of its own", op.location)
        else:
            functions[name] = op
    return functions


class _Reader(LiteralReader):
    def file(self) -> list[Operation]:
        operations = self._operations()
        if not self.at_end:
            self.fail("an operation")
        return operations

    def _operations(self) -> list[Operation]:
        operations = []
        while not (self.at_end or self.peek("}")):
            if self.accept("#"):
                self.word()
                self.expect("=")
                self.skip_location() if self.peek("loc") else self.attribute()
            elif self.peek("sdy.mesh") or self.peek('"sdy.mesh"'):
                self.match(_REST_OF_LINE)
            else:
                operations.append(self._operation())
        return operations

    def _operation(self) -> Operation:
        results = []
        if self.peek("%"):
            results = [name for group in self.one_or_more(self._result_group) for name in group]
            self.expect("=")
        start, is_generic = self.location(), self.peek('"')
        name = self.word_or_string()
        op = Operation(_SHORT_NAMES.get(name, name), start, results)
        if op.name not in _RETURNS + _CONTAINERS:
            require_supported(op.name, start)
        try:
            self._generic(op) if is_generic else self._pretty(op)
            self.skip_location()
        except CompileError as error:
            if op.name not in _CONTAINERS and not error.message.endswith("')"):
                error.message += f" (in '{op.name}')"
            raise
        if op.name not in _CONTAINERS and len(op.types) != len(results):
            raise CompileError(f"'{op.name}' needs a name and a type for each result", start)
        if op.name != "builtin.module" and not all(map(_ends_in_return, op.blocks)):
            raise CompileError(f"each region of '{op.name}' must end in one return", start)
        fields = [value for value in op.attrs.values() if isinstance(value, dict)]
        op.attrs = {key: value for each in [*fields, op.attrs] for key, value in each.items()}
        renamed = _GENERIC_NAMES.get(op.name.partition(".")[2], {})
        op.attrs = {renamed.get(key, key): value for key, value in op.attrs.items()}
        return op

    def _result_group(self) -> list[str]:
        name = self._value()
        count = int(self.token(_RESULT_COUNT, "a number of results")) if self.accept(":") else 1
        return [name, *(f"{name}#{number}" for number in range(1, count))]

    def _value(self) -> str:
        return self.token(_VALUE, "a value").removesuffix("#0")

    def _argument(self) -> tuple[str, Declared]:
        name = self._value()
        self.expect(":")
        return name, self._annotated_type()

    def _annotated_type(self) -> Declared:
        declared = self.tensor_type()
        if self.peek("{"):
            self.skip_brackets()
        self.skip_location()
        return declared

    def _block(self, arguments: Arguments | None = None) -> Block:
        self.expect("{")
        with self.nested():
            if self.match(_LABEL):
                arguments = self.separated(self._argument, "(", ")") if self.peek("(") else []
                self.expect(":")
            block = Block(arguments or [], self._operations())
        self.expect("}")
        return block

    def _generic(self, op: Operation) -> None:
        op.operands = self.separated(self._value, "(", ")")
        if self.accept("<"):
            op.attrs |= self.dictionary()
            self.expect(">")
        if self.peek("("):
            op.blocks = self.separated(self._block, "(", ")")
        if self.peek("{"):
            op.attrs |= self.dictionary()
        self._signature(op)
        if op.name == "func.func":
            op.types = op.attrs.get("function_type", [])

    def _signature(self, op: Operation) -> None:
        """Without an arrow, the results' types are the last ones listed."""
        self.expect(":")
        listed = self.types()
        has_arrow = self.accept("->")
        op.types = self.types() if has_arrow else listed[len(listed) - len(op.results) :]

    def _pretty(self, op: Operation) -> None:
        match op.name:
            case "builtin.module":
                if self.peek("@"):
                    self.symbol()
                self._keyword_attributes()
                op.blocks = [self._block()]
            case "func.func":
                self._function(op)
            case "stablehlo.constant" | "chlo.constant":
                if self.peek("{"):
                    self.skip_brackets()
                if not (self.peek("dense") or self.peek("dense_resource")):
                    self.fail("'dense'")
                op.attrs["value"] = value = self.attribute()
                op.types = [Declared.of(value)]
            case "stablehlo.reduce":
                self._reduce(op)
            case "stablehlo.while":
                self._while(op)
            case _ if op.name in _RETURNS and not self.peek("%"):
                pass
            case _:
                self._clauses(op)
                self._signature(op)

    def _keyword_attributes(self) -> None:
        if self.accept("attributes"):
            self.skip_brackets()

    def _function(self, op: Operation) -> None:
        op.attrs["sym_visibility"] = "public" if self.peek("@") else self.word()
        op.attrs["sym_name"] = self.symbol()
        arguments = self.separated(self._argument, "(", ")")
        if self.accept("->"):
            if self.peek("("):
                op.types = self.separated(self._annotated_type, "(", ")")
            else:
                op.types = [self.tensor_type()]
        self._keyword_attributes()
        op.blocks = [self._block(arguments)]

    def _reduce(self, op: Operation) -> None:
        def pair() -> tuple[str, str]:
            self.expect("(")
            operand = self._value()
            self.expect("init:")
            first = self._value()
            self.expect(")")
            return operand, first

        op.operands = [
            name for names in zip(*self.one_or_more(pair), strict=True) for name in names
        ]
        applied = self.word() if self.accept("applies") else None
        for word in ("across", "dimensions", "="):
            self.expect(word)
        op.attrs["dimensions"] = self.attribute()
        if self.peek("{"):
            self.skip_brackets()
        self._signature(op)
        if applied:
            require_supported(applied, op.location)
            types = [Declared((), declared.element) for declared in op.types]
            combine = Operation(applied, op.location, ["c"], ["a", "b"], types=types)
            end = Operation("stablehlo.return", op.location, operands=["c"])
            op.blocks = [Block([(name, t) for name in "ab" for t in types], [combine, end])]
            return
        self.expect("reducer")
        pairs = []
        while self.peek("("):
            pairs.append(self.separated(self._argument, "(", ")"))
        op.blocks = [self._block([each for n in (0, 1) for p in pairs for each in p[n : n + 1]])]

    def _while(self, op: Operation) -> None:
        def binding() -> str:
            name = self._value()
            self.expect("=")
            op.operands.append(self._value())
            return name

        names = self.separated(binding, "(", ")")
        op.types = self.types() if self.accept(":") else []
        self._keyword_attributes()
        for keyword in ("cond", "do"):
            self.expect(keyword)
            op.blocks.append(self._block(list(zip(names, op.types, strict=False))))

    def _clauses(self, op: Operation) -> None:
        """Most ops share one loose form: operands and attributes in any order, up to the colon."""
        unnamed = iter(_UNNAMED.get(op.name.partition(".")[2], ()))
        while not self.peek(":"):
            if self.accept(",") or self.accept("(") or self.accept(")"):
                continue
            if self.peek("%"):
                op.operands.append(self._value())
            elif self.peek("{"):
                op.attrs |= self.dictionary()
            elif self.peek("<"):
                self.skip_brackets()
            elif self.peek("[") and op.name == "stablehlo.slice":
                ranges = self.separated(self._range, "[", "]")
                for n, key in enumerate(("start_indices", "limit_indices", "strides")):
                    op.attrs[key] = tuple(each[n] for each in ranges)
            elif self.peek("}") or self.at_end:
                self.fail("':'")
            else:
                start = self.location()
                word = self.symbol() if self.peek("@") else self.word_or_string()
                if self.accept("="):
                    op.attrs |= self._named_clause(word)
                elif role := next(unnamed, None):
                    op.attrs[role] = word
                else:
                    raise CompileError(f"expected ':', found '{word}'", start)

    def _named_clause(self, name: str) -> dict[str, Any]:
        if name == "dim_numbers":
            return {"dimension_numbers": self.convolution_layouts()}
        start, value = self.location(), self.attribute(typed=False)
        if name in ("batching_dims", "contracting_dims"):
            self.expect("x")
            kind = name.removesuffix("_dims")
            return {f"lhs_{kind}_dimensions": value, f"rhs_{kind}_dimensions": self.attribute()}
        if name == "format":
            if not (bits := re.fullmatch(r"e([0-9]{1,4})m([0-9]{1,4})", str(value))):
                raise CompileError(f"expected a format such as e5m10, found '{value}'", start)
            return {"exponent_bits": int(bits[1]), "mantissa_bits": int(bits[2])}
        return {name: value}

    def _range(self) -> tuple[int, int, int]:
        start = self.integer()
        self.expect(":")
        return start, self.integer(), self.integer() if self.accept(":") else 1


def _ends_in_return(block: Block) -> bool:
    returns = [op for op in block.operations if op.name in _RETURNS]
    return len(returns) == 1 and returns[0] is block.operations[-1]
