/* What the GPU layer needs of a vendor. Each function gives the driver's own code: 0 is success. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Both vendors use these numbers. */
enum {
    KK_DRIVER_INVALID_VALUE = 1,
    KK_DRIVER_NO_MEMORY = 2,
    KK_DRIVER_NOT_INITIALIZED = 3,
    KK_DRIVER_NO_DEVICE = 100,
    KK_DRIVER_NOT_READY = 600,
    KK_DRIVER_IMPLICIT_CAPTURE = 906,
    KK_CAPTURE_RELAXED = 2,
    KK_STREAM_NON_BLOCKING = 1,
    KK_EVENT_WITHOUT_TIMING = 2,
    KK_PINNED_FOR_DEVICES = 2,
    KK_POINTER_ORDINAL = 9,
    KK_POOL_RELEASE_THRESHOLD = 4,
};

/* CUmemPoolProps and hipMemPoolProps. */
typedef struct {
    int is_pinned, handle_types, is_on_device, ordinal;
    char defaults[72];
} kk_pool_properties;

/* The device that a thread has turned to, and how to turn back. */
typedef struct {
    int ordinal;
    uint64_t owner; /* of modules: a CUDA context, or a HIP device. Never used twice. */
    bool has_switched;
    int previous;
} kk_binding;

typedef struct {
    char text[64];
} kk_architecture;

typedef struct {
    const char *name;
    void *slot; /* the function pointer to fill */
} kk_symbol;

typedef struct {
    const char *name, *title;
    const char *const *files; /* ends with null */
    const kk_symbol *symbols; /* likewise */
    /* Null, or where else its files and its BLAS may be: under what this names, then under that. */
    const char *root_variable, *usual_root;

    /* Written for each vendor. A negative ordinal means that of the stream, else the current one.
     */
    int (*enter)(int ordinal, void *stream, kk_binding *binding);
    void (*leave)(const kk_binding *binding);
    void (*finish)(void); /* null, or gives back what `enter` has kept */
    int (*architecture)(int ordinal, kk_architecture *architecture);
    int (*has_pools)(int ordinal, const char *architecture, int *has_pools);
    /* Null if the driver itself refuses a child whose parent had started it before the fork. */
    bool (*is_inherited)(void);
    /* 0 if an image for the target cannot run there. Higher is better. */
    int (*suitability)(const char *target, const char *architecture);
    int (*copy_rows)(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                     size_t rows, void *stream);
    const char *(*error_name)(int code); /* these two give null for a code that they do not know */
    const char *(*error_text)(int code);

    /* The driver's own functions, where the vendors' differ only in name. */
    int (*init)(unsigned flags);
    int (*peek_error)(void), (*take_error)(void); /* null if no error is kept for the thread */
    int (*device_count)(int *count);
    int (*device_attribute)(int *value, int attribute, int ordinal);
    int (*pointer_attribute)(void *value, int attribute, const void *pointer);
    int (*module_load)(void **module, const void *image);
    int (*module_function)(void **function, void *module, const char *name);
    int (*module_unload)(void *module);
    int (*launch)(void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                  unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **extra);
    int (*pool_create)(void **pool, const kk_pool_properties *properties);
    int (*pool_destroy)(void *pool);
    int (*pool_set)(void *pool, int attribute, void *value);
    int (*pool_allocate)(char **data, size_t bytes, void *pool, void *stream);
    int (*pool_free)(char *data, void *stream);
    int (*allocate)(char **data, size_t bytes);
    int (*free)(char *data);
    int (*allocate_pinned)(void **data, size_t bytes, unsigned flags);
    int (*free_pinned)(void *data);
    int (*upload)(char *to, const void *from, size_t bytes, void *stream);
    int (*download)(void *to, const char *from, size_t bytes, void *stream);
    int (*copy)(char *to, const char *from, size_t bytes, void *stream);
    int (*fill)(char *to, uint32_t value, size_t count, void *stream);
    int (*synchronize)(void);
    int (*stream_create)(void **stream, unsigned flags);
    int (*stream_destroy)(void *stream);
    int (*stream_synchronize)(void *stream);
    int (*stream_query)(void *stream);
    int (*stream_is_capturing)(void *stream, int *status);
    int (*exchange_capture_mode)(int *mode);
    int (*stream_wait)(void *stream, void *event, unsigned flags);
    int (*event_create)(void **event, unsigned flags);
    int (*event_record)(void *event, void *stream);
    int (*event_query)(void *event);
    int (*event_destroy)(void *event);
} kk_driver;

/* What the driver kept for a thread before the library used it. */
typedef struct {
    int capture_mode;
    bool is_relaxed, had_error;
} kk_thread_state;

/* A capture in any stream is spoilt by a call that might wait, unless the thread vouches for it. */
static inline kk_thread_state kk_save_thread(const kk_driver *driver) {
    kk_thread_state state = {.capture_mode = KK_CAPTURE_RELAXED};
    state.had_error = driver->peek_error && driver->peek_error();
    state.is_relaxed = !driver->exchange_capture_mode(&state.capture_mode);
    return state;
}

/* Another library would take an error of ours for its own. One that was there is not ours. */
static inline void kk_restore_thread(const kk_driver *driver, kk_thread_state state) {
    if (state.is_relaxed) driver->exchange_capture_mode(&state.capture_mode);
    if (driver->take_error && !state.had_error) driver->take_error();
}

/* The handles 0, 1 and 2 name default streams, which every device has. */
static inline bool kk_is_default_stream(const void *stream) { return (uintptr_t)stream <= 2; }
/* 2 names another one in each thread. */
static inline bool kk_is_legacy_stream(const void *stream) { return (uintptr_t)stream <= 1; }
