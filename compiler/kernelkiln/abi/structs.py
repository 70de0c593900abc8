"""Structs. Every field is one 64-bit word, so generated code needs no layout rules."""

from __future__ import annotations

from typing import Any

from kernelkiln.abi.constants import MAX_RANK, WORD
from kernelkiln.abi.parent import LATER_FUNCTIONS, PARENT_FUNCTIONS


class Struct:
    def __init__(self, name: str, doc: str, /, **fields: str) -> None:
        """Each field is `"C type"` or `"C type: comment"`."""
        self.name = name
        self.doc = doc
        self.fields = fields

    def __len__(self) -> int:
        return len(self.fields)

    def index(self, field: str) -> int:
        return list(self.fields).index(field)

    def words(self, **given: Any) -> tuple[Any, ...]:
        """An instance, as the words of a `ptr.global`. An array of structs is their sum."""
        if given.keys() != self.fields.keys():
            raise TypeError(f"{self.name} has the fields {', '.join(self.fields)}")
        return tuple(int(v) if isinstance(v := given[name], int) else v for name in self.fields)


BUFFER = Struct(
    "kk_buffer",
    "An array. With no data, and strides in elements, it stands for the shape of `...`.",
    data="char *",
    rank="int64_t",
    lead="int64_t: how many of the axes are `...`",
    sizes="int64_t *",
    strides="int64_t *: in bytes",
)
PARAMETER = Struct(
    "kk_parameter",
    "A parameter or a result of a variant.",
    name="const char *",
    type="int64_t: a position in kk_types",
    passing="int64_t",
    rank="int64_t: not counting `...`",
    extents="const int64_t *: a static extent, or -1 - i for symbol i; null for a result",
    is_written="int64_t: the program may change this argument",
)
VARIANT = Struct(
    "kk_variant",
    "One kernel for one choice of types.",
    name="const char *",
    parameter_count="int64_t",
    result_count="int64_t",
    parameters="const kk_parameter *: the parameters, then the results",
    symbol_count="int64_t",
    symbols="const char *const *",
    programs="const kk_program *: by device; null where it was not built",
    modules="const kk_gpu_module *const *: by device; null where there are no images",
    written_count="int64_t: of its parameters",
    sized_by="int64_t: what the shapes of its results depend on",
)
OVERLOADS = Struct(
    "kk_overloads",
    "All variants of one kernel.",
    name="const char *",
    variant_count="int64_t",
    variants="const kk_variant *const *",
)
PYTHON = Struct(
    "kk_python",
    "The little of CPython and NumPy that a call needs. The loader fills it in.",
    head_size="int64_t: of the header that every object starts with",
    ndarray="void *",
    float_type="void *",
    int_type="void *",
    tuple_type="void *",
    true_object="void *",
    false_object="void *",
    none_object="void *",
    out_keyword="void *",
    dtypes="void *const *: by type",
    exceptions="void *const *: by status",
    PyArray_NewFromDescr="void *",
    PyErr_CheckSignals="void *",
    PyErr_SetString="void *",
    PyEval_RestoreThread="void *",
    PyEval_SaveThread="void *",
    PyFloat_AsDouble="void *",
    PyLong_AsLongLongAndOverflow="void *",
    PyLong_AsVoidPtr="void *",
    PyObject_VectorcallMethod="void *",
    PyTuple_GetItem="void *",
    PyTuple_New="void *",
    PyTuple_SetItem="void *",
    PyTuple_Size="void *",
    Py_DecRef="void *",
    Py_IncRef="void *",
    raise_own="void *: takes the address of a kk_raised. It and the next came with version 2",
    PyObject_CallFunction="void *",
    not_implemented="void *: it and the rest came with the export kernelkiln_callback",
    PyDict_GetItem="void *",
    PyErr_Clear="void *",
    PyLong_FromLongLong="void *",
    PyObject_CallFunctionObjArgs="void *",
)
PYTHON_KERNEL = Struct(
    "kk_python_kernel",
    "One Python function. Its `self` is an integer that holds this struct's address.",
    variant_count="int64_t",
    variants="const kk_variant *const *: the first whose types match is called",
    returns_tuple="int64_t: 2 if the results have names",
    slow_path="void *: the name of `self`'s method for other calls; null if arguments are checked",
    results_type="void *: the class of tuple that gives those. It is there only if they have any",
    described="void *: what a shortcut gets for this kernel, or null",
    shortcuts="void *: a dict of functions, by the type of an array",
)
LIBRARY = Struct(
    "kk_library",
    "What the loader finds in a library. The version stays first.",
    version="int64_t",
    name="const char *",
    manifest="const char *: JSON",
    cpu_levels="int64_t: a bit for each level that was built",
    variant_count="int64_t",
    variants="const kk_variant *const *",
    python="kk_python *",
    python_call="const void *: the METH_FASTCALL function behind every kernel",
    runtime="const kk_runtime *",
    jit_hook="kk_jit_hook *: the loader fills it in",
    export_names="const char *: those of `abi.EXPORTS`, with spaces between",
    exports="void *const *: their addresses",
    weights="const char *",
    weight_bytes="int64_t",
)
RUNTIME_TABLE = Struct(
    "kk_runtime",
    "The runtime, as deferred code gets it.",
    version="int64_t: a hash of its sources",
    symbols="const char *: the functions' mangled names, with spaces between them",
    functions="const void *const *",
)
DEFERRED = Struct(
    "kk_deferred",
    "A variant that is compiled at its first call.",
    format_version="int64_t",
    code="const char *: a module as IR text",
    compiled="void **: one word, at first null, for the runtime to use",
)
JIT_REQUEST = Struct(
    "kk_jit_request",
    "What the runtime asks of the loader's hook, and the answer.",
    deferred="const kk_deferred *",
    target="const char *: the ISA level or the GPU in use",
    program="kk_program: left null on failure",
    status="int64_t: of such a failure",
    reason="char *: room for a clause that explains it",
    reason_bytes="int64_t",
)
NEST_OPERAND = Struct(
    "kk_nest_operand",
    "One array given to `collapse`. Its byte stride along each named axis follows it.",
    data="char *",
    weight="int64_t: how much its strides count when the axes are sorted",
    lead="const kk_buffer *: has its `...` axes; null if it does not vary along them",
    lead_scale="int64_t: multiplies their strides",
)
TILE_OPERAND = Struct(
    "kk_tile_operand",
    "One array within a tile. Its elements are adjacent along a row, unless it is uniform.",
    data="char *",
    pitch="int64_t: from one row to the next",
    step="int64_t: from one lane to the next, for positions",
    ahead="int64_t: from an element to the memory that is best prefetched meanwhile",
)
TILE = Struct(
    "kk_tile",
    "The work of one call of a CPU kernel. Vector lanes run along its width.",
    rows="int64_t",
    width="int64_t",
    sweep="int64_t: -1 for all of them, if the tile holds the whole of the reduced axes",
    first="int64_t: this piece starts its rows",
    last="int64_t: this piece writes the results that do not span the reduced axes",
    streaming="int64_t: the results are too large to be worth caching",
    alignment_mask="int64_t: a reduced row streams from where these bits of its result are 0",
    adds="int64_t: with a row in each lane, `sweep` adds to its state, and does not replace it",
    may_repeat="int64_t: no result is also an argument, so an element can be computed twice",
    states="char *const *: by sweep; earlier ones are read, and `sweep`'s own is written",
    cache="char *: scratch memory for values that one sweep leaves to a later one",
    carries="char *: what the scans of one piece leave to the next, unless this is the `first`",
    scalars="const int64_t *",
    operands="const kk_tile_operand *",
)
KERNEL_OPERAND = Struct(
    "kk_kernel_operand",
    "How a CPU kernel uses one array.",
    access="int64_t",
    size="int64_t: of an element",
    span="int64_t",
)
CHANNEL = Struct(
    "kk_channel",
    "An array's place among those whose elements lie by turns in memory.",
    count="int64_t: 1 if it is alone",
    number="int64_t",
    first="int64_t: the array with number 0",
)
LAYOUT = Struct(
    "kk_layout",
    "The code of a CPU kernel for one arrangement of its arrays.",
    lanes="int64_t: the group that lies along the width of a tile",
    uniform="const int64_t *: for each array, whether it is the same in every lane",
    transposed="const int64_t *: or null; by array, 1 or -1 if it takes that many elements a step",
    channels="const kk_channel *: for each array, or null if none are interleaved",
    unrolled_width="int64_t: the columns of one unrolled iteration, at the widest ISA level",
    rows="int64_t: the most rows that an iteration covers",
    lookups="int64_t: the gathers of each element whose lanes must be loaded one by one",
    cache_bytes="int64_t: for each element of the reduced axes; for a procedure, in all",
    functions="const kk_tile_function *: by CPU level",
)
KERNEL = Struct(
    "kk_kernel",
    "A fused region, compiled for the CPU.",
    operands="const kk_kernel_operand *",
    layout_count="int64_t",
    layouts="const kk_layout *: the most specialised first",
    has_rows="int64_t: some axes are reduced",
    sweep_count="int64_t: of the sweeps that reduce",
    state_bytes="int64_t: the most that one sweep produces for one row",
    carry_bytes="int64_t: what its scans carry for one row; with any, pieces must run in order",
    recurs="int64_t: it carries a state that it only writes at the end, and not for an empty row",
    scan_cost="int64_t: the part of `cost` that waits for the element before",
    merge="const kk_merge_function *: by CPU level",
    cost="int64_t: simple instructions for one element",
    steps_at="int64_t: the scalar that multiplies a procedure's cost; -1 for any other kernel",
    tile_size="int64_t: the user's choice of elements in a tile, or 0",
)
CHUNKED_LOOP = Struct(
    "kk_chunked_loop",
    "A loop of a native program whose range may be cut into chunks.",
    run="kk_chunk_function",
    captured="const void *: what it uses of the program's values",
    start="int64_t",
    stop="int64_t",
    multiple="int64_t: of the turns in each chunk but the last",
    cost="int64_t: of a turn, in simple instructions",
    partials="char *: null, or room for the results of KK_MOST_ORDERED_CHUNKS chunks",
    partial_bytes="int64_t: for each chunk",
)
MATMUL = Struct(
    "kk_matmul",
    "c[m, n] = a[m, depth] @ b[depth, n]. Its arrays are a, b, c, and then the epilogue's.",
    kernels="const kk_matmul_kernel *: by CPU level",
    m="int64_t",
    n="int64_t",
    depth="int64_t",
    strides="const int64_t *: for each array, the bytes to the next row and to the next column",
    epilogue="const kk_kernel *: null, or an elementwise kernel to run on each finished part",
    scalars="const int64_t *: the epilogue's",
    adds="int64_t: 0 if the product replaces c; else 1 or -1, which times it is added to c",
)
MATMUL_BLOCK = Struct(
    "kk_matmul_block",
    "The work of one call of a micro-kernel. Elements are adjacent along the rows of a and c.",
    depth="int64_t",
    rows="int64_t: from 1 to KK_MATMUL_ROWS",
    columns="int64_t",
    adds="int64_t: as in kk_matmul",
    a="const char *",
    a_pitch="int64_t",
    b="const char *",
    b_pitch="int64_t: to the next row of a panel",
    b_next="int64_t: to the next panel; for dots, to the next column",
    b_ahead="int64_t: from a row of a panel to what is prefetched while it is read",
    c="char *",
    c_pitch="int64_t",
)
MATMUL_KERNEL = Struct(
    "kk_matmul_kernel",
    "The micro-kernels of one type and ISA level.",
    lanes="int64_t",
    panel_columns="int64_t: a power of two",
    masks_edge="int64_t: `edge` reads no more of b than its columns; else whole vectors",
    panels="kk_matmul_function: for whole panels",
    low_panels="kk_matmul_function: the same, for up to KK_MATMUL_LOW_ROWS rows",
    one_row="kk_matmul_function: for whole groups of KK_MATMUL_ROW_PANELS, where b is not packed",
    edge="kk_matmul_function: for a part of one panel",
    dots="kk_matmul_function: for any columns of b, whose elements are adjacent",
)
WEIGHT = Struct(
    "kk_weight",
    "Where one weight lies. The link decides that, after its readers have been compiled.",
    all="const char *",
    offset="int64_t",
)
CONTRACTION = Struct(
    "kk_contraction",
    "A product with packed weights. Its arrays are a, b, and then the epilogue's.",
    kernels="const kk_contraction_kernel *: for each CPU level, without byte dots and with them",
    format="const kk_weight_format *",
    columns="int64_t",
    depth_rank="int64_t",
    depth_sizes="const int64_t *",
    depth_strides="const int64_t *: of a, in bytes",
    steps="const int64_t *: for each array, the bytes to the next column",
    epilogue="const kk_kernel *: an elementwise kernel that reads the sums and stores the results",
    scalars="const int64_t *: the epilogue's",
    sums_at="int64_t: among the epilogue's arrays",
)
WEIGHT_FORMAT = Struct(
    "kk_weight_format",
    "What a plan needs to know of packed weights. weights/formats.py describes them.",
    name="const char *",
    unit="int64_t: the depth is padded to a multiple of it",
    unit_bytes="int64_t: of one panel",
    a_size="int64_t: of an element",
    is_depthwise="int64_t",
)
CONTRACTION_KERNEL = Struct(
    "kk_contraction_kernel",
    "The micro-kernels of one format and ISA level. Each works on one panel.",
    lanes="int64_t",
    whole="const kk_contraction_function *: by the number of rows, less 1",
    last="const kk_contraction_function *: likewise, for the columns of the last panel",
    widen="kk_contraction_function: null; or it writes b to c as f32, which those two then read",
    narrow="const kk_contraction_function *: with `widen`, for 1 and 2 rows of b as it is packed",
)
SEGMENT = Struct(
    "kk_segment",
    "A stretch of the depth along which the left factor has one stride.",
    offset="int64_t: from the start of a row",
    length="int64_t: a multiple of the format's unit",
)
CONTRACTION_BLOCK = Struct(
    "kk_contraction_block",
    "The work of one call of such a micro-kernel.",
    rows="const char *const *: of a; KK_MATMUL_ROWS of them, whatever their number",
    segments="const kk_segment *",
    segment_count="int64_t",
    a_step="int64_t: if it is depthwise, the stride within a segment",
    columns="int64_t: of this panel",
    b="const char *",
    ahead="const char *: it prefetches from here on",
    ahead_step="int64_t: for each unit of the depth",
    c="char *: room for KK_MATMUL_ROWS rows of the whole panel",
    c_pitch="int64_t",
    adds="int64_t: the sums are added to c, and do not replace it",
)
PROLOGUE = Struct(
    "kk_prologue",
    "A product whose b is computed in tiles. The prologue's arrays follow the product's.",
    product="const kk_matmul *: it has elements in b, whose own data and strides mean nothing",
    size="int64_t: of an element",
    kernel="const kk_kernel *: elementwise; its last array is the tile",
    scalars="const int64_t *: the kernel's",
    first="int64_t: the kernel's first array",
    block="int64_t: it divides the depth",
    along_depth="int64_t: 1 if the axes are column, block, step; 0 for block, step, column",
    strides="const int64_t *: for each of the kernel's arrays, the bytes along those axes",
)
ATTENTION = Struct(
    "kk_attention",
    "softmax(q @ k) @ v. Arrays: q, k, v, the result, the epilogue's, the softmax's, ranges.",
    second="const kk_matmul *: the whole product with v; its strides are those of all the arrays",
    key_width="int64_t",
    size="int64_t: of an element",
    softmax="const kk_kernel *: its first layout has the lanes along the rows",
    softmax_at="int64_t: its first array",
    scalars="const int64_t *: the softmax's",
    scores_at="int64_t: the array from which that reads a tile",
    weights_at="int64_t: the one to which it writes it",
    ranges_at="int64_t: the array of each row's first column, before that of its end; or 0",
)
PLAN_REQUEST = Struct(
    "kk_plan_request",
    "Asks for the plans of a thread's calls on the CPU, as lines of JSON.",
    write="kk_plan_writer: gets a line in one or more stretches",
    lists_blocks="int64_t: a plan also tells where each of its blocks and pieces lies",
    processor="const char *: null for this machine; else a row of tuning, and no kernel is run",
    target="const char *: that machine's ISA level",
    threads="int64_t",
    cache_bytes="const int64_t *: of its first, second and last cache",
    times="int64_t: each step's site and time are reported in place of its plan",
)
IMAGE = Struct(
    "kk_image",
    "GPU code for one target.",
    target="const char *: such as sm_90, compute_90 or gfx942; PTX is listed as compute_",
    data="const void *: followed by a NUL",
    size="int64_t",
)
GPU_MODULE = Struct(
    "kk_gpu_module",
    "The GPU kernels of one variant, for one vendor.",
    image_count="int64_t",
    images="const kk_image *",
    kernel_count="int64_t",
    kernels="const char *const *",
    loaded="void **: one word, at first null, for the driver back end to use",
    multiplies="int64_t: its program has matrix products, which a BLAS may take",
)
GEMM_OPERAND = Struct(
    "kk_gemm_operand",
    "The matrices of one array of a `kk_gemm`. Strides are in bytes.",
    data="char *",
    type="int64_t: a float's row of `kk_types`",
    pitch="int64_t: to the next row",
    step="int64_t: to the next column",
    inner_stride="int64_t",
    outer_stride="int64_t",
)
GEMM = Struct(
    "kk_gemm",
    "c[m, n] = a[m, depth] @ b[depth, n] on a GPU, at each point of two batch axes.",
    m="int64_t",
    n="int64_t",
    depth="int64_t",
    inner_count="int64_t",
    outer_count="int64_t",
    operands="const kk_gemm_operand *: a, b and c",
)
INDEX_ERROR = Struct(
    "kk_index_error",
    "A check that has failed on a GPU.",
    message="const char *",
    variant="const char *",
)
RAISING = Struct(
    "kk_raising",
    "An exception that a program has raised on a GPU: all that `ral_raise` takes but its words.",
    exception="const char *",
    status="int64_t",
    count="int64_t",
)

