#include "cpu/plan/reduction.h"

#include "cpu/plan/packing.h"
#include "cpu/plan/prefetch.h"
#include "cpu/plan/row_layout.h"

static int64_t power_of_two_from(int64_t count) { return INT64_C(1) << kk_levels_above(count); }

static int64_t length_along(const kk_tile_plan *plan, int64_t row) {
    const kk_sum_order *order = plan->machine->order;
    bool caches = plan->layout->cache_bytes && plan->rows->size >= order->fewest_caching_rows &&
                  !plan->packed_bytes;
    if (row <= (caches ? order->longest_caching_row : order->longest_piece)) return row;
    if (plan->packed_bytes) return order->longest_packed_piece;
    /* A longer piece would overflow the counters with which a search keeps its positions. */
    bool is_light = kk_passes_over_rows(plan) == 1 && plan->kernel->cost <= order->light_body &&
                    !kk_has_positions(plan);
    return kk_min(row, is_light ? order->longest_light_piece : order->longest_piece);
}

/* Whether a tile with a row in each lane had better be wide and low. So it is if it takes long runs
   of memory along its lanes, and no array has its long runs the other way. */
static bool has_wide_tiles(const kk_tile_plan *plan) {
    bool has_runs = false;
    if (plan->layout->transposed) return false;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t step = kk_abs(plan->lanes->strides[i]), pitch = kk_abs(plan->rows->strides[i]);
        if (!step || !pitch) continue;
        if (plan->packs[i].is_packed && step > pitch && step >= KK_CACHE_LINE) return false;
        has_runs = true;
    }
    return has_runs;
}

/* Each piece loads and stores its state, which must not outweigh the rows that it reads. */
static int64_t fewest_rows(const kk_tile_plan *plan) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (plan->rows->strides[i] && plan->lanes->strides[i])
            bytes += plan->kernel->operands[i].size;
    int64_t ratio = plan->kernel->state_bytes / kk_max(bytes, 1);
    return KK_WIDE_PIECE_ROWS * (ratio < plan->machine->order->heavy_state ? 1 : kk_min(ratio, 8));
}

/* Whether narrow tiles with a row in each lane lie side by side in memory, along the second
   parallel axis. They then take each piece in turn, as if they were one wide tile. */
static bool has_adjacent_tiles(const kk_tile_plan *plan) {
    const kk_axes *parallel = &plan->nest->groups[KK_GROUP_PARALLEL];
    if (kk_is_along(plan) || parallel->rank < 2 || plan->packed_bytes || plan->kernel->carry_bytes)
        return false;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t pitch = kk_abs(plan->rows->strides[i]);
        if (pitch && pitch < kk_abs(parallel->axes[1].strides[i])) return false;
    }
    return plan->lanes->size <= plan->machine->order->widest_adjacent_tile;
}

/* A recurrence counts nothing, so only packs and Ctrl-C limit its pieces. */
static int64_t length_of_transposed(const kk_tile_plan *plan, int64_t row) {
    bool packs_rows = plan->packed_bytes > plan->repeated_bytes;
    int64_t length = packs_rows ? plan->machine->order->longest_whole_across : KK_LONGEST_PIECE;
    while (row > length && row % length && row % length < KK_LONGEST_RING) length++;
    return kk_min(row, length);
}

/* In a wide tile, each row of each array is a stream of its own, and only so many can be followed.
   Gives the most rows for that. */
static int64_t rows_in_few_streams(const kk_tile_plan *plan) {
    int64_t arrays = 0, bytes = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t pitch = plan->lanes->strides[i] ? kk_abs(plan->rows->strides[i]) : 0;
        arrays += pitch >= KK_CACHE_LINE, bytes = kk_saturated_sum(bytes, pitch);
    }
    if (!arrays) return KK_LONGEST_PIECE_ACROSS;
    const kk_sum_order *order = plan->machine->order;
    int64_t rows = kk_max(order->most_streams / arrays, order->one_stream_bytes / bytes);
    return kk_min(kk_max(rows, 1), KK_LONGEST_PIECE_ACROSS);
}

/* Whether short columns had better go in pieces all the same. Several passes gain more by finding
   them in the cache. */
static bool has_too_many_streams(const kk_tile_plan *plan) {
    return kk_element_count(plan->nest) >= plan->machine->order->streamed_columns_elements &&
           kk_passes_over_rows(plan) == 1 && !plan->packed_bytes && has_wide_tiles(plan) &&
           plan->rows->size > rows_in_few_streams(plan);
}

