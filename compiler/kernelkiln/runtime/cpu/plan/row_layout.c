#include "cpu/plan/row_layout.h"

#include "core/integers.h"
#include "cpu/plan/packing.h"

#define PAGE 4096

/* What the cost model needs of a kernel, whatever the layout. */
typedef struct {
    const kk_sum_order *order;
    int64_t size;               /* of the largest element that a row has */
    int64_t lanes;              /* in a vector of those */
    bool has_masks, is_scanned; /* the first if the level can mask even the smallest */
    int64_t steps;              /* of the body, for one element */
    int64_t passes;
    bool writes_whole_rows;
    double cycles_per_vector;
} traits;

static traits traits_of(const kk_tile_plan *plan) {
    const kk_sum_order *order = plan->machine->order;
    int64_t size = 1, smallest = INT64_MAX, steps = plan->kernel->cost;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        const kk_kernel_operand *operand = &plan->kernel->operands[i];
        if (operand->access != KK_ACCESS_POSITION && operand->span & KK_SPAN_REDUCED)
            size = kk_max(size, operand->size), smallest = kk_min(smallest, operand->size);
    }
    return (traits){
        .order = order,
        .size = size,
        .lanes = size < 8 ? order->lanes : order->lanes_of_8_bytes,
        .has_masks = smallest >= order->smallest_cheap_mask,
        .is_scanned = plan->kernel->carry_bytes,
        .steps = steps,
        .passes = kk_passes_over_rows(plan),
        .writes_whole_rows = kk_writes_whole_rows(plan),
        .cycles_per_vector = (double)(steps + order->steps_per_vector) / order->steps_per_cycle,
    };
}

static const kk_row_cycles *row_cycles_of(const traits *t, const kk_layout *layout) {
    if (layout->lanes == KK_GROUP_PARALLEL) return &t->order->across;
    return layout->rows > 1 ? &t->order->abreast : &t->order->along;
}

/* The cycles for the masked vectors that end a row of a tile, at `each` for one. */
static int64_t tail_cycles(const traits *t, const kk_layout *layout, int64_t width, int64_t each) {
    /* Across rows such a vector only waits for the one before, so a short body costs less. */
    int64_t by_lanes = t->has_masks ? 0 : t->passes * t->order->cycles_without_mask;
    if (layout->lanes == KK_GROUP_PARALLEL)
        return kk_ceil_div(width % layout->unrolled_width, t->lanes) *
               (kk_min(t->steps, each) + by_lanes);
    /* Rows abreast share one, which overlaps the one before unless they are scanned. */
    if (layout->rows > 1)
        return width % t->lanes ? each / layout->rows + by_lanes * t->is_scanned : 0;
    int64_t tail = width % t->order->along_tail_width;
    return t->passes * kk_ceil_div(tail, t->order->along_tail_lanes) * each;
}

/* The cycles that a layout spends on each row of a tile, besides those for its elements. */
static double row_overhead(const traits *t, const kk_layout *layout, int64_t width) {
    const kk_row_cycles *cycles = row_cycles_of(t, layout);
    int64_t whole = cycles->fixed + cycles->per_pass * t->passes +
                    (int64_t)(cycles->per_step * (double)t->steps) +
                    tail_cycles(t, layout, width, cycles->per_tail);
    double idle = t->cycles_per_vector * (double)(-width & (t->lanes - 1)) / (double)t->lanes;
    return (double)whole + cycles->of_idle_lanes * idle;
}

/* The costs below are in cycles for each element. */

/* Tall columns spread the cost of starting on them over many rows. What is left is that of their
   masks, which is high for stores, and on some levels for small elements. */
static double overhead_cost(const traits *t, const kk_layout *layout, const kk_axis *lanes,
                            const kk_axis *rows) {
    double cycles = row_overhead(t, layout, lanes->size);
    bool is_tall = layout->lanes == KK_GROUP_PARALLEL && rows->size >= t->order->tall_column;
    bool has_masked_stores = t->writes_whole_rows && lanes->size < t->lanes;
    bool has_cheap_masks = !has_masked_stores && t->has_masks;
    return cycles * (is_tall && has_cheap_masks ? t->order->share_when_tall : 1) /
           (double)kk_max(lanes->size, 1);
}

static double packing_cost(const traits *t, const kk_tile_plan *plan, const kk_axis *lanes,
                           const kk_axis *rows, const kk_axis *outer) {
    bool is_short = kk_min(lanes->size, rows->size) <= KK_CACHE_LINE / t->size;
    double factor = (t->size < 8 ? 1 : t->order->pack_8_byte_factor) *
                    (is_short ? t->order->short_pack_factor : t->order->pack_factor);
    return kk_packing_cost(plan, lanes, rows, outer) * factor;
}

/* An array that is the same in all lanes takes less loading. */
static double loading_cost(const traits *t, const kk_tile_plan *plan) {
    int64_t loads = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        loads += plan->kernel->operands[i].span == (KK_SPAN_PARALLEL | KK_SPAN_REDUCED) &&
                 !plan->layout->uniform[i];
    return (double)loads / (double)t->order->lanes;
}

