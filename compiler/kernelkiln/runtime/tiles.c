#include "tiles.h"

#include <string.h>

#include "copy.h"
#include "cpu.h"
#include "scratch.h"

/* In simple instructions. Less work than this is done sooner than another thread could help. */
#define WORK_PER_THREAD 100000
#define TASKS_PER_THREAD 16
#define LARGEST_SHARED_TILE 32768
#define PACKED_BYTES_PER_TILE 16384
#define CACHE_LINE 64
#define STREAMING_ALIGNMENT 16

kk_grid kk_grid_of(const kk_axes *group, int64_t block0, int64_t block1) {
    kk_grid grid = {group, {block0, block1}, 1};
    for (int64_t i = 0; i < group->rank; i++)
        grid.count *= i < 2 ? kk_ceil_div(group->axes[i].size, grid.block[i]) : group->axes[i].size;
    return grid;
}

void kk_grid_locate(const kk_grid *grid, int64_t index, int64_t operand_count, int64_t *offsets,
                    int64_t extents[2]) {
    for (int64_t i = 0; i < 2 || index; i++) {
        const kk_axis *axis = &grid->group->axes[i];
        int64_t block = i < 2 ? grid->block[i] : 1, start = 0;
        if (index) {
            int64_t blocks = kk_ceil_div(axis->size, block);
            start = index % blocks * block;
            index /= blocks;
            for (int64_t j = 0; j < operand_count; j++) offsets[j] += start * axis->strides[j];
        }
        if (i < 2) extents[i] = kk_min(block, axis->size - start);
    }
}

void kk_move_axis(const kk_axes *group, int64_t from, int64_t to) {
    kk_axis moved = group->axes[from];
    for (; from > to; from--) group->axes[from] = group->axes[from - 1];
    group->axes[to] = moved;
}

static bool can_be_packed(const kk_tiler *tiler, int64_t i) {
    return !tiler->layout->uniform[i] && tiler->kernel->operands[i].access != KK_ACCESS_POSITION;
}

static bool is_packed(const kk_tiler *tiler, int64_t i) {
    int64_t size = tiler->kernel->operands[i].size;
    if (!can_be_packed(tiler, i)) return false;
    if (tiler->is_flat && tiler->rows->strides[i] != tiler->lanes->size * size) return true;
    return tiler->lanes->size > 1 && tiler->lanes->strides[i] != size;
}

int64_t kk_packed_bytes(const kk_tiler *tiler) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (is_packed(tiler, i)) bytes += tiler->kernel->operands[i].size;
    return bytes;
}

double kk_packing_cost(const kk_tiler *tiler, const kk_axis *lanes, const kk_axis *rows) {
    double cost = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++) {
        int64_t step = lanes->strides[i], pitch = kk_abs(rows->strides[i]);
        if (!can_be_packed(tiler, i) || step == tiler->kernel->operands[i].size) continue;
        bool shares_lines = kk_abs(step) < CACHE_LINE || (pitch && pitch < CACHE_LINE);
        double each = step == 0 ? 0.25 : shares_lines ? 1 : 4;
        cost += pitch ? each : each / (double)kk_max(1, kk_min(rows->size, 16));
    }
    return cost;
}

static int64_t element_count(const kk_nest *nest) {
    int64_t rows = nest->groups[KK_GROUP_PARALLEL].count, count;
    int64_t length = kk_max(nest->groups[KK_GROUP_REDUCED].count, 1);
    return __builtin_mul_overflow(rows, length, &count) ? INT64_MAX : count;
}

int64_t kk_tile_elements(const kk_tiler *tiler) {
    if (tiler->kernel->tile_size) return tiler->kernel->tile_size;
    int64_t elements = element_count(tiler->nest), packed = kk_packed_bytes(tiler);
    if (tiler->threads > 1)
        elements = kk_min(elements / (tiler->threads * TASKS_PER_THREAD) + 1, LARGEST_SHARED_TILE);
    if (packed) elements = kk_min(elements, PACKED_BYTES_PER_TILE / packed);
    return kk_round_up(kk_min(elements + 1, INT64_C(1) << 40), 256);
}

/* What a thread packed last for an array. A broadcast one is the same from tile to tile. */
typedef struct {
    const char *source;
    int64_t rows, width;
} packed_already;

/* An odd number of cache lines, so that the rows do not all fall in one cache set. */
static int64_t padded_pitch(int64_t row_bytes) {
    return row_bytes < 4 * CACHE_LINE ? row_bytes : kk_round_up(row_bytes, CACHE_LINE) | CACHE_LINE;
}

static int64_t pack_bytes(const kk_tiler *tiler, int64_t size) {
    return kk_round_up(tiler->pack_rows * padded_pitch(tiler->pack_width * size), CACHE_LINE);
}

bool kk_tiler_reserve(kk_call *call, kk_tiler *tiler, int64_t rows, int64_t width, int64_t cache,
                      int64_t spare, int64_t shared) {
    int64_t count = tiler->nest->operand_count, packs = 0;
    tiler->pack_rows = rows, tiler->pack_width = width;
    for (int64_t i = 0; i < count; i++)
        if (is_packed(tiler, i)) packs += pack_bytes(tiler, tiler->kernel->operands[i].size);
    if (!packs && !cache && !spare && !shared) return true;
    tiler->pack_offset = kk_round_up(count * (int64_t)sizeof(packed_already), CACHE_LINE);
    tiler->cache_offset = tiler->pack_offset + packs;
    tiler->spare_offset = tiler->cache_offset + kk_round_up(cache, CACHE_LINE);
    tiler->thread_bytes = kk_round_up(tiler->spare_offset + spare, 2 * CACHE_LINE);
    tiler->scratch = kk_scratch_acquire(call, tiler->threads * tiler->thread_bytes + shared);
    for (int64_t i = 0; tiler->scratch && packs && i < tiler->threads; i++)
        memset(tiler->scratch + i * tiler->thread_bytes, 0, (size_t)tiler->pack_offset);
    return tiler->scratch;
}

