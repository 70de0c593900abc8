/* The core of both stand-in drivers. Each of cuda.c and hip.c is linked with its own copy.

   A function that gives an int gives a status. One lock is held for the whole of every call. */
#pragma once
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* The number, which the vendors share, then the names after CUDA_ERROR_ and after hipError. */
#define STATUSES(X)                                                                                \
    X(1, INVALID_VALUE, InvalidValue)                                                              \
    X(2, OUT_OF_MEMORY, OutOfMemory)                                                               \
    X(3, NOT_INITIALIZED, NotInitialized)                                                          \
    X(100, NO_DEVICE, NoDevice)                                                                    \
    X(101, INVALID_DEVICE, InvalidDevice)                                                          \
    X(200, INVALID_IMAGE, InvalidImage)                                                            \
    X(201, INVALID_CONTEXT, InvalidContext)                                                        \
    X(209, NO_BINARY_FOR_GPU, NoBinaryForGpu)                                                      \
    X(222, UNSUPPORTED_PTX_VERSION, InvalidImage)                                                  \
    X(400, INVALID_HANDLE, InvalidHandle)                                                          \
    X(401, ILLEGAL_STATE, IllegalState)                                                            \
    X(500, NOT_FOUND, NotFound)                                                                    \
    X(600, NOT_READY, NotReady)                                                                    \
    X(700, ILLEGAL_ADDRESS, IllegalAddress)                                                        \
    X(701, LAUNCH_OUT_OF_RESOURCES, LaunchOutOfResources)                                          \
    X(716, MISALIGNED_ADDRESS, MisalignedAddress)                                                  \
    X(719, LAUNCH_FAILED, LaunchFailure)                                                           \
    X(801, NOT_SUPPORTED, NotSupported)                                                            \
    X(900, STREAM_CAPTURE_UNSUPPORTED, StreamCaptureUnsupported)                                   \
    X(901, STREAM_CAPTURE_INVALIDATED, StreamCaptureInvalidated)                                   \
    X(902, STREAM_CAPTURE_MERGE, StreamCaptureMerge)                                               \
    X(903, STREAM_CAPTURE_UNMATCHED, StreamCaptureUnmatched)                                       \
    X(904, STREAM_CAPTURE_UNJOINED, StreamCaptureUnjoined)                                         \
    X(905, STREAM_CAPTURE_ISOLATION, StreamCaptureIsolation)                                       \
    X(906, STREAM_CAPTURE_IMPLICIT, StreamCaptureImplicit)                                         \
    X(907, CAPTURED_EVENT, CapturedEvent)                                                          \
    X(999, UNKNOWN, Unknown)

#define ENUMERATOR(number, name, hip_name) name = number,
enum { SUCCESS, STATUSES(ENUMERATOR) };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_) return status_;                                                               \
    } while (0)

/* Stores a result where the caller asks for it. */
#define GIVE(pointer, value) ((pointer) ? (*(pointer) = (value), SUCCESS) : INVALID_VALUE)

enum { MAX_DEVICES = 16, MAX_THREADS = 1024, MESSAGE_BYTES = 1024 };

typedef struct context context;
typedef struct stream stream;
typedef struct event event;
typedef struct graph graph;
typedef struct pool pool;
typedef struct module module;
typedef struct kernel kernel;
typedef struct blas_handle blas_handle;

/* What the front tells the core. */

extern const struct vendor {
    const char *name, *devices_variable, *visible_variable;
    uint64_t address_tag;
    bool is_hip; /* It needs no call to start it, and some of its limits differ. */
} vendor;

/* The numbers of its BLAS: an operation, the algorithm, compute types, and statuses. */
extern const struct blas {
    int as_is, algorithm, in_f32, in_f64;
    int not_initialized, invalid_value, execution_failed, not_supported;
} blas;

int current_context(context **result);

/* process.c: entering and leaving calls, settings, messages and handles. */

typedef struct entry_point {
    const char *name;
    int64_t calls;
    struct entry_point *next;
} entry_point;

int enter(entry_point *entry, bool starts_driver);
int leave(int status);
/* For work that runs outside any call. */
void lock_driver(void);
void unlock_driver(void);

