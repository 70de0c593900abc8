/* Decides which results are streamed: written with non-temporal stores, which go around the caches.
 */
#pragma once

#include "cpu/plan/tile_plan.h"

/* A result is cut into stripes by address, and of each so many the first few are streamed. */
#define KK_STRIPES 16

typedef enum {
    KK_NOT_STREAMED,
    KK_STREAMED_WHOLE,
    KK_STREAMED_FROM_LINE, /* each row goes through the cache up to its first whole line */
} kk_tile_streaming;

void kk_plan_streaming(kk_tile_plan *plan, int64_t written, int64_t read);
/* For a plan that streams: how one tile does, which depends on its addresses. */
kk_tile_streaming kk_streaming_of_tile(const kk_tile_plan *plan, const kk_tile *tile);
/* The elements of the last result that come before its first whole cache line. */
int64_t kk_unaligned_head(const kk_tile_plan *plan);

/* Whether an operand is a result that is stored in vectors. Interleaved ones count once. */
static inline bool kk_may_be_streamed(const kk_tile_plan *plan, int64_t i) {
    return plan->kernel->operands[i].access == KK_ACCESS_WRITE && !plan->layout->uniform[i] &&
           !kk_channel_of(plan, i).number;
}
