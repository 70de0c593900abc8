/* Failures and their messages. */
#pragma once

#include "core/call.h"

/* The first failure of a call stands. These return false. */
__attribute__((format(printf, 3, 4), cold)) bool kk_fail(kk_call *call, kk_status status,
                                                         const char *format, ...);
bool kk_fail_no_memory(kk_call *call, int64_t bytes);
bool kk_fail_out_of_reach(kk_call *call, const char *array);
/* Sets what `last_status` and `last_error` give this thread. */
kk_status kk_report(kk_status status, const char *message);
kk_status kk_report_call(const kk_call *call);

typedef struct {
    char text[160];
} kk_shape_text;
kk_shape_text kk_spell_shape(int64_t rank, const int64_t *sizes);
