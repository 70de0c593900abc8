/* Written by `python -m kernelkiln.backend.abi_files` from kernelkiln.abi. */
#pragma once

#include <stdint.h>

#define KK_MAX_RANK 64
#define KK_MAX_LANES 64
#define KK_CACHE_LINE 64
#define KK_STREAMING_ALIGNMENT 16
#define KK_CPU_LEVEL_COUNT 3
#define KK_WIDE_PIECE_ROWS 4
#define KK_LONGEST_PIECE 32768
#define KK_LONGEST_CACHING_ROW 262144
#define KK_LONGEST_PIECE_ACROSS 256
#define KK_LONGEST_RING 8
#define KK_MOST_ORDERED_CHUNKS 256
#define KK_MATMUL_ROWS 6
#define KK_MATMUL_LOW_ROWS 4
#define KK_MATMUL_ROW_PANELS 4
#define KK_PANEL_COLUMNS 64
#define KK_FEWEST_SKIPPING_QUERIES 256
#define KK_MESSAGE_WORDS 32
#define KK_TYPES \
    {"bool", 1, 'b'}, {"i8", 1, 'i'}, {"i16", 2, 'i'}, {"i32", 4, 'i'}, {"i64", 8, 'i'}, {"u8", \
    1, 'u'}, {"u16", 2, 'u'}, {"u32", 4, 'u'}, {"u64", 8, 'u'}, {"f16", 2, 'f'}, {"bf16", 2, \
    'f'}, {"f32", 4, 'f'}, {"f64", 8, 'f'}, {"c64", 8, 'c'}, {"c128", 16, 'c'}

#ifdef __x86_64__
#define KK_CPU_TARGETS "x86-64", "x86-64-v3", "x86-64-v4"
#endif
#ifdef __aarch64__
#define KK_CPU_TARGETS "aarch64"
#endif

enum { KK_DEVICE_CPU, KK_DEVICE_CUDA, KK_DEVICE_HIP };
enum {
    KK_OK = 0,
    KK_WRONG_TYPE = 1,
    KK_WRONG_SHAPE = 2,
    KK_BAD_INDEX = 3,
    KK_NO_MEMORY = 4,
    KK_DEVICE_ERROR = 5,
    KK_BAD_ARGUMENT = 6,
    KK_NOT_COMPILED = 7,
    KK_INTERRUPTED = 8,
    KK_BAD_VALUE = 9,
    KK_OVERFLOW = 10,
    KK_ZERO_DIVISION = 11,
    KK_RAISED = 12,
};
enum {
    KK_PASS_SCALAR = 0,
    KK_PASS_RANKED = 1,
    KK_PASS_UNRANKED = 2,
};
enum {
    KK_SIZED_BY_SHAPES = 0,
    KK_SIZED_BY_VALUES = 1,
    KK_SIZED_BY_DATA = 2,
};
enum {
    KK_ACCESS_READ = 0,
    KK_ACCESS_POSITION = 1,
    KK_ACCESS_WRITE = 2,
};
enum {
    KK_GROUP_PARALLEL = 0,
    KK_GROUP_REDUCED = 1,
};
enum {
    KK_SPAN_PARALLEL = 1,
    KK_SPAN_REDUCED = 2,
};

#define KK_VERDICTS KK_BAD_INDEX, KK_BAD_VALUE, KK_OVERFLOW, KK_ZERO_DIVISION, KK_WRONG_SHAPE, KK_RAISED, KK_INTERRUPTED
#define KK_OFFER (-1)
#define KK_DELIVERY_THREADS 256

typedef int kk_status;
typedef struct kk_call kk_call;
typedef struct kk_context kk_context;
typedef struct kk_allocator kk_allocator;
typedef struct kk_nest kk_nest;
typedef struct kk_buffer kk_buffer;
typedef struct kk_parameter kk_parameter;
typedef struct kk_variant kk_variant;
typedef struct kk_python kk_python;
typedef struct kk_python_kernel kk_python_kernel;
typedef struct kk_library kk_library;
typedef struct kk_nest_operand kk_nest_operand;
typedef struct kk_tile_operand kk_tile_operand;
typedef struct kk_tile kk_tile;
typedef struct kk_kernel_operand kk_kernel_operand;
typedef struct kk_channel kk_channel;
typedef struct kk_layout kk_layout;
typedef struct kk_kernel kk_kernel;
typedef struct kk_image kk_image;
typedef struct kk_gpu_module kk_gpu_module;
typedef struct kk_runtime kk_runtime;
typedef struct kk_deferred kk_deferred;
typedef struct kk_jit_request kk_jit_request;
typedef struct kk_matmul kk_matmul;
typedef struct kk_matmul_block kk_matmul_block;
typedef struct kk_matmul_kernel kk_matmul_kernel;
typedef struct kk_overloads kk_overloads;
typedef struct kk_gemm_operand kk_gemm_operand;
typedef struct kk_gemm kk_gemm;
typedef struct kk_index_error kk_index_error;
typedef struct kk_raising kk_raising;
typedef struct kk_companion kk_companion;
typedef struct kk_plan_request kk_plan_request;
typedef struct kk_chunked_loop kk_chunked_loop;
typedef struct kk_weight kk_weight;
typedef struct kk_contraction kk_contraction;
typedef struct kk_weight_format kk_weight_format;
typedef struct kk_contraction_kernel kk_contraction_kernel;
typedef struct kk_segment kk_segment;
typedef struct kk_contraction_block kk_contraction_block;
typedef struct kk_attention kk_attention;
typedef struct kk_prologue kk_prologue;
typedef void (*kk_jit_hook)(kk_jit_request *request);
typedef void (*kk_result_maker)(int64_t index, kk_buffer *result);
typedef void (*kk_plan_writer)(const char *text);
typedef void (*kk_program)(kk_call *call);
typedef void (*kk_chunk_function)(kk_call *call, const void *captured, int64_t start, int64_t stop, char *partials);
typedef void (*kk_matmul_function)(const kk_matmul_block *block);
typedef void (*kk_contraction_function)(const kk_contraction_block *block);
typedef void (*kk_tile_function)(const kk_tile *tile);
typedef void (*kk_merge_function)(int64_t sweep, char *into, const char *from, int64_t rows);

