"""Each file in tests/passes is run through `kernelkiln opt`, and checked by FileCheck."""

import re
from pathlib import Path

import pytest
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options

from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.cli import main
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.ir.printer import print_ir
from support import ROOT

FILES = sorted(Path(__file__).parent.glob("*/*.mlir"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_pass_gives_the_expected_text(file, capsys, tmp_path):
    """The first line names the passes that lead up to the one in the file's name."""
    before = re.match(r"// AFTER:(.*)", file.read_text())[1].split()
    assert main(["opt", str(file), "--pass", *before, file.stem]) == 0
    (output := tmp_path / "output.mlir").write_text(capsys.readouterr().out)
    options = parse_argv_options(["filecheck", str(file), "--input-file", str(output)])
    assert Matcher.from_opts(options).run() == 0


def test_every_pass_has_such_a_file():
    assert {file.stem for file in FILES} == set(pipeline.PASSES)


def test_the_main_passes_do_work_on_every_kind_of_shipped_kernel():
    specs = sorted((ROOT / "kernels/fused").glob("*.py"))
    library = read_library("t", specs, ["x86-64", "sm_90", "gfx942"], {})
    for unit in [u for u in library.units if u.name in ("axpy_f32", "sum_f32", "rms_norm_f32")]:
        module = parse_module(unit.text)
        texts = {"": print_ir(module)}
        pipeline.lower(module, lambda name, m=module, t=texts: t.update({name: print_ir(m)}))
        pairs = zip(list(texts)[1:], list(texts), strict=False)
        assert {name for name, previous in pairs if texts[name] != texts[previous]} >= {
            "fuse", "sequence", "specialize-rank", "specialize-layout", "legalize-to-cpu",
            "legalize-to-gpu", "lower-sequencer", "lower-to-library-call", "gpu-to-nvvm",
            "gpu-to-rocdl",
        }  # fmt: skip
