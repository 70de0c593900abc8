#include "cpu/plan/elementwise.h"

#include "core/integers.h"
#include "cpu/plan/packing.h"
#include "cpu/plan/prefetch.h"
#include "cpu/plan/streaming.h"

static const kk_axes *axes_of(const kk_tile_plan *plan) {
    return &plan->nest->groups[KK_GROUP_PARALLEL];
}

/* A tile has the two innermost axes. */
static void take_tile_axes(kk_tile_plan *plan) {
    plan->lanes = &axes_of(plan)->axes[0], plan->rows = &axes_of(plan)->axes[1];
}

static void move_axis(kk_tile_plan *plan, int64_t from, int64_t to) {
    kk_move_axis(plan, KK_GROUP_PARALLEL, from, to);
    take_tile_axes(plan);
}

/* When the innermost axis is short, a longer one may be worth its packing. */
static int64_t best_lanes(const kk_tile_plan *plan) {
    const kk_axes *group = axes_of(plan);
    /* Rows of a table are plain loads only while the lanes lie along them. */
    const kk_layout *layouts = plan->kernel->layouts;
    int64_t lookups = layouts[plan->kernel->layout_count - 1].lookups - layouts[0].lookups;
    int64_t best = 0;
    double least = 0;
    for (int64_t i = 0; i < group->rank; i++) {
        const kk_axis *axis = &group->axes[i];
        double cost = kk_packing_cost(plan, axis, &group->axes[!i], &group->axes[!i]) +
                      plan->machine->tuning->cycles_per_row / (double)axis->size +
                      (i ? (double)lookups * plan->machine->order->cycles_per_lookup : 0);
        if (!i || cost < least) best = i, least = cost;
    }
    return best;
}

/* The axis along which an array that is far apart along the lanes is adjacent, or 0. */
static int64_t transposed_axis(const kk_tile_plan *plan) {
    const kk_axes *group = axes_of(plan);
    for (int64_t j = 0; j < plan->nest->operand_count; j++) {
        const kk_kernel_operand *operand = &plan->kernel->operands[j];
        if (operand->access == KK_ACCESS_POSITION) continue;
        for (int64_t i = 1; i < group->rank && kk_abs(group->axes[0].strides[j]) > operand->size;
             i++)
            if (kk_abs(group->axes[i].strides[j]) == operand->size) return i;
    }
    return 0;
}

static bool suits(const kk_tile_plan *plan) {
    if (plan->layout->channels && plan->is_flat) return false;
    return kk_layout_suits(plan, plan->lanes) &&
           (!plan->is_flat || kk_layout_suits(plan, plan->rows));
}

/* Rows that are packed anyway may as well be laid end to end, if the other arrays lie so too. */
static bool is_flat_once_packed(const kk_tile_plan *plan) {
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t row_bytes =
            plan->layout->uniform[i] ? 0 : plan->lanes->size * plan->kernel->operands[i].size;
        if (!plan->packs[i].is_packed && plan->rows->strides[i] != row_bytes) return false;
    }
    return plan->packed_bytes && !plan->repeated_bytes &&
           plan->lanes->size < plan->machine->tuning->long_packed_row && !kk_has_positions(plan) &&
           !plan->layout->channels;
}

/* How an array lies in a tile. */
enum { GAPLESS = 1, SAME_ROWS = 2, ONE_FOR_EACH_ROW = 4, OTHERWISE = 8 };

/* All those that occur among the operands. */
static int arrangements(const kk_tile_plan *plan) {
    int found = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t step = plan->lanes->strides[i], pitch = plan->rows->strides[i];
        bool is_adjacent = step == plan->kernel->operands[i].size;
        found |= !pitch                                             ? SAME_ROWS
                 : !step                                            ? ONE_FOR_EACH_ROW
                 : is_adjacent && pitch == step * plan->lanes->size ? GAPLESS
                                                                    : OTHERWISE;
    }
    return found;
}

/* Whether an array has gaps between its rows, and all have their elements side by side. */
static bool has_only_gaps(const kk_tile_plan *plan) {
    bool has_gaps = false;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t step = plan->lanes->strides[i], pitch = plan->rows->strides[i];
        if (step && step != plan->kernel->operands[i].size) return false;
        has_gaps |= step && pitch && pitch != step * plan->lanes->size;
    }
    return has_gaps;
}

/* Rows shorter than this are laid end to end, which spares each its tail. The packing for that
   costs next to nothing if all rows of an array are the same, and most if each is one value. */
