/* Where an array's elements lie. `size` is that of one element. */
#pragma once

#include "core/call.h"

/* The bytes that an array covers, from its lowest element to past its highest, gaps included. */
typedef struct {
    uintptr_t start, end;
} kk_footprint;

static inline int64_t kk_footprint_bytes(kk_footprint footprint) {
    return (int64_t)(footprint.end - footprint.start);
}

kk_footprint kk_footprint_of(const kk_buffer *buffer, int64_t size);
/* False only if each axis steps over all the finer ones, which is so for any slice or transpose. */
bool kk_may_overlap_itself(const kk_buffer *buffer, int64_t size);
bool kk_is_gapless(const kk_buffer *buffer, int64_t size);
/* Sets `data` so that the lowest element is at `memory`. */
void kk_place_at(kk_buffer *buffer, char *memory, int64_t size);
/* Gives the buffer row-major strides, and returns its size in bytes. */
int64_t kk_make_dense(kk_call *call, kk_buffer *buffer, int64_t size);
/* Gives the buffer gapless strides, in the order and the directions of the model's, so that a copy
   between the two has long runs. Returns its size in bytes. */
int64_t kk_compact_like(kk_call *call, kk_buffer *buffer, const kk_buffer *model, int64_t size,
                        bool keeps_broadcasts);
