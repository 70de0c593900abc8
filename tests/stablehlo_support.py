"""Runs StableHLO specs: interpreted, or built from their text."""

from functools import cache

import support
from kernelkiln.build import steps
from kernelkiln.build.files import replace_all
from kernelkiln.build.library import read_library
from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.spec_file import open_spec
from kernelkiln.frontend.trace import trace
from kernelkiln.interpreter import interpret
from kernelkiln.ir.core import Region, building


def interpreter_of(path, name):
    """The text is read once, at the first call."""

    @cache
    def function():
        with open_spec(path) as kernels, building(Region()):
            return trace(next(variants_of(name, kernels[name])))

    return lambda *arguments: interpret(function(), arguments)


def interpreted(path, name, *arguments):
    return interpreter_of(path, name)(*arguments)


def kernels_on(machine, library, texts):
    """By name, as `texts` are. The machine may also be "interpreter"."""
    folder = support.BUILDS / library / machine
    paths = {name: folder / f"{name}.mlir" for name in texts}
    replace_all({paths[name]: text.encode() for name, text in texts.items()})
    if machine == "interpreter":
        return {name: interpreter_of(path, name) for name, path in paths.items()}
    target = {"cuda": "sm_90", "hip": "gfx942"}.get(machine, machine)
    built = read_library(library, list(paths.values()), [target], {})
    steps.build(built, folder / "built", support.workers(), 2, None, lambda message: None)
    loaded = support.load_on(machine, folder / "built")
    return {name: getattr(loaded, name) for name in texts}
