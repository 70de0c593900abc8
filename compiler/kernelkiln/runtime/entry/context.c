/* Contexts: the caller's settings for its calls. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/call.h"
#include "core/status.h"
#include "gpu/cuda.h"
#include "gpu/hip.h"

#define MOST_ORDINAL_DIGITS 6

kk_context *kk_api_context_create(void) {
    kk_context *context = calloc(1, sizeof *context);
    kk_report(context ? KK_OK : KK_NO_MEMORY, "cannot allocate a context");
    return context;
}

void kk_api_context_destroy(kk_context *ctx) { free(ctx); }

static kk_status refuse_default(void) {
    return kk_report(KK_BAD_ARGUMENT, "the default context cannot be changed");
}

kk_status kk_api_context_set_threads(kk_context *ctx, int64_t threads) {
    if (!ctx) return refuse_default();
    if (threads < 0) return kk_report(KK_BAD_ARGUMENT, "the number of threads is negative");
    ctx->threads = threads;
    return kk_report(KK_OK, NULL);
}

kk_status kk_api_context_set_allocator(kk_context *ctx, const kk_allocator *allocator) {
    if (!ctx) return refuse_default();
    if (allocator && !(allocator->allocate && allocator->release))
        return kk_report(KK_BAD_ARGUMENT, "an allocator needs both of its functions");
    ctx->allocator = allocator ? *allocator : (kk_allocator){0};
    return kk_report(KK_OK, NULL);
}

/* Whether `text` is `name`, alone or with an ordinal after a colon. */
static bool names_gpu(const char *text, const char *name, int64_t *ordinal) {
    if (strncmp(text, name, strlen(name))) return false;
    text += strlen(name);
    *ordinal = -1;
    if (*text != ':') return !*text;
    size_t digits = strspn(++text, "0123456789");
    *ordinal = strtol(text, NULL, 10);
    return digits > 0 && digits <= MOST_ORDINAL_DIGITS && !text[digits];
}

kk_status kk_api_context_set_device(kk_context *ctx, const char *device, void *stream) {
    if (!ctx) return refuse_default();
    if (!device) return kk_report(KK_BAD_ARGUMENT, "the device's name is null");
    kk_context chosen = *ctx;
    chosen.device = KK_DEVICE_CPU, chosen.stream = stream;
    if (names_gpu(device, kk_cuda.name, &chosen.ordinal)) {
        chosen.device = KK_DEVICE_CUDA;
    } else if (names_gpu(device, kk_hip.name, &chosen.ordinal)) {
        chosen.device = KK_DEVICE_HIP;
    } else if (strcmp(device, "cpu")) {
        char message[KK_MESSAGE_BYTES];
        snprintf(message, sizeof message,
                 "there is no device '%.64s'; the names are cpu, cuda, hip, cuda:1 and so on",
                 device);
        return kk_report(KK_DEVICE_ERROR, message);
    } else if (stream) {
        return kk_report(KK_BAD_ARGUMENT, "the CPU has no streams");
    }
    *ctx = chosen;
    return kk_report(KK_OK, NULL);
}
