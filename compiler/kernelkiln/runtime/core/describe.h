/* Fills in the buffer of one of a call's arguments or results. */
#pragma once

#include "core/call.h"
#include "core/check.h"
#include "core/memory.h"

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