COMPANION = Struct(
    "kk_companion",
    "What deferred code gets in place of its parent's runtime.",
    run="const void *: kk_run_for_parent",
    functions="const void *const *: those of the companion's runtime",
    **dict.fromkeys(PARENT_FUNCTIONS, "int64_t: its place among the parent's functions"),
    **dict.fromkeys(LATER_FUNCTIONS, "int64_t: likewise, or -1"),
)

STRUCTS = (
    BUFFER, PARAMETER, VARIANT, PYTHON, PYTHON_KERNEL, LIBRARY, NEST_OPERAND, TILE_OPERAND, TILE,
    KERNEL_OPERAND, CHANNEL, LAYOUT, KERNEL,
    IMAGE, GPU_MODULE,
    RUNTIME_TABLE, DEFERRED, JIT_REQUEST, MATMUL, MATMUL_BLOCK, MATMUL_KERNEL, OVERLOADS,
    GEMM_OPERAND, GEMM, INDEX_ERROR, RAISING, COMPANION, PLAN_REQUEST, CHUNKED_LOOP,
    WEIGHT, CONTRACTION, WEIGHT_FORMAT, CONTRACTION_KERNEL, SEGMENT, CONTRACTION_BLOCK, ATTENTION,
    PROLOGUE,
)  # fmt: skip

FUNCTION_TYPES = {
    "kk_jit_hook": "kk_jit_request *request",
    "kk_result_maker": "int64_t index, kk_buffer *result",
    "kk_plan_writer": "const char *text",
    "kk_program": "kk_call *call",
    "kk_chunk_function": "kk_call *call, const void *captured, int64_t start, int64_t stop, "
    "char *partials",
    "kk_matmul_function": "const kk_matmul_block *block",
    "kk_contraction_function": "const kk_contraction_block *block",
    "kk_tile_function": "const kk_tile *tile",
    "kk_merge_function": "int64_t sweep, char *into, const char *from, int64_t rows",
}


LEAD_STORAGE_BYTES = WORD * (len(BUFFER) + 2 * MAX_RANK)
"""What `broadcast` needs: a buffer, and its sizes and strides."""
