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
_MAY_BE_NONE = (ast.Call, ast.Subscript, ast.IfExp)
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
        if isinstance(node, ast.Tuple):
            node.elts = list(map(self.passed_on, node.elts))
            return node
        result: ast.expr = self.visit(node)
        return result

    def operand(self, node: ast.expr) -> ast.expr:
        """An expression that None would not do for."""
        if isinstance(node, ast.Name) and node.id in self.variables:
            return call("operand", node, node)
        result: ast.expr = self.visit(node)
        return call("operand", node, result) if isinstance(node, _MAY_BE_NONE) else result

    def _argument(self, node: ast.expr, function: ast.expr) -> ast.expr:
        may_be_none = isinstance(node, ast.Name) and node.id in self.variables
        if _is_dotted_name(function) and (may_be_none or isinstance(node, _MAY_BE_NONE)):
            return call("argument", node, self.passed_on(node), delayed(copy.deepcopy(function)))
        result: ast.expr = self.visit(node)
        return result

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = isinstance(node.ctx, ast.Load) and node.id in self.variables
        return call("present", node, node) if is_read else node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.generic_visit(node.args)
        outer, self.variables = self.variables, self.variables | {*names.parameters(node)}
        node.body, self.variables = self.passed_on(node.body), outer
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name(id="super"), [], []) if self._own_object:
                node.args = [placed(variable(own), node) for own in ("__class__", self._own_object)]
            case ast.Call(function, [ast.ListComp() as only], []):
                parts = self.visit(function), self._comprehension(only)
                return call("made", node, call("called_with_list", node, *parts))
        node.args = [self._argument(own, node.func) for own in node.args]
        for keyword in node.keywords:
            keyword.value = self._argument(keyword.value, node.func)
        node.func = self.visit(node.func)
        node.func = call("callee", node.func, node.func)
        return call("made", node, node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.slice, ast.Call):
            node.slice = call("present", node.slice, node.slice)
        if not isinstance(node.ctx, ast.Del):
            node.value = call("indexed", node.value, node.value)
        return call("made", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        match node:
            case ast.BinOp(ast.Constant(str()), ast.Mod(), values):
                return call("interpolated", node, node.left, self.visit(values))
        node.left, node.right = self.operand(node.left), self.operand(node.right)
        return call("made", node, node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return call("negated", node, self.condition(node.operand))
        if isinstance(node.operand, ast.Constant):
            return node
        node.operand = self.operand(node.operand)
        return call("made", node, node)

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
        if len(node.ops) == 1:
            left, right = self.passed_on(node.left), self.passed_on(node.comparators[0])
            name = ast.Constant(type(node.ops[0]).__name__)
            return call("made", node, call("compared", node, left, name, right))
        if not _can_be_delayed(node.comparators):
            return call("made", node, self.generic_visit(node))  # type: ignore[arg-type]
        steps = (
            tuple_of([ast.Constant(type(op).__name__), delayed(self.passed_on(operand))])
            for op, operand in zip(node.ops, node.comparators, strict=True)
        )
        return call("compare", node, self.passed_on(node.left), *steps)

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        return call("listed", node, self._comprehension(node))

    def visit_SetComp(self, node: ast.SetComp) -> ast.expr:
        self.generic_visit(node)
        return call(
            "distinct", node, ast.copy_location(ast.ListComp(node.elt, node.generators), node)
        )

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        return self._comprehension(node)

    def _comprehension(self, node: ast.GeneratorExp | ast.ListComp) -> ast.expr:
        """Its first loop may turn out to be a run-time one."""
        whole: Any = copy.copy(node)
        if not _can_be_delayed([node]) or any(own.is_async for own in node.generators):
            return self.generic_visit(whole)  # type: ignore[return-value]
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


def _is_dotted_name(node: ast.expr) -> bool:
    is_attribute = isinstance(node, ast.Attribute)
    return _is_dotted_name(node.value) if is_attribute else isinstance(node, ast.Name)  # type: ignore[attr-defined]


def _can_be_delayed(nodes: list[ast.expr]) -> bool:
    return not names.contains(nodes, *_NEED_THEIR_FRAME)
