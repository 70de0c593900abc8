#include "gpu/staging.h"

#include <string.h>

#include "core/integers.h"
#include "core/layout.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/types.h"
#include "gpu/capture.h"
#include "gpu/copy.h"
#include "gpu/driver.h"
#include "gpu/errors.h"
#include "gpu/memory.h"
#include "gpu/state.h"
#include "gpu/verdicts.h"
#include "gpu/waiting.h"

/* A host array is uploaded with its gaps, unless its footprint is so much larger than its elements
   that compacting it first is cheaper. */
#define MOST_FOOTPRINT_PER_BYTE 4
#define FREE_FOOTPRINT 4096
/* Such a copy keeps its address modulo this, so that a kernel takes the same path through it. */
#define WIDEST_ACCESS 16

typedef kk_staged_array array;

static bool is_aligned(const kk_buffer *buffer, int64_t size) {
    uintptr_t bits = (uintptr_t)buffer->data;
    for (int64_t axis = 0; axis < buffer->rank; axis++)
        if (buffer->sizes[axis] > 1) bits |= (uintptr_t)buffer->strides[axis];
    return bits % (uintptr_t)size == 0;
}

static bool check_device(kk_call *call, const array *own) {
    const kk_gpu *gpu = call->gpu;
    int ordinal = -1;
    int code = gpu->driver->pointer_attribute(&ordinal, KK_POINTER_ORDINAL, own->original.data);
    if (!code && ordinal == gpu->binding.ordinal) return true;
    if (!code && ordinal >= 0)
        return kk_fail(call, KK_DEVICE_ERROR, "%s is on %s:%d, but the call runs on %s", own->name,
                       gpu->driver->name, ordinal, gpu->place->name);
    /* What a graph allocates is not mapped until it runs. */
    if (kk_gpu_is_capturing(gpu)) return true;
    /* After a kernel has faulted, every query fails. */
    return (code <= KK_DRIVER_INVALID_VALUE || kk_gpu_check(call, code, "find %s", own->name)) &&
           kk_fail(call, KK_DEVICE_ERROR, "%s is not in the memory of %s", own->name,
                   gpu->place->name);
}

/* Gives the buffer gapless strides of its own, and returns its size in bytes. */
static int64_t compact(kk_call *call, const array *own) {
    kk_buffer *buffer = own->buffer;
    int64_t *strides = kk_call_arena(call, (size_t)buffer->rank * sizeof *strides);
    if (!strides) return 0;
    buffer->strides = strides;
    return kk_compact_like(call, buffer, &own->original, own->size, !own->is_result);
}

static bool place_at(kk_buffer *buffer, char *memory, int64_t size) {
    if (memory) kk_place_at(buffer, memory, size);
    return memory;
}

/* Whether a result overlaps an argument that was replaced by a copy. The program sees only that
   copy, so it would miss the overlap, and write the result straight over the argument. */
static bool overlaps_a_copied_argument(const array *first, const array *own) {
    kk_footprint written = kk_footprint_of(&own->original, own->size);
    for (const array *other = first; own->is_result && !other->is_result; other++) {
        if (other->is_on_host || other->buffer->data == other->original.data) continue;
        kk_footprint read = kk_footprint_of(&other->original, other->size);
        if (read.start < written.end && written.start < read.end) return true;
    }
    return false;
}

static void stage_on_device(kk_call *call, const array *own) {
    call->gpu->has_stand_ins |= own->is_result;
    if (place_at(own->buffer, kk_gpu_temporary(call, compact(call, own)), own->size) &&
        !own->is_result)
        kk_gpu_copy_buffer(call, own->buffer, &own->original, own->size);
}

/* Host memory with the layout of the array's device copy. */
static bool mirror(kk_call *call, const array *own, kk_buffer *image) {
    *image = *own->buffer;
    int64_t bytes = kk_footprint_bytes(kk_footprint_of(image, own->size));
    return place_at(image, kk_call_allocate(call, bytes), own->size);
}

static char *start_of(const kk_buffer *buffer, int64_t size) {
    return (char *)kk_footprint_of(buffer, size).start;
}

