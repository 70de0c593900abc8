"""The arguments of `specs/practice_3.py`."""

from math import isqrt
from typing import Any

import numpy as np

from benchmarks.suite.case import Case, Draw
from benchmarks.suite.specs import practice_3


def _for_boris_push(d: Draw, n: int) -> tuple[Any, ...]:
    return *(d.between(-1, 1, n // 12, 3, dtype=np.float64) for _ in range(4)), 0.05


def _for_bray_curtis(d: Draw, n: int) -> tuple[Any, ...]:
    return (np.floor(np.exp(2 * d.normal(isqrt(n // 83), 83))).astype(np.float64),)


def _for_flow_direction(d: Draw, n: int) -> tuple[Any, ...]:
    h = n // 1201
    return (800 + d.normal(h, 1).cumsum(0) + d.normal(1201).cumsum() + d.normal(h, 1201) / 3,)


def _for_ising_sweep(d: Draw, n: int) -> tuple[Any, ...]:
    shape = isqrt(n) - 6, isqrt(n) + 6
    return 2 * d.between(0, 2, *shape, dtype=np.int8) - 1, d.between(0, 1, *shape), 0.44


def _for_item_response(d: Draw, n: int) -> tuple[Any, ...]:
    answers = np.digitize(d.between(0, 1, n // 93, 93), [0.08, 0.45]).astype(np.int8) - 1
    items = (d.between(*ends, 93, dtype=np.float64) for ends in ((0.5, 2), (-2, 2), (0.1, 0.3)))
    return answers, d.normal(n // 93).astype(np.float64), *items


def _for_line_flows(d: Draw, n: int) -> tuple[Any, ...]:
    lines, buses = n // 6, n // 9
    angles = d.between(-0.2, 0.2, buses, dtype=np.float64)
    start = (np.arange(lines) * buses // lines).astype(np.int32)
    end = (start + d.between(1, 300, lines, dtype=np.int32)) % buses
    ranges = (0.002, 0.05), (0.02, 0.3), (0, 0.1)
    constants = (d.between(*ends, lines, dtype=np.float64) for ends in ranges)
    return d.between(0.95, 1.05, buses) * np.exp(1j * angles), start, end, *constants


def _for_mixed_layer_depth(d: Draw, n: int) -> tuple[Any, ...]:
    shape, depths = (n // (50 * 181), 181), np.geomspace(1, 2000, 50, dtype=np.float32)
    below = np.maximum(depths[:, None, None] - 50 * np.exp(0.7 * d.normal(*shape)), 0)
    return 3 + d.between(2, 25, *shape) * np.exp(-below / 400) + d.normal(50, *shape) / 50, depths


def _for_seir(d: Draw, n: int) -> tuple[Any, ...]:
    runs = n // (3 * 17)
    ranges = (0.7, 0.95), (0, 0.02), (0, 0.02)
    shares = (d.between(*ends, runs, 17, dtype=np.float64) for ends in ranges)
    contacts = d.between(0.1, 1.5, 17, 17, dtype=np.float64)
    return *shares, contacts, d.between(0.01, 0.05, runs, dtype=np.float64), 7


def _for_soft_bits(d: Draw, n: int) -> tuple[Any, ...]:
    count, levels = n // 16 - 5, np.array([-3, -1, 3, 1]) / np.sqrt(10)
    constellation = (levels[:, None] + 1j * levels).ravel().astype(np.complex64)
    sent = constellation[d.between(0, 16, count, dtype=np.int32)]
    return sent + 0.15 * d.normal(2 * count).view(np.complex64), constellation, 0.045


def _for_von_mises(d: Draw, n: int) -> tuple[Any, ...]:
    count = n // 17
    nodes = count // 5
    elements = (np.arange(count)[:, None] // 5 + d.between(0, 900, count, 4, dtype=int)) % nodes
    moved = d.between(-1e-4, 1e-4, nodes, 3, dtype=np.float64)
    gradients = d.between(-10, 10, count, 4, 3, dtype=np.float64)
    return moved, elements.astype(np.int32), gradients, 121e3, 81e3


PRACTICE_3 = (
    Case(practice_3.boris_push, _for_boris_push),
    Case(practice_3.bray_curtis, _for_bray_curtis),
    Case(practice_3.flow_direction, _for_flow_direction),
    Case(practice_3.ising_sweep, _for_ising_sweep),
    Case(practice_3.item_response, _for_item_response),
    Case(practice_3.line_flows, _for_line_flows),
    Case(practice_3.mixed_layer_depth, _for_mixed_layer_depth),
    Case(practice_3.seir, _for_seir),
    Case(practice_3.soft_bits, _for_soft_bits),
    Case(practice_3.von_mises, _for_von_mises),
)
