"""A faulty spec gets its position, the cause and a way out."""

import pytest

from kernelkiln import CompileError
from kernelkiln.build.library import read_library

HEAD = "import math\nimport numpy as np\nimport kernelkiln as kk\n"


def refusal(tmp_path, text, name="demo", targets=(), **options):
    spec = tmp_path / "spec.py"
    spec.write_text(HEAD + text)
    with pytest.raises(CompileError) as caught:
        read_library(name, [spec], targets, options)
    return caught.value


def marked(error):
    """The source that the carets of a message lie under."""
    _, source, carets, *_ = str(error).splitlines()
    return source[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("signature", "body", "culprit", "cause", "way_out"),
    [
        ("f32[n]", "return x if x > 0 else -x", "x > 0", "one number", "np.where"),
        ("f32[n]", "return list(x)", "list(x)", "this loop over an array", "built-in container"),
        ("f32[n]", "return list(x)[0]", "list(x)", "loop over", "functions.md"),
        ("f32[2, 3]", "return x + x.T", "x + x.T", "2 is not 3", ""),
        (
            "f32[n]",
            "return np.busday_count(x, x)",
            "np.busday_count(x, x)",
            "count is not",
            "functions.md",
        ),
        ("f32[n]", "return x.dumps()", "x.dumps", "`.dumps` is not", "functions.md"),
        ("f32[n]", "return np.where(x, x)", "np.where(x, x)", "both of x and y", ""),
        ("f32[...]", "return x * (x.shape == (3,))", "x.shape == (3,)", "only when", "broadcast"),
        ("f32[n]", "return np.sort(x, order=[])", "np.sort(", "argument order= of np.sort", ""),
        ("f32[n]", "return ~x", "~x", "does not take float32", "astype"),
        ("f32[..., n]", "return x + x.sum(-1)", "x + x.sum(-1)", "[..., n] and [...]", "None]"),
        ("f32[...]", "return x.T", "x.T", "depends on the rank", "name the axes"),
        ("f32[...]", "return x * x.ndim", "x.ndim", "depends on the rank", "name the axes"),
        ("f32[..., n]", "return x.sum(0)", "x.sum(0)", "depends on the rank", "from the end"),
        ("f32[..., n]", "return x.sum(-2)", "x.sum(-2)", "depends on the rank", "name the axes"),
        ("f32[..., n]", "return x[0]", "x[0]", "depends on the rank", "name the axes"),
        ("f32[n]", "return x.sum(1)", "x.sum(1)", "axis 1 is out of range", ""),
        ("f32[3]", "return x[3]", "x[3]", "out of range", ""),
        ("f32[0]", "return x.max()", "x.max()", "at least one element", ""),
        ("f32[..., n]", "return x.nonzero()", "x.nonzero(", "on the rank", "name the axes"),
        ("f32[n]", "return x[x]", "x[x]", "cannot have the type float32", "astype"),
        ("f32[3]", "return x[[0, -4]]", "x[[0, -4]]", "out of range", ""),
        ("f32[2, 3]", "return x.reshape(4, -1)", "x.reshape(", "cannot reshape", ""),
        (
            "f32[...]",
            "return x.transpose()",
            "x.transpose(",
            "depends on the rank",
            "name the axes",
        ),
        ("f32[..., n]", "return np.pad(x, 1)", "np.pad(", "depends on the rank", "{-1: (1, 2)}"),
        ("f32[2, 3]", "return np.vstack([x, x.T])", "np.vstack(", "cannot join", ""),
        ("f32[2, 3]", "return x @ x", "x @ x", "3 is not 2", ""),
        ("f32[n]", "return np.einsum('ij', x)", "np.einsum(", "do not fit", ""),
        ("f32[n]", "np.broadcast_to(-x, x.shape)[0] = 1", "[0]", "cannot be changed", ".copy()"),
        ("f32[n]", "return kk.cond(x > 0, abs, abs, x)", "kk.cond(", "one number", "np.where"),
        ("f32[n]", "return kk.cond(x.any(), abs, np.sum, x)", "kk.cond(", "is not f32[]", "astype"),
        ("i32[]", "return kk.while_loop(np.any, np.sqrt, x)", "kk.while", "is not f64[]", "astype"),
        (
            "f32[n]",
            "s = []; kk.fori_loop(0, 2, lambda i, y: s.append(y) or y, x); return -s[0]",
            "kk.fori_loop(",
            "a branch or a loop changes `s`",
            "an array that is large enough",
        ),
        ("u8[n]", "return x + 300", "x + 300", "300 out of bounds for uint8", ""),
        ("f32[n]", "return x + é", "é", "NameError: name 'é'", ""),
    ],
)
def test_an_error_in_the_body_points_at_it(tmp_path, signature, body, culprit, cause, way_out):
    error = refusal(tmp_path, f'@kk.kernel("{signature}")\ndef f(x):\n    {body}\n')
    assert str(error).startswith(f"{tmp_path}/spec.py:6:{error.location.column}: error: ")
    assert culprit in marked(error)
    assert cause in error.message
    assert way_out in (error.note or "")


