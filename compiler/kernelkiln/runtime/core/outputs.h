/* Results: new ones, the caller's own, and stand-ins for those that overlap an argument. */
#pragma once

#include "core/call.h"

/* The body of `ral_output` on every device: the buffer into which the program writes a result.
   `in_place` has a bit for each argument that it may overwrite. `allocate` gives the device's
   temporary memory, for a stand-in. */
const kk_buffer *kk_output(kk_call *call, int64_t index, const kk_buffer *lead,
                           const int64_t *sizes, int64_t in_place,
                           char *(*allocate)(kk_call *call, int64_t bytes));
