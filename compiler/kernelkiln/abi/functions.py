"""The functions that host programs call, and the symbols by which objects find each other."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.abi.constants import DEVICES


@dataclass(frozen=True)
class RuntimeFunction:
    """A function that host programs call, with the call's context before `parameters`.

    None of them is fatal. A failure is recorded in the context, and makes every later function
    with an effect do nothing, so only a native program needs error paths.
    """

    name: str
    result: str
    parameters: tuple[str, ...]
    doc: str
    has_effect: bool = True
    devices: tuple[str, ...] = ("host",)
    """It has an instance for each of these; the one for `host` serves every device."""

    @property
    def result_kind(self) -> str:
        return kind_of(self.result)

    def symbol(self, device: str) -> str:
        return mangle(self.name, device, [kind_of(p) for p in self.parameters], self.result_kind)


def mangle(name: str, device: str, operands: list[str], result: str) -> str:
    """The linker symbol of a runtime function. A call with other types then fails to link."""
    return f"ral_{name}___{device}___{'_'.join(operands)}___{result}"


def gpu_module_symbol(device: str) -> str:
    """The `kk_gpu_module` that a variant's object defines for one vendor."""
    return f"images.{device}"


def variant_symbol(variant: str) -> str:
    """The `kk_variant`: the one symbol, besides its entry points, that leaves that object."""
    return f"kk_variant.{variant}"


def weight_symbol(name: str) -> str:
    """The `kk_weight`, which the library's own object defines."""
    return f"kk_weight.{name}"


def kind_of(declaration: str) -> str:
    """The machine type of a C declaration: ptr, i64, i32 or void."""
    if "*" in declaration:
        return "ptr"
    return {"void": "void", "int64_t": "i64", "kk_status": "i32"}[declaration.split()[0]]


def _action(
    name: str, result: str, parameters: str, doc: str, devices: tuple[str, ...] = ("host",)
) -> RuntimeFunction:
    return RuntimeFunction(name, result, tuple(parameters.split(", ")), doc, True, devices)


def _query(name: str, result: str, parameters: str, doc: str) -> RuntimeFunction:
    return RuntimeFunction(name, result, tuple(parameters.split(", ")), doc, False)


_AXIS = "const kk_nest *nest, int64_t group, int64_t axis"

