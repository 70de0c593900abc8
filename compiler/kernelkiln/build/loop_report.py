"""Says in the manifest how each loop of a spec runs, and why.

Compiled code is reused when only source positions have changed. So it keeps its remarks by the
numbers of the ops that they are about, and they get their lines when the library is linked.
"""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from kernelkiln.abi.manifest import Json
from kernelkiln.diagnostics import Location, Remark
from kernelkiln.dialects import builtin, scf
from kernelkiln.ir.core import Op
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.effects import host_ops

Place = tuple[str, int, str]
"""A file's name without its folder, a line, and the source text."""

_LONGEST_TEXT = 60


def places_of(module: builtin.Module) -> tuple[Place, ...]:
    """Of each op that has just been imported, if there is a scalar loop to report on."""
    ops = _ops(module)
    has_loops = any(
        isinstance(op, scf.For | scf.While)
        and not (op.results and all(isinstance(each.type, Tensor) for each in op.results))
        for op in ops
    )
    return tuple(_place(op.location) for op in ops) if has_loops else ()


class Numbering:
    """Made before any pass has run."""

    def __init__(self, module: builtin.Module) -> None:
        ops = list(enumerate(_ops(module)))[::-1]
        self._ops = {op.location: number for number, op in ops}
        self._loops = {op.location: n for n, op in ops if isinstance(op, scf.For | scf.While)}
        self._calls = {op.location for _, op in ops if op.attrs.get("in_routine")}

    def stored(self, remarks: Sequence[Remark]) -> list[Any]:
        """Without those on the loops of the math library.

        A routine's loops all have one position, so no reason could be told for it.
        """
        return [
            [loop, remark.topic, remark.text, [self._ops.get(at, loop) for at in remark.places]]
            for remark in remarks
            if (loop := self._loops.get(remark.loop)) is not None
            and (remark.loop not in self._calls or remark.topic.startswith(("threads", "vectors")))
        ]


def loops(stored: Sequence[Any], places: Sequence[Place]) -> list[Json]:
    """In the order of the program. A function that is called twice has its loops listed once."""
    found: dict[int, dict[str, Any]] = {}
    for number, topic, text, others in stored if places else ():
        file, line, _ = places[number]
        loop = found.setdefault(
            number, {"file": file, "line": line, "threads": False, "lanes": {}, "reasons": {}}
        )
        kind, _, level = topic.partition(" on ")
        if kind == "threads":
            loop["threads"] = True
        elif kind == "vectors":
            loop["lanes"][level] = int(text)
        else:
            told = text.format(*(_quoted(places[other], file) for other in others))
            (loop if kind == "gpu" else loop["reasons"]).setdefault(topic, told)
    return [found[number] for number in sorted(found)]


def _ops(module: builtin.Module) -> list[Op]:
    return [op for function in module.functions for op in host_ops(function.region)]


def _place(location: Location | None) -> Place:
    if location is None:
        return "", 0, ""
    line = linecache.getline(location.file, location.line)
    text = line[location.column - 1 : location.end - 1].strip() if location.end else ""
    return PurePath(location.file).name, location.line, text if len(text) <= _LONGEST_TEXT else ""


def _quoted(place: Place, home: str) -> str:
    file, line, text = place
    where = f"line {line}" if file == home else f"{file}:{line}"
    return f"`{text}` ({where})" if text else where
