#include "gpu/places.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/status.h"
#include "gpu/blas.h"
#include "gpu/driver.h"
#include "gpu/errors.h"
#include "gpu/modules.h"
#include "gpu/setup.h"
#include "gpu/verdicts.h"
#include "os/threads.h"

/* By default a pool gives everything back at each synchronisation, and must then map it again. */
#define KEPT_POOL_BYTES (UINT64_C(256) << 20)

/* A pool of our own, since the settings of the device's default one are the application's. */
static int create_pool(const kk_driver *driver, int ordinal, const char *architecture,
                       void **pool) {
    int is_supported;
    int code = driver->has_pools(ordinal, architecture, &is_supported);
    if (code || !is_supported) return code;
    kk_pool_properties properties = {.is_pinned = 1, .is_on_device = 1, .ordinal = ordinal};
    uint64_t kept = KEPT_POOL_BYTES;
    if ((code = driver->pool_create(pool, &properties))) return code;
    if ((code = driver->pool_set(*pool, KK_POOL_RELEASE_THRESHOLD, &kept)))
        driver->pool_destroy(*pool);
    return code;
}

kk_place *kk_place_create(kk_call *call) {
    const kk_driver *driver = call->gpu->driver;
    const kk_binding *binding = &call->gpu->binding;
    kk_place *place = calloc(1, sizeof *place);
    if (!place) return kk_fail_no_memory(call, sizeof *place), NULL;
    int code = driver->architecture(binding->ordinal, &place->architecture);
    if (!code) code = create_pool(driver, binding->ordinal, place->architecture.text, &place->pool);
    if (!kk_gpu_check(call, code, "set up device %d", binding->ordinal)) return free(place), NULL;
    snprintf(place->name, sizeof place->name, "%s:%d", driver->name, binding->ordinal);
    place->driver = driver;
    place->ordinal = binding->ordinal;
    place->owner = binding->owner;
    kk_lock_init(&place->blas_lock);
    return place;
}

/* Streams that share one would wait for each other's work, so they share only once all are taken.
 */
void *kk_place_lasting_stream(kk_call *call) {
    const kk_gpu *gpu = call->gpu;
    kk_lasting_stream *all = gpu->place->lasting, *own = all;
    kk_gpu_begin_setup();
    while (own < all + KK_LASTING_STREAMS && own->stream && own->callers != gpu->stream) own++;
    if (own == all + KK_LASTING_STREAMS)
        own = all + (uintptr_t)gpu->stream % (KK_LASTING_STREAMS - 1);
    void *stream = own->stream;
    if (!stream && kk_gpu_check(call, gpu->driver->stream_create(&stream, KK_STREAM_NON_BLOCKING),
                                "make a stream"))
        *own = (kk_lasting_stream){stream, gpu->stream};
    kk_gpu_end_setup();
    return call->status ? NULL : stream;
}

/* Makes the place's device current, and tells whether that reached the place. The application may
   have destroyed a CUDA context of its own, so one is used only if it is current already. */
static bool turn_to(const kk_place *place, kk_binding *binding) {
    return !place->driver->enter(place->ordinal, NULL, binding) && binding->owner == place->owner;
}

static void free_memory(kk_place *place) {
    for (kk_constant *node = place->constants; node; node = node->next)
        place->driver->free(node->data);
    kk_gpu_free_mailboxes(place);
}

void kk_place_free_memory(kk_place *place) {
    kk_binding binding = {0};
    kk_thread_state thread = kk_save_thread(place->driver);
    if ((place->constants || place->mailboxes) && turn_to(place, &binding)) free_memory(place);
    place->constants = NULL;
    place->driver->leave(&binding);
    kk_restore_thread(place->driver, thread);
}

void kk_place_destroy(kk_place *place) {
    const kk_driver *driver = place->driver;
    kk_binding binding = {0};
    kk_thread_state thread = kk_save_thread(driver);
    bool is_reached = turn_to(place, &binding);
    if (is_reached) {
        driver->synchronize();
        free_memory(place);
        for (int i = 0; i < KK_LASTING_STREAMS && place->lasting[i].stream; i++)
            driver->stream_destroy(place->lasting[i].stream);
        if (place->blas) place->blas->destroy(place->blas_handle);
    }
    kk_gpu_unload_modules(place, is_reached);
    /* It lasts until the caller has freed the last result from it. */
    if (place->pool) driver->pool_destroy(place->pool);
    driver->leave(&binding);
    kk_restore_thread(driver, thread);
    for (kk_constant *node = place->constants, *next; node; node = next) {
        next = node->next;
        free(node);
    }
    free(place);
}
