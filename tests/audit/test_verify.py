"""`kernelkiln verify` passes right kernels with no help, and fails wrong ones."""

import re
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.cases import Cases
from kernelkiln.audit.reference import PythonReference
from kernelkiln.audit.verification import Verifier
from kernelkiln.cli import main


@kk.kernel("T[..., n], T", T="f16 f64")
def cancelling(x, shift):
    return (1 + kk.erf(x)) * shift - x.sum(-1, keepdims=True), x.argmax(-1)


@kk.kernel("f32[...]", domain=(0.001, 1000), tolerance=2)
def logarithm(x):
    return np.log(x)


@kk.kernel("f32[n], i8[n]")
def whole_numbers(x, y):
    return x.astype(np.int32) // y


@pytest.fixture(scope="module")
def folder():
    return support.build(Path(__file__), (support.LEVELS[0], "compute_90"))


def test_right_kernels_pass(folder, capsys):
    assert main(["verify", str(folder), __file__]) == 0
    *lines, summary = capsys.readouterr().out.splitlines()
    assert summary == "4 of 4 variants pass on cpu"
    assert re.fullmatch(r"ok +logarithm +worst error +0\.[5-9]\d* ULP \(tolerance 2\) .*", lines[2])


def test_it_runs_on_the_device_that_is_named(folder, capsys):
    support.simulation().add_library(folder)
    command = ["verify", str(folder), __file__, "--only=logarithm"]
    with support.driver("cuda").launches() as launches:
        assert main([*command, "--device=cuda"]) == 0
    assert launches
    assert main([*command, "--device=hip"]) == 1
    assert "error: cannot run logarithm" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "body", "status", "report"),
    [
        ("", "np.log(x) * 1.00001", 1, r"FAIL +logarithm .*\n.* of shapes .*: at \[.*got"),
        ("", "np.log(np.abs(x))", 1, "inf ULP.*\n.*got nan"),
        (", domain={'x': (0, 9)}", "np.log(np.abs(x))", 0, "no spec given for cancelling"),
        (", tolerance=0.1", "np.log(x)", 1, "tolerance 0.1"),
        (", tolerance=999", "np.log(x) * 1.00001", 0, "1 of 1"),
        ("", "np.log(x).sum()", 1, "the results have the shapes"),
        ("", "1 // 0", 1, "the spec refuses every case: ZeroDivisionError"),
    ],
)
def test_a_spec_s_body_domain_and_tolerance_decide(
    folder, tmp_path, capsys, settings, body, status, report
):
    spec = tmp_path / "other.py"
    opening = "import numpy as np, kernelkiln as kk"
    spec.write_text(f"{opening}\n@kk.kernel('f32[...]'{settings})\ndef logarithm(x): return {body}")
    assert main(["verify", str(folder), str(spec)]) == status
    assert re.search(report, capsys.readouterr().out)


STABLEHLO = """
func.func @main(%x: tensor<?x4xf32>, %y: tensor<?x4xf32>) -> tensor<?xf32> {
  %e = stablehlo.exponential %x : tensor<?x4xf32>
  %d = stablehlo.subtract %e, %y : tensor<?x4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%d init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<?x4xf32>, tensor<f32>) -> tensor<?xf32>
  return %s : tensor<?xf32>
}"""


def test_a_stablehlo_spec_is_interpreted(tmp_path):
    spec = tmp_path / "verified_hlo.mlir"
    spec.write_text(STABLEHLO)
    command = ["verify", str(support.build(spec, (support.LEVELS[0],))), str(spec)]
    assert main(command) == 0
    spec.write_text(STABLEHLO.replace("0.0", "0.001"))
    assert main(command) == 1


def test_to_verify_nothing_is_an_error(folder, tmp_path, capsys):
    assert main(["verify", str(folder), __file__, "--only=misspelt"]) == 1
    assert "nothing to verify" in capsys.readouterr().err
    spec = tmp_path / "other.py"
    spec.write_text("import kernelkiln as kk\nabsent = kk.kernel('f32')(lambda x: x)")
    assert main(["verify", str(folder), str(spec)]) == 1
    assert "test_verify has no kernel absent" in capsys.readouterr().err


def worst_error(spec, imitation, type_="f32"):
    cases = Cases([{"name": "x", "type": type_, "shape": ["...", "n"]}], {}, {})
    return Verifier(PythonReference(spec), imitation, 8, False).run(cases).worst_error


@pytest.mark.parametrize(
    ("spec", "faulty"),
    [
        (lambda x: x.max(-1), lambda x: np.fmax.reduce(x, -1)),
        (lambda x: x.argmax(-1), lambda x: x.shape[-1] - 1 - x[..., ::-1].argmax(-1)),
        (lambda x: x.sum(-1), lambda x: x[..., :20000].sum(-1)),
        (lambda x: x.sum(-1), lambda x: x.astype(np.float16).sum(-1, dtype=np.float32)),
        (lambda x: x * 2, lambda x: x.ravel("K").reshape(x.shape) * 2),
        (lambda x: x * 2, lambda x: np.where(abs(x) < 1e-38, 0, x) * 2),
        (lambda x: np.tanh(x), lambda x: np.sinh(x) / np.cosh(x)),
        (lambda x: np.expm1(x), lambda x: np.exp(x) - 1),
    ],
    ids=["nan", "ties", "tail", "precision", "strides", "denormals", "overflow", "cancellation"],
)
def test_each_kind_of_fault_is_found(spec, faulty):
    assert worst_error(spec, faulty) > 8


@pytest.mark.parametrize("type_", ["bf16", "f32", "f64", "c64"])
def test_another_order_of_summing_is_no_fault(type_):
    def backwards(x):
        return x[..., ::-1].astype(np.promote_types(x.dtype, np.float32)).sum(-1).astype(x.dtype)

    assert 0 < worst_error(lambda x: x.sum(-1), lambda x: backwards(x.copy()), type_) <= 8


def test_a_ufunc_that_cancels_inside_is_no_fault():
    def spelled_out(x):
        formula = np.maximum(x, -0.5) + np.log1p(np.exp(-abs(x + 0.5)))
        return np.where(np.isfinite(x), formula, np.logaddexp(x, -0.5))

    assert worst_error(lambda x: np.logaddexp(x, np.full_like(x, -0.5)), spelled_out) <= 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"domain": (2, 1)}, "domain must be"),
        ({"domain": {"x": "positive"}}, "domain must be"),
        ({"domain": {"y": (0, 1)}}, "the domain names 'y', which is no parameter"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"tolerance": float("nan")}, "tolerance must be"),
    ],
)
def test_a_bad_domain_or_tolerance_is_an_error_in_the_spec(settings, message):
    with pytest.raises(kk.CompileError, match=message):
        kk.kernel("f32[n]", **settings)(lambda x: x)
