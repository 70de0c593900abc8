#include "cpu/streaming.h"

#include "core/integers.h"
#include "cpu/cpu.h"

#define SHORTEST_STREAMED_RUN 2048 /* bytes */
/* More would run short of the buffers that gather a line. */
#define MOST_STREAMED_RESULTS (kk_cpu.has_wide_cores ? 4 : 2)
#define SHARES 16
#define SHARE_BYTES (1 << 17)

static bool is_streamed(const kk_tiler *tiler, int64_t i) {
    return tiler->kernel->operands[i].access == KK_ACCESS_WRITE && !tiler->layout->uniform[i] &&
           !kk_channel_of(tiler, i).number;
}

/* Results that would not survive in the cache are better written around it. But where memory takes
   writes more slowly than it gives reads, a kernel that reads little keeps some in the cache. */
void kk_plan_streaming(kk_tiler *tiler, int64_t written) {
    int64_t cache = kk_cpu.last_cache_bytes, read = tiler->bytes_moved - written;
    /* A line that has just been read is slow to stream to. */
    if (tiler->is_in_place) return;
    if (written <= cache / 2 || tiler->bytes_moved <= 2 * cache) return;
    int64_t kept =
        kk_cpu.has_wide_cores ? 0 : kk_max(kk_min(cache / 2 * 3, cache / 2 * 5 - read), 0);
    tiler->streamed_share = kk_max(SHARES - kept * SHARES / written, 0);
}

static bool is_in_streamed_share(const kk_tiler *tiler, const kk_tile_operand *result) {
    return (int64_t)((uintptr_t)result->data / SHARE_BYTES % SHARES) < tiler->streamed_share;
}

/* A cache line that is partly streamed and partly not costs as much as a hundred others. So each
   row starts streaming at a line, which all results must reach at the same column.
   That is not needed, and short rows can stream too, if rows have no tails, and either follow each
   other or are made of whole lines. */
static void allow_streaming(const kk_tiler *tiler, kk_tile *tile) {
    if (tiler->kernel->has_rows && tiler->layout->lanes == KK_GROUP_PARALLEL) return;
    const kk_tile_operand *first = NULL;
    int64_t results = 0;
    bool is_seamless = tile->width % tiler->layout->span == 0, are_in_step = true;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        if (!is_streamed(tiler, i)) continue;
        const kk_tile_operand *own = &tile->operands[i];
        uintptr_t data = (uintptr_t)own->data, pitch = tile->rows > 1 ? (uintptr_t)own->pitch : 0;
        if (tiler->packs[i].is_packed ||
            (data | pitch) % (uintptr_t)tiler->kernel->operands[i].size)
            return;
        if (!results++) first = own;
        uintptr_t bytes = (uintptr_t)(tile->width * own->step);
        is_seamless &= (data % KK_STREAMING_ALIGNMENT == 0 && (!pitch || pitch == bytes)) ||
                       (data | pitch | bytes) % KK_CACHE_LINE == 0;
        uintptr_t apart =
            (data - (uintptr_t)first->data) | (pitch ? pitch - (uintptr_t)first->pitch : 0);
        are_in_step &= own->step == first->step && kk_channel_of(tiler, i).count == 1 &&
                       apart % (pitch ? KK_CACHE_LINE : KK_STREAMING_ALIGNMENT) == 0;
    }
    if (!first || results > MOST_STREAMED_RESULTS || !is_in_streamed_share(tiler, first)) return;
    int64_t row_bytes = tile->width * first->step;
    is_seamless &= row_bytes * tile->rows >= SHORTEST_STREAMED_RUN;
    bool can_align = are_in_step && tiler->layout->rows == 1 && row_bytes >= SHORTEST_STREAMED_RUN;
    tile->alignment_mask = can_align && !is_seamless ? KK_CACHE_LINE - 1 : 0;
    tile->streaming = can_align || is_seamless;
    tile->may_repeat &= !tile->streaming;
}

static void run_columns(const kk_tiler *tiler, kk_tile *tile, kk_tile_operand *operands,
                        int64_t width, bool streams) {
    tile->width = width, tile->streaming = streams;
    if (width) tiler->layout->functions[kk_cpu.level](tile);
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        operands[i].data =
            (char *)((uintptr_t)operands[i].data + (uintptr_t)(width * operands[i].step));
}

/* Elementwise code leaves the aligning to us, which keeps its loop over short rows lean. */
static void run_aligned_rows(const kk_tiler *tiler, kk_tile *tile, kk_tile_operand *operands) {
    int64_t count = tiler->nest->operand_count, rows = tile->rows, width = tile->width;
    const kk_tile_operand *result = &operands[count - 1];
    for (tile->rows = 1; rows--;) {
        int64_t head = (int64_t)(-(uintptr_t)result->data % KK_CACHE_LINE) / result->step;
        int64_t tail = width - (width - head) % tiler->layout->span;
        /* The end of this row goes through the cache, and so may the start of the next. */
        for (int64_t i = 0; i < count; i++) {
            for (int64_t at = tail * result->step;
                 is_streamed(tiler, i) && at < width * result->step; at += KK_CACHE_LINE)
                __builtin_prefetch(operands[i].data + at);
            if (is_streamed(tiler, i) && rows &&
                (uintptr_t)(operands[i].data + operands[i].pitch) % KK_CACHE_LINE)
                __builtin_prefetch(operands[i].data + operands[i].pitch);
        }
        run_columns(tiler, tile, operands, head, false);
        run_columns(tiler, tile, operands, width - head, true);
        for (int64_t i = 0; i < count; i++)
            operands[i].data = (char *)((uintptr_t)operands[i].data +
                                        (uintptr_t)(operands[i].pitch - width * operands[i].step));
    }
}

void kk_run_streaming(const kk_tiler *tiler, kk_tile *tile, kk_tile_operand *operands) {
    allow_streaming(tiler, tile);
    if (tile->alignment_mask && !tiler->kernel->has_rows)
        run_aligned_rows(tiler, tile, operands);
    else
        tiler->layout->functions[kk_cpu.level](tile);
    if (tile->streaming) kk_streaming_fence();
}

int64_t kk_unaligned_head(const kk_tiler *tiler) {
    int64_t last = tiler->nest->operand_count - 1;
    int64_t bytes = (int64_t)(-(uintptr_t)tiler->nest->data[last] % KK_CACHE_LINE);
    return bytes / tiler->kernel->operands[last].size;
}
