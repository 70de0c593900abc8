/* The checks that the real drivers make on a launch. */
#include "driver.h"

enum { PARAMETER_BYTES = 4096, LONGEST_BLOCK_Z = 64, LONGEST_GRID_YZ = 65535 };

int shared_memory_limit(void) { return (vendor.is_hip ? 64 : 48) << 10; }

static bool is_within_limits(const uint32_t *grid, const uint32_t *block) {
    for (int axis = 0; axis < 3; axis++) {
        if (!grid[axis] || grid[axis] > (axis ? LONGEST_GRID_YZ : INT32_MAX)) return false;
        if (!block[axis] || block[axis] > MAX_THREADS) return false;
        if (vendor.is_hip && (uint64_t)grid[axis] * block[axis] > UINT32_MAX) return false;
    }
    return block[0] * block[1] * block[2] <= MAX_THREADS &&
           (vendor.is_hip || block[2] <= LONGEST_BLOCK_Z);
}

static int check_sizes(const launch *l, uint64_t dynamic) {
    uint64_t shared_bytes = dynamic;
    const kernel *kernel = l->kernel;
    const uint32_t *grid = l->grid_size, *block = l->block_size;
    if (!is_within_limits(grid, block))
        return refuse(INVALID_VALUE, "%s: no device runs (%u, %u, %u) blocks of (%u, %u, %u)",
                      kernel->name, grid[0], grid[1], grid[2], block[0], block[1], block[2]);
    int threads = block[0] * block[1] * block[2];
    if (threads > kernel->max_threads)
        return refuse(vendor.is_hip ? LAUNCH_FAILED : INVALID_VALUE,
                      "%s was compiled for at most %d threads a block, not %d", kernel->name,
                      kernel->max_threads, threads);
    for (int i = 0; i < kernel->shared_arrays.count; i++)
        shared_bytes += kernel->shared_arrays.sizes[i];
    /* Only an image for sm_90a may have more, and only in static arrays. */
    int limit =
        strstr(kernel->file, ".sm_90a.") && !dynamic ? MOST_SHARED_BYTES : shared_memory_limit();
    if (shared_bytes > (uint64_t)limit)
        return refuse(INVALID_VALUE, "%s needs %" PRIu64 " bytes of shared memory; a block has %d",
                      kernel->name, shared_bytes, limit);
    return SUCCESS;
}

/* The list pairs a key with a value, up to a key that ends it. */
static int read_extra(const char **buffer, size_t *bytes, void **extra) {
    enum { BUFFER_POINTER = 1, BUFFER_SIZE = 2 };
    for (uintptr_t end = vendor.is_hip ? 3 : 0; (uintptr_t)extra[0] != end; extra += 2) {
        if ((uintptr_t)extra[0] == BUFFER_POINTER)
            *buffer = extra[1];
        else if ((uintptr_t)extra[0] == BUFFER_SIZE && extra[1])
            *bytes = *(size_t *)extra[1];
        else
            return refuse(INVALID_VALUE, "a launch's `extra` has the unknown key %p", extra[0]);
    }
    return SUCCESS;
}

/* Gives the number of words, or 0 for too few arguments or too many bytes. */
static size_t pack(launch *l, void **pointers, const char *buffer, size_t buffer_bytes) {
    size_t offset = 0, words = 0;
    for (int i = 0; i < l->kernel->parameters.count; i++) {
        size_t size = l->kernel->parameters.sizes[i];
        offset = (offset + size - 1) / size * size;
        const char *value = pointers ? pointers[i] : NULL;
        if (buffer && offset + size <= buffer_bytes) value = buffer + offset;
        offset += size;
        if (!value || offset > PARAMETER_BYTES) return 0;
        memcpy(l->arguments + words, value, size);
        words += (size + 7) / 8;
    }
    return words + 1;
}

int launch_kernel LAUNCH_PARAMETERS {
    static union {
        launch launch;
        uint64_t room[sizeof(launch) + PARAMETER_BYTES];
    } made;
    stream *stream;
    const char *buffer = NULL;
    size_t buffer_bytes = 0;
    TRY(open_stream(&stream, handle));
    TRY(check_handle(kernel, KERNEL));
    if (kernel->context != stream->context)
        return refuse(INVALID_HANDLE, "%s was not loaded in the stream's context", kernel->name);
    made.launch = (launch){kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}};
    TRY(check_sizes(&made.launch, shared_bytes));
    if (arguments && extra) return refuse(INVALID_VALUE, "a launch has both kinds of arguments");
    if (extra) TRY(read_extra(&buffer, &buffer_bytes, extra));
    size_t words = pack(&made.launch, arguments, buffer, buffer_bytes);
    if (!words)
        return refuse(INVALID_VALUE, "%s lacks an argument, or has over %d bytes of them",
                      kernel->name, PARAMETER_BYTES);
    if (!kernel->entry) TRY(compile_kernel(kernel, false));
    if (launch_log >= 0) dprintf(launch_log, "launch %s %u %u\n", kernel->name, grid_x, block_x);
    enqueue(stream, run_grid, &made, sizeof(launch) + words * sizeof(uint64_t));
    return SUCCESS;
}
