#include "gpu/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/integers.h"
#include "core/memory.h"
#include "core/status.h"
#include "gpu/both_vendors.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "gpu/errors.h"
#include "gpu/setup.h"
#include "gpu/state.h"

/* That of the drivers' own allocations. */
#define DEVICE_ALIGNMENT 256

struct kk_temporary {
    kk_temporary *next;
    char *data; /* null once it is freed; the node is then used again */
    int64_t bytes;
    bool is_spare; /* the call is done with it, but it cannot be freed */
};

static bool check_allocation(kk_call *call, int code, int64_t bytes) {
    return kk_gpu_check(call, code, "allocate %" PRId64 " bytes", bytes);
}

static char *borrow(kk_call *call, int64_t bytes) {
    char *data = kk_allocate_with(call->context, bytes);
    if (!data) {
        kk_fail(call, KK_NO_MEMORY,
                "cannot allocate %" PRId64 " bytes on %s: the allocator gave null", bytes,
                call->gpu->place->name);
    } else if ((uintptr_t)data % DEVICE_ALIGNMENT) {
        kk_release_with(call->context, data);
        kk_fail(call, KK_BAD_ARGUMENT,
                "the allocator gave device memory that is not aligned to %d bytes",
                DEVICE_ALIGNMENT);
    }
    return call->status ? NULL : data;
}

char *kk_gpu_allocate(kk_call *call, int64_t bytes) {
    if (call->status) return NULL;
    if (call->context->allocator.allocate) return borrow(call, bytes);
    const kk_gpu *gpu = call->gpu;
    /* The drivers refuse 0 bytes, or give a null pointer for them. */
    size_t size = (size_t)kk_max(bytes, 1);
    char *data;
    int code = gpu->place->pool
                   ? gpu->driver->pool_allocate(&data, size, gpu->place->pool, gpu->stream)
                   : gpu->driver->allocate(&data, size);
    return check_allocation(call, code, bytes) ? data : NULL;
}

/* Without a pool a graph cannot allocate for itself, and no one can tell when it was last run. */
static bool must_be_kept(const kk_call *call) {
    return !call->gpu->place->pool && !call->context->allocator.release &&
           kk_gpu_is_capturing(call->gpu);
}

static void keep_until_unloading(kk_place *place, char *data) {
    kk_constant *node = malloc(sizeof *node);
    if (!node) return; /* Then it is kept for longer still. */
    kk_gpu_begin_setup();
    *node = (kk_constant){.next = place->constants, .data = data};
    place->constants = node;
    kk_gpu_end_setup();
}

void kk_gpu_free(const kk_call *call, char *data) {
    const kk_gpu *gpu = call->gpu;
    if (call->context->allocator.release)
        kk_release_with(call->context, data);
    else if (gpu->place->pool)
        gpu->driver->pool_free(data, gpu->stream);
    else if (must_be_kept(call))
        keep_until_unloading(gpu->place, data);
    else
        gpu->driver->free(data);
}

static kk_temporary *find_temporary(const kk_gpu *gpu, const char *data) {
    kk_temporary *node = gpu->temporaries;
    while (node && node->data != data) node = node->next;
    return node;
}

char *kk_gpu_temporary(kk_call *call, int64_t bytes) {
    if (call->status) return NULL;
    for (kk_temporary *spare = call->gpu->temporaries; spare; spare = spare->next)
        if (spare->is_spare && spare->bytes >= bytes) return spare->is_spare = false, spare->data;
    kk_temporary *node = find_temporary(call->gpu, NULL);
    if (!node) {
        if (!(node = kk_call_arena(call, sizeof *node))) return NULL;
        node->next = call->gpu->temporaries;
        call->gpu->temporaries = node;
    }
    node->bytes = bytes, node->is_spare = false;
    return node->data = kk_gpu_allocate(call, bytes);
}

void kk_gpu_free_temporaries(const kk_call *call) {
    for (kk_temporary *node = call->gpu->temporaries; node; node = node->next)
        if (node->data) kk_gpu_free(call, node->data);
}

static char *alloc(kk_call *call, int64_t bytes) { return kk_gpu_temporary(call, bytes); }

void kk_gpu_end_temporary(kk_call *call, char *data) {
    if (call->status || !data) return;
    kk_temporary *node = find_temporary(call->gpu, data);
    if ((node->is_spare = must_be_kept(call))) return;
    node->data = NULL;
    kk_gpu_free(call, data);
}

static void dealloc(kk_call *call, char *data) { kk_gpu_end_temporary(call, data); }

static char *find_constant(kk_place *place, const void *source, int64_t bytes) {
    for (const kk_constant *node = place->constants; node; node = node->next)
        if (node->source == source && node->bytes == bytes) return node->data;
    return NULL;
}

/* Every stream may read a constant, so it must be there now; but the caller's must not wait. */
static int upload_aside(const kk_driver *driver, char *to, const void *from, size_t bytes) {
    void *stream;
    int code = driver->stream_create(&stream, KK_STREAM_NON_BLOCKING);
    if (code) return code;
    code = driver->upload(to, from, bytes, stream);
    if (!code) code = driver->stream_synchronize(stream);
    driver->stream_destroy(stream);
    return code;
}

static char *add_constant(kk_call *call, const void *source, int64_t bytes) {
    const kk_driver *driver = call->gpu->driver;
    kk_place *place = call->gpu->place;
    kk_constant *node = malloc(sizeof *node);
    if (!node) return kk_fail_no_memory(call, sizeof *node), NULL;
    *node = (kk_constant){place->constants, source, bytes, NULL};
    if (check_allocation(call, driver->allocate(&node->data, (size_t)bytes), bytes)) {
        int code = upload_aside(driver, node->data, source, (size_t)bytes);
        if (kk_gpu_check(call, code, "store a constant")) return (place->constants = node)->data;
        driver->free(node->data);
    }
    free(node);
    return NULL;
}

static char *constant(kk_call *call, const void *source, int64_t bytes) {
    if (call->status || !bytes) return NULL;
    const kk_gpu *gpu = call->gpu;
    char *data = find_constant(gpu->place, source, bytes);
    if (data) return data;
    if (kk_gpu_is_capturing(gpu)) {
        /* Nothing may wait during a capture, so the graph makes a copy of its own. */
        if ((data = kk_gpu_temporary(call, bytes)))
            kk_gpu_check(call, gpu->driver->upload(data, source, (size_t)bytes, gpu->stream),
                         "store a constant");
        return data;
    }
    kk_gpu_begin_setup();
    if (!(data = find_constant(gpu->place, source, bytes)))
        data = add_constant(call, source, bytes);
    kk_gpu_end_setup();
    return data;
}

/* clang-format off */
KK_FOR_BOTH_VENDORS(char *, alloc, (kk_call *call, int64_t bytes), (call, bytes))
KK_FOR_BOTH_VENDORS(void, dealloc, (kk_call *call, char *data), (call, data))
KK_FOR_BOTH_VENDORS(char *, constant, (kk_call *call, const void *data, int64_t bytes),
                    (call, data, bytes))
