"""What a library has lost, changed or grown since an earlier manifest. Additions are fine."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelkiln.abi.manifest import Json, spelled, variants
from kernelkiln.audit.manifest import RESOURCES, gpu_kernels
from kernelkiln.targets import Targets

# Nearly any edit moves the size a little.
_SIZE_SLACK_PERCENT = 5


def broken_promises(old: Json, new: Json) -> Iterator[str]:
    before, after = Targets.of(old["targets"]), Targets.of(new["targets"])
    # One baseline serves the builds for both architectures.
    cpus = before.cpus if before.host == after.host else ()
    for target in Targets(cpus, before.gpus).names:
        if target not in after.names:
            yield f"the target {target} is gone"
    tuples = {kernel["name"]: kernel["returns_tuple"] for kernel in new["kernels"]}
    for kernel in old["kernels"]:
        name, was_tuple = kernel["name"], kernel.get("returns_tuple")
        if was_tuple is not None and tuples.get(name, was_tuple) != was_tuple:
            yield f"{name} {'no longer' if was_tuple else 'now'} returns a tuple"
    now = variants(new)
    for name, was in variants(old).items():
        if name not in now:
            yield f"the variant {name} is gone"
        elif _contract(was) != _contract(now[name]):
            yield f"{name} was {spelled(was)}, and is now {spelled(now[name])}"
        elif now[name].get("deferred") and not was.get("deferred", True):
            yield f"{name} is now deferred, so C programs cannot call it"
    for symbol in sorted(set(old["exports"]) - set(new["exports"])):
        yield f"the entry point {symbol} is gone"


def _contract(variant: Json) -> object:
    """Python callers may pass parameters by name, but no caller sees the name of an extent."""
    extents = (str(extent) for array in variant["parameters"] for extent in array["shape"] or ())
    names = dict.fromkeys(filter(str.isidentifier, extents))
    positions = {name: f"#{position}" for position, name in enumerate(names)}

    def axis(extent: object) -> str:
        """A result's extent may be a formula, such as `max(n - 1, 0)`."""
        return re.sub(
            r"[^\s(),-]++(?!\()", lambda word: positions.get(word[0], word[0]), str(extent)
        )

    return [
        (array.get("name"), array["type"], array["shape"] and list(map(axis, array["shape"])))
        for array in (*variant["parameters"], *variant["results"])
    ]


def grown_resources(old: Json, new: Json, percent: float) -> Iterator[str]:
    for variant, target, name, used in gpu_kernels(new):
        earlier = old["gpu_resources"].get(variant, {}).get(target, {})
        # A new schedule renames its kernels. Each must then stay within the old ones' worst.
        peers = [earlier[name]] if name in earlier else list(earlier.values())
        for resource in RESOURCES if peers else ():
            was, now = max(peer[resource] for peer in peers), used[resource]
            if 100 * now > was * (100 + percent):
                yield f"{name} on {target} grew from {was} to {now} {resource.replace('_', ' ')}"
    was, now = old["library_bytes"], new["library_bytes"]
    has_more = set(new["targets"]) - set(old["targets"]) or variants(new).keys() - variants(old)
    if not has_more and 100 * now > was * (100 + _SIZE_SLACK_PERCENT + percent):
        yield f"the library grew from {was} to {now} bytes"
