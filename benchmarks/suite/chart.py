"""Each case's gain over its best peer, as bars in an SVG file. The scale is logarithmic."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from math import ceil, floor, log2

from benchmarks.suite.results import DEFAULT, FAST_MATH, Results, Row
from benchmarks.suite.tables import TITLES

_LEFT, _PLOT, _RIGHT, _TOP = 190, 520, 50, 64
_BAR, _GAP = 10, 5
_WIN, _LOSS = "#2b6cb0", "#c53030"


def chart(results: Results) -> str:
    gains = [
        gain for row in results.rows for who in (DEFAULT, FAST_MATH) if (gain := row.gain(who))
    ]
    drawing = _Drawing(floor(log2(min(0.5, *gains, 1))), ceil(log2(max(2, *gains, 1))))
    for group, title in TITLES.items():
        if rows := [row for row in results.of_group(group) if row.gain(DEFAULT)]:
            drawing.add_group(title, rows)
    return drawing.text()


class _Drawing:
    def __init__(self, lowest_power: int, highest_power: int) -> None:
        self._powers = range(lowest_power, highest_power + 1)
        self._parts: list[str] = []
        self._y = _TOP

    def add_group(self, title: str, rows: list[Row]) -> None:
        self._parts.append(_text(8, self._y + 14, title, 'font-weight="bold"'))
        self._y += 22
        for name, sizes in groupby(rows, lambda row: row.case):
            top = self._y
            for row in sizes:
                self._parts += self._bar(row)
                self._y += _BAR + 1
            self._parts.append(_text(8, (top + self._y) / 2 + 4, name))
            self._y += _GAP

    def text(self) -> str:
        width, height = _LEFT + _PLOT + _RIGHT, self._y + 8
        caption = "Times the best peer's speed. Bars: default options. Dots: fast_math."
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            ' font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            _text(8, 22, caption, 'font-size="14"'),
            *self._grid(),
            *self._parts,
            "</svg>\n",
        ])  # fmt: skip

    def _x(self, gain: float) -> float:
        return _LEFT + _PLOT * (log2(gain) - self._powers[0]) / (len(self._powers) - 1)

    def _grid(self) -> Iterator[str]:
        for power in self._powers:
            x, colour = self._x(2.0**power), "#ddd" if power else "black"
            yield f'<path d="M{x:.0f} {_TOP - 8}V{self._y}" stroke="{colour}"/>'
            yield _text(x, _TOP - 14, f"{2.0**power:.3g}", 'text-anchor="middle"')

    def _bar(self, row: Row) -> Iterator[str]:
        gain, y = row.gain(DEFAULT) or 1, self._y
        left, right = sorted((self._x(1), self._x(gain)))
        place = f'x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="{_BAR}"'
        yield f'<rect {place} fill="{_WIN if gain >= 1 else _LOSS}"/>'
        if fast := row.gain(FAST_MATH):
            centre = f'cx="{self._x(fast):.0f}" cy="{y + _BAR // 2}"'
            yield f'<circle {centre} r="3" fill="#f6ad55" stroke="black"/>'
        small = 'font-size="9" text-anchor="end"'
        yield _text(_LEFT - 10, y + 8, row.size, small)
        yield _text(_LEFT + _PLOT + _RIGHT - 8, y + 8, f"{gain:.2f}", small)


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'
