"""The table of results, and the goals that they miss."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from statistics import geometric_mean

from benchmarks.library.case import Case, Group
from benchmarks.timing import machine, spelled, table


@dataclass(frozen=True)
class Row:
    case: Case
    ours: float
    theirs: float
    peer: str

    @property
    def gain(self) -> float:
        return self.theirs / self.ours


def _grouped(rows: list[Row]) -> dict[Group, list[Row]]:
    groups: dict[Group, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.case.group, []).append(row)
    return groups


def _figures(gain: float, goal: float) -> list[str]:
    return [f"**{gain:.2f}**" if gain < 1 else f"{gain:.2f}", f"{goal:g}" if goal else ""]


def text(rows: list[Row]) -> str:
    lines = []
    for group, members in _grouped(rows).items():
        for row in members:
            names = [f"`{row.case.kernel}`", row.case.label, row.peer]
            times = [spelled(row.theirs), spelled(row.ours)]
            lines.append([*names, *times, *_figures(row.gain, group.each)])
        mean = geometric_mean(row.gain for row in members)
        lines.append([f"*{group.name}*", "geometric mean", "", "", "", *_figures(mean, group.mean)])
    header = ["Kernel", "Case", "Peer", "Its time", "kernelkiln", "Gain", "Goal"]
    peers = f"NumPy {version('numpy')} and SciPy {version('scipy')}"
    return f"On {machine()}, beside {peers}.\n\n{table(header, lines, left=3)}"


def misses(rows: list[Row]) -> Iterator[str]:
    for group, members in _grouped(rows).items():
        for row in members:
            if row.gain < group.each:
                yield f"{row.case.name} gains {row.gain:.2f}, not {group.each:g}"
        if (mean := geometric_mean(row.gain for row in members)) < group.mean:
            yield f"the mean of {group.name} is {mean:.2f}, not {group.mean:g}"
