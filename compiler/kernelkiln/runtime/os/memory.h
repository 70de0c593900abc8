/* Aligned host memory. */
#pragma once

#include <stdint.h>

#define KK_ALIGNMENT 64

/* Null if there is not enough. It is aligned to KK_ALIGNMENT, and is not null for 0 bytes. */
void *kk_allocate(int64_t bytes);
/* Likewise, but it lies somewhere within `*whole`, which is what must be given back. */
void *kk_allocate_within(int64_t bytes, void **whole);
/* Gives that back, as `free` cannot on every system. It accepts null. */
void kk_free(void *memory);
