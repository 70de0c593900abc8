/* How far ahead a kernel prefetches. Of a packed array that is the next tile's elements. */
#pragma once

#include "cpu/plan/tile_plan.h"

/* Call one of these once the grids are chosen. `has_short_runs` is for a transposed tile that
   takes a short stretch from each of many rows. */
void kk_plan_elementwise_prefetch(kk_tile_plan *plan, bool has_short_runs);
void kk_plan_row_prefetch(kk_tile_plan *plan);

/* From an element of an operand to what is prefetched meanwhile; 0 for nothing. */
static inline int64_t kk_bytes_ahead(const kk_tile_plan *plan, int64_t i) {
    kk_distance distance = plan->packs[i].is_packed ? plan->packed_ahead : plan->unpacked_ahead;
    if (!distance.steps) return 0;
    return (int64_t)((uint64_t)distance.axis->strides[i] * (uint64_t)distance.steps);
}

/* A kernel prefetches at a fixed distance from what it reads. For a bundle of packed arrays that
   helps only if a tile's source is one stretch of memory, about as long as its pack. */
bool kk_can_prefetch_bundle(const kk_tile_plan *plan, int64_t first, int64_t rows, int64_t width);

/* A piece of rows that lie across the lanes is many short stretches. It may instead prefetch its
   share of the next block, in the order of memory. Gives the bytes from the piece to that, or 0. */
int64_t kk_share_of_next_block(const kk_tile_plan *plan, int64_t first, int64_t piece);
