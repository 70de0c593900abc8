/* Failed checks, which a device finds after its call has returned.

   A kernel whose check has failed stores a verdict in a word that
   the host reads later: the address of a `kk_index_error`, with the status in its lowest bits.
   That word is the mailbox of the call's stream, or the call's `own_verdict`. */
#pragma once

#include "core/call.h"
#include "gpu/state.h"

/* What `own_verdict` points to. A `kk_raising` stands for an exception of the program's own. */
typedef struct {
    uintptr_t verdict;
    int64_t words[KK_MESSAGE_WORDS];
} kk_verdict;

/* Fails the call with a verdict from its stream's mailbox, if one has come. Each is told once. */
bool kk_gpu_report_verdicts(kk_call *call);
bool kk_gpu_fail_by_own_verdict(kk_call *call, const kk_verdict *own);
/* Has the device pass on the verdict that the call has kept, as the call will not wait for it. */
void kk_gpu_post_verdict(kk_call *call);
void kk_gpu_free_mailboxes(kk_place *place);
