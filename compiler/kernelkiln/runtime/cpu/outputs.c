/* The results of a program on the CPU. */
#include "core/outputs.h"
#include "core/call.h"
#include "core/types.h"
#include "cpu/copy.h"

const kk_buffer *ral_output_cpu(kk_call *call, int64_t index, const kk_buffer *lead,
                                const int64_t *sizes, int64_t in_place) {
    return kk_output(call, index, lead, sizes, in_place, ral_alloc_cpu);
}

void ral_send_output_cpu(kk_call *call, int64_t index, const kk_buffer *buffer) {
    const kk_buffer *destination = &call->results[index].buffer;
    if (call->status || buffer == destination) return;
    kk_copy_buffer(destination, buffer, kk_types[kk_result_parameter(call, index)->type].size);
}
