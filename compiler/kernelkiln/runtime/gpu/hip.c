#include "gpu/hip.h"

#include <stdio.h>
#include <string.h>

#include "os/gpu_drivers.h"

enum { POOLS_SUPPORTED = 88, DEVICE_TO_DEVICE = 3, ROCM_7 = 70000000 };

/* hipDeviceProp_tR0600, whose layout its name fixes. */
typedef struct {
    _Alignas(8) char before[1160];
    char architecture[256];
    char after[56];
} device_properties;

static struct {
    int (*version)(int *version);
    int (*current_device)(int *ordinal);
    int (*set_device)(int ordinal);
    int (*stream_device)(void *stream, int *ordinal);
    int (*properties)(device_properties *properties, int ordinal);
    int (*copy_2d)(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                   size_t rows, int kind, void *stream);
} hip;

static int enter(int ordinal, void *stream, kk_binding *binding) {
    int code = hip.current_device(&binding->previous);
    binding->ordinal = ordinal < 0 ? binding->previous : ordinal;
    if (!code && !kk_is_default_stream(stream)) code = hip.stream_device(stream, &binding->ordinal);
    if (!code && binding->ordinal != binding->previous)
        binding->has_switched = !(code = hip.set_device(binding->ordinal));
    binding->owner = (uint64_t)binding->ordinal;
    return code;
}

static void leave(const kk_binding *binding) {
    if (binding->has_switched) hip.set_device(binding->previous);
}

/* Features follow the name, as in gfx942:sramecc+:xnack-. Our images run with any of them. */
static int architecture(int ordinal, kk_architecture *found) {
    device_properties properties;
    int code = hip.properties(&properties, ordinal);
    if (code) return code;
    const char *name = properties.architecture;
    snprintf(found->text, sizeof found->text, "%.*s", (int)strcspn(name, ":"), name);
    return 0;
}

/* From ROCm 7 on, pools are reported to lose stores or to crash on gfx12 (ROCm/clr#288), on gfx11
   (ROCm/legacy-rocm-build#6178) and on gfx10 (ROCm/rocm-systems#10943). */
static int has_pools(int ordinal, const char *architecture, int *found) {
    int version, code = hip.version(&version);
    *found = false;
    if (code || (version >= ROCM_7 && !strncmp(architecture, "gfx1", 4))) return code;
    return kk_hip.device_attribute(found, POOLS_SUPPORTED, ordinal);
}

static int suitability(const char *target, const char *architecture) {
    return !strcmp(target, architecture);
}

static int copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                     size_t rows, void *stream) {
    return hip.copy_2d(to, to_pitch, from, from_pitch, width, rows, DEVICE_TO_DEVICE, stream);
}

static const kk_symbol symbols[] = {
    {"hipInit", &kk_hip.init},
    {"hipRuntimeGetVersion", &hip.version},
    {"hipPeekAtLastError", &kk_hip.peek_error},
    {"hipGetLastError", &kk_hip.take_error},
    {"hipGetErrorName", &kk_hip.error_name},
    {"hipGetErrorString", &kk_hip.error_text},
    {"hipGetDeviceCount", &kk_hip.device_count},
    {"hipGetDevice", &hip.current_device},
    {"hipSetDevice", &hip.set_device},
    {"hipGetDevicePropertiesR0600", &hip.properties},
    {"hipDeviceGetAttribute", &kk_hip.device_attribute},
    {"hipDeviceSynchronize", &kk_hip.synchronize},
    {"hipPointerGetAttribute", &kk_hip.pointer_attribute},
    {"hipModuleLoadData", &kk_hip.module_load},
    {"hipModuleGetFunction", &kk_hip.module_function},
    {"hipModuleUnload", &kk_hip.module_unload},
    {"hipModuleLaunchKernel", &kk_hip.launch},
    {"hipMemPoolCreate", &kk_hip.pool_create},
    {"hipMemPoolDestroy", &kk_hip.pool_destroy},
    {"hipMemPoolSetAttribute", &kk_hip.pool_set},
    {"hipMallocFromPoolAsync", &kk_hip.pool_allocate},
    {"hipFreeAsync", &kk_hip.pool_free},
    {"hipMalloc", &kk_hip.allocate},
    {"hipFree", &kk_hip.free},
    {"hipHostMalloc", &kk_hip.allocate_pinned},
    {"hipHostFree", &kk_hip.free_pinned},
    {"hipMemcpyHtoDAsync", &kk_hip.upload},
    {"hipMemcpyDtoHAsync", &kk_hip.download},
    {"hipMemcpyDtoDAsync", &kk_hip.copy},
    {"hipMemcpy2DAsync", &hip.copy_2d},
    {"hipMemsetD32Async", &kk_hip.fill},
    {"hipStreamCreateWithFlags", &kk_hip.stream_create},
    {"hipStreamDestroy", &kk_hip.stream_destroy},
    {"hipStreamGetDevice", &hip.stream_device},
    {"hipStreamSynchronize", &kk_hip.stream_synchronize},
    {"hipStreamIsCapturing", &kk_hip.stream_is_capturing},
    {"hipStreamWaitEvent", &kk_hip.stream_wait},
    {"hipThreadExchangeStreamCaptureMode", &kk_hip.exchange_capture_mode},
    {"hipEventCreateWithFlags", &kk_hip.event_create},
    {"hipEventRecord", &kk_hip.event_record},
    {"hipStreamQuery", &kk_hip.stream_query},
    {"hipEventQuery", &kk_hip.event_query},
    {"hipEventDestroy", &kk_hip.event_destroy},
    {NULL, NULL},
};

kk_driver kk_hip = {
    .name = "hip",
    .title = "HIP",
    .files = kk_hip_files,
    .symbols = symbols,
    .root_variable = "ROCM_PATH",
    .usual_root = kk_usual_rocm_root,
    .enter = enter,
    .leave = leave,
    .architecture = architecture,
    .has_pools = has_pools,
    .is_inherited = kk_rocm_is_inherited,
    .suitability = suitability,
    .copy_rows = copy_rows,
};
