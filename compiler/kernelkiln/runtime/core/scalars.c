/* Data that steers the host program: conditions, bounds, and the verdicts of checks. */
#include <string.h>

#include "core/call.h"
#include "core/status.h"
#include "gpu/gpu.h"

#define TURNS_BETWEEN_WAITS 4096

int64_t ral_read_scalar_cpu(kk_call *call, const char *data) {
    if (call->status) return 0;
    /* A loop of small steps can be long work too. */
    if (call->before_long_work) call->before_long_work(call);
    int64_t value;
    memcpy(&value, data, sizeof value);
    return value;
}

static int64_t read_scalar(kk_call *call, const char *data) {
    if (call->status) return 0;
    const kk_gpu *gpu = call->gpu;
    if (kk_gpu_is_capturing(gpu))
        return kk_fail(call, KK_DEVICE_ERROR,
                       "%s branches on its data, so it must wait for the device, and cannot be "
                       "captured in a graph",
                       call->variant->name);
    int64_t value = 0;
    int code = gpu->driver->download(&value, data, sizeof value, gpu->stream);
    return kk_gpu_check(call, code, "read a scalar") && kk_gpu_synchronize(call) ? value : 0;
}

KK_FOR_BOTH_VENDORS(int64_t, read_scalar, (kk_call * call, const char *data), (call, data))

/* A loop that only queues work would never learn that a check has failed on the device. A driver's
   queue is shorter than these turns, so the host has been waiting anyway. */
static void catch_up(kk_call *call) {
    if (++call->turns % TURNS_BETWEEN_WAITS == 0 && !kk_gpu_is_capturing(call->gpu))
        kk_gpu_synchronize(call);
}

int64_t ral_is_running(kk_call *call, int64_t condition) {
    if (call->status || !condition) return false;
    if (call->gpu) catch_up(call);
    if (call->between_steps && !call->status) call->between_steps(call);
    return !call->status;
}
