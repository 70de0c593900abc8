/* The body of every `_mlir_ciface_` entry point: MLIR's descriptors in, and new ones out. */
#include <stdlib.h>
#include <string.h>

#include "core/call.h"
#include "core/check.h"
#include "core/describe.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/types.h"
#include "entry/run.h"
#include "gpu/memory.h"

typedef struct {
    void *allocated;
    char *aligned;
    int64_t offset;
    int64_t sizes_then_strides[];
} memref;

typedef struct {
    int64_t rank;
    memref *descriptor;
} unranked;

typedef struct {
    kk_call call;
    unranked *made; /* by result; the data hangs from each descriptor */
} ciface_call;

static size_t memref_bytes(int64_t rank) {
    return sizeof(memref) + 2 * (size_t)rank * sizeof(int64_t);
}

static size_t result_bytes(const kk_parameter *result) {
    return result->passing == KK_PASS_UNRANKED ? sizeof(unranked) : memref_bytes(result->rank);
}

static bool receive(kk_call *call, int64_t index, void **word) {
    const kk_parameter *parameter = &call->variant->parameters[index];
    kk_buffer *buffer = &call->arguments[index];
    if (kk_is_by_value(parameter)) return kk_call_describe(call, index, buffer, word, 0);
    bool is_unranked = parameter->passing == KK_PASS_UNRANKED && *word;
    unranked given = is_unranked ? *(unranked *)*word : (unranked){parameter->rank, *word};
    const memref *source = given.descriptor;
    if (!source)
        return kk_fail(call, KK_BAD_ARGUMENT, "the descriptor of %s is null", parameter->name);
    if (!kk_call_describe(call, index, buffer, NULL, given.rank)) return false;

    int64_t size = kk_types[parameter->type].size, offset;
    bool overflows = __builtin_mul_overflow(source->offset, size, &offset);
    for (int64_t axis = 0; axis < given.rank; axis++) {
        int64_t extent = buffer->sizes[axis] = source->sizes_then_strides[axis];
        int64_t stride = extent > 1 ? source->sizes_then_strides[given.rank + axis] : 0;
        overflows |= __builtin_mul_overflow(stride, size, &buffer->strides[axis]);
    }
    if (overflows) return kk_fail_out_of_reach(call, parameter->name);
    buffer->data =
        source->aligned ? (char *)((uintptr_t)source->aligned + (uintptr_t)offset) : NULL;
    return kk_check_buffer(call, index, buffer);
}

static char *allocate_result(kk_call *call, int64_t index, int64_t bytes) {
    const kk_buffer *buffer = &call->results[index].buffer;
    const kk_parameter *result = kk_result_parameter(call, index);
    size_t descriptor_bytes = memref_bytes(buffer->rank);
    memref *made = result->passing == KK_PASS_UNRANKED ? malloc(descriptor_bytes)
                                                       : kk_call_arena(call, descriptor_bytes);
    if (!made) return NULL;
    ((ciface_call *)call)->made[index] = (unranked){buffer->rank, made};
    made->allocated = made->aligned =
        call->gpu ? kk_gpu_allocate(call, bytes) : kk_allocate_with(call->context, bytes);
    made->offset = 0;
    for (int64_t axis = 0; axis < buffer->rank; axis++) {
        made->sizes_then_strides[axis] = buffer->sizes[axis];
        made->sizes_then_strides[buffer->rank + axis] =
            buffer->strides[axis] / kk_types[result->type].size;
    }
    return made->aligned;
}

/* Only now are the results touched, since the caller may have passed one as an argument too. */
static void hand_over(const kk_call *call, const unranked *made, char *results) {
    for (int64_t index = 0; index < call->variant->result_count; index++) {
        const kk_parameter *result = kk_result_parameter(call, index);
        bool is_unranked = result->passing == KK_PASS_UNRANKED;
        memref *descriptor = made[index].descriptor;
        if (!call->status) {
            memcpy(results, is_unranked ? (const void *)&made[index] : descriptor,
                   result_bytes(result));
        } else {
            memset(results, 0, result_bytes(result));
            if (descriptor) kk_api_free((kk_context *)call->context, descriptor->allocated);
            if (is_unranked) free(descriptor);
        }
        results += result_bytes(result);
    }
}

/* Each of `words` is a scalar, or the address of a descriptor. With no results, `results` is null.
 */
void kk_call_ciface(const kk_variant *variant, kk_context *context, char *results, void **words) {
    if (!results && variant->result_count) {
        kk_report(KK_BAD_ARGUMENT, "the pointer for the results is null");
        return;
    }
    unranked made[variant->result_count + 1];
    memset(made, 0, sizeof made);
    ciface_call own;
    own.made = made;
    kk_call *call = &own.call;
    bool is_ready = kk_call_begin(call, variant, context);
    for (int64_t i = 0; is_ready && i < variant->parameter_count; i++)
        is_ready = receive(call, i, &words[i]);
    call->allocate_result = allocate_result;
    kk_call_run(call);
    hand_over(call, made, results);
    kk_call_end(call);
    kk_report_call(call);
}
