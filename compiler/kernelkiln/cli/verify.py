"""Run a built library against its specs, on hard shapes, views and special values.

    kernelkiln verify generated/demo kernels/demo.py --device cuda

The reference is the spec itself, in higher precision. Errors are in units in the last place (ULP),
or in the spec's own rounding noise where that is more. A kernel can say what it is meant for:

    @kk.kernel("f32[...]", domain={"x": (0, 100)}, tolerance=2)
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

from kernelkiln.abi.manifest import Json
from kernelkiln.audit.cases import Cases
from kernelkiln.audit.manifest import Built
from kernelkiln.audit.reference import InterpretedReference, PythonReference
from kernelkiln.audit.verification import Verifier
from kernelkiln.cli.shared_arguments import add_what_to_run
from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.spec import Kernel, Variant, variants_of
from kernelkiln.frontend.spec_file import open_spec
from kernelkiln.frontend.trace import trace
from kernelkiln.ir.core import Region, building
from kernelkiln.loader import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_what_to_run(parser, needs_specs=True)


def run(arguments: argparse.Namespace) -> int:
    built = Built.at(arguments.library)
    library = load(built.shared_object)
    described = {kernel["name"]: kernel for kernel in built.manifest["kernels"]}
    verdicts: list[bool] = []
    for path in dict.fromkeys(arguments.specs):
        with open_spec(path) as kernels:
            for name, spec in kernels.items():
                if name not in described:
                    raise CompileError(f"{built.name} has no kernel {name}", note="build it again")
                call = partial(getattr(library, name), device=arguments.device)
                try:
                    verdicts += _verify(
                        spec, described.pop(name), call, arguments.only, path.suffix != ".py"
                    )
                except (RuntimeError, MemoryError) as fault:  # Of the device, or of a first call.
                    raise CompileError(f"cannot run {name}: {fault}") from None
    if not verdicts:
        raise CompileError("there is nothing to verify", note="check the specs, and any --only")
    unverified = f"; no spec given for {', '.join(described)}" if described else ""
    print(f"{sum(verdicts)} of {len(verdicts)} variants pass on {arguments.device}{unverified}")
    return 0 if all(verdicts) else 1


def _verify(
    spec: Kernel, kernel: Json, call: Any, only: list[str], is_interpreted: bool
) -> Iterator[bool]:
    first, options = next(variants_of(kernel["name"], spec)), kernel["options"]
    accuracy = first.declaration.accuracy
    reference = _interpreted(first) if is_interpreted else PythonReference(spec)
    verifier = Verifier(reference, call, accuracy.tolerance, bool(options.get("enable_ftz")))
    for variant in kernel["variants"]:
        if only and not {kernel["name"], variant["name"]} & set(only):
            continue
        domain = accuracy.ranges([parameter["name"] for parameter in variant["parameters"]])
        outcome = verifier.run(
            Cases(variant["parameters"], domain, options, is_modest=is_interpreted)
        )
        passed = outcome.cases > 0 and outcome.worst_error <= accuracy.tolerance
        print(
            f"{'ok' if passed else 'FAIL':4}  {variant['name']:32} worst error"
            f" {outcome.worst_error:8.3g} ULP (tolerance {accuracy.tolerance:g})"
            f" in {outcome.cases} cases",
            flush=True,
        )
        if not passed:
            print(f"        {outcome.where or f'the spec refuses every case: {outcome.refused}'}")
        yield passed


def _interpreted(variant: Variant) -> InterpretedReference:
    """A StableHLO kernel has only one variant."""
    with building(Region(), variant.declaration.location):
        return InterpretedReference(trace(variant))
