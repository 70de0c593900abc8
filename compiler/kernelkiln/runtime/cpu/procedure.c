/* Covers the points of a procedure with tiles. They may be few, and each may be long work. */
#include "core/call.h"
#include "core/integers.h"
#include "cpu/packing.h"

#define TASKS_PER_THREAD 4
#define MOST_LANES 16
#define FEWEST_LANES 4
#define WIDEST_ELEMENT 16
#define NEIGHBOURS_PER_TILE 64

/* Points run in lockstep along the first axis, so a short one would leave lanes idle. */
static void choose_lanes(const kk_axes *group) {
    int64_t longest = 0;
    for (int64_t i = 1; i < group->rank; i++)
        if (group->axes[i].size > group->axes[longest].size) longest = i;
    if (group->axes[0].size < MOST_LANES) kk_move_axis(group, longest, 0);
}

void kk_run_procedure(kk_call *call, kk_tiler *tiler) {
    if (!tiler->scalars[tiler->kernel->steps_at]) return;
    const kk_axes *group = &tiler->nest->groups[KK_GROUP_PARALLEL];
    choose_lanes(group);
    tiler->lanes = &group->axes[0], tiler->rows = &group->axes[1];
    tiler->layout = tiler->kernel->layouts;
    kk_choose_packs(tiler);

    /* Points side by side share cache lines and pages, so their tiles are as wide as can be. */
    bool are_neighbours = kk_abs(tiler->lanes->strides[0]) <= WIDEST_ELEMENT;
    int64_t tasks = tiler->threads * (are_neighbours || tiler->threads == 1 ? 1 : TASKS_PER_THREAD);
    int64_t points = kk_ceil_div(group->count, tasks);
    int64_t multiple = are_neighbours                                ? NEIGHBOURS_PER_TILE
                       : group->count >= MOST_LANES * tiler->threads ? MOST_LANES
                                                                     : FEWEST_LANES;
    int64_t width = kk_min(tiler->lanes->size, kk_round_up(points, multiple));
    int64_t rows = kk_min(tiler->rows->size, kk_ceil_div(points, width));
    if (kk_tiler_reserve(call, tiler, rows, width, tiler->layout->cache_bytes, 0, 0))
        kk_run_grid(tiler, kk_grid_of(group, width, rows, 1));
}
