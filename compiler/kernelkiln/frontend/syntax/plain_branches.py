"""Turns the branches that cannot become calls of `hooks` into plain `if` statements.

    if i < n and (v := x[i]) > 0:       holds = False
        ...                             if i < n:
                                            if (v := x[i]) > 0:
                                                holds = True
                                        if holds:
                                            ...

A `match` whose patterns are all values or names becomes a chain of `elif`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable

from kernelkiln.frontend.syntax import names
from kernelkiln.frontend.syntax.templates import assignment, placed, variable


def plain(node: ast.stmt, new_name: Callable[[], str]) -> list[ast.stmt]:
    """What stands for one statement. The blocks within it are left as they are."""
    if isinstance(node, ast.Match) and all(_is_simple(case.pattern) for case in node.cases):
        return _of_match(node, new_name)
    if isinstance(node, ast.If) and _assigns_on_some_paths(node.test):
        flag = new_name()
        opening = _decide(flag, node.test)
        node.test = placed(variable(flag), node.test)
        return [*opening, node]
    return [node]


def _assigns_on_some_paths(test: ast.expr) -> bool:
    return isinstance(test, ast.BoolOp) and names.contains(test.values[1:], ast.NamedExpr)


def _decide(flag: str, test: ast.expr) -> list[ast.stmt]:
    """Statements that leave the truth of the test in the flag."""
    if not (isinstance(test, ast.BoolOp) and _assigns_on_some_paths(test)):
        return [assignment(flag, ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), test)), test)]
    is_and, block = isinstance(test.op, ast.And), _decide(flag, test.values[-1])
    for part in reversed(test.values[:-1]):
        decided = [assignment(flag, ast.Constant(not is_and), part)]
        arms = (block, decided) if is_and else (decided, block)
        block = [*_decide(flag, part), placed(ast.If(variable(flag), *arms), part)]
    return block


def _is_simple(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchOr):
        return all(isinstance(own, ast.MatchValue) for own in pattern.patterns)
    is_name = isinstance(pattern, ast.MatchAs) and pattern.pattern is None
    return is_name or isinstance(pattern, ast.MatchValue)


def _of_match(node: ast.Match, new_name: Callable[[], str]) -> list[ast.stmt]:
    subject = new_name()
    block: list[ast.stmt] = []
    for case in reversed(node.cases):
        pattern = case.pattern
        tests = [case.guard] if case.guard else []
        if not isinstance(pattern, ast.MatchAs):
            values = (own.value for own in ast.walk(pattern) if isinstance(own, ast.MatchValue))
            each = [ast.Compare(variable(subject), [ast.Eq()], [value]) for value in values]
            tests.insert(0, _joined(ast.Or(), [*each]))
        if tests:
            branch = ast.If(_joined(ast.And(), tests), case.body, block)
            block = plain(placed(branch, pattern), new_name)
        else:
            block = case.body
        if isinstance(pattern, ast.MatchAs) and pattern.name:
            block = [assignment(pattern.name, variable(subject), pattern), *block]
    return [assignment(subject, node.subject, node.subject), *block]


def _joined(op: ast.boolop, tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(op, tests) if len(tests) > 1 else tests[0]