static int64_t length_across(const kk_tile_plan *plan, int64_t row) {
    const kk_sum_order *order = plan->machine->order;
    if (plan->layout->transposed) return length_of_transposed(plan, row);
    if (plan->kernel->recurs && has_wide_tiles(plan) && !plan->packed_bytes)
        return kk_min(row, rows_in_few_streams(plan));
    bool is_short =
        plan->nest->groups[KK_GROUP_REDUCED].rank == 1 && row <= order->longest_whole_across;
    if (is_short && !has_too_many_streams(plan)) return row;
    if (has_adjacent_tiles(plan)) return kk_min(row, order->piece_of_adjacent_tiles);
    if (!has_wide_tiles(plan))
        return kk_ceil_div(row, kk_ceil_div(row, order->longest_piece_across));
    int64_t fitting = kk_max(order->piece_across_elements / plan->lanes->size, fewest_rows(plan));
    return kk_min(row, kk_min(fitting, order->longest_piece_across));
}

/* Gives the length of a piece. Nothing here may read the tuning, the threads or the caches. */
static int64_t cut_rows_into_pieces(kk_tile_plan *plan) {
    const kk_axes *reduced = &plan->nest->groups[KK_GROUP_REDUCED];
    int64_t row = kk_max(reduced->axes[0].size, 1);
    int64_t length = kk_is_along(plan) ? length_along(plan, row) : length_across(plan, row);
    kk_pieces *pieces = &plan->pieces;
    pieces->grid = kk_grid_of(reduced, length, 1, 1);
    pieces->per_leaf = 1;
    if (kk_is_along(plan) || pieces->grid.count <= 1) return length;
    pieces->per_leaf = power_of_two_from(plan->machine->order->terms_in_a_leaf / length);
    /* Down wide columns, a piece is a few rows of the array, read side by side. If those are far
       apart, the next piece goes on where each of them ended, and memory gives such long streams
       fastest. */
    if (!plan->packed_bytes && !plan->kernel->carry_bytes && reduced->rank == 1 &&
        length == KK_WIDE_PIECE_ROWS)
        pieces->spread = plan->rows;
    return length;
}

/* Long runs of memory are best, but when the columns are short the threads must share them out. */
static int64_t columns_together(const kk_tile_plan *plan) {
    const kk_tuning *tuning = plan->machine->tuning;
    if (plan->kernel->carry_bytes)
        return kk_min(kk_ceil_div(plan->lanes->size, plan->threads), tuning->widest_column_block);
    int64_t parts = kk_ceil_div(plan->nest->groups[KK_GROUP_REDUCED].count, tuning->shortest_part);
    int64_t width = kk_ceil_div(plan->lanes->size, kk_ceil_div(plan->threads, parts));
    return kk_min(kk_max(width, tuning->narrowest_column_block), tuning->widest_column_block);
}

/* A second pass over a block should find it in the cache. */
static int64_t rows_together(const kk_tile_plan *plan) {
    const kk_tuning *tuning = plan->machine->tuning;
    int64_t row_bytes = plan->bytes_moved / plan->nest->groups[KK_GROUP_PARALLEL].count + 1;
    int64_t cache = plan->machine->last_cache_bytes / plan->threads;
    if (kk_passes_over_rows(plan) <= 1 || plan->packed_bytes || row_bytes >= cache)
        return tuning->most_rows_together;
    int64_t fitting = cache / tuning->together_cache_divisor / row_bytes;
    return kk_max(1, kk_min(fitting, tuning->most_rows_together));
}

/* Whole iterations, so that a row's path through the kernel does not depend on its block. Each
   row of a transposed tile is a stream of its own, so that takes as few as can be. */
static int64_t lanes_together(const kk_tile_plan *plan) {
    int64_t unrolled = plan->layout->unrolled_width;
    bool is_narrow =
        plan->layout->transposed || (plan->pieces.grid.count > 1 && !has_wide_tiles(plan));
    if (!is_narrow || KK_MAX_LANES % unrolled) return KK_MAX_LANES;
    return kk_max(unrolled, plan->machine->tuning->fewest_transposed_lanes);
}