/* An array. With no data, and strides in elements, it stands for the shape of `...`. */
struct kk_buffer {
    char *data;
    int64_t rank;
    int64_t lead; /* how many of the axes are `...` */
    int64_t *sizes;
    int64_t *strides; /* in bytes */
};

/* A parameter or a result of a variant. */
struct kk_parameter {
    const char *name;
    int64_t type; /* a position in kk_types */
    int64_t passing;
    int64_t rank; /* not counting `...` */
    const int64_t *extents; /* a static extent, or -1 - i for symbol i; null for a result */
    int64_t is_written; /* the program may change this argument */
};

/* One kernel for one choice of types. */
struct kk_variant {
    const char *name;
    int64_t parameter_count;
    int64_t result_count;
    const kk_parameter *parameters; /* the parameters, then the results */
    int64_t symbol_count;
    const char *const *symbols;
    const kk_program *programs; /* by device; null where it was not built */
    const kk_gpu_module *const *modules; /* by device; null where there are no images */
    int64_t written_count; /* of its parameters */
    int64_t sized_by; /* what the shapes of its results depend on */
};

/* The little of CPython and NumPy that a call needs. The loader fills it in. */
struct kk_python {
    int64_t head_size; /* of the header that every object starts with */
    void *ndarray;
    void *float_type;
    void *int_type;
    void *tuple_type;
    void *true_object;
    void *false_object;
    void *none_object;
    void *out_keyword;
    void *const *dtypes; /* by type */
    void *const *exceptions; /* by status */
    void *PyArray_NewFromDescr;
    void *PyErr_CheckSignals;
    void *PyErr_SetString;
    void *PyEval_RestoreThread;
    void *PyEval_SaveThread;
    void *PyFloat_AsDouble;
    void *PyLong_AsLongLongAndOverflow;
    void *PyLong_AsVoidPtr;
    void *PyObject_VectorcallMethod;
    void *PyTuple_GetItem;
    void *PyTuple_New;
    void *PyTuple_SetItem;
    void *PyTuple_Size;
    void *Py_DecRef;
    void *Py_IncRef;
    void *raise_own; /* takes the address of a kk_raised. It and the next came with version 2 */
    void *PyObject_CallFunction;
    void *not_implemented; /* it and the rest came with the export kernelkiln_callback */
    void *PyDict_GetItem;
    void *PyErr_Clear;
    void *PyLong_FromLongLong;
    void *PyObject_CallFunctionObjArgs;
};

/* One Python function. Its `self` is an integer that holds this struct's address. */
struct kk_python_kernel {
    int64_t variant_count;
    const kk_variant *const *variants; /* the first whose types match is called */
    int64_t returns_tuple; /* 2 if the results have names */
    void *slow_path; /* the name of `self`'s method for other calls; null if arguments are checked */
    void *results_type; /* the class of tuple that gives those. It is there only if they have any */
    void *described; /* what a shortcut gets for this kernel, or null */
    void *shortcuts; /* a dict of functions, by the type of an array */
};

/* What the loader finds in a library. The version stays first. */
struct kk_library {
    int64_t version;
    const char *name;
    const char *manifest; /* JSON */
    int64_t cpu_levels; /* a bit for each level that was built */
    int64_t variant_count;
    const kk_variant *const *variants;
    kk_python *python;
    const void *python_call; /* the METH_FASTCALL function behind every kernel */
    const kk_runtime *runtime;
    kk_jit_hook *jit_hook; /* the loader fills it in */
    const char *export_names; /* those of `abi.EXPORTS`, with spaces between */
    void *const *exports; /* their addresses */
    const char *weights;
    int64_t weight_bytes;
};

