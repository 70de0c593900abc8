/* Failed checks, which a device finds after its call has returned.

   A small kernel follows each check. If the check has failed, it stores a verdict in a word that
   the host reads later: the address of a `kk_index_error`, with the status in its lowest bits. */
#include <stdatomic.h>

#include "core/call.h"
#include "core/status.h"
#include "gpu/driver.h"
#include "gpu/gpu.h"

/* A graph may be replayed in any stream, so what was captured reports to all of them. */
#define EVERY_STREAM ((void *)-1)

/* In pinned host memory, which the device writes and the host reads without waiting. */
struct kk_mailbox {
    _Atomic uintptr_t verdict;
    void *stream;
    kk_mailbox *next;
};

static kk_mailbox *find_mailbox(kk_place *place, const void *stream) {
    kk_mailbox *box = place->mailboxes;
    while (box && box->stream != stream) box = box->next;
    return box;
}

static kk_mailbox *add_mailbox(kk_call *call, void *stream) {
    kk_place *place = call->gpu->place;
    kk_mailbox *box;
    int code = place->driver->allocate_pinned((void **)&box, sizeof *box, KK_PINNED_FOR_DEVICES);
    if (!kk_gpu_check(call, code, "allocate pinned memory")) return NULL;
    *box = (kk_mailbox){0, stream, place->mailboxes};
    return place->mailboxes = box;
}

static void *own_stream(const kk_gpu *gpu) {
    return kk_is_legacy_stream(gpu->stream) ? NULL : gpu->stream;
}

static char *own_word(kk_call *call) {
    kk_gpu *gpu = call->gpu;
    if (!gpu->own_error && (gpu->own_error = kk_gpu_temporary(call, sizeof(uintptr_t))))
        kk_gpu_check(call, gpu->driver->fill(gpu->own_error, 0, 2, gpu->stream), "check the data");
    return gpu->own_error;
}

static char *mailbox_word(kk_call *call) {
    kk_gpu *gpu = call->gpu;
    void *stream = kk_gpu_is_capturing(gpu) ? EVERY_STREAM : own_stream(gpu);
    kk_mailbox *box = find_mailbox(gpu->place, stream);
    if (!box) {
        kk_gpu_begin_setup();
        box = find_mailbox(gpu->place, stream) ?: add_mailbox(call, stream);
        kk_gpu_end_setup();
    }
    return box ? (char *)&box->verdict : NULL;
}

/* A mailbox also gets the verdicts of other calls and threads, so one that acts on its own keeps
   that apart. */
static char *index_error_word(kk_call *call) {
    if (call->status) return NULL;
    return call->gpu->will_wait || call->gpu->has_stand_ins ? own_word(call) : mailbox_word(call);
}

void kk_gpu_post_verdict(kk_call *call) {
    kk_delivery nothing = {.mailbox = mailbox_word(call)};
    if (nothing.mailbox)
        kk_gpu_check(call, kk_gpu_launch_delivery(call->gpu, nothing), "check the data");
}

bool kk_gpu_fail_by_verdict(kk_call *call, uintptr_t verdict, bool is_own) {
    static const kk_status statuses[] = {KK_VERDICTS};
    uintptr_t place = verdict % _Alignof(kk_index_error);
    const kk_index_error *error = (const kk_index_error *)(verdict - place);
    if (is_own) return kk_fail(call, statuses[place], "%s", error->message);
    return kk_fail(call, statuses[place], "%s, in work that %s queued on %s", error->message,
                   error->variant, call->gpu->place->name);
}

bool kk_gpu_report_verdicts(kk_call *call) {
    const kk_gpu *gpu = call->gpu;
    for (kk_mailbox *box = gpu->place->mailboxes; box; box = box->next) {
        if (box->stream != own_stream(gpu) && box->stream != EVERY_STREAM) continue;
        uintptr_t verdict = box->verdict ? atomic_exchange(&box->verdict, 0) : 0;
        if (verdict) return kk_gpu_fail_by_verdict(call, verdict, false);
    }
    return true;
}

void kk_gpu_free_mailboxes(kk_place *place) {
    for (kk_mailbox *box = atomic_exchange(&place->mailboxes, NULL), *next; box; box = next) {
        next = box->next;
        place->driver->free_pinned(box);
    }
}

KK_FOR_BOTH_VENDORS(char *, index_error_word, (kk_call * call), (call))
