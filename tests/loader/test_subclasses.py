"""Array-likes whose own rules a kernel cannot follow are refused, and harmless ones are taken."""

import collections
import enum

import numpy as np
import pytest

import kernelkiln as kk
import support
from device_arrays import SPEC
from support import assert_same

X = np.arange(6, dtype=np.float32).reshape(2, 3)

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


@pytest.fixture(scope="module", params=["cpu", *support.GPUS])
def lib(request):
    if request.param == "cpu":
        return kk.load(support.build(SPEC, (support.LEVELS[0],)))
    return support.library_on(request.param, SPEC)


def redefining(name, base=np.ndarray):
    return type("Own", (base,), {name: lambda *arguments: NotImplemented})


class Wrapper:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class Quantity(Wrapper):
    """Like pint's, it seems to have all that its array has, DLPack too."""

    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented

    def __getattr__(self, name):
        return getattr(self.array, name)


class Labelled(Quantity):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Noted(np.ndarray):
    def __array_finalize__(self, source):
        self.note = getattr(source, "note", "")

    def __repr__(self):
        return self.note


SUBCLASSES = {
    "masked": lambda: np.ma.masked_greater(X, 3),
    "unmasked": lambda: np.ma.array(X.copy()),
    "matrix": lambda: np.matrix(X),
    **{
        name: lambda name=name: X.copy().view(redefining(name))
        for name in ("__array_ufunc__", "__array_function__", "__rmul__", "__getitem__", "sum")
    },
    "inherited": lambda: np.matrix(X).view(type("Child", (np.matrix,), {})),
    "quantity": lambda: Quantity(X.copy()),
    "labelled": lambda: Labelled(X.copy()),
}
OTHERS = {
    "masked constant": lambda: np.ma.masked,
    "in a list": lambda: [X[0], np.ma.array(X[1])],
    "deep in tuples": lambda: ((np.float32(1), np.ma.masked, np.float32(2)),),
    "in a deque": lambda: collections.deque([np.matrix(X)]),
    "converted": lambda: Wrapper(np.ma.masked_greater(X, 3)),
    "operators": lambda: redefining("__mul__", Wrapper)(X),
    "float": lambda: redefining("__add__", float)(2),
    "scalar": lambda: redefining("__add__", np.float32)(2),
}


@pytest.mark.parametrize("kind", SUBCLASSES | OTHERS)
def test_an_argument_with_rules_of_its_own_is_refused(lib, kind):
    value = (SUBCLASSES | OTHERS)[kind]()
    with pytest.raises(TypeError, match=r"^y (is|holds) a \w+, which has rules .*; pass "):
        lib.axpy(2, X, value)
    with pytest.raises(TypeError, match=r"^a (is|holds)"):
        lib.axpy(y=X, x=X, a=value)


@pytest.mark.parametrize("kind", SUBCLASSES)
def test_such_an_out_is_refused_and_left_alone(lib, kind):
    out = SUBCLASSES[kind]()
    with pytest.raises(TypeError, match=r"^out is a \w+, which has rules"):
        lib.axpy(2, X, X, out=out)
    assert_same(np.asarray(out), X)
    with pytest.raises(TypeError, match=r"^out\[1\] is a"):
        lib.weigh(X, out=(X.copy(), out))


def test_harmless_subclasses_and_array_likes_are_taken(lib, tmp_path):
    mapped = np.memmap(tmp_path / "x", X.dtype, "w+", shape=X.shape)
    mapped[...] = X
    for x in mapped, X.copy().view(Noted), X.copy().view(np.recarray):
        assert_same(lib.axpy(2, list(x), Wrapper(X)), 3 * X)
        assert lib.axpy(2, x, X, out=x) is x
        assert_same(np.asarray(x), 3 * X)
    assert_same(lib.axpy(type("Own", (np.float32,), {})(2), X, X), 3 * X)


def test_a_dask_array_means_what_its_chunks_do(lib):
    dask = pytest.importorskip("dask.array")
    assert_same(lib.axpy(2, dask.from_array(X), X), 3 * X)
    with pytest.raises(TypeError, match="rules of its own"):
        lib.axpy(2, dask.ma.masked_greater(dask.from_array(X), 3), X)


def test_an_integer_of_an_enumeration_is_no_array_like(lib):
    with pytest.raises(TypeError, match=r"no variant for \(int64\)"):
        lib.twice(enum.IntEnum("Colour", "RED").RED)


def test_a_list_that_holds_itself_is_refused_by_numpy(lib):
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="maximum number of dimension"):
        lib.twice(endless)
