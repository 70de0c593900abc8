/* The runtime's instances for CUDA and HIP. No context can choose those devices, so the GPU
   programs are linked and checked, but never entered. */
#include "call.h"

static void *refuse(kk_call *call) {
    kk_fail(call, KK_DEVICE_ERROR, "this runtime cannot launch GPU kernels");
    return NULL;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define INSTANCES(device)                                                                          \
    char *ral_alloc_##device(kk_call *call, int64_t bytes) { return refuse(call); }                \
    void ral_dealloc_##device(kk_call *call, char *data) { refuse(call); }                         \
    char *ral_constant_##device(kk_call *call, const void *data, int64_t bytes) {                  \
        return refuse(call);                                                                       \
    }                                                                                              \
    const kk_buffer *ral_output_##device(kk_call *call, int64_t index, const kk_buffer *lead,      \
                                         const int64_t *sizes, int64_t in_place) {                 \
        return kk_output(call, index, lead, sizes, in_place, ral_alloc_##device);                  \
    }                                                                                              \
    void ral_send_output_##device(kk_call *call, int64_t index, const kk_buffer *buffer) {         \
        refuse(call);                                                                              \
    }                                                                                              \
    void ral_launch_##device(kk_call *call, const kk_gpu_module *module, int64_t kernel,           \
                             int64_t blocks, int64_t threads, int64_t count, int64_t *arguments) { \
        refuse(call);                                                                              \
    }

INSTANCES(cuda)
INSTANCES(hip)
