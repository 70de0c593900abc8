"""The GPUs of both vendors."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.targets.cpus import MODERN_FEATURES

GPU_FEATURES = MODERN_FEATURES | {"bf16_conversion"}
"""Of every GPU. Where one lacks the last, LLVM writes the integer code for it."""

LARGE_TEAMS = "large_teams"
"""A block of the largest size can keep a row in its registers. Without this, one of half that."""


@dataclass(frozen=True)
class Gpu:
    name: str
    device: str
    """The driver that runs it: cuda or hip."""
    processor: str
    wave_size: int
    cores: tuple[str, ...] = ()
    """The families of `matrix_cores` that it has."""

    @property
    def ptx_only(self) -> bool:
        return self.name.startswith("compute_")

    @property
    def capability(self) -> int:
        """Of NVIDIA's: 90 for sm_90."""
        return int(self.processor.removeprefix("sm_").removesuffix("a"))

    @property
    def is_specific(self) -> bool:
        """It has instructions that later GPUs lack, so even its PTX runs on no other."""
        return self.device == "cuda" and self.processor.endswith("a")

    @property
    def images(self) -> tuple[str, ...]:
        """What a library embeds for it. The runtime knows PTX by the name `compute_`."""
        return tuple(dict.fromkeys((self.processor.replace("sm_", "compute_"), self.name)))

    @property
    def features(self) -> frozenset[str]:
        # Before sm_90, ptxas keeps under half of 64 registers across the calls of its own helpers.
        has_large_teams = self.device != "cuda" or self.capability >= 90
        return GPU_FEATURES.union(self.cores, [LARGE_TEAMS] * has_large_teams)


IMAGE_KINDS = ("ptx", "cubin", "hsaco")
"""A library's folder has each GPU image as `<kind>/<variant>.<target>.<kind>`."""

_NVIDIA = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
_CDNA_3 = ("mfma_f16", "mfma_bf16", "mfma_i8_k32")
_AMD_WAVE_64 = {
    "906": (),
    "908": ("mfma_f16", "mfma_i8_k16"),
    "90a": ("mfma_i8_k16",),  # Its instructions for f16 and bf16 flush denormals.
    "942": _CDNA_3,
    "950": _CDNA_3,
}
_AMD_WAVE_32 = {
    "1030": (),
    **dict.fromkeys(("1100", "1101", "1102", "1103", "1150", "1151"), ("wmma11",)),
    **dict.fromkeys(("1200", "1201"), ("wmma12",)),
}

GPUS = {
    gpu.name: gpu
    for gpu in (
        *(
            Gpu(f"{kind}_{n}", "cuda", f"sm_{n}", 32, ("mma",) * (n >= 80))
            for kind in ("sm", "compute")
            for n in _NVIDIA
        ),
        Gpu("sm_90a", "cuda", "sm_90a", 32, ("mma", "wgmma")),
        *(Gpu(f"gfx{n}", "hip", f"gfx{n}", 64, cores) for n, cores in _AMD_WAVE_64.items()),
        *(Gpu(f"gfx{n}", "hip", f"gfx{n}", 32, cores) for n, cores in _AMD_WAVE_32.items()),
    )
}
