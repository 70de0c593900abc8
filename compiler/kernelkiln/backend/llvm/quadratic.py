"""Finds the LLVM text on which a pass of LLVM's would take quadratic time.

x86's two-address pass is quadratic in a block, so very long blocks are cut. The pass that hoists
machine instructions out of loops is quadratic in a function's vector constants.
"""

from __future__ import annotations

import re

_PIECE = 1000
"""In lines. Only a block of two pieces or more is cut."""
_LONG_BLOCK = re.compile(rf"^(([\w.]+):.*\n)((?: .*\n){{{2 * _PIECE},}})", re.MULTILINE)
_FUNCTION = re.compile(r"^define .*\n(?:(?!}).*\n)*", re.MULTILINE)
_MAY_START_A_PIECE = re.compile(r"  %\S+ = (?!phi |alloca )")
_VECTOR_CONSTANT = re.compile(r"splat \([^)]*\)")
_MOST_HOISTED = 400
"""The costliest function of the math library has under half as many constants."""


def has_many_constants(text: str) -> bool:
    """So many that hoisting them gains nothing: they would only be copied to the stack."""
    each = (set(_VECTOR_CONSTANT.findall(function)) for function in _FUNCTION.findall(text))
    return max(map(len, each), default=0) > _MOST_HOISTED


def has_long_blocks(text: str) -> bool:
    return bool(_LONG_BLOCK.search(text))


def cut_long_blocks(text: str) -> str:
    """For text that LLVM has optimised and printed. Optimising would gather the pieces again."""
    return _FUNCTION.sub(lambda function: _cut_function(function[0]), text)


def _cut_function(text: str) -> str:
    sources = {}

    def in_pieces(block: re.Match[str]) -> str:
        head, label, body = block.groups()
        lines, last = body.splitlines(keepends=True), label
        starts = [n for n, line in enumerate(lines) if _MAY_START_A_PIECE.match(line)]
        for n in starts[_PIECE::_PIECE]:
            last = f"piece{n}.{label}"
            # An empty `asm goto` is no instruction, and unlike a branch it is not merged away.
            goto = f'  callbr void asm sideeffect "", ""() to label %{last} []\n'
            lines[n] = f"{goto}{last}:\n{lines[n]}"
        # The phis that named the block now get their values from its last piece.
        sources[f", %{label} ]"] = f", %{last} ]"
        return head + "".join(lines)

    text = _LONG_BLOCK.sub(in_pieces, text)
    for block, last_piece in sources.items():
        text = text.replace(block, last_piece)
    return text
