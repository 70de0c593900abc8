"""Seeded random indices and products. The interpreter runs what is traced, so nothing is built."""

import numpy as np
import pytest

from support import interpreted


def check(signature, function, *arguments):
    (actual,) = interpreted(signature, function, *arguments)
    np.testing.assert_array_equal(actual, function(*arguments), strict=True)


def random_key(rng):
    """A function of the index array, which gives a key for an array of rank 3."""
    choices = [
        lambda i: i, lambda i: i[:, None], lambda i: i[0], lambda i: [[[1]], [[-2]]], lambda i: 1,
        lambda i: -1, lambda i: slice(None), lambda i: slice(1, None), lambda i: slice(-2, 0, -1),
    ]  # fmt: skip
    entries = list(rng.choice(choices, rng.integers(4)))
    for extra in [None, None, ...]:
        if rng.random() < 0.3:
            entries.insert(rng.integers(len(entries) + 1), lambda i, extra=extra: extra)
    return lambda i: tuple(entry(i) for entry in entries)


@pytest.mark.parametrize("seed", range(60))
def test_a_key_reads_and_writes_what_it_does_in_numpy(seed):
    rng = np.random.default_rng(seed)
    key, x, i = random_key(rng), rng.integers(99, size=(3, 4, 5)), rng.integers(-3, 3, 2)

    def assign(x, i):
        y = x.copy()
        y[key(i)] = -x[key(i)]
        np.add.at(y, key(i), 1000)
        return y

    check("i64[a, b, c], i64[k]", lambda x, i: x[key(i)], x, i)
    check("i64[a, b, c], i64[k]", assign, x, i)


@pytest.mark.parametrize("seed", range(40))
def test_einsum_matches_numpy(seed):
    rng = np.random.default_rng(seed)
    extents = {"a": 2, "b": 3, "c": 4, "d": 1, "e": 5}
    terms = ["".join(rng.choice(list(extents), rng.integers(5))) for _ in range(3)]
    output = "".join(c for c in rng.permutation(sorted(set("".join(terms)))) if rng.random() < 0.6)
    leads = [(2, 1), (3,), None] if seed % 2 else [None] * 3
    dots = ["..." if lead else "" for lead in leads]
    subscripts = f"{','.join(map(str.__add__, dots, terms))}->{dots[0]}{output}"
    pairs = list(zip(terms, leads, strict=True))
    arrays = [rng.integers(-5, 6, (*(lead or ()), *map(extents.get, t))) for t, lead in pairs]
    signature = ", ".join(f"i64[{', '.join(['...'] * bool(lead) + list(t))}]" for t, lead in pairs)
    check(signature, lambda x, y, z: np.einsum(subscripts, x, y, z), *arrays)
