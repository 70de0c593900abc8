"""Replaces `return`, `break` and `continue` by flags, since the IR's control flow has no jumps.

    for x in xs:                    stop = False
        if x < 0:                   for x in xs:  # until stop
            break                       if x < 0:
        total += x                          stop = True
                                        else:
                                            total += x

What follows a jump moves into the other branch where it can, and else under a test of the flag.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from kernelkiln.frontend.syntax import names
from kernelkiln.frontend.syntax.plain_branches import plain
from kernelkiln.frontend.syntax.templates import (
    HOOKS,
    assignment,
    hook,
    placed,
    statement,
    variable,
)

RESULT, RETURNED = f"{HOOKS}result", f"{HOOKS}returned"


@dataclass(frozen=True)
class _Loop:
    stop: str
    skip: str
    """Set if the rest of the turn is left out. With no `continue`, it is `stop` itself."""


class WithoutJumps:
    """The body of a function. At its end, `RESULT` holds what it returns."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.stops: dict[ast.AST, str] = {}
        """The flag that ends each loop, if it has one."""
        self._numbers = count()
        whole = [*function.body, statement("return None", function.body[-1])]
        self.body = [*_before_return((), function), *self._block(whole, ())]

    def _block(self, block: Sequence[ast.stmt], loops: tuple[_Loop, ...]) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        block = [own for node in block for own in plain(node, self._flag)]
        for position, node in enumerate(block):
            is_last = _never_ends([node])
            if not (is_last or any(_jumps_out_of([node]))):
                done += self._statement(node, loops)
                continue
            rest = [] if is_last else list(block[position + 1 :])
            if isinstance(node, ast.If) and (_never_ends(node.body) or _never_ends(node.orelse)):
                (node.orelse if _never_ends(node.body) else node.body).extend(rest)
                rest = []
            done += self._statement(node, loops)
            return done + _unless(_skip(loops), self._block(rest, loops), node)
        return done

    def _statement(self, node: ast.stmt, loops: tuple[_Loop, ...]) -> list[ast.stmt]:
        match node:
            case ast.Return(value=value):
                result = assignment(RESULT, value or ast.Constant(None), node)
                return [result, *_set([RETURNED, *_flags(loops)], True, node)]
            case ast.Break():
                return _set(_flags(loops[-1:]), True, node)
            case ast.Continue():
                return _set([loops[-1].skip], True, node)
            case ast.For() | ast.While():
                return self._loop(node, loops)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return [node]
        leaves_try = isinstance(node, ast.Try) and any(_jumps_out_of(node.body))
        for block in names.blocks_of(node):
            block[:] = self._block(block, loops)
        if isinstance(node, ast.Try) and leaves_try:
            node.orelse = _unless(_skip(loops), node.orelse, node)
        return [node]

    def _loop(self, node: ast.For | ast.While, loops: tuple[_Loop, ...]) -> list[ast.stmt]:
        if isinstance(node, ast.While) and names.contains([node.test], ast.NamedExpr):
            return self._assigning_loop(node, loops)
        kinds, stop = set(map(type, _jumps_out_of(node.body))), self._flag()
        own = _Loop(stop, self._flag() if ast.Continue in kinds else stop)
        # A turn starts only if none of these is set, which the tracer may as well know.
        start = _set(_flags([own]), False, node) if kinds else []
        start += _before_return(loops, node) if ast.Return in kinds else []
        node.body = start + self._block(node.body, (*loops, own))
        after, node.orelse = self._block(node.orelse, loops), []
        if not kinds - {ast.Continue}:
            return [node, *after]
        self.stops[node] = stop
        node.body.append(statement(stop, node))  # This keeps it alive.
        return [*_set([stop], False, node), node, *_unless(stop, after, node)]

    def _assigning_loop(self, node: ast.While, loops: tuple[_Loop, ...]) -> list[ast.stmt]:
        """In the IR a loop's condition changes nothing, so one with `:=` moves into the body."""
        has_failed, after = self._flag(), node.orelse
        leave = [*_set([has_failed], True, node), statement("break", node)]
        node.body, node.orelse = [placed(ast.If(node.test, node.body, leave), node)], []
        node.test = placed(ast.Constant(True), node.test)
        finish = [placed(ast.If(variable(has_failed), after, []), node)] if after else []
        return self._block([*_set([has_failed], False, node), node, *finish], loops)

    def _flag(self) -> str:
        return f"{HOOKS}flag{next(self._numbers)}"


def can_do_without_jumps(function: ast.FunctionDef) -> bool:
    """A generator must keep its frame, and a `finally` may overrule a jump."""
    finals = (getattr(node, "finalbody", ()) for node in names.own_nodes(function.body))
    suspends = names.contains(function.body, ast.Yield, ast.YieldFrom, ast.TryStar)
    return not suspends and not any(any(_jumps_out_of(block)) for block in finals)


def _jumps_out_of(block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in block:
        if isinstance(node, ast.Return | ast.Break | ast.Continue):
            yield node
        elif isinstance(node, ast.For | ast.While):
            yield from (jump for jump in _jumps_out_of(node.body) if isinstance(jump, ast.Return))
            yield from _jumps_out_of(node.orelse)
        elif not isinstance(node, (*names.FUNCTIONS, ast.ClassDef)):
            for inner in names.blocks_of(node):
                yield from _jumps_out_of(inner)


def _never_ends(block: Sequence[ast.stmt]) -> bool:
    """Whether no path gets to the statement after it."""

    def of_statement(node: ast.stmt) -> bool:
        match node:
            case ast.If(body=body, orelse=orelse):
                return _never_ends(body) and _never_ends(orelse)
            case ast.While() | ast.For():
                is_endless = isinstance(node, ast.While) and getattr(node.test, "value", 0) == 1
                breaks = any(isinstance(jump, ast.Break) for jump in _jumps_out_of(node.body))
                return not breaks and (is_endless or _never_ends(node.orelse))
        return isinstance(node, ast.Return | ast.Break | ast.Continue | ast.Raise)

    return any(map(of_statement, block))


def _flags(loops: Sequence[_Loop]) -> list[str]:
    return list(dict.fromkeys(flag for loop in loops for flag in (loop.stop, loop.skip)))


def _skip(loops: Sequence[_Loop]) -> str:
    return loops[-1].skip if loops else RETURNED


def _set(flags: Sequence[str], value: bool, like: ast.AST) -> list[ast.stmt]:
    return [assignment(flag, ast.Constant(value), like) for flag in flags]


def _before_return(loops: Sequence[_Loop], like: ast.AST) -> list[ast.stmt]:
    nothing = assignment(RESULT, hook("NOTHING_YET"), like)
    return [nothing, *_set([RETURNED, *_flags(loops)], False, like)]


def _unless(flag: str, block: list[ast.stmt], like: ast.AST) -> list[ast.stmt]:
    return [placed(ast.If(variable(flag), [], block), like)] if block else []