/* One array given to `collapse`. Its byte stride along each named axis follows it. */
struct kk_nest_operand {
    char *data;
    int64_t weight; /* how much its strides count when the axes are sorted */
    const kk_buffer *lead; /* has its `...` axes; null if it does not vary along them */
    int64_t lead_scale; /* multiplies their strides */
};

/* One array within a tile. Its elements are adjacent along a row, unless it is uniform. */
struct kk_tile_operand {
    char *data;
    int64_t pitch; /* from one row to the next */
    int64_t step; /* from one lane to the next, for positions */
    int64_t ahead; /* from an element to the memory that is best prefetched meanwhile */
};

/* The work of one call of a CPU kernel. Vector lanes run along its width. */
struct kk_tile {
    int64_t rows;
    int64_t width;
    int64_t sweep; /* -1 for all of them, if the tile holds the whole of the reduced axes */
    int64_t first; /* this piece starts its rows */
    int64_t last; /* this piece writes the results that do not span the reduced axes */
    int64_t streaming; /* the results are too large to be worth caching */
    int64_t alignment_mask; /* a reduced row streams from where these bits of its result are 0 */
    int64_t adds; /* with a row in each lane, `sweep` adds to its state, and does not replace it */
    int64_t may_repeat; /* no result is also an argument, so an element can be computed twice */
    char *const *states; /* by sweep; earlier ones are read, and `sweep`'s own is written */
    char *cache; /* scratch memory for values that one sweep leaves to a later one */
    char *carries; /* what the scans of one piece leave to the next, unless this is the `first` */
    const int64_t *scalars;
    const kk_tile_operand *operands;
};

/* How a CPU kernel uses one array. */
struct kk_kernel_operand {
    int64_t access;
    int64_t size; /* of an element */
    int64_t span;
};

/* An array's place among those whose elements lie by turns in memory. */
struct kk_channel {
    int64_t count; /* 1 if it is alone */
    int64_t number;
    int64_t first; /* the array with number 0 */
};

/* The code of a CPU kernel for one arrangement of its arrays. */
struct kk_layout {
    int64_t lanes; /* the group that lies along the width of a tile */
    const int64_t *uniform; /* for each array, whether it is the same in every lane */
    const int64_t *transposed; /* or null; by array, 1 or -1 if it takes that many elements a step */
    const kk_channel *channels; /* for each array, or null if none are interleaved */
    int64_t unrolled_width; /* the columns of one unrolled iteration, at the widest ISA level */
    int64_t rows; /* the most rows that an iteration covers */
    int64_t lookups; /* the gathers of each element whose lanes must be loaded one by one */
    int64_t cache_bytes; /* for each element of the reduced axes; for a procedure, in all */
    const kk_tile_function *functions; /* by CPU level */
};

/* A fused region, compiled for the CPU. */
struct kk_kernel {
    const kk_kernel_operand *operands;
    int64_t layout_count;
    const kk_layout *layouts; /* the most specialised first */
    int64_t has_rows; /* some axes are reduced */
    int64_t sweep_count; /* of the sweeps that reduce */
    int64_t state_bytes; /* the most that one sweep produces for one row */
    int64_t carry_bytes; /* what its scans carry for one row; with any, pieces must run in order */
    int64_t recurs; /* it carries a state that it only writes at the end, and not for an empty row */
    int64_t scan_cost; /* the part of `cost` that waits for the element before */
    const kk_merge_function *merge; /* by CPU level */
    int64_t cost; /* simple instructions for one element */
    int64_t steps_at; /* the scalar that multiplies a procedure's cost; -1 for any other kernel */
    int64_t tile_size; /* the user's choice of elements in a tile, or 0 */
};

/* GPU code for one target. */
struct kk_image {
    const char *target; /* such as sm_90, compute_90 or gfx942; PTX is listed as compute_ */
    const void *data; /* followed by a NUL */
    int64_t size;
};

/* The GPU kernels of one variant, for one vendor. */
struct kk_gpu_module {
    int64_t image_count;
    const kk_image *images;
    int64_t kernel_count;
    const char *const *kernels;
    void **loaded; /* one word, at first null, for the driver back end to use */
    int64_t multiplies; /* its program has matrix products, which a BLAS may take */
};

/* The runtime, as deferred code gets it. */
struct kk_runtime {
    int64_t version; /* a hash of its sources */
    const char *symbols; /* the functions' mangled names, with spaces between them */
    const void *const *functions;
};

/* A variant that is compiled at its first call. */
struct kk_deferred {
    int64_t format_version;
    const char *code; /* a module as IR text */
    void **compiled; /* one word, at first null, for the runtime to use */
};

/* What the runtime asks of the loader's hook, and the answer. */
struct kk_jit_request {
    const kk_deferred *deferred;
    const char *target; /* the ISA level or the GPU in use */
    kk_program program; /* left null on failure */
    int64_t status; /* of such a failure */
    char *reason; /* room for a clause that explains it */
    int64_t reason_bytes;
};

