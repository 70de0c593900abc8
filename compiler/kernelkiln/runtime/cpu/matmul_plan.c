/* Chooses how a matrix product is computed, and cuts it into parts that suit the caches.
   Only the method and the depth of a block affect the sums. Those follow from the shapes, the
   strides and the ISA level, and never from the threads or the caches. */
#include "core/integers.h"
#include "core/watch.h"
#include "cpu/cpu.h"
#include "cpu/matmul.h"
#include "cpu/pool.h"

#define BLOCK_DEPTH 512
#define DOT_BYTES 4096
#define SMALL_B_BYTES (16 << 10)
#define FEW_ROWS 18
#define TURNED_ROWS 48 /* a transposing copy of fewer would use only a part of each cache line */
#define PART_ROWS 96
#define TASKS_PER_THREAD 8
#define LARGEST_KEPT_BYTES (4 << 20)

/* Costs are in slots: the time of one multiply-add of vectors, at full speed. */
#define SLOTS_PER_THREAD 12000
#define PART_SLOTS 100
#define TILE_SLOTS 8   /* for each vector of sums, to start and to store it */
#define COPY_SLOTS 0.5 /* for each element */
#define TURN_SLOTS 2.0 /* the same, if the copy transposes or gathers */

static int64_t to_multiple(int64_t count, int64_t unit) { return kk_ceil_div(count, unit) * unit; }

static int64_t clamped(int64_t value, int64_t low, int64_t high) {
    return kk_max(low, kk_min(value, high));
}

static void transpose(kk_product *p) {
    kk_window a = p->arrays[A];
    p->arrays[A] = p->arrays[B], p->arrays[B] = a;
    for (int64_t i = 0; i < p->array_count; i++) p->arrays[i] = kk_transposed(p->arrays[i]);
    int64_t m = p->m;
    p->m = p->n, p->n = m, p->is_transposed = !p->is_transposed;
}

static bool shares_b(const kk_product *p) {
    return p->batch_count > 1 && !kk_batch_stride(p, p->batch, B);
}

/* One b may serve a stack of matrices that is one tall matrix. */
static void join_stacked(kk_product *p) {
    for (; shares_b(p); p->batch++) {
        for (int64_t i = 0; i < p->array_count; i++) {
            if (i == B) continue;
            if (p->m == 1) p->arrays[i].pitch = kk_batch_stride(p, p->batch, i);
            if (kk_batch_stride(p, p->batch, i) != p->m * p->arrays[i].pitch) return;
        }
        p->m *= p->batch->size, p->batch_count /= p->batch->size;
    }
}

/* Whether the elements of a row lie apart, so that a kernel must work on a copy. */
static bool is_turned(const kk_product *p, int64_t array) {
    int64_t size = array < EPILOGUE ? p->size : p->work->epilogue->operands[array - EPILOGUE].size;
    int64_t step = p->arrays[array].step, width = array == A ? p->work->depth : p->n;
    return step != size && width > 1 && (step || array < EPILOGUE);
}

/* Rows of b whose distance is a multiple of 2 KiB evict each other before a second strip comes. */
static bool reads_b_in_place(const kk_product *p, int64_t rows) {
    int64_t pitch = kk_abs(p->arrays[B].pitch);
    if (is_turned(p, B) || (!p->kernel->masks_edge && p->n % p->kernel->lanes)) return false;
    return pitch * p->work->depth <= SMALL_B_BYTES ||
           rows <= (pitch % 2048 ? FEW_ROWS : KK_MATMUL_ROWS);
}

/* Each long row that is read in place is a stream. The prefetchers can follow few from memory. */
static int64_t depth_in_place(const kk_product *p) {
    int64_t pitch = kk_abs(p->arrays[B].pitch), span = pitch * p->work->depth;
    if (span <= SMALL_B_BYTES || pitch <= 256) return BLOCK_DEPTH;
    return span > (16 << 20) && p->m <= KK_MATMUL_LOW_ROWS ? 8 : 32;
}

/* Takes dots or panels, whichever should be faster, and gives the cost of the whole batch. */
static double choose_method(kk_product *p) {
    int64_t lanes = p->kernel->lanes, users = shares_b(p) ? p->batch->size : 1;
    double m = (double)p->m, n = (double)p->n, k = (double)p->work->depth;
    p->copies_a = is_turned(p, A), p->copies_c = is_turned(p, C);
    double turns = p->copies_a ? m * k * (1 + n / BLOCK_DEPTH) : 0, of_b = k * n / (double)users;
    for (int64_t i = C; i < p->array_count; i++) turns += is_turned(p, i) ? m * n : 0;

    /* Few rows, or a lone vector, give too few sums to hide the latency of each. */
    double height = p->m <= KK_MATMUL_LOW_ROWS ? KK_MATMUL_LOW_ROWS : m + 1;
    double vectors = p->n <= lanes ? 1.5 : (double)kk_ceil_div(p->n, lanes);
    double panels = height * vectors * (k + TILE_SLOTS);
    panels += of_b * (is_turned(p, B) ? TURN_SLOTS : COPY_SLOTS);
    bool has_columns = p->arrays[B].pitch == p->size;
    double dots = (m + KK_MATMUL_ROWS / 2) * n * (1.5 * k / (double)lanes + TILE_SLOTS);
    dots += has_columns ? 0 : of_b * TURN_SLOTS;

    if (p->n < lanes && dots < panels) {
        p->method = KK_DOTS, p->copies_b = !has_columns, p->block_depth = DOT_BYTES / p->size;
    } else if (reads_b_in_place(p, p->m * users)) {
        p->method = KK_PANELS_IN_PLACE, p->copies_b = false, p->block_depth = depth_in_place(p);
    } else {
        p->method = KK_PANELS_PACKED, p->copies_b = true, p->block_depth = BLOCK_DEPTH;
    }
    double each = PART_SLOTS + (p->method == KK_DOTS ? dots : panels) + turns * TURN_SLOTS;
    return each * (double)p->batch_count;
}

