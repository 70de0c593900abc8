#include "core/layout.h"

#include "core/integers.h"

kk_footprint kk_footprint_of(const kk_buffer *buffer, int64_t size) {
    kk_footprint footprint = {(uintptr_t)buffer->data, (uintptr_t)buffer->data + (uintptr_t)size};
    for (int64_t axis = 0; axis < buffer->rank; axis++) {
        if (buffer->sizes[axis] == 0) return (kk_footprint){0, 0};
        uintptr_t reach = (uintptr_t)(buffer->sizes[axis] - 1) * (uintptr_t)buffer->strides[axis];
        *(buffer->strides[axis] < 0 ? &footprint.start : &footprint.end) += reach;
    }
    return footprint;
}

bool kk_may_overlap_itself(const kk_buffer *buffer, int64_t size) {
    for (int64_t axis = 0; axis < buffer->rank; axis++) {
        int64_t stride = kk_abs(buffer->strides[axis]), finer = size;
        for (int64_t other = 0; other < buffer->rank; other++) {
            int64_t step = kk_abs(buffer->strides[other]);
            if (other != axis && step <= stride) finer += step * (buffer->sizes[other] - 1);
        }
        if (buffer->sizes[axis] > 1 && stride < finer) return true;
    }
    return false;
}

bool kk_is_gapless(const kk_buffer *buffer, int64_t size) {
    if (kk_may_overlap_itself(buffer, size)) return false;
    int64_t bytes = size;
    for (int64_t axis = 0; axis < buffer->rank; axis++) bytes *= buffer->sizes[axis];
    return bytes == kk_footprint_bytes(kk_footprint_of(buffer, size));
}

void kk_place_at(kk_buffer *buffer, char *memory, int64_t size) {
    buffer->data = memory + ((uintptr_t)buffer->data - kk_footprint_of(buffer, size).start);
}

int64_t kk_make_dense(kk_call *call, kk_buffer *buffer, int64_t size) {
    int64_t bytes = size;
    for (int64_t axis = buffer->rank; axis--;) {
        buffer->strides[axis] = bytes;
        bytes = ral_compute_range(call, buffer->sizes[axis], bytes);
    }
    return bytes;
}

int64_t kk_compact_like(kk_call *call, kk_buffer *buffer, const kk_buffer *model, int64_t size,
                        bool keeps_broadcasts) {
    int64_t finest_first[KK_MAX_RANK], bytes = size;
    for (int64_t count = 0; count < model->rank; count++) {
        int64_t axis = model->rank - 1 - count, step = kk_abs(model->strides[axis]), at = count;
        for (; at > 0 && kk_abs(model->strides[finest_first[at - 1]]) > step; at--)
            finest_first[at] = finest_first[at - 1];
        finest_first[at] = axis;
    }
    for (int64_t i = 0; i < model->rank; i++) {
        int64_t axis = finest_first[i], stride = model->strides[axis];
        bool is_broadcast = keeps_broadcasts && stride == 0;
        buffer->strides[axis] = is_broadcast ? 0 : stride < 0 ? -bytes : bytes;
        if (!is_broadcast) bytes = ral_compute_range(call, model->sizes[axis], bytes);
    }
    return bytes;
}