static int64_t shortest_row(const kk_tile_plan *plan) {
    const kk_tuning *tuning = plan->machine->tuning;
    if (plan->lanes->size >= tuning->short_costly_row) return tuning->short_row;
    int found = arrangements(plan);
    int64_t size = plan->kernel->operands[plan->nest->operand_count - 1].size;
    bool is_costly = plan->kernel->cost >= tuning->costly_body;
    /* To copy such a row, or to fill it, costs as much as to compute on it where it is. */
    if (has_only_gaps(plan) || (!is_costly && found & ONE_FOR_EACH_ROW)) {
        int64_t bytes = is_costly ? tuning->short_costly_gapped_bytes : tuning->short_gapped_bytes;
        return kk_min(tuning->short_row, bytes / size);
    }
    bool is_cheap = found == (GAPLESS | SAME_ROWS) && axes_of(plan)->rank == 2;
    return is_costly && is_cheap ? tuning->short_costly_row : tuning->short_row;
}

/* Puts the axes of a tile first. Returns whether an array is transposed within it. */
static bool choose_axes(kk_tile_plan *plan) {
    int64_t rank = axes_of(plan)->rank;
    if (rank < 2) return false;
    bool is_short = plan->lanes->size < shortest_row(plan);
    int64_t plane = plan->lanes->size * plan->rows->size;
    plan->is_flat = is_short && !kk_has_positions(plan) &&
                    (rank == 2 || plane >= plan->machine->tuning->smallest_flat_plane);
    if (plan->is_flat) return false;
    if (is_short) move_axis(plan, best_lanes(plan), 0);
    int64_t across = transposed_axis(plan);
    if (across) move_axis(plan, across, 1);
    return across;
}

static kk_grid choose_blocks(const kk_tile_plan *plan, bool is_transposed) {
    const kk_tuning *tuning = plan->machine->tuning;
    int64_t width = plan->lanes->size, height = plan->rows->size;
    /* Both sides of a transposition need long runs of memory, and so a large tile. Streamed results
       need the longer runs, so their tiles are lower and wider. */
    int64_t tall = tuning->transposed_rows * (plan->streamed_stripes ? 1 : 2);
    int64_t least_rows = is_transposed ? kk_min(height, tall) : 1;
    int64_t room = least_rows >= tuning->transposed_rows
                       ? plan->machine->second_cache_bytes / tuning->transposed_cache_divisor
                       : kk_room_for_packs(plan);
    int64_t elements = kk_tile_elements(plan, room);
    if (!plan->is_flat) {
        int64_t widest = kk_ceil_div(elements, least_rows);
        if (plan->packed_bytes) widest = kk_min(widest, kk_ceil_div(room, plan->packed_bytes));
        int64_t blocks = kk_ceil_div(width, kk_round_up(widest, KK_MAX_LANES));
        width = kk_min(width, kk_round_up(kk_ceil_div(width, blocks), KK_MAX_LANES));
    }
    int64_t rows = kk_max(least_rows, kk_ceil_div(elements, width));
    /* Laid end to end, such a number of short rows makes whole iterations, and leaves no tail. */
    if (width < tuning->short_row) rows = kk_round_up(rows, tuning->short_row);
    rows = kk_min(rows, height);
    return kk_grid_of(axes_of(plan), width, rows, kk_max(elements / width / rows, 1));
}

/* Out of line, so that a small call does not save the registers that this needs. */
__attribute__((noinline)) static void cut_into_tiles(kk_tile_plan *plan, bool is_transposed) {
    plan->is_flat |= !is_transposed && is_flat_once_packed(plan);
    plan->blocks = choose_blocks(plan, is_transposed);
    int64_t width = plan->blocks.block[0], rows = plan->blocks.block[1];
    bool cuts_transposed_rows = is_transposed && width < plan->lanes->size;
    /* Cuts at cache lines spare each tile of a streamed result its own unaligned ends. */
    if (cuts_transposed_rows && plan->streamed_stripes)
        kk_grid_shift(&plan->blocks, kk_unaligned_head(plan));
    if (plan->bytes_fetched)
        kk_plan_elementwise_prefetch(plan, cuts_transposed_rows &&
                                               rows >= plan->machine->tuning->transposed_rows);
    kk_lay_out_scratch(plan, rows, plan->blocks.head + width, 0, 0, 0);
}

void kk_plan_elementwise(kk_tile_plan *plan) {
    const kk_kernel *kernel = plan->kernel;
    take_tile_axes(plan);
    /* The last layout takes any arrays, so the axes are chosen for that one. */
    plan->layout = &kernel->layouts[kernel->layout_count - 1];
    bool is_transposed = choose_axes(plan);
    for (plan->layout = kernel->layouts; !suits(plan);) plan->layout++;
    kk_choose_packs(plan);
    const kk_axes *group = axes_of(plan);
    /* Most small calls are one row, and would spend longer on sizing tiles than on its elements. */
    if (group->rank == 1 && plan->threads == 1 && !plan->packed_bytes && !kernel->tile_size &&
        !plan->is_watched)
        plan->blocks = (kk_grid){.group = group, .block = {group->count, 1, 1}, .count = 1};
    else
        cut_into_tiles(plan, is_transposed);
}
