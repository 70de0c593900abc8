"""`verify` and `inspect` on kernels that call factorisations."""

import json

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.cli import main

pytestmark = pytest.mark.slow


@kk.kernel("f64[b, 3, 3]")
def eigh(a):
    return np.linalg.eigh(a)


@kk.kernel("f64[b, 4, 2]")
def svd_and_qr(a):
    return *np.linalg.svd(a), *np.linalg.qr(a)


@pytest.fixture(scope="module")
def folder():
    return support.build(__file__, (support.LEVELS[-1],))


def test_the_signs_of_vectors_do_not_count(folder):
    assert main(["verify", str(folder), __file__]) == 0


def test_the_values_still_do(folder, tmp_path):
    (spec := tmp_path / "spec.py").write_text(
        "import numpy as np, kernelkiln as kk\n"
        "eigh = kk.kernel('f64[b, 3, 3]')(lambda a: np.linalg.eigh(a * (1 + 1e-9)))"
    )
    assert main(["verify", str(folder), str(spec)]) == 1


def test_a_call_is_reported_by_what_any_of_its_loops_has(folder):
    (loop,) = json.loads((folder / "manifest.json").read_text())["loops"]["eigh"]
    assert (loop["threads"], list(loop["lanes"]), loop["reasons"]) == (
        True,
        support.LEVELS[-1:],
        {},
    )
