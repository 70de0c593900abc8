"""The arguments of `specs/practice_2.py`."""

from math import isqrt
from typing import Any

import numpy as np

from benchmarks.suite.case import Case, Draw
from benchmarks.suite.specs import practice_2


def _for_annuity_values(d: Draw, n: int) -> tuple[Any, ...]:
    ages = d.between(25, 60, n // 55, 1, dtype=np.float64) + np.arange(55)
    return 1 - np.exp(-3e-5 * np.exp(0.095 * ages)), d.between(0.01, 0.05, 55, dtype=np.float64)


def _for_dimuon_mass(d: Draw, n: int) -> tuple[Any, ...]:
    count = n // 8 - 3
    back_to_back = d.between(-np.pi, 0, count, 1) + np.array([0, np.pi], np.float32)
    phi = back_to_back + 0.3 * d.normal(count, 2)
    charge = 2 * d.between(0, 2, count, 2, dtype=np.int32) - 1
    return 35 * np.exp(0.4 * d.normal(count, 2)), d.between(-2.5, 2.5, count, 2), phi, charge


def _for_match_boxes(d: Draw, n: int) -> tuple[Any, ...]:
    def boxes(count: int) -> Any:
        corner = d.between(0, 600, count, 2)
        return np.hstack([corner, corner + d.between(16, 250, count, 2)])

    return boxes(n // 43), boxes(43)


def _for_min_hash(d: Draw, n: int) -> tuple[Any, ...]:
    shapes = (n // (117 * 50), 117), (50,), (50,)
    shingles, factors, offsets = (d.between(0, 2**32, *s, dtype=np.uint32) for s in shapes)
    return shingles, factors | 1, offsets


def _for_motion_search(d: Draw, n: int) -> tuple[Any, ...]:
    shape = n // (2 * 720 * 16) * 16, 720
    return tuple(d.between(16, 236, *shape, dtype=np.uint8) for _ in range(2))


def _for_ndvi_composite(d: Draw, n: int) -> tuple[Any, ...]:
    side = isqrt(n // (2 * 23))
    shape = 23, side - 2, side + 2
    bands = (d.between(*ends, *shape, dtype=np.uint16) for ends in ((8000, 14000), (11000, 26000)))
    flags = np.array([64, 64, 64, 64, 192, 8, 10, 16], np.uint8)
    return *bands, flags[d.between(0, 8, *shape, dtype=np.uint8)]


def _for_spike_template(d: Draw, n: int) -> tuple[Any, ...]:
    samples = n // 60
    spikes = np.sort(d.between(20, samples - 41, samples // 97, dtype=np.int64))
    recording = (40 * d.normal(samples, 60)).astype(np.int16)
    recording[spikes] -= 400
    recording[spikes + 8] += 150
    return recording, spikes, d.between(0.18, 0.21, 60)


def _for_structure_factors(d: Draw, n: int) -> tuple[Any, ...]:
    hkl = np.rint(d.between(-25, 25, n // 347, 3, dtype=np.float64))
    s2 = ((hkl / [31.2, 37.9, 44.5]) ** 2).sum(axis=1) / 4
    electrons, b = np.floor(d.between(6, 9, 347, dtype=np.float64)), d.between(2, 30, 347)
    return hkl, s2, d.between(0, 1, 347, 3, dtype=np.float64), electrons, b.astype(np.float64)


def _for_tour_lengths(d: Draw, n: int) -> tuple[Any, ...]:
    cities = d.between(0, 1000, 229, 2, dtype=np.float64)
    tours = d.between(0, 1, n // 229, 229).argsort(axis=1).astype(np.int32)
    return np.linalg.norm(cities[:, None] - cities, axis=2), tours


def _for_wind_yield(d: Draw, n: int) -> tuple[Any, ...]:
    speeds = np.linspace(0, 30, 61, dtype=np.float32)
    powers = 3450 * np.clip((speeds**3 - 27) / (12**3 - 27), 0, 1) * (speeds <= 25)
    u, v = (6 * d.rows(n // 2, 215) for _ in range(2))
    return u, v, d.between(80, 150, 215), speeds, powers


PRACTICE_2 = (
    Case(practice_2.annuity_values, _for_annuity_values),
    Case(practice_2.dimuon_mass, _for_dimuon_mass),
    Case(practice_2.match_boxes, _for_match_boxes),
    Case(practice_2.min_hash, _for_min_hash),
    Case(practice_2.motion_search, _for_motion_search),
    Case(practice_2.ndvi_composite, _for_ndvi_composite),
    Case(practice_2.spike_template, _for_spike_template),
    Case(practice_2.structure_factors, _for_structure_factors),
    Case(practice_2.tour_lengths, _for_tour_lengths),
    Case(practice_2.wind_yield, _for_wind_yield),
)
