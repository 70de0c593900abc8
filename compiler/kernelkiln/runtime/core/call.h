/* One call of a kernel, from whichever entry point. It is the context of the compiled program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/abi.h"
#include "core/integers.h"
#include "core/nest.h"

#define KK_MESSAGE_BYTES 512
#define KK_ALIGNMENT 64
/* In simple instructions. Less work than this is over before anyone loses patience. */
#define KK_LONG_WORK (INT64_C(1) << 30)

typedef struct {
    const char *name;
    int64_t size;
    char kind; /* NumPy's letter */
} kk_type;

extern const kk_type kk_types[];
extern const int64_t kk_type_count;
extern const kk_library kk_this_library;

/* The header declares it too, and says what each part does. */
struct kk_allocator {
    void *(*allocate)(void *user, size_t bytes, void *stream);
    void (*release)(void *user, void *pointer, void *stream);
    void *user;
};

struct kk_context {
    kk_allocator allocator; /* all null for the library's own */
    int64_t device;
    int64_t threads; /* 0 for the default */
    int64_t ordinal; /* of the GPU; -1 for the stream's, or else the thread's current one */
    void *stream;
};

typedef struct {
    kk_buffer buffer;
    bool is_given;      /* by the caller, before the program runs */
    kk_buffer stand_in; /* written in its place if it overlaps an argument */
} kk_result;

typedef struct kk_block kk_block;
typedef struct kk_gpu kk_gpu;

struct kk_call {
    const kk_variant *variant;
    const kk_context *context;
    kk_status status;
    kk_buffer *arguments;
    kk_result *results;

    /* The entry point's own memory for a result whose shape is now known. Null is a failure. */
    char *(*allocate_result)(kk_call *call, int64_t index, int64_t bytes);
    /* The call ends once that has been asked for every result. */
    bool wants_only_shapes;
    /* If not null, called before work that takes long. */
    void (*before_long_work)(kk_call *call);
    /* If not null, called on the caller's thread before each turn of a loop, and between the tiles
       of a very long dispatch. It may fail the call. */
    void (*between_steps)(kk_call *call);
    /* If not null, the call runs for a parent library, which has this place for a GPU's verdict. */
    char *(*parents_verdict_word)(kk_call *call);
    uint64_t turns; /* of all its loops on a GPU */

    /* Null, or for each parameter and result, whether a GPU call finds it in host memory. */
    const bool *is_on_host;

    kk_gpu *gpu; /* while the thread is turned to a device */
    kk_nest nest;
    kk_block *blocks;
    size_t arena_used;
    char message[KK_MESSAGE_BYTES];
    _Alignas(KK_ALIGNMENT) char arena[4096];
};

/* call.c. After `kk_call_begin`, the entry point fills in the arguments and any given results. */
bool kk_call_begin(kk_call *call, const kk_variant *variant, const kk_context *context);
void kk_call_run(kk_call *call);
void kk_call_end(kk_call *call);
/* The most threads that this call may use. */
int64_t kk_call_threads(const kk_call *call);
/* The call, if a dispatch of so many simple instructions should be able to end early; else null. */
kk_call *kk_call_to_watch(kk_call *call, double work);
/* Fails the call unless the variant was built for its device. */
bool kk_call_finds_program(kk_call *call, const kk_variant *variant);

/* arrays.c. Fills in the arguments and the results, one buffer for each. */
void kk_call_begin_with(kk_call *call, const kk_variant *variant, const kk_context *context,
                        const kk_buffer *arrays, const bool *is_on_host);

/* status.c. The first failure of a call stands. These return false. */
__attribute__((format(printf, 3, 4), cold)) bool kk_fail(kk_call *call, kk_status status,
                                                         const char *format, ...);
bool kk_fail_no_memory(kk_call *call, int64_t bytes);
bool kk_fail_out_of_reach(kk_call *call, const char *array);
/* Sets what `last_status` and `last_error` give this thread. */
kk_status kk_report(kk_status status, const char *message);

