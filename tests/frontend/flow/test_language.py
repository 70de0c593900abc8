"""A kernel means what its function means in Python, or is refused at the line that it cannot."""

import runpy
import sys
import types

import numpy as np
import pytest

import kernelkiln as kk
import small_programs
import support
from kernelkiln.dialects import memref, scf
from kernelkiln.interpreter import interpret
from kernelkiln.ir.types import MemRef
from small_programs import CALLS, TABLE, X, assert_alike
from support import interpreted, refusal, traced


@pytest.mark.parametrize("name", CALLS)
def test_the_traced_code_does_what_python_does(name):
    kernel = getattr(small_programs, name)
    function = traced(kernel._declaration.signature, kernel._function)
    for arguments in CALLS[name]:
        assert_alike(lambda *own: interpret(function, own), kernel, arguments)


@pytest.mark.slow
@pytest.mark.parametrize("machine", [support.LEVELS[-1], "cuda"])
@pytest.mark.parametrize("name", CALLS)
def test_the_built_code_does_what_python_does(name, machine):
    built = getattr(support.library_on(machine, small_programs.__file__), name)
    for arguments in CALLS[name]:
        assert_alike(built, getattr(small_programs, name), arguments)


def test_a_message_has_its_run_time_numbers():
    with pytest.raises(KeyError, match=r"x\[2\] is 4\.00"):
        interpreted("f64[n], f64", small_programs.raise_halfway._function, X.copy(), 3.5)


def test_a_message_may_be_made_with_percent():
    def check(x):
        for i, value in enumerate(x):
            if value < 0:
                raise ValueError("%s[%d] is %5.1f%%" % ("x", i, value))  # noqa: UP031

    with pytest.raises(ValueError, match=r"x\[1\] is  -1\.0%"):
        interpreted("f64[n]", check, X)


def test_a_sum_of_bools_that_may_be_pythons_is_never_wrong():
    def is_large(value):
        return True if value > 8 else value > 2

    def count(x):
        return is_large(x[5]) + is_large(x[5])

    with pytest.raises(OverflowError, match="convert them with int"):
        interpreted("f64[n]", count, X)


def test_a_list_that_a_branch_chooses_cannot_be_changed():
    def choose(x):
        first, second = [0.0], [1.0]
        chosen = first if x[0] > 0 else second
        chosen[0] = 5.0
        return first[0]

    assert "is changed afterwards" in refusal("f64[n]", choose).message


def test_a_generator_that_a_loop_has_left_cannot_be_resumed():
    def rest(x):
        values = (value for value in x)
        any(value < 0 for value in values)
        return sum(values)

    def after_break(x):
        values = (value for value in x)
        for value in values:
            if value < 0:
                break
        return sum(values)

    for function in rest, after_break:
        refusal("f64[n]", function)


def test_an_index_error_names_its_line():
    def beyond(x):
        for i in range(len(x)):
            x[i] = x[i + 1]

    line = beyond.__code__.co_firstlineno + 2
    with pytest.raises(IndexError, match=rf"\(test_language.py, line {line}\)"):
        interpreted("f64[n]", beyond, X.copy())


def test_an_integer_that_outgrows_64_bits_is_an_error():
    with pytest.raises(OverflowError):
        interpreted("i64", small_programs.factorial._function, 21)


def test_an_integer_that_shares_a_variable_with_infinity_loses_no_digit():
    def least(k):
        best = np.inf
        for value in k:
            best = min(best, value)
        return best

    assert interpreted("i64[n]", least, np.array([2**53 - 1, 2**60])) == [2**53 - 1]
    with pytest.raises(OverflowError, match="too many digits"):
        interpreted("i64[n]", least, np.array([2**53 + 1]))


def test_only_long_constant_loops_stay_loops():
    def horner(x):
        y = x
        for coefficient in range(30):
            y = y * x + coefficient
        return y

    assert not traced("f64[n]", horner).region.find(scf.For)
    long = traced("f64[n]", small_programs.long_constant_loops._function).region
    assert len(long.find(scf.For)) == len(long.find(scf.While)) == 1


