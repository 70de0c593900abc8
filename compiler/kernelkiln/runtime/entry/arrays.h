/* Calls with arrays that the caller describes and owns, results included, on any device. */
#pragma once

#include "core/call.h"

/* Fills in the arguments alone. */
bool kk_call_begin_with_arguments(kk_call *call, const kk_variant *variant,
                                  const kk_context *context, const kk_buffer *arrays);
/* Fills in the arguments and the results, one buffer for each. */
void kk_call_begin_with(kk_call *call, const kk_variant *variant, const kk_context *context,
                        const kk_buffer *arrays, const bool *is_on_host);