_RUNTIME = (
    _query("recv_input", "const kk_buffer *", "int64_t index",
           "An argument. A scalar is a rank-0 array in host memory."),
    _action("send_output", "void", "int64_t index, const kk_buffer *buffer",
            "Hands over a finished result.", DEVICES),
    _query("buffer_data", "char *", "const kk_buffer *buffer", "Its first element."),
    _query("buffer_size", "int64_t", "const kk_buffer *buffer, int64_t axis",
           "The extent of an axis, counted from the first one after `...`."),
    _query("buffer_stride", "int64_t", "const kk_buffer *buffer, int64_t axis",
           "The byte stride of such an axis."),
    _action("broadcast", "const kk_buffer *",
            "void *storage, int64_t sized, int64_t count, const kk_buffer *const *buffers",
            "The broadcast `...` of the first `sized` buffers, at the rank of all `count`."),
    _query("lead_count", "int64_t", "const kk_buffer *lead", "The product of the `...` extents."),
    _action("compute_range", "int64_t", "int64_t count, int64_t bytes",
            "Their product, which must not overflow."),
    _action("add_extents", "int64_t", "int64_t first, int64_t second",
            "Their sum, which must not overflow."),
    _action("assert", "void", "int64_t value, const char *message",
            "Reports a wrong shape if `value` is negative."),
    _action("check", "void", "int64_t is_bad, int64_t status, const char *message",
            "Reports that status unless `is_bad` is 0."),
    _action("raise", "void",
            "int64_t status, const char *exception, int64_t count, const int64_t *words",
            "Reports an exception of the program's own. loader/errors.py describes its form."),
    RuntimeFunction("index_error_word", "char *", (),
                    "Where a kernel may leave a verdict, for the next wait to report.",
                    devices=DEVICES[1:]),
    RuntimeFunction("own_verdict", "char *", (),
                    "Likewise, but for this call alone, and with room for a message's numbers.",
                    devices=DEVICES[1:]),
    _action("stop_word", "char *", "int64_t may_never_end",
            "Where a kernel finds the call's ticket once it has been interrupted.", DEVICES[1:]),
    RuntimeFunction("ticket", "int64_t", (), "That number, after `stop_word`.",
                    devices=DEVICES[1:]),
    _action("fetch", "void", "void *to, const char *data, int64_t bytes",
            "Waits for the device, and copies from it.", DEVICES[1:]),
    _action("read_scalar", "int64_t", "const char *data",
            "An i64 from the device, once it is written; 0 after a failure.", DEVICES),
    _action("is_running", "int64_t", "int64_t condition",
            "Whether a loop goes on: its condition holds, and the call has not failed."),
    RuntimeFunction("has_failed", "int64_t", (), "Whether the call has failed."),
    RuntimeFunction("cpu_level", "int64_t", (),
                    "The ISA level whose copy of a native program runs; -1 if the call fails.",
                    devices=("cpu",)),
    RuntimeFunction("least_shared_work", "int64_t", ("int64_t has_results",),
                    "In simple instructions. A loop with less work is one chunk.", False, ("cpu",)),
    _action("run_chunks", "int64_t", "const kk_chunked_loop *loop",
            "Runs a loop on the pool's threads, and gives the number of its chunks.", ("cpu",)),
    _action("output", "const kk_buffer *",
            "int64_t index, const kk_buffer *lead, const int64_t *sizes, int64_t in_place",
            "A result's buffer. `in_place` has a bit for each argument that it may overwrite.",
            DEVICES),
    _action("may_extend", "void", "int64_t index, int64_t argument",
            "Before `output`: that argument may be the start of the result, in the same memory."),
    _action("check_output", "void", "int64_t index, const kk_buffer *lead, const int64_t *sizes",
            "Reports a wrong shape as `output` would, but allocates nothing."),
    _action("jit_execute", "void", "const kk_deferred *deferred",
            "Runs deferred code on this call's inputs and outputs. The first call compiles it."),
    _action("constant", "char *", "const void *data, int64_t bytes",
            "The same bytes where the device can read them, until the call ends.", DEVICES),
    _action("alloc", "char *", "int64_t bytes", "Memory that ends with the call at the latest.",
            DEVICES),
    _action("dealloc", "void", "char *data", "Gives such memory back early.", DEVICES),
    _action("collapse", "const kk_nest *",
            "const kk_buffer *lead, int64_t rank, const int64_t *sizes, const int64_t *groups, "
            "int64_t count, const int64_t *operands",
            "Sorts and merges axes. `groups` has an entry for `...` and each size, then the nest's "
            "`site`, `whole_read` and `whole_written`."),
    _action("run_tiles", "void",
            "const kk_kernel *kernel, const kk_nest *nest, const int64_t *scalars",
            "Runs a CPU kernel.", ("cpu",)),
    *(_action(f"matmul_{element}", "void", "const kk_matmul *work, const kk_nest *batch",
              "Multiplies matrices at each point of a nest over their batch axes.", ("cpu",))
      for element in ("f32", "f64", "i32", "i64")),
    _action("contract", "void", "const kk_contraction *work, const kk_nest *nest",
            "Its rows are the nest's parallel axes, and its groups the reduced ones.", ("cpu",)),
    _action("prologue_matmul", "void", "const kk_prologue *work, const kk_nest *batch",
            "Multiplies by a factor that is computed in tiles, at each point of a nest.", ("cpu",)),
    _action("attend", "void", "const kk_attention *work, const kk_nest *batch",
            "Runs attention at each point of a nest, a few queries at a time.", ("cpu",)),
    _action("image_number", "int64_t", "const kk_gpu_module *module",
            "Which of the module's images runs on this GPU.", DEVICES[1:]),
    _action("gemm", "int64_t", "const kk_gemm *work",
            "Whether the vendor's BLAS has taken the product, and queued it.", DEVICES[1:]),
    _query("nest_rank", "int64_t", "const kk_nest *nest, int64_t group",
           "How many axes a group has left. Axis 0 is the innermost."),
    _query("nest_count", "int64_t", _AXIS, "The product of the extents from `axis` outward."),
    _query("nest_size", "int64_t", _AXIS, "An axis's extent; 1 past the rank."),
    _query("nest_stride", "int64_t", f"{_AXIS}, int64_t operand",
           "An array's byte stride along an axis; 0 past the rank."),
    _query("nest_offset", "int64_t", f"{_AXIS}, int64_t operand, int64_t position",
           "An array's byte offset at a position among the axes from `axis` outward."),
    _query("nest_data", "char *", "const kk_nest *nest, int64_t operand",
           "An array's first element."),
    _action("launch", "void",
            "const kk_gpu_module *module, int64_t kernel, int64_t blocks, int64_t threads, "
            "int64_t count, int64_t *arguments",
            "Queues a GPU kernel. Each argument starts a word.", DEVICES[1:]),
)  # fmt: skip

RUNTIME = {function.name: function for function in _RUNTIME}
