/* Brings a call's arrays to the device and back.

   Kernels use device memory in which every element is aligned. Any other array is replaced by a
   copy while the program runs: one in host memory, or a misaligned one on the device. */
#pragma once

#include "core/call.h"

typedef struct {
    kk_buffer *buffer; /* as the program sees it */
    kk_buffer original;
    const char *name;
    int64_t size;
    bool is_result, is_on_host, is_written;
} kk_staged_array;

typedef struct {
    kk_staged_array *arrays; /* with room for each parameter and result */
    int64_t count;
    bool is_complete; /* so the program has run, and may have changed its arguments */
    /* Between two strided arrays in host memory. The fast ways to do that are the CPU layer's. */
    void (*copy_on_host)(const kk_buffer *to, const kk_buffer *from, int64_t size);
} kk_staging;

/* Before the program: points the call's buffers at copies, where they need them. Sets `count`. */
void kk_gpu_stage_arrays(kk_call *call, kk_staging *staging);
/* After it, even if the call has failed: returns the written arguments, and the results if it has
   not. It waits if the host is involved. */
void kk_gpu_return_arrays(kk_call *call, const kk_staging *staging);
