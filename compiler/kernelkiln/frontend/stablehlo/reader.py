"""Reads StableHLO text, in the pretty or the generic syntax, into its functions."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.stablehlo import tuples
from kernelkiln.frontend.stablehlo.literals import LiteralReader
from kernelkiln.frontend.stablehlo.program import Block, Declared, Nested, Operation
from kernelkiln.frontend.stablehlo.registry import require_supported

_VALUE = re.compile(r"%[\w$.-]+(?:#[0-9]+)?")
_RESULT_COUNT = re.compile(r"[0-9]{1,4}")
_LABEL = re.compile(r"\^[\w$.-]+")
_FORMAT = re.compile(r"e([0-9]{1,4})m([0-9]{1,4})")
_REST_OF_LINE = re.compile(r".*")

_GLOBAL_CONSTANT = re.compile(r'jax\.global_constant\s*=\s*"(\w+)"')
_SOURCE_NAME = re.compile(r'loc\("([^"\\]{1,80})"[()]')

_SHORT_NAMES = {
    "module": "builtin.module",
    "return": "func.return",
    "call": "func.call",
    "arith.constant": "stablehlo.constant",
}
_RETURNS = ("func.return", "stablehlo.return")
_CONTAINERS = ("builtin.module", "func.func")

# Where an attribute's name in the pretty syntax is not its generic one.
_GENERIC_NAMES = {
    "broadcast": {"sizes": "broadcast_sizes"},
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "concatenate": {"dim": "dimension"},
    "get_dimension_size": {"dim": "dimension"},
    "set_dimension_size": {"dim": "dimension"},
    "fft": {"type": "fft_type", "length": "fft_length"},
    "einsum": {"config": "einsum_config"},
    "unary_einsum": {"config": "einsum_config"},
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

Arguments = list[tuple[str, Nested]]


def read_functions(text: str, file: str) -> dict[str, Operation]:
    functions: dict[str, Operation] = {}
    pending = _Reader(text, file).file()[::-1]
    while pending:
        op = pending.pop()
        name = op.attrs.get("sym_name")
        if op.name not in _CONTAINERS or len(op.blocks) != 1:
            raise CompileError(f"expected a function with a body, found '{op.name}'", op.location)
        if op.name == "builtin.module":
            pending += reversed(op.blocks[0].operations)
        elif not isinstance(name, str) or name in functions:
            raise CompileError("a function needs a name of its own", op.location)
        else:
            functions[name] = op
    return functions


class _Reader(LiteralReader):
    """The methods that read the rest of an op return its results' types."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file)
        self._tuples = tuples.Tuples()
        self._annotations: dict[str, str] = {}
        """What follows the name of each argument, until its block is read."""

    def file(self) -> list[Operation]:
        operations = self._operations()
        if not self.at_end:
            self.fail("an operation")
        return operations

    def _operations(self) -> list[Operation]:
        operations = []
        while not (self.at_end or self.peek("}")):
            if self.accept("#"):
                alias = self.word()
                self.expect("=")
                self.aliases[alias] = self.attribute()
            elif self.peek("sdy.mesh") or self.peek('"sdy.mesh"'):
                self.match(_REST_OF_LINE)
            elif (op := self._operation()).name not in tuples.OPS:
                operations.append(op)
        return operations

    def _operation(self) -> Operation:
        results: list[str] = []
        if self.peek("%"):
            self.one_or_more(lambda: self._result_group(results))
            self.expect("=")
        start, is_generic = self.location(), self.peek('"')
        name = self.word_or_string()
        op = Operation(_SHORT_NAMES.get(name, name), start, results)
        if op.name not in _RETURNS + _CONTAINERS + tuples.OPS:
            require_supported(op.name, start)
        if op.name == "func.func":
            self._tuples = tuples.Tuples()
        try:
            types = self._generic(op) if is_generic else self._pretty(op)
            self.skip_location()
        except CompileError as error:
            if op.name not in _CONTAINERS and not error.message.endswith("')"):
                error.message += f" (in '{op.name}')"
            raise
        if op.name not in _CONTAINERS and len(types) != len(results):
            raise CompileError(f"'{op.name}' needs a name and a type for each result", start)
        if op.name != "builtin.module" and not all(map(_ends_in_return, op.blocks)):
            raise CompileError(f"each region of '{op.name}' must end in one return", start)
        fields = [value for value in op.attrs.values() if isinstance(value, dict)]
        op.attrs = {key: value for each in [*fields, op.attrs] for key, value in each.items()}
        renamed = _GENERIC_NAMES.get(op.name.partition(".")[2], {})
        op.attrs = {renamed.get(key, key): value for key, value in op.attrs.items()}
        if op.name in tuples.OPS and len(results) == 1:
            self._tuples.absorb(op, types[0])
        else:
            op.operands, op.types = self._tuples.use(op.operands), list(tuples.leaves(types))
            op.results = [name for name, _ in self._tuples.define(results, types)]
        return op

    def _result_group(self, results: list[str]) -> None:
        start, name = self.location(), self._value()
        count = int(self.token(_RESULT_COUNT, "a number of results")) if self.accept(":") else 1
        limits.OPS.check(len(results) + count, start)
        results += [name, *(f"{name}#{number}" for number in range(1, count))]

    def _value(self) -> str:
        return self.token(_VALUE, "a value").removesuffix("#0")

    def _argument(self) -> tuple[str, Nested]:
        name = self._value()
        self.expect(":")
        start, declared = self._position, self._annotated_type()
        self._annotations[name] = self._text[start : self._previous_end]
        return name, declared

    def _annotated_type(self) -> Nested:
        declared = self.type()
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
            names, types = zip(*arguments, strict=True) if arguments else ((), ())
            annotations = {name: self._annotations.pop(name, "") for name in names}
            block = Block(self._tuples.define(names, types), self._operations())
            block.labels = _found(_SOURCE_NAME, annotations)
            block.global_constants = _found(_GLOBAL_CONSTANT, annotations)
        self.expect("}")
        return block

    def _generic(self, op: Operation) -> list[Nested]:
        op.operands = self.separated(self._value, "(", ")")
        if self.accept("<"):
            op.attrs |= self.dictionary()
            self.expect(">")
        if self.peek("("):
            op.blocks = self.separated(self._block, "(", ")")
        if self.peek("{"):
            op.attrs |= self.dictionary()
        types = self._signature(op)
        if op.name != "func.func":
            return types
        if not isinstance(returned := op.attrs.get("function_type"), list):
            raise CompileError("a function needs a function_type", op.location)
        if op.blocks and isinstance(stated := op.attrs.get("arg_attrs"), tuple):
            # JAX puts these first, ahead of any token.
            for name, own in zip(op.blocks[0].names, stated, strict=False):
                if isinstance(own, dict) and (meaning := own.get("jax.global_constant")):
                    op.blocks[0].global_constants[name] = str(meaning)
        return returned

    def _signature(self, op: Operation) -> list[Nested]:
        """Without an arrow, the results' types are the last ones listed."""
        self.expect(":")
        listed = self.types()
        return self.types() if self.accept("->") else listed[len(listed) - len(op.results) :]

    def _pretty(self, op: Operation) -> list[Nested]:
        match op.name:
            case "builtin.module":
                if self.peek("@"):
                    self.symbol()
                self._keyword_attributes()
                op.blocks = [self._block()]
                return []
            case "func.func":
                return self._function(op)
            case "stablehlo.constant" | "chlo.constant":
                if self.peek("{"):
                    self.skip_brackets()
                start = self.location()
                op.attrs["value"] = value = self.attribute()
                if not isinstance(value, np.ndarray):
                    note = "write it as a tensor, such as dense<1.0> : tensor<f32>"
                    raise CompileError("expected a dense constant", start, note)
                return [Declared.of(value)]
            case "stablehlo.reduce":
                return self._reduce(op)
            case "stablehlo.while":
                return self._while(op)
            case _ if op.name in _RETURNS and not self.peek("%"):
                return []
            case "stablehlo.optimization_barrier" if self.accept("()"):
                return []
        self._clauses(op)
        return self._signature(op)

    def _keyword_attributes(self) -> None:
        if self.accept("attributes"):
            self.skip_brackets()

    def _function(self, op: Operation) -> list[Nested]:
        op.attrs["sym_visibility"] = "public" if self.peek("@") else self.word()
        op.attrs["sym_name"] = self.symbol()
        arguments, types = self.separated(self._argument, "(", ")"), []
        if self.accept("->"):
            is_list = self.peek("(")
            types = self.separated(self._annotated_type, "(", ")") if is_list else [self.type()]
        self._keyword_attributes()
        op.blocks = [self._block(arguments)]
        return types

    def _reduce(self, op: Operation) -> list[Nested]:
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
        results = self._signature(op)
        if applied:
            require_supported(applied, op.location)
            types = [Declared((), declared.element) for declared in tuples.leaves(results)]
            combine = Operation(applied, op.location, ["c"], ["a", "b"], types=types)
            end = Operation("stablehlo.return", op.location, operands=["c"])
            op.blocks = [Block([(name, t) for name in "ab" for t in types], [combine, end])]
            return results
        self.expect("reducer")
        pairs = []
        while self.peek("("):
            pairs.append(self.separated(self._argument, "(", ")"))
        op.blocks = [self._block([each for n in (0, 1) for p in pairs for each in p[n : n + 1]])]
        return results

    def _while(self, op: Operation) -> list[Nested]:
        def binding() -> str:
            name = self._value()
            self.expect("=")
            op.operands.append(self._value())
            return name

        names = self.separated(binding, "(", ")")
        types = self.types() if self.accept(":") else []
        self._keyword_attributes()
        for keyword in ("cond", "do"):
            self.expect(keyword)
            op.blocks.append(self._block(list(zip(names, types, strict=False))))
        return types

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
            elif op.name == "stablehlo.get_tuple_element" and self.accept("["):
                op.attrs["index"] = self.integer()
                self.expect("]")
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
            if not (bits := isinstance(value, str) and _FORMAT.fullmatch(value)):
                raise CompileError("expected a format such as e5m10", start)
            return {"exponent_bits": int(bits[1]), "mantissa_bits": int(bits[2])}
        return {name: value}

    def _range(self) -> tuple[int, int, int]:
        start = self.integer()
        self.expect(":")
        return start, self.integer(), self.integer() if self.accept(":") else 1


def _found(pattern: re.Pattern[str], texts: dict[str, str]) -> dict[str, str]:
    return {name: found[1] for name, text in texts.items() if (found := pattern.search(text))}


def _ends_in_return(block: Block) -> bool:
    returns = [op for op in block.operations if op.name in _RETURNS]
    return len(returns) == 1 and returns[0] is block.operations[-1]