/* c[m, n] = a[m, depth] @ b[depth, n]. Its arrays are a, b, c, and then the epilogue's. */
struct kk_matmul {
    const kk_matmul_kernel *kernels; /* by CPU level */
    int64_t m;
    int64_t n;
    int64_t depth;
    const int64_t *strides; /* for each array, the bytes to the next row and to the next column */
    const kk_kernel *epilogue; /* null, or an elementwise kernel to run on each finished part */
    const int64_t *scalars; /* the epilogue's */
    int64_t adds; /* 0 if the product replaces c; else 1 or -1, which times it is added to c */
};

/* The work of one call of a micro-kernel. Elements are adjacent along the rows of a and c. */
struct kk_matmul_block {
    int64_t depth;
    int64_t rows; /* from 1 to KK_MATMUL_ROWS */
    int64_t columns;
    int64_t adds; /* as in kk_matmul */
    const char *a;
    int64_t a_pitch;
    const char *b;
    int64_t b_pitch; /* to the next row of a panel */
    int64_t b_next; /* to the next panel; for dots, to the next column */
    int64_t b_ahead; /* from a row of a panel to what is prefetched while it is read */
    char *c;
    int64_t c_pitch;
};

/* The micro-kernels of one type and ISA level. */
struct kk_matmul_kernel {
    int64_t lanes;
    int64_t panel_columns; /* a power of two */
    int64_t masks_edge; /* `edge` reads no more of b than its columns; else whole vectors */
    kk_matmul_function panels; /* for whole panels */
    kk_matmul_function low_panels; /* the same, for up to KK_MATMUL_LOW_ROWS rows */
    kk_matmul_function one_row; /* for whole groups of KK_MATMUL_ROW_PANELS, where b is not packed */
    kk_matmul_function edge; /* for a part of one panel */
    kk_matmul_function dots; /* for any columns of b, whose elements are adjacent */
};

/* All variants of one kernel. */
struct kk_overloads {
    const char *name;
    int64_t variant_count;
    const kk_variant *const *variants;
};

/* The matrices of one array of a `kk_gemm`. Strides are in bytes. */
struct kk_gemm_operand {
    char *data;
    int64_t type; /* a float's row of `kk_types` */
    int64_t pitch; /* to the next row */
    int64_t step; /* to the next column */
    int64_t inner_stride;
    int64_t outer_stride;
};

/* c[m, n] = a[m, depth] @ b[depth, n] on a GPU, at each point of two batch axes. */
struct kk_gemm {
    int64_t m;
    int64_t n;
    int64_t depth;
    int64_t inner_count;
    int64_t outer_count;
    const kk_gemm_operand *operands; /* a, b and c */
};

/* A check that has failed on a GPU. */
struct kk_index_error {
    const char *message;
    const char *variant;
};

/* An exception that a program has raised on a GPU: all that `ral_raise` takes but its words. */
struct kk_raising {
    const char *exception;
    int64_t status;
    int64_t count;
};

/* What deferred code gets in place of its parent's runtime. */
struct kk_companion {
    const void *run; /* kk_run_for_parent */
    const void *const *functions; /* those of the companion's runtime */
    int64_t recv_input; /* its place among the parent's functions */
    int64_t output; /* its place among the parent's functions */
    int64_t send_output; /* its place among the parent's functions */
    int64_t refuse; /* its place among the parent's functions */
    int64_t is_running; /* its place among the parent's functions */
    int64_t read_scalar; /* its place among the parent's functions */
    int64_t verdict_word; /* its place among the parent's functions */
    int64_t raise; /* likewise, or -1 */
};

/* Asks for the plans of a thread's calls on the CPU, as lines of JSON. */
struct kk_plan_request {
    kk_plan_writer write; /* gets a line in one or more stretches */
    int64_t lists_blocks; /* a plan also tells where each of its blocks and pieces lies */
    const char *processor; /* null for this machine; else a row of tuning, and no kernel is run */
    const char *target; /* that machine's ISA level */
    int64_t threads;
    const int64_t *cache_bytes; /* of its first, second and last cache */
    int64_t times; /* each step's site and time are reported in place of its plan */
};

/* A loop of a native program whose range may be cut into chunks. */
struct kk_chunked_loop {
    kk_chunk_function run;
    const void *captured; /* what it uses of the program's values */
    int64_t start;
    int64_t stop;
    int64_t multiple; /* of the turns in each chunk but the last */
    int64_t cost; /* of a turn, in simple instructions */
    char *partials; /* null, or room for the results of KK_MOST_ORDERED_CHUNKS chunks */
    int64_t partial_bytes; /* for each chunk */
};

/* Where one weight lies. The link decides that, after its readers have been compiled. */
struct kk_weight {
    const char *all;
    int64_t offset;
};

/* A product with packed weights. Its arrays are a, b, and then the epilogue's. */
struct kk_contraction {
    const kk_contraction_kernel *kernels; /* for each CPU level, without byte dots and with them */
    const kk_weight_format *format;
    int64_t columns;
    int64_t depth_rank;
    const int64_t *depth_sizes;
    const int64_t *depth_strides; /* of a, in bytes */
    const int64_t *steps; /* for each array, the bytes to the next column */
    const kk_kernel *epilogue; /* an elementwise kernel that reads the sums and stores the results */
    const int64_t *scalars; /* the epilogue's */
    int64_t sums_at; /* among the epilogue's arrays */
};

