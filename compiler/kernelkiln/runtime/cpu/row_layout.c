#include "cpu/row_layout.h"

#include "core/integers.h"
#include "cpu/cpu.h"
#include "cpu/packing.h"

/* In bytes. These follow the ISA level and not the caches, since the bits depend on them. */
#define LONGEST_ROW_ABREAST 1500
#define LONGEST_WIDE_ROW_ABREAST 4200
/* Fewer long rows would leave threads idle, if they went abreast. */
#define FEWEST_LONG_ROWS_ABREAST 256
#define SHORTEST_TALL_COLUMN 2048

/* Measured on f32 with AVX2. */
#define USUAL_LANES 8
#define USUAL_SPAN 32
#define CYCLES_PER_STRIP 16
#define CYCLES_PER_ROW 28
#define CYCLES_PER_ROW_ABREAST 8
#define CYCLES_PER_PASS_ABREAST 3
#define STEPS_PER_CYCLE 3.0
#define CYCLES_PER_TAIL_VECTOR 12
/* And with AVX-512. */
#define CYCLES_PER_WIDE_PASS_ABREAST 4
#define LONGEST_WIDE_TAIL_WAIT 4

bool kk_writes_whole_rows(const kk_tiler *tiler) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        const kk_kernel_operand *operand = &tiler->kernel->operands[i];
        if (operand->access == KK_ACCESS_WRITE && operand->span & KK_SPAN_REDUCED) return true;
    }
    return false;
}

int64_t kk_passes_over_rows(const kk_tiler *tiler) {
    return tiler->kernel->sweep_count + kk_writes_whole_rows(tiler);
}

static bool is_wide(void) { return kk_cpu.level >= KK_WIDE_LEVEL; }

/* Of the largest element that a row has. */
static int64_t element_size(const kk_tiler *tiler) {
    int64_t size = 1;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        const kk_kernel_operand *operand = &tiler->kernel->operands[i];
        if (operand->access != KK_ACCESS_POSITION && operand->span & KK_SPAN_REDUCED)
            size = kk_max(size, operand->size);
    }
    return size;
}

int64_t kk_usual_lanes(void) { return is_wide() ? 2 * USUAL_LANES : USUAL_LANES; }

static double cycles_per_vector(const kk_tiler *tiler) {
    return (double)(tiler->kernel->cost + 8) / STEPS_PER_CYCLE;
}

/* The cycles that the layout spends on each row of a tile, besides those for its elements. */
static int64_t row_overhead(const kk_tiler *tiler, int64_t width) {
    if (tiler->layout->lanes == KK_GROUP_PARALLEL) return CYCLES_PER_STRIP + tiler->kernel->cost;
    if (tiler->layout->rows > 1)
        return CYCLES_PER_ROW_ABREAST + CYCLES_PER_PASS_ABREAST * kk_passes_over_rows(tiler) +
               (width % USUAL_LANES ? CYCLES_PER_TAIL_VECTOR / tiler->layout->rows : 0);
    int64_t tail_vectors = kk_ceil_div(width % USUAL_SPAN, USUAL_LANES);
    return kk_passes_over_rows(tiler) * (CYCLES_PER_ROW + CYCLES_PER_TAIL_VECTOR * tail_vectors);
}

/* The same for AVX-512, where masks are cheap and a last vector may have many idle lanes. */
static double wide_row_overhead(const kk_tiler *tiler, int64_t width) {
    const kk_layout *layout = tiler->layout;
    int64_t cost = tiler->kernel->cost;
    int64_t lanes = KK_CACHE_LINE / kk_min(kk_max(element_size(tiler), 4), 8);
    double idle = cycles_per_vector(tiler) * (double)(-width & (lanes - 1)) / (double)lanes;
    if (layout->lanes == KK_GROUP_PARALLEL) {
        int64_t tail_vectors = kk_ceil_div(width % layout->span, lanes);
        return (double)(tail_vectors * kk_min(cost, LONGEST_WIDE_TAIL_WAIT)) + idle / 2;
    }
    if (layout->rows == 1) return (double)(row_overhead(tiler, width) + cost) + idle;
    int64_t tail = width % lanes ? CYCLES_PER_TAIL_VECTOR / layout->rows : 0;
    return (double)(CYCLES_PER_WIDE_PASS_ABREAST * kk_passes_over_rows(tiler) + cost / 2 + tail) +
           idle;
}

/* The columns of a tall table spread the cost of starting a strip over many rows. What is left is
   that of their masks, which is high for stores, and below AVX-512 for narrow elements. */
