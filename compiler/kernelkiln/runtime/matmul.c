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

enum { A, B, C, EPILOGUE };

typedef struct {
    const kk_matmul *work;
    const kk_matmul_kernel *kernel;
    int64_t size; /* of an element */
    int64_t m, n;
    int64_t array_count;
    kk_window *arrays;
    bool is_transposed; /* a and b have changed places */
    const kk_axis *batch;
    int64_t batch_count;

    /* A part is so many rows and columns of one product. A task is some consecutive parts. */
    int64_t rows, columns, down, across, parts_per_task;
    char *scratch;
    int64_t packed_bytes, thread_bytes;
} product;

static int64_t batch_stride(const product *p, const kk_axis *axis, int64_t array) {
    return axis->strides[p->is_transposed && array < C ? array ^ 1 : array];
}

static kk_window moved(kk_window window, int64_t rows, int64_t columns) {
    window.data += rows * window.pitch + columns * window.step;
    return window;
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

/* On a finished strip. An array whose elements are not adjacent goes through `spare`. */
static void run_epilogue(const product *p, const kk_window *part, int64_t row, int64_t rows,
                         int64_t columns, char *spare) {
    const kk_kernel *kernel = p->work->epilogue;
    int64_t count = p->array_count - EPILOGUE;
    kk_window strips[count], seen[count];
    kk_tile_operand operands[count];
    for (int64_t i = 0; i < count; i++) {
        int64_t size = kernel->operands[i].size;
        seen[i] = strips[i] = moved(part[EPILOGUE + i], row, 0);
        if (strips[i].step != size) {
            seen[i] = (kk_window){spare, columns * size, size};
            spare += rows * columns * size;
            if (kernel->operands[i].access == KK_ACCESS_READ)
                kk_copy_window(seen[i], strips[i], rows, columns, size);
        }
        operands[i] = (kk_tile_operand){seen[i].data, seen[i].pitch, size};
    }
    kk_tile tile = {
        .rows = rows, .width = columns, .scalars = p->work->scalars, .operands = operands};
    kernel->layouts->functions[kk_cpu.level](&tile);
    for (int64_t i = 0; i < count; i++)
        if (kernel->operands[i].access == KK_ACCESS_WRITE && seen[i].data != strips[i].data)
            kk_copy_window(strips[i], seen[i], rows, columns, kernel->operands[i].size);
}

static void multiply_part(const product *p, const kk_window *part, int64_t rows, int64_t columns,
                          char *packed) {
    /* The kernel needs adjacent elements along the rows of a and c. Others go through these. */
    kk_window spare_a = {packed + p->packed_bytes, BLOCK_DEPTH * p->size, p->size};
    kk_window spare_c = {moved(spare_a, KK_MATMUL_ROWS, 0).data, columns * p->size, p->size};
    for (int64_t level = 0; level < kk_max(p->work->depth, 1); level += BLOCK_DEPTH) {
        int64_t depth = kk_min(BLOCK_DEPTH, p->work->depth - level);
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
            if (p->work->epilogue && level + depth == p->work->depth)
                run_epilogue(p, part, row, count, columns, spare_c.data);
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
        kk_window part[p->array_count];
        for (int64_t i = 0; i < p->array_count; i++)
            part[i] = moved(p->arrays[i], i == B ? 0 : row, i == A ? 0 : column);
        for (const kk_axis *axis = p->batch; position; position /= axis++->size)
            for (int64_t i = 0; i < p->array_count; i++)
                part[i].data += position % axis->size * batch_stride(p, axis, i);
        multiply_part(p, part, kk_min(p->rows, p->m - row), kk_min(p->columns, p->n - column),
                      p->scratch + thread * p->thread_bytes);
    }
}

/* The transposed product has the same bits. It suits a result that is stored by columns. */
static void transpose(product *p) {
    kk_window a = p->arrays[A];
    p->arrays[A] = p->arrays[B], p->arrays[B] = a;
    for (int64_t i = 0; i < p->array_count; i++) p->arrays[i] = kk_transposed(p->arrays[i]);
    p->m = p->work->n, p->n = p->work->m, p->is_transposed = true;
}

/* Where one b serves a stack of matrices that is one tall matrix, it is packed only once. */
static void join_stacked(product *p) {
    if (batch_stride(p, p->batch, B)) return;
    for (int64_t i = 0; i < p->array_count; i++) {
        if (i == B) continue;
        if (p->m == 1) p->arrays[i].pitch = batch_stride(p, p->batch, i);
        if (batch_stride(p, p->batch, i) != p->m * p->arrays[i].pitch) return;
    }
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

static int64_t threads_for(kk_call *call, const product *p) {
    const kk_kernel *epilogue = p->work->epilogue;
    int64_t each = p->work->depth + (epilogue ? epilogue->cost : 0), steps;
    if (__builtin_mul_overflow(p->batch_count * p->m * p->n, each, &steps)) steps = INT64_MAX;
    if (steps < STEPS_PER_THREAD) return 1;
    if (call->before_long_work) call->before_long_work(call);
    return kk_min(kk_call_threads(call), steps / STEPS_PER_THREAD);
}

static void multiply(kk_call *call, const kk_matmul *work, const kk_nest *nest, int64_t size) {
    const kk_axes *batch = &nest->groups[KK_GROUP_PARALLEL];
    if (call->status || !batch->count || !work->m || !work->n) return;
    kk_window arrays[nest->operand_count];
    int64_t spare_element_bytes = size;
    for (int64_t i = 0; i < nest->operand_count; i++) {
        arrays[i] = (kk_window){nest->data[i], work->strides[2 * i], work->strides[2 * i + 1]};
        if (i >= EPILOGUE) spare_element_bytes += work->epilogue->operands[i - EPILOGUE].size;
    }
    product p = {
        .work = work,
        .kernel = &work->kernels[kk_cpu.level],
        .size = size,
        .m = work->m,
        .n = work->n,
        .array_count = nest->operand_count,
        .arrays = arrays,
        .batch = batch->axes,
        .batch_count = batch->count,
    };
    if (p.n > 1 && arrays[C].step != size && arrays[C].pitch == size) transpose(&p);
    join_stacked(&p);
    int64_t threads = threads_for(call, &p);
    cut_into_parts(&p, threads);
    p.packed_bytes = kk_min(work->depth, BLOCK_DEPTH) * p.columns * size;
    int64_t spare_bytes = KK_MATMUL_ROWS * (BLOCK_DEPTH * size + p.columns * spare_element_bytes);
    p.thread_bytes = kk_round_up(p.packed_bytes + spare_bytes, KK_ALIGNMENT);
    if (!(p.scratch = kk_scratch_acquire(call, threads * p.thread_bytes))) return;
    kk_parallel(threads, kk_ceil_div(part_count(&p), p.parts_per_task), run_task, &p);
    kk_scratch_release(p.scratch);
}

void ral_matmul_f32_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch) {
    multiply(call, work, batch, sizeof(float));
}

void ral_matmul_f64_cpu(kk_call *call, const kk_matmul *work, const kk_nest *batch) {
    multiply(call, work, batch, sizeof(double));
}