#define ENTRY(starts_driver, name, parameters, call)                                               \
    EXPORT int name parameters {                                                                   \
        static entry_point entry_ = {#name};                                                       \
        int status_ = enter(&entry_, starts_driver);                                               \
        return leave(status_ ? status_ : (call));                                                  \
    }
#define API(name, parameters, call) ENTRY(vendor.is_hip, name, parameters, call)

/* A file that `simulate` reads after the process has gone. session.py has the same layout. */
extern struct ledger {
    int64_t allocations, bytes, faults, has_exited;
} *ledger;

extern int64_t memory_per_device;
extern bool has_pools;
extern int rocm_version;
extern int cuda_version; /* of the driver, as cuDriverGetVersion gives it */
/* The status of this thread's latest call, and from ROCm 7 on that of its latest failed one. */
extern _Thread_local int last_error;
extern int launch_log; /* A file descriptor, or -1. */

/* Prints why a call fails, keeps that for `explanation`, and gives the status back. */
int refuse(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
void explain(int status, const char *message);
const char *explanation(int status, const char *otherwise);

void *zeroed(size_t bytes);

/* An object is never freed, so that a stale handle is always told from a live one. */
typedef enum {
    CONTEXT,
    STREAM,
    EVENT,
    GRAPH,
    EXECUTABLE,
    POOL,
    MODULE,
    BLAS_HANDLE,
    KERNEL
} handle_kind;
void *new_handle(handle_kind kind, size_t bytes);
int check_handle(const void *handle, handle_kind kind);
int retire_handle(const void *handle, handle_kind kind);

/* devices.c */

struct context {
    int device, retained;
    uint64_t id;
    stream *legacy_stream;
    int fault; /* Not yet reported to the program. */
    char fault_message[MESSAGE_BYTES];
};

typedef struct {
    char architecture[32];
    int wave_size;
    int64_t used_bytes;
    context *primary;
    pool *default_pool;
} device;

extern device devices[MAX_DEVICES];
extern int device_count;

void find_devices(void);
int check_device(int ordinal);
int device_name(char *name, int length, int ordinal);
int create_context(context **result, int ordinal);
int destroy_context(context *context);
int retain_primary_context(context **result, int ordinal);
int release_primary_context(int ordinal);
/* An error of work that is running. The next call that waits for the context returns it. */
void fault(context *context, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int take_fault(context *context);

/* memory.c */

/* An address is a tag, the number of an allocation, and a place in a window around it. No host
   can follow one, and no plausible overrun reaches another allocation. */
enum { WINDOW_BITS = 36, TAG_SHIFT = 55 };
#define WINDOW_START (UINT64_C(1) << (WINDOW_BITS - 1))

typedef struct allocation {
    uint64_t address;
    int64_t size;
    char *storage; /* Null until its stream gets to the allocation, and again after the free. */
    context *context;
    bool is_owned;    /* By the program: it has not asked to free it. */
    bool is_reserved; /* Queued work or a graph may yet use it. */
    bool is_pooled, is_in_graph, is_on_host, is_mapped;
    struct allocation *next_on_host;
    int64_t traffic[2]; /* The bytes that a survey has seen loaded and stored in this launch. */
    int64_t repeats[2]; /* Those that the running block has come back for. */
    struct allocation *next_touched;
} allocation;

allocation *allocation_near(uint64_t address);
int find_allocation(allocation **result, uint64_t address);
void poison(char *storage, size_t bytes);
int allocate(uint64_t *result, size_t bytes);
int allocate_on_host(void **result, size_t bytes);
int allocate_in_order(uint64_t *result, size_t bytes, pool *pool, stream *handle);
int deallocate(uint64_t address, bool is_on_host);
int deallocate_in_order(uint64_t address, stream *handle);
void reclaim_memory(context *context);
int pointer_attribute(void *value, int attribute, uint64_t address);
int memory_info(size_t *free_bytes, size_t *total_bytes);
int create_pool(pool **result, const void *properties);
int default_pool(pool **result, int ordinal);

static inline bool is_device_address(uint64_t address) { return address >> TAG_SHIFT & 1; }

static inline bool holds(const allocation *a, uint64_t address, uint64_t bytes) {
    uint64_t offset = address - a->address;
    return offset <= (uint64_t)a->size && bytes <= a->size - offset;
}

/* copies.c */

typedef enum { ON_HOST, ON_DEVICE, ANYWHERE } place;
typedef struct {
    uint64_t address;
    place place;
    size_t pitch;
} copy_end;

#define HOST(pointer) ((copy_end){(uint64_t)(pointer), ON_HOST})
#define DEVICE(pointer) ((copy_end){(uint64_t)(pointer), ON_DEVICE})

int copy_in_order(copy_end to, copy_end from, size_t width, size_t rows, stream *handle);
int copy_now(copy_end to, copy_end from, size_t width, size_t rows);
int fill_in_order(uint64_t address, uint32_t value, size_t value_bytes, size_t count,
                  stream *handle);

/* streams.c */

typedef void task(context *context, void *data);

typedef struct work {
    struct work *next;
    task *run;
    _Alignas(16) char data[];
} work;

typedef struct {
    work *first, *last;
} work_list;

struct stream {
    context *context;
    bool is_blocking; /* It waits for the legacy stream, which waits for it. */
    uint64_t owner;   /* The thread, of a per-thread stream. */
    work_list queue;
    uint64_t queued, done;
    graph *capture;
    uint64_t captured, joined;
    stream *next;
};

struct event {
    context *context;
    bool is_timed, was_queried;
    stream *stream; /* Null until it is recorded. */
    uint64_t position;
    graph *capture;
    double milliseconds;
};

extern stream *all_streams;

stream *new_stream(context *context, bool is_blocking);
int create_stream(stream **result, unsigned flags);
int destroy_stream(stream *handle);
int find_stream(stream **result, stream *handle);
/* As `find_stream`, for a call that is about to add work. */
int open_stream(stream **result, stream *handle);
void append_work(work_list *list, task *run, const void *data, size_t bytes);
void enqueue(stream *stream, task *run, const void *data, size_t bytes);
void finish_stream(stream *stream);
/* Null means every context. */
void finish_context(context *context);
int synchronize_stream(stream *handle);
int synchronize_context(context *context);
int create_event(event **result, unsigned flags);
int record_event(event *event, stream *handle);
int wait_for_event(stream *handle, event *event);
int synchronize_event(event *event);
int query_event(event *event);

/* queries.c */
int query_stream(entry_point *entry, stream *handle);
void note_load_from_host(void);
#define STREAM_QUERY(name)                                                                         \
    EXPORT int name(stream *handle) {                                                              \
        static entry_point entry = {#name};                                                        \
        return query_stream(&entry, handle);                                                       \
    }
int elapsed_time(float *result, event *start, event *end);

/* graphs.c */

int begin_capture(stream *handle, int mode);
int end_capture(stream *handle, graph **result);
void abandon_capture(graph *capture);
int capture_status(stream *handle, int *result);
int exchange_capture_mode(int *mode);
/* For what a graph cannot hold. Like each refusal during a capture, it spoils the capture. */
int check_not_capturing(const char *action);
int check_capture(stream *stream);
int spoil_capture(graph *capture, int status, const char *action);
void capture_work(stream *stream, task *run, const void *data, size_t bytes);
int capture_wait(stream *stream, event *event);
int instantiate_graph(graph **result, graph *captured);
int launch_graph(graph *executable, stream *handle);

/* matrices.c */

enum { LDMATRIX, LDMATRIX_TRANS, MMA, MFMA_16, MFMA_32, WMMA_GFX11, WMMA_GFX12 };
enum { OF_F16, OF_BF16, OF_BYTES };

/* A lane's registers. The result replaces `c`. matrix_intrinsics.py has the same layout. */
typedef struct {
    uint32_t a[8], b[8], c[8];
    uint32_t instruction, type, is_a_signed, is_b_signed, saturates;
} fragments;

/* Null, or what is wrong. */
const char *run_matrix_instruction(fragments *const *wave, int lanes);

/* async_copies.c. All but the last are for the running thread. */

void start_copy(uint64_t to, uint64_t from, uint32_t bytes, int line);
void commit_copies(void);
void wait_for_copies(uint32_t groups_left, int line);
void check_copies_landed(void);
void forget_copies(int threads);

/* group_products.c. All but the last are for the running thread. */

/* group_intrinsics.py has the same layout. */
typedef struct {
    uint32_t columns, type, is_a_signed, is_b_signed, is_a_transposed, is_b_transposed;
} group_form;

void start_group_product(uint32_t *sums, uint64_t a, uint64_t b, const group_form *form, int line);
void commit_group_products(void);
void wait_for_group_products(uint32_t groups_left, int line);
/* A copy that has landed is hidden from wgmma until the next proxy fence. */
void hide_copies(void);
void show_copies(void);
void forget_group_products(int threads);

/* modules.c */

/* What a kernel's code reads and calls. intrinsics.py has the same layouts. */
typedef struct {
    uint32_t thread[3], block[3], block_size[3], grid_size[3], lane;
} registers;

typedef struct {
    char *(*access)(uint64_t address, uint32_t bytes, uint32_t align, uint32_t kind, int line);
    void (*barrier)(int line);
    uint32_t (*shuffle)(uint32_t value, uint32_t source_lane, uint32_t mask, int line);
    void (*bad_division)(int line);
    void (*declare_array)(int number, char *storage, uint32_t bytes, int is_constant);
    void (*matrix_instruction)(fragments *own, int line);
    void (*start_copy)(uint64_t to, uint64_t from, uint32_t bytes, int line);
    void (*commit_copies)(void);
    void (*wait_for_copies)(uint32_t groups_left, int line);
    void (*start_group_product)(uint32_t *sums, uint64_t a, uint64_t b, const group_form *form,
                                int line);
    void (*commit_group_products)(void);
    void (*wait_for_group_products)(uint32_t groups_left, int line);
    void (*show_copies)(void);
} services;

typedef struct {
    int count, *sizes;
} size_list;

struct kernel {
    module *module;
    context *context;
    char *name, *file;
    int first_line, max_threads, is_cooperative, flushes_denormals;
    size_list parameters, shared_arrays;
    /* Its code for the host: none at first, then quickly made, and optimised once it is hot. */
    void (*entry)(const uint64_t *arguments);
    registers *registers;
    bool is_optimised;
    int64_t steps;
    kernel *next;
};

int load_module(module **result, const void *image);
int unload_module(module *module);
int find_kernel(kernel **result, module *module, const char *name);
int compile_kernel(kernel *kernel, bool optimise);

/* blas.c. These give the statuses of the BLAS. */

#define GEMM_PARAMETERS                                                                            \
    (blas_handle * handle, int a_form, int b_form, int m, int n, int k, const void *alpha,         \
     uint64_t a, int a_type, int lda, int64_t a_next, uint64_t b, int b_type, int ldb,             \
     int64_t b_next, const void *beta, uint64_t c, int c_type, int ldc, int64_t c_next, int count, \
     int compute_type, int algorithm)
#define GEMM_ARGUMENTS                                                                             \
    (handle, a_form, b_form, m, n, k, alpha, a, a_type, lda, a_next, b, b_type, ldb, b_next, beta, \
     c, c_type, ldc, c_next, count, compute_type, algorithm)

int blas_create(blas_handle **result);
int blas_destroy(blas_handle *handle);
int blas_set_atomics(blas_handle *handle, int mode);
int blas_set_math_mode(blas_handle *handle, int mode);
int blas_set_stream(blas_handle *handle, stream *stream);
int blas_set_workspace(blas_handle *handle, uint64_t address, size_t bytes);
int blas_gemm GEMM_PARAMETERS;

/* compiler.c */

/* Asks server.py. The reply lasts until the next request. */
int ask_compiler(char **reply, const char *verb, int ordinal, const char *kernel_name,
                 const char *image, size_t image_bytes);
void forget_compiler(void);

/* survey.c */

extern int survey_log; /* A file descriptor, or -1 outside a survey. */

void note_in_survey(const char *format, ...) __attribute__((format(printf, 1, 2)));
void count_access(allocation *array, uint64_t address, uint32_t bytes, bool is_store);
/* `run_block` says whether the launch may go on. */
void survey_grid(uint64_t blocks, int threads, bool (*run_block)(uint64_t number));

/* launch.c, threads.c and access.c */

typedef struct {
    kernel *kernel;
    uint32_t grid_size[3], block_size[3];
    uint64_t arguments[]; /* Each starts on a new word. */
} launch;

#define LAUNCH_PARAMETERS                                                                          \
    (kernel * kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,         \
     unsigned block_y, unsigned block_z, unsigned shared_bytes, stream *handle, void **arguments,  \
     void **extra)
#define LAUNCH_ARGUMENTS                                                                           \
    (kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, handle, arguments,   \
     extra)

int launch_kernel LAUNCH_PARAMETERS;
int shared_memory_limit(void);
void run_grid(context *context, void *launch);

extern const services kernel_services;
extern struct running {
    kernel *kernel;
    int thread;
} running;

/* Ends the launch, from within one of its threads. */
_Noreturn void stop_kernel(int status, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* A table of constants, or an array on the running thread's stack. */
void declare_array(int number, char *storage, uint32_t bytes, int is_constant);
void reset_shared_memory(void);
void pass_barrier(void);
/* A kind is twice the LLVM address space, plus 1 for a store. */
enum { GLOBAL_LOAD = 2, SHARED_LOAD = 6, SHARED_STORE = 7 };
enum { SHARED_TAG = 7, MOST_SHARED_BYTES = 227 << 10 };
/* A descriptor of wgmma has only the low bits of an address. It is taken to be in this array. */
#define FIRST_SHARED_ARRAY ((uint64_t)SHARED_TAG << TAG_SHIFT | WINDOW_START)
const char *unchecked_shared_memory(void);
char *checked_access(uint64_t address, uint32_t bytes, uint32_t align, uint32_t kind, int line);
/* A store of 16 bytes to shared memory, where one more copy (1) or one less (-1) is now due. */
char *access_for_copy(uint64_t address, int change, int line);
