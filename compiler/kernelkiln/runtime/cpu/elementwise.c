/* Covers an elementwise nest with tiles. */
#include <string.h>

#include "core/call.h"
#include "core/integers.h"
#include "cpu/cpu.h"
#include "cpu/packing.h"
#include "cpu/prefetch.h"
#include "cpu/streaming.h"

#define SHORT_AXIS 32
#define SHORT_COSTLY_AXIS 128
#define COSTLY 20
#define LONG_AXIS 256
#define CYCLES_PER_ROW 24.0
#define TRANSPOSED_ROWS 64

/* When the innermost axis is short, a longer one may be worth its packing. */
static int64_t best_lanes(const kk_tiler *tiler, const kk_axes *group) {
    int64_t best = 0;
    double least = 0;
    for (int64_t i = 0; i < group->rank; i++) {
        const kk_axis *axis = &group->axes[i];
        double cost = kk_packing_cost(tiler, axis, &group->axes[!i], &group->axes[!i]) +
                      CYCLES_PER_ROW / (double)axis->size;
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

static bool are_interleaved(const kk_tiler *tiler) {
    char *const *data = tiler->nest->data;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        kk_channel channel = tiler->layout->channels[i];
        int64_t size = tiler->kernel->operands[i].size;
        if (channel.count > 1 && (tiler->lanes->strides[i] != channel.count * size ||
                                  data[i] != data[channel.first] + channel.number * size))
            return false;
    }
    return !tiler->is_flat;
}

static bool suits(const kk_tiler *tiler) {
    if (tiler->layout->channels && !are_interleaved(tiler)) return false;
    return kk_layout_suits(tiler, tiler->lanes) &&
           (!tiler->is_flat || kk_layout_suits(tiler, tiler->rows));
}

/* Rows that are packed anyway may as well be laid end to end, if the other arrays lie so too. */
static bool is_flat_once_packed(const kk_tiler *tiler) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        int64_t row_bytes =
            tiler->layout->uniform[i] ? 0 : tiler->lanes->size * tiler->kernel->operands[i].size;
        if (!tiler->packs[i].is_packed && tiler->rows->strides[i] != row_bytes) return false;
    }
    return tiler->packed_bytes && !tiler->repeated_bytes && tiler->lanes->size < LONG_AXIS &&
           !kk_has_positions(tiler) && !tiler->layout->channels;
}

/* How an array lies in a tile. */
enum { GAPLESS = 1, SAME_ROWS = 2, ONE_FOR_EACH_ROW = 4, OTHERWISE = 8 };

static int arrangements(const kk_tiler *tiler) {
    int found = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        int64_t step = tiler->lanes->strides[i], pitch = tiler->rows->strides[i];
        bool is_adjacent = step == tiler->kernel->operands[i].size;
        found |= !pitch                                              ? SAME_ROWS
                 : !step                                             ? ONE_FOR_EACH_ROW
                 : is_adjacent && pitch == step * tiler->lanes->size ? GAPLESS
                                                                     : OTHERWISE;
    }
    return found;
}

/* Shorter rows are laid end to end. That spares each its tail, which a costly body minds most. It
   costs next to nothing for an array whose rows are the same, and most for one value in a row. */
static int64_t shortest_row(const kk_tiler *tiler, const kk_axes *group) {
    if (tiler->lanes->size >= SHORT_COSTLY_AXIS || !tiler->bytes_moved) return SHORT_AXIS;
    int found = arrangements(tiler);
    if (tiler->kernel->cost >= COSTLY)
        return found == (GAPLESS | SAME_ROWS) && group->rank == 2 ? SHORT_COSTLY_AXIS : SHORT_AXIS;
    int64_t size = tiler->kernel->operands[tiler->nest->operand_count - 1].size;
    return found == (GAPLESS | ONE_FOR_EACH_ROW) ? kk_min(SHORT_AXIS, KK_CACHE_LINE / size)
                                                 : SHORT_AXIS;
}

