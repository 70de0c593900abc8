"""The code in docs/c.md compiles, and prints what its comments say."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import hard_use
import kernelkiln as kk
import support

INCLUDES = ["<stdio.h>", "<stdlib.h>", '"dlpack.h"', '"demo.h"']


@kk.kernel("T[..., n]", T="f32")
def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@hard_use.needs_gcc
def test_the_c_examples_run_as_written(tmp_path):
    blocks = re.findall(r"```c\n(.*?)```", (support.ROOT / "docs/c.md").read_text(), re.S)
    lines = [f"#include {name}" for name in INCLUDES]
    lines += ["int main(void) {", *(f"{{\n{block}}}" for block in blocks), "}"]
    source, program = tmp_path / "main.c", tmp_path / "main"
    source.write_text("\n".join(lines))
    folder = support.build(__file__, (support.LEVELS[0],), "demo", support.BUILDS / "c_manual")
    dlpack_h = next(Path(find_spec("cuda.core").origin).parent.rglob("dlpack.h"))
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{dlpack_h.parent}"]
    library = [f"-I{folder}", f"-L{folder}", "-ldemo", f"-Wl,-rpath,{folder}"]
    hard_use.gcc(*flags, source, *library, "-o", program)
    stated = re.findall(r"// (.*)", "".join(blocks))
    assert hard_use.run(program).splitlines() == stated and len(stated) == len(blocks) > 0
