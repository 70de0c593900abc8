"""Turns the expressions that Python lets no object take over into calls of `hooks`.

    a if 0 < i < n else TABLE[i]
becomes
    _kk_.choose(_kk_.compare(0, ("Lt", lambda: i), ("Lt", lambda: n)),
                lambda: a, lambda: _kk_.indexed(TABLE)[i])

Every part keeps its position, so errors and tracebacks point at the user's own text.
"""

from __future__ import annotations

import ast
import copy
from typing import Any

from kernelkiln.frontend.syntax import names
from kernelkiln.frontend.syntax.templates import HOOKS, call, delayed, placed, tuple_of, variable

_NEED_THEIR_FRAME = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
_NO_OBJECT_TAKES = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
_ITEM, _ITEMS = f"{HOOKS}item", f"{HOOKS}items"


class Expressions(ast.NodeTransformer):
    def __init__(self, variables: set[str], own_object: str | None) -> None:
        self.variables = variables
        """Those that a branch or a loop may have left without a value, or with None."""
        self._own_object = own_object

    def condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters, so its parts may differ in type."""
        if isinstance(node, ast.BoolOp) and _can_be_delayed(node.values[1:]):
            return self._short_circuit(node, [self.condition(value) for value in node.values])
        return call("truth", node, self.passed_on(node))

    def passed_on(self, node: ast.expr) -> ast.expr:
        """An expression whose value is not used here, and so may be None."""
        if isinstance(node, ast.Name) and node.id in self.variables:
            return call("assigned", node, node)
        result: ast.expr = self.visit(node)
        return result

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = isinstance(node.ctx, ast.Load) and node.id in self.variables
        return call("present", node, node) if is_read else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name(id="super"), [], []) if self._own_object:
                node.args = [placed(variable(own), node) for own in ("__class__", self._own_object)]
            case ast.Call(args=[ast.ListComp(elt=element, generators=clauses) as listed, *_]):
                node.args[0] = ast.copy_location(_Listed(element, clauses), listed)
        self.generic_visit(node)
        node.func = call("callee", node.func, node.func)
        return call("made", node, node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Del):
            node.value = call("indexed", node.value, node.value)
        return call("made", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_BinOp(self, node: Any) -> ast.expr:
        return call("made", node, self.generic_visit(node))  # type: ignore[arg-type]

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return call("negated", node, self.condition(node.operand))
        return node if isinstance(node.operand, ast.Constant) else self.visit_BinOp(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not _can_be_delayed(node.values[1:]):
            return self.generic_visit(node)
        return self._short_circuit(node, [self.passed_on(value) for value in node.values])

    def _short_circuit(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        name = "both" if isinstance(node.op, ast.And) else "either"
        result = values[-1]
        for value in reversed(values[:-1]):
            result = call(name, node, value, delayed(result))
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_be_delayed([node.body, node.orelse]):
            return self.generic_visit(node)
        arms = (delayed(self.passed_on(arm)) for arm in (node.body, node.orelse))
        return call("choose", node, self.condition(node.test), *arms)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        is_plain = len(node.ops) == 1 and not isinstance(node.ops[0], _NO_OBJECT_TAKES)
        if is_plain or not _can_be_delayed(node.comparators):
            return self.visit_BinOp(node)
        rewrite = self.passed_on if isinstance(node.ops[0], ast.Is | ast.IsNot) else self.visit
        steps = (
            tuple_of([ast.Constant(type(op).__name__), delayed(rewrite(operand))])
            for op, operand in zip(node.ops, node.comparators, strict=True)
        )
        return call("compare", node, rewrite(node.left), *steps)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        """Its first loop may turn out to be a run-time one, which `sum` and its kin can take."""
        is_simple = _can_be_delayed([node]) and not any(c.is_async for c in node.generators)
        is_listed = isinstance(node, _Listed)
        kind = ast.ListComp if is_listed else ast.GeneratorExp
        whole: Any = ast.copy_location(kind(node.elt, node.generators), node)
        if not is_simple:
            return self.generic_visit(whole)
        clauses = copy.deepcopy(node.generators)
        element = self.visit(copy.deepcopy(node.elt))
        self.generic_visit(whole)
        source, whole.generators[0].iter = whole.generators[0].iter, variable(_ITEMS)
        for clause in reversed(clauses):
            tests = [delayed(self.condition(test)) for test in clause.ifs]
            parts = tuple_of([*tests, delayed(element)])
            once = ast.comprehension(clause.target, tuple_of([variable(_ITEM)]), [], 0)
            turn = delayed(ast.ListComp(parts, [once]), _ITEM)
            if clause is not clauses[0]:
                element = call("inner_clause", node, self.visit(clause.iter), turn)
        return call("generated", node, source, turn, delayed(whole, _ITEMS))

    visit__Listed = visit_GeneratorExp


class _Listed(ast.GeneratorExp):
    """A list comprehension that goes straight into a call."""


def _can_be_delayed(nodes: list[ast.expr]) -> bool:
    return not names.contains(nodes, *_NEED_THEIR_FRAME)
