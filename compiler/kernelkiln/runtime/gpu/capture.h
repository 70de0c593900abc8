/* What a call may do while a stream is being captured.

   During a capture the driver records work in a graph and does not run it. Anything that would wait
   for the device then spoils the graph, so the call must fail before it asks for that. */
#pragma once

#include "core/call.h"
#include "gpu/state.h"

bool kk_gpu_is_capturing(const kk_gpu *gpu);
/* Fails the call if any use of that stream would spoil a capture of another. */
bool kk_gpu_may_use(kk_call *call, void *stream);
/* Fails the call during a capture, when no code can be loaded. */
bool kk_gpu_may_load(kk_call *call);
