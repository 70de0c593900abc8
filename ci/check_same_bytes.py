"""Two builds of one spec, in different folders and under different hash seeds, must be the same."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SPEC = """
import numpy as np
import kernelkiln as kk

@kk.kernel("T[..., n], T[n]", T="f32 c64", jit="c64")
def normalise(x, bias):
    e = np.exp(x + bias)
    return e / e.sum(-1, keepdims=True), abs(x).argmax(-1)

@kk.kernel("f32[m, n], f32[m, 8]")
def polynomial_of_centred(x, terms):
    # Rows abreast with many values of their own, so that an order taken from a set would show.
    total = centred = x - x.mean(-1, keepdims=True)
    for k in range(8):
        total = total * centred + terms[:, k, None]
    return total
"""
TARGETS = ("cpu", "sm_90", "gfx942")


def _build(folder: Path, hash_seed: int) -> dict[Path, bytes]:
    folder.mkdir()
    spec, library = folder / "small.py", folder / "generated/small"
    spec.write_text(SPEC)
    command = [sys.executable, "-m", "kernelkiln", "build", str(spec), f"--jobs={hash_seed}"]
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    targets = (f"--target={target}" for target in TARGETS)
    subprocess.run([*command, *targets], cwd=folder, env=environment, check=True)
    return {p.relative_to(library): p.read_bytes() for p in library.rglob("*") if p.is_file()}


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        first, second = _build(Path(scratch, "one"), 1), _build(Path(scratch, "and another"), 2)
    different = sorted({path for path, _ in first.items() ^ second.items()})
    for path in different:
        print(f"two builds disagree about {path}", file=sys.stderr)
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