static kk_window window_of(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    /* In integers, since the data of positions is null. */
    char *data = (char *)((uintptr_t)tiler->nest->data[i] + (uintptr_t)work->offsets[i]);
    return (kk_window){data, tiler->rows->strides[i], tiler->lanes->strides[i]};
}

static bool is_written(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    const kk_kernel_operand *operand = &tiler->kernel->operands[i];
    bool is_last_sweep = work->sweep == KK_ALL_SWEEPS || work->sweep == tiler->kernel->sweep_count;
    return operand->access == KK_ACCESS_WRITE && is_last_sweep &&
           (work->is_first || operand->span & KK_SPAN_REDUCED);
}

/* An array with one element for each reduced row has it even if the rows are empty. */
static int64_t rows_of(const kk_tiler *tiler, const kk_tile_work *work, int64_t i) {
    bool is_per_row =
        tiler->kernel->has_rows && !(tiler->kernel->operands[i].span & KK_SPAN_REDUCED);
    return is_per_row ? 1 : work->rows;
}

static kk_tile_operand pack(const kk_tiler *tiler, const kk_tile_work *work, int64_t i, char *into,
                            packed_already *last) {
    const kk_kernel_operand *operand = &tiler->kernel->operands[i];
    kk_window source = window_of(tiler, work, i);
    int64_t pitch = tiler->is_flat ? work->width * operand->size
                    : source.pitch ? padded_pitch(tiler->pack_width * operand->size)
                                   : 0;
    int64_t rows = rows_of(tiler, work, i);
    packed_already wanted = {source.data, pitch ? rows : kk_min(rows, 1), work->width};
    if (operand->access == KK_ACCESS_READ && memcmp(last, &wanted, sizeof wanted)) {
        kk_window packed = {into, pitch, operand->size};
        kk_copy_window(packed, source, wanted.rows, wanted.width, operand->size);
        *last = wanted;
    }
    return (kk_tile_operand){into, pitch, operand->size};
}

void kk_run_tile(const kk_tiler *tiler, int64_t thread, const kk_tile_work *work) {
    int64_t count = tiler->nest->operand_count;
    char *own = tiler->scratch ? tiler->scratch + thread * tiler->thread_bytes : NULL;
    int64_t pack_offset = tiler->pack_offset;
    kk_tile_operand operands[count];
    kk_tile tile = {
        .rows = tiler->is_flat ? 1 : work->rows,
        .width = tiler->is_flat ? work->rows * work->width : work->width,
        .sweep = work->sweep,
        .first = work->is_first,
        .streaming = tiler->is_streaming,
        .states = work->states,
        .cache = own ? own + tiler->cache_offset : NULL,
        .scalars = tiler->scalars,
        .operands = operands,
    };
    for (int64_t i = 0; i < count; i++) {
        const kk_kernel_operand *operand = &tiler->kernel->operands[i];
        kk_window window = window_of(tiler, work, i);
        bool packs = own && is_packed(tiler, i);
        operands[i] = packs ? pack(tiler, work, i, own + pack_offset, (packed_already *)own + i)
                            : (kk_tile_operand){window.data, window.pitch, window.step};
        if (packs) pack_offset += pack_bytes(tiler, operand->size);
        uintptr_t starts = (uintptr_t)window.data | (uintptr_t)(tile.rows > 1 ? window.pitch : 0);
        if (operand->access == KK_ACCESS_WRITE && !tiler->layout->uniform[i])
            tile.streaming &= !packs && starts % STREAMING_ALIGNMENT == 0;
    }
    tiler->layout->functions[kk_cpu.level](&tile);
    if (tile.streaming) kk_streaming_fence();
    for (int64_t i = 0; own && i < count; i++) {
        if (!is_written(tiler, work, i) || !is_packed(tiler, i)) continue;
        kk_window packed = {operands[i].data, operands[i].pitch, operands[i].step};
        kk_copy_window(window_of(tiler, work, i), packed, rows_of(tiler, work, i), work->width,
                       packed.step);
    }
}

/* Results that would not survive in the cache are better written around it. */
static bool outgrows_cache(const kk_kernel *kernel, const kk_nest *nest, int64_t elements) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < nest->operand_count; i++) {
        const kk_kernel_operand *operand = &kernel->operands[i];
        if (operand->access == KK_ACCESS_WRITE &&
            (!kernel->has_rows || operand->span & KK_SPAN_REDUCED))
            bytes += operand->size;
    }
    return bytes && elements > kk_cpu.last_cache_bytes / bytes;
}

void ral_run_tiles_cpu(kk_call *call, const kk_kernel *kernel, const kk_nest *nest,
                       const int64_t *scalars) {
    if (call->status || !nest->groups[KK_GROUP_PARALLEL].count) return;
    kk_tiler tiler = {.kernel = kernel, .nest = nest, .scalars = scalars, .threads = 1};
    int64_t elements = element_count(nest), work;
    if (__builtin_mul_overflow(elements, kernel->cost + 1, &work)) work = INT64_MAX;
    if (work >= WORK_PER_THREAD) {
        if (call->before_long_work) call->before_long_work(call);
        tiler.threads = kk_min(kk_call_threads(call), work / WORK_PER_THREAD);
        tiler.is_streaming = outgrows_cache(kernel, nest, elements);
    }
    (kernel->has_rows ? kk_run_reduction : kk_run_elementwise)(call, &tiler);
    if (tiler.scratch) kk_scratch_release(tiler.scratch);
}
