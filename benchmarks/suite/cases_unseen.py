"""The arguments of `specs/unseen.py`."""

from math import isqrt
from typing import Any

import numpy as np

from benchmarks.suite.case import Case, Draw
from benchmarks.suite.specs import unseen


def _for_cell_transmission(d: Draw, n: int) -> tuple[Any, ...]:
    runs = n // (2 * 347)
    return d.between(0, 45, runs, 347), d.between(8, 14, 347), d.between(4, 14, runs), 6


def _for_control_chart(d: Draw, n: int) -> tuple[Any, ...]:
    return (25 + 0.02 * d.rows(n, 5).astype(np.float64),)


def _for_crop_water(d: Draw, n: int) -> tuple[Any, ...]:
    fields, season = n // (2 * 183), np.sin(np.linspace(0.3, 2.8, 183, dtype=np.float32))
    low = 4 + 12 * season[:, None] + 3 * d.normal(183, fields)
    high = low + d.between(4, 16, 183, fields)
    return low, high, 10 + 7 * season, d.between(1200, 1700, fields)


def _for_drug_levels(d: Draw, n: int) -> tuple[Any, ...]:
    ranges = (0.6, 2.5), (0.05, 0.3), (25, 70)
    patients = (d.between(*ends, n // (97 * 6), dtype=np.float64) for ends in ranges)
    doses = np.array([500.0, 250, 250, 250, 250, 250])
    return *patients, doses, 8.0 * np.arange(6), np.linspace(0, 72, 97)


def _for_fixation_index(d: Draw, n: int) -> tuple[Any, ...]:
    variants, is_first = n // 1003, d.between(0, 1, 1003) < 0.4
    chance = d.between(0.1, 0.8, variants, 1) + is_first * d.between(0, 0.15, variants, 1)
    copies = sum((d.between(0, 1, variants, 1003) < chance).astype(np.int8) for _ in range(2))
    return np.where(d.between(0, 1, variants, 1003) < 0.03, np.int8(-1), copies), is_first


def _for_kepler_orbits(d: Draw, n: int) -> tuple[Any, ...]:
    ranges = (6900, 42200), (0, 0.3), (0, 6.28)
    elements = (d.between(*ends, n // (2 * 1441), dtype=np.float64) for ends in ranges)
    return *elements, 60.0 * np.arange(1441)


def _for_plume(d: Draw, n: int) -> tuple[Any, ...]:
    stacks = np.hstack([d.between(-3000, 3000, 37, 2), d.between(15, 90, 37, 1)])
    wind = np.array([4.2, 1.7], np.float32)
    return d.between(-5000, 9000, n // 37, 2), stacks, d.between(1, 80, 37), wind


def _for_reprojection(d: Draw, n: int) -> tuple[Any, ...]:
    count, cameras = n // 12, 173
    points = d.between(-3, 3, count // 5 + 1, 3, dtype=np.float64)
    turns = np.linalg.qr(d.normal(cameras, 3, 3).astype(np.float64))[0]
    poses = np.concatenate([turns, d.normal(cameras, 3, 1) / 2 + [[0], [0], [12]]], axis=2)
    lenses = d.between(0.8, 1.2, cameras, 3) * np.array([1400, -0.1, 0.02])
    pairs = np.stack([d.between(0, cameras, count, dtype=int), np.arange(count) // 5], axis=1)
    seen = d.between(-500, 500, count, 2, dtype=np.float64)
    return points, poses, lenses, pairs.astype(np.int32), seen


def _for_srgb_to_lab(d: Draw, n: int) -> tuple[Any, ...]:
    rows = (0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505)
    to_xyz = np.array(rows, np.float32)
    return d.image(n, 683), to_xyz, to_xyz.sum(axis=1)


def _for_yee_step(d: Draw, n: int) -> tuple[Any, ...]:
    h, w = isqrt(n // 4) - 9, isqrt(n // 4) + 11
    return d.normal(h, w), d.normal(h, w - 1), d.normal(h - 1, w), d.between(1, 12, h, w), 0.5


UNSEEN = (
    Case(unseen.cell_transmission, _for_cell_transmission),
    Case(unseen.control_chart, _for_control_chart),
    Case(unseen.crop_water, _for_crop_water),
    Case(unseen.drug_levels, _for_drug_levels),
    Case(unseen.fixation_index, _for_fixation_index),
    Case(unseen.kepler_orbits, _for_kepler_orbits),
    Case(unseen.plume, _for_plume),
    Case(unseen.reprojection, _for_reprojection),
    Case(unseen.srgb_to_lab, _for_srgb_to_lab),
    Case(unseen.yee_step, _for_yee_step),
)
