"""Python calls of kernels that change arguments, return nothing, raise, or size results late."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import program_kernels as spec
import support
from device_arrays import Gpu, WithDlpack, WithInterface
from kernelkiln.backend import runtime_table
from support import assert_same

SPEC = Path(spec.__file__)
X = np.array([3.0, 0.0, 5.0, -2.5, 7.0])
MESSAGE = "x[3] is -2.5, or -2.5e+00: 100% {wrong} ✗"


@pytest.fixture(scope="module")
def cpu():
    return kk.load(support.build(SPEC, (support.LEVELS[0],)))


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def lib(request, cpu):
    return cpu if request.param == "cpu" else support.library_on("cuda", SPEC)


@pytest.fixture
def gpu():
    yield from Gpu("cuda").without_faults()


def test_a_written_argument_changes_and_nothing_is_returned(lib):
    base = np.ones((5, 3))
    assert lib.accumulate(base[::-1, 1], abs(X)) is None
    assert_same(base, np.stack([np.ones(5), 1 + abs(X)[::-1], np.ones(5)], 1))
    with pytest.raises(TypeError, match="returns nothing"):
        lib.accumulate(np.ones(5), X, out=np.ones(5))


def test_what_changed_before_an_exception_stays_changed(lib):
    total = np.ones(10)
    with pytest.raises(ArithmeticError) as caught:
        lib.accumulate(total[::2], X)
    assert_same(total, [4.0, 1, 1, 1, 6, 1, 1, 1, 1, 1])
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (type(error).__name__, error.args) == ("Diverged", (MESSAGE,))


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_an_exception_arrives_with_its_class_and_its_whole_message(lib, kind):
    assert lib.complain(0, 0.5) is None
    with pytest.raises(Exception) as wanted:
        spec.complain(kind, 0.5)
    with pytest.raises(wanted.type) as caught:
        lib.complain(kind, 0.5)
    assert (caught.type, caught.value.args) == (wanted.type, wanted.value.args)


@pytest.mark.parametrize(
    ("total", "exception", "message"),
    [
        ([0.0] * 5, TypeError, "accumulate changes total, so it must be an array, not list"),
        (1.0, TypeError, "must be an array, not float"),
        (np.zeros(5, ">f8"), TypeError, "byte order"),
        (np.zeros(5, np.float32), TypeError, "no variant"),
        (np.frombuffer(bytes(40)), ValueError, "changes total, but it is read-only"),
        (np.ndarray(5, float, bytearray(8), strides=(0,)), ValueError, "may share memory"),
    ],
)
def test_an_argument_that_cannot_take_the_change_is_refused(lib, total, exception, message):
    with pytest.raises(exception, match=message):
        lib.accumulate(total, X)


def test_a_written_argument_is_not_broadcast(lib):
    x = np.ones((2, 3), np.float32)
    assert lib.scale(x, support.f32(1, 2, 3)) == 12
    for factor in np.ones((2, 3), np.float32), np.ones((1, 1, 3), np.float32):
        with pytest.raises(ValueError, match="changes x, so its leading axes"):
            lib.scale(x[:1], factor)
    with pytest.raises(ValueError, match="changes x, which overlaps out"):
        lib.scale(x, np.float32(2), out=x[1, 1, ...])
    assert_same(x, np.float32([[1, 2, 3]] * 2))


def test_columns_of_one_array_do_not_overlap(lib):
    a = np.arange(4000.0).reshape(-1, 2)
    wanted = np.stack([a.sum(1), a[:, 1]], 1)
    lib.accumulate(a[:, 0], a[:, 1])
    assert_same(a, wanted)


def test_views_are_refused_exactly_when_they_share_a_byte(cpu, rng):
    def some(array):
        ends = np.sort(rng.integers(0, np.add(array.shape, 1), (2, 2)), 0).T
        view = array[tuple(slice(*pair, rng.integers(1, 4)) for pair in ends)]
        view = view[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        return view.T if rng.random() < 0.5 else view

    base, refusals = np.ones((12, 10)), 0
    for _ in range(1000):
        x, other = some(base), some(base.view(np.uint8).reshape(rng.choice([12, 8]), -1))
        if np.shares_memory(x, other):
            refusals += 1
            with pytest.raises(ValueError, match="changes x, which overlaps other"):
                cpu.clear(x, other)
        else:
            cpu.clear(x, other)
    assert refusals > 50


def test_a_result_is_sized_by_the_values_of_scalars(lib):
    for sizes in (2, 3), (4, 1), (0, 2):
        assert_same(lib.table(*sizes), spec.table(*sizes))
    with pytest.raises(ValueError, match="negative"):
        lib.table(-1, 2)
    with pytest.raises(ValueError, match=r"out.shape is \(3, 2\); expected \(2, 3\)"):
        lib.table(2, 3, out=np.empty((3, 2), np.int32))


def test_a_result_is_sized_by_data_in_one_run(lib):
    calls = np.zeros(1, np.int64)
    for x in X, -abs(X):
        np.testing.assert_equal(lib.positives(x, calls), (x[x > 0], (x > 0).sum()))
    assert calls[0] == 2
    out = np.empty(3), np.empty((), np.int64)
    lib.positives(X, calls, out=out)
    np.testing.assert_equal(out, (X[X > 0], 3))
    with pytest.raises(ValueError, match=r"is \(3,\); expected \(1,\)"):
        lib.positives(-X, calls, out=out)


def test_a_size_is_checked_where_python_would(lib):
    x = np.zeros(3)
    assert_same(lib.mark_then_make(x.copy(), 2), np.ones(2))
    with pytest.raises(ValueError, match="negative"):
        lib.mark_then_make(x, -1)
    assert_same(x, np.ones(3))


@pytest.mark.parametrize("kind", [WithDlpack, WithInterface])
def test_arrays_on_a_device_change_in_place_and_size_results_there(gpu, kind):
    lib, stream = support.library_on("cuda", SPEC), gpu.stream()
    x, total, calls = (kind(gpu, a, stream) for a in (X, np.ones(5), np.zeros(1, np.int64)))
    kept, _ = lib.positives(x, calls)
    assert_same(gpu.read(kept), X[X > 0])
    assert calls.read()[0] == 1
    with pytest.raises(ArithmeticError) as caught:
        lib.accumulate(total, x)
        lib.synchronize(stream=stream)
    assert caught.value.args == (MESSAGE,)
    assert_same(total.read(), [4.0, 1, 6, 1, 1])


def test_a_misaligned_device_array_is_written_through_a_copy(gpu):
    memory = WithInterface(gpu, np.append(np.uint8(0), support.f32(1, 2, 3).view(np.uint8)))
    x = memory.view(lambda bytes_: bytes_[1:].view(np.float32))
    support.library_on("cuda", SPEC).scale(x, np.float32(2))
    assert_same(x.read(), support.f32(2, 4, 6))


def test_a_read_only_device_array_is_refused(gpu):
    total = WithInterface(gpu, np.frombuffer(bytes(40)))
    with pytest.raises(ValueError, match="read-only"):
        support.library_on("cuda", SPEC).accumulate(total, WithInterface(gpu, X))


def test_pytorch_learns_of_the_change_and_makes_the_results(lib):
    torch = pytest.importorskip("torch")
    x, calls = torch.tensor(X), torch.zeros(1, dtype=torch.int64)
    kept, _ = lib.positives(x, calls)
    assert (kept.tolist(), calls.tolist(), calls._version, x._version) == ([3, 5, 7], [1], 1, 0)
    with pytest.raises(BufferError, match="requires a gradient"):
        lib.accumulate(x.clone().requires_grad_(), x)
    with pytest.raises(ValueError, match="may share memory"):
        lib.accumulate(x[:1].clone().expand(5), x)


def test_jaxs_arrays_cannot_be_changed(cpu):
    jnp = pytest.importorskip("jax.numpy")
    with pytest.raises(ValueError, match="changes x, but it is read-only"):
        cpu.scale(jnp.ones(3), jnp.ones(3))


def test_the_docstring_and_the_stub_tell_what_changes(cpu):
    assert cpu.accumulate.__doc__ == "Adds x.\n\nChanges total in place."
    assert "out" not in inspect.signature(cpu.accumulate).parameters
    stub = (cpu._file.parent / "__init__.pyi").read_text()
    assert "stream: _Any = None) -> None:\n    'Adds x.\\n\\nChanges total in place.'" in stub


@pytest.mark.parametrize("has_companion", [False, True])
def test_deferred_variants_do_all_this(monkeypatch, has_companion):
    if has_companion:
        monkeypatch.setattr(runtime_table, "version", lambda: 0)
    lib = support.load_with(support.build(__file__, (support.LEVELS[0],)))
    total, calls = np.ones(5), np.zeros(1, np.int64)
    with pytest.raises(ArithmeticError) as caught:
        lib.accumulate(total, X)
    assert (caught.type.__name__, caught.value.args) == ("Diverged", (MESSAGE,))
    assert_same(total, [4.0, 1, 6, 1, 1])
    np.testing.assert_equal((lib.positives(X, calls), calls), ((X[X > 0], 3), [1]))
    short = np.zeros(1)
    with pytest.raises(ValueError, match="negative"):
        lib.mark_then_shorten(short)
    assert short[0] == 1


mark_then_shorten = kk.kernel("f64[n]", jit=True)(spec.mark_then_shorten.__wrapped__)
accumulate = kk.kernel("f64[n], f64[n]", jit=True)(spec.accumulate.__wrapped__)
positives = kk.kernel("f64[n], i64[1]", jit=True)(spec.positives.__wrapped__)
