#include "cpu/run/streaming.h"

#include "cpu/instructions.h"
#include "cpu/plan/streaming.h"

/* Runs the next `width` columns of a row, and moves past them. */
static void run_columns(const kk_tile_plan *plan, kk_tile *tile, kk_tile_operand *operands,
                        int64_t width, bool streams) {
    tile->width = width, tile->streaming = streams;
    if (width) plan->layout->functions[plan->machine->level](tile);
    for (int64_t i = 0; i < plan->nest->operand_count; i++)
        operands[i].data =
            (char *)((uintptr_t)operands[i].data + (uintptr_t)(width * operands[i].step));
}

/* Elementwise code leaves the aligning to us, which keeps its loop over short rows lean. */
static void run_aligned_rows(const kk_tile_plan *plan, kk_tile *tile, kk_tile_operand *operands) {
    int64_t count = plan->nest->operand_count, rows = tile->rows, width = tile->width;
    const kk_tile_operand *result = &operands[count - 1];
    for (tile->rows = 1; rows--;) {
        int64_t head = (int64_t)(-(uintptr_t)result->data % KK_CACHE_LINE) / result->step;
        int64_t tail = width - (width - head) % plan->layout->unrolled_width;
        /* The end of this row goes through the cache, and so may the start of the next. */
        for (int64_t i = 0; i < count; i++) {
            for (int64_t at = tail * result->step;
                 kk_may_be_streamed(plan, i) && at < width * result->step; at += KK_CACHE_LINE)
                __builtin_prefetch(operands[i].data + at);
            if (kk_may_be_streamed(plan, i) && rows &&
                (uintptr_t)(operands[i].data + operands[i].pitch) % KK_CACHE_LINE)
                __builtin_prefetch(operands[i].data + operands[i].pitch);
        }
        run_columns(plan, tile, operands, head, false);
        run_columns(plan, tile, operands, width - head, true);
        for (int64_t i = 0; i < count; i++)
            operands[i].data = (char *)((uintptr_t)operands[i].data +
                                        (uintptr_t)(operands[i].pitch - width * operands[i].step));
    }
}

void kk_run_streaming(const kk_tile_plan *plan, kk_tile *tile, kk_tile_operand *operands) {
    kk_tile_streaming how = kk_streaming_of_tile(plan, tile);
    tile->streaming = how != KK_NOT_STREAMED;
    tile->may_repeat &= !tile->streaming;
    tile->alignment_mask = how == KK_STREAMED_FROM_LINE ? KK_CACHE_LINE - 1 : 0;
    if (how == KK_STREAMED_FROM_LINE && !plan->kernel->has_rows)
        run_aligned_rows(plan, tile, operands);
    else
        plan->layout->functions[plan->machine->level](tile);
    if (how != KK_NOT_STREAMED) kk_streaming_fence();
}
