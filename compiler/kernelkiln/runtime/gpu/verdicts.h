/* Failed checks, which a device finds after its call has returned.

   A small kernel follows each check. If the check has failed, it stores a verdict in a word that
   the host reads later: the address of a `kk_index_error`, with the status in its lowest bits.
   That word is the mailbox of the call's stream, or the call's `own_verdict`. */
#pragma once

#include "core/call.h"
#include "gpu/state.h"

/* Fails the call with a verdict from its stream's mailbox, if one has come. Each is told once. */
bool kk_gpu_report_verdicts(kk_call *call);
/* `is_own` if the check was this call's, and not an earlier one's. */
bool kk_gpu_fail_by_verdict(kk_call *call, uintptr_t verdict, bool is_own);
/* Has the device pass on the verdict that the call has kept, as the call will not wait for it. */
void kk_gpu_post_verdict(kk_call *call);
void kk_gpu_free_mailboxes(kk_place *place);
