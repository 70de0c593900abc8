"""Finds a function's source, and makes a twin of the function from its rewritten text."""

from __future__ import annotations
import __future__

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

from kernelkiln.frontend.syntax.statements import rewritten
from kernelkiln.frontend.syntax.templates import HOOKS, placed, statement

_Definition = ast.FunctionDef | ast.Lambda


def twin(function: FunctionType, hooks: Any) -> FunctionType:
    """It shares the function's globals and closure. With no source, it is the function itself."""
    original = function.__code__
    code = None if HOOKS in original.co_freevars else _rewritten(original, original.co_filename)
    if code is None:
        return function
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    cells[HOOKS] = CellType(hooks)
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


@lru_cache(maxsize=4096)
def _rewritten(code: CodeType, file: str) -> CodeType | None:
    linecache.checkcache(file)
    if (found := _find(code, file, "".join(linecache.getlines(file)))) is None:
        return None
    node, owner = copy.deepcopy(found[0]), found[1]
    function = statement(f"def {HOOKS}function(): pass", node)
    function.args = node.args
    function.body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    # The outer function makes the closure's variables free ones; the class mangles private names.
    outer = statement(f"def outer({', '.join([HOOKS, *code.co_freevars])}): pass", node)
    outer.body = [rewritten(placed(function, node), set(code.co_freevars))]
    if owner:
        holder = statement(f"class {owner}: pass", node)
        holder.body, outer.body = outer.body, [holder]
        outer.body[:0] = [] if owner in code.co_freevars else [statement(f"global {owner}", node)]
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled = _compiled(ast.fix_missing_locations(ast.Module([outer], [])), file, flags)
    own = next(inner for inner in _within(compiled) if inner.co_name == function.name)
    return own.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _find(code: CodeType, file: str, text: str) -> tuple[_Definition, str | None] | None:
    """Its definition and its class, unless the file has changed since it was imported."""
    definitions, compiled = _read(file, text)
    candidates = definitions.get((code.co_name, code.co_firstlineno), [])
    spans = [span for span in code.co_positions() if None not in span and span[2:] != (0, 0)]
    for node, owner in candidates:  # The innermost comes first.
        if isinstance(node, ast.Lambda) and not _has_body_at(node, spans):
            continue
        # Test runners rewrite assertions as they import.
        if code in compiled or any(isinstance(part, ast.Assert) for part in ast.walk(node)):
            return node, owner
    return None


def _has_body_at(node: ast.Lambda, spans: list[Any]) -> bool:
    body: Any = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    inside = [start <= (a, b) and (c, d) <= end for a, c, b, d in spans]
    whole = (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset)
    return any(inside) and all(i or s == whole for i, s in zip(inside, spans, strict=True))


@lru_cache(maxsize=64)
def _read(
    file: str, text: str
) -> tuple[dict[tuple[str, int], list[tuple[_Definition, str | None]]], set[CodeType]]:
    definitions: dict[tuple[str, int], list[tuple[_Definition, str | None]]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        compiled = set(_within(_compiled(tree, file)))
    except (SyntaxError, ValueError, RecursionError):
        return {}, set()
    pending: list[tuple[ast.AST, str | None]] = [(tree, None)]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, _Definition) and not _is_too_deep(node):
            line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            key = getattr(node, "name", "<lambda>"), line
            definitions.setdefault(key, []).insert(0, (node, owner))
        owner = node.name if isinstance(node, ast.ClassDef) else owner
        pending += ((child, owner) for child in ast.iter_child_nodes(node))
    return definitions, compiled


def _is_too_deep(node: ast.AST, most: int = 100) -> bool:
    """A generated formula may nest further than the rewriting can recurse. It runs as it is."""
    level = [node]
    for _ in range(most):
        if not (level := [child for part in level for child in ast.iter_child_nodes(part)]):
            return False
    return True


def _compiled(tree: ast.Module, file: str, flags: int = 0) -> CodeType:
    with warnings.catch_warnings(action="ignore"):  # The import has given them.
        code: CodeType = compile(tree, file, "exec", flags, dont_inherit=True)
    return code


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)
