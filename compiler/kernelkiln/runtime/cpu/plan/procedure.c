#include "cpu/plan/procedure.h"

#include "core/integers.h"
#include "cpu/plan/packing.h"

#define LARGEST_ELEMENT 16 /* bytes */

/* Points run in lockstep along the first axis, so a short one would leave lanes idle. */
static void choose_lanes(kk_tile_plan *plan) {
    const kk_axes *group = &plan->nest->groups[KK_GROUP_PARALLEL];
    int64_t longest = 0;
    for (int64_t i = 1; i < group->rank; i++)
        if (group->axes[i].size > group->axes[longest].size) longest = i;
    if (group->axes[0].size < plan->machine->tuning->most_lockstep_points)
        kk_move_axis(plan, KK_GROUP_PARALLEL, longest, 0);
}

void kk_plan_procedure(kk_tile_plan *plan) {
    const kk_tuning *tuning = plan->machine->tuning;
    choose_lanes(plan);
    const kk_axes *group = &plan->nest->groups[KK_GROUP_PARALLEL];
    plan->lanes = &group->axes[0], plan->rows = &group->axes[1];
    plan->layout = plan->kernel->layouts;
    kk_choose_packs(plan);

    /* Points side by side share cache lines and pages, so their tiles are as wide as can be. */
    bool are_neighbours = kk_abs(plan->lanes->strides[0]) <= LARGEST_ELEMENT;
    bool are_many = group->count >= tuning->most_lockstep_points * plan->threads;
    int64_t per_thread = are_neighbours || plan->threads == 1 ? 1 : tuning->tiles_per_thread;
    int64_t points = kk_ceil_div(group->count, plan->threads * per_thread);
    int64_t multiple = are_neighbours ? tuning->neighbours_per_tile
                       : are_many     ? tuning->most_lockstep_points
                                      : tuning->fewest_lockstep_points;
    int64_t width = kk_min(plan->lanes->size, kk_round_up(points, multiple));
    int64_t rows = kk_min(plan->rows->size, kk_ceil_div(points, width));
    plan->blocks = kk_grid_of(group, width, rows, 1);
    kk_lay_out_scratch(plan, rows, width, plan->layout->cache_bytes, 0, 0);
}
