"""What JAX adds to a function's arguments or leaves out, and the files that it may be saved in."""

import io
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import kernelkiln as kk
import support
from kernelkiln.build.library import default_name, read_library
from stablehlo_support import interpreted, kernels_on

SERIALIZED = Path(__file__).with_name("export.bin")
"""From `serialize()`, for tpu and cpu, of `f(x, key, State(scale, skipped), unused)`.

That gives `x * scale + 1` on a CPU, and `x * scale - 1` elsewhere.
"""
X = support.f32(1, 2, 3)
ADD_THREE = """
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %one = arith.constant dense<1.0> : tensor<3xf32>
  %two = "arith.constant"() <{value = dense<2.0> : tensor<3xf32>}> : () -> tensor<3xf32>
  %y = stablehlo.add %x, %one : tensor<3xf32>
  %z = stablehlo.add %y, %two : tensor<3xf32>
  return %z : tensor<3xf32>
}
"""
PYTHON = """
import kernelkiln as kk

@kk.kernel("f32[n]")
def positive(x):
    return x if x[0] > 0 else -x
"""


def saved(folder, contents, name="f.mlir"):
    (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder / name


def read(path):
    return read_library(default_name(path), [path], support.LEVELS[:1], {})


def test_constants_may_be_ariths(tmp_path):
    support.assert_same(interpreted(saved(tmp_path, ADD_THREE), "f", X)[0], X + 3)


@pytest.mark.parametrize(
    ("file", "kernel", "library"),
    [
        ("my-model.mlir", "my_model", "my_model"),
        ("model.stablehlo", "model", "model"),
        ("Model.StableHLO.MLIR", "Model", "Model"),
        ("model v1.2 (copy).txt", "model_v1_2_copy", "model_v1_2_copy"),
        ("2nd-modèle.mlir", "spec_2nd_modele", "spec_2nd_modele"),
        ("模型.mlir", "spec", "spec"),
        ("kk_a__b.mlir", "kk_a__b", "spec_kk_a__b"),
        ("SPEC.PY", "positive", "SPEC"),
        ("my-spec.Py", "positive", "my_spec"),
    ],
)
def test_any_file_name_gives_usable_names(tmp_path, file, kernel, library):
    built = read(saved(tmp_path, PYTHON if kernel == "positive" else ADD_THREE, file))
    assert (built.manifest["kernels"][0]["name"], built.name) == (kernel, library)


def test_a_file_of_another_kind_is_refused(tmp_path):
    with pytest.raises(kk.CompileError, match=r"neither a \.py file nor StableHLO"):
        read(saved(tmp_path, PYTHON, "spec.txt"))


def test_a_serialized_export_takes_the_original_arguments_and_is_the_cpus():
    key, scale, skipped = np.zeros(2, "u4"), np.float32(2), np.zeros(2, "i1")
    (y,) = interpreted(SERIALIZED, "export", X, key, scale, skipped, np.zeros((2, 2), "c8"))
    support.assert_same(y, X * 2 + 1)


def test_a_call_with_the_arguments_that_text_has_lost_is_told_why():
    function = jax.jit(lambda x, unused, weights: x * weights["w"])
    text = export.export(function)(X, X, {"w": X}).mlir_module()
    kernel = kernels_on(support.LEVELS[0], "dropped", {"f": text})["f"]
    support.assert_same(kernel(X, X), X * X)
    with pytest.raises(TypeError, match=r"arg0 is x, arg1 is weights\['w'\].*keep_unused=True"):
        kernel(X, X, X)


def only_off_the_gpu(x):
    unknown = jax.ffi.ffi_call("unknown", jax.ShapeDtypeStruct(x.shape, x.dtype))
    return lax.platform_dependent(x, cuda=unknown, default=jnp.negative)


@pytest.mark.parametrize(("shape", "is_generic"), [("3", False), ("n", False), ("3", True)])
def test_the_platform_is_one_that_builds_and_is_no_parameter(tmp_path, shape, is_generic):
    unchecked = [export.DisabledSafetyCheck.custom_call("unknown")]
    exporter = export.export(
        jax.jit(only_off_the_gpu), platforms=["cuda", "cpu"], disabled_checks=unchecked
    )
    text = exporter(jax.ShapeDtypeStruct(export.symbolic_shape(shape), "f4")).mlir_module()
    if is_generic:
        with jax.interpreters.mlir.make_ir_context():
            module = jax.interpreters.mlir.ir.Module.parse(text)
            text = module.operation.get_asm(print_generic_op_form=True)
    support.assert_same(interpreted(saved(tmp_path, text), "f", X)[0], -X)


def test_a_dimension_that_is_passed_as_a_number_is_explained(tmp_path):
    x = jax.ShapeDtypeStruct(export.symbolic_shape("n"), "f4")
    with pytest.raises(kk.CompileError, match=r"the dimension n as a number.*jax\.export"):
        read(saved(tmp_path, jax.jit(lambda x: x + 1).lower(x).as_text()))


def test_bytecode_builds_and_its_errors_quote_its_text(tmp_path):
    portable = export.export(jax.jit(jnp.negative))(X).mlir_module_serialized
    support.assert_same(interpreted(saved(tmp_path, portable, "f.mlirbc"), "f", X)[0], -X)
    plain = io.BytesIO()
    jax.jit(lambda x: x.astype("float8_e5m2")).lower(X).compiler_ir().operation.write_bytecode(
        plain
    )
    with pytest.raises(kk.CompileError, match=r"(?s)f\.mlir \(as text\):.*f8E5M2.*func\.func"):
        read(saved(tmp_path, plain.getvalue()))


def test_without_jax_binary_files_say_what_they_need(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    for path in SERIALIZED, saved(tmp_path, b"ML\xefR\x0dStableHLO_v1"):
        with pytest.raises(kk.CompileError, match=r"(?s)where JAX is installed.*mlir_module\(\)"):
            read(path)


def test_a_file_that_is_cut_short_says_so(tmp_path):
    whole = SERIALIZED.read_bytes()
    bytecode = whole[whole.index(b"ML\xefR") :]
    for part in [bytecode[:200], *(whole[:n] for n in range(4, len(whole) - 400, 61))]:
        with pytest.raises(kk.CompileError, match="cut short"):
            read(saved(tmp_path, part))
