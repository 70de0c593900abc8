"""Index arrays are checked after they are broadcast, which may leave no index to check."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

SIGNATURE = "f32[m, n], i64[r], i64[c]"


@kk.kernel(SIGNATURE)
def beside_constants(z, rows, columns):
    return z[rows[:, None], np.arange(2)]


@kk.kernel(SIGNATURE)
def beside_data(z, rows, columns):
    return z[rows[:, None], columns]


@kk.kernel(SIGNATURE)
def beside_bounded_data(z, rows, columns):
    return z[rows[:, None], columns % z.shape[1]]


@kk.kernel(SIGNATURE)
def one_index_repeated(z, rows, columns):
    return z[np.full(len(rows), 1)]


@kk.kernel(SIGNATURE)
def along_an_axis(z, rows, columns):
    return np.take_along_axis(z, columns[None, :], 1)


@kk.kernel(SIGNATURE)
def scattered(z, rows, columns):
    y = z.copy()
    np.add.at(y, (rows[:, None], columns), 1)
    return y


@kk.kernel(SIGNATURE)
def beside_an_integer(z, rows, columns):
    return z[rows, 1]


@kk.kernel(SIGNATURE)
def taken_by_data(z, rows, columns):
    return np.take(z, columns, 1)


@kk.kernel(SIGNATURE)
def taken_by_constants(z, rows, columns):
    return np.take(z, [0, -2], 1)


@kk.kernel(SIGNATURE)
def taken_by_integers(z, rows, columns):
    return np.take(z, 1, 1) + np.take(z, columns[1], 1) + np.take(z, len(rows), 1)


KERNELS = [each for each in list(globals().values()) if hasattr(each, "__wrapped__")]


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("shape", [(0, 0), (1, 0), (1, 1), (0, 2), (2, 2)])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
def test_a_call_fails_exactly_where_numpy_does(lib, kernel, shape, rows):
    arguments = np.ones(shape, np.float32), np.arange(rows), np.arange(2)
    compiled = getattr(lib, kernel.__name__)
    try:
        with np.errstate(divide="ignore"):
            expected = kernel.__wrapped__(*arguments)
    except IndexError:
        with pytest.raises(IndexError):
            compiled(*arguments)
    else:
        assert_same(compiled(*arguments), expected)
