"""The arguments of `specs/practice_4.py`."""

from typing import Any

import numpy as np

from benchmarks.suite.case import Case, Draw
from benchmarks.suite.specs import practice_4


def _for_board_scores(d: Draw, n: int) -> tuple[Any, ...]:
    count = n // 64 - 3
    boards = d.between(1, 13, count, 64, dtype=np.int8) * (d.between(0, 1, count, 64) < 0.3)
    worth = np.array([0, 100, 320, 330, 500, 900, 0, -100, -320, -330, -500, -900, 0], np.int32)
    tables = worth[:, None] + d.between(-50, 50, 2, 13, 64, dtype=np.int32)
    tables[:, 0] = 0
    return boards, *tables, np.array([0, *2 * [0, 1, 1, 2, 4, 0]], np.int32)


def _for_coating_reflectance(d: Draw, n: int) -> tuple[Any, ...]:
    layers = d.between(10, 160, n // (7 * 401), 7, dtype=np.float64)
    return layers, np.resize([1.38, 2.35], 7), np.linspace(380, 780, 401), 1.52


def _for_cross_sections(d: Draw, n: int) -> tuple[Any, ...]:
    count, grid = n // 21, np.geomspace(1e-5, 2e7, 11303)
    energy = 10 ** d.between(-3, 7, count, dtype=np.float64)
    barns = np.exp(d.between(0, 5, len(grid), 21, dtype=np.float64))
    mix = d.between(0, 0.02, 12, 21, dtype=np.float64)
    return energy, d.between(0, 12, count, dtype=np.int32), grid, barns, mix


def _for_drain_current(d: Draw, n: int) -> tuple[Any, ...]:
    ranges = (0, 3.3), (0, 3.3), (0, 1), (1, 40)
    return *(d.between(*ends, n // 4 - 7, dtype=np.float64) for ends in ranges), 0.625


def _for_leakage_correlation(d: Draw, n: int) -> tuple[Any, ...]:
    states = d.between(0, 256, n // 1250, dtype=np.uint8)
    leakage = np.array([byte.bit_count() for byte in range(256)], np.float64)
    traces = 300 * d.normal(1250) + 40 * d.rows(n, 1250)
    traces[:, 400:430] += 9 * leakage[states, None]
    return traces.astype(np.int16), states, leakage


def _for_runoff_tally(d: Draw, n: int) -> tuple[Any, ...]:
    count = n // 6
    orders = np.resize(d.between(0, 1, 20011, 11).argsort(axis=1)[:, :6], (count, 6))
    ballots = np.where(np.arange(6) < d.between(0.5, 8, count, 1), orders, -1).astype(np.int8)
    values = np.where(d.between(0, 1, count) < 0.2, 0.37, 1)
    return ballots, values, np.arange(11) % 3 != 1


def _for_scatter_correction(d: Draw, n: int) -> tuple[Any, ...]:
    count, standard = n // 701, 0.6 + 0.4 * np.sin(np.linspace(0, 23, 701, dtype=np.float32))
    scattered = d.between(0.7, 1.4, count, 1) * standard + d.between(-0.1, 0.3, count, 1)
    return scattered + d.normal(count, 701) / 100, standard


def _for_schmid_factors(d: Draw, n: int) -> tuple[Any, ...]:
    planes = (1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)
    normals = np.repeat(np.array(planes, np.float32), 3, axis=0)
    directions = normals * np.resize(np.array([0, 1, -1, -1, 0, 1, 1, -1, 0], np.float32), (12, 3))
    grains = np.resize(np.linalg.qr(d.normal(5003, 3, 3))[0], (n // 12, 3, 3))
    return grains, normals / 3**0.5, directions / 2**0.5, np.array([0.6, 0, 0.8], np.float32)


def _for_shallow_ice(d: Draw, n: int) -> tuple[Any, ...]:
    h = n // (2 * 561)
    dome = 1500 * np.sqrt(np.outer(np.hanning(h), np.hanning(561)))
    return dome, d.between(0, 60, h, 561, dtype=np.float64), 2000.0, 0.0625


def _for_training_stress(d: Draw, n: int) -> tuple[Any, ...]:
    rides = n // 3607
    efforts = d.between(120, 260, rides, 1) + 70 * np.sin(np.arange(3607, dtype=np.float32) / 90)
    watts = np.maximum(efforts + 40 * d.normal(rides, 3607), 0).astype(np.int16)
    return watts, d.between(180, 340, rides, dtype=np.float64)


PRACTICE_4 = (
    Case(practice_4.board_scores, _for_board_scores),
    Case(practice_4.coating_reflectance, _for_coating_reflectance),
    Case(practice_4.cross_sections, _for_cross_sections),
    Case(practice_4.drain_current, _for_drain_current),
    Case(practice_4.leakage_correlation, _for_leakage_correlation),
    Case(practice_4.runoff_tally, _for_runoff_tally),
    Case(practice_4.scatter_correction, _for_scatter_correction),
    Case(practice_4.schmid_factors, _for_schmid_factors),
    Case(practice_4.shallow_ice, _for_shallow_ice),
    Case(practice_4.training_stress, _for_training_stress),
)
