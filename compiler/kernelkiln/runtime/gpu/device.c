#include "gpu/device.h"

#include <inttypes.h>

#include "core/status.h"
#include "gpu/cuda.h"
#include "gpu/errors.h"
#include "gpu/hip.h"
#include "gpu/libraries.h"
#include "gpu/memory.h"
#include "gpu/places.h"
#include "gpu/setup.h"
#include "os/loading.h"
#include "os/process.h"

typedef struct {
    kk_driver *driver;
    _Atomic int device_count; /* 0 until the driver has started */
    kk_place *_Atomic places;
    int64_t starter;   /* the process that started it; 0 once that has begun to exit */
    bool is_inherited; /* it was started before a fork, and this is the child */
} vendor;

static vendor vendors[] = {[KK_DEVICE_CUDA] = {&kk_cuda}, [KK_DEVICE_HIP] = {&kk_hip}};

static void after_fork(void) {
    for (vendor *own = vendors; own < vendors + sizeof vendors / sizeof *vendors; own++)
        own->is_inherited = own->device_count;
}

KK_ON_LOAD survive_fork(void) { kk_on_fork(after_fork); }

const kk_driver *kk_gpu_started_driver(const kk_context *context) {
    const vendor *own = &vendors[context->device];
    return own->device_count && !own->is_inherited ? own->driver : NULL;
}

/* So that leak checkers stay quiet. A forked child has no device. */
static void before_exit(vendor *own) {
    for (kk_place *place = own->places; place && own->starter == kk_process_id();
         place = place->next)
        kk_place_free_memory(place);
    own->starter = 0;
}

static void before_cuda_exits(void) { before_exit(&vendors[KK_DEVICE_CUDA]); }
static void before_hip_exits(void) { before_exit(&vendors[KK_DEVICE_HIP]); }

/* When the library is unloaded, this runs before the handlers above, and destroys everything. When
   the process exits it runs after them, and does nothing: other threads may still be in a call. */
KK_BEFORE_UNLOAD unload(void) {
    for (vendor *own = vendors; own < vendors + sizeof vendors / sizeof *vendors; own++) {
        if (own->starter != kk_process_id()) continue;
        for (kk_place *place = own->places, *next; place; place = next) {
            next = place->next;
            kk_place_destroy(place);
        }
        own->places = NULL;
        if (own->driver->finish) own->driver->finish();
    }
}

static bool fail_after_fork(kk_call *call, const kk_driver *driver) {
    return kk_fail(call, KK_DEVICE_ERROR,
                   "%s cannot be used in a child that was forked after the driver had started; "
                   "fork before that, or start the child afresh, as multiprocessing's spawn does",
                   driver->title);
}

static bool start(kk_call *call, vendor *own) {
    const kk_driver *driver = own->driver;
    if (driver->is_inherited && driver->is_inherited()) return fail_after_fork(call, driver);
    void *library = kk_open_first(driver, driver->files);
    if (!library)
        return kk_fail(call, KK_DEVICE_ERROR, "no %s driver is installed: %s", driver->title,
                       kk_loading_error());
    const char *missing = kk_find_symbols(library, driver->symbols);
    if (missing)
        return kk_fail(call, KK_DEVICE_ERROR, "the %s driver is too old: it has no %s",
                       driver->title, missing);
    kk_thread_state thread = kk_save_thread(driver);
    int count = 0, code = driver->init(0);
    if (!code) code = driver->device_count(&count);
    kk_restore_thread(driver, thread);
    if (code == KK_DRIVER_NOT_INITIALIZED)
        return kk_fail(
            call, KK_DEVICE_ERROR,
            "the %s driver does not start, as in a child forked after it had started: %s",
            driver->title, kk_spell_driver_error(driver, code).text);
    if (code && code != KK_DRIVER_NO_DEVICE)
        return kk_fail(call, KK_DEVICE_ERROR, "the %s driver does not start: %s", driver->title,
                       kk_spell_driver_error(driver, code).text);
    if (code || count < 1)
        return kk_fail(call, KK_DEVICE_ERROR, "the %s driver finds no device", driver->title);
    own->starter = kk_process_id();
    /* Not a destructor: this must run before the handlers that the driver has just registered. */
    kk_on_exit(own->driver == &kk_cuda ? before_cuda_exits : before_hip_exits);
    own->device_count = count;
    return true;
}

static kk_place *find_place(vendor *own, uint64_t owner) {
    kk_place *place = own->places;
    while (place && place->owner != owner) place = place->next;
    return place;
}

static kk_place *add_place(kk_call *call, vendor *own) {
    kk_place *place = kk_place_create(call);
    if (!place) return NULL;
    place->next = own->places;
    return own->places = place;
}

static bool bind(kk_call *call, vendor *own, int64_t ordinal) {
    kk_gpu *gpu = call->gpu;
    const char *name = gpu->driver->name;
    if (ordinal >= own->device_count)
        return kk_fail(call, KK_DEVICE_ERROR,
                       "there is no device %s:%" PRId64 "; the last is %s:%d", name, ordinal, name,
                       own->device_count - 1);
    int code = gpu->driver->enter((int)ordinal, gpu->stream, &gpu->binding);
    if (!kk_gpu_check(call, code, kk_is_default_stream(gpu->stream) ? "run" : "use the stream"))
        return false;
    if (ordinal >= 0 && gpu->binding.ordinal != ordinal)
        return kk_fail(call, KK_DEVICE_ERROR, "the stream belongs to %s:%d, not to %s:%" PRId64,
                       name, gpu->binding.ordinal, name, ordinal);
    if ((gpu->place = find_place(own, gpu->binding.owner))) return true;
    kk_gpu_begin_setup();
    if (!(gpu->place = find_place(own, gpu->binding.owner))) gpu->place = add_place(call, own);
    kk_gpu_end_setup();
    return gpu->place;
}

bool kk_gpu_enter(kk_call *call, kk_gpu *gpu) {
    vendor *own = &vendors[call->context->device];
    if (own->is_inherited) return fail_after_fork(call, own->driver);
    if (!own->device_count) {
        kk_gpu_begin_setup();
        bool has_started = own->device_count || start(call, own);
        kk_gpu_end_setup();
        if (!has_started) return false;
    }
    *gpu = (kk_gpu){.driver = own->driver, .stream = call->context->stream};
    gpu->thread = kk_save_thread(gpu->driver);
    call->gpu = gpu;
    if (bind(call, own, call->context->ordinal)) return true;
    kk_gpu_leave(call);
    return false;
}

void kk_gpu_leave(kk_call *call) {
    kk_gpu_free_temporaries(call);
    call->gpu->driver->leave(&call->gpu->binding);
    kk_restore_thread(call->gpu->driver, call->gpu->thread);
    call->gpu = NULL;
}
