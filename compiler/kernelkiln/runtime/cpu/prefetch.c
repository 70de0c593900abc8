#include "cpu/prefetch.h"

#include "core/integers.h"
#include "cpu/cpu.h"
#include "cpu/row_layout.h"

/* Enough to hide the latency of memory: the first for most cores, the others for wide ones. */
#define ELEMENTS_AHEAD 512
#define ELEMENTS_FAR_AHEAD 2048
#define BYTES_FAR_AHEAD 6144
#define TRANSPOSED_ROWS_AHEAD 2

static const kk_distance none = {NULL, 0};

static bool reads_main_memory(const kk_tiler *tiler) {
    return tiler->bytes_moved >= kk_cpu.last_cache_bytes;
}

static bool outruns_memory(const kk_tiler *tiler) {
    return kk_cpu.has_wide_cores && reads_main_memory(tiler);
}

static kk_distance in_rows(const kk_tiler *tiler, int64_t elements, int64_t row_length) {
    return (kk_distance){tiler->rows, kk_ceil_div(elements, row_length)};
}

/* The views that a stencil takes of an array are one stream, if they lie close together. */
static bool reads_one_stream(const kk_tiler *tiler) {
    intptr_t first = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        bool is_repeated = tiler->rows->size > 1 && !tiler->rows->strides[i];
        if (tiler->kernel->operands[i].access != KK_ACCESS_READ || !tiler->lanes->strides[i] ||
            is_repeated)
            continue;
        intptr_t start = (intptr_t)tiler->nest->data[i];
        if (!first) first = start;
        if (kk_abs(start - first) > kk_cpu.first_cache_bytes) return false;
    }
    return true;
}

/* What follows a short row in memory may be no part of the array, so those count in rows. */
kk_distance kk_prefetch_for_elements(const kk_tiler *tiler) {
    if (!outruns_memory(tiler)) return none;
    int64_t size = 1;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        const kk_kernel_operand *operand = &tiler->kernel->operands[i];
        if (operand->access != KK_ACCESS_POSITION && tiler->lanes->strides[i])
            size = kk_max(size, operand->size * kk_channel_of(tiler, i).count);
    }
    int64_t elements = BYTES_FAR_AHEAD / size;
    /* Results that go through the cache, as those of short rows do, are streams too. */
    bool streams_results = tiler->streamed_share && tiler->lanes->size >= elements / 2;
    if (kk_cpu.finds_many_streams && !(streams_results && reads_one_stream(tiler))) return none;
    if (tiler->lanes->size < 2 * elements) return in_rows(tiler, elements, tiler->lanes->size);
    return (kk_distance){tiler->lanes, elements};
}

kk_distance kk_prefetch_for_transposition(const kk_tiler *tiler) {
    return (kk_distance){tiler->rows, TRANSPOSED_ROWS_AHEAD};
}

/* A kernel of several passes fetches a whole row or tile ahead, while it works from the cache.
   One of a single pass is always loading, and needs help only with short runs of main memory. */
kk_distance kk_prefetch_for_rows(const kk_tiler *tiler, int64_t length, bool is_whole) {
    bool is_along = tiler->layout->lanes == KK_GROUP_REDUCED;
    bool is_single = kk_passes_over_rows(tiler) <= 1;
    bool is_long = is_along && length >= KK_LONGEST_PIECE_ALONG / 2;
    if (is_single && (is_long || !reads_main_memory(tiler))) return none;
    if (!is_along || (!is_whole && !is_long)) return tiler->next_tile;
    /* Each of the rows abreast is a stream of its own. */
    if (tiler->layout->rows > 1) {
        bool needs_help = outruns_memory(tiler) && !(is_single && kk_cpu.finds_many_streams);
        return needs_help ? in_rows(tiler, ELEMENTS_AHEAD, length) : none;
    }
    int64_t elements = outruns_memory(tiler) ? ELEMENTS_FAR_AHEAD : ELEMENTS_AHEAD;
    if (is_long || (is_single && length >= elements)) return (kk_distance){tiler->lanes, elements};
    return in_rows(tiler, elements, length);
}