static double overhead_cost(const kk_tiler *tiler, const kk_axis *lanes, const kk_axis *rows) {
    double cycles = is_wide() ? wide_row_overhead(tiler, lanes->size)
                              : (double)row_overhead(tiler, lanes->size);
    bool is_tall = tiler->layout->lanes == KK_GROUP_PARALLEL && rows->size >= SHORTEST_TALL_COLUMN;
    bool has_cheap_masks = !kk_writes_whole_rows(tiler) && (is_wide() || element_size(tiler) >= 4);
    return (is_tall && has_cheap_masks ? cycles / 2 : cycles) / (double)kk_max(lanes->size, 1);
}

/* How much longer packing takes than for f32 with AVX2. */
static double packing_factor(const kk_tiler *tiler, const kk_axis *lanes, const kk_axis *rows) {
    int64_t size = element_size(tiler);
    bool is_riffled = kk_min(lanes->size, rows->size) <= KK_CACHE_LINE / size;
    return (size < 8 ? 1 : 2) * (!is_wide() ? 1 : is_riffled ? 0.4 : 0.7);
}

/* An array that is the same in all lanes takes less loading. */
static double loading_cost(const kk_tiler *tiler) {
    int64_t loads = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        loads += tiler->kernel->operands[i].span == (KK_SPAN_PARALLEL | KK_SPAN_REDUCED) &&
                 !tiler->layout->uniform[i];
    return (double)loads / (double)kk_usual_lanes();
}

/* The cycles for each element that copies with no row of their own would waste. */
static double idle_cost(const kk_tiler *tiler, const kk_axis *rows) {
    int64_t idle = kk_round_up(rows->size, tiler->layout->rows) - rows->size;
    return (double)idle / (double)rows->size * cycles_per_vector(tiler) / (double)kk_usual_lanes();
}

/* Rows abreast hold a vector or more. They must stay in the first cache between passes. */
static bool can_go_abreast(const kk_tiler *tiler, int64_t width) {
    if (width < tiler->layout->span || width > KK_LONGEST_PIECE_ALONG) return false;
    const kk_axes *groups = tiler->nest->groups;
    bool are_many = groups[KK_GROUP_PARALLEL].count >= FEWEST_LONG_ROWS_ABREAST;
    /* Wide vectors end a row sooner, so its fixed cost matters for longer. But long results are
       better stored row after row, and the pieces of a row are prefetched only if it runs alone. */
    bool gains_longer =
        is_wide() && !kk_writes_whole_rows(tiler) && groups[KK_GROUP_REDUCED].rank == 1;
    int64_t longest = gains_longer ? LONGEST_WIDE_ROW_ABREAST : LONGEST_ROW_ABREAST;
    return width <= longest / element_size(tiler) || (kk_passes_over_rows(tiler) == 1 && are_many);
}

void kk_choose_row_layout(kk_tiler *tiler) {
    const kk_kernel *kernel = tiler->kernel;
    const kk_axes *groups = tiler->nest->groups;
    const kk_layout *best = NULL;
    int64_t best_axis = 0;
    double least = 0;
    for (int64_t n = 0; n < kernel->layout_count; n++) {
        tiler->layout = &kernel->layouts[n];
        int64_t lanes = tiler->layout->lanes;
        if (!tiler->layout->functions[kk_cpu.level]) continue;
        for (int64_t i = 0; i < groups[lanes].rank; i++) {
            const kk_axis *axis = &groups[lanes].axes[i];
            if (!kk_layout_suits(tiler, axis) ||
                (tiler->layout->rows > 1 && !can_go_abreast(tiler, axis->size)))
                continue;
            const kk_axis *rows = &groups[!lanes].axes[0];
            bool is_one_piece = lanes == KK_GROUP_PARALLEL && groups[!lanes].rank == 1 &&
                                rows->size <= KK_LONGEST_WHOLE_ACROSS;
            const kk_axis *outer = is_one_piece ? &groups[lanes].axes[!i] : rows;
            double cost =
                kk_packing_cost(tiler, axis, rows, outer) * packing_factor(tiler, axis, rows) +
                overhead_cost(tiler, axis, rows) + loading_cost(tiler);
            if (tiler->layout->rows > 1) cost += idle_cost(tiler, rows);
            if (!best || cost < least) best = tiler->layout, best_axis = i, least = cost;
        }
    }
    tiler->layout = best;
    kk_move_axis(&groups[best->lanes], best_axis, 0);
    tiler->lanes = &groups[best->lanes].axes[0];
    tiler->rows = &groups[!best->lanes].axes[0];
    kk_choose_packs(tiler);
}
