"""Syntax trees from text, at the position of the user's code that they stand for."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable
from typing import Any, TypeVar

HOOKS = "_kk_"
"""The variable by which rewritten code finds `frontend.python.hooks`. All our names begin so."""

Node = TypeVar("Node", bound=ast.AST)


def placed(node: Node, like: ast.AST) -> Node:
    """Gives a position to the parts that have none."""
    return ast.fix_missing_locations(ast.copy_location(node, like))


def statement(text: str, like: ast.AST) -> Any:
    (node,) = ast.parse(text).body
    for part in ast.walk(node):
        ast.copy_location(part, like)
    return node


def variable(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(name: str, value: ast.expr, like: ast.AST) -> ast.stmt:
    return placed(ast.Assign([ast.Name(name, ast.Store())], value), like)


def hook(name: str) -> ast.expr:
    return ast.Attribute(variable(HOOKS), name, ast.Load())


def call(name: str, like: ast.AST, *arguments: ast.expr) -> ast.expr:
    """A call of a hook."""
    function = hook(name)
    for part in ast.walk(function):  # Python would place a method's call where its name ends.
        ast.copy_location(part, like)
        part.end_lineno, part.end_col_offset = like.lineno, like.col_offset  # type: ignore[attr-defined]
    return ast.copy_location(ast.Call(function, list(arguments), []), like)


def delayed(body: ast.expr, parameter: str = "") -> ast.expr:
    own = [ast.arg(parameter)] if parameter else []
    return ast.Lambda(ast.arguments([], own, None, [], [], None, []), body)


def tuple_of(items: Iterable[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())


def header(loop: ast.For | ast.While) -> ast.AST:
    """The position of a loop's first line."""
    last, place = loop.iter if isinstance(loop, ast.For) else loop.test, copy.copy(loop)
    place.end_lineno, place.end_col_offset = last.end_lineno, last.end_col_offset
    return place
