#include "cpu/tiles.h"

#include <string.h>

#include "core/integers.h"
#include "core/watch.h"
#include "cpu/cpu.h"
#include "cpu/packing.h"
#include "cpu/pool.h"
#include "cpu/scratch.h"
#include "cpu/streaming.h"

/* In simple instructions. Less work than this is done sooner than another thread could help. */
#define WORK_PER_THREAD 100000
#define TASKS_PER_THREAD 4
#define LARGEST_SHARED_TILE 32768

static int64_t block_along(const kk_grid *grid, int64_t axis) {
    return axis < KK_BLOCKED_AXES ? grid->block[axis] : 1;
}

/* The axes, from the one along which consecutive blocks differ. */
static int64_t axis_in_turn(const kk_grid *grid, int64_t turn) {
    return turn < 2 ? turn ^ grid->goes_down : turn;
}

kk_grid kk_grid_of(const kk_axes *group, int64_t width, int64_t rows, int64_t layers) {
    kk_grid grid = {group, {width, rows, layers}, 1, false, 0};
    for (int64_t i = 0; i < group->rank; i++)
        grid.count *= kk_ceil_div(group->axes[i].size, block_along(&grid, i));
    return grid;
}

void kk_grid_shift(kk_grid *grid, int64_t head) {
    int64_t size = grid->group->axes[0].size, block = grid->block[0];
    grid->count = grid->count / kk_ceil_div(size, block) * kk_ceil_div(size - head, block);
    grid->head = head;
}

void kk_grid_locate(const kk_grid *grid, int64_t index, int64_t operand_count, int64_t *offsets,
                    int64_t extents[KK_BLOCKED_AXES]) {
    extents[1] = extents[2] = 1;
    for (int64_t turn = 0; turn < grid->group->rank; turn++) {
        int64_t i = axis_in_turn(grid, turn), block = block_along(grid, i), start = 0;
        const kk_axis *axis = &grid->group->axes[i];
        int64_t head = i ? 0 : grid->head;
        if (index && block < axis->size) {
            int64_t blocks = kk_ceil_div(axis->size - head, block);
            start = index % blocks ? head + index % blocks * block : 0;
            index /= blocks;
            for (int64_t j = 0; j < operand_count; j++) offsets[j] += start * axis->strides[j];
        }
        if (i < KK_BLOCKED_AXES)
            extents[i] = kk_min(start ? block : head + block, axis->size - start);
    }
}

void kk_move_axis(const kk_axes *group, int64_t from, int64_t to) {
    kk_axis moved = group->axes[from];
    for (; from > to; from--) group->axes[from] = group->axes[from - 1];
    group->axes[to] = moved;
}

kk_distance kk_grid_advance(const kk_grid *grid) {
    for (int64_t turn = 0; turn < grid->group->rank; turn++) {
        int64_t i = axis_in_turn(grid, turn), block = block_along(grid, i);
        if (block < grid->group->axes[i].size)
            return (kk_distance){&grid->group->axes[i], i < 2 ? block : 1};
    }
    return (kk_distance){NULL, 0};
}

bool kk_layout_suits(const kk_tiler *tiler, const kk_axis *axis) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (tiler->layout->uniform[i] && axis->strides[i]) return false;
    return true;
}

bool kk_has_positions(const kk_tiler *tiler) {
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (tiler->kernel->operands[i].access == KK_ACCESS_POSITION) return true;
    return false;
}

static int64_t element_count(const kk_nest *nest) {
    int64_t rows = nest->groups[KK_GROUP_PARALLEL].count, count;
    int64_t length = kk_max(nest->groups[KK_GROUP_REDUCED].count, 1);
    return __builtin_mul_overflow(rows, length, &count) ? INT64_MAX : count;
}

int64_t kk_tile_elements(const kk_tiler *tiler, int64_t room) {
    if (tiler->kernel->tile_size) return tiler->kernel->tile_size;
    int64_t elements = element_count(tiler->nest),
            packed = tiler->packed_bytes - tiler->repeated_bytes;
    if (tiler->threads > 1)
        elements = kk_min(elements / (tiler->threads * TASKS_PER_THREAD) + 1, LARGEST_SHARED_TILE);
    if (tiler->watched) elements = kk_min(elements, KK_LONG_WORK / 4 / (tiler->kernel->cost + 1));
    if (packed) elements = kk_min(elements, room / packed);
    return kk_round_up(kk_min(elements + 1, INT64_C(1) << 40), 256);
}

bool kk_tiler_reserve(kk_call *call, kk_tiler *tiler, int64_t rows, int64_t width, int64_t cache,
                      int64_t spare, int64_t shared) {
    kk_pack_to_align(tiler, rows, width);
    tiler->cache_offset = kk_place_packs(tiler, rows, width);
    if (!tiler->cache_offset && !cache && !spare && !shared) return true;
    tiler->spare_offset = tiler->cache_offset + kk_round_up(cache, KK_CACHE_LINE);
    tiler->thread_bytes = kk_round_up(tiler->spare_offset + spare, 2 * KK_CACHE_LINE);
    tiler->scratch = kk_scratch_acquire(call, tiler->threads * tiler->thread_bytes + shared);
    for (int64_t i = 0; tiler->scratch && i < tiler->threads; i++)
        kk_forget_packs(tiler, tiler->scratch + i * tiler->thread_bytes);
    return tiler->scratch;
}