/* The transposed product may suit the strides or the vectors better. Gives the cost. */
static double orient(kk_product *p) {
    /* A batch axis may continue the rows or the columns. */
    for (int round = 0; round < 2 && p->batch_count > 1; round++)
        join_stacked(p), transpose(p), join_stacked(p), transpose(p);
    transpose(p);
    double turned = choose_method(p);
    transpose(p);
    double straight = choose_method(p);
    if (straight <= turned) return straight;
    transpose(p);
    return choose_method(p);
}

static int64_t threads_for(kk_call *call, kk_product *p, double slots) {
    if (p->work->epilogue)
        slots += (double)(p->batch_count * p->m * p->n / p->kernel->lanes) *
                 (double)p->work->epilogue->cost;
    if (slots < 2 * SLOTS_PER_THREAD) return 1;
    if (call->before_long_work) call->before_long_work(call);
    p->watched = kk_call_to_watch(call, slots);
    int64_t allowed = kk_call_threads(call);
    return slots < (double)allowed * SLOTS_PER_THREAD ? (int64_t)(slots / SLOTS_PER_THREAD)
                                                      : allowed;
}

/* A block of b takes half of the second cache, and a strip of c most of the first. */
static void cut_columns(kk_product *p) {
    int64_t unit = p->kernel->panel_columns, depth = clamped(p->work->depth, 1, p->block_depth);
    if (p->m == 1 && p->method == KK_PANELS_IN_PLACE) unit *= KK_MATMUL_ROW_PANELS;
    int64_t bytes = kk_min(kk_cpu.second_cache_bytes / 2 / depth,
                           kk_cpu.first_cache_bytes / (kk_min(p->m, KK_MATMUL_ROWS) + 2));
    int64_t across = kk_ceil_div(p->n, kk_max(1, bytes / p->size / unit) * unit);
    /* Threads that share columns each read that part of b; else each reads all of a. */
    while (across * p->batch_count % p->threads && across * p->batch_count < 4 * p->threads &&
           p->n / (across + 1) >= kk_max(unit, p->m))
        across++;
    p->columns = kk_min(to_multiple(kk_ceil_div(p->n, across), unit),
                        to_multiple(p->n, p->kernel->panel_columns));
    p->across = kk_ceil_div(p->n, p->columns);
}

/* Parts are low, so that a slow thread holds up little; but not if each must copy b anew. */
static void cut_rows(kk_product *p) {
    int64_t room = kk_min(LARGEST_KEPT_BYTES, kk_cpu.last_cache_bytes / 2 / p->threads);
    p->keeps_b = p->work->depth <= kk_max(p->block_depth, room / p->size / p->columns);
    bool is_cheap = p->keeps_b || !p->copies_b;
    int64_t bands = p->across * p->batch_count;
    int64_t share = kk_ceil_div(p->m, kk_ceil_div(p->threads, bands));
    int64_t tasks = is_cheap && p->threads > 1 ? TASKS_PER_THREAD * p->threads : p->threads;
    int64_t rows = clamped(kk_ceil_div(p->m, kk_ceil_div(tasks, bands)), kk_min(share, TURNED_ROWS),
                           is_cheap ? PART_ROWS : 8 * PART_ROWS);
    p->rows = to_multiple(kk_ceil_div(p->m, kk_ceil_div(p->m, rows)), KK_MATMUL_ROWS);
    p->down = kk_ceil_div(p->m, p->rows);
}

static int64_t rows_in_group(const kk_product *p) {
    for (int64_t i = 0; i < p->array_count; i++)
        if (i != B && is_turned(p, i)) return TURNED_ROWS;
    int64_t strip_bytes = KK_MATMUL_ROWS * p->columns * p->size;
    return KK_MATMUL_ROWS * kk_max(1, kk_cpu.first_cache_bytes / 4 / strip_bytes);
}

void kk_plan_product(kk_call *call, kk_product *p) {
    p->threads = threads_for(call, p, orient(p));
    cut_columns(p);
    cut_rows(p);
    p->group_rows = kk_min(p->rows, rows_in_group(p));
    /* Shallow blocks add to c often. Threads would prefetch its lines away from each other. */
    p->copies_c |= p->threads > 1 && p->across > 1 && p->method == KK_PANELS_IN_PLACE &&
                   p->block_depth < kk_min(p->work->depth, BLOCK_DEPTH);
    p->parts_per_task = kk_max(1, kk_part_count(p) / (4 * TASKS_PER_THREAD * p->threads));
}
