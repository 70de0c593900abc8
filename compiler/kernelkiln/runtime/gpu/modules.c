#include "gpu/modules.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integers.h"
#include "core/library.h"
#include "core/status.h"
#include "gpu/blas.h"
#include "gpu/both_vendors.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "gpu/errors.h"
#include "gpu/setup.h"

/* A `kk_gpu_module` in one place. Its `loaded` word heads a list of these. */
typedef struct kk_loaded {
    struct kk_loaded *next, *next_in_place;
    const kk_place *place;
    const kk_image *image;
    void *handle, *functions[];
} loaded;

static loaded *_Atomic *head_of(const kk_gpu_module *module) {
    return (loaded * _Atomic *)module->loaded;
}

static const loaded *find(const kk_gpu_module *module, const kk_place *place) {
    const loaded *node = *head_of(module);
    while (node && node->place != place) node = node->next;
    return node;
}

/* The most suitable image among those that score less than `*limit`, which becomes its score. */
static const kk_image *next_image(const kk_gpu_module *module, const kk_place *place, int *limit) {
    const kk_image *best = NULL;
    int best_score = 0;
    for (const kk_image *own = module->images; own < module->images + module->image_count; own++) {
        int score = place->driver->suitability(own->target, place->architecture.text);
        if (score > best_score && score < *limit) best = own, best_score = score;
    }
    *limit = best_score;
    return best;
}

static bool fail_no_image(kk_call *call, const kk_gpu_module *module) {
    const kk_place *place = call->gpu->place;
    char targets[KK_MESSAGE_BYTES / 2] = "";
    size_t used = 0;
    for (int64_t i = 0; i < module->image_count && used < sizeof targets; i++)
        used += (size_t)snprintf(targets + used, sizeof targets - used, "%s%s", i ? ", " : "",
                                 module->images[i].target);
    return kk_fail(call, KK_DEVICE_ERROR,
                   "%s has no image for %s, which is %s; it has %s. Build it with that target too",
                   kk_this_library.name, place->name, place->architecture.text, targets);
}

/* A driver may still refuse a cubin, if a newer assembler made it, so the others are tried too. */
static bool load_image(kk_call *call, const kk_gpu_module *module, loaded *node) {
    const kk_place *place = call->gpu->place;
    const char *tried = NULL;
    int limit = INT_MAX, code = 0;
    for (; (node->image = next_image(module, place, &limit)); tried = node->image->target)
        if (!(code = place->driver->module_load(&node->handle, node->image->data))) return true;
    return tried ? kk_gpu_check(call, code, "load the image for %s", tried)
                 : fail_no_image(call, module);
}

static const loaded *add(kk_call *call, const kk_gpu_module *module) {
    const kk_driver *driver = call->gpu->driver;
    size_t bytes = sizeof(loaded) + (size_t)module->kernel_count * sizeof(void *);
    loaded *node = malloc(bytes);
    if (!node) return kk_fail_no_memory(call, (int64_t)bytes), NULL;
    if (!load_image(call, module, node)) return free(node), NULL;
    void *handle = node->handle;
    /* All of them now: CUDA loads a kernel's code when it is looked up, which a capture forbids. */
    for (int64_t i = 0; i < module->kernel_count; i++) {
        int code = driver->module_function(&node->functions[i], handle, module->kernels[i]);
        if (kk_gpu_check(call, code, "find the kernel %s", module->kernels[i])) continue;
        driver->module_unload(handle);
        return free(node), NULL;
    }
    kk_place *place = call->gpu->place;
    node->place = place;
    node->next_in_place = place->modules;
    place->modules = node;
    node->next = *head_of(module);
    return *head_of(module) = node;
}

void kk_gpu_unload_modules(kk_place *place, bool is_reached) {
    for (loaded *node = place->modules, *next; node; node = next) {
        next = node->next_in_place;
        if (is_reached) place->driver->module_unload(node->handle);
        free(node);
    }
}

static const loaded *load(kk_call *call, const kk_gpu_module *module) {
    const kk_place *place = call->gpu->place;
    const loaded *node = find(module, place);
    if (node) return node;
    if (!kk_gpu_may_load(call) || (module->multiplies && !kk_blas_prepare(call))) return NULL;
    kk_gpu_begin_setup();
    if (!(node = find(module, place))) node = add(call, module);
    kk_gpu_end_setup();
    return node;
}

bool kk_gpu_preload(kk_call *call, const kk_gpu_module *module) { return load(call, module); }

static int64_t image_number(kk_call *call, const kk_gpu_module *module) {
    const loaded *node = call->status ? NULL : load(call, module);
    return node ? node->image - module->images : 0;
}

static void launch(kk_call *call, const kk_gpu_module *module, int64_t kernel, int64_t blocks,
                   int64_t threads, int64_t count, int64_t *arguments) {
    if (call->status) return;
    /* Even for no work, so that a call with empty arrays prepares a capture like any other. */
    const loaded *node = load(call, module);
    if (node && blocks == KK_OFFER) call->gpu->delivery = node->functions[kernel];
    if (!node || blocks <= 0) return;
    void *addresses[count + 1];
    for (int64_t i = 0; i < count; i++) addresses[i] = &arguments[i];
    /* Too many blocks must reach the driver as too many, and not wrap around. */
    unsigned grid = (unsigned)kk_min(blocks, UINT_MAX);
    int code = call->gpu->driver->launch(node->functions[kernel], grid, 1, 1, (unsigned)threads, 1,
                                         1, 0, call->gpu->stream, addresses, NULL);
    kk_gpu_check(call, code, "launch %s with %" PRId64 " blocks of %" PRId64 " threads",
                 module->kernels[kernel], blocks, threads);
}

/* clang-format off */
KK_FOR_BOTH_VENDORS(int64_t, image_number, (kk_call *call, const kk_gpu_module *module),
                    (call, module))
KK_FOR_BOTH_VENDORS(void, launch,
                    (kk_call *call, const kk_gpu_module *module, int64_t kernel, int64_t blocks,
                     int64_t threads, int64_t count, int64_t *arguments),
                    (call, module, kernel, blocks, threads, count, arguments))
