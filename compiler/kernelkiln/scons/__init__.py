"""The SCons tool.

env = Environment(tools=["default", kernelkiln.scons.tool])
env.KernelLibrary("generated/demo", ["kernels/demo.py"], targets=["cpu", "sm_90"])
"""

from kernelkiln.scons.kernel_library import tool

__all__ = ["tool"]
