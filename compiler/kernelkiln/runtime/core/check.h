/* Checks the shapes of a call's arguments against its signature. */
#pragma once

#include "core/call.h"

bool kk_check_arguments(kk_call *call);
__attribute__((cold)) bool kk_fail_wrong_rank(kk_call *call, const kk_parameter *parameter,
                                              int64_t rank);
/* Whether a description that did not come from NumPy can be that of an array at all. */
bool kk_check_buffer(kk_call *call, int64_t parameter, const kk_buffer *buffer);
