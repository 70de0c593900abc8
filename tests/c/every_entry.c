/* Valid as C99 and as C++, with dlpack.h included before the header, after it, or never. */
#include <stdio.h>
#include <stdlib.h>

#ifdef DLPACK_BEFORE
#include "dlpack.h"
#endif
#include "device_kernels.h"
#ifdef DLPACK_AFTER
#include "dlpack.h"
#endif
#ifdef WITH_OTHER
#include "other.h"
#endif

#define REQUIRE(condition)                                                                         \
    if (!(condition)) return fprintf(stderr, #condition ": %s", device_kernels_last_error()), 1

static void *allocate(void *count, size_t bytes, void *stream) {
    ++*(int *)count;
    return stream ? NULL : malloc(bytes);
}

static void release(void *count, void *pointer, void *stream) {
    *(int *)count += stream ? 0 : 100;
    free(pointer);
}

int main(void) {
    float x[5] = {1, 2, 3, 4, 0};
    int count = 0;
    device_kernels_allocator allocator = {allocate, release, &count};
    device_kernels_context *ctx = device_kernels_context_create();
    REQUIRE(device_kernels_context_set_allocator(ctx, &allocator) == DEVICE_KERNELS_OK);
    /* The result overlaps the arguments, so it needs one temporary. */
    REQUIRE(device_kernels_axpy(ctx, 2, x, x, x + 1, 4) == DEVICE_KERNELS_OK && count == 101);
    printf("%g %g %g %g\n", x[1], x[2], x[3], x[4]);
    device_kernels_context_destroy(ctx);
#ifndef DLPACK_NEVER
    {
        float two = 2, minus_two = -2, made[4];
        int64_t sizes[2] = {2, 2};
        DLTensor a = {&two, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, NULL, NULL, 0}, y = a, out = a;
        DLTensor matrix = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, sizes, NULL, sizeof(float)};
        device_kernels_shape shape;
        y.data = &minus_two;
        REQUIRE(device_kernels_axpy_shapes(&a, &matrix, &y, &shape) == DEVICE_KERNELS_OK);
        REQUIRE(shape.dtype.code == kDLFloat && shape.dtype.bits == 32);
        out.data = made, out.ndim = shape.ndim, out.shape = shape.shape;
        REQUIRE(device_kernels_axpy_dlpack(NULL, &a, &matrix, &y, &out) == DEVICE_KERNELS_OK);
        printf("%d %d %d %g %g %g %g\n", shape.ndim, (int)shape.shape[0], (int)shape.shape[1],
               made[0], made[1], made[2], made[3]);
    }
#endif
#ifdef WITH_OTHER
    {
        int8_t seven = 7;
        REQUIRE(other_flip(NULL, &seven, &seven, -1) == OTHER_WRONG_SHAPE);
        REQUIRE(device_kernels_last_status() == DEVICE_KERNELS_OK);
        REQUIRE(other_flip(NULL, &seven, &seven, 1) == OTHER_OK);
        printf("%d\n", seven);
    }
#endif
    return 0;
}
