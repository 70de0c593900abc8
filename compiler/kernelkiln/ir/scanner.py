"""The words of MLIR's syntax, read on demand, with the position of each."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError, Location

T = TypeVar("T")

_BLANK = re.compile(r"(?:\s+|//[^\n]*)*+")
# Python's names may hold combining marks, which are no part of \w.
_WORD = re.compile(r"(?![0-9$.])(?:[\w$.]|[^\0-\x7f\s])++")
_WORD_CHARACTER = re.compile(r"[\w$.]")
_INTEGER = re.compile(r"[0-9]{1,20}")
_STRING = re.compile(r'"(?:[^"\\\n]++|\\[0-9A-Fa-f]{2}|\\["\\nt])*+"')
_ESCAPE = re.compile(rb'\\([0-9A-Fa-f]{2}|["\\nt])')
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_ANYTHING = re.compile(r"[\w$.%@#!]{1,30}|\S")


class Scanner:
    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self._depth = 0
        self._position = self._previous_end = 0
        self._advance(0)

    @property
    def at_end(self) -> bool:
        return self._position == len(self._text)

    @property
    def at_new_line(self) -> bool:
        return "\n" in self._text[self._previous_end : self._position]

    def location(self) -> Location:
        line = bisect_right(self._line_starts, self._position)
        return Location(self._file, line, self._position - self._line_starts[line - 1] + 1)

    def fail(self, wanted: str) -> NoReturn:
        found = _ANYTHING.match(self._text, self._position)
        got = f"'{found[0]}'" if found else "the end of the file"
        raise CompileError(f"expected {wanted}, found {got}", self.location())

    def peek(self, text: str) -> bool:
        if not self._text.startswith(text, self._position):
            return False
        is_word = text[-1].isalnum()
        return not (is_word and _WORD_CHARACTER.match(self._text, self._position + len(text)))

    def accept(self, text: str) -> bool:
        found = self.peek(text)
        if found:
            self._advance(self._position + len(text))
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.fail(f"'{text}'")

    def match(self, pattern: re.Pattern[str]) -> str | None:
        found = pattern.match(self._text, self._position)
        if found:
            self._advance(found.end())
        return found[0] if found else None

    def upcoming(self, pattern: re.Pattern[str]) -> str:
        """What `match` would give, or nothing, without moving on."""
        found = pattern.match(self._text, self._position)
        return found[0] if found else ""

    def token(self, pattern: re.Pattern[str], wanted: str) -> str:
        return self.match(pattern) or self.fail(wanted)

    def word(self) -> str:
        return self.token(_WORD, "a name")

    def integer(self) -> int:
        return int(self.token(_INTEGER, "an integer"))

    def string(self) -> str:
        escaped = self.token(_STRING, "a string")[1:-1].encode(errors="surrogateescape")
        raw = _ESCAPE.sub(
            lambda found: _NAMED_ESCAPES.get(found[1]) or bytes.fromhex(found[1].decode()), escaped
        )
        return raw.decode(errors="surrogateescape")

    def word_or_string(self) -> str:
        return self.string() if self.peek('"') else self.word()

    def one_or_more(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def separated(self, item: Callable[[], T], opener: str, closer: str) -> list[T]:
        self.expect(opener)
        with self.nested():
            items = [] if self.peek(closer) else self.one_or_more(item)
        self.expect(closer)
        return items

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Bounds the recursion of whoever is parsing."""
        self._depth += 1
        if self._depth > limits.NESTING.most:  # A position takes time to find.
            limits.NESTING.check(self._depth, self.location())
        yield
        self._depth -= 1

    def _advance(self, end: int) -> None:
        self._previous_end = end
        blank = _BLANK.match(self._text, end)
        self._position = blank.end() if blank else end