static int64_t rows_in_block(const kk_tile_plan *plan, int64_t length) {
    bool is_along = kk_is_along(plan);
    int64_t rows = kk_ceil_div(kk_tile_elements(plan, kk_room_for_packs(plan)), length);
    if (plan->pieces.grid.count > 1 && is_along) rows = kk_min(rows, rows_together(plan));
    if (plan->pieces.grid.count > 1 && !is_along && has_wide_tiles(plan))
        rows = columns_together(plan);
    if (!is_along) rows = kk_round_up(rows, lanes_together(plan));
    /* An odd distance keeps rows that go abreast out of each other's sets of the cache. */
    int64_t abreast = plan->layout->rows;
    if (abreast > 1) rows = (kk_ceil_div(rows, abreast) | 1) * abreast;
    /* A transposition moves squares whose sides have 16 bytes. */
    if (is_along && plan->packed_bytes)
        rows = kk_round_up(rows, kk_max(plan->machine->order->lanes, 16 / plan->packed_bytes));
    return kk_min(rows, plan->nest->groups[KK_GROUP_PARALLEL].axes[0].size);
}

/* Small tiles share the fixed costs of a block. */
static int64_t layers_in_block(const kk_tile_plan *plan, int64_t length, int64_t rows) {
    const kk_axes *parallel = &plan->nest->groups[KK_GROUP_PARALLEL];
    if (parallel->rank < 2 || rows < parallel->axes[0].size || plan->packed_bytes) return 1;
    int64_t layers = plan->pieces.grid.count <= 1 ? kk_tile_elements(plan, 0) / (rows * length)
                     : has_adjacent_tiles(plan) ? plan->machine->tuning->widest_column_block / rows
                                                : 1;
    int64_t height = parallel->axes[1].size;
    return kk_ceil_div(height, kk_ceil_div(height, kk_max(layers, 1)));
}

/* If the blocks are too few for the threads, each is shared. A part is a power of two of pieces,
   and at least a leaf, so that it is a branch of the tree that one thread would build. */
static void share_blocks(kk_tile_plan *plan, int64_t length) {
    const kk_tuning *tuning = plan->machine->tuning;
    kk_pieces *pieces = &plan->pieces;
    int64_t wanted = plan->threads * tuning->parts_per_thread;
    if (plan->threads == 1 || plan->blocks.count >= wanted || plan->kernel->carry_bytes) return;
    int64_t even = pieces->grid.count / kk_ceil_div(wanted, plan->blocks.count);
    int64_t least = kk_max(tuning->shortest_part / length, pieces->per_leaf);
    pieces->per_part = power_of_two_from(kk_max(even, least));
    pieces->parts = kk_ceil_div(pieces->grid.count, pieces->per_part);
    pieces->turns_back = plan->bytes_moved > plan->machine->last_cache_bytes;
}

void kk_plan_reduction(kk_tile_plan *plan) {
    kk_choose_row_layout(plan);
    kk_choose_packs(plan);
    int64_t length = cut_rows_into_pieces(plan), rows = rows_in_block(plan, length);
    const kk_axes *parallel = &plan->nest->groups[KK_GROUP_PARALLEL];
    int64_t layers = layers_in_block(plan, length, rows);
    plan->blocks = kk_grid_of(parallel, rows, layers, 1);
    plan->blocks.goes_down = kk_packs_repeat_along(plan, &parallel->axes[1]);
    if (plan->bytes_fetched) kk_plan_row_prefetch(plan);

    kk_pieces *pieces = &plan->pieces;
    int64_t sweeps = plan->kernel->sweep_count, own_states = 0, shared_states = 0, carries = 0;
    if (pieces->spread) kk_spread_rows(plan, length, pieces->grid.count);
    if (pieces->grid.count > 1) {
        share_blocks(plan, length);
        pieces->in_last_sweep = kk_has_last_pass(plan) ? pieces->grid.count : 1;
        pieces->layer_bytes =
            kk_round_up(rows, KK_MAX_LANES) * kk_max(plan->kernel->state_bytes, 1);
        pieces->state_bytes = layers * pieces->layer_bytes;
        own_states = (sweeps + kk_levels_above(pieces->grid.count)) * pieces->state_bytes;
        carries = kk_round_up(rows, KK_MAX_LANES) * plan->kernel->carry_bytes;
        shared_states = plan->blocks.count * sweeps * pieces->parts * pieces->state_bytes;
    }
    bool is_along = kk_is_along(plan);
    int64_t cached = is_along ? kk_round_up(length, KK_MAX_LANES) + KK_MAX_LANES : length;
    kk_lay_out_scratch(plan, is_along ? rows : length, is_along ? length : rows,
                       cached * plan->layout->cache_bytes, own_states + carries, shared_states);
    plan->carries_offset = plan->states_offset + own_states;
}
