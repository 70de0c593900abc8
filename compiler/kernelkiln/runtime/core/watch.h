/* Ending a long dispatch early, as when the user presses Ctrl-C. */
#pragma once

#include "core/call.h"

/* In simple instructions. Less work than this is over before anyone loses patience. */
#define KK_LONG_WORK (INT64_C(1) << 30)

/* The call, if a dispatch of so many simple instructions should be able to end early; else null. */
kk_call *kk_call_to_watch(kk_call *call, double work);

/* Whether a dispatch should go on. `watched` is as `kk_call_to_watch` gives it. */
static inline bool kk_goes_on(kk_call *watched, int64_t thread) {
    if (__builtin_expect(!watched, true)) return true;
    if (!thread && !watched->status) watched->between_steps(watched);
    return !__atomic_load_n(&watched->status, __ATOMIC_RELAXED);
}
