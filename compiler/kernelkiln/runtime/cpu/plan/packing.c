#include "cpu/plan/packing.h"

#include <string.h>

#include "core/integers.h"
#include "cpu/window.h"

static bool can_be_packed(const kk_tile_plan *plan, int64_t i) {
    return !plan->layout->uniform[i] && kk_channel_of(plan, i).count == 1 &&
           !kk_is_transposed(plan, i) && plan->kernel->operands[i].access != KK_ACCESS_POSITION;
}

static bool needs_packing(const kk_tile_plan *plan, int64_t i) {
    int64_t size = plan->kernel->operands[i].size;
    bool has_gaps = (plan->lanes->strides[i] != size && plan->lanes->size > 1) ||
                    (plan->is_flat && plan->rows->strides[i] != plan->lanes->size * size);
    return has_gaps && can_be_packed(plan, i);
}

static bool move_together(const kk_tile_plan *plan, int64_t i, int64_t j) {
    const kk_kernel_operand *operands = plan->kernel->operands;
    if (memcmp(&operands[i], &operands[j], sizeof *operands)) return false;
    for (const kk_axes *group = plan->nest->groups; group < plan->nest->groups + 2; group++)
        for (int64_t axis = 0; axis < group->rank; axis++)
            if (group->axes[axis].strides[i] != group->axes[axis].strides[j]) return false;
    return true;
}

/* A packed array, not yet in a bundle, that is array `i` moved by some elements; or -1. */
static int64_t neighbour(const kk_tile_plan *plan, int64_t i, int64_t elements) {
    uintptr_t distance = (uintptr_t)(elements * plan->kernel->operands[i].size);
    for (int64_t j = 0; j < plan->nest->operand_count; j++) {
        bool is_there = (uintptr_t)plan->nest->data[j] - (uintptr_t)plan->nest->data[i] == distance;
        if (is_there && plan->packs[j].in_all == 1 && move_together(plan, i, j)) return j;
    }
    return -1;
}

/* If `first` is the lowest of some interleaved arrays, takes the others into its bundle, or into
   several. */
static void bundle_channels(kk_tile_plan *plan, int64_t first) {
    kk_pack *own = &plan->packs[first];
    int64_t room = plan->lanes->strides[first] / plan->kernel->operands[first].size;
    if (room < 2 || neighbour(plan, first, -1) >= 0) return;
    kk_pack *bundles[plan->nest->operand_count];
    int64_t count = 0, channels = 1;
    bundles[count++] = own;
    for (int64_t next; channels < room && (next = neighbour(plan, first, own->channels)) >= 0;
         channels++) {
        if (own->channels == plan->machine->tuning->most_bundled) {
            own = bundles[count++] = &plan->packs[first = next];
            own->before = channels;
        } else {
            plan->packs[next] =
                (kk_pack){.is_packed = true, .first = first, .channel = own->channels++};
        }
    }
    while (count--) bundles[count]->in_all = channels;
}

static void add_pack(kk_tile_plan *plan, int64_t i) {
    int64_t size = plan->kernel->operands[i].size;
    plan->packs[i] = (kk_pack){.is_packed = true, .first = i, .channels = 1, .in_all = 1};
    plan->packed_bytes += size;
    if (!plan->is_flat && !plan->rows->strides[i]) plan->repeated_bytes += size;
}

/* Out of line, so that a small call does not save the registers that this needs. */
__attribute__((noinline)) static void bundle_packs(kk_tile_plan *plan) {
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (plan->packs[i].in_all == 1) bundle_channels(plan, i);
}

void kk_choose_packs(kk_tile_plan *plan) {
    for (int64_t i = 0, count = plan->nest->operand_count; i < count; i++) {
        if (needs_packing(plan, i))
            add_pack(plan, i);
        else
            plan->packs[i] = (kk_pack){0};
    }
    if (plan->packed_bytes) bundle_packs(plan);
}

static bool is_read_by_each_row(const kk_tile_plan *plan, int64_t i) {
    const kk_kernel_operand *operand = &plan->kernel->operands[i];
    bool is_along = !plan->kernel->has_rows || kk_is_along(plan);
    return is_along && !plan->is_flat && operand->access == KK_ACCESS_READ &&
           plan->lanes->strides[i] && !plan->rows->strides[i];
}

