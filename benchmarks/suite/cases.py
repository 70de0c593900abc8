"""The groups of cases, and the arguments of the first two."""

from __future__ import annotations

from math import isqrt
from typing import Any

import numpy as np

from benchmarks.suite.case import ROW, Array, Case, Draw
from benchmarks.suite.cases_practice_1 import PRACTICE_1
from benchmarks.suite.cases_practice_2 import PRACTICE_2
from benchmarks.suite.cases_practice_3 import PRACTICE_3
from benchmarks.suite.cases_practice_4 import PRACTICE_4
from benchmarks.suite.cases_unseen import UNSEEN
from benchmarks.suite.specs import core, fields

__all__ = ["CASES", "CORE", "FIELDS", "GROUPS", "SET_ASIDE", "Array", "Case", "Draw"]


def _options(d: Draw, n: int) -> tuple[Any, ...]:
    return d.between(5, 30, n), d.between(1, 100, n), d.between(0.25, 10, n), 0.02, 0.3


def _places(d: Draw, n: int) -> tuple[Any, ...]:
    return tuple(d.between(-limit, limit, n, dtype=np.float64) for limit in (1.5, 3.1, 1.5, 3.1))


def _image(d: Draw, n: int) -> tuple[Any, ...]:
    return d.image(n, 512), d.between(0.4, 0.5, 3), d.between(0.2, 0.3, 3)


def _labelled(d: Draw, n: int) -> tuple[Any, ...]:
    return d.rows(n, 1001), d.between(0, 1001, n // 1001, dtype=np.int64)


def _scores(d: Draw, n: int) -> tuple[Any, ...]:
    return d.normal(n // 197**2, 197, 197), np.tri(197, dtype=bool), 0.125


def _heads(d: Draw, n: int) -> tuple[Any, ...]:
    angles = d.between(-3, 3, n // (12 * 80), 40)
    return d.normal(len(angles), 12, 2, 40), np.cos(angles), np.sin(angles)


def _moments(d: Draw, n: int) -> tuple[Any, ...]:
    return d.normal(n - 3), d.normal(n - 3), d.normal(n - 3), d.between(0.1, 1, n - 3), 0.01


def _bodies(d: Draw, pairs: int) -> tuple[Any, ...]:
    return d.normal(isqrt(pairs) - 3, 3), d.between(0.5, 2, isqrt(pairs) - 3)


def _cube(d: Draw, n: int) -> tuple[Any, ...]:
    side = round(n ** (1 / 3))
    return d.normal(side + 1, side - 1, side + 3), 0.1


CORE = (
    Case(core.axpy, lambda d, n: (2.5, d.rows(n), d.rows(n)), streams=True),
    Case(core.bias_gelu, lambda d, n: (d.rows(n), d.normal(ROW))),
    Case(core.exp, lambda d, n: (d.rows(n),)),
    Case(core.tanh, lambda d, n: (d.rows(n),)),
    Case(core.log, lambda d, n: (d.between(0.01, 100, n // ROW, ROW),)),
    Case(core.black_scholes, _options),
    Case(core.haversine, _places),
    Case(core.softmax, lambda d, n: (d.rows(n),)),
    Case(core.softmax, lambda d, n: (d.rows(n, 10),), suffix="_of_10"),
    Case(core.layer_norm, lambda d, n: (d.rows(n), d.normal(ROW), d.normal(ROW)), streams=True),
    Case(core.rms_norm, lambda d, n: (d.rows(n), d.normal(ROW)), streams=True),
    Case(core.logsumexp, lambda d, n: (d.rows(n),)),
    Case(core.sum, lambda d, n: (d.between(0, 1, n // ROW, ROW),), streams=True),
    Case(core.column_sum, lambda d, n: (d.rows(n),), streams=True),
    Case(core.argmax, lambda d, n: (d.rows(n),), streams=True),
    Case(core.middle_variance, lambda d, n: (d.normal(n // (64 * 256), 64, 256),), streams=True),
    Case(core.transpose_add, lambda d, n: (d.rows(n, isqrt(n)), d.rows(n, isqrt(n))), streams=True),
    Case(core.stencil, lambda d, n: (d.rows(n),), streams=True),
    Case(core.normalise_image, _image, streams=True),
    Case(core.squared_distances, lambda d, n: (d.normal(n // ROW, 3), d.normal(ROW, 3)), True),
    Case(core.abs_of_product, lambda d, n: tuple(d.normal(2, 2 * n).view(np.complex64)), True),
    Case(
        core.dense_relu,
        lambda d, n: (d.normal(n, n), d.normal(n, n), d.normal(n)),
        sizes={"512": 512, "1024": 1024},
    ),
)

FIELDS = (
    Case(fields.cross_entropy, _labelled),
    Case(fields.huber_loss, lambda d, n: (d.rows(n, 777), d.rows(n, 777), 1.0), streams=True),
    Case(fields.masked_softmax, _scores),
    Case(fields.rope, _heads, streams=True),
    Case(fields.swiglu, lambda d, n: (d.rows(n, 1365), d.rows(n, 1365))),
    Case(fields.adam_step, _moments, streams=True),
    Case(fields.blur, lambda d, n: (d.rows(n, 1283),), streams=True),
    Case(fields.sobel, lambda d, n: (d.rows(n, 1283),), streams=True),
    Case(fields.grey, lambda d, n: (d.image(n, 641),), streams=True),
    Case(fields.max_pool, lambda d, n: (d.normal(n // 110**2, 110, 110),), streams=True),
    Case(fields.gravity, _bodies),
    Case(fields.heat_step, _cube, streams=True),
    Case(fields.batch_statistics, lambda d, n: (d.normal(n // (48 * 729), 48, 27, 27),), True),
    Case(fields.cosine_similarity, lambda d, n: (d.rows(n, 300), d.rows(n, 300)), streams=True),
    Case(fields.z_scores, lambda d, n: (d.rows(n, 50),), streams=True),
    Case(fields.cumsum, lambda d, n: (d.rows(n, 1000),), streams=True),
)

PRACTICE = PRACTICE_1 + PRACTICE_2 + PRACTICE_3 + PRACTICE_4

GROUPS = {"core": CORE, "fields": FIELDS, "practice": PRACTICE, "unseen": UNSEEN}
SET_ASIDE = "unseen"
"""This group runs only whole and when it is asked for, so that nobody tunes for it by chance."""
CASES = {case.name: case for group in GROUPS.values() for case in group}