/* An element that is broadcast is copied only once. */
static void copy_each_once(const kk_staging *staging, kk_buffer to, kk_buffer from, int64_t size) {
    int64_t sizes[KK_MAX_RANK];
    for (int64_t axis = 0; axis < from.rank; axis++)
        sizes[axis] = from.strides[axis] ? from.sizes[axis] : 1;
    to.sizes = from.sizes = sizes;
    staging->copy_on_host(&to, &from, size);
}

static void stage_from_host(kk_call *call, const kk_staging *staging, const array *own) {
    kk_buffer *buffer = own->buffer, source = own->original;
    kk_footprint footprint = kk_footprint_of(buffer, own->size);
    int64_t bytes = compact(call, own), shift = 0;
    if (call->status) return;
    if (is_aligned(&source, own->size) &&
        (kk_footprint_bytes(footprint) - FREE_FOOTPRINT) / MOST_FOOTPRINT_PER_BYTE <= bytes) {
        buffer->strides = source.strides;
        bytes = kk_footprint_bytes(footprint), shift = (int64_t)(footprint.start % WIDEST_ACCESS);
    } else if (!own->is_result) {
        if (!mirror(call, own, &source)) return;
        copy_each_once(staging, source, own->original, own->size);
    }
    char *memory = kk_gpu_temporary(call, shift + bytes);
    if (!memory) return;
    kk_place_at(buffer, memory + shift, own->size);
    if (own->is_result) return;
    int code = call->gpu->driver->upload(memory + shift, start_of(&source, own->size),
                                         (size_t)bytes, call->gpu->stream);
    call->gpu->reads_host_memory |= kk_gpu_check(call, code, "store %s", own->name);
}

/* For one element on the host, in a call that does not wait. An upload might read it after the call
   has returned, so its bytes are passed to the driver by value, as the patterns of fills. */
static void stage_by_value(kk_call *call, const array *own) {
    const kk_gpu *gpu = call->gpu;
    uint32_t words[WIDEST_ACCESS / sizeof(uint32_t)] = {0};
    memcpy(words, own->original.data, (size_t)own->size);
    int64_t count = kk_ceil_div(own->size, sizeof *words);
    char *memory = own->buffer->data = kk_gpu_temporary(call, count * (int64_t)sizeof *words);
    for (int64_t i = 0; i < count && !call->status; i++)
        kk_gpu_check(call, gpu->driver->fill(memory + i * sizeof *words, words[i], 1, gpu->stream),
                     "store %s", own->name);
}

static void stage(kk_call *call, const kk_staging *staging, const array *own) {
    if (!own->is_on_host) {
        if (check_device(call, own) && (!is_aligned(own->buffer, own->size) ||
                                        overlaps_a_copied_argument(staging->arrays, own)))
            stage_on_device(call, own);
    } else if (kk_gpu_is_capturing(call->gpu)) {
        kk_fail(call, KK_DEVICE_ERROR, "%s is in host memory, so the call cannot be captured",
                own->name);
    } else if (!call->gpu->will_wait && !own->buffer->rank) {
        stage_by_value(call, own);
    } else {
        stage_from_host(call, staging, own);
    }
}

/* The verdict of a call that has failed is no reason to leave a copy half done. */
static bool wait_for_copy(kk_call *call) {
    if (!call->status) return kk_gpu_synchronize(call);
    return !call->gpu->driver->stream_synchronize(call->gpu->stream);
}

static void return_to_host(kk_call *call, const kk_staging *staging, const array *own) {
    kk_buffer landing = own->original;
    bool is_direct = own->buffer->strides == landing.strides && kk_is_gapless(&landing, own->size);
    if (!is_direct && !mirror(call, own, &landing)) return;
    kk_footprint footprint = kk_footprint_of(own->buffer, own->size);
    int code =
        call->gpu->driver->download(start_of(&landing, own->size), (char *)footprint.start,
                                    (size_t)kk_footprint_bytes(footprint), call->gpu->stream);
    if (kk_gpu_check(call, code, "fetch %s", own->name) && wait_for_copy(call) && !is_direct)
        staging->copy_on_host(&own->original, &landing, own->size);
}

