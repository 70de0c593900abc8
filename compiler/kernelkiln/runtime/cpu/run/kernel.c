#include "cpu/run/kernel.h"

#include <string.h>

#include "cpu/pool.h"
#include "cpu/run/packing.h"
#include "cpu/run/reduction.h"
#include "cpu/run/scratch.h"
#include "cpu/run/tile.h"

/* Each layer of a block, along its third axis, is a tile. */
static void run_block(const void *argument, int64_t index, int64_t thread) {
    const kk_run *run = argument;
    const kk_grid *blocks = &run->plan->blocks;
    int64_t count = run->plan->nest->operand_count, offsets[count], extents[KK_BLOCKED_AXES];
    memset(offsets, 0, sizeof offsets);
    kk_grid_locate(blocks, index, count, offsets, extents);
    kk_tile_work work = {offsets, extents[1], extents[0], .sweep = KK_ALL_SWEEPS};
    kk_run_tile(run, thread, &work);
    for (int64_t layer = 1; layer < extents[2]; layer++) {
        for (int64_t i = 0; i < count; i++) offsets[i] += blocks->group->axes[2].strides[i];
        kk_run_tile(run, thread, &work);
    }
}

static bool is_one_tile(const kk_tile_plan *plan) {
    return plan->blocks.count == 1 && plan->blocks.group->rank <= 2 && !plan->is_watched;
}

/* Most small calls end here, and would spend longer on the grid than on their elements. */
static void run_only_tile(const kk_run *run) {
    const kk_tile_plan *plan = run->plan;
    kk_tile_work work = {NULL, plan->rows->size, plan->lanes->size, .sweep = KK_ALL_SWEEPS};
    kk_run_tile(run, 0, &work);
}

void kk_run_kernel(kk_call *call, const kk_tile_plan *plan, const int64_t *scalars) {
    kk_run run = {plan, scalars, plan->is_watched ? call : NULL, NULL};
    if (plan->scratch_bytes) {
        if (!(run.scratch = kk_scratch_acquire(call, plan->scratch_bytes))) return;
        for (int64_t thread = 0; plan->packed_bytes && thread < plan->threads; thread++)
            kk_forget_packs(plan, kk_thread_scratch(&run, thread));
    }
    if (kk_has_pieces(plan))
        kk_run_reduction(&run);
    else if (is_one_tile(plan))
        run_only_tile(&run);
    else
        kk_parallel(run.watched, plan->threads, plan->blocks.count, run_block, &run);
    if (run.scratch) kk_scratch_release(run.scratch);
}
