#include "gpu/verdicts.h"

#include <stdatomic.h>

#include "core/status.h"
#include "gpu/both_vendors.h"
#include "gpu/capture.h"
#include "gpu/copy.h"
#include "gpu/driver.h"
#include "gpu/errors.h"
#include "gpu/memory.h"
#include "gpu/setup.h"

/* A graph may be replayed in any stream, so what was captured reports to all of them. */
#define EVERY_STREAM ((void *)-1)
/* This mailbox goes the other way: it holds the ticket of the last call that was interrupted. */
#define TO_THE_DEVICE ((void *)-2)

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
    if (call->status) return NULL;
    if (gpu->own_verdict) return gpu->own_verdict;
    char *memory = kk_gpu_temporary(call, sizeof(kk_verdict));
    if (!memory) return NULL;
    int code = gpu->driver->fill(memory, 0, sizeof(uintptr_t) / sizeof(uint32_t), gpu->stream);
    return gpu->own_verdict = kk_gpu_check(call, code, "check the data") ? memory : NULL;
}

static char *word_for(kk_call *call, void *stream) {
    kk_gpu *gpu = call->gpu;
    kk_mailbox *box = find_mailbox(gpu->place, stream);
    if (!box) {
        kk_gpu_begin_setup();
        box = find_mailbox(gpu->place, stream) ?: add_mailbox(call, stream);
        kk_gpu_end_setup();
    }
    return box ? (char *)&box->verdict : NULL;
}

static char *mailbox_word(kk_call *call) {
    return word_for(call, kk_gpu_is_capturing(call->gpu) ? EVERY_STREAM : own_stream(call->gpu));
}

static char *stop_word(kk_call *call, int64_t may_never_end) {
    static _Atomic uintptr_t tickets;
    kk_gpu *gpu = call->gpu;
    if (call->status) return NULL;
    if (!gpu->stop_word) {
        gpu->stop_word = (_Atomic uintptr_t *)word_for(call, TO_THE_DEVICE);
        gpu->ticket = ++tickets;
    }
    gpu->may_never_end |= may_never_end;
    return (char *)gpu->stop_word;
}

static int64_t ticket(kk_call *call) { return call->status ? 0 : (int64_t)call->gpu->ticket; }

/* Where the call's checks leave their verdict. A mailbox also gets those of other calls and
   threads, so a call whose results depend on its verdict needs a word of its own. */
static char *index_error_word(kk_call *call) {
    if (call->status) return NULL;
    if (call->parents_verdict_word) {
        /* The parent's waits know nothing of our mailboxes. */
        if (kk_gpu_is_capturing(call->gpu)) return call->parents_verdict_word(call);
        call->gpu->will_wait = true;
    }
    return call->gpu->will_wait || call->gpu->has_stand_ins ? own_word(call) : mailbox_word(call);
}

static char *own_verdict(kk_call *call) {
    if (!call->status && call->parents_verdict_word && !kk_gpu_is_capturing(call->gpu))
        call->gpu->will_wait = true;
    return own_word(call);
}

void kk_gpu_post_verdict(kk_call *call) {
    kk_delivery nothing = {.mailbox = (call->parents_verdict_word ?: mailbox_word)(call)};
    if (nothing.mailbox)
        kk_gpu_check(call, kk_gpu_launch_delivery(call->gpu, nothing), "check the data");
}

/* `own` is null if the check was an earlier call's. */
static bool fail_by(kk_call *call, uintptr_t verdict, const kk_verdict *own) {
    static const kk_status statuses[] = {KK_VERDICTS};
    uintptr_t kind = verdict % _Alignof(kk_index_error);
    const kk_index_error *error = (const kk_index_error *)(verdict - kind);
    if (statuses[kind] == KK_RAISED) { /* Its call waits for it, so it reaches no mailbox. */
        const kk_raising *raising = (const kk_raising *)error;
        ral_raise(call, raising->status, raising->exception, raising->count, own->words);
        return false;
    }
    if (own) return kk_fail(call, statuses[kind], "%s", error->message);
    return kk_fail(call, statuses[kind], "%s, in work that %s queued on %s", error->message,
                   error->variant, call->gpu->place->name);
}

bool kk_gpu_fail_by_own_verdict(kk_call *call, const kk_verdict *own) {
    return fail_by(call, own->verdict, own);
}

bool kk_gpu_report_verdicts(kk_call *call) {
    const kk_gpu *gpu = call->gpu;
    for (kk_mailbox *box = gpu->place->mailboxes; box; box = box->next) {
        if (box->stream != own_stream(gpu) && box->stream != EVERY_STREAM) continue;
        uintptr_t verdict = box->verdict ? atomic_exchange(&box->verdict, 0) : 0;
        if (verdict) return fail_by(call, verdict, NULL);
    }
    return true;
}

void kk_gpu_free_mailboxes(kk_place *place) {
    for (kk_mailbox *box = atomic_exchange(&place->mailboxes, NULL), *next; box; box = next) {
        next = box->next;
        place->driver->free_pinned(box);
    }
}

/* clang-format off */
KK_FOR_BOTH_VENDORS(char *, index_error_word, (kk_call *call), (call))
KK_FOR_BOTH_VENDORS(char *, own_verdict, (kk_call *call), (call))
KK_FOR_BOTH_VENDORS(char *, stop_word, (kk_call *call, int64_t may_never_end),
                    (call, may_never_end))
KK_FOR_BOTH_VENDORS(int64_t, ticket, (kk_call *call), (call))
