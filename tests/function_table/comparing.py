"""Runs a row as a kernel and in NumPy, and compares all that a caller could tell apart."""

import operator
import re
import warnings

import numpy as np

import kernelkiln as kk
from function_table.cases import cases
from kernelkiln.frontend.numpy.aliases import holder_of

_COPY, _VIEW, _EITHER = range(3)
_NUMPYS_SCALAR = re.compile(r"\bbool\b|[a-z]+\d+")


def kernel_of(row):
    """After the row's results, it returns which of them are views, and their classes as text."""
    call, function = row.call, row.function

    def kernel(*arguments):
        # What a built-in calls runs as plain Python, which is quicker than rewritten code.
        return operator.call(_described, call(function, *arguments), arguments)

    return kernel


def _described(returned, arguments):
    results, form = _opened(returned)
    sharing = [_sharing(result, arguments) for result in results]
    return *results, np.array([*sharing, _COPY]), np.array(list(form.encode()), np.uint8)


def _opened(result):
    if result is None:
        return [], "None"
    if isinstance(result, str | np.dtype):
        return [], str(result)
    if not isinstance(result, tuple | list):
        return [result], _class_name(result)
    parts = [_opened(part) for part in result]
    inside = ", ".join(form for _, form in parts)
    own = "list" if isinstance(result, list) else f"tuple{getattr(result, '_fields', '')}"
    return [leaf for leaves, _ in parts for leaf in leaves], f"{own}({inside})"


def _class_name(result):
    return np.dtype(type(result)).name if isinstance(result, np.generic) else type(result).__name__


def _sharing(result, arguments):
    if id(holder_of(result)) not in map(id, arguments):
        return _COPY
    return _EITHER if "origin" in vars(result) else _VIEW


def agrees_with_numpy(row, signature, run):
    """`run` takes the arguments. It is the `CompileError` instead, if the kernel was refused."""
    for description, arguments in cases(row, signature):
        try:
            with warnings.catch_warnings(action="ignore"):
                _compare(row, run, arguments)
        except Exception as fault:
            fault.add_note(description)
            raise


def _compare(row, run, arguments):
    ours, theirs = ([argument.copy() for argument in arguments] for _ in range(2))
    try:
        expected, form = _opened(row.call(row.function, *theirs))
    except Exception as numpys:
        if not isinstance(run, kk.CompileError):
            _require_failure(run, ours, numpys)
        return
    if isinstance(run, kk.CompileError):
        # NumPy notices some wrong types only when it meets an element.
        assert not all(np.size(argument) for argument in arguments), f"refused: {run}"
        return
    *actual, sharing, text = run(*ours)
    forms = [bytes(text).decode(), form]
    if "..." in row.signature:  # What has `...` is traced as an array, whatever its rank.
        forms = [_NUMPYS_SCALAR.sub("ndarray", own) for own in forms]
    assert forms[0] == forms[1], " is not NumPy's ".join(forms)
    for own, wanted in zip([*actual, *ours], [*expected, *theirs], strict=True):
        _require_close(np.asarray(own), np.asarray(wanted), row.error)
    for own, wanted in zip(sharing, expected, strict=False):
        if isinstance(wanted, np.ndarray) and wanted.size and own != _EITHER:
            is_view = any(np.may_share_memory(wanted, argument) for argument in theirs)
            assert own == is_view, f"NumPy gives a {'view' if is_view else 'copy'}"


def _require_failure(run, arguments, numpys):
    try:
        run(*arguments)
    except Exception as ours:
        kinds = [kind.__name__ for kind in type(numpys).__mro__]
        assert type(ours).__name__ in kinds, f"{ours!r} is not NumPy's {numpys!r}"
    else:
        raise AssertionError(f"NumPy raises {numpys!r}")


def _require_close(actual, expected, error):
    forms = [f"{array.dtype}{list(array.shape)}" for array in (actual, expected)]
    assert forms[0] == forms[1], " is not NumPy's ".join(forms)
    if error and expected.dtype.kind in "fc":
        bound = error * float(np.finfo(expected.dtype).eps) * np.maximum(abs(expected), 1.0)
        # Which part of a complex result is infinite or NaN depends on the order of its steps.
        is_alike = ~np.isfinite(actual) if expected.dtype.kind == "c" else _same(actual, expected)
        agree = np.where(np.isfinite(expected), abs(actual - expected) <= bound, is_alike)
    else:
        agree = _same(actual.real, expected.real) & _same(actual.imag, expected.imag)
    assert agree.all(), f"{actual!r} is not NumPy's\n{expected!r}"


def _same(a, b):
    return np.where(b != b, a != a, (a == b) & (np.signbit(a) == np.signbit(b)))
