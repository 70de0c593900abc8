/* Deferred variants: find the program for this device, or have the loader's hook compile it. */
#include <stdlib.h>
#include <string.h>

#include "core/call.h"
#include "core/library.h"
#include "core/status.h"
#include "cpu/machine.h"
#include "gpu/state.h"

#define TARGET_BYTES 32

/* Entries are only ever put in front, so readers need no lock, and `fork` can break none. */
typedef struct compiled {
    const struct compiled *next;
    kk_program program;
    char target[TARGET_BYTES];
} compiled;

kk_jit_hook kk_jit_compile;

static kk_program find(const kk_deferred *deferred, const char *target) {
    const compiled *entry = __atomic_load_n(deferred->compiled, __ATOMIC_ACQUIRE);
    while (entry && strncmp(entry->target, target, TARGET_BYTES)) entry = entry->next;
    return entry ? entry->program : NULL;
}

/* Without memory for this, the next call merely asks the hook again. */
static void remember(const kk_deferred *deferred, const char *target, kk_program program) {
    compiled *entry = calloc(1, sizeof *entry);
    if (!entry) return;
    entry->program = program;
    strncpy(entry->target, target, TARGET_BYTES - 1);
    void *first = NULL;
    do entry->next = first;
    while (!__atomic_compare_exchange_n(deferred->compiled, &first, entry, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE));
}

static kk_program compile(kk_call *call, const kk_deferred *deferred, const char *target) {
    char reason[KK_MESSAGE_BYTES] = "and that failed";
    kk_jit_request request = {
        .deferred = deferred,
        .target = target,
        .status = KK_NOT_COMPILED,
        .reason = reason,
        .reason_bytes = sizeof reason,
    };
    kk_jit_hook hook = __atomic_load_n(&kk_jit_compile, __ATOMIC_ACQUIRE);
    if (hook) hook(&request);
    if (request.program) {
        remember(deferred, target, request.program);
    } else {
        kk_fail(call, (kk_status)request.status,
                "%s.%s is compiled at its first call, %s. To build it ahead of time, take its type "
                "out of the kernel's `jit` option, or build with --ahead-of-time (in SCons, "
                "ahead_of_time=True)",
                kk_this_library.name, call->variant->name,
                hook ? reason
                     : "which needs the library to be loaded from Python, with kernelkiln");
    }
    return request.program;
}

void ral_jit_execute(kk_call *call, const kk_deferred *deferred) {
    if (call->status) return;
    const char *target = call->gpu ? kk_gpu_target(call) : kk_cpu.target;
    kk_program program = find(deferred, target);
    if (!program) program = compile(call, deferred, target);
    if (program) program(call);
}
