#include "cpu/plan/prefetch.h"

#include "core/integers.h"

#define NOTHING ((kk_distance){NULL, 0})

static bool outgrows_second_cache(const kk_tile_plan *plan) {
    double caches = (double)plan->threads * (double)plan->machine->second_cache_bytes;
    return (double)plan->bytes_fetched > caches * plan->machine->tuning->prefetch_above_caches;
}

static bool reads_main_memory(const kk_tile_plan *plan) {
    return plan->bytes_fetched >= plan->machine->last_cache_bytes;
}

static bool outruns_prefetcher(const kk_tile_plan *plan) {
    return plan->machine->tuning->outruns_prefetcher && reads_main_memory(plan);
}

static kk_distance in_rows(const kk_tile_plan *plan, int64_t elements, int64_t row_length) {
    return (kk_distance){plan->rows, kk_ceil_div(elements, row_length)};
}

/* The views that a stencil takes of an array are one stream, if they lie close together. */
static bool reads_one_stream(const kk_tile_plan *plan) {
    intptr_t first = 0;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        bool is_repeated = plan->rows->size > 1 && !plan->rows->strides[i];
        if (plan->kernel->operands[i].access != KK_ACCESS_READ || !plan->lanes->strides[i] ||
            is_repeated)
            continue;
        intptr_t start = (intptr_t)plan->nest->data[i];
        if (!first) first = start;
        if (kk_abs(start - first) > plan->machine->first_cache_bytes) return false;
    }
    return true;
}

static kk_distance for_elements(const kk_tile_plan *plan) {
    const kk_tuning *tuning = plan->machine->tuning;
    if (!outruns_prefetcher(plan)) return NOTHING;
    int64_t size = 1;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        const kk_kernel_operand *operand = &plan->kernel->operands[i];
        if (operand->access != KK_ACCESS_POSITION && plan->lanes->strides[i])
            size = kk_max(size, operand->size * kk_channel_of(plan, i).count);
    }
    int64_t elements = tuning->elementwise_bytes_ahead / size;
    /* A result that goes through the cache, as one of short rows does, is a stream to read too. */
    bool streams_results = plan->streamed_stripes && plan->lanes->size >= elements / 2;
    if (!tuning->prefetches_many_streams && !(streams_results && reads_one_stream(plan)))
        return NOTHING;
    /* What follows a short row in memory may be no part of the array, so those count in rows. */
    if (plan->lanes->size < 2 * elements) return in_rows(plan, elements, plan->lanes->size);
    return (kk_distance){plan->lanes, elements};
}

void kk_plan_elementwise_prefetch(kk_tile_plan *plan, bool has_short_runs) {
    if (!outgrows_second_cache(plan)) return;
    kk_distance rows = {plan->rows, plan->machine->tuning->transposed_rows_ahead};
    plan->packed_ahead = kk_grid_advance(&plan->blocks);
    plan->unpacked_ahead = has_short_runs ? rows : for_elements(plan);
}

/* A kernel of several passes fetches a whole row or tile ahead, while it works from the cache.
   One of a single pass is always loading, and needs help only with short runs of main memory. */
static kk_distance for_rows(const kk_tile_plan *plan, kk_distance next_tile) {
    const kk_tuning *tuning = plan->machine->tuning;
    int64_t length = plan->pieces.grid.block[0];
    bool is_single = kk_passes_over_rows(plan) <= 1;
    bool is_long = kk_is_along(plan) && length >= tuning->long_prefetched_row;
    if (plan->layout->transposed) {
        int64_t lanes = plan->layout->unrolled_width;
        bool fits = plan->rows->size <= tuning->long_prefetched_row / 4;
        return fits ? (kk_distance){plan->lanes, lanes} : NOTHING;
    }
    if (plan->pieces.spread || (is_single && (is_long || !reads_main_memory(plan)))) return NOTHING;
    if (!kk_is_along(plan) || (plan->pieces.grid.count > 1 && !is_long)) return next_tile;
    /* Each of the rows abreast is a stream of its own. */
    if (plan->layout->rows > 1) {
        bool helps = outruns_prefetcher(plan) && (!is_single || tuning->prefetches_many_streams);
        return helps ? in_rows(plan, tuning->elements_ahead, length) : NOTHING;
    }
    int64_t elements =
        outruns_prefetcher(plan) ? tuning->elements_far_ahead : tuning->elements_ahead;
    if (is_long || (is_single && length >= elements)) return (kk_distance){plan->lanes, elements};
    return in_rows(plan, elements, length);
}

void kk_plan_row_prefetch(kk_tile_plan *plan) {
    if (!outgrows_second_cache(plan)) return;
    const kk_grid *pieces = &plan->pieces.grid;
    plan->packed_ahead = plan->blocks.block[1] > 1
                             ? (kk_distance){&plan->blocks.group->axes[1], 1}
                             : kk_grid_advance(pieces->count > 1 ? pieces : &plan->blocks);
    plan->unpacked_ahead = for_rows(plan, plan->packed_ahead);
}

bool kk_can_prefetch_bundle(const kk_tile_plan *plan, int64_t first, int64_t rows, int64_t width) {
    int64_t pitch = plan->rows->strides[first], step = plan->lanes->strides[first];
    int64_t bytes = rows * width * plan->packs[first].in_all * plan->kernel->operands[first].size;
    return step > 0 && pitch >= 0 &&
           pitch * (rows - 1) + step * (width - 1) <=
               plan->machine->tuning->sparsest_prefetched_pack * bytes;
}

int64_t kk_share_of_next_block(const kk_tile_plan *plan, int64_t first, int64_t piece) {
    if (!kk_has_pieces(plan) || kk_is_along(plan) || plan->pieces.grid.count <= 1) return 0;
    int64_t width = plan->blocks.block[0], length = plan->rows->size;
    int64_t step = plan->lanes->strides[first], pitch = plan->rows->strides[first];
    int64_t bytes = plan->packs[first].in_all * plan->kernel->operands[first].size;
    const kk_tuning *tuning = plan->machine->tuning;
    if (kk_abs(pitch) != bytes || step <= 0 ||
        step > tuning->sparsest_prefetched_pack * length * bytes ||
        step > plan->machine->second_cache_bytes / width)
        return 0;
    int64_t done = piece * plan->pieces.grid.block[0];
    int64_t block_start = pitch > 0 ? -done * pitch : (length - 1 - done) * pitch;
    return block_start + width * step + width * done * bytes;
}
