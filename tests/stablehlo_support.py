"""Runs a StableHLO spec without compiling it."""

from kernelkiln.frontend.spec import variants_of
from kernelkiln.frontend.spec_file import open_spec
from kernelkiln.frontend.trace import trace
from kernelkiln.interpreter import interpret
from kernelkiln.ir.core import Region, building


def interpreted(path, name, *arguments):
    with open_spec(path) as kernels, building(Region()):
        function = trace(next(variants_of(name, kernels[name])))
    return interpret(function, arguments)
