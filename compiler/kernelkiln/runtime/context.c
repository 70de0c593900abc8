/* Contexts: the caller's settings for its calls. */
#include <stdlib.h>

#include "call.h"

kk_context *kk_api_context_create(void) {
    kk_context *context = calloc(1, sizeof *context);
    kk_report(context ? KK_OK : KK_NO_MEMORY, "cannot allocate a context");
    return context;
}

void kk_api_context_destroy(kk_context *ctx) { free(ctx); }

kk_status kk_api_context_set_threads(kk_context *ctx, int64_t threads) {
    if (!ctx) return kk_report(KK_BAD_ARGUMENT, "the default context cannot be changed");
    if (threads < 0) return kk_report(KK_BAD_ARGUMENT, "the number of threads is negative");
    ctx->threads = threads;
    return kk_report(KK_OK, NULL);
}

void kk_api_free(kk_context *ctx, void *pointer) {
    (void)ctx;
    free(pointer);
}