typedef struct {
    char text[160];
} kk_shape_text;
kk_shape_text kk_spell_shape(int64_t rank, const int64_t *sizes);

/* check.c */
bool kk_check_arguments(kk_call *call);
__attribute__((cold)) bool kk_fail_wrong_rank(kk_call *call, const kk_parameter *parameter,
                                              int64_t rank);
/* Whether a description that did not come from NumPy can be that of an array at all. */
bool kk_check_buffer(kk_call *call, int64_t parameter, const kk_buffer *buffer);

/* memory.c. Whatever a call allocates ends with it at the latest. */
void *kk_allocate(int64_t bytes);
/* From the context's allocator, if it has one. `kk_release_with` gives it back. */
void *kk_allocate_with(const kk_context *context, int64_t bytes);
void kk_release_with(const kk_context *context, void *pointer);
void *kk_call_allocate(kk_call *call, int64_t bytes);
void kk_call_free_all(kk_call *call);

/* outputs.c. Whether a result is being written over an argument. */
bool kk_overwrites_argument(const kk_call *call);
/* For the instances of `output` and `send_output`. */
const kk_buffer *kk_output(kk_call *call, int64_t index, const kk_buffer *lead,
                           const int64_t *sizes, int64_t in_place,
                           char *(*allocate)(kk_call *call, int64_t bytes));

/* Small bookkeeping, which rarely needs the heap. Null is a failure, already recorded. */
static inline void *kk_call_arena(kk_call *call, size_t bytes) {
    if (bytes > sizeof call->arena - call->arena_used)
        return kk_call_allocate(call, (int64_t)bytes);
    void *start = call->arena + call->arena_used;
    call->arena_used += (bytes + 7) & ~(size_t)7;
    return start;
}

/* Whether a dispatch should go on. `watched` is as `kk_call_to_watch` gives it. */
static inline bool kk_goes_on(kk_call *watched, int64_t thread) {
    if (__builtin_expect(!watched, true)) return true;
    if (!thread && !watched->status) watched->between_steps(watched);
    return !__atomic_load_n(&watched->status, __ATOMIC_RELAXED);
}

/* Makes room for a buffer's sizes and strides, once its rank is seen to suit its parameter. */
static inline bool kk_call_describe(kk_call *call, int64_t index, kk_buffer *buffer, void *data,
                                    int64_t rank) {
    const kk_parameter *parameter = &call->variant->parameters[index];
    int64_t most = parameter->passing == KK_PASS_UNRANKED ? KK_MAX_RANK : parameter->rank;
    if (rank < parameter->rank || rank > most)
        return kk_fail_wrong_rank(call, parameter, rank), false;
    int64_t *words = kk_call_arena(call, 2 * (size_t)rank * sizeof(int64_t));
    if (!words) return false;
    *buffer = (kk_buffer){data, rank, rank - parameter->rank, words, words + rank};
    return true;
}

/* The same for an array whose sizes and byte strides can be copied as they are. */
static inline bool kk_call_describe_as(kk_call *call, int64_t index, kk_buffer *buffer,
                                       const kk_buffer *given) {
    if (!kk_call_describe(call, index, buffer, given->data, given->rank)) return false;
    for (int64_t axis = 0; axis < given->rank; axis++) {
        buffer->sizes[axis] = given->sizes[axis];
        buffer->strides[axis] = given->strides[axis];
    }
    return true;
}

/* C passes f16, bf16 and complex scalars differently or not at all, so those go by address. */
static inline bool kk_is_by_value(const kk_parameter *parameter) {
    const kk_type *type = &kk_types[parameter->type];
    return parameter->passing == KK_PASS_SCALAR && type->kind != 'c' &&
           !(type->kind == 'f' && type->size == 2);
}

static inline const kk_parameter *kk_result_parameter(const kk_call *call, int64_t index) {
    return &call->variant->parameters[call->variant->parameter_count + index];
}