/* Puts the axes of a tile first. Returns whether an array is transposed within it. */
static bool choose_axes(kk_tiler *tiler, const kk_axes *group) {
    if (group->rank < 2) return false;
    bool is_short = tiler->lanes->size < shortest_row(tiler, group);
    tiler->is_flat = is_short && !kk_has_positions(tiler) &&
                     (group->rank == 2 || tiler->lanes->size * tiler->rows->size >= 4 * SHORT_AXIS);
    if (tiler->is_flat) return false;
    if (is_short) kk_move_axis(group, best_lanes(tiler, group), 0);
    int64_t across = transposed_axis(tiler, group);
    if (across) kk_move_axis(group, across, 1);
    return across;
}

static kk_grid choose_blocks(const kk_tiler *tiler, const kk_axes *group, bool is_transposed) {
    int64_t width = tiler->lanes->size, height = tiler->rows->size;
    /* Both sides of a transposition need long runs of memory, and so a large tile. Streamed results
       need the longer ones. */
    int64_t tall = tiler->streamed_share ? TRANSPOSED_ROWS : 2 * TRANSPOSED_ROWS;
    int64_t least_rows = is_transposed ? kk_min(height, tall) : 1;
    int64_t room = least_rows >= TRANSPOSED_ROWS ? kk_cpu.second_cache_bytes / 8
                                                 : kk_cpu.first_cache_bytes / 2;
    int64_t elements = kk_tile_elements(tiler, room);
    if (!tiler->is_flat) {
        int64_t widest = kk_ceil_div(elements, least_rows);
        if (tiler->packed_bytes) widest = kk_min(widest, kk_ceil_div(room, tiler->packed_bytes));
        int64_t blocks = kk_ceil_div(width, kk_round_up(widest, KK_MAX_LANES));
        width = kk_min(width, kk_round_up(kk_ceil_div(width, blocks), KK_MAX_LANES));
    }
    int64_t rows = kk_max(least_rows, kk_ceil_div(elements, width));
    /* Whole iterations leave no tail. */
    rows = kk_min(height, width < SHORT_AXIS ? kk_round_up(rows, SHORT_AXIS) : rows);
    return kk_grid_of(group, width, rows, kk_max(elements / width / rows, 1));
}

void kk_run_elementwise(kk_call *call, kk_tiler *tiler) {
    const kk_kernel *kernel = tiler->kernel;
    const kk_axes *group = &tiler->nest->groups[KK_GROUP_PARALLEL];
    tiler->lanes = &group->axes[0], tiler->rows = &group->axes[1];
    tiler->layout = &kernel->layouts[kernel->layout_count - 1];
    bool is_transposed = choose_axes(tiler, group);
    for (tiler->layout = kernel->layouts; !suits(tiler);) tiler->layout++;
    kk_choose_packs(tiler);
    if (group->rank == 1 && tiler->threads == 1 && !tiler->packed_bytes && !kernel->tile_size &&
        !tiler->watched) {
        /* Most small calls end here, and would spend longer on a grid than on their elements. */
        int64_t offsets[tiler->nest->operand_count];
        memset(offsets, 0, sizeof offsets);
        return kk_run_tile(
            tiler, 0, &(kk_tile_work){offsets, 1, group->count, KK_ALL_SWEEPS, .is_first = true});
    }
    tiler->is_flat |= !is_transposed && is_flat_once_packed(tiler);

    kk_grid grid = choose_blocks(tiler, group, is_transposed);
    int64_t width = grid.block[0], rows = grid.block[1];
    bool has_short_runs = is_transposed && rows >= TRANSPOSED_ROWS && width < tiler->lanes->size;
    tiler->soon =
        (has_short_runs ? kk_prefetch_for_transposition : kk_prefetch_for_elements)(tiler);
    if (tiler->streamed_share && is_transposed && width < tiler->lanes->size)
        kk_grid_shift(&grid, kk_unaligned_head(tiler));
    tiler->next_tile = kk_grid_advance(&grid);
    if (kk_tiler_reserve(call, tiler, rows, grid.head + width, 0, 0, 0)) kk_run_grid(tiler, grid);
}
