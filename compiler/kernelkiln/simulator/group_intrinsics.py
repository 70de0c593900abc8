"""`wgmma`, for driver/group_products.c. It is inline PTX, which `as_intrinsic` gives a name."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from kernelkiln.simulator.intrinsics import Intrinsic, served, service

_ASSEMBLY = re.compile(r'asm sideeffect "(?P<text>wgmma\.[^"]*);", "[^"]*"\((?P<operands>.*)\) \w+')
_REGISTERS = re.compile(r"\{.*\}, \$\d+, \$\d+,")
_COLUMNS = 128
_SUMS = _COLUMNS // 2
"""Of each thread."""
_TYPES = {"f16": 0, "bf16": 1, "s8": 2, "u8": 2}
"""As in driver/driver.h."""


def as_intrinsic(instruction: str) -> str:
    """The call of one of `GROUP_INTRINSICS` that it stands for, or else itself."""
    if not (found := _ASSEMBLY.search(instruction)):
        return instruction
    words = re.findall(r"[\w.]+", _REGISTERS.sub("", found["text"]))
    if "wait_group" in words[0]:
        kinds = found["operands"].split()[::2]
        words.append(f"{len(kinds)}.{kinds[0]}")
    return instruction.replace(found[0], f"@llvm.nvvm.{'.'.join(words)}({found['operands']})")


def _passing_sums(total: str, work: str, *others: str) -> Intrinsic:
    """`work` finds them at `%sums`, and may change them."""
    struct, names = f"{{{', '.join([total] * _SUMS)}}}", [f"{total} %s{n}" for n in range(_SUMS)]
    stores = (
        f"%at{n} = getelementptr i32, ptr %sums, i32 {n}\nstore {name}, ptr %at{n}\n"
        for n, name in enumerate(names)
    )
    body = f"%sums = alloca {struct}\n{''.join(stores)}{work}\n%r = load {struct}, ptr %sums"
    return Intrinsic(struct, (*names, *others), f"{body}\nret {struct} %r")


def _product(factor: str, transposed: tuple[int, int]) -> Intrinsic:
    fields = _COLUMNS, _TYPES[factor], *[int(factor == "s8")] * 2, *transposed
    work = f"""%form = alloca [6 x i32]
        store [6 x i32] [{", ".join(f"i32 {field}" for field in fields)}], ptr %form
        {service("start_group_product", "%f")}
        call void %f(ptr %sums, i64 %a, i64 %b, ptr %form, i32 %line)"""
    return _passing_sums("i32" if "8" in factor else "float", work, "i64 %a", "i64 %b")


def _forms() -> Iterator[tuple[str, Intrinsic]]:
    name = f"wgmma.mma_async.sync.aligned.m64n{_COLUMNS}"
    for half, a, b in itertools.product(("f16", "bf16"), (0, 1), (0, 1)):
        yield f"{name}k16.f32.{half}.{half}.1.1.1.{a}.{b}", _product(half, (a, b))
    for byte in "s8", "u8":
        yield f"{name}k32.s32.{byte}.{byte}.1", _product(byte, (0, 0))
    wait = f"{service('wait_for_group_products', '%f')}call void %f(i32 0, i32 %line)"
    for total in "float", "i32":
        yield f"wgmma.wait_group.sync.aligned.0.{_SUMS}.{total}", _passing_sums(total, wait)
    yield "wgmma.fence.sync.aligned", Intrinsic("void", (), "ret void")
    yield "wgmma.commit_group.sync.aligned", served("commit_group_products", "")
    yield "fence.proxy.async.shared_cta", served("show_copies", "")


GROUP_INTRINSICS = {f"llvm.nvvm.{name}": intrinsic for name, intrinsic in _forms()}