def test_a_small_store_through_a_view_does_not_rewrite_the_whole_array():
    function = traced("f64[n]", small_programs.stores_through_a_reshape_and_a_part._function)
    assert not function.region.find(memref.Assign)


def test_a_choice_of_arrays_in_a_loop_copies_neither():
    def alternate(a, b):
        return sum((a if i % 2 else b)[i] for i in range(len(a)))

    function = traced("f64[n], f64[n]", alternate)
    (choice,) = function.region.find(scf.If)
    assert isinstance(choice.result.type, MemRef) and "written" not in function.attrs


def test_written_parameters_are_inferred():
    assert traced("f64[n], f64[n], i64", small_programs.swap_arguments).attrs["written"] == (0, 1)
    assert "written" not in traced("f64[n]", small_programs.shrinking).attrs


def test_numbas_decorators_and_prange_are_seen_through():
    dispatcher = type("CPUDispatcher", (), {"__module__": "numba.core.registry"})
    prange = type("prange", (), {"__module__": "numba.misc.special"})
    helper = dispatcher()
    helper.py_func = lambda value: value if value > 0 else 0.0

    def positive_sum(x):
        total = 0.0
        for i in prange(len(x)):
            total += helper(x[i])
        return total

    assert interpreted("f64[n]", positive_sum, X) == [X[X > 0].sum()]


def test_a_file_that_has_changed_since_its_import_is_not_read(tmp_path, monkeypatch):
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "edited", raising=False)
    function = __import__("edited").f
    (tmp_path / "edited.py").write_text("def f(x):\n    return x + 1000\n")
    assert interpreted("f64", function, 1.0) == [2]


def growing_list(x):
    kept = []
    for value in x:  # here
        kept.append(value)
    return kept[0]


def changed_object(x):
    state = types.SimpleNamespace(total=0)
    for value in x:  # here
        state.total += value
    return state.total


def chosen_string(x):
    word = "low"
    if x[0] > 0:
        word = "high"
    return x * len(word)  # here


def recursive(x, n=None):
    n = len(x) if n is None else n
    if n == 0:  # here
        return 0.0
    return x[n - 1] + recursive(x, n - 1)


def changed_global(x):
    for i in range(len(x)):
        TABLE[i] = x[i]  # here
    return x


def caught(x):
    try:  # here
        return 1 / float(x[0])
    except ZeroDivisionError:
        return 0.0


def printing(x):
    for value in x:
        print(value)  # here
    return x


def two_ranks(x):
    y = x[0] if x[0] > 0 else x  # here
    return y + 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (growing_list, "an array that is large enough"),
        (changed_object, "changes `state`"),
        (chosen_string, "'high' is not 'low'"),
        (recursive, "write it as a loop"),
        (changed_global, "pass the array as an argument"),
        (caught, "cannot catch the ZeroDivisionError"),
        (printing, "cannot print"),
        (two_ranks, r"f64[] is not f64[n]"),
    ],
)
def test_what_is_not_supported_is_refused_at_its_line(function, words):
    before = TABLE.copy()
    text = str(refusal("f64[n]", function))
    assert words in text and "# here" in text
    np.testing.assert_array_equal(TABLE, before)


def test_a_kernel_still_runs_as_plain_python():
    assert kk.kernel("i64")(small_programs.collatz)(6) == 8


def test_a_count_may_pass_through_hundreds_of_branches(tmp_path):
    head = "def counting(x):\n    k = 0\n    for i in range(len(x)):\n"
    path = tmp_path / "counting.py"
    path.write_text(head + "        if x[i] > 0: k += 1\n" * 400 + "    return k\n")
    counting = runpy.run_path(str(path))["counting"]
    assert interpreted("f64[n]", counting, np.array([1.0, -1.0, 2.0])) == [800]
