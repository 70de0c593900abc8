#include "gpu/cuda.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "os/gpu_drivers.h"

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, POOLS_SUPPORTED = 115, DEVICE_MEMORY = 2 };
enum { REMEMBERED_DEVICES = 64 };

/* Half of a CUDA_MEMCPY2D. */
typedef struct {
    size_t x, y;
    int memory_type;
    const void *host, *device, *array;
    size_t pitch;
} copy_side;

typedef struct {
    copy_side from, to;
    size_t width, rows;
} copy_2d;

static struct {
    int (*device)(int *device, int ordinal);
    int (*retain_primary)(void **context, int device);
    int (*release_primary)(int device);
    int (*current)(void **context);
    int (*current_device)(int *device);
    int (*context_id)(void *context, uint64_t *id);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*stream_context)(void *stream, void **context);
    int (*copy_2d)(const copy_2d *copy, void *stream);
    int (*error_name)(int code, const char **name);
    int (*error_text)(int code, const char **text);
} cu;

static void *_Atomic retained[REMEMBERED_DEVICES];

/* The context that PyTorch, CuPy and JAX use too. It is kept until the library is unloaded. */
static int primary_context(int ordinal, void **context) {
    bool is_remembered = ordinal < REMEMBERED_DEVICES;
    if (is_remembered && (*context = retained[ordinal])) return 0;
    int device, code = cu.device(&device, ordinal);
    if (!code) code = cu.retain_primary(context, device);
    if (!code && is_remembered && atomic_exchange(&retained[ordinal], *context))
        cu.release_primary(device); /* Another thread was first. */
    return code;
}

static void finish(void) {
    for (int ordinal = 0, device; ordinal < REMEMBERED_DEVICES; ordinal++)
        if (retained[ordinal] && !cu.device(&device, ordinal)) cu.release_primary(device);
}

static int choose_context(int ordinal, void *stream, void *current, void **context) {
    if (!kk_is_default_stream(stream)) return cu.stream_context(stream, context);
    int device;
    if (!current || cu.current_device(&device) || (ordinal >= 0 && device != ordinal))
        return primary_context(ordinal < 0 ? 0 : ordinal, context);
    *context = current;
    return 0;
}

static int enter(int ordinal, void *stream, kk_binding *binding) {
    void *current, *context;
    int code = cu.current(&current);
    if (!code) code = choose_context(ordinal, stream, current, &context);
    if (!code && context != current) binding->has_switched = !(code = cu.push(context));
    if (!code) code = cu.current_device(&binding->ordinal);
    /* A context's address may be used again after it is destroyed. Its ID is not. */
    return code ? code : cu.context_id(context, &binding->owner);
}

static void leave(const kk_binding *binding) {
    void *context;
    if (binding->has_switched) cu.pop(&context);
}

static int architecture(int ordinal, kk_architecture *found) {
    int major, minor, code = kk_cuda.device_attribute(&major, CAPABILITY_MAJOR, ordinal);
    if (!code) code = kk_cuda.device_attribute(&minor, CAPABILITY_MINOR, ordinal);
    if (!code) snprintf(found->text, sizeof found->text, "sm_%d%d", major, minor);
    return code;
}

static int has_pools(int ordinal, const char *architecture, int *found) {
    (void)architecture;
    return kk_cuda.device_attribute(found, POOLS_SUPPORTED, ordinal);
}

static int capability(const char *target) {
    int number = 0;
    for (const char *digit = strchr(target, '_') + 1; *digit && *digit != 'a'; digit++)
        number = 10 * number + *digit - '0';
    return number;
}

/* PTX runs on any later GPU; a cubin only within its major version, but it needs no compiling.
   A target such as sm_90a runs on no other GPU, and makes better use of its own. */
static int suitability(const char *target, const char *architecture) {
    int built = capability(target), present = capability(architecture);
    bool is_specific = target[strlen(target) - 1] == 'a';
    if (built > present || (is_specific && built != present)) return 0;
    int newness = 2 * built + is_specific;
    if (strncmp(target, "sm_", 3)) return newness;
    return built / 10 == present / 10 ? 2 * present + newness : 0;
}

