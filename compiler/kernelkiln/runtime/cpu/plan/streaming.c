#include "cpu/plan/streaming.h"

#include "core/integers.h"

static int64_t of_last_cache(const kk_tile_plan *plan, double share) {
    return (int64_t)(share * (double)plan->machine->last_cache_bytes);
}

/* Results that would not survive in the cache are better written around it. But where memory takes
   writes more slowly than it gives reads, a kernel that reads little keeps some in the cache. */
void kk_plan_streaming(kk_tile_plan *plan, int64_t written, int64_t read) {
    const kk_tuning *tuning = plan->machine->tuning;
    if (!tuning->streams_results) return;
    /* A line that has just been read is slow to stream to. */
    if (plan->is_in_place || written <= of_last_cache(plan, tuning->stream_above_written) ||
        kk_saturated_sum(read, written) <= of_last_cache(plan, tuning->stream_above_moved))
        return;
    int64_t cached = kk_min(of_last_cache(plan, tuning->cached_results),
                            of_last_cache(plan, tuning->cached_results_and_reads) - read);
    plan->streamed_stripes = kk_max(KK_STRIPES - kk_max(cached, 0) * KK_STRIPES / written, 0);
}

static bool is_in_streamed_stripe(const kk_tile_plan *plan, const char *data) {
    uintptr_t stripe = (uintptr_t)data / (uintptr_t)plan->machine->tuning->streamed_stripe_bytes;
    return (int64_t)(stripe % KK_STRIPES) < plan->streamed_stripes;
}

/* A cache line that is partly streamed and partly not costs as much as a hundred others. So each
   row starts streaming at a line, which all results must reach at the same column: be "in step".
   That is not needed, and short rows can stream too, if the tile is "seamless": its rows have no
   tails, and either follow each other or are made of whole lines. */
kk_tile_streaming kk_streaming_of_tile(const kk_tile_plan *plan, const kk_tile *tile) {
    const kk_tuning *tuning = plan->machine->tuning;
    if (plan->kernel->has_rows && !kk_is_along(plan)) return KK_NOT_STREAMED;
    const kk_tile_operand *first = NULL;
    int64_t results = 0;
    bool is_seamless = tile->width % plan->layout->unrolled_width == 0, are_in_step = true;
    for (int64_t i = 0; i < plan->nest->operand_count; i++) {
        if (!kk_may_be_streamed(plan, i)) continue;
        const kk_tile_operand *own = &tile->operands[i];
        uintptr_t data = (uintptr_t)own->data, pitch = tile->rows > 1 ? (uintptr_t)own->pitch : 0;
        if (plan->packs[i].is_packed || (data | pitch) % (uintptr_t)plan->kernel->operands[i].size)
            return KK_NOT_STREAMED;
        if (!results++) first = own;
        uintptr_t bytes = (uintptr_t)(tile->width * own->step);
        is_seamless &= (data % KK_STREAMING_ALIGNMENT == 0 && (!pitch || pitch == bytes)) ||
                       (data | pitch | bytes) % KK_CACHE_LINE == 0;
        uintptr_t apart =
            (data - (uintptr_t)first->data) | (pitch ? pitch - (uintptr_t)first->pitch : 0);
        are_in_step &= own->step == first->step && kk_channel_of(plan, i).count == 1 &&
                       apart % (pitch ? KK_CACHE_LINE : KK_STREAMING_ALIGNMENT) == 0;
    }
    if (!first || results > tuning->most_streamed_results ||
        !is_in_streamed_stripe(plan, first->data))
        return KK_NOT_STREAMED;
    int64_t row_bytes = tile->width * first->step, shortest = tuning->shortest_streamed_run;
    if (is_seamless && row_bytes * tile->rows >= shortest) return KK_STREAMED_WHOLE;
    /* A scan cannot go on from a vector that is partly used. */
    bool can_align = are_in_step && plan->layout->rows == 1 && !plan->kernel->carry_bytes &&
                     row_bytes >= shortest;
    return can_align ? KK_STREAMED_FROM_LINE : KK_NOT_STREAMED;
}

int64_t kk_unaligned_head(const kk_tile_plan *plan) {
    int64_t last = plan->nest->operand_count - 1;
    int64_t bytes = (int64_t)(-(uintptr_t)plan->nest->data[last] % KK_CACHE_LINE);
    return bytes / plan->kernel->operands[last].size;
}
