"""The vendors' intrinsics, written for the host. Each gets the line of its call as well."""

from __future__ import annotations

from dataclasses import dataclass

# `registers` and `services` in driver/driver.h.
_THREAD, _BLOCK, _BLOCK_SIZE, _GRID_SIZE, _LANE = range(0, 15, 3)
_SERVICES = (
    *("access", "barrier", "shuffle", "bad_division", "declare_array", "matrix_instruction"),
    *("start_copy", "commit_copies", "wait_for_copies"),
    *("start_group_product", "commit_group_products", "wait_for_group_products", "show_copies"),
)


@dataclass(frozen=True)
class Intrinsic:
    result: str
    parameters: tuple[str, ...]
    """Its operands: a type and a name, as in `ptr %to`, or the bare name of an i32."""
    body: str
    waits: bool = False
    """Whether other threads must run before it returns."""

    def definition(self, name: str) -> str:
        typed = (each if "%" in each else f"i32 %{each}" for each in ("line", *self.parameters))
        parameters = ", ".join(typed)
        return f"define internal {self.result} @{name}({parameters}) {{\n{self.body}\n}}"


def service(name: str, into: str) -> str:
    """Loads the address of one of the driver's functions."""
    slot = f"getelementptr (ptr, ptr @simulator.services, i64 {_SERVICES.index(name)})"
    return f"{into} = load ptr, ptr {slot}\n"


def _register(number: int, into: str) -> str:
    return f"{into} = load i32, ptr getelementptr (i32, ptr @simulator.registers, i64 {number})\n"


def _query(number: int) -> Intrinsic:
    return Intrinsic("i32", (), _register(number, "%r") + "ret i32 %r")


def _barrier(*parameters: str) -> Intrinsic:
    body = service("barrier", "%f") + "call void %f(i32 %line)\nret void"
    return Intrinsic("void", parameters, body, waits=True)


def served(name: str, operands: str, *parameters: str) -> Intrinsic:
    body = f"{service(name, '%f')}call void %f({operands})\nret void"
    return Intrinsic("void", parameters, body)


def _exchange(mask: str) -> str:
    call = f"%r = call i32 %f(i32 %value, i32 %source, i32 {mask}, i32 %line)"
    return f"{service('shuffle', '%f')}{call}\nret i32 %r"


def _nvidia_shuffle(wanted: str, within: str = "sle") -> Intrinsic:
    """PTX's shfl.sync: `c` packs a segment mask and a bound, beyond which a lane reads itself."""
    body = f"""{_register(_LANE, "%lane")}
        %b = and i32 %operand, 31
        %high = lshr i32 %c, 8
        %segments = and i32 %high, 31
        %inner = xor i32 %segments, 31
        %first = and i32 %lane, %segments
        %reach = and i32 %c, %inner
        %bound = or i32 %first, %reach
        %index = and i32 %b, %inner
        %wanted = {wanted}
        %is_valid = icmp {within} i32 %wanted, %bound
        %source = select i1 %is_valid, i32 %wanted, i32 %lane
        {_exchange("%mask")}"""
    return Intrinsic("i32", ("mask", "value", "operand", "c"), body, waits=True)


def _count_lower_lanes(shift: int) -> Intrinsic:
    body = f"""{_register(_LANE, "%lane")}
        %wide = zext i32 %lane to i64
        %own = shl i64 1, %wide
        %lower = sub i64 %own, 1
        %shifted = lshr i64 %lower, {shift}
        %part = trunc i64 %shifted to i32
        %chosen = and i32 %part, %mask
        %count = call i32 @llvm.ctpop.i32(i32 %chosen)
        %r = add i32 %base, %count
        ret i32 %r"""
    return Intrinsic("i32", ("mask", "base"), body)


_IDS = {
    "nvvm.read.ptx.sreg.tid": _THREAD,
    "nvvm.read.ptx.sreg.ctaid": _BLOCK,
    "nvvm.read.ptx.sreg.ntid": _BLOCK_SIZE,
    "nvvm.read.ptx.sreg.nctaid": _GRID_SIZE,
    "amdgcn.workitem.id": _THREAD,
    "amdgcn.workgroup.id": _BLOCK,
}

THREAD_INTRINSICS = {
    **{
        f"llvm.{name}.{axis}": _query(first + number)
        for name, first in _IDS.items()
        for number, axis in enumerate("xyz")
    },
    "llvm.nvvm.read.ptx.sreg.laneid": _query(_LANE),
    "llvm.nvvm.barrier.cta.sync.aligned.all": _barrier("number"),
    "llvm.nvvm.shfl.sync.bfly.i32": _nvidia_shuffle("xor i32 %lane, %b"),
    "llvm.nvvm.shfl.sync.down.i32": _nvidia_shuffle("add i32 %lane, %b"),
    "llvm.nvvm.shfl.sync.up.i32": _nvidia_shuffle("sub i32 %lane, %b", "sge"),
    "llvm.nvvm.shfl.sync.idx.i32": _nvidia_shuffle("or i32 %first, %index"),
    "llvm.nvvm.cp.async.cg.shared.global.16.s": served(
        "start_copy", "ptr %to, ptr %from, i32 %bytes, i32 %line", "ptr %to", "ptr %from", "bytes"
    ),
    "llvm.nvvm.cp.async.commit.group": served("commit_copies", ""),
    "llvm.nvvm.cp.async.wait.group": served("wait_for_copies", "i32 %left, i32 %line", "left"),
    "llvm.amdgcn.s.barrier": _barrier(),
    "llvm.amdgcn.mbcnt.lo": _count_lower_lanes(0),
    "llvm.amdgcn.mbcnt.hi": _count_lower_lanes(32),
    "llvm.amdgcn.ds.bpermute": Intrinsic(
        "i32", ("address", "value"), "%source = lshr i32 %address, 2\n" + _exchange("-1"), True
    ),
}

SUPPORT = f"""
@simulator.registers = protected global [{_LANE + 1} x i32] zeroinitializer
@simulator.services = protected global [{len(_SERVICES)} x ptr] zeroinitializer

define internal void @simulator.declare_array(i32 %number, ptr %at, i32 %bytes, i32 %is_constant) {{
  {service("declare_array", "%f")}
  call void %f(i32 %number, ptr %at, i32 %bytes, i32 %is_constant)
  ret void
}}

define internal void @simulator.check_division(i1 %is_bad, i32 %line) {{
  br i1 %is_bad, label %bad, label %good
bad:
  {service("bad_division", "%f")}
  call void %f(i32 %line)
  unreachable
good:
  ret void
}}
"""
