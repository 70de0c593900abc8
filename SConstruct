"""Builds each folder of kernels/ into generated/.

`scons targets=cpu,sm_90` picks other targets. `scons ahead_of_time=yes` defers no variant.
"""

from SCons.Script import ARGUMENTS, BoolVariable, Environment, Variables

import kernelkiln.scons

variables = Variables(args=ARGUMENTS)
variables.Add("targets", "with commas between them", "cpu,sm_80,sm_90,gfx942")
variables.Add(BoolVariable("ahead_of_time", "build the deferred variants too", False))

env = Environment(tools=[kernelkiln.scons.tool], variables=variables)
for name in ("fused", "ops"):
    env.KernelLibrary(
        f"generated/{name}",
        env.Glob(f"kernels/{name}/*.py"),
        targets=env["targets"].split(","),
        ahead_of_time=env["ahead_of_time"],
    )
