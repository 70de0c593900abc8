#include "os/memory.h"

#include <malloc.h>

void *kk_allocate(int64_t bytes) {
    return _aligned_malloc(bytes > 0 ? (size_t)bytes : 1, KK_ALIGNMENT);
}

void *kk_allocate_within(int64_t bytes, void **whole) { return *whole = kk_allocate(bytes); }

void kk_free(void *memory) { _aligned_free(memory); }
