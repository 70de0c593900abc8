"""Questions about a library's manifest that its writers and its readers both ask."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Json = Mapping[str, Any]


def variants(manifest: Json) -> dict[str, Json]:
    """Of all its kernels, by name."""
    return {v["name"]: v for kernel in manifest["kernels"] for v in kernel["variants"]}


def spelled(variant: Json) -> str:
    """As in `(a: f32, x: f32[..., n]) -> f32[..., n]`."""
    return f"{spelled_parameters(variant)} -> {', '.join(map(_spelled_array, variant['results']))}"


def spelled_parameters(variant: Json) -> str:
    listed = ", ".join(f"{p['name']}: {_spelled_array(p)}" for p in variant["parameters"])
    return f"({listed})"


def _spelled_array(described: Json) -> str:
    shape = described["shape"]
    return str(described["type"] + ("" if shape is None else f"[{', '.join(map(str, shape))}]"))
