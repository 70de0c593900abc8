/* The life of a call: set up, check, run the program, clean up. */
#include "call.h"

#include <inttypes.h>

#include "cpu.h"
#include "gpu.h"

const kk_type kk_types[] = {KK_TYPES};
const int64_t kk_type_count = sizeof kk_types / sizeof *kk_types;

static const kk_context default_context = {.device = KK_DEVICE_CPU};

bool kk_call_begin(kk_call *call, const kk_variant *variant, const kk_context *context) {
    call->variant = variant;
    call->context = context ? context : &default_context;
    call->status = KK_OK;
    call->allocate_result = NULL;
    call->wants_only_shapes = false;
    call->before_long_work = NULL;
    call->is_on_host = NULL;
    call->gpu = NULL;
    call->nest.capacity = 0;
    call->blocks = NULL;
    call->arena_used = 0;
    call->arguments = kk_call_arena(call, (size_t)variant->parameter_count * sizeof(kk_buffer));
    call->results = kk_call_arena(call, (size_t)variant->result_count * sizeof(kk_result));
    if (call->status) return false;
    for (int64_t i = 0; i < variant->result_count; i++) call->results[i].is_given = false;
    return true;
}

bool kk_call_describe(kk_call *call, int64_t index, kk_buffer *buffer, void *data, int64_t rank) {
    const kk_parameter *parameter = &call->variant->parameters[index];
    bool is_open = parameter->passing == KK_PASS_UNRANKED;
    if (is_open ? rank < parameter->rank : rank != parameter->rank)
        return kk_fail(call, KK_WRONG_SHAPE, "%s.ndim is %" PRId64 "; expected %s%" PRId64,
                       parameter->name, rank, is_open ? "at least " : "", parameter->rank);
    if (rank > KK_MAX_RANK)
        return kk_fail(call, KK_WRONG_SHAPE, "%s.ndim is %" PRId64 "; expected at most %d",
                       parameter->name, rank, KK_MAX_RANK);
    int64_t *words = kk_call_arena(call, 2 * (size_t)rank * sizeof(int64_t));
    if (!words) return false;
    *buffer = (kk_buffer){data, rank, rank - parameter->rank, words, words + rank};
    return true;
}

bool kk_call_describe_as(kk_call *call, int64_t index, kk_buffer *buffer, const kk_buffer *given) {
    if (!kk_call_describe(call, index, buffer, given->data, given->rank)) return false;
    for (int64_t axis = 0; axis < given->rank; axis++) {
        buffer->sizes[axis] = given->sizes[axis];
        buffer->strides[axis] = given->strides[axis];
    }
    return true;
}

bool kk_call_finds_program(kk_call *call, const kk_variant *variant) {
    static const char *const device_names[] = {"the CPU", "CUDA", "HIP"};
    int64_t device = call->context->device;
    return variant->programs[device] ||
           kk_fail(call, KK_DEVICE_ERROR, "%s was built with no target for %s",
                   kk_this_library.name, device_names[device]);
}

void kk_call_run(kk_call *call) {
    if (call->status || !kk_check_arguments(call) || !kk_call_finds_program(call, call->variant))
        return;
    kk_program program = call->variant->programs[call->context->device];
    if (call->context->device != KK_DEVICE_CPU) {
        kk_gpu_run(call, program);
    } else if (kk_cpu.problem[0]) {
        kk_fail(call, KK_DEVICE_ERROR, "%s", kk_cpu.problem);
    } else {
        kk_float_mode mode = kk_float_mode_reset();
        program(call);
        kk_float_mode_restore(mode);
    }
}

int64_t kk_call_threads(const kk_call *call) {
    int64_t cap = call->context->threads;
    return cap ? kk_min(kk_cpu.threads, cap) : kk_cpu.threads;
}

void kk_call_end(kk_call *call) {
    if (call->blocks) kk_call_free_all(call);
}

const kk_buffer *ral_recv_input(kk_call *call, int64_t index) { return &call->arguments[index]; }

void ral_assert(kk_call *call, int64_t value, const char *message) {
    if (value < 0) kk_fail(call, KK_WRONG_SHAPE, "%s", message);
}

const kk_library *kk_api_kernelkiln_library(void) { return &kk_this_library; }
