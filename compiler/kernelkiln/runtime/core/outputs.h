/* Results: new ones, the caller's own, and stand-ins for those that overlap an argument. */
#pragma once

#include "core/call.h"

/* For the instances of `output` and `send_output`. */
const kk_buffer *kk_output(kk_call *call, int64_t index, const kk_buffer *lead,
                           const int64_t *sizes, int64_t in_place,
                           char *(*allocate)(kk_call *call, int64_t bytes));
