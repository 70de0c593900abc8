/* Prints the row sums of a matrix, as the library test_simulate finds them on a CUDA device. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "test_simulate.h"

enum { ROWS = 3, COLUMNS = 5000 };

#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))dlsym(driver, name))

int main(void) {
    static float x[ROWS * COLUMNS], sums[ROWS];
    for (int i = 0; i < ROWS * COLUMNS; i++) x[i] = i % 7;

    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *primary, *data;
    if (!driver || DRIVER("cuInit", unsigned)(0)) return 3;
    DRIVER("cuDevicePrimaryCtxRetain", void **, int)(&primary, 0);
    DRIVER("cuCtxSetCurrent", void *)(primary);
    DRIVER("cuMemAlloc_v2", void **, size_t)(&data, sizeof x);
    DRIVER("cuMemcpyHtoD_v2", void *, void *, size_t)(data, x, sizeof x);

    test_simulate_context *context = test_simulate_context_create();
    test_simulate_context_set_device(context, "cuda", NULL);
    test_simulate_memref2 matrix = {data, data, 0, {ROWS, COLUMNS}, {COLUMNS, 1}};
    test_simulate_memref1 result;
    _mlir_ciface_test_simulate_row_sums(&result, context, &matrix);
    if (test_simulate_last_status()) return fprintf(stderr, "%s\n", test_simulate_last_error());

    DRIVER("cuMemcpyDtoH_v2", void *, void *, size_t)(sums, result.aligned, sizeof sums);
    for (int row = 0; row < ROWS; row++) printf("%.0f\n", sums[row]);
    test_simulate_free(context, result.allocated);
    test_simulate_context_destroy(context);
    return DRIVER("cuMemFree_v2", void *)(data);
}
