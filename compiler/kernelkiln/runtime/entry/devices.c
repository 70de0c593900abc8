/* What a caller can ask of a context's device, other than to run a kernel. */
#include "core/call.h"
#include "core/library.h"
#include "core/memory.h"
#include "core/status.h"
#include "entry/run.h"
#include "gpu/capture.h"
#include "gpu/device.h"
#include "gpu/driver.h"
#include "gpu/errors.h"
#include "gpu/libraries.h"
#include "gpu/memory.h"
#include "gpu/modules.h"
#include "gpu/places.h"
#include "gpu/setup.h"
#include "gpu/state.h"
#include "gpu/waiting.h"

static bool is_on_gpu(const kk_context *ctx) { return ctx && ctx->device != KK_DEVICE_CPU; }

/* A call of no kernel, for other work on a context's device. */
typedef struct {
    kk_call call;
    kk_gpu gpu;
} visit;

static bool arrive(visit *own, const kk_context *ctx) {
    static const kk_variant nothing;
    return kk_call_begin(&own->call, &nothing, ctx) && is_on_gpu(ctx) &&
           kk_gpu_enter(&own->call, &own->gpu);
}

static kk_status depart(visit *own) {
    if (own->call.gpu) kk_gpu_leave(&own->call);
    return kk_report_call(&own->call);
}

kk_status kk_api_context_preload(kk_context *ctx) {
    visit own;
    if (!arrive(&own, ctx)) return depart(&own);
    for (int64_t i = 0; i < kk_this_library.variant_count && !own.call.status; i++) {
        const kk_variant *variant = kk_this_library.variants[i];
        if (kk_call_finds_program(&own.call, variant) && variant->modules[ctx->device])
            kk_gpu_preload(&own.call, variant->modules[ctx->device]);
    }
    return depart(&own);
}

kk_status kk_api_context_synchronize(kk_context *ctx) {
    visit own;
    if (arrive(&own, ctx) && kk_gpu_may_use(&own.call, own.gpu.stream))
        kk_gpu_synchronize(&own.call);
    return depart(&own);
}

/* Like `free`, it leaves the last status alone. */
void kk_api_free(kk_context *ctx, void *pointer) {
    visit own;
    if (!is_on_gpu(ctx)) {
        kk_release_with(ctx, pointer);
    } else if (pointer && arrive(&own, ctx)) {
        kk_gpu_free(&own.call, pointer);
        kk_gpu_leave(&own.call);
    }
}

kk_status kk_api_kernelkiln_allocate(kk_context *ctx, int64_t bytes, char **data) {
    visit own;
    bool is_ready = arrive(&own, ctx) && kk_gpu_may_use(&own.call, own.gpu.stream);
    *data = is_ready ? kk_gpu_allocate(&own.call, bytes) : NULL;
    return depart(&own);
}

/* The GPU that holds `data`; or, if that is null, the one that the context's calls would run on. */
kk_status kk_api_kernelkiln_locate(kk_context *ctx, const void *data, int64_t *ordinal) {
    visit own;
    if (!arrive(&own, ctx)) return depart(&own);
    int found = own.gpu.binding.ordinal;
    if (data && own.gpu.driver->pointer_attribute(&found, KK_POINTER_ORDINAL, data))
        found = own.gpu.binding.ordinal; /* The call says what is wrong, with the array's name. */
    *ordinal = found;
    return depart(&own);
}

/* An event that follows the work now in `stream`, or null after a failure. */
static void *record(kk_call *call, void *stream) {
    const kk_driver *driver = call->gpu->driver;
    void *event;
    if (!kk_gpu_may_use(call, stream)) return NULL;
    if (!kk_gpu_check(call, driver->event_create(&event, KK_EVENT_WITHOUT_TIMING), "make an event"))
        return NULL;
    if (kk_gpu_check(call, driver->event_record(event, stream), "record an event")) return event;
    driver->event_destroy(event);
    return NULL;
}

/* Makes later work in `waiting` follow the work now in `awaited`. The host does not wait. */
kk_status kk_api_kernelkiln_order(kk_context *ctx, void *waiting, void *awaited) {
    visit own;
    bool is_ready = arrive(&own, ctx) && kk_gpu_may_use(&own.call, waiting);
    void *event = is_ready ? record(&own.call, awaited) : NULL;
    if (event) {
        kk_gpu_check(&own.call, own.gpu.driver->stream_wait(waiting, event, 0),
                     "order two streams");
        own.gpu.driver->event_destroy(event);
    }
    return depart(&own);
}

/* An event for `has_passed`. It is null during a capture, when no work is under way. */
kk_status kk_api_kernelkiln_mark(kk_context *ctx, void **event) {
    visit own;
    bool is_working = arrive(&own, ctx) && !kk_gpu_is_capturing(&own.gpu);
    *event = is_working ? record(&own.call, own.gpu.stream) : NULL;
    return depart(&own);
}

/* Destroys the event if so. Its stream may be gone by now, so only the vendor is looked at. */
int64_t kk_api_kernelkiln_has_passed(kk_context *ctx, void *event) {
    const kk_driver *driver = kk_gpu_started_driver(ctx);
    if (!driver) return false;
    kk_thread_state thread = kk_save_thread(driver);
    bool has_passed = driver->event_query(event) != KK_DRIVER_NOT_READY;
    if (has_passed) driver->event_destroy(event);
    kk_restore_thread(driver, thread);
    return has_passed;
}

/* Also true of the default stream while one that it would wait for is being captured. */
/* 1 or 0; or minus the status if the device cannot be reached. */
int64_t kk_api_kernelkiln_is_capturing(kk_context *ctx) {
    visit own;
    if (!arrive(&own, ctx)) return -depart(&own);
    int status, code = own.gpu.driver->stream_is_capturing(own.gpu.stream, &status);
    kk_gpu_leave(&own.call);
    return code ? code == KK_DRIVER_IMPLICIT_CAPTURE : status != 0;
}

/* Gives the thread's former mode. */
int64_t kk_api_kernelkiln_exchange_capture_mode(kk_context *ctx, int64_t mode) {
    const kk_driver *driver = kk_gpu_started_driver(ctx);
    int former = (int)mode;
    if (driver) driver->exchange_capture_mode(&former);
    return former;
}

/* The context's stream if nobody can destroy that, else one of the library's own. */
kk_status kk_api_kernelkiln_lasting_stream(kk_context *ctx, void **stream) {
    visit own;
    *stream = NULL;
    if (arrive(&own, ctx) && !kk_is_legacy_stream(own.gpu.stream))
        *stream = kk_place_lasting_stream(&own.call);
    return depart(&own);
}

/* Waits for the work now in all the GPU's streams. Asking the driver for that would spoil any
   capture, even another thread's. Freeing plain memory makes it wait too, and spoils none. */
kk_status kk_api_kernelkiln_drain(kk_context *ctx) {
    visit own;
    if (!arrive(&own, ctx)) return depart(&own);
    const kk_driver *driver = own.gpu.driver;
    char *plain;
    int code = driver->allocate(&plain, 1) ? driver->synchronize() : driver->free(plain);
    kk_gpu_check(&own.call, code, "finish the work");
    return depart(&own);
}

/* More places to seek ROCm's libraries in, listed as in PATH. */
void kk_api_kernelkiln_set_package_folders(const char *folders) {
    kk_gpu_begin_setup();
    kk_set_package_folders(folders);
    kk_gpu_end_setup();
}