/* What a plan needs to know of packed weights. weights/formats.py describes them. */
struct kk_weight_format {
    const char *name;
    int64_t unit; /* the depth is padded to a multiple of it */
    int64_t unit_bytes; /* of one panel */
    int64_t a_size; /* of an element */
    int64_t is_depthwise;
};

/* The micro-kernels of one format and ISA level. Each works on one panel. */
struct kk_contraction_kernel {
    int64_t lanes;
    const kk_contraction_function *whole; /* by the number of rows, less 1 */
    const kk_contraction_function *last; /* likewise, for the columns of the last panel */
    kk_contraction_function widen; /* null; or it writes b to c as f32, which those two then read */
    const kk_contraction_function *narrow; /* with `widen`, for 1 and 2 rows of b as it is packed */
};

/* A stretch of the depth along which the left factor has one stride. */
struct kk_segment {
    int64_t offset; /* from the start of a row */
    int64_t length; /* a multiple of the format's unit */
};

/* The work of one call of such a micro-kernel. */
struct kk_contraction_block {
    const char *const *rows; /* of a; KK_MATMUL_ROWS of them, whatever their number */
    const kk_segment *segments;
    int64_t segment_count;
    int64_t a_step; /* if it is depthwise, the stride within a segment */
    int64_t columns; /* of this panel */
    const char *b;
    const char *ahead; /* it prefetches from here on */
    int64_t ahead_step; /* for each unit of the depth */
    char *c; /* room for KK_MATMUL_ROWS rows of the whole panel */
    int64_t c_pitch;
    int64_t adds; /* the sums are added to c, and do not replace it */
};

/* softmax(q @ k) @ v. Arrays: q, k, v, the result, the epilogue's, the softmax's, ranges. */
struct kk_attention {
    const kk_matmul *second; /* the whole product with v; its strides are those of all the arrays */
    int64_t key_width;
    int64_t size; /* of an element */
    const kk_kernel *softmax; /* its first layout has the lanes along the rows */
    int64_t softmax_at; /* its first array */
    const int64_t *scalars; /* the softmax's */
    int64_t scores_at; /* the array from which that reads a tile */
    int64_t weights_at; /* the one to which it writes it */
    int64_t ranges_at; /* the array of each row's first column, before that of its end; or 0 */
};

/* A product whose b is computed in tiles. The prologue's arrays follow the product's. */
struct kk_prologue {
    const kk_matmul *product; /* it has elements in b, whose own data and strides mean nothing */
    int64_t size; /* of an element */
    const kk_kernel *kernel; /* elementwise; its last array is the tile */
    const int64_t *scalars; /* the kernel's */
    int64_t first; /* the kernel's first array */
    int64_t block; /* it divides the depth */
    int64_t along_depth; /* 1 if the axes are column, block, step; 0 for block, step, column */
    const int64_t *strides; /* for each of the kernel's arrays, the bytes along those axes */
};

/* A name in assembly gets no prefix from the compiler, as one in C may. */
#define KK_QUOTED(text) #text
#define KK_SPELT(macro) KK_QUOTED(macro)
#define KK_LINKED_AS(name) __asm__(KK_SPELT(__USER_LABEL_PREFIX__) name)

/* An argument. A scalar is a rank-0 array in host memory. */
const kk_buffer *ral_recv_input(kk_call *call, int64_t index)
    KK_LINKED_AS("ral_recv_input___host___i64___ptr");

/* Hands over a finished result. */
void ral_send_output_cpu(kk_call *call, int64_t index, const kk_buffer *buffer)
    KK_LINKED_AS("ral_send_output___cpu___i64_ptr___void");
void ral_send_output_cuda(kk_call *call, int64_t index, const kk_buffer *buffer)
    KK_LINKED_AS("ral_send_output___cuda___i64_ptr___void");
void ral_send_output_hip(kk_call *call, int64_t index, const kk_buffer *buffer)
    KK_LINKED_AS("ral_send_output___hip___i64_ptr___void");

/* Its first element. */
char *ral_buffer_data(kk_call *call, const kk_buffer *buffer)
    KK_LINKED_AS("ral_buffer_data___host___ptr___ptr");

/* The extent of an axis, counted from the first one after `...`. */
int64_t ral_buffer_size(kk_call *call, const kk_buffer *buffer, int64_t axis)
    KK_LINKED_AS("ral_buffer_size___host___ptr_i64___i64");

/* The byte stride of such an axis. */
int64_t ral_buffer_stride(kk_call *call, const kk_buffer *buffer, int64_t axis)
    KK_LINKED_AS("ral_buffer_stride___host___ptr_i64___i64");

/* The broadcast `...` of the first `sized` buffers, at the rank of all `count`. */
const kk_buffer *ral_broadcast(kk_call *call, void *storage, int64_t sized, int64_t count, const kk_buffer *const *buffers)
    KK_LINKED_AS("ral_broadcast___host___ptr_i64_i64_ptr___ptr");

