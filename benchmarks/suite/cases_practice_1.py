"""The arguments of `specs/practice_1.py`."""

from math import isqrt
from typing import Any

import numpy as np

from benchmarks.suite.case import Case, Draw
from benchmarks.suite.specs import practice_1


def _for_acoustic_step(d: Draw, n: int) -> tuple[Any, ...]:
    side = round(n ** (1 / 3))
    shape = side - 5, side + 3, side + 1
    return d.normal(*shape), d.normal(*shape), d.between(0.2, 0.45, *shape)


def _for_alpha_blend(d: Draw, n: int) -> tuple[Any, ...]:
    height = n // (4 * 683)
    return tuple(d.between(0, 256, height, 683, depth, dtype=np.uint8) for depth in (4, 3))


def _for_corner_turn(d: Draw, n: int) -> tuple[Any, ...]:
    count = isqrt(n) * 3 // 4 + 2
    return d.normal(count, n // count), np.hamming(count).astype(np.float32)


def _for_gray_scott(d: Draw, n: int) -> tuple[Any, ...]:
    side = isqrt(n // 2)
    return d.between(0.4, 1, side - 7, side + 7), d.between(0, 0.3, side - 7, side + 7), 6


def _for_joint_histogram(d: Draw, n: int) -> tuple[Any, ...]:
    fixed = d.between(0, 216, n // 731, 731, dtype=np.uint8)
    return fixed, fixed + d.between(0, 40, n // 731, 731, dtype=np.uint8)


def _for_lattice_boltzmann(d: Draw, n: int) -> tuple[Any, ...]:
    side = isqrt(n // 9)
    return d.between(0.08, 0.14, 9, side - 9, side + 9), 1.2


def _for_max_drawdown(d: Draw, n: int) -> tuple[Any, ...]:
    returns = d.between(-0.02, 0.021, n // 253, 253, dtype=np.float64)
    return (100 * np.exp(returns.cumsum(1)),)


def _for_moist_air(d: Draw, n: int) -> tuple[Any, ...]:
    ranges = (-20, 40), (0.05, 1), (700, 1040)
    return tuple(d.between(low, high, n // 721, 721) for low, high in ranges)


def _for_predict_ratings(d: Draw, n: int) -> tuple[Any, ...]:
    pairs = n // 40
    users, items = pairs // 9, pairs // 31
    chosen = (d.between(0, count, pairs, dtype=np.int32) for count in (users, items))
    return d.normal(users, 40) / 3, d.normal(items, 40) / 3, d.normal(items) / 2, *chosen


def _for_rake(d: Draw, n: int) -> tuple[Any, ...]:
    shapes = (n // 389, 389), (n // 389,), (389,)
    return tuple(d.between(1, 9, *shape, dtype=np.float64) for shape in shapes)


def _for_revenue_by_store(d: Draw, n: int) -> tuple[Any, ...]:
    count = n // 4 - 3
    keys = (d.between(0, limit, count, dtype=np.int32) for limit in (practice_1.STORES, 2557))
    amounts = (d.between(0, limit, count, dtype=np.float64) for limit in (900, 0.1))
    return *keys, *amounts, 2100


def _for_skin_vertices(d: Draw, n: int) -> tuple[Any, ...]:
    count = n // 11
    joints, weights = d.between(0, 67, count, 4, dtype=np.int32), d.between(0, 0.5, count, 4)
    return d.normal(count, 3), joints, weights, d.normal(67, 3, 4)


def _for_stack_exposures(d: Draw, n: int) -> tuple[Any, ...]:
    side = isqrt(n // 19)
    return (np.exp(d.normal(19, side - 4, side + 4)),)


def _for_wavetable(d: Draw, n: int) -> tuple[Any, ...]:
    phase = (np.arange(n - 11) * (440 / 44100) % 1 * 0.9999).astype(np.float32)
    angle = np.linspace(0, 2 * np.pi, 601, dtype=np.float32)
    return phase, d.between(0, 1, n - 11), np.sin(angle) + np.sin(3 * angle) / 3


PRACTICE_1 = (
    Case(practice_1.acoustic_step, _for_acoustic_step),
    Case(practice_1.alpha_blend, _for_alpha_blend),
    Case(
        practice_1.best_motif_score,
        lambda d, n: (d.between(0, 4, n // 151, 151, dtype=np.uint8), d.normal(11, 4)),
    ),
    Case(practice_1.corner_turn, _for_corner_turn),
    Case(practice_1.decimate, lambda d, n: (d.normal(n - 5), d.between(-0.1, 0.2, 33))),
    Case(
        practice_1.distance_to_route,
        lambda d, n: (10 * d.normal(n // 157, 2), d.normal(158, 2).cumsum(0)),
    ),
    Case(practice_1.gini, lambda d, n: (np.exp(d.rows(n, 1237)),)),
    Case(practice_1.gray_scott, _for_gray_scott),
    Case(practice_1.joint_histogram, _for_joint_histogram),
    Case(practice_1.lattice_boltzmann, _for_lattice_boltzmann),
    Case(practice_1.max_drawdown, _for_max_drawdown),
    Case(practice_1.moist_air, _for_moist_air),
    Case(practice_1.pcm_to_mono, lambda d, n: (d.between(0, 256, n // 6, 2, 3, dtype=np.uint8),)),
    Case(practice_1.predict_ratings, _for_predict_ratings),
    Case(
        practice_1.propagate_covariances,
        lambda d, n: (
            d.normal(n // 9, 3, 3),
            d.between(0, 1, n // 9, 3, 3),
            d.between(0, 0.1, 3, 3),
        ),
    ),
    Case(practice_1.rake, _for_rake),
    Case(practice_1.revenue_by_store, _for_revenue_by_store),
    Case(practice_1.skin_vertices, _for_skin_vertices),
    Case(practice_1.stack_exposures, _for_stack_exposures),
    Case(practice_1.wavetable, _for_wavetable),
)
