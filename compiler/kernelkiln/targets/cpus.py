"""The ISA levels of each architecture."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class CpuLevel:
    name: str
    architecture: str
    llvm_cpu: str
    level: int
    """The runtime runs the highest level that is built and that the processor has."""
    vector_bytes: int
    features: frozenset[str]
    """What the schedules may ask about, and the math library with `arith.has`."""
    masked_sizes: frozenset[int] = frozenset()
    """Element sizes that have masked loads and stores."""
    long_lanes: frozenset[str] = frozenset()
    """What one instruction does to lanes of 64-bit integers, of: compare, convert, multiply."""
    picks_lanes: str = ""
    """How one instruction gathers lanes that are chosen at run time: "by mask" or "by index"."""
    pair_dots: str = ""
    """The intrinsic that multiplies lanes of i16, and adds each pair of products in an i32."""
    byte_dots: str = ""
    """The one that adds four products of a u8 and an i8 to each i32. It needs `dot_extension`."""
    dot_extension: str = ""

    @property
    def registers(self) -> int:
        """For vectors."""
        return 32 if self.architecture == "aarch64" or self.vector_bytes == 64 else 16


MODERN_FEATURES = frozenset({"fma", "rounding", "f16_conversion"})

CPU_LEVELS = {
    level.name: level
    for level in (
        CpuLevel(
            "x86-64", "x86_64", "x86-64", 0, 16, frozenset(), pair_dots="llvm.x86.sse2.pmadd.wd"
        ),
        CpuLevel(
            "x86-64-v3", "x86_64", "x86-64-v3", 1, 32, MODERN_FEATURES | {"permute"},
            masked_sizes=frozenset({4, 8}), long_lanes=frozenset({"compare"}),
            picks_lanes="by index", pair_dots="llvm.x86.avx2.pmadd.wd",
            byte_dots="llvm.x86.avx512.vpdpbusd.256", dot_extension="avxvnni",
        ),
        CpuLevel(
            "x86-64-v4", "x86_64", "x86-64-v4", 2, 64,
            MODERN_FEATURES | {"permute", "wide_permute"},
            masked_sizes=frozenset({1, 2, 4, 8}),
            long_lanes=frozenset({"compare", "convert", "multiply"}), picks_lanes="by mask",
            pair_dots="llvm.x86.avx512.pmaddw.d.512",
            byte_dots="llvm.x86.avx512.vpdpbusd.512", dot_extension="avx512vnni",
        ),
        CpuLevel(
            "aarch64", "aarch64", "generic", 0, 16, MODERN_FEATURES,
            long_lanes=frozenset({"compare", "convert"}),
        ),
    )
}  # fmt: skip