void kk_run_tile(const kk_tiler *tiler, int64_t thread, const kk_tile_work *work) {
    int64_t count = tiler->nest->operand_count;
    char *own = tiler->scratch ? tiler->scratch + thread * tiler->thread_bytes : NULL;
    kk_tile_operand operands[count];
    for (int64_t i = 0; i < count; i++) {
        kk_window window = kk_tile_window(tiler, work, i);
        kk_distance distance = tiler->packs[i].is_packed ? tiler->next_tile : tiler->soon;
        uint64_t ahead = tiler->prefetches && distance.steps
                             ? (uint64_t)distance.axis->strides[i] * (uint64_t)distance.steps
                             : 0;
        operands[i] = (kk_tile_operand){window.data, window.pitch, window.step, (int64_t)ahead};
    }
    if (tiler->packed_bytes) kk_pack_tile(tiler, work, own, operands);
    kk_tile tile = {
        .rows = tiler->is_flat ? 1 : work->rows,
        .width = tiler->is_flat ? work->rows * work->width : work->width,
        .sweep = work->sweep,
        .first = work->is_first,
        .adds = work->adds,
        .may_repeat = !tiler->is_in_place && !work->adds,
        .states = work->states,
        .cache = own ? own + tiler->cache_offset : NULL,
        .scalars = tiler->scalars,
        .operands = operands,
    };
    if (tiler->streamed_share)
        kk_run_streaming(tiler, &tile, operands);
    else
        tiler->layout->functions[kk_cpu.level](&tile);
    if (tiler->packed_bytes) kk_unpack_tile(tiler, work, own);
}

typedef struct {
    const kk_tiler *tiler;
    kk_grid grid;
} job;

static void run_block(const void *argument, int64_t index, int64_t thread) {
    const job *j = argument;
    int64_t count = j->tiler->nest->operand_count, offsets[count], extents[KK_BLOCKED_AXES];
    memset(offsets, 0, sizeof offsets);
    kk_grid_locate(&j->grid, index, count, offsets, extents);
    kk_tile_work work = {offsets, extents[1], extents[0], KK_ALL_SWEEPS, .is_first = true};
    kk_run_tile(j->tiler, thread, &work);
    for (int64_t layer = 1; layer < extents[2]; layer++) {
        for (int64_t i = 0; i < count; i++) offsets[i] += j->grid.group->axes[2].strides[i];
        kk_run_tile(j->tiler, thread, &work);
    }
}

void kk_run_grid(const kk_tiler *tiler, kk_grid grid) {
    job j = {tiler, grid};
    kk_parallel(tiler->watched, tiler->threads, grid.count, run_block, &j);
}

static bool is_in_place(const kk_tiler *tiler) {
    const kk_nest *nest = tiler->nest;
    for (int64_t i = nest->operand_count;
         i-- && tiler->kernel->operands[i].access == KK_ACCESS_WRITE;)
        for (int64_t j = 0; j < i; j++)
            if (nest->data[j] == nest->data[i]) return true;
    return false;
}

static int64_t bytes_of(const kk_tiler *tiler, int64_t i) {
    int64_t bytes = tiler->kernel->operands[i].size;
    for (const kk_axes *group = tiler->nest->groups; group < tiler->nest->groups + 2; group++)
        for (const kk_axis *axis = group->axes; axis < group->axes + group->rank; axis++)
            if (axis->strides[i] && __builtin_mul_overflow(bytes, axis->size, &bytes))
                return INT64_MAX;
    return bytes;
}

static int64_t bytes_with(const kk_tiler *tiler, int64_t access) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < tiler->nest->operand_count; i++)
        if (tiler->kernel->operands[i].access == access)
            bytes = kk_saturated_sum(bytes, bytes_of(tiler, i));
    return bytes;
}

void ral_run_tiles_cpu(kk_call *call, const kk_kernel *kernel, const kk_nest *nest,
                       const int64_t *scalars) {
    if (call->status || !nest->groups[KK_GROUP_PARALLEL].count) return;
    kk_pack packs[nest->operand_count];
    kk_tiler tiler = {
        .kernel = kernel, .nest = nest, .scalars = scalars, .threads = 1, .packs = packs};
    tiler.is_in_place = is_in_place(&tiler);
    int64_t elements = element_count(nest), work;
    if (__builtin_mul_overflow(elements, kernel->cost + 1, &work)) work = INT64_MAX;
    if (kernel->steps_at >= 0 && __builtin_mul_overflow(work, scalars[kernel->steps_at], &work))
        work = INT64_MAX;
    if (work >= WORK_PER_THREAD) {
        if (call->before_long_work) call->before_long_work(call);
        tiler.threads = kk_min(kk_call_threads(call), work / WORK_PER_THREAD);
        tiler.watched = kk_call_to_watch(call, (double)work);
        int64_t written = bytes_with(&tiler, KK_ACCESS_WRITE);
        tiler.bytes_moved = kk_saturated_sum(bytes_with(&tiler, KK_ACCESS_READ), written);
        tiler.prefetches = tiler.bytes_moved > tiler.threads * kk_cpu.second_cache_bytes / 4 * 5;
        kk_plan_streaming(&tiler, written);
    }
    if (kernel->steps_at >= 0)
        kk_run_procedure(call, &tiler);
    else
        (kernel->has_rows ? kk_run_reduction : kk_run_elementwise)(call, &tiler);
    if (tiler.scratch) kk_scratch_release(tiler.scratch);
}
