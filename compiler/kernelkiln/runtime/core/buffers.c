/* What a program may ask about arrays and their `...` axes. */
#include "core/call.h"
#include "core/integers.h"
#include "core/status.h"

const kk_buffer *ral_recv_input(kk_call *call, int64_t index) { return &call->arguments[index]; }

char *ral_buffer_data(kk_call *call, const kk_buffer *buffer) {
    (void)call;
    return buffer->data;
}

int64_t ral_buffer_size(kk_call *call, const kk_buffer *buffer, int64_t axis) {
    (void)call;
    return buffer->sizes[buffer->lead + axis];
}

int64_t ral_buffer_stride(kk_call *call, const kk_buffer *buffer, int64_t axis) {
    (void)call;
    return buffer->strides[buffer->lead + axis];
}

static int64_t fail_too_large(kk_call *call) {
    kk_fail(call, KK_NO_MEMORY, "an array's size does not fit in 64 bits");
    return 0;
}

int64_t ral_compute_range(kk_call *call, int64_t count, int64_t bytes) {
    int64_t product;
    return __builtin_mul_overflow(count, bytes, &product) ? fail_too_large(call) : product;
}

int64_t ral_add_extents(kk_call *call, int64_t first, int64_t second) {
    int64_t sum;
    return __builtin_add_overflow(first, second, &sum) ? fail_too_large(call) : sum;
}

const kk_buffer *ral_broadcast(kk_call *call, void *storage, int64_t sized, int64_t count,
                               const kk_buffer *const *buffers) {
    int64_t rank = 0;
    for (int64_t i = 0; i < count; i++) rank = kk_max(rank, buffers[i]->lead);
    kk_buffer *shape = storage;
    int64_t *words = (int64_t *)(shape + 1), stride = 1;
    *shape = (kk_buffer){NULL, rank, rank, words, words + rank};
    for (int64_t back = 1; back <= rank; back++) {
        int64_t size = 1;
        for (int64_t i = 0; i < sized && size == 1; i++)
            if (back <= buffers[i]->lead) size = buffers[i]->sizes[buffers[i]->lead - back];
        shape->sizes[rank - back] = size;
        shape->strides[rank - back] = stride;
        stride = ral_compute_range(call, size, stride);
    }
    return shape;
}

int64_t ral_lead_count(kk_call *call, const kk_buffer *lead) {
    return lead->rank ? ral_compute_range(call, lead->sizes[0], lead->strides[0]) : 1;
}
