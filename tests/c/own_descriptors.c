/* Calls softmax as a program compiled by MLIR would, with no header of ours. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    float *allocated, *aligned;
    int64_t offset, sizes[2], strides[2];
} matrix;

typedef struct {
    int64_t rank;
    void *descriptor;
} unranked;

void _mlir_ciface_fused_softmax_f32(unranked *result, void *context, unranked *x);
int fused_last_status(void);
const char *fused_last_error(void);

static void call(const char *label, int64_t rank, matrix *x) {
    unranked argument = {rank, x}, result = {-1, &argument};
    _mlir_ciface_fused_softmax_f32(&result, NULL, &argument);
    printf("%s: %d", label, fused_last_status());
    matrix *y = result.descriptor;
    if (!y) {
        printf(" rank %d %s\n", (int)result.rank, fused_last_error());
        return;
    }
    for (int64_t i = 0; i < y->sizes[0]; i++)
        for (int64_t j = 0; j < y->sizes[1]; j++)
            printf(" %.9g", y->aligned[y->offset + i * y->strides[0] + j * y->strides[1]]);
    printf("\n");
    free(y->allocated);
    free(y);
}

int main(void) {
    float data[] = {99, 0, 1, 2, 4, 6, 8};
    call("rows", 2, &(matrix){data, data, 1, {2, 3}, {3, 1}});
    call("rank", 0, &(matrix){data, data, 0, {1, 1}, {1, 1}});
    call("negative", 2, &(matrix){data, data, 0, {-2, 3}, {3, 1}});
    call("null", 2, &(matrix){NULL, NULL, 0, {2, 3}, {3, 1}});
    call("no descriptor", 2, NULL);
    call("huge", 2, &(matrix){data, data, 0, {INT64_C(1) << 40, INT64_C(1) << 40}, {0, 0}});
    call("columns", 2, &(matrix){data, data, 3, {3, 2}, {-1, 3}});
    return 0;
}
