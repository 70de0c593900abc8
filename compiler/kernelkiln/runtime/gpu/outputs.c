/* The results of a program on a GPU. */
#include "core/outputs.h"
#include "core/call.h"
#include "core/layout.h"
#include "core/types.h"
#include "gpu/both_vendors.h"
#include "gpu/copy.h"
#include "gpu/memory.h"
#include "gpu/state.h"

static const kk_buffer *output(kk_call *call, int64_t index, const kk_buffer *lead,
                               const int64_t *sizes, int64_t in_place) {
    const kk_buffer *buffer = kk_output(call, index, lead, sizes, in_place, kk_gpu_temporary);
    /* A call that only asks for shapes is on no device. */
    if (call->gpu && buffer == &call->results[index].stand_in) call->gpu->has_stand_ins = true;
    if (call->status || !call->gpu || !kk_is_made_on_host(call, index)) return buffer;
    /* Staging fetches it from there. */
    kk_buffer *on_device = &call->results[index].stand_in;
    int64_t size = kk_types[kk_result_parameter(call, index)->type].size;
    *on_device = *buffer;
    on_device->data = kk_gpu_temporary(call, kk_footprint_bytes(kk_footprint_of(buffer, size)));
    return on_device;
}

static void send_output(kk_call *call, int64_t index, const kk_buffer *buffer) {
    const kk_buffer *destination = &call->results[index].buffer;
    if (call->status || buffer == destination || kk_is_made_on_host(call, index)) return;
    kk_gpu_deliver(call, destination, buffer,
                   kk_types[kk_result_parameter(call, index)->type].size);
}

/* clang-format off */
KK_FOR_BOTH_VENDORS(const kk_buffer *, output,
                    (kk_call *call, int64_t index, const kk_buffer *lead, const int64_t *sizes,
                     int64_t in_place),
                    (call, index, lead, sizes, in_place))
KK_FOR_BOTH_VENDORS(void, send_output, (kk_call *call, int64_t index, const kk_buffer *buffer),
                    (call, index, buffer))
