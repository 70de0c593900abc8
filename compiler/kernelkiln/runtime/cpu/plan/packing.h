/* Decides which arrays are packed, and where in scratch memory they go.

   A kernel takes only arrays whose elements are adjacent along its lanes. Any other array is packed
   into scratch memory tile by tile, so one body of vector code serves all strides. */
#pragma once

#include "cpu/plan/tile_plan.h"

/* What a thread last packed for an array, so that a broadcast one is not copied for each tile.
   If anything is packed, a thread's scratch memory starts with one of these for each operand. */
typedef struct {
    const char *source;
    int64_t rows, width;
} kk_pack_record;

/* In bytes, for an ordinary tile. */
static inline int64_t kk_room_for_packs(const kk_tile_plan *plan) {
    return plan->machine->first_cache_bytes / plan->machine->tuning->pack_cache_divisor;
}

/* Whether each channel of a bundle is the one before, a row of the tile further on, as with
   `x[:, 1:]` and `x[:, :-1]` across short rows. They then share the rows of one pack. */
static inline bool kk_is_one_array_shifted(const kk_tile_plan *plan, int64_t first) {
    const kk_kernel_operand *operand = &plan->kernel->operands[first];
    return plan->packs[first].channels > 1 && operand->access == KK_ACCESS_READ && !plan->is_flat &&
           plan->rows->strides[first] == operand->size;
}

/* Call it once the layout and the axes of a tile are chosen. */
void kk_choose_packs(kk_tile_plan *plan);
/* About how many cycles an element loses if `lanes` and `rows` are the axes of a tile. An array
   that does not vary along `outer` can be packed once for many tiles. */
double kk_packing_cost(const kk_tile_plan *plan, const kk_axis *lanes, const kk_axis *rows,
                       const kk_axis *outer);
/* Whether tiles that differ only along this axis have most of their packs in common. */
bool kk_packs_repeat_along(const kk_tile_plan *plan, const kk_axis *axis);
/* The last step of a plan, for tiles of up to `rows` by `width`. Besides its packs, each thread
   gets the bytes of `cache` and `own_states`; and all together get those of `shared_states`. */
void kk_lay_out_scratch(kk_tile_plan *plan, int64_t rows, int64_t width, int64_t cache,
                        int64_t own_states, int64_t shared_states);
