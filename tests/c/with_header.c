/* Valid as C99 and as C++. Prints a checksum of a few kernels of every schedule. */
#include <stdio.h>
#include <stdlib.h>

#include "fused.h"

enum { ROWS = 301, COLUMNS = 1003 };

typedef struct {
    void *allocated, *aligned;
    int64_t offset, sizes[2], strides[2];
} matrix;

static float data[ROWS * COLUMNS];

static void report(fused_context *ctx, fused_unranked result, int is_integer) {
    matrix *made = (matrix *)result.descriptor;
    int64_t count = made->sizes[0] * (result.rank == 2 ? made->sizes[1] : 1), i;
    double total = 0;
    for (i = 0; i < count; i++)
        total += (double)(i % 7) * (is_integer ? (double)((int64_t *)made->aligned)[i]
                                               : (double)((float *)made->aligned)[i]);
    printf("%.9g\n", total);
    fused_free(ctx, made->allocated);
    free(made);
}

int main(void) {
    matrix rows = {data, data, 0, {ROWS, COLUMNS}, {COLUMNS, 1}};
    fused_memref1 row = {data, data, 0, {COLUMNS}, {1}};
    fused_unranked x = {2, &rows}, y;
    fused_context *ctx = fused_context_create();
    int i;
    for (i = 0; i < ROWS * COLUMNS; i++) data[i] = (float)(i % 1009 * 37 % 101) / 25 - 1;
    if (fused_context_set_threads(ctx, -1) != FUSED_BAD_ARGUMENT) return 1;
    if (fused_context_set_threads(ctx, 2) != FUSED_OK) return 2;
    _mlir_ciface_fused_softmax_f32(&y, ctx, &x);
    report(ctx, y, 0);
    _mlir_ciface_fused_bias_gelu_f32(&y, ctx, &x, &row);
    report(ctx, y, 0);
    _mlir_ciface_fused_axpy_f32(&y, ctx, 2.5f, &x, &x);
    report(ctx, y, 0);
    _mlir_ciface_fused_column_sum_f32(&y, ctx, &x);
    report(ctx, y, 0);
    _mlir_ciface_fused_logsumexp_f32(&y, ctx, &x);
    report(ctx, y, 0);
    _mlir_ciface_fused_argmax_f32(&y, ctx, &x);
    report(ctx, y, 1);
    fused_context_destroy(ctx);
    return fused_last_status();
}
