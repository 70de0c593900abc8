#include "gpu/waiting.h"

#include "core/status.h"
#include "gpu/both_vendors.h"
#include "gpu/capture.h"
#include "gpu/errors.h"
#include "gpu/state.h"
#include "gpu/verdicts.h"

#define TURNS_BETWEEN_WAITS 4096

bool kk_gpu_synchronize(kk_call *call) {
    kk_gpu *gpu = call->gpu;
    /* The driver would refuse too, and spoil the graph. */
    if (kk_gpu_is_capturing(gpu))
        return kk_fail(call, KK_DEVICE_ERROR, "cannot wait for a stream that is being captured");
    uintptr_t verdict = 0;
    int code = 0;
    if (gpu->own_verdict)
        code = gpu->driver->download(&verdict, gpu->own_verdict, sizeof verdict, gpu->stream);
    if (!code) code = gpu->driver->stream_synchronize(gpu->stream);
    if (!kk_gpu_check(call, code, "finish the work")) return false;
    gpu->reads_host_memory = false;
    return verdict ? kk_gpu_fail_by_verdict(call, verdict, true) : kk_gpu_report_verdicts(call);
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
void kk_gpu_count_turn(kk_call *call) {
    if (++call->turns % TURNS_BETWEEN_WAITS == 0 && !kk_gpu_is_capturing(call->gpu))
        kk_gpu_synchronize(call);
}
