/* Finds the driver and the device that a call's context names, and turns the thread to it. */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"
#include "hooks.h"

typedef struct {
    kk_driver *driver;
    _Atomic int device_count; /* 0 until the driver has started */
    kk_place *_Atomic places;
    pid_t starter; /* 0 once the process has begun to exit */
} vendor;

static vendor vendors[] = {[KK_DEVICE_CUDA] = {&kk_cuda}, [KK_DEVICE_HIP] = {&kk_hip}};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void kk_gpu_begin_setup(kk_gpu *gpu) {
    pthread_mutex_lock(&lock);
    gpu->capture_mode = kk_relax_captures(gpu->driver);
}

void kk_gpu_end_setup(const kk_gpu *gpu) {
    kk_restore_captures(gpu->driver, gpu->capture_mode);
    pthread_mutex_unlock(&lock);
}

static void reset_lock(void) { pthread_mutex_init(&lock, NULL); }
KK_ON_LOAD survive_fork(void) { kk_on_fork(reset_lock); }

typedef struct {
    char text[KK_MESSAGE_BYTES];
} error_text;

static error_text spell_error(const kk_driver *driver, int code) {
    error_text error;
    const char *name = driver->error_name(code), *text = driver->error_text(code);
    if (name && text)
        snprintf(error.text, sizeof error.text, "%s (%s)", name, text);
    else
        snprintf(error.text, sizeof error.text, "error %d", code);
    return error;
}

bool kk_gpu_check(kk_call *call, int code, const char *action, ...) {
    if (!code) return true;
    char text[KK_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(text, sizeof text, action, arguments);
    va_end(arguments);
    const kk_gpu *gpu = call->gpu;
    return kk_fail(call, code == KK_DRIVER_NO_MEMORY ? KK_NO_MEMORY : KK_DEVICE_ERROR,
                   "cannot %s on %s: %s", text, gpu->place ? gpu->place->name : gpu->driver->name,
                   spell_error(gpu->driver, code).text);
}

/* A version that the process already uses comes first: it made the caller's streams. */
void *kk_open_first(const char *const *files) {
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_NOW | RTLD_NOLOAD);
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_NOW);
    return library;
}

const char *kk_find_symbols(void *library, const kk_symbol *symbols) {
    for (; symbols->name; symbols++) {
        void *function = dlsym(library, symbols->name);
        if (!function) break;
        memcpy(symbols->slot, &function, sizeof function);
    }
    return symbols->name;
}

/* So that leak checkers stay quiet. A forked child has no device. */
static void before_exit(vendor *own) {
    for (kk_place *place = own->places; place && own->starter == getpid(); place = place->next)
        kk_place_free_memory(place);
    own->starter = 0;
}

static void before_cuda_exits(void) { before_exit(&vendors[KK_DEVICE_CUDA]); }
static void before_hip_exits(void) { before_exit(&vendors[KK_DEVICE_HIP]); }

/* `dlclose` runs this just before those. `exit` runs it after them, and it then leaves the rest,
   which other threads may still use. */
__attribute__((destructor(102))) static void unload(void) {
    for (vendor *own = vendors; own < vendors + sizeof vendors / sizeof *vendors; own++) {
        if (own->starter != getpid()) continue;
        for (kk_place *place = own->places, *next; place; place = next) {
            next = place->next;
            kk_place_destroy(place);
        }
        own->places = NULL;
        if (own->driver->finish) own->driver->finish();
    }
}

static bool start(kk_call *call, vendor *own) {
    const kk_driver *driver = own->driver;
    void *library = kk_open_first(driver->files);
    if (!library)
        return kk_fail(call, KK_DEVICE_ERROR, "no %s driver is installed: %s", driver->title,
                       dlerror());
    const char *missing = kk_find_symbols(library, driver->symbols);
    if (missing)
        return kk_fail(call, KK_DEVICE_ERROR, "the %s driver is too old: it has no %s",
                       driver->title, missing);
    int count = 0, code = driver->init(0);
    if (!code) code = driver->device_count(&count);
    if (code && code != KK_DRIVER_NO_DEVICE)
        return kk_fail(call, KK_DEVICE_ERROR, "the %s driver does not start: %s", driver->title,
                       spell_error(driver, code).text);
    if (code || count < 1)
        return kk_fail(call, KK_DEVICE_ERROR, "the %s driver finds no device", driver->title);
    own->starter = getpid();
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
    kk_gpu_begin_setup(gpu);
    if (!(gpu->place = find_place(own, gpu->binding.owner))) gpu->place = add_place(call, own);
    kk_gpu_end_setup(gpu);
    return gpu->place;
}

bool kk_gpu_enter(kk_call *call, kk_gpu *gpu) {
    vendor *own = &vendors[call->context->device];
    if (!own->device_count) {
        pthread_mutex_lock(&lock);
        bool has_started = own->device_count || start(call, own);
        pthread_mutex_unlock(&lock);
        if (!has_started) return false;
    }
    *gpu = (kk_gpu){.driver = own->driver, .stream = call->context->stream};
    call->gpu = gpu;
    if (bind(call, own, call->context->ordinal)) return true;
    kk_gpu_leave(call);
    return false;
}

void kk_gpu_leave(kk_call *call) {
    kk_gpu_free_temporaries(call);
    call->gpu->driver->leave(&call->gpu->binding);
    call->gpu = NULL;
}

const char *kk_gpu_target(kk_call *call) { return call->gpu->place->architecture.text; }

bool kk_gpu_is_capturing(const kk_gpu *gpu) {
    int status;
    return !gpu->driver->stream_is_capturing(gpu->stream, &status) && status;
}

bool kk_gpu_synchronize(kk_call *call) {
    const kk_gpu *gpu = call->gpu;
    /* The driver would refuse too, and spoil the graph. */
    if (kk_gpu_is_capturing(gpu))
        return kk_fail(call, KK_DEVICE_ERROR, "cannot wait for a stream that is being captured");
    uintptr_t verdict = 0;
    int code = 0;
    if (gpu->own_error)
        code = gpu->driver->download(&verdict, gpu->own_error, sizeof verdict, gpu->stream);
    if (!code) code = gpu->driver->stream_synchronize(gpu->stream);
    if (!kk_gpu_check(call, code, "finish the work")) return false;
    return verdict ? kk_gpu_fail_by_verdict(call, verdict, true) : kk_gpu_report_verdicts(call);
}