/* The product of the `...` extents. */
int64_t ral_lead_count(kk_call *call, const kk_buffer *lead)
    KK_LINKED_AS("ral_lead_count___host___ptr___i64");

/* Their product, which must not overflow. */
int64_t ral_compute_range(kk_call *call, int64_t count, int64_t bytes)
    KK_LINKED_AS("ral_compute_range___host___i64_i64___i64");

/* Their sum, which must not overflow. */
int64_t ral_add_extents(kk_call *call, int64_t first, int64_t second)
    KK_LINKED_AS("ral_add_extents___host___i64_i64___i64");

/* Reports a wrong shape if `value` is negative. */
void ral_assert(kk_call *call, int64_t value, const char *message)
    KK_LINKED_AS("ral_assert___host___i64_ptr___void");

/* Reports that status unless `is_bad` is 0. */
void ral_check(kk_call *call, int64_t is_bad, int64_t status, const char *message)
    KK_LINKED_AS("ral_check___host___i64_i64_ptr___void");

/* Reports an exception of the program's own. loader/errors.py describes its form. */
void ral_raise(kk_call *call, int64_t status, const char *exception, int64_t count, const int64_t *words)
    KK_LINKED_AS("ral_raise___host___i64_ptr_i64_ptr___void");

/* Where a kernel may leave a verdict, for the next wait to report. */
char *ral_index_error_word_cuda(kk_call *call)
    KK_LINKED_AS("ral_index_error_word___cuda______ptr");
char *ral_index_error_word_hip(kk_call *call)
    KK_LINKED_AS("ral_index_error_word___hip______ptr");

/* Likewise, but for this call alone, and with room for a message's numbers. */
char *ral_own_verdict_cuda(kk_call *call)
    KK_LINKED_AS("ral_own_verdict___cuda______ptr");
char *ral_own_verdict_hip(kk_call *call)
    KK_LINKED_AS("ral_own_verdict___hip______ptr");

/* Where a kernel finds the call's ticket once it has been interrupted. */
char *ral_stop_word_cuda(kk_call *call, int64_t may_never_end)
    KK_LINKED_AS("ral_stop_word___cuda___i64___ptr");
char *ral_stop_word_hip(kk_call *call, int64_t may_never_end)
    KK_LINKED_AS("ral_stop_word___hip___i64___ptr");

/* That number, after `stop_word`. */
int64_t ral_ticket_cuda(kk_call *call)
    KK_LINKED_AS("ral_ticket___cuda______i64");
int64_t ral_ticket_hip(kk_call *call)
    KK_LINKED_AS("ral_ticket___hip______i64");

/* Waits for the device, and copies from it. */
void ral_fetch_cuda(kk_call *call, void *to, const char *data, int64_t bytes)
    KK_LINKED_AS("ral_fetch___cuda___ptr_ptr_i64___void");
void ral_fetch_hip(kk_call *call, void *to, const char *data, int64_t bytes)
    KK_LINKED_AS("ral_fetch___hip___ptr_ptr_i64___void");

/* An i64 from the device, once it is written; 0 after a failure. */
int64_t ral_read_scalar_cpu(kk_call *call, const char *data)
    KK_LINKED_AS("ral_read_scalar___cpu___ptr___i64");
int64_t ral_read_scalar_cuda(kk_call *call, const char *data)
    KK_LINKED_AS("ral_read_scalar___cuda___ptr___i64");
int64_t ral_read_scalar_hip(kk_call *call, const char *data)
    KK_LINKED_AS("ral_read_scalar___hip___ptr___i64");

/* Whether a loop goes on: its condition holds, and the call has not failed. */
int64_t ral_is_running(kk_call *call, int64_t condition)
    KK_LINKED_AS("ral_is_running___host___i64___i64");

/* Whether the call has failed. */
int64_t ral_has_failed(kk_call *call)
    KK_LINKED_AS("ral_has_failed___host______i64");

/* The ISA level whose copy of a native program runs; -1 if the call fails. */
int64_t ral_cpu_level_cpu(kk_call *call)
    KK_LINKED_AS("ral_cpu_level___cpu______i64");

/* In simple instructions. A loop with less work is one chunk. */
int64_t ral_least_shared_work_cpu(kk_call *call, int64_t has_results)
    KK_LINKED_AS("ral_least_shared_work___cpu___i64___i64");

/* Runs a loop on the pool's threads, and gives the number of its chunks. */
int64_t ral_run_chunks_cpu(kk_call *call, const kk_chunked_loop *loop)
    KK_LINKED_AS("ral_run_chunks___cpu___ptr___i64");

/* A result's buffer. `in_place` has a bit for each argument that it may overwrite. */
const kk_buffer *ral_output_cpu(kk_call *call, int64_t index, const kk_buffer *lead, const int64_t *sizes, int64_t in_place)
    KK_LINKED_AS("ral_output___cpu___i64_ptr_ptr_i64___ptr");
