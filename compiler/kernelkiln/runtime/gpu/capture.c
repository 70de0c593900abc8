#include "gpu/capture.h"

#include "core/library.h"
#include "core/status.h"
#include "gpu/driver.h"

bool kk_gpu_is_capturing(const kk_gpu *gpu) {
    int status;
    return !gpu->driver->stream_is_capturing(gpu->stream, &status) && status;
}

bool kk_gpu_may_use(kk_call *call, void *stream) {
    int status;
    if (!kk_is_legacy_stream(stream) ||
        call->gpu->driver->stream_is_capturing(stream, &status) != KK_DRIVER_IMPLICIT_CAPTURE)
        return true;
    return kk_fail(call, KK_DEVICE_ERROR,
                   "cannot use the default stream of %s while a stream that it would wait for is "
                   "being captured; give the call that stream",
                   call->gpu->place->name);
}

bool kk_gpu_may_load(kk_call *call) {
    return !kk_gpu_is_capturing(call->gpu) ||
           kk_fail(call, KK_DEVICE_ERROR,
                   "cannot load kernels on %s while the stream is being captured; before the "
                   "capture, call the kernel once, or %s_context_preload",
                   call->gpu->place->name, kk_this_library.name);
}
