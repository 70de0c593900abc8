"""`kernelkiln verify` holds a library to a spec in more than its numbers."""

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


@kk.kernel("f32[4]")
def shifted(x):
    return x + np.float32([0.1, 0.9, 0.4, 0.6])


@kk.kernel("T[n]", T="f32 i32")
def double(x):
    return x * 2


@kk.kernel("f32[n], f32")
def scaled(x, a):
    return x * a


@kk.kernel("f32[n]")
def greatest(x):
    return x.max()


@kk.kernel("f32[n]")
def padded_greatest(x):
    return np.append(x, np.float32(-np.inf)).max()


@kk.kernel("f32[n]")
def total(x):
    return x.sum().astype(np.float64)


@kk.kernel("f32[n]")
def negated(x):
    return 0 - x


@kk.kernel("f32[n]")
def last_but_one(x):
    return x[x.shape[0] - 2]


@kk.kernel("f32[n]", domain=(0.1, 0.9))
def chaos(x):
    return kk.fori_loop(0, 90, lambda _, s: 3.9 * s * (1 - s), x)


@kk.kernel("f32[n]")
def root(x):
    return np.sqrt(x)


@pytest.fixture
def verify(tmp_path, capsys):
    """The report on the library, against a spec that is written like `name(x): body`."""

    def run(settings, definition, *options):
        spec = tmp_path / "other.py"
        spec.write_text(
            "import itertools, numpy as np, kernelkiln as kk\n"
            "RANDOM, CALLS = np.random.default_rng(0), itertools.count()\n"
            f"@kk.kernel({settings})\ndef {definition.replace(': ', ': return ', 1)}\n"
        )
        folder = support.build(Path(__file__), (support.LEVELS[0],))
        status = main(["verify", str(folder), str(spec), *options])
        return status, "".join(capsys.readouterr())

    return run


VECTOR, BOTH = "'f32[n]'", "'T[n]', T='f32 i32'"
FAULTS = {
    "random": ("'f32[4]'", "shifted(x): x + RANDOM.random(4, np.float32)", "from run to run"),
    "counter": ("'f32[4]'", "shifted(x): x + next(CALLS) % 2", "from run to run"),
    "invented": (VECTOR, "padded_greatest(x): x.max()", "gives a result for ValueError"),
    "refused": (VECTOR, "greatest(x): x.max(initial=-np.inf)", "only the kernel raises ValueError"),
    "wider": (BOTH, "double(x): (x * 2).astype(np.float64)", "types float32; expected float64"),
    "unsigned": (BOTH, "double(x): (x * 2).view(np.uint32)", "types int32; expected uint32"),
    "tuple": (BOTH, "double(x): (x * 2,)", "one array; expected a tuple of 1"),
    "count": (BOTH, "double(x): x * 2, x", "one array; expected a tuple of 2"),
    "missing": ("'T[n]', T='f32 i32 f64'", "double(x): x * 2", "f64.*\n.*library has no such"),
    "stale": ("'T[n]', T='f32'", "double(x): x * 2", "i32.*\n.*spec has no such variant"),
    "rank": ("'T[...]', T='f32 i32'", "double(x): x * 2", r"the spec, \(x: f32\[\.\.\.\]\)"),
    "name": (BOTH, "double(y): y * 2", r"the library takes \(x: "),
    "scalar": ("'f32[n], f32'", "scaled(x, a): x if np.isscalar(a) else x * a", "got"),
    "by_type": (BOTH, "double(x): x * (3 if x.dtype == np.float32 else 2)", "FAIL +double_f32"),
    "precision": (VECTOR, "total(x): x.astype(np.float64).sum()", "got"),
    "zero": (VECTOR, "negated(x): -x", "got 0.0; expected -0.0"),
    "chaos": (
        "'f32[n]', domain=(0.1, 0.9)",
        "chaos(x): kk.fori_loop(0, 91, lambda _, s: 3.9 * s * (1 - s), x)",
        "FAIL",
    ),
    "only_nan": ("'f32[n]', domain=(-9, -1)", "root(x): np.log(x)", "no case gives a finite"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_library_that_differs_from_the_spec_fails(verify, fault):
    *spec, message = FAULTS[fault]
    status, report = verify(*spec)
    assert status == 1
    assert re.search(message, report), report


def test_the_library_passes_against_its_own_spec():
    folder = support.build(Path(__file__), (support.LEVELS[0],))
    assert main(["verify", str(folder), __file__]) == 0


def test_an_extent_may_have_another_name(verify):
    assert verify("'T[length]', T='f32 i32'", "double(x): x * 2")[0] == 0


def test_each_name_in_only_must_match(verify):
    status, report = verify(BOTH, "double(x): x * 2", "--only=double_f32", "--only=misspelt")
    assert status == 1
    assert "nothing to verify called misspelt" in report


def outcome_of(spec, imitation, type_="f32"):
    cases = Cases([{"name": "x", "type": type_, "shape": ["n"]}], {}, {})
    return Verifier(PythonReference(spec), imitation, 8, False).run(cases)


@pytest.mark.parametrize(("longest", "doubt"), [(1000, ""), (1, "most cases prove nothing")])
def test_an_overflow_is_a_clear_refusal_but_proves_nothing(longest, doubt):
    def refusing(x):
        if len(x) > longest:
            raise OverflowError("beyond 64 bits")
        return x * 2

    outcome = outcome_of(lambda x: x * 2, refusing)
    assert outcome.worst_error == 0
    assert outcome.doubt().partition(":")[0] == doubt


@pytest.mark.parametrize(("given", "is_right"), [(np.int8(-1), True), (np.uint8(255), False)])
def test_a_python_number_adapts_its_type_but_not_its_value(given, is_right):
    assert (outcome_of(lambda x: -1, lambda x: given).worst_error == 0) == is_right


def test_noise_as_great_as_the_results_proves_nothing():
    outcome = outcome_of(lambda x: (x + 1e9) - 1e9, lambda x: np.cos(x) + (x - x))
    assert "rounding noise is as great" in outcome.doubt()


STABLEHLO = """
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>) -> (tensor<?x?xi1>, tensor<i32>) {
  %above = stablehlo.compare GT, %x, %y : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xi1>
  %length = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x?xf32>) -> tensor<i32>
  return %above, %length : tensor<?x?xi1>, tensor<i32>
}"""


@pytest.mark.parametrize(
    ("old", "new", "status"), [("GT", "GT", 0), ("GT", "GE", 1), ("dim = 0", "dim = 1", 1)]
)
def test_a_stablehlo_spec_meets_ties_and_unequal_extents(old, new, status, tmp_path):
    built, other = support.BUILDS / "compared.mlir", tmp_path / "compared.mlir"
    built.parent.mkdir(parents=True, exist_ok=True)
    built.write_text(STABLEHLO)
    other.write_text(STABLEHLO.replace(old, new))
    assert main(["verify", str(support.build(built, (support.LEVELS[0],))), str(other)]) == status
