"""Makes each block of a branch or a loop a function, which `hooks` may call once or many times.

    for i in range(n):              def _kk_block0(_kk_item):
        total += x[i]                   nonlocal i, total
                                        i = _kk_item
                                        total += x[i]
                                    _kk_.for_(range(n), _kk_block0, lambda: (i, total), ("total",))

The lambda is never called: its closure has the cells of the variables that the blocks assign. The
names are those whose values may be needed later.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from itertools import count
from typing import Any

from kernelkiln.frontend.syntax import jumps, names
from kernelkiln.frontend.syntax.expressions import Expressions
from kernelkiln.frontend.syntax.templates import (
    HOOKS,
    assignment,
    call,
    delayed,
    header,
    placed,
    statement,
    tuple_of,
    variable,
)

_ITEM = f"{HOOKS}item"
_COMPOUND = (ast.If, ast.For, ast.While, ast.Match)


def rewritten(function: ast.FunctionDef, outer_variables: set[str]) -> ast.FunctionDef:
    """Changes it in place."""
    return _Function(function, outer_variables).rewrite()


class _Function(Expressions):
    def __init__(self, function: ast.FunctionDef, outer_variables: set[str]) -> None:
        own, nodes = names.parameters(function), list(names.own_nodes(function.body))
        self._globals = names.declared(nodes, ast.Global)
        self._nonlocals = names.declared(nodes, ast.Nonlocal)
        self._locals = {*own, *names.assigned(function.body)} - self._globals - self._nonlocals
        super().__init__(outer_variables - self._globals | self._locals, own[0] if own else None)
        shared = names.declared(ast.walk(function), ast.Nonlocal)
        self._changed_by_calls = shared & (self._locals | self._nonlocals)
        self._function, self._numbers = function, count()
        self._stops: dict[ast.AST, str] = {}
        self._live: dict[ast.AST, set[str]] = {}

    def rewrite(self) -> ast.FunctionDef:
        function, ending = self._function, []
        if names.contains(function.body, *_COMPOUND) and jumps.can_do_without_jumps(function):
            flat = jumps.WithoutJumps(function)
            function.body, self._stops = flat.body, flat.stops
            ending = [statement(f"return {jumps.RESULT}", function)]
            self._live = names.Liveness(function.body + ending, self._nonlocals).after
        fresh = names.assigned(function.body) - self._globals - self._nonlocals
        # An annotation makes a variable local, and leaves it without a value.
        opening = [statement(f"{name}: 0", function) for name in sorted(fresh)]
        opening += self._declarations(self._nonlocals, function)
        function.body = opening + (self._block(function.body) + ending or [ast.Pass()])
        return function

    def _block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(list(block), [])
        self.generic_visit(holder)
        return holder.body

    def _declarations(self, shared: set[str], like: ast.AST) -> list[ast.stmt]:
        groups = (("global", self._globals), ("nonlocal", shared))
        return [statement(f"{word} {', '.join(sorted(own))}", like) for word, own in groups if own]

    def _definition(self, block: list[ast.stmt], like: ast.AST, parameter: str = "") -> Any:
        function = statement(f"def {HOOKS}block{next(self._numbers)}({parameter}): pass", like)
        shared = names.assigned(block) - self._globals
        function.body += self._declarations(shared, like) + self._block(block)
        return function

    def _state(self, node: ast.stmt, *more: ast.AST) -> list[ast.expr]:
        parts = [*more, *(inner for block in names.blocks_of(node) for inner in block)]
        changed = names.assigned(parts) - self._globals
        changed |= self._changed_by_calls if names.contains(parts, ast.Call) else set()
        stop = self._stops.get(node)
        live = sorted(changed & self._live[node] - {stop})
        return [
            delayed(tuple_of(map(variable, sorted(changed)))),
            tuple_of(map(ast.Constant, live)),
            *([ast.Constant(stop)] if stop else []),
        ]

    def visit_If(self, node: ast.If) -> Any:
        if node not in self._live:
            return self.generic_visit(node)
        state, place = self._state(node), copy.copy(node.test)
        arms = [self._definition(block, place) for block in (node.body, node.orelse)]
        own = (variable(arm.name) for arm in arms)
        return [*arms, _do(call("if_", place, self.condition(node.test), *own, *state))]

    def visit_For(self, node: ast.For) -> Any:
        if node not in self._live:
            return self.generic_visit(node)
        state, place = self._state(node, node.target), header(node)
        take = placed(ast.Assign([node.target], variable(_ITEM)), node.target)
        turn = self._definition([take, *node.body], place, _ITEM)
        return [turn, _do(call("for_", place, self.visit(node.iter), variable(turn.name), *state))]

    def visit_While(self, node: ast.While) -> Any:
        if node not in self._live:
            return self.generic_visit(node)
        state, place = self._state(node), header(node)
        turn, test = self._definition(node.body, place), delayed(self.condition(node.test))
        return [turn, _do(call("while_", place, test, variable(turn.name), *state))]

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        message = [delayed(self.visit(node.msg))] if node.msg else []
        return _do(call("assert_", node, self.condition(node.test), *message))

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        node.exc = node.exc and call("raised", node, node.exc)
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        caught = [copy.deepcopy(each.type) or variable("BaseException") for each in node.handlers]
        caught += [variable("BaseException")] if node.finalbody else []
        self.generic_visit(node)
        guard = ast.withitem(call("trying", node, delayed(tuple_of(caught))))
        node.body = [placed(ast.With([guard], node.body or [ast.Pass()]), node)]
        for handler in node.handlers:
            handler.body = handler.body or [ast.Pass()]
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        pattern = _pattern(node.targets[0]) if len(node.targets) == 1 else None
        node.targets, node.value = list(map(self.visit, node.targets)), self.passed_on(node.value)
        if pattern:
            node.value = call("unpacked", node, node.value, ast.Constant(pattern))
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        node.value = node.value and self.passed_on(node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """Python lets no `nonlocal` be annotated."""
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        result: ast.AST = self.visit(ast.copy_location(plain, node))
        return result

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.AST]:
        if not (isinstance(node.target, ast.Name) and node.target.id in self.variables):
            return [self.generic_visit(node)]
        name = node.target.id
        old = self.operand(ast.copy_location(variable(name), node.target))
        node.value = self.operand(node.value)
        return [assignment(name, old, node), node]

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        return ast.copy_location(ast.Pass(), node)  # Each function begins with its declarations.

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node.args)
        return rewritten(node, self.variables)

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef
    visit_MatchValue = visit_MatchClass = visit_MatchMapping = visit_ClassDef


def _pattern(target: ast.expr) -> Any:
    """A tuple for each level of unpacking, with None for each variable."""
    parts = getattr(target, "elts", None)
    if parts is None or any(isinstance(part, ast.Starred) for part in parts):
        return None
    return tuple(map(_pattern, parts))


def _do(expression: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(expression), expression)
