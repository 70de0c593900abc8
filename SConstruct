"""Builds each folder of kernels/ into generated/. `scons targets=cpu,sm_90` picks other targets."""

from SCons.Script import ARGUMENTS, Environment

import kernelkiln.scons

targets = ARGUMENTS.get("targets", "cpu,sm_80,sm_90,gfx942").split(",")

env = Environment(tools=[kernelkiln.scons.tool])
env.KernelLibrary("generated/fused", env.Glob("kernels/fused/*.py"), targets=targets)
