/* Matrix products on the CPU: cuts them into blocks that suit the caches, for a generated kernel.
   A packed part of b stays in the second cache, while a few rows of a at a time stay in the first
   and pass over it. Only the depth of a block affects the sums, so no result depends on the threads
   or on the strides. */
#include <string.h>

#include "call.h"
#include "copy.h"
#include "cpu.h"
#include "pool.h"
#include "scratch.h"

#define BLOCK_DEPTH 256
#define PACKED_BYTES (256 << 10)
#define STEPS_PER_THREAD (1 << 19) /* a step is one multiply and one add */
#define TASKS_PER_THREAD 2
#define PIECE_BYTES 32 /* divides the width of every panel */

enum { A, B, C };

typedef struct {
    const kk_matmul_kernel *kernel;
    int64_t size; /* of an element */
    int64_t m, n, depth;
    kk_window matrices[3];
    int64_t operands[3]; /* each matrix's number in the nest */
    const kk_axis *batch;
    int64_t batch_count;

    /* A part is so many rows and columns of one product. A task is some consecutive parts. */
    int64_t rows, columns, down, across, parts_per_task;
    char *scratch;
    int64_t packed_bytes, thread_bytes;
} product;

static kk_window moved(kk_window window, int64_t rows, int64_t columns) {
    window.data += rows * window.pitch + columns * window.step;
    return window;
}

static kk_window transposed(kk_window window) {
    return (kk_window){window.data, window.step, window.pitch};
}

static int64_t to_multiple(int64_t count, int64_t unit) { return kk_ceil_div(count, unit) * unit; }

/* Lays b out as the kernel reads it: panel after panel, and each row after row. */
static void pack(const product *p, char *to, kk_window b, int64_t depth, int64_t columns) {
    int64_t width = p->kernel->panel_columns, row_bytes = width * p->size;
    int64_t whole = b.step == p->size ? columns / width : 0, panel_bytes = depth * row_bytes;
    for (int64_t row = 0; whole && row < depth; row++) {
        const char *from = b.data + row * b.pitch;
        for (int64_t panel = 0; panel < whole; panel++)
            for (int64_t at = 0; at < row_bytes; at += PIECE_BYTES, from += PIECE_BYTES)
                memcpy(to + panel * panel_bytes + row * row_bytes + at, from, PIECE_BYTES);
    }
    to += whole * panel_bytes;
    for (int64_t column = whole * width; column < columns; column += width, to += panel_bytes) {
        int64_t used = kk_min(width, columns - column);
        /* Stale bytes in the unused lanes might be denormals, which are slow. */
        if (used < width) memset(to, 0, (size_t)panel_bytes);
        kk_copy_window((kk_window){to, row_bytes, p->size}, moved(b, 0, column), depth, used,
                       p->size);
    }
}

/* `block` has a few rows of a and of c, and all the packed panels. */
static void pass_over_panels(const product *p, kk_matmul_block block, int64_t columns) {
    const kk_matmul_kernel *kernel = p->kernel;
    int64_t row_bytes = kernel->panel_columns * p->size, vector_bytes = kernel->lanes * p->size;
    for (; columns >= kernel->panel_columns; columns -= kernel->panel_columns) {
        kernel->panel(&block);
        block.b += block.depth * row_bytes, block.c += row_bytes;
    }
    for (; columns > 0; columns -= kernel->lanes) {
        block.columns = kk_min(columns, kernel->lanes);
        kernel->edge(&block);
        block.b += vector_bytes, block.c += vector_bytes;
    }
}

static void multiply_part(const product *p, const kk_window part[3], int64_t rows, int64_t columns,
                          char *packed) {
    /* The kernel needs adjacent elements along the rows of a and c. Others go through these. */
    kk_window spare_a = {packed + p->packed_bytes, BLOCK_DEPTH * p->size, p->size};
    kk_window spare_c = {moved(spare_a, KK_MATMUL_ROWS, 0).data, columns * p->size, p->size};
    for (int64_t level = 0; level < kk_max(p->depth, 1); level += BLOCK_DEPTH) {
        int64_t depth = kk_min(BLOCK_DEPTH, p->depth - level);
        if (depth) pack(p, packed, moved(part[B], level, 0), depth, columns);
        for (int64_t row = 0; row < rows; row += KK_MATMUL_ROWS) {
            int64_t count = kk_min(KK_MATMUL_ROWS, rows - row);
            kk_window a = moved(part[A], row, level), c = moved(part[C], row, 0);
            if (a.step != p->size && depth > 1) {
                kk_copy_window(spare_a, a, count, depth, p->size);
                a = spare_a;
            }
            bool is_direct = c.step == p->size || columns == 1;
            if (!is_direct && level) kk_copy_window(spare_c, c, count, columns, p->size);
            kk_window sums = is_direct ? c : spare_c;
            kk_matmul_block block = {.depth = depth,
                                     .rows = count,
                                     .adds = level > 0,
                                     .a = a.data,
                                     .a_pitch = a.pitch,
                                     .b = packed,
                                     .c = sums.data,
                                     .c_pitch = sums.pitch};
            pass_over_panels(p, block, columns);
            if (!is_direct) kk_copy_window(c, spare_c, count, columns, p->size);
        }
    }
}

static int64_t part_count(const product *p) { return p->batch_count * p->down * p->across; }