static int copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                     size_t rows, void *stream) {
    copy_2d copy = {
        .from = {.memory_type = DEVICE_MEMORY, .device = from, .pitch = from_pitch},
        .to = {.memory_type = DEVICE_MEMORY, .device = to, .pitch = to_pitch},
        .width = width,
        .rows = rows,
    };
    return cu.copy_2d(&copy, stream);
}

static const char *error_name(int code) {
    const char *name;
    return cu.error_name(code, &name) ? NULL : name;
}

static const char *error_text(int code) {
    const char *text;
    return cu.error_text(code, &text) ? NULL : text;
}

static const kk_symbol symbols[] = {
    {"cuInit", &kk_cuda.init},
    {"cuGetErrorName", &cu.error_name},
    {"cuGetErrorString", &cu.error_text},
    {"cuDeviceGetCount", &kk_cuda.device_count},
    {"cuDeviceGet", &cu.device},
    {"cuDeviceGetAttribute", &kk_cuda.device_attribute},
    {"cuDevicePrimaryCtxRetain", &cu.retain_primary},
    {"cuDevicePrimaryCtxRelease_v2", &cu.release_primary},
    {"cuCtxSynchronize", &kk_cuda.synchronize},
    {"cuCtxGetCurrent", &cu.current},
    {"cuCtxGetDevice", &cu.current_device},
    {"cuCtxGetId", &cu.context_id},
    {"cuCtxPushCurrent_v2", &cu.push},
    {"cuCtxPopCurrent_v2", &cu.pop},
    {"cuPointerGetAttribute", &kk_cuda.pointer_attribute},
    {"cuModuleLoadData", &kk_cuda.module_load},
    {"cuModuleGetFunction", &kk_cuda.module_function},
    {"cuModuleUnload", &kk_cuda.module_unload},
    {"cuLaunchKernel", &kk_cuda.launch},
    {"cuMemPoolCreate", &kk_cuda.pool_create},
    {"cuMemPoolDestroy", &kk_cuda.pool_destroy},
    {"cuMemPoolSetAttribute", &kk_cuda.pool_set},
    {"cuMemAllocFromPoolAsync", &kk_cuda.pool_allocate},
    {"cuMemFreeAsync", &kk_cuda.pool_free},
    {"cuMemAlloc_v2", &kk_cuda.allocate},
    {"cuMemFree_v2", &kk_cuda.free},
    {"cuMemHostAlloc", &kk_cuda.allocate_pinned},
    {"cuMemFreeHost", &kk_cuda.free_pinned},
    {"cuMemcpyHtoDAsync_v2", &kk_cuda.upload},
    {"cuMemcpyDtoHAsync_v2", &kk_cuda.download},
    {"cuMemcpyDtoDAsync_v2", &kk_cuda.copy},
    {"cuMemcpy2DAsync_v2", &cu.copy_2d},
    {"cuMemsetD32Async", &kk_cuda.fill},
    {"cuStreamCreate", &kk_cuda.stream_create},
    {"cuStreamDestroy_v2", &kk_cuda.stream_destroy},
    {"cuStreamGetCtx", &cu.stream_context},
    {"cuStreamSynchronize", &kk_cuda.stream_synchronize},
    {"cuStreamIsCapturing", &kk_cuda.stream_is_capturing},
    {"cuStreamWaitEvent", &kk_cuda.stream_wait},
    {"cuThreadExchangeStreamCaptureMode", &kk_cuda.exchange_capture_mode},
    {"cuEventCreate", &kk_cuda.event_create},
    {"cuEventRecord", &kk_cuda.event_record},
    {"cuStreamQuery", &kk_cuda.stream_query},
    {"cuEventQuery", &kk_cuda.event_query},
    {"cuEventDestroy_v2", &kk_cuda.event_destroy},
    {NULL, NULL},
};

kk_driver kk_cuda = {
    .name = "cuda",
    .title = "CUDA",
    .files = kk_cuda_files,
    .symbols = symbols,
    .enter = enter,
    .leave = leave,
    .finish = finish,
    .architecture = architecture,
    .has_pools = has_pools,
    .suitability = suitability,
    .copy_rows = copy_rows,
    .error_name = error_name,
    .error_text = error_text,
};
