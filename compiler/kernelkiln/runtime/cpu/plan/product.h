/* Chooses how a matrix product is computed, and cuts it into parts that suit the caches.

   Only the orientation, the method and the depth of a block affect the sums. Those follow from the
   shapes, the strides and the ISA level, and never from the processor, its threads or its caches.
 */
#pragma once

#include "core/nest.h"
#include "cpu/machine.h"
#include "cpu/window.h"

enum { A, B, C, EPILOGUE }; /* the order of the arrays */

typedef enum {
    KK_PANELS_PACKED,
    KK_PANELS_IN_PLACE, /* b is small, or too few rows use it to pay for packing */
    KK_DOTS,            /* the columns would not fill a vector */
} kk_product_method;

/* The start of a thread's scratch memory: what its pack of b, which follows, was made from. */
typedef struct {
    _Alignas(KK_CACHE_LINE) const char *b;
    int64_t columns;
} kk_packed_b;

typedef struct {
    const kk_matmul *work;
    const kk_machine *machine;
    const kk_matmul_kernel *kernel;
    int64_t size; /* of an element */

    /* The product as it is computed: perhaps transposed, and with batch axes joined to it. */
    int64_t m, n;
    int64_t array_count;
    kk_window *arrays;
    bool is_transposed; /* a and b have changed places */
    const kk_axis *batch;
    int64_t batch_count;

    kk_product_method method;
    double slots;                   /* its cost, in multiply-adds of vectors at full speed */
    bool is_large;                  /* it is worth a second thread, if there is one */
    bool packs_a, packs_b, packs_c; /* the kernel works on a copy in scratch memory */
    bool keeps_b; /* the pack has the whole depth, and so can serve the thread's next part */
    int64_t block_depth;
    int64_t group_rows; /* so many rows go through a pack of a, or the epilogue, at a time */
    int64_t b_ahead;    /* bytes from a row of a panel to what the kernel prefetches */

    /* A part is so many rows and columns of one product. A task is some consecutive parts. They
       go down first, then through the batch, then across, so that neighbours share their b. */
    int64_t threads, rows, columns, down, across, parts_per_task;

    /* Each thread has `thread_bytes` of scratch memory, and the offsets are within that. */
    int64_t scratch_bytes, thread_bytes, a_offset, c_offset, epilogue_offset;
    int64_t a_pitch, c_pitch; /* of the packs */
} kk_product_plan;

static inline int64_t kk_batch_stride(const kk_product_plan *p, const kk_axis *axis,
                                      int64_t array) {
    return axis->strides[p->is_transposed && array < C ? array ^ 1 : array];
}

static inline int64_t kk_part_count(const kk_product_plan *p) {
    return p->down * p->batch_count * p->across;
}

/* For a product that has results, of elements of `size` bytes. `thread_cap` is the caller's, or 0.
   `storage` has a window for each operand of the nest, and lasts as long as the plan. */
void kk_plan_product(kk_product_plan *plan, const kk_matmul *work, const kk_nest *nest,
                     int64_t size, const kk_machine *machine, int64_t thread_cap,
                     kk_window *storage);
