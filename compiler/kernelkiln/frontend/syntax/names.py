"""Which variables a piece of Python reads and assigns, and which of them matter afterwards."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*FUNCTIONS, ast.ClassDef)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All of them, but for the insides of functions and classes, and comprehensions' targets."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def contains(nodes: Iterable[ast.AST], *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in own_nodes(nodes))


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in own_nodes(nodes):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias(name=path, asname=alias):
                names.add(alias or path.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case _ if isinstance(own := getattr(node, "name", None), str):
                names.add(own)  # Of a def, a class, a handler or a pattern.
    return names


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in nodes if isinstance(node, kind) for name in node.names}


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    own = function.args
    every = [*own.posonlyargs, *own.args, own.vararg, *own.kwonlyargs, own.kwarg]
    return [parameter.arg for parameter in every if parameter]


def read(node: ast.AST) -> set[str]:
    """With those that the functions inside it read. A comprehension's own are left out."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    names = {name for child in ast.iter_child_nodes(node) for name in read(child)}
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return names | {name}
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            own = assigned(clause.target for clause in node.generators)
            return names - own | read(node.generators[0].iter)
        case ast.FunctionDef(body=body):
            shared = declared(ast.walk(node), ast.Nonlocal)
            return names - {*parameters(node), *assigned(body)} | shared | read(node.args)
        case ast.Lambda():
            return names - {*parameters(node)} | read(node.args)
    return names


class Liveness:
    """For each `if`, the variables that may be read after it; for a loop, after any of its turns.

    The statements must have no jumps (see `jumps`).
    """

    def __init__(self, body: Sequence[ast.stmt], always: set[str]) -> None:
        self.after: dict[ast.AST, set[str]] = {}
        inner = (node for node in own_nodes(body) if isinstance(node, _SCOPES))
        # A function may be called at any later time.
        self._always = always.union(*map(read, inner))
        self._before(body, set())

    def _before(self, block: Sequence[ast.stmt], live: set[str]) -> set[str]:
        for statement in reversed(block):
            live = self._before_statement(statement, live)
        return live

    def _before_statement(self, node: ast.stmt, live: set[str]) -> set[str]:
        match node:
            case ast.If(test=test, body=body, orelse=orelse):
                self.after[node] = live | self._always
                live = self._before(body, live) | self._before(orelse, live)
                return live - _surely_assigned(test) | read(test)
            case ast.For(target=target, body=body):
                head = live | self._exposed(body) - assigned([target]) | read(target)
                self._note_loop(node, head)
                return head | read(node.iter)
            case ast.While(test=test, body=body):
                head = live | self._exposed(body) | read(test)
                self._note_loop(node, head)
                return head
            case ast.With(items=items, body=body):
                return self._before(body, live).union(*map(read, items))
            case ast.Try() | ast.TryStar() | ast.Match():
                live = live | read(node)
                for block in blocks_of(node):
                    self._before(block, live)
                return live
            case ast.Raise():
                return read(node)
            case ast.Assign(targets=targets):
                return live - assigned(targets) | read(node)
        return live | read(node)

    def _note_loop(self, node: ast.For | ast.While, head: set[str]) -> None:
        self.after[node] = head | self._always
        self._before(node.body, head)

    def _exposed(self, body: Sequence[ast.stmt]) -> set[str]:
        """What a turn may read before it assigns it."""
        return self._before(body, set())


def _surely_assigned(test: ast.expr) -> set[str]:
    while isinstance(test, ast.Compare):
        test = test.left
    return {test.target.id} if isinstance(test, ast.NamedExpr) else set()


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    """The lists of statements directly within a compound statement."""
    holders = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    fields = ("body", "orelse", "finalbody")
    return [
        block for holder in holders for field in fields if (block := getattr(holder, field, []))
    ]
