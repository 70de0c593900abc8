/* Covers a nest that has reduced axes with tiles.

   The rows are cut into blocks, and each row into pieces. If a row is one piece, one call of the
   kernel runs all its sweeps. Otherwise the pieces' states are merged pairwise, sweep by sweep.
   The pieces and that tree depend on shapes, strides and the ISA level alone, so any processor and
   any number of threads give the same bits. */
#pragma once

#include "core/integers.h"
#include "cpu/plan/tile_plan.h"

void kk_plan_reduction(kk_tile_plan *plan);

/* The height of a binary tree. */
static inline int64_t kk_levels_above(int64_t leaves) {
    return leaves > 1 ? 64 - __builtin_clzll((uint64_t)leaves - 1) : 0;
}

/* Adds a piece's place to each operand's byte offset, and gives its length. */
static inline int64_t kk_locate_piece(const kk_tile_plan *plan, int64_t piece, int64_t *offsets) {
    const kk_pieces *pieces = &plan->pieces;
    int64_t count = plan->nest->operand_count, extents[KK_BLOCKED_AXES];
    if (!pieces->spread) {
        kk_grid_locate(&pieces->grid, piece, count, offsets, extents);
        return extents[0];
    }
    for (int64_t i = 0; i < count; i++) offsets[i] += piece * pieces->spread->strides[i];
    return kk_ceil_div(pieces->spread->size - piece, pieces->grid.count);
}

/* Where threads share blocks: writing only one result for each row is too little work for several.
 */
static inline int64_t kk_last_sweep_threads(const kk_tile_plan *plan) {
    return plan->pieces.in_last_sweep > 1 ? plan->threads : 1;
}
