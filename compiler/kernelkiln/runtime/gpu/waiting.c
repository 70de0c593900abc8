#include "gpu/waiting.h"

#include "core/status.h"
#include "gpu/both_vendors.h"
#include "gpu/capture.h"
#include "gpu/errors.h"
#include "gpu/state.h"
#include "gpu/verdicts.h"

#define TURNS_BETWEEN_WAITS 4096

/* A driver's own wait would not look at signals. Like that wait by default, this one spins. */
static void watch(kk_call *call) {
    const kk_gpu *gpu = call->gpu;
    if (!gpu->stop_word || !call->between_steps) return;
    while (!call->status) {
        int code = gpu->driver->stream_query(gpu->stream);
        if (code != KK_DRIVER_NOT_READY) {
            kk_gpu_check(call, code, "finish the work");
            return;
        }
        call->between_steps(call);
    }
    if (call->status == KK_INTERRUPTED) *gpu->stop_word = gpu->ticket;
}

static int wait_for_verdict(const kk_gpu *gpu, kk_verdict *own) {
    own->verdict = 0;
    int code = 0;
    if (gpu->own_verdict)
        code = gpu->driver->download(own, gpu->own_verdict, sizeof *own, gpu->stream);
    return code ?: gpu->driver->stream_synchronize(gpu->stream);
}

bool kk_gpu_synchronize(kk_call *call) {
    kk_gpu *gpu = call->gpu;
    /* The driver would refuse too, and spoil the graph. */
    if (kk_gpu_is_capturing(gpu))
        return kk_fail(call, KK_DEVICE_ERROR, "cannot wait for a stream that is being captured");
    kk_verdict own;
    watch(call);
    if (!kk_gpu_check(call, wait_for_verdict(gpu, &own), "finish the work")) return false;
    gpu->reads_host_memory = gpu->may_never_end = false;
    if (call->status) return false;
    return own.verdict ? kk_gpu_fail_by_own_verdict(call, &own) : kk_gpu_report_verdicts(call);
}

/* A check that was queued before the host's own failure may have failed too, and came first. */
static void prefer_earlier_failure(kk_call *call) {
    const kk_status status = call->status;
    kk_verdict own;
    if (status != KK_INTERRUPTED) call->status = KK_OK;
    watch(call);
    bool has_verdict = !wait_for_verdict(call->gpu, &own) && own.verdict;
    if (has_verdict || call->status) call->raised.exception = NULL;
    if (has_verdict) kk_gpu_fail_by_own_verdict(call, &own);
    if (!call->status) call->status = status;
}

void kk_gpu_end_program(kk_call *call) {
    const kk_gpu *gpu = call->gpu;
    if (!gpu->own_verdict || !(call->status || gpu->may_never_end)) return;
    if (kk_gpu_is_capturing(gpu)) return;
    if (call->status)
        prefer_earlier_failure(call);
    else
        kk_gpu_synchronize(call);
}

static void fetch(kk_call *call, void *to, const char *data, int64_t bytes) {
    if (call->status) return;
    const kk_gpu *gpu = call->gpu;
    if (kk_gpu_is_capturing(gpu)) {
        kk_fail(call, KK_DEVICE_ERROR,
                "%s branches on its data, so it must wait for the device, and cannot be captured "
                "in a graph",
                call->variant->name);
        return;
    }
    watch(call);
    int code = bytes ? gpu->driver->download(to, data, (size_t)bytes, gpu->stream) : 0;
    if (kk_gpu_check(call, code, "read a scalar")) kk_gpu_synchronize(call);
}

static int64_t read_scalar(kk_call *call, const char *data) {
    int64_t value = 0;
    fetch(call, &value, data, sizeof value);
    return call->status ? 0 : value;
}

/* clang-format off */
KK_FOR_BOTH_VENDORS(int64_t, read_scalar, (kk_call *call, const char *data), (call, data))
KK_FOR_BOTH_VENDORS(void, fetch, (kk_call *call, void *to, const char *data, int64_t bytes),
                    (call, to, data, bytes))
/* clang-format on */

/* A loop that only queues work would never learn that a check has failed on the device. A driver's
   queue is shorter than these turns, so the host has been waiting anyway. */
void kk_gpu_count_turn(kk_call *call) {
    if (++call->turns % TURNS_BETWEEN_WAITS == 0 && !kk_gpu_is_capturing(call->gpu))
        kk_gpu_synchronize(call);
}