/* The last iteration over rows abreast takes its full time, even if some of its rows are missing.
 */
static double missing_rows_cost(const traits *t, const kk_layout *layout, const kk_axis *rows) {
    int64_t missing = kk_round_up(rows->size, layout->rows) - rows->size;
    return (double)missing / (double)rows->size * t->cycles_per_vector / (double)t->order->lanes;
}

/* Lanes that each read another page of a table share no cache line, and crowd the TLB. */
static double lookup_cost(const traits *t, const kk_tile_plan *plan, const kk_axis *lanes) {
    const kk_kernel *kernel = plan->kernel;
    double cost = (double)plan->layout->lookups * t->order->cycles_per_lookup;
    if (!kernel->layouts[kernel->layout_count - 1].lookups) return cost;
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (kernel->operands[i].access == KK_ACCESS_POSITION && kk_abs(lanes->strides[i]) >= PAGE)
            cost += t->order->cycles_per_far_lookup;
    return cost;
}

/* Of `plan->layout`, with its lanes along this axis of their group. */
static double cost_of(const traits *t, const kk_tile_plan *plan, int64_t axis) {
    const kk_layout *layout = plan->layout;
    const kk_axes *own = &plan->nest->groups[layout->lanes];
    const kk_axes *other = &plan->nest->groups[!layout->lanes];
    const kk_axis *lanes = &own->axes[axis], *rows = &other->axes[0];
    bool is_one_piece = layout->lanes == KK_GROUP_PARALLEL && other->rank == 1 &&
                        rows->size <= t->order->longest_whole_across;
    double packing = packing_cost(t, plan, lanes, rows, is_one_piece ? &own->axes[!axis] : rows);
    /* Each pass packs the pieces anew. */
    bool has_pieces = layout->lanes == KK_GROUP_PARALLEL
                          ? !is_one_piece
                          : own->rank > 1 || lanes->size > t->order->longest_packed_piece;
    if (has_pieces) packing *= (double)t->passes;
    double cost = packing + overhead_cost(t, layout, lanes, rows) + loading_cost(t, plan) +
                  lookup_cost(t, plan, lanes);
    if (layout->lanes == KK_GROUP_REDUCED)
        cost += t->order->cycles_per_scan_step * (double)plan->kernel->scan_cost /
                (double)kk_min(layout->rows, rows->size);
    return layout->rows > 1 ? cost + missing_rows_cost(t, layout, rows) : cost;
}

/* Rows abreast hold a vector or more. They must stay in the first cache between passes, unless
   they are scanned, which gains more by it. */
static bool can_go_abreast(const traits *t, const kk_tile_plan *plan, int64_t width) {
    const kk_sum_order *order = t->order;
    if (width < plan->layout->unrolled_width) return false;
    if (plan->kernel->carry_bytes) return true;
    if (width > order->longest_piece) return false;
    const kk_axes *groups = plan->nest->groups;
    if (t->passes == 1 && groups[KK_GROUP_PARALLEL].count >= order->fewest_long_abreast)
        return true;
    /* Long results are better stored row after row. And a row of several axes is several pieces,
       which are prefetched only if it runs alone. */
    bool may_be_longer = !t->writes_whole_rows && groups[KK_GROUP_REDUCED].rank == 1;
    int64_t longest = may_be_longer ? order->longest_read_only_abreast : order->longest_abreast;
    return width <= longest / t->size;
}

static bool can_transpose(const kk_tile_plan *plan) {
    const kk_axis *row = plan->nest->groups[KK_GROUP_REDUCED].axes;
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        if (kk_is_transposed(plan, i) &&
            row->strides[i] != plan->layout->transposed[i] * plan->kernel->operands[i].size)
            return false;
    return row->size >= KK_LONGEST_RING;
}

void kk_choose_row_layout(kk_tile_plan *plan) {
    const kk_kernel *kernel = plan->kernel;
    traits t = traits_of(plan);
    const kk_layout *best = NULL;
    int64_t best_axis = 0;
    double least = 0;
    for (int64_t n = 0; n < kernel->layout_count; n++) {
        const kk_layout *layout = plan->layout = &kernel->layouts[n];
        if (!layout->functions[plan->machine->level]) continue;
        if (layout->transposed && !can_transpose(plan)) continue;
        const kk_axes *group = &plan->nest->groups[layout->lanes];
        for (int64_t i = 0; i < group->rank; i++) {
            if (!kk_layout_suits(plan, &group->axes[i]) ||
                (layout->rows > 1 && !can_go_abreast(&t, plan, group->axes[i].size)))
                continue;
            double cost = cost_of(&t, plan, i);
            if (!best || cost < least) best = layout, best_axis = i, least = cost;
        }
    }
    plan->layout = best;
    kk_move_axis(plan, best->lanes, best_axis, 0);
    plan->lanes = &plan->nest->groups[best->lanes].axes[0];
    plan->rows = &plan->nest->groups[!best->lanes].axes[0];
}
