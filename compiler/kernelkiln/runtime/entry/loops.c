/* What a program asks before each turn of a loop, on any device. */
#include "core/call.h"
#include "gpu/waiting.h"

int64_t ral_is_running(kk_call *call, int64_t condition) {
    if (call->status || !condition) return false;
    if (call->gpu) kk_gpu_count_turn(call);
    if (call->between_steps && !call->status) call->between_steps(call);
    return !call->status;
}

int64_t ral_has_failed(kk_call *call) { return call->status != KK_OK; }
