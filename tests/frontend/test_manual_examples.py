"""The specs that the reference pages show, built and held against NumPy."""

import copy
import json
import re
import runpy

import numpy as np

import kernelkiln as kk
import support

PAGES = ["specs.md", "functions.md", "deferred.md", "checks.md", "matmul.md"]
EXTENT = 5


def argument(parameter, rng):
    """Positive, and small enough to be an index."""
    shape = [extent if isinstance(extent, int) else EXTENT for extent in parameter["shape"] or ()]
    dtype = {"f32": np.float32, "f64": np.float64, "i32": np.int32}[parameter["type"]]
    return rng.uniform(1, EXTENT, shape).astype(dtype)


def results(returned):
    return returned if isinstance(returned, tuple) else (returned,)


def test_the_specs_in_the_manual_build_and_agree_with_numpy(tmp_path):
    text = "".join((support.ROOT / "docs" / page).read_text() for page in PAGES)
    blocks = [b for b in re.findall(r"```python\n(.*?)```", text, re.S) if "@kk.kernel(" in b]
    spec = tmp_path / "manual.py"
    spec.write_text("\n".join(["import numpy as np", "import kernelkiln as kk", *blocks]))
    folder = support.build(spec, (support.LEVELS[0],))
    library, functions = kk.load(folder), runpy.run_path(spec)
    rng = np.random.default_rng(0)
    for kernel in json.loads((folder / "manifest.json").read_text())["kernels"]:
        arguments = [argument(p, rng) for p in kernel["variants"][0]["parameters"]]
        copies = copy.deepcopy(arguments)
        actual = *results(getattr(library, kernel["name"])(*arguments)), *arguments
        expected = *results(functions[kernel["name"]](*copies)), *copies
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, err_msg=kernel["name"], strict=True)