static void run_task(const void *job, int64_t task, int64_t thread) {
    const product *p = job;
    int64_t end = kk_min((task + 1) * p->parts_per_task, part_count(p));
    for (int64_t number = task * p->parts_per_task; number < end; number++) {
        int64_t column = number % p->across * p->columns, band = number / p->across;
        int64_t row = band % p->down * p->rows, position = band / p->down;
        kk_window part[3] = {moved(p->matrices[A], row, 0), moved(p->matrices[B], 0, column),
                             moved(p->matrices[C], row, column)};
        for (const kk_axis *axis = p->batch; position; position /= axis++->size)
            for (int i = A; i <= C; i++)
                part[i].data += position % axis->size * axis->strides[p->operands[i]];
        multiply_part(p, part, kk_min(p->rows, p->m - row), kk_min(p->columns, p->n - column),
                      p->scratch + thread * p->thread_bytes);
    }
}

/* The transposed product has the same bits. It suits a result that is stored by columns. */
static void transpose(product *p) {
    kk_window a = p->matrices[A];
    int64_t m = p->m;
    p->m = p->n, p->n = m;
    p->matrices[A] = transposed(p->matrices[B]), p->matrices[B] = transposed(a);
    p->matrices[C] = transposed(p->matrices[C]);
    p->operands[A] = B, p->operands[B] = A;
}

/* Where one b serves a stack of matrices that is one tall matrix, it is packed only once. */
static void join_stacked(product *p) {
    const int64_t *strides = p->batch->strides;
    int64_t a = strides[p->operands[A]], c = strides[C];
    if (strides[p->operands[B]]) return;
    if (p->m == 1) p->matrices[A].pitch = a, p->matrices[C].pitch = c;
    if (a != p->m * p->matrices[A].pitch || c != p->m * p->matrices[C].pitch) return;
    p->m *= p->batch->size, p->batch_count /= p->batch->size;
    p->batch++;
}

static void cut_into_parts(product *p, int64_t threads) {
    int64_t width = p->kernel->panel_columns, wanted = threads > 1 ? TASKS_PER_THREAD * threads : 1;
    p->down = 1, p->across = kk_ceil_div(p->n, PACKED_BYTES / BLOCK_DEPTH / p->size);
    /* A cut across the rows has b packed once more, which costs more than reading a again. */
    while (part_count(p) < wanted || (part_count(p) < 2 * wanted && part_count(p) % threads)) {
        int64_t rows = p->m / p->down, columns = p->n / p->across;
        if (rows < 2 * KK_MATMUL_ROWS && columns < 2 * width) break;
        bool cuts_columns =
            columns >= 2 * width && (4 * columns > rows || rows < 2 * KK_MATMUL_ROWS);
        ++*(cuts_columns ? &p->across : &p->down);
    }
    p->rows = to_multiple(kk_ceil_div(p->m, p->down), KK_MATMUL_ROWS);
    p->columns = to_multiple(kk_ceil_div(p->n, p->across), width);
    p->down = kk_ceil_div(p->m, p->rows), p->across = kk_ceil_div(p->n, p->columns);
    p->parts_per_task = kk_max(1, part_count(p) / (8 * wanted));
}

static void multiply(kk_call *call, const kk_matmul_kernel *kernels, const kk_nest *nest,
                     const kk_matmul_shape *shape, int64_t size) {
    const kk_axes *batch = &nest->groups[KK_GROUP_PARALLEL];
    if (call->status || !batch->count || !shape->m || !shape->n) return;
    product p = {
        .kernel = &kernels[kk_cpu.level],
        .size = size,
        .m = shape->m,
        .n = shape->n,
        .depth = shape->depth,
        .matrices = {{nest->data[A], shape->a_pitch, shape->a_step},
                     {nest->data[B], shape->b_pitch, shape->b_step},
                     {nest->data[C], shape->c_pitch, shape->c_step}},
        .operands = {A, B, C},
        .batch = batch->axes,
        .batch_count = batch->count,
    };
    if (p.n > 1 && shape->c_step != size && shape->c_pitch == size) transpose(&p);
    join_stacked(&p);

    int64_t threads = 1, steps;
    if (__builtin_mul_overflow(p.batch_count * p.m * p.n, p.depth, &steps)) steps = INT64_MAX;
    if (steps >= STEPS_PER_THREAD) {
        if (call->before_long_work) call->before_long_work(call);
        int64_t cap = call->context->threads ? call->context->threads : KK_MAX_THREADS;
        threads = kk_min(kk_min(kk_cpu.threads, cap), steps / STEPS_PER_THREAD);
    }
    cut_into_parts(&p, threads);
    p.packed_bytes = kk_min(p.depth, BLOCK_DEPTH) * p.columns * size;
    int64_t spare_bytes = KK_MATMUL_ROWS * (BLOCK_DEPTH + p.columns) * size;
    p.thread_bytes = kk_round_up(p.packed_bytes + spare_bytes, KK_ALIGNMENT);
    if (!(p.scratch = kk_scratch_acquire(call, threads * p.thread_bytes))) return;
    kk_parallel(threads, kk_ceil_div(part_count(&p), p.parts_per_task), run_task, &p);
    kk_scratch_release(p.scratch);
}

void ral_matmul_f32_cpu(kk_call *call, const kk_matmul_kernel *kernels, const kk_nest *nest,
                        const kk_matmul_shape *shape) {
    multiply(call, kernels, nest, shape, sizeof(float));
}

void ral_matmul_f64_cpu(kk_call *call, const kk_matmul_kernel *kernels, const kk_nest *nest,
                        const kk_matmul_shape *shape) {
    multiply(call, kernels, nest, shape, sizeof(double));
}
