"""What `kernelkiln check --against` takes for a change of interface, between two real specs."""

import json
import re

import jax
import pytest
from ci.check_generated import baseline_text
from jax import export

from kernelkiln.audit.comparison import broken_promises
from kernelkiln.audit.manifest import read_baseline
from kernelkiln.build.library import read_library


def manifest_of(path, text, targets=("x86-64",)):
    """All that tracing alone can tell."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    compiled = {"exports": [], "library_bytes": 0, "gpu_resources": {}, "files": {}}
    return json.loads(json.dumps(read_library("demo", [path], targets, {}).manifest | compiled))


@pytest.fixture
def traced(tmp_path):
    def manifest(signature, body, **settings):
        text = f"import kernelkiln as kk\nf = kk.kernel({signature!r})(lambda x, y: {body})"
        return manifest_of(tmp_path / f"spec{len(list(tmp_path.iterdir()))}.py", text, **settings)

    return manifest


@pytest.fixture
def problems(tmp_path):
    def through_a_baseline(old, new):
        (path := tmp_path / "baseline.json").write_text(baseline_text(old))
        return "\n".join(broken_promises(read_baseline(path), new))

    return through_a_baseline


LEADS, VECTORS = "f32[...], f32[...]", "f32[m], f32[n]"


@pytest.mark.parametrize(
    ("signature", "old", "new", "message"),
    [
        (LEADS, "x * 2", "x.sum(keepdims=True)", "were those of x, and are now a 1 for each of x"),
        (LEADS, "x * 2", "y * 2", "were those of x, and are now those of y"),
        (LEADS, "(x, x + y)", "(x, x * 2)", "result 1 of f were those of x and y"),
        (LEADS, "x + y.sum()", "x + y.sum(keepdims=True)", "those of x, broadcast with a 1"),
        (LEADS, "x.sum()", "x.max()", "f now refuses the size of `...` = 0"),
        (VECTORS, "x.sum()", "x.max()", "f now refuses m = 0"),
        (VECTORS, "x[2]", "x[700]", r"f now refuses m = \d"),
        (VECTORS, "x[0]", "x[y.shape[0] // 2]", "f now refuses"),
        (VECTORS, "x.max()", "x.sum()", "^$"),
        (VECTORS, "x[5]", "x[2] + x[-3]", "^$"),
        (LEADS, "x + y", "y * x", "^$"),
    ],
)
def test_leading_axes_and_accepted_extents_count(traced, problems, signature, old, new, message):
    assert re.search(message, problems(traced(signature, old), traced(signature, new)))


def test_a_formula_is_the_same_whatever_order_its_names_sort_in(traced, problems):
    old, new = (traced(s, "(x[:, None] * y).ravel()") for s in (VECTORS, "f32[z], f32[a]"))
    assert problems(old, new) == ""


def test_a_manifest_of_the_first_release_is_compared_by_what_it_holds(traced, problems):
    old = traced(LEADS, "x.max(keepdims=True) + y")
    (variant,) = old["kernels"][0]["variants"]
    del variant["requires"], variant["results"][0]["lead"]
    assert problems(old, traced(LEADS, "x.max(keepdims=True) + y")) == ""
    assert "is now" in problems(old, traced(LEADS, "x.max()"))


def test_a_stablehlo_program_may_not_tie_more_extents(tmp_path, problems):
    def manifest(folder, *shapes):
        scope = export.SymbolicScope()
        listed = [jax.ShapeDtypeStruct(export.symbolic_shape(s, scope=scope), "f4") for s in shapes]
        text = export.export(jax.jit(lambda x, y: x.sum() + y.sum()))(*listed).mlir_module()
        return manifest_of(tmp_path / folder / "f.mlir", text)

    free, tied = manifest("free", "b, m", "b, n"), manifest("tied", "b, n", "b, n")
    assert "f now refuses arg0_dim0 = " in problems(free, tied)
    assert problems(tied, free) == ""
    assert "f now refuses" in problems(free, manifest("even", "b, 2*m", "b, n"))


def test_cpu_targets_of_any_architecture_may_not_all_go(traced, problems):
    for cpu in ("x86-64", "aarch64"):
        old, new = (traced(LEADS, "x", targets=names) for names in ([cpu, "sm_90"], ["sm_90"]))
        assert problems(old, new) == f"the target {cpu} is gone"


def test_the_static_library_may_not_go(traced, problems):
    new = traced(LEADS, "x")
    assert "libdemo.a is gone" in problems(new | {"files": {"libdemo.a": "0"}}, new)