/* Where a vector is a whole cache line, each load from a misaligned array touches two. So those
   that every row of a tile reads are packed too. This comes last, since the bits of results must
   not depend on alignment. */
static void pack_to_align(kk_tile_plan *plan, int64_t rows, int64_t width) {
    const kk_tuning *tuning = plan->machine->tuning;
    if (plan->machine->level < KK_WIDE_LEVEL || rows < tuning->fewest_rows_to_align) return;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t bytes = width * plan->kernel->operands[i].size;
        if (plan->packs[i].is_packed || !can_be_packed(plan, i) || !is_read_by_each_row(plan, i) ||
            (uintptr_t)plan->nest->data[i] % KK_CACHE_LINE == 0 ||
            bytes < tuning->shortest_row_to_align ||
            bytes > plan->machine->first_cache_bytes / tuning->aligned_cache_divisor)
            continue;
        add_pack(plan, i);
    }
}

double kk_packing_cost(const kk_tile_plan *plan, const kk_axis *lanes, const kk_axis *rows,
                       const kk_axis *outer) {
    const kk_sum_order *order = plan->machine->order;
    double cost = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t step = lanes->strides[i], pitch = kk_abs(rows->strides[i]);
        int64_t size = plan->kernel->operands[i].size;
        if (!can_be_packed(plan, i) || step == size) continue;
        bool shares_lines = kk_abs(step) < KK_CACHE_LINE || (pitch && pitch < KK_CACHE_LINE);
        double each = step == 0       ? order->pack_broadcast
                      : step == -size ? order->pack_reversed
                      : pitch == size ? order->pack_transposed
                      : shares_lines  ? order->pack_near
                                      : order->pack_far;
        int64_t uses = !pitch ? rows->size : !outer->strides[i] ? outer->size : 1;
        cost += each / (double)kk_max(1, kk_min(uses, order->most_pack_uses));
    }
    return cost;
}

bool kk_packs_repeat_along(const kk_tile_plan *plan, const kk_axis *axis) {
    int64_t balance = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        int64_t rows = plan->rows->strides[i] ? plan->rows->size : 1;
        if (plan->packs[i].is_packed) balance += axis->strides[i] ? -rows : rows;
    }
    return balance > 0 && axis->size > 1;
}

static int64_t padded_pitch(const kk_tile_plan *plan, int64_t row_bytes) {
    return row_bytes < plan->machine->tuning->shortest_padded_row ? row_bytes
                                                                  : kk_padded(row_bytes);
}

/* Gives each pack its place, and returns the bytes that a thread needs for them all. */
static int64_t place_packs(kk_tile_plan *plan, int64_t rows, int64_t width) {
    int64_t bytes =
        kk_round_up(plan->nest->operand_count * (int64_t)sizeof(kk_pack_record), KK_CACHE_LINE);
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        kk_pack *pack = &plan->packs[i];
        if (!pack->channels) continue;
        int64_t row_bytes = width * plan->kernel->operands[i].size;
        bool repeats = !plan->is_flat && !plan->rows->strides[i];
        pack->offset = bytes;
        int64_t pitch = plan->is_flat ? row_bytes : padded_pitch(plan, row_bytes);
        pack->pitch = repeats ? 0 : pitch;
        if (kk_is_one_array_shifted(plan, i)) {
            pack->plane = pitch;
            bytes += kk_round_up(pitch * (rows + pack->channels - 1), KK_CACHE_LINE);
            continue;
        }
        pack->plane = padded_pitch(plan, pitch * (repeats ? 1 : rows));
        bytes += kk_round_up(pack->plane * pack->channels, KK_CACHE_LINE);
    }
    return bytes;
}

void kk_lay_out_scratch(kk_tile_plan *plan, int64_t rows, int64_t width, int64_t cache,
                        int64_t own_states, int64_t shared_states) {
    if (plan->bytes_moved) pack_to_align(plan, rows, width);
    if (plan->packed_bytes) plan->cache_offset = place_packs(plan, rows, width);
    plan->states_offset = plan->cache_offset + kk_round_up(cache, KK_CACHE_LINE);
    /* Processors fetch cache lines in pairs, so threads must not share a pair. */
    plan->thread_bytes = kk_round_up(plan->states_offset + own_states, 2 * KK_CACHE_LINE);
    plan->scratch_bytes = plan->threads * plan->thread_bytes + shared_states;
}