const kk_buffer *ral_output_cuda(kk_call *call, int64_t index, const kk_buffer *lead, const int64_t *sizes, int64_t in_place)
    KK_LINKED_AS("ral_output___cuda___i64_ptr_ptr_i64___ptr");
const kk_buffer *ral_output_hip(kk_call *call, int64_t index, const kk_buffer *lead, const int64_t *sizes, int64_t in_place)
    KK_LINKED_AS("ral_output___hip___i64_ptr_ptr_i64___ptr");

/* Before `output`: that argument may be the start of the result, in the same memory. */
void ral_may_extend(kk_call *call, int64_t index, int64_t argument)
    KK_LINKED_AS("ral_may_extend___host___i64_i64___void");

/* Reports a wrong shape as `output` would, but allocates nothing. */
void ral_check_output(kk_call *call, int64_t index, const kk_buffer *lead, const int64_t *sizes)
    KK_LINKED_AS("ral_check_output___host___i64_ptr_ptr___void");

/* Runs deferred code on this call's inputs and outputs. The first call compiles it. */
void ral_jit_execute(kk_call *call, const kk_deferred *deferred)
    KK_LINKED_AS("ral_jit_execute___host___ptr___void");

/* The same bytes where the device can read them, until the call ends. */
char *ral_constant_cpu(kk_call *call, const void *data, int64_t bytes)
    KK_LINKED_AS("ral_constant___cpu___ptr_i64___ptr");
char *ral_constant_cuda(kk_call *call, const void *data, int64_t bytes)
    KK_LINKED_AS("ral_constant___cuda___ptr_i64___ptr");
char *ral_constant_hip(kk_call *call, const void *data, int64_t bytes)
    KK_LINKED_AS("ral_constant___hip___ptr_i64___ptr");

/* Memory that ends with the call at the latest. */
char *ral_alloc_cpu(kk_call *call, int64_t bytes)
    KK_LINKED_AS("ral_alloc___cpu___i64___ptr");
char *ral_alloc_cuda(kk_call *call, int64_t bytes)
    KK_LINKED_AS("ral_alloc___cuda___i64___ptr");
char *ral_alloc_hip(kk_call *call, int64_t bytes)
    KK_LINKED_AS("ral_alloc___hip___i64___ptr");

/* Gives such memory back early. */
void ral_dealloc_cpu(kk_call *call, char *data)
    KK_LINKED_AS("ral_dealloc___cpu___ptr___void");
void ral_dealloc_cuda(kk_call *call, char *data)
    KK_LINKED_AS("ral_dealloc___cuda___ptr___void");
void ral_dealloc_hip(kk_call *call, char *data)
    KK_LINKED_AS("ral_dealloc___hip___ptr___void");

/* Sorts and merges axes. `groups` has an entry for `...` and each size, then the nest's `site`,
   `whole_read` and `whole_written`. */
const kk_nest *ral_collapse(kk_call *call, const kk_buffer *lead, int64_t rank, const int64_t *sizes, const int64_t *groups, int64_t count, const int64_t *operands)
    KK_LINKED_AS("ral_collapse___host___ptr_i64_ptr_ptr_i64_ptr___ptr");

/* Runs a CPU kernel. */
void ral_run_tiles_cpu(kk_call *call, const kk_kernel *kernel, const kk_nest *nest, const int64_t *scalars)
    KK_LINKED_AS("ral_run_tiles___cpu___ptr_ptr_ptr___void");

/* Multiplies matrices at each point of a nest over their batch axes. */
void ral_matmul_f32_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch)
    KK_LINKED_AS("ral_matmul_f32___cpu___ptr_ptr___void");

/* Multiplies matrices at each point of a nest over their batch axes. */
void ral_matmul_f64_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch)
    KK_LINKED_AS("ral_matmul_f64___cpu___ptr_ptr___void");

/* Multiplies matrices at each point of a nest over their batch axes. */
void ral_matmul_i32_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch)
    KK_LINKED_AS("ral_matmul_i32___cpu___ptr_ptr___void");

/* Multiplies matrices at each point of a nest over their batch axes. */
void ral_matmul_i64_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch)
    KK_LINKED_AS("ral_matmul_i64___cpu___ptr_ptr___void");

/* Its rows are the nest's parallel axes, and its groups the reduced ones. */
void ral_contract_cpu(kk_call *call, const kk_contraction *work, const kk_nest *nest)
    KK_LINKED_AS("ral_contract___cpu___ptr_ptr___void");

/* Multiplies by a factor that is computed in tiles, at each point of a nest. */
void ral_prologue_matmul_cpu(kk_call *call, const kk_prologue *work, const kk_nest *batch)
    KK_LINKED_AS("ral_prologue_matmul___cpu___ptr_ptr___void");

/* Runs attention at each point of a nest, a few queries at a time. */
void ral_attend_cpu(kk_call *call, const kk_attention *work, const kk_nest *batch)
    KK_LINKED_AS("ral_attend___cpu___ptr_ptr___void");

