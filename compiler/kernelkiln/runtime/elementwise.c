/* Covers an elementwise nest with tiles. */
#include <string.h>

#include "pool.h"
#include "tiles.h"

#define SHORT_AXIS 32
#define CYCLES_PER_ROW 24.0
#define TRANSPOSED_ROWS 32

typedef struct {
    const kk_tiler *tiler;
    kk_grid grid;
} job;

static bool has_positions(const kk_tiler *tiler) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (tiler->kernel->operands[i].access == KK_ACCESS_POSITION) return true;
    return false;
}

/* When the innermost axis is short, a longer one may be worth its packing. */
static int64_t best_lanes(const kk_tiler *tiler, const kk_axes *group) {
    int64_t best = 0;
    double least = 0;
    for (int64_t i = 0; i < group->rank; i++) {
        const kk_axis *axis = &group->axes[i];
        double cost =
            kk_packing_cost(tiler, axis, &group->axes[!i]) + CYCLES_PER_ROW / (double)axis->size;
        if (!i || cost < least) best = i, least = cost;
    }
    return best;
}

/* The axis along which an array that is far apart along the lanes is adjacent, or 0. */
static int64_t transposed_axis(const kk_tiler *tiler, const kk_axes *group) {
    for (int64_t j = 0; j < tiler->nest->operand_count; j++) {
        const kk_kernel_operand *operand = &tiler->kernel->operands[j];
        if (operand->access == KK_ACCESS_POSITION) continue;
        for (int64_t i = 1; i < group->rank && kk_abs(group->axes[0].strides[j]) > operand->size;
             i++)
            if (kk_abs(group->axes[i].strides[j]) == operand->size) return i;
    }
    return 0;
}

static bool suits(const kk_tiler *tiler, const kk_layout *layout) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        bool varies = tiler->lanes->strides[i] || (tiler->is_flat && tiler->rows->strides[i]);
        if (layout->uniform[i] && varies) return false;
    }
    return true;
}

static void run_block(const void *argument, int64_t index, int64_t thread) {
    const job *j = argument;
    int64_t count = j->tiler->nest->operand_count, offsets[count], extents[2];
    memset(offsets, 0, sizeof offsets);
    kk_grid_locate(&j->grid, index, count, offsets, extents);
    kk_tile_work work = {offsets, extents[1], extents[0], KK_ALL_SWEEPS, true, NULL};
    kk_run_tile(j->tiler, thread, &work);
}

void kk_run_elementwise(kk_call *call, kk_tiler *tiler) {
    const kk_kernel *kernel = tiler->kernel;
    const kk_axes *group = &tiler->nest->groups[KK_GROUP_PARALLEL];
    tiler->lanes = &group->axes[0], tiler->rows = &group->axes[1];
    tiler->layout = &kernel->layouts[kernel->layout_count - 1];
    int64_t across = 0;
    if (group->rank > 1) {
        bool is_short = tiler->lanes->size < SHORT_AXIS;
        tiler->is_flat =
            is_short && !has_positions(tiler) &&
            (group->rank == 2 || tiler->lanes->size * tiler->rows->size >= 4 * SHORT_AXIS);
        if (is_short && !tiler->is_flat) kk_move_axis(group, best_lanes(tiler, group), 0);
        if (!tiler->is_flat && (across = transposed_axis(tiler, group)))
            kk_move_axis(group, across, 1);
    }
    for (tiler->layout = kernel->layouts; !suits(tiler, tiler->layout);) tiler->layout++;

    int64_t elements = kk_tile_elements(tiler);
    int64_t least_rows = across ? kk_min(tiler->rows->size, TRANSPOSED_ROWS) : 1;
    int64_t width = tiler->lanes->size;
    if (!tiler->is_flat && width * least_rows > elements)
        width = kk_min(width, kk_round_up(kk_ceil_div(elements, least_rows), 64));
    int64_t rows = kk_min(tiler->rows->size, kk_max(least_rows, kk_ceil_div(elements, width)));
    if (tiler->is_flat && rows < tiler->rows->size) rows = kk_round_up(rows, 32);
    job j = {tiler, kk_grid_of(group, width, rows)};
    if (kk_tiler_reserve(call, tiler, rows, width, 0, 0, 0))
        kk_parallel(tiler->threads, j.grid.count, run_block, &j);
}
