/* The GPU layer, which both vendors share. */
#pragma once

#include <pthread.h>

#include "core/call.h"
#include "gpu/blas.h"
#include "gpu/driver.h"

typedef struct kk_constant {
    struct kk_constant *next;
    const void *source; /* null for memory that a graph uses */
    int64_t bytes;
    char *data;
} kk_constant;

/* One of our own streams, and the caller's that it was made for. */
typedef struct {
    void *stream, *callers;
} kk_lasting_stream;

#define KK_LASTING_STREAMS 32

typedef struct kk_loaded kk_loaded;
typedef struct kk_mailbox kk_mailbox;

/* What the library keeps for one CUDA context or HIP device, until it is unloaded. */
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
    pthread_mutex_t blas_lock;
} kk_place;

typedef struct kk_temporary kk_temporary;

/* A call's stay on a device. */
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
    char *own_error;        /* if either, where its verdict goes, once it has a check */
    void *delivery;         /* the kernel for those copies, likewise */
};

/* device.c. Leaving undoes entering, and is needed only if that succeeded. */
bool kk_gpu_enter(kk_call *call, kk_gpu *gpu);
void kk_gpu_leave(kk_call *call);
/* True if `code` is success. Otherwise the call fails with "cannot <action> on cuda:0: <code>". */
__attribute__((format(printf, 3, 4))) bool kk_gpu_check(kk_call *call, int code, const char *action,
                                                        ...);
/* Such as sm_90 or gfx942. */
const char *kk_gpu_target(kk_call *call);
bool kk_gpu_is_capturing(const kk_gpu *gpu);
/* Fails the call if any use of that stream would spoil a capture of another. */
bool kk_gpu_may_use(kk_call *call, void *stream);
/* Also fails the call with any index error that the device has found. */
bool kk_gpu_synchronize(kk_call *call);
/* Guards whatever is made on first use. Readers take no lock: lists only grow, at their heads. */
void kk_gpu_begin_setup(void);
void kk_gpu_end_setup(void);
/* Null if it has not been started, or only by the parent of this process. */
const kk_driver *kk_gpu_started_driver(const kk_context *context);

/* libraries.c. All of these belong in a setup. */
void kk_set_package_folders(const char *folders);
/* The first of the files that the process has, else the first that loads. Null ends the list. */
void *kk_open_first(const kk_driver *driver, const char *const *files);
/* Null, or the name of one that is missing. */
const char *kk_find_symbols(void *library, const kk_symbol *symbols);

/* places.c */
kk_place *kk_place_create(kk_call *call);
/* One that lasts as long as the place, to stand for the call's. Null after a failure. */
void *kk_place_lasting_stream(kk_call *call);
/* For the end of the process. Calls that are still under way find the rest of it whole. */
void kk_place_free_memory(kk_place *place);
void kk_place_destroy(kk_place *place);

/* verdicts.c. Those that have come in by now for the call's stream; each only once. */
bool kk_gpu_report_verdicts(kk_call *call);
/* `is_own` if the check was this call's, and not an earlier one's. */
bool kk_gpu_fail_by_verdict(kk_call *call, uintptr_t verdict, bool is_own);
/* Has the device pass on the verdict that the call has kept, as the call will not wait for it. */
void kk_gpu_post_verdict(kk_call *call);
void kk_gpu_free_mailboxes(kk_place *place);

/* memory.c. A temporary ends with the call at the latest; other memory is the caller's. */
char *kk_gpu_allocate(kk_call *call, int64_t bytes);
void kk_gpu_free(const kk_call *call, char *data);
char *kk_gpu_temporary(kk_call *call, int64_t bytes);
void kk_gpu_end_temporary(kk_call *call, char *data);
void kk_gpu_free_temporaries(const kk_call *call);

/* copy.c. `to` and `from` must step the same way along each axis. */
void kk_gpu_copy_buffer(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size);
/* The same for a result. It is left alone if a check of the call fails, however late. */
void kk_gpu_deliver(kk_call *call, const kk_buffer *to, const kk_buffer *from, int64_t size);

/* The parameters of the kernel that does so, in schedules/gpu/delivery.py. */
typedef struct {
    const char *verdict;
    char *mailbox; /* null, or where a verdict is to be passed on */
    char *to;
    const char *from;
    int64_t to_pitch, from_pitch;
    int64_t unit, width, count; /* bytes; units in a row; units in all */
    int64_t threads;
} kk_delivery;

/* It fills in `verdict` and `threads`, and gives the driver's code. */
int kk_gpu_launch_delivery(const kk_gpu *gpu, kk_delivery work);

/* modules.c */
bool kk_gpu_preload(kk_call *call, const kk_gpu_module *module);
/* Fails the call during a capture. */
bool kk_gpu_may_load(kk_call *call);
/* The driver is told only if the thread has turned to the place. */
void kk_gpu_unload_modules(kk_place *place, bool is_reached);

/* arrays.c. Runs the program, with device copies of the arrays that it cannot use in place. */
void kk_gpu_run(kk_call *call, kk_program program);

/* Defines a runtime function for both vendors. The call knows which one it is on. */
#define KK_FOR_BOTH_VENDORS(result, name, parameters, arguments)                                   \
    result ral_##name##_cuda parameters { return name arguments; }                                 \
    result ral_##name##_hip parameters { return name arguments; }