/* Which of the module's images runs on this GPU. */
int64_t ral_image_number_cuda(kk_call *call, const kk_gpu_module *module)
    KK_LINKED_AS("ral_image_number___cuda___ptr___i64");
int64_t ral_image_number_hip(kk_call *call, const kk_gpu_module *module)
    KK_LINKED_AS("ral_image_number___hip___ptr___i64");

/* Whether the vendor's BLAS has taken the product, and queued it. */
int64_t ral_gemm_cuda(kk_call *call, const kk_gemm *work)
    KK_LINKED_AS("ral_gemm___cuda___ptr___i64");
int64_t ral_gemm_hip(kk_call *call, const kk_gemm *work)
    KK_LINKED_AS("ral_gemm___hip___ptr___i64");

/* How many axes a group has left. Axis 0 is the innermost. */
int64_t ral_nest_rank(kk_call *call, const kk_nest *nest, int64_t group)
    KK_LINKED_AS("ral_nest_rank___host___ptr_i64___i64");

/* The product of the extents from `axis` outward. */
int64_t ral_nest_count(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis)
    KK_LINKED_AS("ral_nest_count___host___ptr_i64_i64___i64");

/* An axis's extent; 1 past the rank. */
int64_t ral_nest_size(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis)
    KK_LINKED_AS("ral_nest_size___host___ptr_i64_i64___i64");

/* An array's byte stride along an axis; 0 past the rank. */
int64_t ral_nest_stride(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis, int64_t operand)
    KK_LINKED_AS("ral_nest_stride___host___ptr_i64_i64_i64___i64");

/* An array's byte offset at a position among the axes from `axis` outward. */
int64_t ral_nest_offset(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis, int64_t operand, int64_t position)
    KK_LINKED_AS("ral_nest_offset___host___ptr_i64_i64_i64_i64___i64");

/* An array's first element. */
char *ral_nest_data(kk_call *call, const kk_nest *nest, int64_t operand)
    KK_LINKED_AS("ral_nest_data___host___ptr_i64___ptr");

/* Queues a GPU kernel. Each argument starts a word. */
void ral_launch_cuda(kk_call *call, const kk_gpu_module *module, int64_t kernel, int64_t blocks, int64_t threads, int64_t count, int64_t *arguments)
    KK_LINKED_AS("ral_launch___cuda___ptr_i64_i64_i64_i64_ptr___void");
void ral_launch_hip(kk_call *call, const kk_gpu_module *module, int64_t kernel, int64_t blocks, int64_t threads, int64_t count, int64_t *arguments)
    KK_LINKED_AS("ral_launch___hip___ptr_i64_i64_i64_i64_ptr___void");

kk_status kk_api_last_status(void);
const char *kk_api_last_error(void);
void kk_api_free(kk_context *ctx, void *pointer);
kk_context *kk_api_context_create(void);
void kk_api_context_destroy(kk_context *ctx);
kk_status kk_api_context_set_threads(kk_context *ctx, int64_t threads);
kk_status kk_api_context_set_device(kk_context *ctx, const char *device, void *stream);
kk_status kk_api_context_set_allocator(kk_context *ctx, const kk_allocator *allocator);
kk_status kk_api_context_preload(kk_context *ctx);
kk_status kk_api_context_synchronize(kk_context *ctx);
const kk_library *kk_api_kernelkiln_library(void);
const void *kk_api_kernelkiln_last_raised(void);
kk_status kk_api_kernelkiln_shapes(kk_context *ctx, const kk_variant *variant, kk_buffer *arrays);
kk_status kk_api_kernelkiln_call(kk_context *ctx, const kk_variant *variant, const kk_buffer *arrays, const void *is_on_host);
kk_status kk_api_kernelkiln_call_from_python(kk_context *ctx, const kk_variant *variant, const kk_buffer *arrays, const void *is_on_host);
kk_status kk_api_kernelkiln_call_making_results(kk_context *ctx, const kk_variant *variant, const kk_buffer *arguments, const void *is_on_host, void *maker);
kk_status kk_api_kernelkiln_allocate(kk_context *ctx, int64_t bytes, char **data);
kk_status kk_api_kernelkiln_locate(kk_context *ctx, const void *data, int64_t *ordinal);
kk_status kk_api_kernelkiln_order(kk_context *ctx, void *waiting, void *awaited);
kk_status kk_api_kernelkiln_mark(kk_context *ctx, void **event);
int64_t kk_api_kernelkiln_has_passed(kk_context *ctx, void *event);
int64_t kk_api_kernelkiln_is_capturing(kk_context *ctx);
int64_t kk_api_kernelkiln_exchange_capture_mode(kk_context *ctx, int64_t mode);
kk_status kk_api_kernelkiln_lasting_stream(kk_context *ctx, void **stream);
kk_status kk_api_kernelkiln_drain(kk_context *ctx);
void kk_api_kernelkiln_set_package_folders(const char *folders);
kk_status kk_api_kernelkiln_report_plans(const kk_plan_request *request);
const void *kk_api_kernelkiln_callback(const char *name);
