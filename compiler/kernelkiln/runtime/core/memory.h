/* Host memory for results and temporary arrays. What a call allocates ends with it at the latest.
 */
#pragma once

#include "core/call.h"

/* From the context's allocator, if it has one. `kk_release_with` gives it back. */
void *kk_allocate_with(const kk_context *context, int64_t bytes);
void kk_release_with(const kk_context *context, void *pointer);
void *kk_call_allocate(kk_call *call, int64_t bytes);
void kk_call_free_all(kk_call *call);

/* Small bookkeeping, which rarely needs the heap. Null is a failure, already recorded. */
static inline void *kk_call_arena(kk_call *call, size_t bytes) {
    if (bytes > sizeof call->arena - call->arena_used)
        return kk_call_allocate(call, (int64_t)bytes);
    void *start = call->arena + call->arena_used;
    call->arena_used += (bytes + 7) & ~(size_t)7;
    return start;
}