@pytest.mark.parametrize(
    ("decorator", "cause"),
    [
        ('"f33[n]"', "unknown type 'f33'"),
        ('"T[n]"', "unknown type 'T'"),
        ('"T[n]", T="f32 real"', "unknown type 'real' in T"),
        ('"f32[n"', "brackets"),
        ('"f32[n, ...]"', "cannot read the axis '...'"),
        ('"f32[-1]"', "cannot read the axis '-1'"),
        ('"f32[n] f32[n]"', "cannot read the parameter"),
        ('"f32[n], f32[n]"', "lists 2 parameters"),
        ('""', "lists 0 parameters"),
        ('"f32[n]", fastmath=True', "'fastmath' is neither an option nor a type variable"),
        ('"f32[n]", fast_math=1', "must be True or False"),
        ('"f32[n]", unroll_factors=[0]', "must be an integer from 1"),
    ],
)
def test_an_error_in_the_decorator_points_at_it(tmp_path, decorator, cause):
    error = refusal(tmp_path, f"@kk.kernel({decorator})\ndef f(x):\n    return x\n")
    assert error.location.line == 4
    assert cause in error.message


def test_a_kernel_must_return_arrays(tmp_path):
    error = refusal(tmp_path, '@kk.kernel("f32[n]")\ndef f(x):\n    x + 1\n')
    assert (error.location.line, error.message) == (
        4,
        "the kernel returns None, and changes none of its arguments",
    )


def test_an_error_in_a_helper_points_into_the_helper(tmp_path):
    (tmp_path / "helper.py").write_text("def flip(x):\n    return x.T\n")
    error = refusal(
        tmp_path, 'from helper import flip\nf = kk.kernel("f32[...]")(lambda x: flip(x))'
    )
    assert str(error.location) == f"{tmp_path}/helper.py:2:12"


def test_an_error_of_one_variant_names_it(tmp_path):
    error = refusal(tmp_path, '@kk.kernel("T[n]", T="i32 f32")\ndef f(x):\n    return ~x\n')
    assert "f_f32" in error.message


def test_a_syntax_error_is_reported_like_any_other(tmp_path):
    assert refusal(tmp_path, "def f(:\n").location.line == 4


def test_columns_count_characters_and_not_bytes(tmp_path):
    error = refusal(tmp_path, '@kk.kernel("f32[...]")\ndef f(größe):\n    return größe + größe.T\n')
    assert marked(error) == "größe.T"


@pytest.mark.parametrize(
    ("first", "second"),
    [("g", "free"), ("g", "last_error"), ("f", "f_f32"), ("f", "f_dlpack")],
)
def test_names_that_collide_in_c_are_refused(tmp_path, first, second):
    text = f'{first} = kk.kernel("T[n]", T="f32")(lambda x: x)\n'
    error = refusal(tmp_path, text + f'{second} = kk.kernel("f32[n]")(lambda x: x)\n')
    assert error.location.line == 5
    assert f"demo_{second}" in error.message


def test_a_kernel_cannot_take_the_place_of_a_libc_function(tmp_path):
    error = refusal(tmp_path, 'create = kk.kernel("f32[n]")(lambda x: x)\n', name="pthread")
    assert "pthread_create, which belongs to the C library" in error.message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": "my-lib"}, "cannot be a library's name"),
        ({"targets": ["sm_70"]}, "unknown target 'sm_70'"),
        ({"targets": ["x86-64", "aarch64"]}, "both x86-64 and aarch64"),
        ({"fastmath": True}, "unknown option 'fastmath'"),
        ({}, "there are no kernels"),
    ],
)
def test_a_faulty_library_is_refused(tmp_path, settings, cause):
    assert cause in refusal(tmp_path, "", **settings).message
