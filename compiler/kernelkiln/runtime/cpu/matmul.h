/* A matrix product on the CPU, and the plan by which it is computed. */
#pragma once

#include "core/call.h"
#include "core/nest.h"
#include "cpu/copy.h"

enum { A, B, C, EPILOGUE }; /* the order of the arrays */

typedef enum {
    KK_PANELS_PACKED,
    KK_PANELS_IN_PLACE, /* b is small, or too few rows use it to pay for packing */
    KK_DOTS,            /* the columns would not fill a vector */
} kk_product_method;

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

    kk_product_method method;
    kk_call *watched;                  /* if the product may end early */
    bool copies_a, copies_b, copies_c; /* the kernel works on a copy in scratch memory */
    bool keeps_b; /* the copy has the whole depth, and so can serve the thread's next part */
    int64_t block_depth;
    int64_t group_rows; /* so many rows go through a copy of a, or the epilogue, at a time */

    /* A part is so many rows and columns of one product. A task is some consecutive parts. They
       go down first, then through the batch, then across, so that neighbours share their b. */
    int64_t threads, rows, columns, down, across, parts_per_task;
} kk_product;

static inline int64_t kk_batch_stride(const kk_product *p, const kk_axis *axis, int64_t array) {
    return axis->strides[p->is_transposed && array < C ? array ^ 1 : array];
}

static inline int64_t kk_part_count(const kk_product *p) {
    return p->down * p->batch_count * p->across;
}

/* Fills in everything from `method` on. It may transpose the product, or join its batch. */
void kk_plan_product(kk_call *call, kk_product *p);
