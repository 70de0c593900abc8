/* What the library keeps for each device, and for each call that runs on one. */
#pragma once

#include <stdbool.h>

#include "core/abi.h"
#include "core/call.h"
#include "gpu/driver.h"
#include "os/threads.h"

/* Device memory that lasts until the library is unloaded. */
typedef struct kk_constant {
    struct kk_constant *next;
    const void *source; /* the host's bytes that it holds; null for a captured graph's temporary */
    int64_t bytes;
    char *data;
} kk_constant;

/* A stream of the library's, which stands for one of the caller's that may be destroyed. */
typedef struct {
    void *stream, *callers;
} kk_lasting_stream;

#define KK_LASTING_STREAMS 32

typedef struct kk_loaded kk_loaded;
typedef struct kk_mailbox kk_mailbox;

/* A place is a CUDA context or a HIP device: whatever owns modules and memory. This is kept for
   each that a call has run in, until the library is unloaded. */
typedef struct kk_place {
    struct kk_place *next;
    const kk_driver *driver;
    uint64_t owner;
    int ordinal;
    char name[24]; /* such as cuda:0 */
    kk_architecture architecture;
    void *pool; /* null if the device cannot allocate in stream order */
    kk_constant *_Atomic constants;
    kk_mailbox *_Atomic mailboxes;
    kk_loaded *modules;
    kk_lasting_stream lasting[KK_LASTING_STREAMS];

    _Atomic bool has_sought_blas;
    const struct kk_blas *blas; /* null if there is none */
    void *blas_handle;
    kk_lock blas_lock;
} kk_place;

typedef struct kk_temporary kk_temporary;

/* One call's use of a device, from `kk_gpu_enter` to `kk_gpu_leave`. */
struct kk_gpu {
    const kk_driver *driver;
    void *stream;
    kk_binding binding;
    kk_thread_state thread;
    kk_place *place;
    kk_temporary *temporaries;
    bool reads_host_memory; /* in work that may still be queued */
    bool will_wait;         /* for results in host memory */
    bool has_stand_ins;     /* results that are written elsewhere, and copied at the end */
    /* A call that waits or has stand-ins holds its results back if one of its checks fails. Once it
       has queued a check, these are the device's word for the verdict, and the kernel that copies a
       result only if that word is clear. */
    char *own_verdict;
    void *delivery;
    /* A kernel with a long loop gives up when the host stores the call's ticket in this word. */
    _Atomic uintptr_t *stop_word;
    uintptr_t ticket;
    bool may_never_end; /* such a loop has no count, so the call waits for it if it can */
};

/* Such as sm_90 or gfx942. */
static inline const char *kk_gpu_target(const kk_call *call) {
    return call->gpu->place->architecture.text;
}