/* What a program changed before it failed stays changed. */
static void return_written(kk_call *call, const kk_staging *staging, const array *own) {
    if (own->is_on_host)
        return_to_host(call, staging, own);
    else if (own->buffer->data != own->original.data)
        kk_gpu_copy_buffer(call, &own->original, own->buffer, own->size);
}

static void return_made_on_host(kk_call *call, const kk_staging *staging, int64_t index) {
    const kk_parameter *parameter = kk_result_parameter(call, index);
    kk_result *result = &call->results[index];
    array own = {&result->stand_in,
                 result->buffer,
                 parameter->name,
                 kk_types[parameter->type].size,
                 true,
                 true,
                 false};
    if (kk_footprint_bytes(kk_footprint_of(own.buffer, own.size)))
        return_to_host(call, staging, &own);
}

/* Lists those that hold any memory, and returns how many. */
static int64_t list_arrays(const kk_call *call, array *arrays) {
    const kk_variant *variant = call->variant;
    int64_t count = 0;
    for (int64_t i = 0; i < variant->parameter_count + variant->result_count; i++) {
        const kk_parameter *parameter = &variant->parameters[i];
        kk_result *result =
            i < variant->parameter_count ? NULL : &call->results[i - variant->parameter_count];
        if (result ? !result->is_given : parameter->passing == KK_PASS_SCALAR) continue;
        kk_buffer *buffer = result ? &result->buffer : &call->arguments[i];
        int64_t size = kk_types[parameter->type].size;
        bool is_on_host = call->is_on_host && call->is_on_host[i];
        if (kk_footprint_bytes(kk_footprint_of(buffer, size)))
            arrays[count++] = (array){buffer, *buffer,    parameter->name,      size,
                                      result, is_on_host, parameter->is_written};
    }
    return count;
}

static bool writes_to_host(const kk_call *call) {
    const kk_variant *variant = call->variant;
    int64_t count = variant->parameter_count + variant->result_count;
    for (int64_t i = 0; call->is_on_host && i < count; i++)
        if (call->is_on_host[i] &&
            (i >= variant->parameter_count || variant->parameters[i].is_written))
            return true;
    return false;
}

void kk_gpu_stage_arrays(kk_call *call, kk_staging *staging) {
    kk_gpu *gpu = call->gpu;
    if (kk_gpu_may_use(call, gpu->stream)) kk_gpu_report_verdicts(call);
    gpu->will_wait = writes_to_host(call);
    staging->count = list_arrays(call, staging->arrays);
    for (int64_t i = 0; i < staging->count && !call->status; i++)
        stage(call, staging, &staging->arrays[i]);
    staging->is_complete = !call->status;
}

void kk_gpu_return_arrays(kk_call *call, const kk_staging *staging) {
    kk_gpu *gpu = call->gpu;
    const array *end = staging->arrays + staging->count;
    /* No result reaches the host if a check has failed, even that of an earlier call. */
    if (!call->status && gpu->will_wait && (gpu->own_verdict || gpu->place->mailboxes)) {
        kk_gpu_synchronize(call);
        gpu->own_verdict = NULL;
    }
    for (const array *own = staging->arrays; own < end && staging->is_complete; own++)
        if (own->is_written) return_written(call, staging, own);
    for (int64_t i = 0; i < call->variant->result_count && !call->status; i++)
        if (kk_is_made_on_host(call, i)) return_made_on_host(call, staging, i);
    for (const array *own = staging->arrays; own < end && !call->status; own++) {
        if (own->is_result && own->is_on_host)
            return_to_host(call, staging, own);
        else if (own->is_result && own->buffer->data != own->original.data)
            kk_gpu_deliver(call, &own->original, own->buffer, own->size);
    }
    if (!call->status && gpu->own_verdict) kk_gpu_post_verdict(call);
    gpu->own_verdict = NULL;
    /* The caller may change or free its memory as soon as the call returns, even with an error. */
    if (gpu->reads_host_memory && call->status) gpu->driver->stream_synchronize(gpu->stream);
    if (gpu->reads_host_memory && !call->status) kk_gpu_synchronize(call);
}
