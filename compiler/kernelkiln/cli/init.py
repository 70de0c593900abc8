"""Write a starter project.

    kernelkiln init hello && cd hello && scons -Q && python main.py

It has a spec, an SConstruct that builds it, and a program that calls it. If any of those files
exists already, nothing is written.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from kernelkiln.diagnostics import CompileError

_FILES = {
    "kernels/demo.py": '''\
"""Each function here is ordinary NumPy, and becomes one kernel of libdemo.so."""

import numpy as np

import kernelkiln as kk


@kk.kernel("T[..., n]", T="f32 f64")
def softmax(x):
    """The softmax of each row."""
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@kk.kernel("f32, f32[...], f32[...]")
def axpy(a, x, y):
    """a * x + y, with broadcasting."""
    return a * x + y
''',
    "SConstruct": """\
import kernelkiln.scons

env = Environment(tools=[kernelkiln.scons.tool])
# For GPUs, add targets such as "sm_90" or "gfx942". Building them needs no GPU.
env.KernelLibrary("generated/demo", ["kernels/demo.py"], targets=["cpu"])
""",
    "main.py": '''\
"""Calls the built library, which needs only NumPy. Run `scons` first."""

import numpy as np

from generated import demo

x = np.array([[1, 2, 3], [0, 0, 0]], np.float32)
print(demo.softmax(x))
print(demo.axpy(2, x, x[0]))
''',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="it is made if it does not exist")


def run(arguments: argparse.Namespace) -> int:
    files: dict[Path, str] = {arguments.folder / name: text for name, text in _FILES.items()}
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise CompileError(
            f"nothing was written, since init would overwrite {', '.join(taken)}",
            note="choose another folder",
        )
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        with path.open("x") as file:
            file.write(text)
        print(f"wrote {path}")
    print(f"next, in {arguments.folder}: scons -Q && python main.py")
    return 0
