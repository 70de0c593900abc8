/* Calls a kernel on device memory in a CUDA graph, with no call before the capture. */
#include <dlfcn.h>
#include <stdio.h>

#include "device_kernels.h"

#define CUDA(name, types, ...)                                                                     \
    if (((int(*) types)dlsym(driver, #name))(__VA_ARGS__)) return fprintf(stderr, #name), 1
#define REQUIRE(condition)                                                                         \
    if (!(condition)) return fprintf(stderr, #condition ": %s", device_kernels_last_error()), 1

static void report(void) {
    printf("%d %s\n", device_kernels_last_status(), device_kernels_last_error());
}

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *stream, *data, *graph, *replay;
    float values[80], results[2][80];
    for (int i = 0; i < 80; i++) values[i] = (float)i;
    CUDA(cuInit, (int), 0);
    CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CUDA(cuCtxSetCurrent, (void *), context);
    CUDA(cuStreamCreate, (void **, int), &stream, 1);
    CUDA(cuMemAlloc_v2, (void **, size_t), &data, sizeof values);
    CUDA(cuMemcpyHtoDAsync_v2, (void *, void *, size_t, void *), data, values, sizeof values,
         stream);

    device_kernels_context *ctx = device_kernels_context_create();
    REQUIRE(device_kernels_context_set_device(ctx, "cpu", stream) == DEVICE_KERNELS_BAD_ARGUMENT);
    REQUIRE(device_kernels_context_set_device(ctx, "cuda", stream) == DEVICE_KERNELS_OK);
    REQUIRE(device_kernels_context_preload(ctx) == DEVICE_KERNELS_OK);
    device_kernels_weigh_results made;
    device_kernels_memref2 x = {values, values, 0, {2, 40}, {40, 1}};
    _mlir_ciface_device_kernels_weigh(&made, ctx, &x);
    report();
    REQUIRE(!made.out0.allocated && !made.out1.allocated);

    x.allocated = x.aligned = data;
    CUDA(cuStreamBeginCapture_v2, (void *, int), stream, 0);
    _mlir_ciface_device_kernels_weigh(&made, ctx, &x);
    REQUIRE(device_kernels_last_status() == DEVICE_KERNELS_OK);
    device_kernels_context_synchronize(ctx);
    report();
    for (int i = 0; i < 2; i++) {
        void *result = i ? made.out1.allocated : made.out0.allocated;
        CUDA(cuMemcpyDtoHAsync_v2, (void *, void *, size_t, void *), results[i], result,
             sizeof values, stream);
        device_kernels_free(ctx, result);
    }
    CUDA(cuStreamEndCapture, (void *, void **), stream, &graph);
    CUDA(cuGraphInstantiateWithFlags, (void **, void *, size_t), &replay, graph, 0);
    CUDA(cuGraphLaunch, (void *, void *), replay, stream);
    REQUIRE(device_kernels_context_synchronize(ctx) == DEVICE_KERNELS_OK);
    for (int i = 0; i < 2; i++) {
        double total = 0;
        for (int j = 0; j < 80; j++) total += results[i][j];
        printf("%.0f\n", total);
    }
    CUDA(cuMemFree_v2, (void *), data);
    device_kernels_context_destroy(ctx);
    return 0;
}
